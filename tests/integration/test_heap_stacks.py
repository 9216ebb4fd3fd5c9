"""The fast unwinder, against libunwind and against stacks that are known."""

import subprocess

import pytest

from harness import WORKLOADS, costs, need, preloaded, profctl, run, target
from heap_support import heap_parts, plugin, record

CHECKING = {"HEAP_CHECK": "1"}
BUILDS = {
    "plain": [],
    "frame-pointers": ["-fno-omit-frame-pointer"],
    "unoptimized": ["-O0", "-no-pie"],
}


def assert_libunwind_agrees(at_least):
    parts = heap_parts()
    assert sum(part["stacks_checked"] for part in parts) >= at_least
    assert [part["stacks_mismatched"] for part in parts] == [0] * len(parts)


@pytest.mark.parametrize("build", BUILDS)
def test_odd_stacks_agree_with_libunwind(build):
    record(target("heap_stacks.cc", *BUILDS[build]), settings=CHECKING)
    assert_libunwind_agrees(20000)


@pytest.mark.parametrize("build", BUILDS)
def test_odd_stacks_are_charged_to_their_callers(build):
    record(target("heap_stacks.cc", *BUILDS[build]))
    found = costs("allocs", column="total")
    known = {
        "left_twin": 100,
        "right_twin": 200,
        "deep": 100,
        "too_deep": 0,
        "variable_frames": 100,
        "realigned": 200,
        "huge_frame": 100,
        "signalled": 100,
        "jump_and_land": 400,
        "in_coroutine": 200,
        "on_small_stack": 200,
    }
    assert {function: found[function] for function in known} == known
    assert heap_parts()[0]["dropped"] == {"allocations whose stack lacks its outer frames": 100}


def test_generated_code_is_passed_by_its_frame_pointer():
    record(target("heap_generated.c"))
    found = costs("allocs", column="total")
    assert (found["enters_generated_code"], found["main"]) == (100, 100)
    assert heap_parts()[0]["dropped"] == {}


def shortened(name, old, new, folder):
    text = (WORKLOADS / name).read_text()
    assert old in text
    (folder / name).write_text(text.replace(old, new))
    return folder / name


@pytest.fixture(params=["python", "lua", "sqlite", "jq", "gcc", "churn"])
def workload(request, tmp_path):
    """The benchmark's programs, with less to do."""
    if request.param == "python":
        return [
            need("/usr/bin/python3"),
            shortened("objects.py", "range(12)", "range(1)", tmp_path),
        ]
    if request.param == "lua":
        return [need("lua5.4"), shortened("trees.lua", "1, 60 do", "1, 3 do", tmp_path)]
    if request.param == "sqlite":
        script = shortened("orders.sql", "200000", "20000", tmp_path)
        return [need("sqlite3"), ":memory:", f".read {script}"]
    if request.param == "jq":
        return [need("jq"), "-n", "-f", shortened("group.jq", "100000", "10000", tmp_path)]
    if request.param == "gcc":
        (tmp_path / "map.cc").write_text("#include <map>\nstd::map<int, int> m{{1, 2}};\n")
        return [need("g++"), "-O1", "-S", "-o", "-", "map.cc"]
    run("gcc", "-O2", "-pthread", WORKLOADS / "churn.c", "-o", "churn")
    return ["./churn", 2, 100000]


def test_real_programs_agree_with_libunwind(workload):
    record(*workload, settings=CHECKING)
    assert_libunwind_agrees(20000)


def test_real_programs_print_the_same(workload):
    native = run(*workload)
    for number, settings in enumerate([{}, {"HEAP": "sampled"}]):
        profiled = run(*workload, env=preloaded(DIR=f"rec{number}", START="heap,cpu", **settings))
        assert (profiled.stdout, profiled.stderr) == (native.stdout, native.stderr)


@pytest.mark.parametrize("binding", ["local", "deep"])
def test_modules_that_take_turns_at_one_address_keep_their_names(binding):
    first, second = plugin("plugin_a", 200), plugin("plugin_b", 400)
    record(target("heap_loader.c"), binding, first, second, first, second, first)
    found = costs("allocs")
    assert (found["plugin_a"], found["plugin_b"], found["plugin_loaded"]) == (600, 400, 5)
    assert costs("allocs", "--focus", "plugin_[ab]", column="total")["main"] == 1000


def test_a_deeply_bound_module_from_before_the_start_is_counted(spawn):
    process = spawn(
        [target("heap_loader.c"), "deep-and-wait", plugin("plugin_a", 200)],
        env=preloaded(DIR="rec"),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    process.stdout.readline()
    profctl("start", "heap")
    process.communicate(b"\n", timeout=60)
    assert process.returncode == 0
    assert costs("allocs")["plugin_a"] == 200


def test_thousands_of_short_threads_are_all_counted():
    record(target("heap_short_threads.c"))
    assert (costs("allocs")["short_life"], costs("allocs")["last_words"]) == (4000, 4000)
    assert costs("live")["short_life"] == 0
