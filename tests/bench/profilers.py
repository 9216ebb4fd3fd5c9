"""The ways to run a program: under profctl, and under each peer. All write into "out"."""

import os
import shutil
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from measure import Cost, Job, run

BUILD = Path(os.environ.get("PROFCTL_BUILD", "build")).resolve()
PROFCTL = str(BUILD / "profctl")
AGENT = str(BUILD / "libprofagent.so")
OUT = Path("out")


def under(*prefix: str, **variables: str) -> Callable[[Job], Job]:
    return lambda job: replace(
        job, command=[*prefix, *job.command], environment={**job.environment, **variables}
    )


def heaptrack(job: Job) -> Job:
    # On GCC, heaptrack's interpreter grows until it has taken all the memory that there is.
    raw = ["--raw"] if "cc1plus" in str(job.command[0]) else []
    return under("heaptrack", *raw, "-o", "out/heaptrack")(job)


def agent(**variables: str) -> Callable[[Job], Job]:
    return under(LD_PRELOAD=AGENT, PROFCTL_DIR="out/rec", **variables)


# jemalloc's default gap, 2^19 bytes, is profctl's too.
JEMALLOC_SAMPLING = "prof:true,lg_prof_sample:19,prof_final:true,prof_prefix:out/jeprof"

PROFILERS: dict[str, Callable[[Job], Job]] = {
    "native": under(),
    "thread": lambda job: under(LD_PRELOAD=os.path.abspath("extra_thread.so"))(job),
    "empty-library": lambda job: under(LD_PRELOAD=os.path.abspath("empty.so"))(job),
    "idle": agent(),
    "sampled": agent(PROFCTL_START="heap", PROFCTL_HEAP="sampled"),
    "exact": under(PROFCTL, "run", "-o", "out/rec", "--heap", "--"),
    "exact-preloaded": agent(PROFCTL_START="heap"),
    "default": under(PROFCTL, "run", "-o", "out/rec", "--"),
    "default-preloaded": agent(PROFCTL_START="heap,cpu"),
    "heaptrack": heaptrack,
    "jemalloc": under(LD_PRELOAD="libjemalloc.so.2"),
    "jemalloc-sampler": under(LD_PRELOAD="libjemalloc.so.2", MALLOC_CONF=JEMALLOC_SAMPLING),
    "jemalloc-sampled": under(
        LD_PRELOAD=f"{AGENT} libjemalloc.so.2",
        PROFCTL_DIR="out/rec",
        PROFCTL_START="heap",
        PROFCTL_HEAP="sampled",
    ),
    "gperftools-heap": under(LD_PRELOAD="libtcmalloc.so.4", HEAPPROFILE="out/heap"),
    "dhat": under("valgrind", "--tool=dhat", "--dhat-out-file=out/dhat"),
    "cpu": agent(PROFCTL_START="cpu", PROFCTL_CPU_HZ="100"),
    "cpu-default": agent(PROFCTL_START="cpu"),
    "cpu-1000": agent(PROFCTL_START="cpu", PROFCTL_CPU_HZ="1000"),
    "cpu-10000": agent(PROFCTL_START="cpu", PROFCTL_CPU_HZ="10000"),
    "wall": agent(PROFCTL_START="wall"),
    "perf-1000": under(*"perf record -q -N -F 1000 --call-graph dwarf -o out/perf --".split()),
    "gperftools-cpu": under(
        LD_PRELOAD="libprofiler.so.0", CPUPROFILE="out/cpu", CPUPROFILE_FREQUENCY="100"
    ),
    "callgrind-paused": under(PROFCTL, "run", "-o", "out/rec", "--callgrind", "--paused", "--"),
    "valgrind-none": under("valgrind", "--tool=none"),
}


def prepare(profiler: str, job: Job) -> Job:
    shutil.rmtree(job.folder / OUT, ignore_errors=True)
    (job.folder / OUT).mkdir(parents=True)
    return PROFILERS[profiler](job)


def written_bytes() -> int:
    return sum(path.stat().st_size for path in OUT.rglob("*") if path.is_file())


def interleave(job: Job, profilers: Iterable[str], rounds: int) -> dict[str, list[Cost]]:
    costs: dict[str, list[Cost]] = {profiler: [] for profiler in profilers}
    for _ in range(rounds):
        for profiler, runs in costs.items():
            runs.append(run(prepare(profiler, job)))
    return costs


def fastest(runs: list[Cost]) -> float:
    return min(cost.wall for cost in runs)
