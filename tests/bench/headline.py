"""What heap profiling costs on each program, beside heaptrack; and whether stacks are right."""

import json
from dataclasses import replace
from statistics import geometric_mean

import programs
from close_calls import median_ratios
from measure import Job, run
from profilers import OUT, prepare
from programs import INTERPRETERS
from tables import at_most, table

MODES = ["idle", "sampled", "exact"]
MEAN_LIMITS = {"idle": 1.003, "sampled": 1.01, "exact": 1.11}
EXACT_LIMITS = {"python": 1.25, "gcc": 1.14, "containers": 1.08, "rust": 1.18}


def measure(job: Job, modes: list[str], rounds: int) -> dict[str, float]:
    """heaptrack takes several times as long, so once is enough."""
    ours = median_ratios(job, {mode: (mode, "native") for mode in modes}, rounds)
    return ours | median_ratios(job, {"heaptrack": ("heaptrack", "native")}, 1)


def share(row: dict[str, float]) -> float:
    # A geometric mean can't take a difference that noise has brought to zero or below.
    return max((row["exact"] - 1) / (row["heaptrack"] - 1), 0.001)


def judge(rows: dict[str, dict[str, float]]) -> None:
    for name in sorted(EXACT_LIMITS.keys() & rows.keys()):
        at_most(f"{name}, exact: times native", rows[name]["exact"], EXACT_LIMITS[name])
    what = "Exact mode's added time, as a share of heaptrack's"
    if others := rows.keys() - {"gcc"}:
        worst = max(others, key=lambda name: share(rows[name]))
        at_most(f"{what}: the worst but GCC ({worst})", share(rows[worst]), 1 / 8)
    if rows.keys() >= set(INTERPRETERS):
        columns = [*MODES, "heaptrack"]
        mean = {c: geometric_mean(rows[name][c] for name in INTERPRETERS) for c in columns}
        for mode, limit in MEAN_LIMITS.items():
            at_most(f"The interpreters, {mode}: times native", mean[mode], limit)
        shares = (share(rows[name]) for name in INTERPRETERS)
        at_most(f"{what}: the interpreters' mean", geometric_mean(shares), 1 / 25)
        rows["the interpreters' geometric mean"] = mean


def costs(names: list[str], rounds: int) -> None:
    jobs = programs.applications()
    rows = {
        name: measure(jobs[name], MODES if name in INTERPRETERS else ["exact"], rounds)
        for name in names or jobs
    }
    judge(rows)
    columns = [*MODES, "heaptrack"]
    table(
        "Heap profiling: CPU time side by side on one core, times native",
        ["Program", *columns, "heaptrack adds, times what exact adds"],
        [
            [name, *(f"{row[c]:.3f}" if c in row else "" for c in columns), f"{1 / share(row):.1f}"]
            for name, row in rows.items()
        ],
    )


def checked_stacks(names: list[str]) -> None:
    jobs, rows = programs.all_programs(), []
    for name in names or jobs:
        job = prepare("exact-preloaded", jobs[name])
        run(replace(job, environment={**job.environment, "PROFCTL_HEAP_CHECK": "1"}))
        lines = [json.loads(line) for line in (OUT / "rec/index.jsonl").read_text().splitlines()]
        parts = [line for line in lines if "stacks_checked" in line]
        checked = sum(part["stacks_checked"] for part in parts)
        wrong = sum(part["stacks_mismatched"] for part in parts)
        unchecked = sum(part["totals"]["allocs"] for part in parts) - checked
        rows.append([name, f"{checked:,}", f"{wrong:,}"])
        at_most(f"{name}: stacks that libunwind doesn't confirm", wrong + unchecked, 0, "{:.0f}")
    table("Stacks compared with libunwind's", ["Program", "Compared", "Different"], rows)
