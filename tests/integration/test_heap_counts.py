"""The heap tracker's figures, against programs whose allocations are known."""

import re

import pytest

from harness import AGENT, WORKLOADS, costs, need, preloaded, profctl, run, target
from heap_support import METRICS, Driven, heap_parts, record, total


@pytest.mark.parametrize("threads", [1, 8])
def test_every_count_is_exact(threads):
    rounds = 5000
    record(target("heap_known.c"), threads, rounds)
    n = threads * rounds
    found = {metric: costs(metric) for metric in METRICS}
    # allocs, bytes, temporary, live, live-blocks
    for function, known in {
        "temporaries": (n, 24 * n, n, 0, 0),
        "overlapping": (2 * n, 400 * n, n, 0, 0),
        "regrowing": (3 * n, 1048 * n, 3 * n, 0, 0),
        "aligned": (4 * n, 6138 * n, 4 * n, 0, 0),
        "empty": (n, 0, n, 0, 0),
        "leaking": (n, 56 * n, 0, 56 * n, n),
        "handed_over": (n, 72 * n, 0, 0, 0),
        "failing": (threads, 40 * threads, threads, 0, 0),
        "huge": (threads, threads * (3 << 20), threads, 0, 0),
    }.items():
        assert tuple(found[metric][function] for metric in METRICS) == known, function
    assert costs("regrown")["regrowing"] == 2 * n
    assert costs("regrown-from")["regrowing"] == (16 + 32) * n
    assert costs("regrown-to")["regrowing"] == (32 + 1000) * n
    assert heap_parts()[0]["dropped"] == {}


def test_peak_with_threads_is_within_its_bound():
    record(target("heap_known.c"), 1, 5000)
    peak, bound = costs("peak"), heap_parts()[0]["error"]["peak"]
    assert (peak["huge"], peak["leaking"], peak["handed_over"]) == (3 << 20, 280000, 360000)
    assert 0 < bound < 100000


def test_lua_allocates_as_often_as_valgrind_says(tmp_path):
    script = tmp_path / "trees.lua"
    script.write_text((WORKLOADS / "trees.lua").read_text().replace("1, 60 do", "1, 2 do"))
    report = run(need("valgrind"), "--undef-value-errors=no", need("lua5.4"), script).stderr
    allocs = int(re.search(r"([\d,]+) allocs", report)[1].replace(",", ""))
    record("lua5.4", script)
    assert allocs > 100000
    assert abs(total("allocs") - allocs) <= 10


def test_phases_hold_their_own_counts_levels_and_peaks(spawn):
    program = Driven(spawn)
    program.do("hold 100", "spike 5000000")
    profctl("zero")
    program.do("hold 50", "spike 70000", "release 30")
    profctl("dump", "first")
    program.do("release 100", "spike 500")
    profctl("dump", "second")

    assert costs("allocs", "--phase", "first") == {"hold": 50, "spike": 1}
    assert costs("live", "--phase", "first")["hold"] == 120000
    peak = costs("peak", "--phase", "first")
    assert (peak["hold"], peak["spike"]) == (150000, 70000)
    assert costs("allocs", "--phase", "second") == {"spike": 1}
    assert costs("live", "--phase", "second")["hold"] == 20000
    peak = costs("peak", "--phase", "second")
    assert (peak["hold"], peak["spike"]) == (120000, 0)


def test_a_stopped_tracker_counts_nothing_but_still_sees_frees(spawn):
    program = Driven(spawn)
    program.do("hold 100")
    profctl("stop")
    program.do("release 40", "hold 7", "spike 10")
    profctl("start")
    program.do("release 10")
    profctl("dump")
    assert costs("allocs")["hold"] == 100
    assert costs("allocs")["spike"] == 0
    assert costs("live-blocks")["hold"] == 57


def test_blocks_from_before_the_start_are_freed_unseen(spawn):
    program = Driven(spawn, START="")
    program.do("hold 100")
    profctl("start", "heap")
    program.do("hold 5", "release 50", "hold 3")
    profctl("dump")
    assert (total("allocs"), total("live")) == (8, 3000)


def test_dumps_beside_busy_threads_lose_nothing(spawn):
    churn = WORKLOADS / "churn.c"
    run("gcc", "-O2", "-g", "-pthread", churn, "-o", "churn")
    process = spawn(
        ["./churn", 2, 3000000], env=preloaded(DIR="rec", START="heap", DUMP_EVERY="100ms")
    )
    assert process.wait(timeout=120) == 0
    assert costs("allocs")["descend"] == 6000000


@pytest.mark.parametrize("gap", ["sampled", "64K", "1K"])
def test_sampled_totals_are_within_their_stated_error(spawn, gap):
    program = Driven(spawn, HEAP=gap)
    profctl("zero")
    program.do("mixed 640000", "hold 50000")
    profctl("dump")
    part = heap_parts()[-1]
    mixed_bytes = 630000 * 16 + 10000 * 100000
    for metric, known in {
        "allocs": 690000,
        "bytes": mixed_bytes + 50000000,
        "temporary": 640000,
        "live": 50000000,
        "live-blocks": 50000,
        "peak": 50000000,
    }.items():
        assert 0 < part["error"][metric] < known / 2, metric
        assert abs(total(metric) - known) <= 6 * part["error"][metric], metric
    assert part["mode"] == "sampled"


def test_a_wrong_mode_is_refused(spawn):
    Driven(spawn, START="", HEAP="most")
    assert '"most" is no heap mode' in profctl("start", "heap", status=1).stderr


def test_pprof_opens_a_dump_and_agrees(tmp_path):
    record(target("heap_known.c"), 2, 100)
    dump = tmp_path / "rec" / heap_parts()[0]["file"]
    assert dump.is_file()
    table = run(need("go"), "tool", "pprof", "-top", "-sample_index=allocs", dump).stdout
    assert f"of {total('allocs')} total" in table
    assert re.search(r"^ +600 .* regrowing$", table, re.MULTILINE)


def test_a_tight_address_space_costs_figures_and_not_the_program():
    limits = ["prlimit", f"--as={40 << 20}", f"--stack={256 << 10}"]
    settings = [f"LD_PRELOAD={AGENT}", "PROFCTL_DIR=rec", "PROFCTL_START=heap"]
    run(*limits, "env", *settings, target("heap_known.c"), 1, 100)
    assert costs("allocs")["temporaries"] == 100
    report = profctl("top", "rec", "--metric", "live")
    assert "ran out of memory" in report.stdout + report.stderr
