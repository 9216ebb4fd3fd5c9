"""Time, memory and disk of heap profiling, on every program and beside every peer."""

from dataclasses import dataclass
from statistics import geometric_mean, median

import programs
from measure import Cost, Job, peak_memory
from profilers import fastest, interleave, prepare, written_bytes
from programs import INTERPRETERS
from tables import at_most, table

MAIN = ["native", "idle", "sampled", "exact", "heaptrack"]
MB = 1 << 20


@dataclass
class Result:
    runs: dict[str, list[Cost]]
    memory: dict[str, int]
    disk: dict[str, int]

    def ratio(self, profiler: str) -> float:
        return fastest(self.runs[profiler]) / fastest(self.runs["native"])

    def added(self, profiler: str) -> float:
        return fastest(self.runs[profiler]) - fastest(self.runs["native"])

    def share_of_heaptrack(self) -> float:
        # A geometric mean can't take a difference that noise has brought to zero or below.
        return max(self.added("exact") / self.added("heaptrack"), 0.01)

    def with_spread(self, profiler: str) -> str:
        runs = self.runs[profiler]
        spread = median(cost.wall for cost in runs) / fastest(runs) - 1
        return f"{self.ratio(profiler):.3f} (+{spread:.0%})"

    def cpu(self, profiler: str) -> float:
        return min(cost.cpu for cost in self.runs[profiler])


def measure_program(job: Job, rounds: int) -> Result:
    result = Result(interleave(job, MAIN, rounds), {}, {})
    for profiler in MAIN:
        result.memory[profiler] = peak_memory(prepare(profiler, job))
        result.disk[profiler] = written_bytes()
    return result


def print_results(results: dict[str, Result]) -> None:
    table(
        "Wall time, times native (and the median run's distance from the fastest)",
        ["Program", "Native", *MAIN[1:], "heaptrack adds, times what exact adds"],
        [
            [name, f"{fastest(r.runs['native']):.3f} s"]
            + [r.with_spread(profiler) for profiler in MAIN[1:]]
            + [f"{1 / r.share_of_heaptrack():.1f}"]
            for name, r in results.items()
        ],
    )
    table(
        "CPU time and peak memory, times native; and the recording's size",
        ["Program", "Native", *MAIN[1:], "exact, KB", "heaptrack, KB"],
        [
            [name, f"{r.cpu('native'):.2f} s, {r.memory['native'] / MB:.0f} MB"]
            + [
                f"{r.cpu(p) / r.cpu('native'):.2f}, {r.memory[p] / r.memory['native']:.2f}"
                for p in MAIN[1:]
            ]
            + [f"{r.disk[p] / 1024:,.0f}" for p in ["exact", "heaptrack"]]
            for name, r in results.items()
        ],
    )


def judge_exact(results: dict[str, Result]) -> None:
    shares = {name: result.share_of_heaptrack() for name, result in results.items()}
    shares.pop("gcc", None)
    share = "Exact mode's added time, as a share of heaptrack's"
    for title, names in [("the interpreters", INTERPRETERS), ("all but GCC", list(shares))]:
        if names and set(names) <= set(shares):
            at_most(f"{share}: mean of {title}", geometric_mean(shares[n] for n in names), 1 / 20)
    if shares:
        worst = max(shares, key=lambda name: shares[name])
        at_most(f"{share}: worst ({worst})", shares[worst], 1 / 8)
    if "gcc" in results:
        at_most("Exact mode on GCC, times native", results["gcc"].ratio("exact"), 1.12)
        at_most(f"{share}: GCC, with --raw", results["gcc"].share_of_heaptrack(), 1)
    if "churn-1" in results and "churn-2" in results:
        one, two = (results[f"churn-{n}"] for n in (1, 2))
        costs = [(r.cpu("exact") - r.cpu("native")) / n for n, r in [(1, one), (2, two)]]
        at_most(
            "Added CPU time of an allocation, two threads against one", costs[1] / costs[0], 1.15
        )
    if "live" in results:
        added = results["live"].memory["exact"] - results["live"].memory["native"]
        at_most("Bytes for each of ten million blocks", added / programs.LIVE_BLOCKS, 16, "{:.1f}")
    for what, ratios in [
        ("Memory", {n: r.memory["exact"] / r.memory["heaptrack"] for n, r in results.items()}),
        ("Recording", {n: r.disk["exact"] / r.disk["heaptrack"] for n, r in results.items()}),
    ]:
        worst = max(ratios, key=ratios.__getitem__)
        at_most(f"{what}, times heaptrack's: worst ({worst})", ratios[worst], 1)


def judge_cheap_modes(results: dict[str, Result]) -> None:
    for profiler, limit in [("idle", 1.01), ("sampled", 1.02)]:
        ratio = geometric_mean(results[name].ratio(profiler) for name in INTERPRETERS)
        at_most(f"{profiler.capitalize()}: wall time, times native", ratio, limit)


def overhead(names: list[str], rounds: int) -> None:
    jobs = programs.all_programs()
    results = {name: measure_program(jobs[name], rounds) for name in names or jobs}
    print_results(results)
    judge_exact(results)
    if set(INTERPRETERS) <= set(results):
        judge_cheap_modes(results)


def slow_peers() -> None:
    job = programs.interpreters()["sqlite"]
    runs = interleave(job, ["native", "exact", "gperftools-heap", "dhat"], 2)
    base = fastest(runs["native"])
    table(
        "The slow peers on SQLite: wall time, times native",
        list(runs)[1:],
        [[f"{fastest(costs) / base:.2f}" for costs in list(runs.values())[1:]]],
    )
