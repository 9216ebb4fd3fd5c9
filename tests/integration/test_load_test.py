"""The load test of the manual, against redis, which brings its own jemalloc."""

import os
import signal

import pytest

from harness import costs, free_port, need, profctl, run, wait_until
from profiled import labels, parts
from servers import is_alive
from stepper import lines


@pytest.fixture
def load_test():
    """Only the warm-up pushes to a list, and only the load reads keys."""
    pids = []

    def perform(options, warm_up, requests):
        port = free_port()
        server = need("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", ""
        pids.append(
            int(profctl("run", "--background", *options, "-o", "rec", "--", *server).stdout)
        )
        benchmark = need("redis-benchmark"), "-p", port, "-q"
        profctl("phase", "warm-up", "--", *benchmark, "-n", warm_up, "-t", "lpush")
        run(*benchmark, "-n", requests, "-t", "set,get")
        profctl("dump", "load complete")
        os.kill(pids[0], signal.SIGTERM)
        wait_until(lambda: not is_alive(pids[0]), timeout=90)
        assert labels() == ["warm-up", "load complete", "exit"]

    yield perform
    for pid in filter(is_alive, pids):
        os.kill(pid, signal.SIGKILL)


def test_with_heap_and_cpu(load_test):
    load_test([], 5000, 20000)
    warm_up, load = (
        costs("allocs", "--phase", label, column="total") for label in ("warm-up", "load complete")
    )
    assert warm_up["pushGenericCommand"] and not load["pushGenericCommand"]
    # Parsing allocates once for a request, and once for each of its words.
    assert warm_up["processMultibulkBuffer"] == pytest.approx(4 * 5000, abs=100)
    assert load["processMultibulkBuffer"] == pytest.approx((4 + 3) * 20000, abs=100)
    assert "zmalloc" not in costs("allocs", "--phase", "load complete")

    (end,) = [end for end in lines("end") if end.get("label") == "load complete"]
    (part,) = [part for part in parts("cpu") if part["span"] == end["span"]]
    counted = end["usage"]["user"] + end["usage"]["system"]
    assert part["totals"]["cpu"] + part["overhead"] == pytest.approx(counted, rel=0.05)
    spent = costs("cpu", "--phase", "load complete")
    assert sum(spent.values()) == pytest.approx(part["totals"]["cpu"])
    assert costs("cpu", "--phase", "load complete", column="total")["aeMain"] > 0


def test_with_callgrind(load_test):
    need("valgrind")
    load_test(["--callgrind"], 1000, 2000)
    commands = "lpushCommand", "setCommand", "getCommand", "initServer"
    for label, expected in (("warm-up", [1000, 0, 0, 0]), ("load complete", [0, 2000, 2000, 0])):
        calls = costs("calls", "--phase", label)
        assert [calls[command] for command in commands] == expected
