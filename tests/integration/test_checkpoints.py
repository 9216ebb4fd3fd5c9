"""What is left after SIGKILL or a raw exit, and `run --keep`."""

import json
import os
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

import harness
import stepper
import trees
from harness import profctl, profctl_json, wait_until
from reading import total

# Uses 600 ms of CPU time. The import of os/user makes it a dynamically linked program.
GO_SPINNER = """package main
import ("syscall"; _ "os/user")
var sum int
func main() {
    for usage := (syscall.Rusage{}); usage.Utime.Nano()+usage.Stime.Nano() < 600e6; {
        for i := 0; i < 1000000; i++ { sum += i }
        syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
    }
}
"""


def held():
    return int.from_bytes(Path("held").read_bytes(), "little")


def growing(*words):
    Path("held").write_bytes(bytes(8))
    return [harness.target("growing.c"), "held", *words]


def checkpoints(pattern="*"):
    return sorted(path.name for path in Path("rec").glob(f"{pattern}.checkpoint"))


def share_left_by_a_kill(spawn, seconds):
    shutil.rmtree("rec", ignore_errors=True)
    process = spawn(growing(), env=stepper.environment())
    wait_until(held)
    time.sleep(seconds)
    process.kill()
    process.wait()
    return total("rec", "--metric", "live") / held()


@pytest.mark.soak
def test_nine_tenths_of_a_growing_heap_survive_sigkill(spawn):
    moments = random.Random(1)
    shares = [share_left_by_a_kill(spawn, 0.1 + moments.random() ** 2) for _ in range(50)]
    print(sorted(round(share, 3) for share in shares))
    assert min(shares) >= 0.9


def saved_live():
    """What the heap's checkpoint holds, or 0 while it is being replaced."""
    try:
        lines = [json.loads(Path("rec", name).read_text()) for name in checkpoints("*.heap.*.json")]
        return max(lines, key=lambda line: line["time"])["totals"]["live"]
    except (ValueError, FileNotFoundError):
        return 0


def test_checkpoints_follow_the_heap_and_leave_the_index_alone():
    with trees.Tree() as tree:
        index = Path("rec/index.jsonl").read_text()
        for megabytes in range(1, 6):
            tree.root.do(trees.HOLD, 10 << 20)
            wait_until(lambda: saved_live() == megabytes * 10 << 20)
        assert Path("rec/index.jsonl").read_text() == index and tree.phases() == []
        tree.root.end(trees.KILL)
        [phase] = tree.phases()
    assert (phase["label"], phase["incomplete"]) == ("unfinished", True)
    assert phase["totals"]["live"] == 50 << 20 and len(checkpoints("*.heap.*")) <= 4
    assert "after its first" in profctl("top", "rec").stdout
    profctl("run", "--replace", "-o", "rec", "--", "true")
    assert checkpoints() == []


def test_a_checkpoint_replaces_a_flush_and_a_later_flush_replaces_it():
    for flushes_last in False, True:
        shutil.rmtree("rec", ignore_errors=True)
        with trees.Tree() as tree:
            tree.root.do(trees.ALLOCATE, 10)
            tree.verb("flush")
            tree.root.do(trees.HOLD, 10 << 20)
            wait_until(lambda: saved_live() == 10 << 20)
            if flushes_last:
                tree.root.do(trees.ALLOCATE, 5)
                tree.verb("flush")
            tree.root.end(trees.KILL)
        assert total("rec", "--metric", "allocs") == 11 + 5 * flushes_last


@pytest.mark.parametrize("ending", [trees.EXIT, trees.CRASH, trees.EXEC_WITHOUT_AGENT])
def test_a_span_that_ends_leaves_no_checkpoint(ending):
    with trees.Tree() as tree:
        tree.root.do(trees.HOLD, 10 << 20)
        wait_until(saved_live)
        (tree.root.exec if ending == trees.EXEC_WITHOUT_AGENT else tree.root.end)(ending)
    assert checkpoints() == []


def test_run_says_how_the_program_ended_and_keeps_ordinary_profiles(spawn):
    run = spawn([harness.PROFCTL, "run", "-o", "rec", "--", *growing()], stderr=subprocess.PIPE)
    wait_until(saved_live)
    os.kill(stepper.lines("process")[0]["pid"], signal.SIGKILL)
    assert b"was killed by SIGKILL; up to the last " in run.communicate()[1]
    [profile] = Path("rec").glob("*.heap.pb.gz")
    assert checkpoints("*.heap.*") == []
    assert 0 < total(profile, "--metric", "live") == total("rec", "--metric", "live")

    index = Path("rec/index.jsonl")
    lines = [json.loads(line) for line in index.read_text().splitlines()]
    for part in (line for line in lines if line["type"] == "part"):
        part["time"] = part["start"] + (20_000_000 if part["profiler"] == "heap" else 1_000_000)
    index.write_text("".join(json.dumps(line) + "\n" for line in lines))
    assert " are missing, but only " in profctl("top", "rec").stdout


def test_a_growing_heap_does_not_keep_the_cpu_profile_from_being_saved():
    script = 'push @a, "x" x 100 until (times)[0] + (times)[1] > 0.6; kill 9, $$'
    profctl("run", "-o", "rec", "--", "perl", "-e", script, status=None)
    top = profctl_json("top", "rec", "--metric", "cpu")
    assert top["total"] + top["overhead"] > 0.6 * 600e6


def test_a_program_that_is_killed_while_it_hangs_keeps_the_wait():
    script = "select undef, undef, undef, 1.2; kill 9, $$"
    profctl("run", "--wall", "-o", "rec", "--", "perl", "-e", script, status=None)
    assert total("rec", "--metric", "blocked") > 0.6 * 1.2e9


@pytest.mark.parametrize("milliseconds", [1, 300])
def test_a_raw_exit_says_what_is_missing(milliseconds):
    done = profctl("run", "-o", "rec", "--", *growing(milliseconds), status=3)
    assert "left with status 3 by a raw system call" in done.stderr and "missing" in done.stderr
    assert [phase["incomplete"] for phase in profctl_json("phases", "rec")["phases"]] == [True]
    if milliseconds > 1:
        assert total("rec", "--metric", "live") > 0


def labels():
    return [phase["label"] for phase in profctl_json("phases", "rec")["phases"]]


def heap_files():
    return len(list(Path("rec").glob("*.heap.pb.gz")))


def test_keep_in_the_background():
    words = ["run", "--background", "--keep", 2, "--heap", "-o", "rec", "--", "sleep", 600]
    pid = int(profctl(*words).stdout)
    try:
        for number in range(5):
            profctl("dump", number, "-p", pid)
        assert labels() == ["3", "4"]
        wait_until(lambda: heap_files() == 2)
    finally:
        os.kill(pid, signal.SIGKILL)
    wait_until(lambda: heap_files() == 1 and len(stepper.lines("end")) == 1)
    assert labels() == ["4", "unfinished"]


def test_keep_bounds_the_files_and_the_index_of_a_tree():
    script = "for i in 1 2 3 4 5 6; do /bin/true; $0 dump $i -p $$ >/dev/null; done"
    words = ["run", "--keep", 3, "--heap", "-o", "rec", "--", "sh", "-c", script, harness.PROFCTL]
    said = profctl(*words).stderr
    assert profctl("summary", "rec").stdout.splitlines()[0].split(": ")[1] + ";" in said
    assert labels() == ["5", "6", "exit"]
    profctl("check", "rec", "--max", "allocs=1G")
    assert [line["name"] for line in stepper.lines("process")].count("true") == 2
    listed = {line["file"] for line in stepper.lines("part")}
    assert {path.name for path in Path("rec").glob("*.gz")} == listed
    assert "from 1" in profctl("run", "--keep", 0, "--", "true", status=2).stderr


def test_a_process_counts_as_killed_before_it_has_given_up_its_memory(spawn):
    process = spawn(growing(), env=stepper.environment())
    wait_until(lambda: held() > 100 << 20)
    process.kill()
    assert labels() == ["unfinished"]


def test_a_go_program_keeps_most_of_its_cpu_time():
    Path("spin.go").write_text(GO_SPINNER)
    harness.run(harness.need("go"), "build", "spin.go")
    profctl("run", "--cpu", "-o", "rec", "--", "./spin")
    top = profctl_json("top", "rec", "--metric", "cpu")
    assert top["total"] + top["overhead"] > 0.75 * 600e6
