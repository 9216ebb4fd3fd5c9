"""Attaching under a seccomp filter, which is judged by what it allows."""

import os
import re
from pathlib import Path

import pytest

from containers import WITH_PROC, contain_fixture, filter_of_a_hardened_service  # noqa: F401
from containers import libseccomp
from harness import AGENT, SOURCE, profctl, target, wait_until
from public import public_fixture  # noqa: F401
from test_attach import states


@pytest.mark.parametrize(
    "action, call, argument, why",
    [
        ("KILL_PROCESS", "accept4", None, "may kill it for accept4"),
        ("TRAP", "openat", (2, 0o100), "may kill it for openat"),
        ("ERRNO", "socket", (0, 1), "forbids socket"),
        ("KILL_PROCESS", "socket", (0, 2), None),
        ("KILL_PROCESS", "reboot", None, None),
    ],
)
def test_a_filter_is_judged_by_what_it_allows(action, call, argument, why, contain):
    seccomp = libseccomp()
    rules = seccomp.SyscallFilter(seccomp.ALLOW)
    conditions = [seccomp.Arg(argument[0], seccomp.EQ, argument[1])] if argument else []
    result = seccomp.ERRNO(1) if action == "ERRNO" else getattr(seccomp, action)
    rules.add_rule(result, call, *conditions)
    container = contain(states(), "read", rules=rules)
    assert container.line() == "ready"
    done = profctl("attach", container.pid, "-o", "rec", status=1 if why else 0)
    assert (why or "attached") in done.stderr and os.path.exists("rec") == (not why)
    assert (AGENT.name in Path(f"/proc/{container.pid}/maps").read_text()) == (not why)
    assert container.finishes_well()


@pytest.mark.parametrize(
    "capability, killing, why",
    [
        ("ALL", "fchownat", "may kill it for fchownat"),
        ("ALL", "fchownat setuid setreuid setresuid setgid setregid setresgid", None),
        (None, "fchownat", None),
    ],
)
def test_calls_that_follow_a_drop_of_root_count_if_it_can_happen(capability, killing, why, contain):
    seccomp = libseccomp()
    rules = seccomp.SyscallFilter(seccomp.ALLOW)
    for call in killing.split():
        rules.add_rule(seccomp.KILL_PROCESS, call)
    options = ("--cap-add", capability) if capability else ("--cap-drop", "ALL")
    container = contain(states(), "read", options=options, rules=rules)
    assert container.line() == "ready"
    done = profctl("attach", container.pid, "-o", "rec", status=1 if why else 0)
    assert (why or "attached") in done.stderr and container.finishes_well()


def test_a_filter_may_kill_for_one_option_of_prctl(contain):
    seccomp, get_seccomp = libseccomp(), 21
    rules = seccomp.SyscallFilter(seccomp.ALLOW)
    rules.add_rule(seccomp.KILL_PROCESS, "prctl", seccomp.Arg(0, seccomp.EQ, get_seccomp))
    container = contain(states(), "read", rules=rules)
    assert container.line() == "ready"
    assert "may kill it for prctl" in profctl("attach", container.pid, status=1).stderr
    assert container.finishes_well()


def test_a_filter_that_hides_itself_is_not_taken_for_none(contain):
    seccomp, get_seccomp = libseccomp(), 21
    rules = seccomp.SyscallFilter(seccomp.ALLOW)
    rules.add_rule(seccomp.ERRNO(1), "prctl", seccomp.Arg(0, seccomp.EQ, get_seccomp))
    rules.add_rule(seccomp.KILL_PROCESS, "perf_event_open")
    container = contain(states(), "arithmetic", rules=rules)
    assert container.line() == "ready"
    profctl("attach", container.pid, "-o", "rec")
    profctl("start", "cpu")
    wait_until(lambda: "seccomp filter" in profctl("status").stdout)


def filter_of_the_listed_calls():
    """The program dies at any call that is neither its own nor in the client's list."""
    seccomp = libseccomp()
    files = "agent_calls.c", f"arch_{os.uname().machine}.c"
    source = "".join((SOURCE / "ctl" / "attach" / file).read_text() for file in files)
    names = re.findall(r"\b(?:NEEDED|OPTIONAL)\((\w+)", source)
    own = "execve arch_prctl set_tid_address exit_group wait4 pipe2".split()
    rules = seccomp.SyscallFilter(seccomp.KILL_PROCESS)
    for name in {*names, *own}:
        rules.add_rule(seccomp.ALLOW, name)
    return rules


@pytest.mark.parametrize("make_filter", [filter_of_the_listed_calls, filter_of_a_hardened_service])
def test_the_filter_check_knows_every_call_of_the_agent(make_filter, contain):
    container = contain(target("container_tree.c"), options=WITH_PROC, rules=make_filter())
    assert container.line() == "ready"
    profctl("attach", "--tree", container.pid, "-o", "rec")
    profctl("start", "heap", "cpu", "wall")
    assert container.ask("fork") == "forked"
    wait_until(lambda: container.ask("work") and list(Path("rec").rglob("*checkpoint*")))
    for verb in ["flush", "mark here", "zero", "status", "watch --count 1", "dump", "stop"]:
        assert container.ask("work") == "done"
        profctl(*verb.split())
    profctl("start", "--heap", "sampled")
    profctl("detach")
    profctl("attach", container.pid, "-o", "rec")
    profctl("start")
    assert container.finishes_well()
