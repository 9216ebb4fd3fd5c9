"""Callgrind: every phase holds exactly its own calls, in files that valgrind's tools read."""

import os
import random
import re
import shutil
import signal
import stat
from pathlib import Path

import pytest

from harness import costs, need, preloaded, profctl, run, wait_until, unavailable
from profiled import begin_fixture, labels, parts, program, record, state  # noqa: F401
from public import public_fixture  # noqa: F401
from stepper import NOBODY, need_root


@pytest.fixture(autouse=True)
def valgrind():
    return need("valgrind")


def calls(*flags, folder="rec"):
    """How often the program did its two kinds of work."""
    counted = costs("calls", *flags, folder=folder)
    return counted["warm_item"], counted["load_item"]


def files(folder="rec"):
    return sorted(Path(folder).rglob("*.callgrind"))


def check_totals(file):
    """The summary agrees with the costs, and no call costs more than the whole."""
    text = file.read_text()
    summary = int(re.search(r"^summary: (\d+)", text, re.M)[1])
    total = int(re.search(r"^totals: (\d+)", text, re.M)[1])
    assert summary == pytest.approx(total, rel=0.02, abs=5000)
    call_costs = re.findall(r"^calls=.*\n\S+ \S+ (\d+)", text, re.M)
    assert max(map(int, call_costs), default=0) <= summary + 5000
    return total


def own_valgrind(*options):
    return {
        "launcher": (need("valgrind"), "-q", "--tool=callgrind", "--vgdb=no", *options),
        "env": preloaded(DIR="rec"),
    }


def test_a_foreground_run_covers_the_whole_program():
    done = record("warm=100 thread-load=200", "--callgrind")
    assert calls() == (100, 200) and labels() == ["exit"]
    assert "instructions" in done.stderr and "==" not in done.stderr
    assert "events: Ir\n" in files()[0].read_text()
    assert not list(Path("rec/.valgrind").iterdir())


def test_cache_sizes_are_pinned_unless_given():
    record("load=1", "--callgrind-opt=--cache-sim=yes", "--callgrind-opt=--D1=65536,8,64")
    text = files()[0].read_text()
    assert "LL cache: 8388608 B" in text and "D1 cache: 65536 B" in text and "D1mr" in text


@pytest.mark.parametrize("separate", ["no", "yes"])
def test_zero_drops_the_warm_up_in_every_thread(begin, separate):
    steps = "warm=7 pause thread-warm=300000 warm=5 pause thread-load=1000 load=10 pause load=3"
    running = begin(steps, "--paused", f"--callgrind-opt=--separate-threads={separate}")
    profctl("start")
    running.step()
    profctl("zero")
    running.step()
    profctl("dump", "two\nlines")
    running.end()
    assert calls("--phase", "two\nlines") == (0, 1010) and calls("--phase", "exit") == (0, 3)
    assert costs("Ir", "--phase", "#1", column="total")["serve"] < 50000
    assert "Trigger: dump two\\x0alines\n" in files()[0].read_text()


def test_any_sequence_of_verbs_keeps_the_right_costs(begin):
    chance = random.Random(7)
    verbs = ["start", "stop", "dump", "start", "flush", "stop", "start", "dump"]
    verbs += chance.choices(["toggle", "toggle", "dump", "flush", "zero"], k=16) + ["start", "dump"]
    steps = "".join(f"pause thread-load={1000 + i} " for i in range(len(verbs)))
    running = begin(f"thread-load=1 {steps}pause", "--callgrind", "--paused")
    on, ran, count, expected = False, False, 0, []
    for i, verb in enumerate(verbs):
        verb = ("stop" if on else "start") if verb == "toggle" else verb
        works = {"start": not on, "stop": on, "flush": on, "dump": ran, "zero": True}[verb]
        profctl(verb, status=0 if works else 1)
        if verb == "dump" and works:
            expected.append(count)
        on = (on or verb == "start") and verb != "stop"
        ran, count = (on, 0) if verb in ("dump", "zero") else (ran or on, count)
        running.step()
        count += 1000 + i if on else 0
    assert [calls("--phase", f"#{i + 1}")[1] for i in range(len(expected))] == expected
    totals = [check_totals(file) for file in files()]
    report = run(need("callgrind_annotate"), files()[totals.index(max(totals))]).stdout
    assert "load_item" in report and "PROGRAM TOTALS" in report


def test_the_agents_own_work_is_left_out(begin):
    begin("pause", "--callgrind", "--paused")
    for _ in range(2):
        profctl("start")
        for verb in ("status", "flush", "status", "stop"):
            profctl(verb)
    profctl("dump")
    assert sum(check_totals(file) for file in files()) < 5000


def test_verbs_get_their_turn_beside_a_busy_thread(begin):
    running = begin("pause load=1000000000000", "--callgrind")
    assert b"--fair-sched=yes" in Path(f"/proc/{running.pid}/cmdline").read_bytes()
    running.resume()
    try:
        wait_until(lambda: profctl("flush") and calls()[1])
    finally:
        running.process.terminate()
    running.end(-signal.SIGTERM)
    assert labels() == ["exit"]


def test_a_fork_and_an_exec_count_each_call_once():
    record("warm=100 fork load=20 exit warm=3 exec load=400", "--callgrind")
    assert calls() == (103, 420)
    assert sum(check_totals(file) for file in files()) > 0


def test_with_the_heap_tracker_beside_it():
    record("churn=1000 load=5", "--callgrind", "--heap")
    assert calls() == (0, 5) and costs("allocs")["churn"] == 1000


@pytest.mark.parametrize(
    "options",
    [
        (),
        ("--instr-atstart=no", "--callgrind-out-file=out/%q{PROFCTL_DIR} 100%%.%p"),
        ("--callgrind-out-file=out/fixed",),
    ],
)
def test_under_the_users_own_valgrind_command(begin, options):
    Path("out").mkdir()
    Path("out/fixed.9").write_text("from an earlier run")
    running = begin("warm=100 pause load=200 pause", **own_valgrind(*options))
    assert not state("callgrind")["running"] and not state("cpu")["available"]
    profctl("start", "-n", "profiled")
    assert state("callgrind")["running"] and not state("heap")["running"]
    running.step()
    profctl("dump", "load")
    assert running.end() == ""
    assert calls() == (0, 200) and Path("out/fixed.9").exists()


def test_options_are_found_in_valgrindrc(begin):
    Path(".valgrindrc").write_text("--callgrind:combine-dumps=yes\n")
    begin("pause", **own_valgrind())
    assert "--combine-dumps" in profctl("start", "callgrind", status=1).stderr


def test_other_tools_and_plain_processes_are_told_apart(begin, valgrind):
    under_none = begin("pause", launcher=(valgrind, "-q", "--tool=none"), env=preloaded())
    plain = begin("pause", launcher=(), env=preloaded())
    for process, why in ((under_none, "another of valgrind's tools"), (plain, "not running under")):
        error = profctl("start", "callgrind", "-p", process.pid, status=1).stderr
        assert why in error and "profctl run --callgrind" in error


def test_a_missing_folder_fails_the_dump_and_not_the_program(begin):
    Path("out").mkdir()
    running = begin("pause load=50 pause", **own_valgrind("--callgrind-out-file=out/%p"))
    profctl("start")
    running.step()
    shutil.rmtree("out")
    for verb in ("dump", "stop"):
        assert "can't write to" in profctl(verb, status=1).stderr
    Path("out").mkdir()
    profctl("dump")
    assert calls() == (0, 50)


def test_a_dump_that_cannot_enter_the_recording_waits_for_the_next(begin):
    Path("rec").touch()
    running = begin("pause load=50 pause load=5 pause", **own_valgrind())
    profctl("start")
    running.step()
    profctl("dump", status=1)
    Path("rec").unlink()
    running.step()
    profctl("dump")
    assert calls("--phase", "#1") == (0, 55)


@pytest.fixture
def disk():
    need_root()
    os.mkdir("disk")
    if run("mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", "disk", status=None).returncode:
        unavailable("the right to mount a tmpfs")
    yield Path("disk").resolve()
    run("umount", "--lazy", "disk")


def test_a_full_disk_is_noticed_before_the_dump_or_after_it(disk, begin):
    def fill():
        space = os.statvfs(disk)
        (disk / "filler").write_bytes(bytes(space.f_bavail * space.f_bsize))

    own = own_valgrind(f"--callgrind-out-file={disk}/%p")
    running = begin("pause load=50 pause load=5 pause", **own)
    profctl("start")
    running.step()
    fill()
    assert "No space left" in profctl("dump", status=1).stderr
    (disk / "filler").unlink()
    profctl("dump")
    assert calls() == (0, 50)
    running.step()
    fill()
    assert "its costs are lost" in running.end()


def test_workers_that_dropped_root_dump_with_no_folder_open_to_others(begin):
    need_root()
    steps = f"warm=9 pause fork closefrom setuid={NOBODY} load=30 pause fork load=4 exit=0 exit"
    running = begin(steps, "--callgrind")
    worker = running.step()
    profctl("dump", "load")
    assert "==" not in running.end()
    assert calls("--phase", "load", "--pid", worker) == (0, 30) and calls() == (9, 34)
    for path in Path("rec").rglob("*"):
        assert not path.stat().st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def test_root_that_comes_back_follows_no_link_of_the_users(begin):
    need_root()
    running = begin(f"seteuid={NOBODY} load=1 pause seteuid=0 load=2 pause", "--callgrind")
    Path("precious").write_text("untouched")
    for suffix in ("", ".1", ".2"):
        link = Path(f"rec/.valgrind/user-{NOBODY}/{running.pid}{suffix}")
        link.symlink_to(Path("precious").resolve())
    running.step()
    profctl("dump")
    running.end()
    assert Path("precious").read_text() == "untouched" and calls() == (0, 3)


def test_a_user_other_than_root_with_an_awkward_folder(public):
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
    folder, copy = public / "100% of %p", shutil.copy(program(), public)
    launcher = public / "profctl", "run", "--callgrind", "-o", folder
    run(*launcher, copy, "load=12", cwd=public, **user)
    assert calls(folder=folder) == (0, 12) and len(parts("callgrind", folder)) == 1


def test_the_agents_own_calls_are_not_counted():
    for seconds in ("1", "2"):
        profctl("run", "--callgrind", "-o", seconds, "--", "sleep", seconds)
    assert costs("calls", folder="2") == costs("calls", folder="1")
