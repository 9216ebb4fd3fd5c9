"""Lost and held blocks, mappings, and the explanation of growth."""

import ctypes.util
import re
import subprocess
import sys
from pathlib import Path

import pytest

from harness import costs, need, preloaded, profctl, profctl_json, run, target, wait_until
from heap_support import heap_parts, total

MIB = 1 << 20


def start(spawn, *command, after_agent="", **settings):
    environment = preloaded(**{"DIR": "rec", "START": "heap", **settings})
    environment["LD_PRELOAD"] += f" {after_agent}"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    process = spawn(list(command), env=environment, **pipes)
    process.stdout.readline()
    return process


def holders():
    rows = profctl_json("leaks", "rec", "-n", 0)["rows"]
    return {row["name"]: row["held_by"] for row in rows if row["live"]}


def test_lost_equals_what_memcheck_finds():
    program = target("heap_leaks.c")
    # In a heap below 4 GiB, memcheck can take an ordinary number for a pointer into a large block.
    flags = "--leak-check=summary", "--aspace-minaddr=0x200000000"
    report = run(need("valgrind"), *flags, program).stderr
    lost = re.findall(r"(?:definitely|indirectly) lost: ([\d,]+)", report)
    profctl("run", "--heap", "--find-leaks", "-o", "rec", "--", program)
    assert total("lost") == sum(int(number.replace(",", "")) for number in lost) > MIB
    found = costs("lost")
    del found["lost_plainly"]
    assert found == {
        "lost_cycle": 400,
        "lost_with_its_freed_owner": 300,
        "lost_by_ended_thread": 1100,
    }
    assert heap_parts()[-1]["notes"] == []


def test_a_running_program_is_searched_unharmed_and_holders_are_named(spawn):
    process = start(spawn, target("heap_leaks.c"), "wait", "odd")
    for number in range(5):
        profctl("dump", "--find-leaks", f"search-{number}")
        found = costs("lost", "--phase", f"search-{number}")
        assert found and all(name.startswith("lost_") for name in found), found
    held = holders()
    assert held["held_by_array"] == "route_cache"
    assert held["held_by_list"] == "list_head"
    assert held["held_from_inside"] == "inside"
    assert held["held_by_mapping"] == "a mapping"
    assert held["held_by_thread_local"] == f"thread {process.pid}"
    assert re.fullmatch(r"thread \d+", held["held_by_sleeper"])
    assert held["lost_cycle"] == ""
    assert Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text() == ""
    process.communicate(b"\n", timeout=60)
    assert process.returncode == 0
    assert costs("lost")["lost_plainly"] > MIB, "a later phase without a search changes nothing"


def test_threads_are_stopped_under_a_seccomp_filter_too(spawn):
    allow = "import os, seccomp, sys; seccomp.SyscallFilter(seccomp.ALLOW).load(); "
    allow += "os.execv(sys.argv[1], sys.argv[1:])"
    start(spawn, sys.executable, "-c", allow, target("heap_leaks.c"), "wait")
    profctl("dump", "--find-leaks", "search")
    assert costs("lost", "--phase", "search")["lost_plainly"] > MIB


def test_under_valgrind_threads_are_not_searched_and_the_gate_fails():
    flags = ("--heap", "--callgrind", "--find-leaks", "-o", "rec")
    assert "under valgrind" in profctl("run", *flags, "--", target("heap_leaks.c")).stderr
    profctl("check", "rec", "--max", "lost=0", status=1)


def test_check_is_a_leak_gate_that_obeys_suppressions():
    profctl("run", "--heap", "--find-leaks", "-o", "rec", "--", target("heap_leaks.c"))
    assert "lost_plainly" in profctl("check", "rec", "--max", "lost=0", status=1).stdout
    Path("known.supp").write_text("leak:^lost_\n")
    profctl("check", "rec", "--max", "lost=0", "--suppressions", "known.supp")
    profctl("run", "--heap", "-o", "unsearched", "--", target("heap_leaks.c"))
    assert '"lost"' in profctl("check", "unsearched", "--max", "lost=0", status=1).stderr


def test_after_a_late_start_untracked_blocks_are_roots_and_it_says_so(spawn):
    process = start(spawn, target("heap_growth.c"), START="")
    for command in (["status"], ["start", "heap"], ["dump", "--find-leaks"]):
        process.stdin.write(b"\n")
        process.stdout.readline()
        profctl(*command)
    assert set(costs("lost")) == {"parse_header"}
    assert "More may be lost" in profctl("leaks", "rec").stdout


@pytest.mark.parametrize("allocator", ["jemalloc", "mimalloc", "tcmalloc_minimal"])
def test_with_other_allocators_nothing_held_is_called_lost(spawn, allocator):
    start(spawn, target("heap_leaks.c"), "wait", after_agent=ctypes.util.find_library(allocator))
    profctl("dump", "--find-leaks")
    assert all(name.startswith("lost_") for name in costs("lost"))
    assert costs("lost")["lost_plainly"] > MIB / 2
    assert holders()["held_by_list"] == "list_head"
    assert set(costs("mapped")) == {"held_by_mapping", "main"}


def test_sampled_mode_says_that_it_cannot_search(spawn):
    assert (
        "exact" in profctl("run", "--heap=sampled", "--find-leaks", "--", "true", status=2).stderr
    )
    start(spawn, target("heap_growth.c"), HEAP="sampled")
    profctl("dump", "--find-leaks")
    assert "could not be searched for: sampled mode" in profctl("leaks", "rec").stdout


@pytest.mark.parametrize("mode", ["exact", "sampled"])
def test_mappings_and_stacks_have_their_owners(spawn, mode):
    process = start(spawn, target("heap_growth.c"), "map", HEAP=mode)
    wait_until(lambda: len(list(Path(f"/proc/{process.pid}/task").iterdir())) <= 2)
    profctl("dump")
    found = costs("mapped", column="total")
    known = {
        "with_holes": 7 * MIB,
        "replaced": 3 * MIB,
        "replacing": MIB,
        "before_remap": 0,
        "remapped": 5 * MIB,
        "by_break": 2 * MIB,
        "by_malloc": 0,
        "never_joins": 3 * MIB,
        "lets_threads_go": 0,
        "main": 21 * MIB,
    }
    assert {name: found[name] for name in known} == known


def test_four_kinds_of_growth_get_four_explanations(spawn):
    process = start(spawn, target("heap_growth.c"), FIND_LEAKS="1")
    for _ in range(4):
        process.stdin.write(b"\n")
        process.stdout.readline()
        profctl("dump")
    leaks = profctl_json("leaks", "rec")
    said = "\n".join(leaks["findings"])
    assert re.search(r"(8.00|7.9\d) MiB lost, allocated by parse_header", said), said
    assert "16.0 MiB growing, held by route_cache" in said
    assert "32.0 MiB growing, mapped by open_segment" in said
    assert "fragmentation" in said
    grown = leaks["resident_growth"]
    assert grown["live"] == pytest.approx(18 * MIB, rel=0.05)
    assert grown["anonymous"] == pytest.approx(24 * MIB, rel=0.05)
    profctl("check", "rec", "--max", "resident=60M", status=1)
    profctl("check", "rec", "--max", "mapped=31M", status=1)
    profctl("check", "rec", "--max", "resident=300M", "--max", "mapped=32M")
