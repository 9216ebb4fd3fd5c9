"""A fatal signal writes the last phase, and the program then dies as it does alone."""

import os
import re
import signal

import pytest

import harness
import stepper
from stepper import allocs, ask, lines
from stepper import launch_fixture  # noqa: F401

CRASHES = "null wild overflow bus divide trap abort double-free".split()
HANDLED = [
    *(f"handler={how} crash=null" for how in "reset reraise one-shot abort _exit".split()),
    *(f"handler={how} crash=overflow" for how in "reset abort".split()),
    *(f"handler={how} crash=abort" for how in "return reraise one-shot _exit".split()),
    *(f"handler={how} crash=double-free" for how in "return backtrace".split()),
]


def run_both(steps, **settings):
    """Runs alone and with the agent, checks that both end alike, and returns the status."""
    alone = harness.run(stepper.program("death"), *steps.split(), status=None, timeout=60)
    profiled = stepper.run("death", steps, status=alone.returncode, **settings)
    assert (profiled.stdout, profiled.stderr) == (alone.stdout, alone.stderr)
    return alone.returncode


@pytest.mark.parametrize(
    "steps",
    [
        *(f"crash={how}" for how in CRASHES),
        *(f"thread={how}" for how in ["null", "overflow", "abort"]),
        *(f"block {where}={how}" for where in ["crash", "thread"] for how in ["bus", "overflow"]),
        *HANDLED,
    ],
)
def test_a_crash_leaves_exact_counts(steps):
    status = run_both(f"alloc=7000 {steps}")
    assert status != 0
    own = harness.profctl_json("top", "rec", "--metric", "allocs", "--focus", "^allocate$")
    assert own["total"] == 7000
    (end,) = lines("end")
    assert end.get("signal") == (signal.Signals(-status).name[3:] if status < 0 else None)


@pytest.mark.parametrize(
    "steps",
    [
        "handler=jump recover=null",
        "handler=jump recover=abort",
        "handler=return crash=raise",
        "block sigwait",
    ],
)
def test_a_crash_that_the_program_survives_ends_nothing(steps):
    assert run_both(f"alloc=300 {steps} alloc=400") == 0
    assert allocs() == [700]


def test_an_idle_agent_leaves_a_crash_alone():
    assert run_both("handler=backtrace crash=double-free", START=None) == -signal.SIGABRT
    assert os.listdir() == []


def test_none_leaves_every_fatal_signal_alone():
    assert run_both("crash=null", EXIT_SIGNALS="none") == -signal.SIGSEGV
    assert lines("end") == []


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGPIPE, signal.SIGSEGV])
def test_a_signal_from_outside_after_a_late_start(launch, number):
    target = launch("death", "pause alloc=600 pause", START=None)
    ask(target.paused(), "start profilers=heap")
    target.resume()
    os.kill(target.paused(), number)
    assert target.process.wait() == -number and allocs() == [600]


@pytest.mark.parametrize("how", ["null", "wild", "abort", "double-free"])
def test_a_debugger_sees_the_same_end(how):
    """The last stop is what a core file would hold. That needs no setting of the kernel's."""

    def last_stop(*settings):
        commands = [f"set environment {setting}" for setting in settings]
        commands += ["set startup-with-shell off", "handle all nostop noprint pass"]
        commands += ["handle SIGSEGV SIGABRT stop print", "run"]
        commands += ["bt", "print $_siginfo.si_code", "continue"] * 2
        words = [word for command in commands for word in ("-ex", command)]
        program = stepper.program("death"), f"crash={how}"
        gdb = harness.need("gdb"), "-nx", "-batch"
        output = harness.run(*gdb, *words, "--args", *program, status=None).stdout
        stop = output.split("received signal")[-1]
        return re.findall(r"^#\d+ +(?:0x\w+ in )?(\w+)|^\$\d+ = (-?\d+)", stop, re.M)

    alone = last_stop()
    profiled = last_stop(f"LD_PRELOAD={harness.AGENT}", "PROFCTL_START=heap", "PROFCTL_DIR=rec")
    if how == "double-free":  # the hook of free may be among the frames
        profiled = [frame for frame in profiled if frame in alone]
    assert profiled == alone and len(alone) > 1
    assert len(lines("end")) == 1
