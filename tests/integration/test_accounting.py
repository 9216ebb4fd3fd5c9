"""Every process is accounted for, and levels are what existed at one time."""

import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

import harness
import stepper
import trees
from harness import profctl, profctl_json
from reading import DATA, total, write_recording
from trees import ALLOCATE, HOLD, RELEASE, Tree

MEGA = 1 << 20


def column(tree, key):
    return [(phase["label"], phase["totals"].get(key)) for phase in tree.phases()]


def gaps(*flags):
    found = profctl_json("phases", "rec", *flags)["incomplete"]
    return [(gap["phase"], gap["pid"], gap["cause"]) for gap in found]


def check(*flags, status):
    return profctl("check", "rec", "--max", "allocs=1G", *flags, status=status)


@pytest.mark.parametrize("way", trees.FOLLOWED)
def test_a_child_is_in_the_index_from_its_birth(way):
    with Tree() as tree:
        child = tree.root.child(way)
        assert child.pid in [line["pid"] for line in stepper.lines("process")]
        child.do(ALLOCATE, 1000).end()
        tree.root.do(ALLOCATE, 1).end()
        assert column(tree, "allocs") == [("exit", 1001)]
    check(status=0)


@pytest.mark.parametrize("way", [*trees.WAYS[len(trees.FOLLOWED) :], "exec"])
def test_a_child_without_the_agent_is_named(way):
    with Tree() as tree:
        tree.verb("dump")
        if way == "exec":
            child = tree.root.child().exec(trees.EXEC_WITHOUT_AGENT)
        else:
            child = tree.root.child(way)
        child.do(ALLOCATE, 1000).end()
        tree.verb("dump")
        tree.root.end()
    assert gaps() == [(2, child.pid, "no-agent")]


def test_a_child_without_the_agent_marks_its_phases_also_after_its_end():
    with Tree() as tree:
        child = tree.root.child().exec(trees.EXEC_WITHOUT_AGENT)
        tree.verb("dump")
        tree.verb("dump")
        child.end()
        tree.verb("dump")
        tree.root.end()
    assert gaps() == [(1, child.pid, "no-agent"), (2, child.pid, "no-agent")]
    assert "became tree_node" in check("--phase", "#2", status=1).stdout


@pytest.mark.parametrize("call", ["system(b'true')", "popen(b'true', b'r')"])
def test_a_shell_command_that_lost_the_agent_is_named(call):
    for prepare, causes in [("", []), ("c.unsetenv(b'LD_PRELOAD');", ["no-agent"])]:
        script = f"import ctypes; c = ctypes.CDLL(None); {prepare} c.{call}; c.wait(None)"
        profctl("run", "--replace", "--heap", "-o", "rec", "--", sys.executable, "-Sc", script)
        assert [cause for _, _, cause in gaps()] == causes


@pytest.mark.parametrize("way", ["fork", "posix_spawn"])
def test_a_child_that_is_terminated_while_it_loads_leaves_no_gap(way):
    """The loader waits for a writer of the FIFO, which it takes for a library."""
    os.mkfifo("slow.so")
    script = f"""if True:
        import os, signal, sys
        preload = os.environ["LD_PRELOAD"] + ":./slow.so" if sys.argv[1] == "keep" else "./slow.so"
        words = "/bin/true", ["true"], dict(os.environ, LD_PRELOAD=preload)
        pid = os.posix_spawn(*words) if "{way}" != "fork" else os.fork() or os.execve(*words)
        fifo = os.open("slow.so", os.O_WRONLY)
        os.kill(pid, signal.SIGTERM)
        os.waitpid(pid, 0)
    """
    for agent, causes in [("keep", []), ("drop", ["no-agent"])]:
        profctl("run", "--replace", "--heap", "-o", "rec", sys.executable, "-Sc", script, agent)
        assert [cause for _, _, cause in gaps()] == causes


def test_a_program_that_cannot_be_run_leaves_no_gap():
    Path("not-executable").touch()
    profctl("run", "-o", "rec", "--", "sh", "-c", "./not-executable; ./missing; /bin/true; true")
    check(status=0)


def test_a_killed_child_is_named_everywhere_and_fails_the_gate():
    with Tree() as tree:
        tree.verb("dump", "clean")
        child = tree.root.child()
        child.do(ALLOCATE, 1000).end(trees.KILL)
        tree.root.do(trees.REAP).do(HOLD, 100)
        tree.verb("dump", "lossy")
        tree.root.end()
        assert [phase["incomplete"] for phase in tree.phases()] == [False, True, False]
    sentence = f"tree_node ({child.pid}) was killed by SIGKILL"
    for words in ["top"], ["phases"], ["sizes"], ["leaks"], ["callers", "."], ["diff", "rec"]:
        assert sentence in profctl(words[0], "rec", *words[1:]).stdout, words
        assert profctl_json(words[0], "rec", *words[1:])["incomplete"][0]["pid"] == child.pid
    for command in "summary", "threads":
        assert sentence in profctl(command, "rec").stdout, command
    profctl("report", "rec", "-o", "page.html")
    failed = check(status=1)
    assert "INCOMPLETE" in failed.stdout and "--allow-incomplete" in failed.stderr
    assert sentence in check("--allow-incomplete", status=0).stdout
    check("--phase", "clean", status=0)
    check("--pid", tree.root.pid, status=0)
    check("--phase", "clean", "--base-phase", "lossy", "--max", "allocs=+5", status=1)


def test_a_running_server_is_complete_until_it_is_killed():
    with Tree() as tree:
        tree.root.do(ALLOCATE, 5)
        tree.verb("dump", "load")
        tree.root.do(HOLD, 50 * MEGA)
        harness.wait_until(lambda: list(Path("rec").glob("*.heap.*.json.checkpoint")))
        assert column(tree, "allocs") == [("load", 5)]
        check(status=0)
        Path("copy").mkdir()
        for file in Path("rec").glob("*[zl]"):
            shutil.copy(file, "copy")
        check("--baseline", "copy", "--max", "allocs=+0", status=0)
        tree.root.end(trees.KILL)
        assert gaps() == [(2, tree.root.pid, "killed")]
    check(status=1)


def test_the_lock_alone_shows_that_a_process_runs():
    """As for a reader in another PID namespace."""
    with Tree() as tree:
        tree.verb("dump")
        index = Path("rec/index.jsonl")
        index.write_text(index.read_text().replace('"started":', '"started":1'))
        assert gaps() == []
        tree.root.end(trees.KILL)
    assert gaps() == [(2, tree.root.pid, "killed")]


def test_a_crash_fails_the_gate_and_sigterm_does_not():
    with Tree() as tree:
        tree.root.do(ALLOCATE, 7).end(trees.CRASH)
        assert column(tree, "allocs") == [("exit", 7)]
    assert "crashed with SIGSEGV" in check(status=1).stdout
    shutil.rmtree("rec")
    with Tree() as tree:
        tree.process.terminate()
        tree.root.await_end()
    check(status=0)


def test_an_index_that_is_cut_at_any_line_fails_the_gate():
    with Tree() as tree:
        child = tree.root.child()
        tree.verb("dump")
        child.end()
        tree.root.end()
    check(status=0)
    lines = Path("rec/index.jsonl").read_text().splitlines(keepends=True)
    for count in range(1, len(lines)):
        Path("rec/index.jsonl").write_text("".join(lines[:count]))
        check(status=1)


def test_dropped_costs_fail_the_gate_and_short_stacks_do_not():
    for reason, status in [("samples past the limit", 1), ("outer frames of samples", 0)]:
        span = {"process": "m", "span": 1, "stacks": "a 1", "reason": "exit"}
        write_recording("rec", {"process": "m", "pid": 1}, {**span, "dropped": {reason: 1}})
        profctl("check", "rec", "--max", "samples=9", status=status)


def test_a_clean_recording_of_format_1_passes_the_gate():
    shutil.copytree(DATA / "format-1", "rec")
    check(status=0)


@pytest.mark.parametrize("others", ["heap,", ""])
def test_a_profiler_that_fails_to_start_in_a_descendant_leaves_a_mark(others):
    script = f"PROFCTL_START={others}cpu PROFCTL_CPU_HZ=never /bin/true; true"
    profctl("run", "-o", "rec", "--", "sh", "-c", script)
    [gap] = profctl_json("phases", "rec")["incomplete"]
    assert (gap["name"], gap["cause"], gap["profiler"]) == ("true", "failed-start", "cpu")
    profctl("check", "rec", "--max", "cpu=1h", status=1)


def test_a_process_that_misses_a_dump_marks_both_phases():
    with Tree() as tree:
        child = tree.root.child().do(ALLOCATE, 1000)
        os.kill(child.pid, signal.SIGSTOP)
        harness.wait_until(lambda: ") T " in Path(f"/proc/{child.pid}/stat").read_text())
        tree.verb("dump", "--timeout", "1", status=1)
        assert gaps() == [(1, child.pid, "unanswered")]
        os.kill(child.pid, signal.SIGCONT)
        child.end()
        tree.root.end()
        first, last = tree.phases()
    if first["totals"]["allocs"] == 1000:  # it found the request when it woke
        assert gaps() == []
    else:
        assert first["incomplete"] and last["incomplete"]


def test_a_span_that_ends_during_a_verb_belongs_to_that_verb():
    def span(process, number, start, time, stacks, reason, **more):
        line = {"process": process, "span": number, "start": start, "time": time}
        return {**line, "stacks": stacks, "reason": reason, **more}

    write_recording(
        "rec",
        {"process": "m", "pid": 10},
        {"process": "late", "pid": 11, "parent": "m"},
        {"process": "next", "pid": 12, "parent": "m"},
        span("m", 1, 1, 20, "accept 1", "dump", label="load", phase="t"),
        span("late", 1, 5, 21, "work 100", "exit"),
        span("next", 1, 21, 22, "idle 7", "exit"),
        span("m", 2, 20, 30, "accept 1", "zero", phase="u"),
    )
    with open("rec/index.jsonl", "a") as index:
        index.write('{"type":"absent","process":"m","phase":"t","time":25}\n')
    assert total("rec", "--phase", "load") == 101


def test_a_chain_of_execs_is_one_process():
    with Tree() as tree:
        tree.root.do(HOLD, 50 * MEGA).exec().do(HOLD, 30 * MEGA).end()
    assert total("rec", "--metric", "peak") == 50 * MEGA
    assert total("rec", "--metric", "live") == 30 * MEGA


def test_levels_count_only_what_existed_together():
    with Tree() as tree:
        tree.root.do(HOLD, MEGA)
        stays = tree.root.child().do(HOLD, 2 * MEGA)
        for size in 4, 16, 8:
            tree.root.child().do(HOLD, size * MEGA).end()
        tree.verb("dump", "first")
        stays.end()
        tree.verb("zero")
        tree.root.do(RELEASE).do(HOLD, 5 * MEGA)
        tree.verb("dump", "second")
        assert total("rec", "--metric", "live") == 5 * MEGA
        tree.root.child().do(HOLD, MEGA).end()
        tree.root.end()
        assert [live / MEGA for _, live in column(tree, "live")] == [3, 5, 6]
        assert [peak / MEGA for _, peak in column(tree, "peak")] == [19, 5, 6]
    assert total("rec", "--metric", "peak") == 19 * MEGA
    assert total("rec", "--metric", "live") == 6 * MEGA
