"""What a program does in its first milliseconds, while the agent has postponed its own work."""

import os
import re
import shutil
from pathlib import Path

import harness
import stepper
from harness import wait_until
from stepper import allocs, ask, lines
from stepper import launch_fixture  # noqa: F401
from test_agent_world import control_thread


def with_syscall():
    return harness.target("host_early.c", "-DSYSCALL")


def run_as_descendant(program, steps):
    """Nothing is published for a child of posix_spawn until its own agent does so."""
    script = "import os, sys; os.waitpid(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)"
    command = ["/usr/bin/python3", "-c", script, program, *steps.split()]
    assert harness.run(*command, env=stepper.environment()).stderr == ""


def test_an_idle_agent_knows_the_path_that_the_program_was_run_by(launch):
    path = Path(shutil.copy(stepper.program("early"), "before")).resolve()
    target = launch("early", "move=after pause", path, START=None)
    ask(target.paused(), "start")
    target.finish()
    assert [line["exe"] for line in lines("process")] == [str(path)]


def test_a_program_that_is_run_by_a_system_call_stays_in_the_tree():
    run_as_descendant(with_syscall(), "run alloc=500")
    root, child, grandchild = lines("process")
    assert (child["parent"], grandchild.get("parent")) == (root["process"], child["process"])


def test_a_change_of_root_by_a_system_call_keeps_the_recording(launch):
    stepper.need_root()
    os.mkdir("jail")
    launch("early", "chroot=jail alloc=400", with_syscall()).finish()
    assert allocs() == [400]


def test_a_short_process_whose_allocations_were_all_dropped_says_so():
    run_as_descendant(stepper.program("early"), "limit alloc=100 unlimit")
    child = lines("process")[1]["process"]
    (part,) = (p for p in lines("part") if (p["process"], p["profiler"]) == (child, "heap"))
    assert part["totals"]["allocs"] + sum(part["dropped"].values()) == 100


def test_the_first_tables_never_get_huge_pages(launch):
    """The control thread's stack is one of the blocks that share their mapping."""
    if not Path("/sys/kernel/mm/transparent_hugepage").exists():
        harness.unavailable("a kernel with huge pages")
    target = launch("early", "pause")
    call = control_thread(target.paused()) / "syscall"
    sp = int(wait_until(lambda: call.read_text().split()[-2:-1])[0], 16)
    maps = Path(f"/proc/{target.pid}/smaps").read_text()
    mappings = re.findall(r"^(\w+)-(\w+) .*?^VmFlags:(.*?)$", maps, re.M | re.S)
    (flags,) = (flags for start, end, flags in mappings if int(start, 16) <= sp < int(end, 16))
    assert "nh" in flags.split()
    target.finish()
