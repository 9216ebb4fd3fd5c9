"""Memory and disk of heap profiling beside heaptrack's, its cost on two threads, and slow peers."""

import programs
from measure import Job, peak_memory
from profilers import fastest, interleave, prepare, written_bytes
from tables import at_most, table

MB = 1 << 20


def space_of(job: Job) -> dict[str, tuple[int, int]]:
    return {
        profiler: (peak_memory(prepare(profiler, job)), written_bytes())
        for profiler in ["native", "exact", "heaptrack"]
    }


def space(names: list[str]) -> None:
    jobs = programs.all_programs()
    results = {name: space_of(jobs[name]) for name in names or jobs}
    table(
        "Peak memory in MB, and the recording in KB",
        ["Program", "Native", "Exact", "heaptrack", "Exact's recording", "heaptrack's"],
        [
            [name, *(f"{memory / MB:,.0f}" for memory, _ in result.values())]
            + [f"{result[profiler][1] / 1024:,.0f}" for profiler in ["exact", "heaptrack"]]
            for name, result in results.items()
        ],
    )
    if "live" in results:
        added = results["live"]["exact"][0] - results["live"]["native"][0]
        at_most("Bytes for each of ten million blocks", added / programs.LIVE_BLOCKS, 16, "{:.1f}")
    for index, what in enumerate(["Memory", "Recording"]):
        ratios = {name: r["exact"][index] / r["heaptrack"][index] for name, r in results.items()}
        worst = max(ratios, key=ratios.__getitem__)
        at_most(f"{what}, times heaptrack's: worst ({worst})", ratios[worst], 1)


def two_threads(rounds: int) -> None:
    added = []
    for threads in (1, 2):
        runs = interleave(programs.all_programs()[f"churn-{threads}"], ["native", "exact"], rounds)
        native, exact = (min(cost.cpu for cost in costs) for costs in runs.values())
        added.append((exact - native) / threads)
    at_most("Added CPU time of an allocation, two threads against one", added[1] / added[0], 1.15)


def slow_peers() -> None:
    job = programs.interpreters()["sqlite"]
    runs = interleave(job, ["native", "exact", "gperftools-heap", "dhat"], 2)
    base = fastest(runs["native"])
    table(
        "The slow peers on SQLite: wall time, times native",
        list(runs)[1:],
        [[f"{fastest(costs) / base:.2f}" for costs in list(runs.values())[1:]]],
    )
