"""Functions inside the program: compiled-in allocators, pools, and the work function."""

import subprocess
from pathlib import Path

import pytest

from harness import costs, profctl, profctl_json, target
from heap_support import METRICS, heap_parts, record, total

STATIC = {
    "jemalloc": ["-l:libjemalloc_pic.a", "-lm"],
    "tcmalloc": ["-l:libtcmalloc_minimal.a"],
}


@pytest.mark.parametrize("allocator", STATIC)
def test_known_counts_are_exact_through_a_static_allocator(allocator):
    record(target("heap_new.cc", *STATIC[allocator]), "throw")
    found = {metric: costs(metric) for metric in METRICS}
    for function, known in {
        "operators": (6000, 328000, 6000, 0, 0),
        "library_calls": (3000, 64000, 3000, 0, 0),
        "neighbours": (2000, 16000, 1000, 8000, 1000),
    }.items():
        assert tuple(found[metric][function] for metric in METRICS) == known, function
    assert total("mapped") == 0


def own_malloc(*flags):
    allocator = Path(__file__).parents[1] / "targets" / "heap_own_allocator.c"
    return target("heap_known.c", str(allocator), "-fno-builtin", *flags)


def test_a_malloc_of_the_programs_own_is_counted():
    record(own_malloc(), 1, 100)
    assert (costs("allocs")["regrowing"], costs("live")["regrowing"]) == (300, 0)
    assert (costs("bytes")["overlapping"], costs("live")["leaking"]) == (40000, 5600)
    assert "inlined" in heap_parts()[0]["notes"][0]


def test_a_stripped_program_is_left_alone():
    assert "stripped" in record(own_malloc("-s"), 1, 100).stderr


def test_a_pool_has_metrics_of_its_own_and_work_is_counted():
    flags = ["--heap", "--pool", "arena_take:2", "--work-fn", "handle_request"]
    profctl("run", *flags, "-o", "rec", "--", "env", target("heap_pool.c"), input="\n\n")
    assert costs("pool-allocs") == {"handle_request": 4000}
    assert costs("pool-bytes") == {"handle_request": 2000 * 124 + 1000}
    assert "handle_request" not in costs("allocs")
    assert profctl_json("top", "rec", "--metric", "pool-allocs", "--per", "work")["total"] == 2


@pytest.mark.parametrize(
    "flag, cause",
    [
        ("--pool=missing:1", 'no function "missing"'),
        ("--pool=nginx", 'pool "nginx"'),
        ("--work-fn=too_short", "too short"),
        ("--pool=loops_at_once:1", "jumps into its first bytes"),
    ],
)
def test_what_cannot_be_patched_is_refused_before_main(flag, cause):
    done = profctl("run", flag, "-o", "rec", "--", target("heap_pool.c"), input="", status=1)
    assert cause in done.stderr and done.stdout == ""


def code_of(pid, program):
    lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
    line = next(line for line in lines if "r-xp" in line and str(program) in line)
    start, end = (int(address, 16) for address in line.split()[0].split("-"))
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        memory.seek(start)
        return memory.read(end - start)


def test_attach_patches_a_busy_function_and_detach_restores_every_byte(spawn):
    program = target("heap_pool.c")
    process = spawn([program, "busy"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    process.stdout.readline()
    before = code_of(process.pid, program)
    refused = profctl("attach", process.pid, "-o", "rec", "--pool", "missing:1", status=1)
    assert "missing" in refused.stderr
    for _ in range(3):
        profctl("attach", process.pid, "-o", "rec", "--pool", "arena_take:2")
        profctl("start", "heap", "-p", process.pid)
        assert code_of(process.pid, program) != before
        process.stdin.write(b"\n")
        process.stdout.readline()
        profctl("detach", "-p", process.pid)
        assert code_of(process.pid, program) == before
    assert costs("pool-allocs")["handle_request"] == 6000
    process.communicate(timeout=60)
    assert process.returncode == 0
