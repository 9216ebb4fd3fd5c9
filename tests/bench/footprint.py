"""The costs that aren't a ratio on a workload: idling, dumping, and warming up under callgrind."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import programs
from measure import Job, instructions, peak_memory, run, status_number
from profilers import PROFCTL, fastest, interleave, prepare, written_bytes
from tables import at_most, table


@contextmanager
def running(job: Job) -> Iterator["subprocess.Popen[str]"]:
    environment = {**os.environ, **job.environment}
    pipe = subprocess.PIPE
    with subprocess.Popen(
        job.command, env=environment, stdin=pipe, stdout=pipe, text=True
    ) as child:
        try:
            yield child
        finally:
            child.kill()


def answer(child: "subprocess.Popen[str]", ask: bool = True) -> str:
    assert child.stdin and child.stdout
    if ask:
        print(file=child.stdin, flush=True)
    return str(child.stdout.readline())


def switches(pid: int) -> int:
    kinds = ["voluntary_ctxt_switches", "nonvoluntary_ctxt_switches"]
    files = Path(f"/proc/{pid}/task").glob("*/status")
    return sum(status_number(file, kind) for file in files for kind in kinds)


def idle_agent() -> None:
    def per_call(profiler: str) -> float:
        few, many = (Job(["./churn", "1", str(rounds)]) for rounds in (10_000, 110_000))
        added = instructions(prepare(profiler, many)) - instructions(prepare(profiler, few))
        return added / 200_000

    at_most(
        "Idle: instructions added to a call", per_call("idle") - per_call("native"), 4, "{:.1f}"
    )
    runs = interleave(Job(["/bin/true"]), ["native", "idle"], 300)
    native, idle = (median(cost.wall for cost in costs) for costs in runs.values())
    at_most("Idle: ms added to start-up and exit", (idle - native) * 1000, 1, "{:.2f}")

    resident = {}
    for profiler in ["native", "idle"]:
        with running(prepare(profiler, Job(["cat"]))) as cat:
            answer(cat)
            time.sleep(0.5)
            resident[profiler] = status_number(Path(f"/proc/{cat.pid}/status"), "VmRSS")
            before = switches(cat.pid)
            time.sleep(3 if profiler == "idle" else 0)
            wake_ups = switches(cat.pid) - before
    at_most("Idle: KB resident", resident["idle"] - resident["native"], 1024, "{:.0f}")
    at_most("Idle: wake-ups in 3 s", wake_ups, 0, "{:.0f}")


def dump_pause(rounds: int) -> None:
    waits, durations = [], []
    for _ in range(rounds):
        job = prepare("idle", Job(["./many_stacks"], {"PROFCTL_START": "heap"}))
        with running(job) as child:
            answer(child, ask=False)
            answer(child)
            start = time.perf_counter()
            programs.call(PROFCTL, "dump", "-p", str(child.pid))
            durations.append(time.perf_counter() - start)
            waits.append(float(answer(child)))
    at_most("A dump of 131,072 stacks: seconds (median)", median(durations), 0.5)
    at_most("The same: a thread's longest wait, ms (median)", median(waits), 5, "{:.2f}")


def recording_growth() -> None:
    sizes = []
    for rounds in (60, 600):
        script = programs.scaled("trees.lua", "1, 60 do", f"1, {rounds} do")
        run(prepare("exact", Job(["lua5.4", script])))
        sizes.append(written_bytes())
    at_most("Lua's recording after ten times the work, times as large", sizes[1] / sizes[0], 1.2)


def memory_by_block_size() -> None:
    rows = []
    for size, count in [(16, 4_000_000), (64, 2_000_000), (240, 1_000_000), (4000, 200_000)]:
        job = Job(["./live", str(count), str(size), str(size)])
        empty = Job(["./live", "100000", str(size), str(size)])
        many, few = (
            peak_memory(prepare("exact", each)) - peak_memory(prepare("native", each))
            for each in (job, empty)
        )
        rows.append([str(size), f"{(many - few) / (count - 100_000):.1f}"])
    table("Exact mode's memory", ["Block size", "Bytes added for each live block"], rows)


def callgrind_warm_up() -> None:
    runs = interleave(programs.interpreters()["lua"], ["callgrind-paused", "valgrind-none"], 3)
    ratio = fastest(runs["callgrind-paused"]) / fastest(runs["valgrind-none"])
    at_most("A warm-up under callgrind, times valgrind --tool=none", ratio, 1.2)
