"""How long a busy program stands still while a profiler attaches to it, beside heaptrack -p."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from measure import cap_memory, end_group
from profilers import BUILD
from tables import at_most, print_verdicts, table

ROUNDS = 7
SOURCE = Path(__file__).resolve().parent / "workloads" / "heartbeat.c"


class NotAttached(Exception):
    """heaptrack reports success even when gdb's call in the program has failed."""


def profctl(*words: str | int) -> None:
    command = [str(word) for word in (BUILD / "profctl", *words)]
    subprocess.run(command, check=True, capture_output=True, timeout=60)


@contextmanager
def nothing(pid: int) -> Iterator[None]:
    yield


@contextmanager
def attach(pid: int) -> Iterator[None]:
    profctl("attach", pid)
    yield


@contextmanager
def whole_cycle(pid: int) -> Iterator[None]:
    profctl("attach", pid)
    for verb in ("start", "dump", "detach"):
        profctl(verb, "-p", pid)
    yield


@contextmanager
def heaptrack(pid: int) -> Iterator[None]:
    command = ["timeout", "60", "heaptrack", "--raw", "-p", str(pid)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, start_new_session=True
    ) as peer:
        try:
            if not any("injection finished" in line for line in peer.stdout or []):
                raise SystemExit("heaptrack could not attach; it needs gdb")
            if "heaptrack_inject" not in Path(f"/proc/{pid}/maps").read_text():
                raise NotAttached
            yield
        finally:
            end_group(peer.pid)


def longest_pause(profiler: Callable[[int], AbstractContextManager[None]]) -> float:
    """In milliseconds, in a new process."""
    with subprocess.Popen(
        ["./heartbeat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as program:

        def ask() -> float:
            assert program.stdin and program.stdout
            program.stdin.write(b"?")
            return int(program.stdout.readline()) / 1e6

        try:
            ask()
            with profiler(program.pid):
                pause = ask()
                time.sleep(0.05)
                return max(pause, ask())
        finally:
            program.kill()


def main() -> None:
    profilers = {
        "nothing (the machine's noise)": nothing,
        "profctl attach": attach,
        "profctl attach, start, dump, detach": whole_cycle,
        "heaptrack -p": heaptrack,
    }
    subprocess.run(["gcc", "-O2", "-g", SOURCE, "-o", "heartbeat"], check=True)
    pauses: dict[str, list[float]] = {name: [] for name in profilers}
    for _ in range(ROUNDS):
        for name, profiler in profilers.items():
            with suppress(NotAttached):
                pauses[name].append(longest_pause(profiler))
    if not pauses["heaptrack -p"]:
        raise SystemExit("heaptrack never loaded its library")
    peer = statistics.median(pauses["heaptrack -p"])
    table(
        "The longest pause of a busy thread, in ms",
        ["During", "Runs", "Least", "Median", "Most", "Median / heaptrack's"],
        [
            [name, str(len(times))]
            + [f"{time:.1f}" for time in (min(times), statistics.median(times), max(times))]
            + [f"{statistics.median(times) / peer:.4f}"]
            for name, times in pauses.items()
        ],
    )
    at_most("Pause for an attach, ms", max(pauses["profctl attach"]), 50, "{:.1f}")
    print_verdicts()


if __name__ == "__main__":
    cap_memory()
    with tempfile.TemporaryDirectory(prefix="profctl-bench.") as scratch:
        os.environ["PROFCTL_RUNTIME_DIR"] = f"{scratch}/run"
        os.chdir(scratch)
        main()
