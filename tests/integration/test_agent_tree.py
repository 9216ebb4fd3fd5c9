"""The agent follows a program through fork, exec, exit, daemonizing and confinement."""

import json
import os
import random
import shutil
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest

import harness
import stepper
from stepper import NOBODY, allocs, ask, ends, lines, running
from stepper import launch_fixture  # noqa: F401

EXIT = ("exit", "exit")


def runtime_files():
    return os.listdir(os.environ["PROFCTL_RUNTIME_DIR"])


@pytest.fixture
def public():
    """A folder that nobody can enter, with copies of the agent and the program."""
    stepper.need_root()
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        shutil.copy(harness.AGENT, folder)
        shutil.copy(stepper.program("tree"), folder)
        yield Path(folder)


@pytest.mark.parametrize("how", ["exit", "_exit", "_Exit", "quick_exit", "syscall"])
def test_a_child_counts_only_its_own_allocations_however_it_leaves(how):
    stepper.run("tree", f"alloc=1000 fork alloc=300 exit={how} parent wait alloc=1000")
    assert allocs() == [300, 2000]
    assert ends() == [EXIT, EXIT]
    parent, child = lines("process")
    assert child["parent"] == parent["process"]
    assert runtime_files() == []


@pytest.mark.parametrize("how", ["exit", "_exit"])
def test_the_last_phase_is_saved_from_the_smallest_stack(how):
    stepper.run("tree", f"alloc=500 spin=30 small-stack={how}")
    assert allocs() == [500]


def test_the_last_phase_is_saved_under_a_tiny_stack_limit():
    limit = ["prlimit", f"--stack={24 << 10}", "env", "-i"]
    variables = [f"LD_PRELOAD={harness.AGENT}", "PROFCTL_DIR=rec", "PROFCTL_START=heap"]
    harness.run(*limit, *variables, harness.target("short.c"))
    assert harness.costs("allocs")["seven_blocks"] == 7


@pytest.mark.parametrize(
    "how", "execv execve execvp execvpe execl execlp execle fexecve execveat syscall".split()
)
def test_exec_keeps_the_costs_and_leaves_no_timer(how):
    stepper.run("tree", f"alloc=700 exec={how} spin=20 alloc=200")
    assert allocs() == [700, 200]
    assert ends() == [("exec", None), EXIT]
    first, second = lines("process")
    assert (second["pid"], second["parent"]) == (first["pid"], first["process"])
    assert runtime_files() == []


def test_a_program_without_the_agent_inherits_nothing():
    script = "i=0; while [ $i -lt 50000 ]; do i=$((i+1)); done; ls /proc/self/fd"
    done = harness.run("env", "-i", "/bin/sh", "-c", script, env=stepper.environment())
    assert done.stdout.split() == ["0", "1", "2", "3"]
    assert runtime_files() == []


@pytest.mark.parametrize("path", ["/nonexistent", "/etc/passwd"])
def test_profiling_goes_on_after_a_failed_exec(launch, path):
    target = launch("tree", f"alloc=400 bad-exec={path} alloc=600 spin=100 pause")
    assert running(target.paused()) == {"heap", "cpu"}
    target.finish()
    assert sum(allocs()) == 1000
    assert [p for p in lines("part") if p["profiler"] == "cpu"][-1]["totals"]["samples"] > 0


@pytest.mark.parametrize("how", ["vfork", "posix_spawn", "system", "popen"])
def test_a_spawned_program_inherits_what_was_started_by_hand(launch, how):
    target = launch("tree", f"pause chdir=/ run={how} alloc=900 pause", START=None, DIR=None)
    folder = ask(target.paused(), "start profilers=heap")["dir"]
    assert folder == f"{os.getcwd()}/profctl.host_tree.{target.pid}"
    target.resume()
    assert running(target.paused()) == {"heap"}
    target.finish()
    assert 900 in allocs(folder)
    root, *others = lines("process", folder)
    assert others[0]["parent"] == root["process"]


def test_a_spawned_program_inherits_a_stop_and_the_heap_mode(launch):
    target = launch("tree", "pause run=posix_spawn pause")
    ask(target.paused(), "stop")
    ask(target.pid, "start profilers=heap heap=64K")
    target.resume()
    status = ask(target.paused(), "status")
    assert status["profilers"]["heap"]["sampling_gap"] == 65536
    assert not status["profilers"]["cpu"]["running"]
    assert status["selected"] == ["heap", "cpu"]
    target.finish()


def test_new_settings_begin_a_new_recording():
    script = f"PROFCTL_DIR=inner {stepper.program('tree')} alloc=800; true"
    harness.run("sh", "-c", script, env=stepper.environment())
    assert allocs("inner") == [800] and 800 not in allocs()
    assert "parent" not in lines("process", "inner")[0]


def test_a_child_from_idle_times_finds_its_parent(launch):
    target = launch("tree", "run=posix_spawn pause", START=None)
    child = target.paused()
    for pid in child, target.pid:
        ask(pid, "start")
    target.finish()
    parent, child = {line["process"]: line for line in lines("process")}.values()
    assert child["parent"] == parent["process"]


def test_a_relative_folder_stays_put():
    os.mkdir("elsewhere")
    stepper.run("tree", "chdir=elsewhere exec=execv alloc=500", DIR="rec")
    assert allocs()[-1] == 500 and os.listdir("elsewhere") == []


@pytest.mark.parametrize("how", ["vfork-exit", "_Fork"])
def test_a_child_that_skips_the_fork_handlers_leaves_its_parent_alone(launch, how):
    target = launch("tree", f"alloc=500 run={how} - pause")
    ask(target.paused(), "dump")
    assert allocs() == [500]
    assert sum("empty_heap" in line for line in lines("end")) == (how == "_Fork")
    target.finish()


@pytest.mark.parametrize("allocator", ["", "libjemalloc.so.2"])
def test_forks_beside_busy_threads_and_dumps(launch, allocator):
    extra = {"LD_PRELOAD": f"{harness.AGENT} {allocator}"}
    target = launch("tree", "pause busy-forks=25 pause", extra=extra)
    target.paused()
    target.resume()
    for verb in ["flush", "stop profilers=cpu", "dump", "start profilers=cpu"] * 5:
        ask(target.pid, verb)
    target.finish()
    assert allocs().count(1000) >= 25


@pytest.mark.soak
def test_random_verbs_while_threads_fork_exec_and_change_ids(launch):
    chance = random.Random(5)
    target = launch("tree", "everything")
    target.paused()
    verbs = ["status", "dump", "flush", "zero", "toggle", "toggle", "start profilers=heap heap=4K"]
    for _ in range(500 if os.environ.get("PROFCTL_SOAK") else 60):
        with stepper.connect(target.pid) as connection:
            connection.sendall(chance.choice(verbs).encode() + b"\n")
            reply = json.loads(connection.makefile().readline() or target.finish())
        assert reply.get("code") in (None, "running", "not-running", "nothing"), reply
    target.finish()
    assert harness.profctl_json("phases", "rec")["phases"]


def test_a_child_is_not_stuck_on_the_lock_of_a_thread_that_it_left_behind(launch):
    target = launch("tree", "occupy-loader fork alloc=500 spin=30 exit=_exit parent wait pause")
    target.paused()
    assert allocs() == [500]


def test_a_daemon_keeps_its_settings_and_its_modes(launch):
    target = launch("tree", "alloc=300 clearenv daemon alloc=500 pause", DIR="rec")
    daemon = target.paused()
    assert target.process.wait() == 0
    files = ask(daemon, "dump")["files"]
    assert sorted(allocs()) == [300, 500]
    assert not any(os.stat(path).st_mode & 0o022 for path in [*files, "rec"])
    assert not stepper.socket_path(target.pid).exists()
    target.finish()


def test_one_dump_ends_the_phase_in_the_whole_tree(launch):
    steps = "fork alloc=100 exit=_exit parent wait fork alloc=2000 pause parent alloc=30000 pause"
    target = launch("tree", steps + " wait")
    target.paused()
    target.paused()
    harness.profctl("dump", "all")
    target.finish()
    phase = harness.profctl_json("phases", "rec")["phases"][0]
    assert (phase["label"], phase["totals"]["allocs"] // 100) == ("all", 321)


@pytest.mark.parametrize("start", ["heap,cpu", None])
def test_a_worker_that_dropped_root_still_dumps(launch, start):
    stepper.need_root()
    target = launch("tree", "fork drop pause alloc=600 pause parent wait", START=start)
    worker = target.paused()
    ask(worker, "start if-needed=1")
    target.resume()
    files = ask(target.paused(), "dump")["files"]
    assert allocs() == [600]
    assert {Path(file).parent for file in files} == {Path(f"rec/user-{NOBODY}").resolve()}
    assert not any(path.stat().st_mode & stat.S_IWOTH for path in Path().glob("rec/**"))
    target.finish()
    assert harness.profctl_json("phases", "rec")["phases"][0]["totals"]["allocs"] // 100 == 6


@pytest.mark.parametrize(
    "steps", ["fork alloc=600 pause parent wait", "exec=execv alloc=600 pause"]
)
def test_what_starts_after_a_drop_uses_its_own_users_folders(launch, public, steps):
    extra = {"LD_PRELOAD": str(public / harness.AGENT.name)}
    target = launch("tree", f"drop {steps}", public / "host_tree", extra, DIR=public / "rec")
    ask(target.paused(), "dump", user=NOBODY)
    assert allocs(public / "rec")[-1] == 600
    target.finish()


def test_a_recording_out_of_the_users_reach_is_handed_across_exec(launch, public):
    os.chmod(".", 0o700)
    extra = {"LD_PRELOAD": str(public / harness.AGENT.name)}
    steps = "drop exec=execv run=posix_spawn alloc=300 exec=execv alloc=600"
    launch("tree", steps, public / "host_tree", extra).finish()
    assert [count for count in allocs() if count] == [300, 600]


def test_root_that_cannot_give_a_folder_away_leaves_none_in_the_users_way():
    stepper.need_root()
    stepper.run("tree", f"only-setuid seteuid={NOBODY}", START=None)
    folder = stepper.socket_path(0, NOBODY).parent
    assert not folder.exists() or folder.stat().st_uid == NOBODY


def test_root_that_comes_back_writes_in_its_own_folder(launch):
    stepper.need_root()
    target = launch("tree", f"seteuid={NOBODY} pause seteuid=0 pause")
    assert f"/user-{NOBODY}/" in ask(target.paused(), "dump")["files"][0]
    target.resume()
    assert Path(ask(target.paused(), "dump")["files"][0]).parent.name == "rec"
    target.finish()


@pytest.mark.parametrize(
    "step", ["keepcaps", "chroot=jail", "namespace=alone", "namespace=user", "namespace=setns"]
)
def test_a_confined_program_works_and_answers(launch, step):
    stepper.need_root()
    os.mkdir("jail")
    if subprocess.run([stepper.program("tree"), step]).returncode != 0:
        harness.unavailable(f"the right to {step}")
    target = launch("tree", f"{step} alloc=400 pause")
    ask(target.paused(), "dump")
    assert allocs() == [400] and os.listdir("jail") == []
    target.finish()


def test_init_of_a_new_pid_namespace_goes_by_its_outer_pid(launch):
    stepper.need_root()
    if subprocess.run([stepper.program("tree"), "namespace=pid"]).returncode != 0:
        harness.unavailable("the right to make a PID namespace")
    target = launch("tree", "namespace=pid fork alloc=400 pause parent wait")
    assert target.paused() == 1
    (child,) = Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text().split()
    assert ask(child, "dump")["pid"] == int(child)
    target.finish()
    assert allocs()[0] == 400


def test_the_agent_leaves_before_a_seccomp_filter():
    done = stepper.run("tree", "alloc=500 seccomp alloc=100")
    assert "seccomp filter" in done.stderr
    assert allocs() == [500] and runtime_files() == []
    assert stepper.run("tree", "seccomp", START=None).stderr == ""


def test_a_thread_that_an_earlier_fork_handler_starts_is_followed():
    library = harness.target("restarts_thread.c", "-DLIBRARY", "-shared", "-fPIC")
    harness.run(harness.target("restarts_thread.c", library), env=stepper.environment())
    assert harness.costs("allocs")["work"] == 2000
