"""Allocators other than glibc's, and the calls that never reach malloc."""

import ctypes.util
import re
import subprocess

import pytest

from harness import AGENT, costs, need, preloaded, profctl, run, target, unavailable
from heap_support import METRICS, heap_parts, record

ALLOCATORS = ["jemalloc", "mimalloc", "tcmalloc_minimal"]


def soname(allocator):
    return ctypes.util.find_library(allocator) or unavailable(allocator)


def assert_each_call_counts_once(has_mallocx):
    found = {metric: costs(metric) for metric in METRICS}
    for function, known in {
        "operators": (6000, 328000, 6000, 0, 0),
        "library_calls": (3000, 64000, 3000, 0, 0),
        "neighbours": (2000, 16000, 1000, 8000, 1000),
        **({"jemalloc_calls": (2000, 100000, 2000, 0, 0)} if has_mallocx else {}),
    }.items():
        assert tuple(found[metric][function] for metric in METRICS) == known, function


def assert_calloc_and_realloc_count_once():
    error = 6 * heap_parts()[0]["error"].get("allocs", 0)
    found = costs("allocs", column="total")
    assert error < 10000
    assert abs(found["overlapping"] - 40000) <= error
    assert abs(found["regrowing"] - 60000) <= error


def test_glibc():
    record(target("heap_new.cc"), "throw")
    assert_each_call_counts_once(False)


@pytest.mark.parametrize("allocator", ALLOCATORS)
@pytest.mark.parametrize("way", ["linked", "preloaded"])
def test_other_allocators(allocator, way):
    # mimalloc aborts where the others throw.
    arguments = [] if allocator == "mimalloc" else ["throw"]
    if way == "linked":
        program = target("heap_new.cc", f"-l:{soname(allocator)}", "-Wl,-z,now")
        record(program, *arguments)
    else:
        record(target("heap_new.cc"), *arguments, after_agent=soname(allocator))
    assert_each_call_counts_once(allocator == "jemalloc")


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_operators_of_other_allocators_are_sampled_once_and_followed_to_their_free(allocator):
    record(target("heap_new.cc"), after_agent=soname(allocator), settings={"HEAP": "64"})
    error = 6 * heap_parts()[0]["error"]["allocs"]
    assert abs(costs("allocs")["operators"] - 6000) <= error < 2500
    assert costs("live")["operators"] == 0


@pytest.mark.parametrize("allocator", ALLOCATORS)
@pytest.mark.parametrize("mode", ["exact", "64"])
def test_calloc_and_realloc_of_other_allocators_count_once(allocator, mode):
    library = soname(allocator)
    record(target("heap_known.c"), 1, 20000, after_agent=library, settings={"HEAP": mode})
    assert_calloc_and_realloc_count_once()


@pytest.mark.parametrize("mode", ["exact", "64"])
def test_an_allocator_that_calls_itself_counts_once(mode):
    library = target("heap_own_allocator.c", "-shared", "-fPIC", "-fno-builtin")
    record(target("heap_known.c"), 1, 20000, after_agent=library, settings={"HEAP": mode})
    assert_calloc_and_realloc_count_once()


def test_the_agent_lends_a_program_no_other_allocator_names():
    exported = run("nm", "-D", "--defined-only", AGENT).stdout
    assert " malloc\n" in exported
    assert "mallocx" not in exported and "_Znwm" not in exported


def start_waiting(spawn, program, environment):
    process = spawn([program], env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdout.readline()


def test_an_allocator_compiled_in_is_named_as_the_cause(spawn):
    program = target("heap_own_allocator.c", "-DWITH_MAIN", "-fno-builtin")
    start_waiting(spawn, program, preloaded(DIR="rec", NO_PATCHING=1))
    assert "allocator compiled in" in profctl("start", "heap", status=1).stderr


def test_a_sanitizers_own_report_keeps_its_stacks():
    source = "#include <stdlib.h>\nint main(void) { return !malloc(77); }\n"
    run(need("clang"), "-g", "-fsanitize=address", "-xc", "-", "-o", "leaks", input=source)
    report = profctl("run", "--heap", "-o", "rec", "--", "./leaks", status=None).stderr
    assert "it is a sanitizer's" in report
    assert re.search(r"#0 .*malloc.*\n.*#1 .* in main", report), report


def test_an_allocator_preloaded_first_is_named_as_the_cause(spawn):
    environment = {**preloaded(DIR="rec"), "LD_PRELOAD": f"{soname('jemalloc')} {AGENT}"}
    start_waiting(spawn, target("heap_phases.c"), environment)
    assert "put the agent first" in profctl("start", "heap", status=1).stderr
