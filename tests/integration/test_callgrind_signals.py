"""Callgrind aborts a program if it loses track of its signal handlers. The agent prevents that."""

import pytest

from harness import costs, need, profctl, run, target
from profiled import begin_fixture  # noqa: F401

WAYS = "plain one-shot nested pending real-time fault higher-stack jumps cancels".split()


@pytest.fixture(name="under_callgrind")
def under_callgrind_fixture(begin):
    need("valgrind")
    return lambda way, *options: begin(way, "--callgrind", *options, path=target("handlers.c"))


@pytest.mark.parametrize("way", [*WAYS, "storm"])
def test_the_program_is_right_without_the_agent(way):
    assert run(target("handlers.c"), way, input="\n").stderr == ""


@pytest.mark.parametrize("way", WAYS)
def test_start_leaves_handlers_working_and_counts_what_follows(under_callgrind, way):
    program = under_callgrind(way, "--paused")
    profctl("start")
    program.end()
    assert costs("calls")["load_item"] == 100


@pytest.mark.parametrize("way", ["plain", "nested", "jumps"])
def test_stop_leaves_handlers_working(under_callgrind, way):
    program = under_callgrind(way)
    profctl("stop")
    program.end()
    counted = costs("calls")
    assert counted["load_item"] == 0 and counted["on_pause"] == (way != "jumps")


def test_switches_in_a_storm_of_signals_lose_and_repeat_none(under_callgrind):
    program = under_callgrind("storm", "--paused")
    for verb in ["start", "stop"] * 15 + ["start"]:
        profctl(verb)
    program.end()
    assert costs("calls")["load_item"] == 100
