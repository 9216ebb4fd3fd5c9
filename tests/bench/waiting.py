"""What the wall profiler adds to the CPU profiler."""

from pathlib import Path

import programs
from measure import Job, run
from profilers import interleave, prepare
from tables import at_most


def printed(profiler: str, workload: str) -> float:
    run(prepare(profiler, Job(["./locks", workload])))
    return float(Path("output").read_text())


def costs(rounds: int) -> None:
    programs.call("gcc", "-O2", "-pthread", programs.WORKLOADS / "locks.c", "-o", "locks")
    pair = {name: printed(name, "alone") for name in ["native", "idle", "cpu-default", "wall"]}
    what = "Nanoseconds added to an uncontended lock and unlock"
    at_most(f"{what}: wall", pair["wall"] - pair["cpu-default"], 3, "{:.1f}")
    at_most(f"{what}: an idle agent", pair["idle"] - pair["native"], 0.2, "{:.1f}")
    at_most("Share of a CPU with 1,000 sleepers", printed("wall", "asleep"), 0.01, "{:.2%}")
    for name, job in {"redis": programs.redis(), "a busy lock": Job(["./locks", "busy"])}.items():
        runs = interleave(job, ["cpu-default", "wall"], rounds)
        without, with_wall = (min(cost.cpu for cost in each) for each in runs.values())
        at_most(f"CPU time with wall, times that with cpu: {name}", with_wall / without, 1.02)
