"""The agent's thread is unknown to glibc, needs no loader, and keeps no privilege."""

import os
import re
import shutil
import socket
import stat
import tempfile
import time
from pathlib import Path

import pytest

import harness
import stepper
from harness import wait_until
from stepper import NOBODY, allocs, ask, lines
from stepper import launch_fixture  # noqa: F401

VERBS = ["status", "start if-needed=1", "flush", "peek profilers=heap,cpu", "zero", "dump"]


@pytest.fixture
def guest(launch):
    def start(steps, *flags, **settings):
        plugin = {"PLUGIN": str(harness.target("host_plugin.c", "-shared", "-fPIC"))}
        program = harness.target("host_guest.c", "-rdynamic", *flags)
        return launch("guest", steps, program, plugin, **settings)

    return start


@pytest.mark.parametrize("start", ["heap,cpu", None])
def test_a_program_with_one_thread_stays_single_threaded(guest, start):
    target = guest("single pause alloc=500 spin=20 single fork single parent wait", START=start)
    target.paused()
    for verb in VERBS:
        ask(target.pid, verb)
    target.finish()
    assert 500 in allocs()


def test_the_agents_thread_calls_no_function_of_the_programs(guest):
    target = guest("pause alloc=500 spin=50", "-DOWN_FUNCTIONS", START=None)
    target.paused()
    for verb in VERBS:
        ask(target.pid, verb)
    target.finish()
    totals = harness.profctl_json("phases", "rec")["phases"][-1]["totals"]
    assert totals["allocs"] // 100 == 5 and totals["cpu"] > 40e6


def test_the_agents_thread_local_variables_start_as_zero():
    """Its thread gets zeroed storage, and no copy of an initial image."""
    sections = harness.run("readelf", "--wide", "--sections", harness.AGENT).stdout
    assert ".tbss" in sections and ".tdata" not in sections


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_a_sanitizer_finds_nothing_in_a_parent_or_its_child(launch, sanitizer):
    program = harness.target("host_world.c", f"-fsanitize={sanitizer}")
    steps = f"-R {program} alloc=500 pause fork threads=2 spin=20 parent wait"
    target = launch("world", steps, harness.need("setarch"))
    ask(target.paused(), "dump")
    target.finish()
    assert 500 in allocs()


@pytest.mark.parametrize("where", ["list", "constructor", "destructor"])
def test_no_verb_and_no_exit_waits_for_the_loader(guest, where):
    target = guest(f"loader={where} pause alloc=500 spin=20 pause", START=None)
    target.paused()
    for verb in VERBS:
        ask(target.pid, verb)
    target.resume()
    ask(target.paused(), "dump")
    assert allocs()[-1] == 500
    target.process.terminate()
    assert target.process.wait(30) == -15 and lines("end")[-1]["signal"] == "TERM"


def test_an_exit_does_not_wait_for_the_list_of_objects(guest):
    guest("loader=list alloc=500 spin=20").finish()
    assert allocs() == [500]


def credentials(pid):
    """The distinct ids and capabilities among the threads of a process, and how many there are."""
    pattern = r"^(?:Uid|Gid|Groups|Cap...|NoNewPrivs):.*"
    tasks = [(task / "status").read_text() for task in Path(f"/proc/{pid}/task").iterdir()]
    return {tuple(re.findall(pattern, status, re.M)) for status in tasks}, len(tasks)


@pytest.mark.parametrize("route", ["dlsym", "deepbind", "syscall", "bounding"])
def test_a_drop_through_the_c_library_reaches_the_agents_thread_at_once(guest, route):
    stepper.need_root()
    target = guest(f"drop={route} pause", START=None)
    kinds, threads = credentials(target.paused())
    assert (len(kinds), threads) == (1, 2) and kinds != credentials(os.getpid())[0]
    target.finish()


@pytest.mark.parametrize("route", ["raw", "raw-capabilities"])
def test_a_raw_drop_is_followed_before_a_request_is_served(guest, route):
    stepper.need_root()
    target = guest(f"drop={route} pause alloc=500 pause", START=None)
    ask(target.paused(), "start")
    kinds, threads = credentials(target.pid)
    assert (len(kinds), threads) == (1, 2) and kinds != credentials(os.getpid())[0]
    target.resume()
    (owner,) = {os.stat(file).st_uid for file in ask(target.paused(), "dump")["files"]}
    assert owner == (NOBODY if route == "raw" else 0) and allocs() == [500]
    target.finish()


def test_an_idle_agent_makes_no_call_under_a_filter_that_no_hook_saw(guest):
    stepper.need_root()
    guest("sandbox", START=None).finish()


def test_a_process_that_can_become_root_again_obeys_root_alone(guest):
    stepper.need_root()
    target = guest(f"seteuid={NOBODY} fork pause parent wait", START=None)
    path = str(stepper.socket_path(target.paused(), NOBODY))
    with socket.socket(socket.AF_UNIX) as connection:
        os.seteuid(NOBODY)
        try:
            connection.connect(path)
        finally:
            os.seteuid(0)
        assert b'"ok":false' in connection.makefile("rb").readline()
    target.finish()


def test_only_its_owner_can_read_a_recording():
    harness.profctl("run", "-o", "launched", "--", stepper.program("guest"), "alloc=1")
    stepper.run("guest", "alloc=1")
    files = [file for folder in ("launched", "rec") for file in Path(folder).glob("*.*")]
    assert len(files) >= 6
    assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o600}


def test_the_agent_sleeps_in_a_program_that_may_open_no_descriptor(guest):
    target = guest("no-descriptors seteuid=" + str(os.geteuid()) + " pause", START=None)
    tasks = Path(f"/proc/{target.paused()}/task")
    (thread,) = (task for task in tasks.iterdir() if task.name != str(target.pid))

    def stays_asleep():
        before = (thread / "schedstat").read_text()
        time.sleep(0.2)
        return (thread / "schedstat").read_text() == before

    wait_until(stays_asleep)
    target.finish()


def test_the_programs_eventfd_is_not_taken_for_the_agents(guest):
    target = guest("pause eventfds", START=None)
    ask(target.paused(), "status")
    target.finish()


def test_a_check_for_one_thread_passes_as_it_does_alone(guest):
    guest("task-links").finish()


def test_a_check_for_one_thread_passes_in_a_new_pid_namespace(as_root):
    command = harness.need("unshare"), "--pid", "--fork", stepper.program("guest"), "task-links"
    harness.run(*command, env=harness.preloaded())


def only(pattern, script, **options):
    command = "run", "-o", "rec", "--only-programs", pattern, "--", "sh", "-c", script
    return harness.profctl(*command, **options)


def test_only_the_programs_that_match_get_an_agent():
    program = stepper.program("tree")
    done = only("^host_tree$", f"{program} alloc=500; ls /proc/self/task; env {program} alloc=300")
    assert len(done.stdout.split()) == 1
    assert allocs() == [500, 300] and {line["name"] for line in lines("process")} == {"host_tree"}
    harness.profctl("check", "rec", "--max", "allocs=1000")


def test_a_match_finds_its_ancestor_through_a_program_that_is_left_out():
    only("host_tree", f"{stepper.program('tree')} run=system 'alloc=300;true'")
    parent, child = lines("process")
    assert child["parent"] == parent["process"]
    harness.profctl("check", "rec", "--max", "allocs=1000")


def test_a_wrapper_that_is_left_out_may_drop_root():
    stepper.need_root()
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        program = shutil.copy(stepper.program("tree"), folder)
        environment = stepper.environment(ONLY_PROGRAMS="host_tree", DIR=f"{folder}/rec")
        environment["LD_PRELOAD"] = shutil.copy(harness.AGENT, folder)
        harness.run("setpriv", f"--reuid={NOBODY}", program, "alloc=500", env=environment)
        assert allocs(f"{folder}/rec") == [500]


@pytest.mark.parametrize(
    "script, named", [("sh -c 'kill -TRAP $$'; exit 1", True), ("kill -TRAP $$", False)]
)
def test_a_tree_that_fails_after_a_childs_crash_is_told_of_the_flag(script, named):
    done = harness.profctl("run", "-o", "rec", "--", "sh", "-c", script, status=None)
    assert ("--only-programs" in done.stderr) == named


def test_a_pattern_that_is_wrong_or_matches_nothing_is_named():
    assert "(" in only("(", "true", status=2).stderr
    assert "--only-programs" in only("no-such-program", "true").stderr
