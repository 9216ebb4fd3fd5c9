"""Signals drive the agent, unless the program has a use for them."""

import os
import signal
from pathlib import Path

import pytest

import harness
import stepper
from harness import wait_until
from stepper import allocs, ask, ends, running
from stepper import launch_fixture  # noqa: F401

FATAL = "TERM,INT,HUP"


def test_two_signals_alone_start_dump_and_stop(launch):
    target = launch("signals", "alloc=100 pause alloc=2000 pause alloc=30000", START=None, DIR=None)
    folder = f"profctl.host_signals.{target.paused()}"
    assert os.listdir() == []
    os.kill(target.pid, signal.SIGUSR1)
    wait_until(lambda: running(target.pid) == {"heap", "cpu"})
    assert os.listdir() == [folder] and not ends(folder)
    target.resume()
    os.kill(target.paused(), signal.SIGUSR2)
    wait_until(lambda: ends(folder))
    os.kill(target.pid, signal.SIGUSR1)
    wait_until(lambda: not running(target.pid))
    target.finish()
    assert allocs(folder) == [2000, 0]
    assert list(Path(folder).glob("*.cpu.prof"))


def test_a_signal_just_before_the_exit_still_counts():
    stepper.run("signals", "alloc=500 kill=USR2")
    assert ends() == [("dump", None), ("exit", "exit")]


def test_other_signals_and_verbs_can_be_chosen(launch):
    target = launch("signals", "pause", SIGNALS="sigrtmin+3=Flush, USR2=stop,HUP=dump")
    assert ask(target.paused(), "status")["signals"] == {"USR2": "stop", "RTMIN+3": "flush"}
    os.kill(target.pid, signal.SIGRTMIN + 3)
    wait_until(allocs)
    os.kill(target.pid, signal.SIGUSR1)
    target.finish(-signal.SIGUSR1, errors='ignoring "HUP=dump"')


def test_none_leaves_the_signals_alone():
    stepper.run("signals", "kill=USR2", status=-signal.SIGUSR2, SIGNALS="none")


def test_a_verb_that_fails_says_so(launch):
    target = launch("signals", "kill=USR2 pause", START=None)
    target.paused()
    wait_until(lambda: any("no profiler ran" in n for n in ask(target.pid, "status")["notes"]))
    target.finish(errors="SIGUSR2: no profiler ran")


def test_the_programs_handler_wins_and_status_says_so(launch):
    target = launch("signals", "handle=USR1 ignore=USR2 pause")
    os.kill(target.paused(), signal.SIGUSR1)
    os.kill(target.pid, signal.SIGUSR2)
    assert target.line() == "handled"
    status = ask(target.pid, "status")
    assert status["signals"] == {"USR1": "program", "USR2": "program"}
    assert "handles SIGUSR1" in status["notes"][0] and "ignores SIGUSR2" in status["notes"][1]
    assert "handles SIGUSR1" in harness.profctl("status").stdout
    assert running(target.pid) == {"heap", "cpu"} and ends() == []
    target.finish()


def test_a_program_that_resets_every_signal_is_still_driven_and_sampled(launch):
    target = launch("signals", "reset-all spin=100 pause")
    os.kill(target.paused(), signal.SIGUSR2)
    wait_until(ends)
    target.finish()
    assert harness.profctl_json("top", "rec", "--metric", "samples")["total"] >= 5


@pytest.mark.parametrize("steps", ["raise=USR1", "handle=USR1 reset-all kill=USR1"])
def test_a_program_that_means_to_die_by_the_signal_does(steps):
    stepper.run("signals", f"alloc=300 {steps}", status=-signal.SIGUSR1)
    assert allocs() == [300]


def test_an_ignored_signal_stays_ignored_across_exec():
    script = f"trap '' USR1 INT; exec {stepper.program('signals')} raise=USR1 raise=INT alloc=300"
    harness.run("sh", "-c", script, env=stepper.environment(EXIT_SIGNALS=FATAL))
    assert allocs()[-1] == 300


@pytest.mark.parametrize("script", ["exec {}", "{}; :"])
def test_the_samplers_signal_stays_ignored_across_exec(script):
    """posix_spawn leaves its child with signal 33 ignored."""
    look = "env -u LD_PRELOAD grep SigIgn /proc/self/status >ignored"
    command = ["sh", "-c", script.format(look)]
    assert os.waitpid(os.posix_spawnp("sh", command, stepper.environment()), 0)[1] == 0
    assert int(Path("ignored").read_text().split()[1], 16) >> 32 & 1


@pytest.mark.parametrize("name", ["USR1", "TERM", "PROF", "URG"])
def test_the_program_sees_its_own_dispositions(name):
    native = harness.run(stepper.program("signals"), f"try-calls={name}").stdout
    assert stepper.run("signals", f"try-calls={name}", EXIT_SIGNALS=FATAL).stdout == native


@pytest.mark.parametrize("name", ["URG", "USR1", "TERM"])
def test_a_blocked_signal_waits_for_the_program(launch, name):
    target = launch("signals", f"signalfd={name}", EXIT_SIGNALS=FATAL)
    os.kill(target.paused(), signal.Signals[f"SIG{name}"])
    usr1 = ask(target.pid, "status")["signals"]["USR1"]
    assert usr1 == ("program" if name == "USR1" else "toggle")
    assert target.finish() == f"read {name}\n"


def test_the_control_thread_blocks_every_signal(launch):
    target = launch("signals", "pause", START=None)
    ask(target.paused(), "status")
    (thread,) = set(os.listdir(f"/proc/{target.pid}/task")) - {str(target.pid)}
    status = Path(f"/proc/{target.pid}/task/{thread}/status").read_text()
    mask = int(status.split("SigBlk:")[1].split()[0], 16)
    assert {s for s in signal.valid_signals() if not mask >> (s - 1) & 1} == {
        signal.SIGKILL,
        signal.SIGSTOP,
    }
    target.finish()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_fatal_signal_leaves_the_last_phase(launch, number):
    target = launch("signals", "reset-all alloc=700 pause", EXIT_SIGNALS=FATAL)
    os.kill(target.paused(), number)
    assert target.process.wait() == -number
    assert (allocs(), ends()) == ([700], [("exit", "exit")])
    assert not stepper.socket_path(target.pid).exists()


@pytest.mark.parametrize("handler", [None, "reraise", "one-shot", "_exit"])
def test_a_fatal_signal_in_the_middle_of_malloc(launch, handler):
    for attempt in range(4):
        steps = f"on-term={handler} " * bool(handler) + "alloc=700 churn"
        target = launch("signals", steps, EXIT_SIGNALS=FATAL, DIR=f"rec{attempt}")
        ask(target.paused(), "status")
        os.kill(target.pid, signal.SIGTERM)
        target.finish(0 if handler == "_exit" else -signal.SIGTERM)
        assert allocs(f"rec{attempt}")[0] >= 700
        assert ends(f"rec{attempt}") == [("exit", "exit")]
