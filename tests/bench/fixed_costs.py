"""Costs that don't come with each allocation: the agent's thread, start-up, and a long life."""

import os
import subprocess
import time
from pathlib import Path
from statistics import median

from close_calls import median_ratios
from footprint import answer, running
from measure import Job, run
from profilers import OUT, PROFCTL, fastest, interleave, prepare
from programs import WORKLOADS, call, scaled
from tables import at_most, table

SPAWNED = 500  # by spawns.sh


def threads(rounds: int) -> None:
    pairs = {"idle": ("idle", "native"), "heap": ("exact-preloaded", "native")}
    for mode, ratio in median_ratios(Job([Path.cwd() / "refcounts"]), pairs, rounds).items():
        at_most(f"refcounts, {mode}: CPU time side by side, times native", ratio, 1.01)
    runs = interleave(Job(["./handoff"]), ["native", "exact"], rounds)
    ratio = fastest(runs["exact"]) / fastest(runs["native"])
    at_most("handoff, exact: wall time, times native", ratio, 1.4)


def disk_bytes() -> int:
    """As du counts: whole blocks, folders too, and a file with several names once."""
    files = {path.stat().st_ino: path.stat().st_blocks for path in OUT.rglob("*")}
    return sum(files.values()) * 512


def short_processes(rounds: int) -> None:
    call("gcc", "-shared", "-xc", os.devnull, "-o", "empty.so")
    script = Job(["sh", WORKLOADS / "spawns.sh"])
    runs = interleave(script, ["native", "empty-library", "idle", "default"], rounds)
    wall = {name: fastest(costs) / SPAWNED * 1000 for name, costs in runs.items()}
    cpu = {name: min(cost.cpu for cost in costs) / SPAWNED * 1000 for name, costs in runs.items()}
    rows = [
        [name, *(f"{times[name] - times['native']:.2f}" for times in (wall, cpu))]
        for name in list(runs)[1:]
    ]
    table("Milliseconds added to each process of spawns.sh", ["Under", "Wall", "CPU"], rows)
    for name, limit in ("default", 1.5), ("idle", 0.2):
        added = wall[name] - wall["native"]
        at_most(f"spawns.sh, {name}: ms added to each process", added, limit, "{:.2f}")
    run(prepare("default", Job(["sh", scaled("spawns.sh", "500", "3000")])))
    at_most("MB of disk for 3,000 short processes", disk_bytes() / 1e6, 5, "{:.1f}")


def cpu_nanoseconds(pid: int) -> int:
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks)


def sleeping(seconds: int = 5) -> None:
    with running(prepare("default-preloaded", Job(["cat"]))) as cat:
        answer(cat)
        times = [cpu_nanoseconds(cat.pid)]
        for _ in range(2):
            time.sleep(seconds)
            times.append(cpu_nanoseconds(cat.pid))
    for when, before, after in zip([f"its first {seconds} s", "then"], times, times[1:]):
        rate = (after - before) / 1e6 / seconds
        at_most(f"A sleeping process, {when}: ms of CPU time a second", rate, 0.1, "{:.2f}")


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
