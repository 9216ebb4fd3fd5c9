"""What the wall profiler adds to the CPU profiler."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from statistics import median

import programs
from measure import Job, run
from profilers import prepare
from tables import at_most, table


def printed(profiler: str, workload: str) -> float:
    run(prepare(profiler, Job(["./locks", workload])))
    return float(Path("output").read_text())


def uncontended(rounds: int) -> None:
    names = ["native", "idle", "cpu-default", "wall"]
    runs = [[printed(name, "alone") for name in names] for _ in range(rounds)]
    native, idle, cpu, wall = (min(each[i] for each in runs) for i in range(len(names)))
    what = "Nanoseconds added to an uncontended lock and unlock"
    at_most(f"{what}: wall", wall - cpu, 3, "{:.1f}")
    at_most(f"{what}: an idle agent", idle - native, 0.2, "{:.1f}")


def redis() -> Job:
    """The servers share one core, and leave the others to their clients."""
    job, cores = programs.redis(), os.sched_getaffinity(0)

    def load() -> None:
        os.sched_setaffinity(0, cores - {max(cores)} or cores)
        assert job.load
        job.load()

    return replace(job, command=["taskset", "-c", str(max(cores)), *job.command], load=load)


def busy_lock() -> Job:
    return Job([Path("locks").resolve(), "busy"])


def ratio_side_by_side(jobs: dict[str, Job]) -> float:
    """Both meet the same noise. Looks go by the wall clock, so this doubles their cost."""
    prepared = [prepare(name, replace(job, folder=Path(name))) for name, job in jobs.items()]
    with ThreadPoolExecutor(len(jobs)) as pool:
        costs = dict(zip(jobs, pool.map(run, prepared)))
    return costs["wall"].cpu / costs["cpu-default"].cpu


def under_load(rounds: int) -> None:
    rows, rivals = [], ["cpu-default", "wall"]
    for name, make in {"redis": redis, "a busy lock": busy_lock}.items():
        orders = (rivals[:: (-1) ** round] for round in range(rounds))
        ratios = [ratio_side_by_side({rival: make() for rival in order}) for order in orders]
        rows.append(
            [name, *(f"{ratio:.3f}" for ratio in (min(ratios), median(ratios), max(ratios)))]
        )
        at_most(f"CPU time with wall, times that with cpu: {name}", median(ratios), 1.02)
    title = "CPU time with wall, times that with cpu, side by side"
    table(title, ["Program", "Least", "Median", "Most"], rows)


def costs(rounds: int) -> None:
    programs.call("gcc", "-O2", "-pthread", programs.WORKLOADS / "locks.c", "-o", "locks")
    uncontended(rounds)
    at_most("Share of a CPU with 1,000 sleepers", printed("wall", "asleep"), 0.01, "{:.2%}")
    under_load(rounds)
