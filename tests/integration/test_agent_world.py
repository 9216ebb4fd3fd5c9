"""The agent stays out of the program's way, and its faults stay its own."""

import gzip
import os
import random
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

import harness
import stepper
from harness import wait_until
from stepper import allocs, ask, ends, lines, running
from stepper import launch_fixture  # noqa: F401

WAYS_TO_CLOSE = """
    close closefrom close_range unsharing dup2 dup3 syscall-close syscall-close_range
""".split()


def control_thread(pid):
    tasks = Path(f"/proc/{pid}/task")
    (thread,) = (task for task in tasks.iterdir() if task.name != str(pid))
    return thread


def switches(task):
    return sum(map(int, re.findall(r"ctxt_switches:\s+(\d+)", (task / "status").read_text())))


@pytest.mark.parametrize("how", WAYS_TO_CLOSE)
def test_the_program_closes_and_reuses_every_descriptor(launch, how):
    Path("untouched").write_text("the program's own data")
    steps = f"unwind spin=20 pause close-all={how} open-files unwind spin=50 alloc=500 pause"
    target = launch("world", steps + " check-files")
    with stepper.connect(target.paused()) as connection:
        ask(target.pid, "dump")
        target.resume()
        target.paused()
        connection.sendall(b"dump\n")
        assert b'"ok":true' in connection.makefile("rb").readline()
    ask(target.pid, "dump")
    target.finish()
    assert allocs()[1] == 500
    assert Path("untouched").read_text() == "the program's own data"


def test_descriptors_closed_behind_the_hooks_are_never_used_again(launch):
    Path("untouched").write_text("data")
    target = launch(
        "world", "pause close-all=unseen open-files alloc=500 check-files", START="heap"
    )
    ask(target.paused(), "dump")
    target.finish()
    assert allocs() == [0, 500] and Path("untouched").read_text() == "data"


@pytest.mark.parametrize("step, flushes", [("shuffle", 60), ("reopen", 100)])
def test_the_agents_new_descriptors_never_race_with_the_programs(launch, step, flushes):
    target = launch("world", step, START="heap")
    target.paused()
    for _ in range(flushes):
        ask(target.pid, "flush")
    target.finish()


def test_a_program_with_no_descriptor_to_spare(launch):
    target = launch("world", "use-up-descriptors alloc=500 pause close-all=closefrom pause")
    with stepper.connect(target.paused()) as connection:
        connection.sendall(b"dump\n")
        target.resume()
        assert b'"ok":true' in connection.makefile("rb").readline()
    target.finish()
    assert sum(allocs()) == 500


@pytest.mark.parametrize("start", ["heap,cpu", None])
def test_a_program_ends_with_its_last_thread(launch, start):
    assert stepper.run("world", "end-main=alone", START=start, DIR="a").stdout == "exit handler\n"
    target = launch("world", "end-main=first", START=start)
    ask(target.paused(), "start if-needed=1")
    assert target.finish() == "exit handler\n"
    assert allocs() == [5000]


def test_a_program_ends_with_a_raw_exit_of_its_only_thread():
    stepper.run("world", "alloc=500 end-main=raw", status=3)
    assert allocs() == [500]


def test_thousands_of_short_threads():
    stepper.run("world", "threads=3000")
    assert allocs() == [30000]


def test_no_library_of_the_agents_enters_the_programs_scope(launch):
    names = ["event_add", "ev_run", "ProfilerStart", "unw_backtrace", "deflate", "__cxa_throw"]
    target = launch("world", "pause " + " ".join(f"unknown={name}" for name in names))
    ask(target.paused(), "dump")
    target.finish()


def dynamic_names(library):
    table = harness.run("readelf", "--wide", "--dyn-syms", library).stdout
    return set(re.findall(r"(?:GLOBAL|WEAK) +DEFAULT +\d+ +(\w+)", table))


def test_the_agent_exports_only_hooks_and_needs_only_libc():
    libc = re.search(r"libc\.so\.6 => (\S+)", harness.run("ldd", harness.AGENT).stdout)[1]
    exported = dynamic_names(harness.AGENT)
    own = {name for name in exported if name.startswith(("profagent_", "profctl_"))}
    assert {"malloc", "close", "sigaction"} <= exported
    assert exported - own - dynamic_names(libc) == {"__asan_default_options"}
    dynamic = harness.run("readelf", "--dynamic", harness.AGENT).stdout
    assert set(re.findall(r"NEEDED.*\[lib(\w+)", dynamic)) == {"c"}


def test_a_program_built_with_address_sanitizer_runs(launch):
    sanitized = harness.target("host_world.c", "-fsanitize=address")
    launch("world", "alloc=5000 threads=2", sanitized).finish()
    assert allocs() == [5000]


def test_the_environment_is_left_as_it_was():
    command = ["env", stepper.program("world"), "environment"]
    printed = harness.run(*command, env=stepper.environment()).stdout
    assert printed == "".join(f"{key}={value}\n" for key, value in stepper.environment().items())


def test_an_idle_agent_never_wakes_and_writes_nothing(launch):
    target = launch("world", "pause", START=None, DIR=None)
    thread = control_thread(target.paused())
    assert "libev" not in Path(f"/proc/{target.pid}/maps").read_text()
    ask(target.pid, "zero")
    assert os.listdir() == []
    ask(target.pid, "start")
    ask(target.pid, "stop")
    ask(target.pid, "zero")

    def stays_asleep():
        before = switches(thread)
        time.sleep(0.4)
        return switches(thread) == before

    wait_until(stays_asleep)
    target.finish()
    assert [path.name for path in Path().glob("*/*")] == ["index.jsonl"]


@pytest.fixture
def small_disk():
    stepper.need_root()
    os.mkdir("disk")
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", "disk"]).returncode != 0:
        harness.unavailable("the right to mount a tmpfs")
    yield Path("disk").resolve()
    harness.run("umount", "--lazy", "disk")


@pytest.mark.parametrize("free_pages", [0, 1, 2])
def test_a_full_disk_fails_the_dump_and_loses_nothing(launch, small_disk, free_pages):
    folder = small_disk / "rec"
    target = launch("world", "alloc=500 spin=100 pause alloc=200 pause", DIR=folder)
    target.paused()
    space = os.statvfs(small_disk)
    (small_disk / "filler").write_bytes(bytes((space.f_bavail - free_pages) * space.f_bsize))
    error = ask(target.pid, "dump label=first", code="io")["error"]
    assert "No space left on device" in error and str(folder) in error
    assert not list(folder.glob(".*"))
    (small_disk / "filler").unlink()
    target.resume()
    ask(target.paused(), "dump label=second")
    phase = harness.profctl_json("phases", folder)["phases"][0]
    assert (phase["label"], phase["totals"]["allocs"] // 100) == ("second", 7)
    assert phase["totals"]["cpu"] >= 90e6
    target.finish()


def test_a_folder_that_cannot_be_made_is_named(launch):
    target = launch("world", "alloc=500 pause", DIR="missing/rec")
    assert "missing/rec: No such file" in ask(target.paused(), "dump", code="io")["error"]
    os.mkdir("missing")
    ask(target.pid, "dump")
    assert allocs("missing/rec") == [500]
    shutil.rmtree("missing")
    target.finish(errors="the last phase is incomplete: cannot write")


def test_a_recording_that_was_moved_aside_is_left_alone(launch):
    target = launch("world", "alloc=500 pause alloc=200")
    ask(target.paused(), "dump")
    os.rename("rec", "last-week")
    target.finish()
    assert (allocs("last-week"), allocs()) == ([500], [200])
    assert len(lines("process")) == 1


def test_a_file_size_limit_does_not_kill_the_program():
    assert "File too large" in stepper.run("world", "alloc=100 file-size=10").stderr


def test_a_torn_line_does_not_swallow_the_next(launch):
    target = launch("world", "pause alloc=500")
    ask(target.paused(), "dump")
    with open("rec/index.jsonl", "a") as index:
        index.write('{"type":"part","proc')
    target.finish()
    assert harness.profctl_json("phases", "rec")["phases"][1]["totals"]["allocs"] == 500


def test_kill_9_at_any_moment_leaves_earlier_dumps_whole(launch):
    chance = random.Random(9)
    for attempt in range(6):
        folder = Path(f"rec{attempt}")
        target = launch("signals", "churn", DIR=folder)
        ask(target.paused(), "dump label=first")
        with stepper.connect(target.pid) as connection:
            connection.sendall(b"flush\ndump\n" * 100)
            time.sleep(chance.uniform(0, 0.03))
            target.process.kill()
        target.finish(-signal.SIGKILL)
        for dump in folder.glob("[!.]*.gz"):
            assert gzip.decompress(dump.read_bytes())
        assert harness.profctl_json("phases", folder)["phases"][0]["label"] == "first"


def test_periodic_dumps_end_one_phase_in_the_whole_tree(launch):
    target = launch("world", "alloc=500 fork pause parent pause wait", DUMP_EVERY="100ms")
    target.paused()
    target.paused()

    def shared_phases():
        tokens = [end["phase"] for end in lines("end")]
        return len(tokens) - len(set(tokens))

    wait_until(lambda: shared_phases() >= 2)
    assert set(ends()) == {("dump", "every 100ms")} and sum(allocs()) == 500
    target.finish()


def test_a_dump_comes_once_when_the_heap_reaches_a_size(launch):
    target = launch("world", "hold=4 pause hold=8 pause hold=1 pause", DUMP_AT_LIVE="10M")
    assert running(target.paused()) and ends() == []
    target.resume()
    target.paused()
    wait_until(ends)
    target.resume()
    ask(target.paused(), "status")
    target.process.kill()
    assert ends() == [("dump", "live 10M")]
    assert [p for p in lines("part") if p["profiler"] == "heap"][0]["totals"]["live"] >= 10 << 20


@pytest.mark.parametrize("name", ["START", "DUMP_EVERY", "DUMP_AT_LIVE", "EXIT_SIGNALS", "HEAP"])
def test_a_bad_setting_is_named_and_the_program_runs(name):
    assert '"bogus"' in stepper.run("world", "alloc=1", **{name: "bogus"}).stderr
