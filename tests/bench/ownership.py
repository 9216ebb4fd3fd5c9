"""The costs of a search for lost blocks, and of counting through a compiled-in allocator."""

import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from statistics import median

import programs
from footprint import answer, running
from measure import Job, run
from profilers import BUILD, PROFCTL, prepare
from tables import at_most

sys.path.append(str(Path(__file__).resolve().parents[1] / "integration"))
import static_allocators  # noqa: E402

LOST_BYTES = 10_000 * 100


def lost_bytes() -> float:
    found = programs.call(PROFCTL, "top", "out/rec", "--metric", "lost", "--json")
    return float(json.loads(found)["total"])


def children_cpu_time(pid: int) -> float:
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[13:15]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def leak_search(rounds: int) -> None:
    programs.call("gcc", "-O2", "-pthread", programs.WORKLOADS / "big_heap.c", "-o", "big_heap")
    for shape in ["table", "list", "shuffled"]:
        pauses, durations = [], []
        with running(prepare("exact-preloaded", Job(["./big_heap", shape]))) as child:
            for _ in range(rounds):
                answer(child)
                start = time.perf_counter()
                programs.call(PROFCTL, "dump", "--find-leaks", "-p", str(child.pid))
                durations.append(time.perf_counter() - start)
                pauses.append(int(answer(child)) / 1e6)
            cpu_time = children_cpu_time(child.pid) / rounds
        if not 0.999 * LOST_BYTES <= lost_bytes() <= LOST_BYTES:
            raise SystemExit(f"{shape}: {lost_bytes()} bytes were found lost, of {LOST_BYTES}")
        what = f"A search of 1 GB in ten million blocks ({shape})"
        at_most(f"{what}: the program's longest wait, ms (median)", median(pauses), 100, "{:.0f}")
        at_most(f"{what}: seconds (median)", median(durations), 5, "{:.2f}")
        at_most(f"{what}: seconds of CPU time in the copy (mean)", cpu_time, 5, "{:.2f}")


def libraries() -> dict[str, tuple[Path, Path]]:
    """Each allocator as an archive, and the same code as a shared library."""
    archives = {
        "jemalloc": static_allocators.system_archive("jemalloc_pic"),
        "mimalloc": static_allocators.mimalloc(BUILD / "test-targets" / "mimalloc", True),
    }
    shared = Path("libmi.so").resolve()
    programs.call("gcc", "-shared", archives["mimalloc"].with_suffix(".o"), "-o", shared)
    tcmalloc = static_allocators.system_archive("tcmalloc_minimal")
    return {
        "jemalloc": (archives["jemalloc"], archives["jemalloc"].with_name("libjemalloc.so")),
        "mimalloc": (archives["mimalloc"], shared),
        "tcmalloc": (tcmalloc, tcmalloc.with_suffix(".so")),
    }


def ratio_on_one_core(jobs: list[Job]) -> float:
    jobs = [
        prepare("exact-preloaded", replace(j, folder=Path(f"as-{i}"))) for i, j in enumerate(jobs)
    ]
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        with ThreadPoolExecutor(len(jobs)) as pool:
            first, second = pool.map(run, jobs)
    finally:
        os.sched_setaffinity(0, cores)
    return first.cpu / second.cpu


def compiled_in(rounds: int) -> None:
    workloads: dict[str, list[str]] = {
        "containers.cc": [],
        "strings.cc": ["10000"],
        "churn.c": ["1", "3000000"],
    }
    for source in workloads:
        programs.call("gcc", "-O2", "-c", programs.WORKLOADS / source, "-o", f"{source}.o")
    for allocator, pair in libraries().items():
        for source, arguments in workloads.items():
            jobs = []
            for kind, library in zip(["static", "shared"], pair):
                program = Path(f"{allocator}-{kind}").resolve()
                programs.call("g++", f"{source}.o", "-Wl,--no-as-needed", library, "-o", program)
                jobs.append(Job([program, *arguments]))
            ratio = median(ratio_on_one_core(jobs) for _ in range(rounds))
            at_most(f"Exact mode, {source} with {allocator}: static, times shared", ratio, 1.1)
