"""Functions inside the program: compiled-in allocators, pools, and the work function."""

import hashlib
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

import static_allocators
from harness import BUILD, LONG, PIPES, TARGETS, costs, need, profctl, profctl_json, run, target
from heap_support import METRICS, heap_parts, record, total

# mimalloc has to be fetched and compiled.
ALLOCATORS = ["jemalloc", "tcmalloc", *[pytest.param("mimalloc", marks=pytest.mark.soak)] * LONG]


def archive(allocator, for_rust=False):
    if allocator == "mimalloc":
        return static_allocators.mimalloc(BUILD / "test-targets" / "mimalloc", not for_rust)
    if allocator == "jemalloc" and for_rust:
        return static_allocators.rust_jemalloc(Path.cwd())
    name = "jemalloc_pic" if allocator == "jemalloc" else "tcmalloc_minimal"
    return static_allocators.system_archive(name)


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_known_counts_are_exact_through_a_static_allocator(allocator):
    # Compiled as C, mimalloc's operator new aborts where it should throw.
    record(target("heap_new.cc", archive(allocator), "-lm"), *["throw"] * (allocator != "mimalloc"))
    found = {metric: costs(metric) for metric in METRICS}
    for function, known in {
        "operators": (6000, 328000, 6000, 0, 0),
        "library_calls": (3000, 64000, 3000, 0, 0),
        "neighbours": (2000, 16000, 1000, 8000, 1000),
    }.items():
        assert tuple(found[metric][function] for metric in METRICS) == known, function
    assert total("mapped") == 0
    assert ("its own mmap" in str(heap_parts()[0]["notes"])) == (allocator == "tcmalloc")


def test_a_static_allocator_is_sampled_and_searched_for_leaks():
    program = target("heap_leaks.c", archive("jemalloc"), "-lm")
    profctl("run", "--heap", "--find-leaks", "-o", "rec", "--", program)
    assert costs("lost") and all(name.startswith("lost_") for name in costs("lost"))
    profctl("run", "--heap=4K", "-o", "sampled", "--", program)
    estimate = profctl_json("top", "sampled", "--metric", "bytes")["total"]
    assert estimate == pytest.approx(total("bytes"), rel=0.1)


def ask(process):
    print(file=process.stdin, flush=True)
    assert process.stdout.readline() == "\n"


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_known_counts_are_exact_through_rusts_global_allocator(allocator, spawn):
    libraries = f"-Clink-args={archive(allocator, for_rust=True)} -lstdc++ -lm -lc"
    source = TARGETS / "heap_global.rs"
    run(need("rustc"), "-O", "-g", "--edition=2021", "--cfg", allocator, libraries, source)

    def check():
        found = [costs(metric, column="total")["heap_global::handle"] for metric in METRICS]
        assert found[:2] + found[3:] == [4000, 458000, 8000, 1000]

    work = ("--work-fn", "heap_global::handle")
    profctl("run", "--heap", *work, "-o", "rec", "--", "./heap_global", input="\n")
    check()
    assert total("mapped") == 0
    assert profctl_json("phases", "rec")["phases"][0]["work"] == 1000

    shutil.rmtree("rec")
    process = spawn(["./heap_global"], **PIPES)
    process.stdout.readline()
    before = code_of(process.pid, "heap_global")
    profctl("attach", process.pid, "-o", "rec")
    profctl("start", "heap", "-p", process.pid)
    ask(process)
    profctl("detach", "-p", process.pid)
    check()
    assert code_of(process.pid, "heap_global") == before
    ask(process)


def test_a_stripped_program_with_an_allocator_beside_malloc_is_reported():
    Path("beside.c").write_text("void *_rjem_malloc(long); int main() { return !_rjem_malloc(8); }")
    run("gcc", "-s", "-pthread", "beside.c", archive("jemalloc", for_rust=True), "-lm")
    profctl("run", "--heap", "-o", "rec", "--", "./a.out")
    assert "not counted: the program is stripped" in profctl("top", "rec").stdout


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


def test_all_overloads_and_instances_count_as_work():
    program = target("heap_overloads.cc")
    profctl("run", "--heap", "--work-fn", "Shop::order", "-o", "rec", "--", program)
    assert profctl_json("phases", "rec")["phases"][0]["work"] == 30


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
    assert not Path("rec").exists()


def test_a_refusal_reaches_the_caller_of_a_background_run():
    command = ("run", "--background", "--pool=nginx", "-o", "rec", "--", target("heap_pool.c"))
    assert 'pool "nginx"' in profctl(*command, status=1).stderr


def test_later_programs_without_the_function_run_and_inherit_no_socket():
    script = "ls /proc/self/fd -l; /bin/echo done"
    command = (target("heap_patched.c"), "exec", "sh", "-c", script)
    output = profctl("run", "--heap", "--pool=take:1", "-o", "rec", "--", *command).stdout
    assert output.endswith("done\n") and not re.search(r" \d -> socket", output)


@pytest.mark.parametrize(
    "flag, note",
    [
        ("--pool=missing:1", "No process had the pool missing:1"),
        ("--pool=loops_at_once:1", "A pool is not counted: cannot patch loops_at_once safely"),
        ("--work-fn=missing", "No call of missing was counted"),
    ],
)
def test_behind_a_wrapper_the_program_runs_and_the_summary_says_what_is_missing(flag, note):
    done = profctl("run", "--heap", flag, "-o", "rec", "--", "env", target("heap_pool.c"), input="")
    assert note in done.stderr and done.stdout == "\n"


def test_a_short_process_that_allocates_nothing_still_says_what_is_missing():
    command = ("sh", "-c", f"{target('heap_pool.c')}; :")
    done = profctl("run", "--heap", "--pool=loops_at_once:1", "-o", "rec", "--", *command, input="")
    assert "A pool is not counted: cannot patch loops_at_once safely" in done.stderr
    assert [part["totals"]["allocs"] for part in heap_parts() if part["notes"]] == [0]


def test_an_attached_tree_may_hold_other_programs(spawn):
    process = spawn(["sh", "-c", f"sleep 60 & echo $!; exec {target('heap_pool.c')}"], **PIPES)
    sleeper = int(process.stdout.readline())
    try:
        process.stdout.readline()
        flags = ("--pool", "arena_take:2", "--work-fn", "handle_request")
        profctl("attach", "--tree", process.pid, "-o", "rec", *flags)
        profctl("start", "heap", "-p", process.pid)
        ask(process)
        profctl("detach", "-p", process.pid)
    finally:
        os.kill(sleeper, signal.SIGKILL)
    assert profctl_json("top", "rec", "--metric", "pool-allocs", "--per", "work")["total"] == 2


def test_apr_and_talloc_are_counted_and_an_uncounted_pool_is_pointed_out():
    program = target("heap_library_pools.c", "-l:libapr-1.so.0", "-l:libtalloc.so.2")
    profctl("run", "--heap", "--pool=apr", "--pool=talloc", "-o", "rec", "--", program)
    found = [costs(metric, column="total") for metric in ("pool-allocs", "pool-bytes")]
    assert [each["with_apr"] for each in found] == [200, 3400]
    assert [each["with_talloc"] for each in found] == [400, 8000]
    assert "has a pool" not in profctl("top", "rec").stdout
    profctl("run", "--heap", "-o", "uncounted", "--", program)
    for flags in [], ["--metric", "allocs"]:
        assert "--pool apr counts its blocks" in profctl("top", "uncounted", *flags).stdout


def test_a_caller_keeps_its_wide_registers():
    if " avx2" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("the processor has no AVX2")
    # Without AVX-512, glibc's string functions clear the upper halves of the first 16 registers.
    environment = {**os.environ, "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX512VL,-AVX512F"}
    command = ("run", "--heap", "--pool=take:1", "-o", "rec", "--", target("heap_patched.c"))
    profctl(*command, env=environment)
    assert total("pool-bytes") == 8


def test_a_function_that_a_signal_handler_will_return_into_is_refused(spawn):
    process = spawn([target("heap_patched.c"), "handler"], **PIPES)
    process.stdout.readline()
    refused = profctl("attach", process.pid, "-o", "rec", "--work-fn", "load", status=1)
    assert "a thread stays in its first bytes" in refused.stderr
    process.communicate("\n", timeout=60)
    assert process.returncode == 0


def test_detach_leaves_alone_what_has_replaced_a_patched_library(spawn):
    process = spawn([target("heap_patched.c"), "unload", "libapr-1.so.0"], **PIPES)
    process.stdout.readline()
    profctl("attach", process.pid, "-o", "rec", "--pool", "apr")
    ask(process)
    profctl("detach", "-p", process.pid)
    process.communicate("\n", timeout=60)
    assert process.returncode == 0


def code_of(pid, program):
    """A hash of the program's code as it is in memory. Patching may split its mapping."""
    lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
    ranges = [line.split()[0] for line in lines if "r-xp" in line and line.endswith(str(program))]
    start, end = int(ranges[0].split("-")[0], 16), int(ranges[-1].split("-")[1], 16)
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        memory.seek(start)
        return hashlib.sha256(memory.read(end - start)).hexdigest()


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
