"""The comparisons whose effect is smaller than the noise of a shared machine.

There are two ways round the noise. One is to count instructions. The other is to run two rivals at
the same time on one core: they take turns every few milliseconds, so both meet the same noise, and
their CPU times can be compared to half a percent. Each also cools the other's caches, so this
overstates what depends on them.
"""

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean, median

import programs
from measure import Job, instructions, run
from profilers import AGENT, prepare
from tables import at_most, table

# A column's title, what it measures, and against what.
PAIRS = {
    "a sleeping thread": ("thread", "native"),
    "idle": ("idle", "native"),
    "sampled": ("sampled", "native"),
    "jemalloc's sampler": ("jemalloc-sampler", "jemalloc"),
    "sampled on jemalloc": ("jemalloc-sampled", "jemalloc"),
}
CPU_PAIR = {"CPU, against gperftools": ("cpu", "gperftools-cpu")}
ALLOCATORS = {
    "glibc": "",
    "jemalloc": "libjemalloc.so.2",
    "mimalloc": "libmimalloc.so.2",
    "tcmalloc": "libtcmalloc_minimal.so.4",
}

Pairs = dict[str, tuple[str, str]]


def rivals(pairs: Pairs) -> list[str]:
    return sorted({profiler for pair in pairs.values() for profiler in pair})


def share_one_core(job: Job, profilers: Iterable[str]) -> dict[str, float]:
    jobs = {name: prepare(name, replace(job, folder=Path(f"as-{name}"))) for name in profilers}
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        with ThreadPoolExecutor(len(jobs)) as pool:
            return {name: cost.cpu for name, cost in zip(jobs, pool.map(run, jobs.values()))}
    finally:
        os.sched_setaffinity(0, cores)


def report(title: str, what: str, ratios: dict[str, dict[str, float]]) -> dict[str, float]:
    columns = list(next(iter(ratios.values())))
    means = {column: geometric_mean(row[column] for row in ratios.values()) for column in columns}
    rows = {**ratios, "geometric mean": means}
    table(
        title,
        ["Program", *columns],
        [[name] + [f"{ratio:.3f}" for ratio in row.values()] for name, row in rows.items()],
    )
    at_most(f"Idle: {what}, times native", means["idle"], 1.003)
    at_most(f"Sampled: {what}, times native", means["sampled"], 1.01)
    at_most(
        f"Sampled on jemalloc: {what} (the limit is jemalloc's sampler)",
        means["sampled on jemalloc"],
        means["jemalloc's sampler"],
    )
    return means


def median_ratios(job: Job, pairs: Pairs, rounds: int) -> dict[str, float]:
    """Two at a time: the agent's timeline works by the wall clock, which each rival stretches."""

    def ratio(pair: tuple[str, str]) -> float:
        times = share_one_core(job, pair)
        return times[pair[0]] / times[pair[1]]

    return {title: median(ratio(pair) for _ in range(rounds)) for title, pair in pairs.items()}


def side_by_side(rounds: int) -> None:
    ratios = {
        name: median_ratios(job, PAIRS | CPU_PAIR, rounds)
        for name, job in programs.interpreters().items()
    }
    what = "CPU time side by side"
    means = report("CPU time side by side on one core, times that without profiling", what, ratios)
    at_most(f"CPU profiling: {what}, times gperftools'", means["CPU, against gperftools"], 1)


def instruction_counts() -> None:
    ratios = {}
    for name, job in programs.interpreters(short=True).items():
        counts = {profiler: instructions(prepare(profiler, job)) for profiler in rivals(PAIRS)}
        ratios[name] = {title: counts[a] / counts[b] for title, (a, b) in PAIRS.items()}
    title = "Instructions, times those without profiling (a quarter of the work)"
    report(title, "instructions", ratios)


def operator_costs() -> None:
    def per_pair(profiler: str, **variables: str) -> float:
        def count(rounds: int) -> int:
            job = prepare(profiler, Job(["./strings", str(rounds)]))
            return instructions(replace(job, environment={**job.environment, **variables}))

        return (count(600) - count(100)) / 500_000

    rows = []
    for name, library in ALLOCATORS.items():
        alone = per_pair("native", LD_PRELOAD=library)
        added = [
            per_pair("sampled", LD_PRELOAD=f"{AGENT} {library}", PROFCTL_HEAP=mode) - alone
            for mode in ["sampled", "exact"]
        ]
        rows.append([name, *(f"{count:.0f}" for count in [alone, *added])])
    title = "Instructions for a string's new and delete"
    table(title, ["Allocator", "Native", "sampled adds", "exact adds"], rows)
