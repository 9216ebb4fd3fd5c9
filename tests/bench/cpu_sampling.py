"""The CPU profiler beside perf: what it costs, and where it puts system time. Run it as root."""

import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path
from statistics import geometric_mean, median

import programs
from close_calls import share_one_core
from measure import Job, run
from profilers import PROFCTL, fastest, interleave, prepare
from programs import WORKLOADS, call
from tables import at_most, table

RIVALS = ["cpu-default", "cpu-1000", "cpu-10000", "perf-1000"]
SYSTEM_CALLS = ["read", "write"]


def top(metric: str) -> dict[str, float]:
    """Each function's total, and under "" the whole."""
    result = json.loads(call(PROFCTL, "top", "out/rec", "--metric", metric, "--json"))
    return {"": result["total"], **{row["name"]: row["total"] for row in result["rows"]}}


def costs(rounds: int) -> None:
    rows, walls = [], []
    for name, job in programs.interpreters().items():
        runs = interleave(job, ["native", *RIVALS], rounds)
        walls.append({rival: fastest(runs[rival]) / fastest(runs["native"]) for rival in RIVALS})
        shared = [share_one_core(job, ["native", *RIVALS]) for _ in range(rounds)]
        cpu = {rival: median(each[rival] / each["native"] for each in shared) for rival in RIVALS}
        rows.append([name] + [f"{walls[-1][rival]:.3f}, {cpu[rival]:.3f}" for rival in RIVALS])
    table("Wall time, and CPU time side by side, times native", ["Program", *RIVALS], rows)
    ours, perfs = (geometric_mean(row[name] for row in walls) for name in ["cpu-1000", "perf-1000"])
    at_most("CPU profiling at 1,000 Hz, times native (the limit is perf's)", ours, perfs)


def short_run(rounds: int) -> None:
    job = Job(["lua5.4", "-e", "while os.clock() < 0.2 do for i = 1, 1e5 do end end"])
    counts = []
    for _ in range(rounds):
        run(prepare("cpu-default", job))
        counts.append(top("samples")[""])
    at_most("Milliseconds between the samples of a 200 ms run", 200 / min(counts), 200 / 150)


def is_call(name: str, symbol: str) -> bool:
    return re.fullmatch(rf"(__GI_)?(__libc_|__)?{name}", symbol) is not None


def perf_shares() -> dict[str, float]:
    stacks = call("perf", "script", "-i", "perf.data", "-F", "ip,sym").strip().split("\n\n")
    return {
        name: sum(any(is_call(name, word) for word in stack.split()) for stack in stacks)
        / len(stacks)
        for name in SYSTEM_CALLS
    }


def redis_shares(launcher: list[str]) -> list[tuple[float, float]]:
    """Ours and perf's, of one and the same load."""
    port = str(programs.free_port())
    redis = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""]
    job = prepare("cpu-default", Job(redis))
    Path("out").chmod(0o777)
    environment = {**os.environ, "PROFCTL_RUNTIME_DIR": os.path.abspath("out/run")}
    settings = [f"{name}={value}" for name, value in job.environment.items()]
    command = [*launcher, "env", *settings, *job.command]
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as server:
        try:
            time.sleep(1)
            record = [
                "perf",
                "record",
                "-q",
                "-g",
                "-e",
                "cpu-clock",
                "-F",
                "997",
                "-o",
                "perf.data",
            ]
            load = ["redis-benchmark", "-p", port, "-t", "set,get", "-n", "150000", "-q"]
            with subprocess.Popen([*record, "-p", str(server.pid)]) as perf:
                try:
                    call(*load)
                finally:
                    perf.send_signal(signal.SIGINT)
        finally:
            server.terminate()
    spent, theirs = top("cpu"), perf_shares()
    return [
        (max(cost for row, cost in spent.items() if is_call(name, row)) / spent[""], theirs[name])
        for name in SYSTEM_CALLS
    ]


def system_time() -> None:
    call("gcc", "-O2", "-D_GNU_SOURCE", WORKLOADS / "../../targets/sampled.c", "-o", "sampled")
    Path().chmod(0o755)
    results = {
        "root": redis_shares([]),
        "nobody": redis_shares(["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]),
        "no perf events": redis_shares(["./sampled", "forbid-perf-events", "0"]),
    }
    table(
        "Shares of redis's CPU time under load: profctl's, perf's",
        ["Run as", *SYSTEM_CALLS],
        [[name] + [f"{a:.1%}, {b:.1%}" for a, b in pairs] for name, pairs in results.items()],
    )
    gap = max(abs(ours - theirs) for pairs in results.values() for ours, theirs in pairs)
    at_most("Points between those shares and perf's", 100 * gap, 5, "{:.1f}")
