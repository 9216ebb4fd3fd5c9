"""A glibc whose internals the agent doesn't know. tests/matrix has the tests of real ones."""

from pathlib import Path

import pytest

from harness import PIPES, preloaded, profctl, run, target

COMPLAINT = "can't read the list of libraries of this glibc"


@pytest.fixture
def strange_loader():
    """A library that makes the loader seem to have loaded nothing."""
    Path("strange.c").write_text("int _dl_find_object(void) { return -1; }\n")
    run("gcc", "-shared", "-fPIC", "strange.c", "-o", "strange.so")
    return Path("strange.so").resolve()


def test_a_launched_program_runs_on_and_the_agent_says_why_it_is_idle(strange_loader):
    environment = preloaded(DIR="rec", START="heap,cpu")
    environment["LD_PRELOAD"] += f" {strange_loader}"
    done = run(target("any_glibc.c"), input="work\n", env=environment)
    assert done.stdout == "ready\ndone\n" and COMPLAINT in done.stderr
    assert not Path("rec").exists()


def test_attach_is_refused_and_the_program_runs_on(strange_loader, spawn):
    program = spawn([target("any_glibc.c")], env={"LD_PRELOAD": str(strange_loader)}, **PIPES)
    assert program.stdout.readline() == "ready\n"
    assert COMPLAINT in profctl("attach", program.pid, status=1).stderr
    assert program.communicate("work\n", timeout=60)[0] == "done\n" and program.returncode == 0
