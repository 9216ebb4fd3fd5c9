"""The heap tracker beside small stacks, signal handlers, dlclose, dumps, and a long life."""

import re
import subprocess
from pathlib import Path

import pytest

from harness import costs, preloaded, profctl, profctl_json, target
from heap_support import METRICS, Driven, heap_parts, plugin, record


def hazards():
    return target("heap_hazards.c", "-Wl,-z,now")


def layered_allocator():
    return target("heap_layered_allocator.c", "-shared", "-fPIC", "-fno-builtin", "-Wl,-z,now")


@pytest.mark.parametrize("mode", ["exact", "64"])
@pytest.mark.parametrize("allocator", ["glibc", "unknown"])
def test_the_tracker_needs_under_512_bytes_of_the_programs_stack(mode, allocator):
    library = layered_allocator() if allocator == "unknown" else ""
    used = int(record(hazards(), "stack", after_agent=library, settings={"HEAP": mode}).stdout)
    # glibc's own frames come on top of the hook's, and need some 400 bytes.
    assert used < (640 if allocator == "glibc" else 512)
    assert costs("allocs")["every_call"] > 20000


@pytest.mark.parametrize("mode", ["exact", "1"])
def test_a_jump_out_of_a_hook_does_not_end_the_profile(mode):
    record(hazards(), "jump", after_agent=layered_allocator(), settings={"HEAP": mode})
    assert costs("live")["after_jumps"] == 2000 * 1000
    assert all("jumped out" in reason for reason in heap_parts()[0]["dropped"])


def test_one_block_counts_once_through_an_allocator_of_layers():
    record(target("heap_known.c"), 1, 100, after_agent=layered_allocator())
    found = {metric: costs(metric) for metric in METRICS}
    for function, known in {
        "temporaries": (100, 2400, 100, 0, 0),
        "overlapping": (200, 40000, 100, 0, 0),
        "regrowing": (300, 104800, 300, 0, 0),
        "aligned": (400, 613800, 400, 0, 0),
    }.items():
        assert tuple(found[metric][function] for metric in METRICS) == known, function


def test_no_peak_falls_between_two_phases():
    record(hazards(), "spikes", settings={"DUMP_EVERY": "10ms"})
    parts = [part for part in heap_parts() if part["totals"]["bytes"] >= 64 << 20]
    assert len(parts) > 10
    assert all(p["totals"]["peak"] + p["error"].get("peak", 0) >= 64 << 20 for p in parts)
    assert sum("peak" in part["error"] for part in parts) < len(parts) / 4


def test_libraries_that_two_threads_open_and_close_keep_their_names():
    record(hazards(), "plugins", plugin("plugin_a", 200), plugin("plugin_b", 400))
    found = costs("allocs")
    assert (found["plugin_a"], found["plugin_b"]) == (60000, 60000)


def test_sampled_mode_reclaims_what_has_fallen_idle(spawn):
    process = spawn(
        [hazards(), "new-stacks"],
        env=preloaded(DIR="rec", START="heap", HEAP="1"),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
    )
    process.stdout.readline()
    resident = []
    for number in range(24):
        process.stdin.write(b"\n")
        process.stdout.readline()
        profctl("dump", f"round-{number}")
        status = Path(f"/proc/{process.pid}/status").read_text()
        resident.append(int(re.search(r"RssAnon:\s+(\d+)", status)[1]))
    # Each round's sites alone take 800 kB.
    assert max(resident[-6:]) - max(resident[:12]) < 1500, resident
    last = ["--phase", "round-23"]
    assert costs("allocs", *last) == {"small_block": 7999}
    assert costs("allocs", *last, column="total")["branch"] == 4000
    assert costs("live-blocks", *last, column="total")["branch"] == 24


@pytest.mark.parametrize("first, second", [("exact", "1"), ("1", "exact")])
def test_blocks_of_one_mode_are_followed_in_the_other(spawn, first, second):
    program = Driven(spawn, HEAP=first)
    program.do("hold 100")
    profctl("stop")
    profctl("start", f"--heap={second}")
    program.do("release 40", "hold 7")
    profctl("dump", "both")
    program.do("release 67", "hold 5")
    profctl("dump", "one")
    program.do("release 2", "hold 1")
    profctl("dump", "after")
    phases = profctl_json("phases", "rec")["phases"]
    held = [costs("live-blocks", "--phase", phase["label"])["hold"] for phase in phases]
    assert held == [67, 5, 4]
