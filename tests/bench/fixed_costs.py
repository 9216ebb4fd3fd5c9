"""Costs that don't come with each allocation: the agent's thread, start-up, and a long life."""

import subprocess
import time
from pathlib import Path
from statistics import median

from close_calls import median_ratios
from footprint import answer, running
from measure import Job, run
from profilers import PROFCTL, fastest, interleave, prepare, written_bytes
from programs import WORKLOADS
from tables import at_most

SPAWNED = 500  # by spawns.sh


def threads(rounds: int) -> None:
    pairs = {"idle": ("idle", "native"), "heap": ("exact-preloaded", "native")}
    for mode, ratio in median_ratios(Job([Path.cwd() / "refcounts"]), pairs, rounds).items():
        at_most(f"refcounts, {mode}: CPU time side by side, times native", ratio, 1.01)
    runs = interleave(Job(["./handoff"]), ["native", "exact"], rounds)
    ratio = fastest(runs["exact"]) / fastest(runs["native"])
    at_most("handoff, exact: wall time, times native", ratio, 1.4)


def short_processes(rounds: int) -> None:
    script = Job(["sh", WORKLOADS / "spawns.sh"])
    runs = interleave(script, ["native", "idle", "default"], rounds)
    for profiler, limit in ("default", 1.5), ("idle", 0.2):
        added = (fastest(runs[profiler]) - fastest(runs["native"])) / SPAWNED * 1000
        at_most(f"spawns.sh, {profiler}: ms added to each process", added, limit, "{:.2f}")
    megabytes = written_bytes() / SPAWNED * 3000 / 1e6
    at_most("MB written for 3,000 short processes, from those 500", megabytes, 5, "{:.1f}")


def cpu_nanoseconds(pid: int) -> int:
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks)


def sleeping(seconds: int = 5) -> None:
    with running(prepare("default-preloaded", Job(["cat"]))) as cat:
        answer(cat)
        before = cpu_nanoseconds(cat.pid)
        time.sleep(seconds)
        rate = (cpu_nanoseconds(cat.pid) - before) / 1e6 / seconds
    at_most("A profiled process that sleeps: ms of CPU time a second", rate, 0.1, "{:.2f}")


def many_phases(phases: int = 10_000) -> None:
    with running(prepare("sampled", Job(["cat"]))) as cat:
        answer(cat)
        dump = Job([PROFCTL, "dump", "-p", str(cat.pid)])
        first = median(run(dump).wall for _ in range(9))
        (socket,) = Path("run").glob(f"{cat.pid}.sock")
        subprocess.run(
            ["socat", "-t", "300", "-", f"UNIX-CONNECT:{socket}"],
            input=b"dump\n" * phases,
            stdout=subprocess.DEVNULL,
            check=True,
            timeout=300,
        )
        last = median(run(dump).wall for _ in range(9))
    at_most(f"A dump after {phases:,} phases, times the first", last / first, 1.5)
