"""How fast `profctl top` reads, as ratios to the tools that it replaces, and how it scales.

Run it alone with the build folder in PROFCTL_BUILD. Inputs are made once, and kept in
bench-reading/ there. The exit status is 1 if a target is missed.
"""

import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

BUILD = Path(os.environ.get("PROFCTL_BUILD", "build")).resolve()
PROFCTL = BUILD / "profctl"
WORK = BUILD / "bench-reading"
WORKLOADS = Path(__file__).resolve().parent / "workloads"
ROUNDS = int(os.environ.get("PROFCTL_BENCH_ROUNDS", "3"))
MEMORY_CAP = 6_000_000 * 1024

Command = list[str | Path]


@dataclass(order=True)
class Cost:
    seconds: float
    kilobytes: int
    cpu_seconds: float


def cap_memory() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))


def run(command: Command, **environment: str) -> Cost:
    """GNU time measures the memory, since a child of Python starts with Python's peak."""
    with tempfile.NamedTemporaryFile("r") as report:
        start = time.perf_counter()
        done = subprocess.run(
            ["/usr/bin/time", "-f", "%M %U %S", "-o", report.name, "timeout", "600", *command],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            cwd=WORK,
            env={**os.environ, **environment},
            preexec_fn=cap_memory,
        )
        seconds = time.perf_counter() - start
        if done.returncode != 0:
            sys.exit(f"{command} failed:\n{done.stderr.decode(errors='replace')}")
        kilobytes, user, system = report.read().split()
        return Cost(seconds, int(kilobytes), float(user) + float(system))


def fastest(*commands: Command) -> list[Cost]:
    """Interleaves the commands, and keeps the fastest run of each."""
    rounds = [[run(command) for command in commands] for _ in range(ROUNDS)]
    return [min(costs) for costs in zip(*rounds)]


def made(name: str, make: Callable[[Path], object]) -> Path:
    path = WORK / name
    if not path.exists():
        unfinished = WORK / f"new-{name}"
        make(unfinished)
        unfinished.rename(path)
    return path


def profile_compiler(path: Path) -> None:
    """A compiler has so much code that even a small job gives a large profile."""
    (WORK / "small.cc").write_text(
        "template <int N> struct Sum {"
        "static int of(int *a) { return a[N] + Sum<N - 1>::of(a); } };"
        "template <> struct Sum<0> { static int of(int *a) { return *a; } };"
        "int total(int *a, int n) { int t = 0; while (n--) t += Sum<9>::of(a + n); return t; }"
    )
    compiler = subprocess.check_output(["g++", "-print-prog-name=cc1plus"], text=True).strip()
    options = ["--dump-instr=yes", "--cache-sim=yes", "--separate-callers=2"]
    valgrind = ["valgrind", "--tool=callgrind", f"--callgrind-out-file={path}", *options]
    run([*valgrind, compiler, "-quiet", "-O2", "small.cc", "-o", "small.s"])


def write_graph(path: Path, functions: int) -> None:
    rng = random.Random(1)
    with path.open("w") as file:
        file.write("events: Ir Dr Dw\n")
        for function in range(functions):
            file.write(f"fl=file{function // 20}.c\nfn=function{function}\n")
            file.writelines(f"{line} {rng.randrange(999)} 2 1\n" for line in range(1, 40))
            for callee in range(3 * function + 1, min(3 * function + 4, functions)):
                file.write(f"cfn=function{callee}\ncalls=1 1\n7 {rng.randrange(99999)} 2 1\n")


def write_stacks(path: Path, stacks: int) -> None:
    rng = random.Random(1)
    stack: list[str] = []
    with path.open("w") as file:
        for _ in range(stacks):
            stack = stack[: rng.randrange(25, 40)]
            stack += [f"f{rng.randrange(stacks // 20)}" for _ in range(40 - len(stack))]
            file.write(f"{';'.join(stack)} {rng.randrange(1, 99)}\n")


def verdict(what: str, ratio: float, target: str, holds: bool) -> bool:
    print(f"  {what:<58} {ratio:6.1f}   {target:<12} {'ok' if holds else 'MISSED'}")
    return holds


def against_callgrind_annotate() -> bool:
    profile = made("compiler.callgrind", profile_compiler)
    size = profile.stat().st_size / 1e6
    ours, theirs = fastest([PROFCTL, "top", profile], ["callgrind_annotate", "--auto=no", profile])
    print(f"A callgrind file of {size:.0f} MB: {ours.seconds:.2f} s, {ours.kilobytes >> 10} MiB")
    ratio = theirs.seconds / ours.seconds
    return verdict("times as fast as callgrind_annotate", ratio, "20 or more", ratio >= 20 <= size)


def against_heap_tools() -> bool:
    program: Command = ["/usr/bin/python3", WORKLOADS / "objects.py"]

    def record(path: Path) -> None:
        run(
            [PROFCTL, "run", "--heap", "--replace", "-o", path, "--", *program],
            PYTHONMALLOC="malloc",
        )

    def heaptrack(path: Path) -> None:
        path.mkdir(exist_ok=True)
        run(["heaptrack", "-o", path / "objects", *program], PYTHONMALLOC="malloc")

    recording = made("objects", record)
    dump = next(recording.glob("*.heap.pb.gz"))
    theirs = next(made("heaptrack", heaptrack).iterdir())
    pprof = Path(subprocess.check_output(["go", "env", "GOTOOLDIR"], text=True).strip()) / "pprof"
    go_tool: Command = [pprof] if pprof.exists() else ["go", "tool", "pprof"]
    ours, *peers = fastest(
        [PROFCTL, "top", recording], ["heaptrack_print", theirs], [*go_tool, "-top", dump]
    )
    print(f"The recording of objects.py: {ours.seconds:.2f} s, {ours.kilobytes >> 10} MiB")
    holds = True
    for name, peer in zip(["heaptrack_print", "go tool pprof -top"], peers):
        ratio = peer.seconds / ours.seconds
        holds &= verdict(f"times as fast as {name}", ratio, "above 1", ratio > 1)
    return holds


def as_pprof(path: Path, stacks: int) -> None:
    folded = made(f"{stacks}.folded", lambda new: write_stacks(new, stacks))
    run([PROFCTL, "export", folded, "--to", "pprof", "-o", path])


def scaling() -> bool:
    print("Ten times the input, with ten times the functions and stacks:")
    holds = True
    formats = [
        ("callgrind", write_graph, 4000),
        ("folded", write_stacks, 10000),
        ("pprof", as_pprof, 10000),
    ]
    for name, write, size in formats:
        paths = [made(f"{n}.{name}", lambda new: write(new, n)) for n in (size, 10 * size)]
        small, large = fastest([PROFCTL, "top", paths[0]], [PROFCTL, "top", paths[1]])
        ratios = {
            "time": large.seconds / small.seconds,
            "memory": large.kilobytes / small.kilobytes,
        }
        for what, ratio in ratios.items():
            holds &= verdict(f"times the {what}, {name}", ratio, "12 or less", ratio <= 12)
    return holds


def against_release() -> bool:
    """PROFCTL_BENCH_RELEASED is the profctl of release 0.1.0."""
    released = os.environ.get("PROFCTL_BENCH_RELEASED")
    if not released:
        print("A million stacks: set PROFCTL_BENCH_RELEASED to an older profctl to compare with.")
        return True
    holds = True
    folded = made("1000000.folded", lambda new: write_stacks(new, 1_000_000))
    for path in [folded, made("1000000.pprof", lambda new: as_pprof(new, 1_000_000))]:
        commands: list[Command] = [["top", path], ["report", "-o", "page.html", path]]
        for words in commands:
            ours, theirs = fastest([PROFCTL, *words], [released, *words])
            print(f"{words[0]} of {path.name}:")
            for name, cost in ("now", ours), ("released", theirs):
                print(f"  {name}: {cost.cpu_seconds:.2f} s of CPU, {cost.kilobytes >> 10} MiB")
            ratios = {"less CPU time": theirs.cpu_seconds / ours.cpu_seconds}
            if words[0] == "report":
                ratios["less memory"] = theirs.kilobytes / ours.kilobytes
            for what, ratio in ratios.items():
                holds &= verdict(f"times {what}", ratio, "3 or more", ratio >= 3)
    return holds


def main() -> int:
    WORK.mkdir(exist_ok=True)
    parts = {
        "callgrind": against_callgrind_annotate,
        "heap": against_heap_tools,
        "scaling": scaling,
        "million": against_release,
    }
    return 0 if all([parts[name]() for name in sys.argv[1:] or parts]) else 1


if __name__ == "__main__":
    sys.exit(main())
