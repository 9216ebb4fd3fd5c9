"""Running one command under limits, and what it cost."""

import os
import resource
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

MEMORY_CAP = 6_000_000 * 1024
TIME_LIMIT = 300


@dataclass(frozen=True)
class Job:
    command: Sequence[str | Path]
    environment: Mapping[str, str] = field(default_factory=dict)
    stdin: Path = Path(os.devnull)
    folder: Path = Path()
    load: Callable[[], None] | None = None  # drives a server, and ends it


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float


def cap_memory() -> None:
    """For this process and all that it starts. A browser has to lift it again."""
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, resource.getrlimit(resource.RLIMIT_AS)[1]))


def end_group(pid: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(pid, signal.SIGKILL)


def run(job: Job, watch: Callable[[int], None] | None = None) -> Cost:
    """Times the whole command. Its output goes to the file "output"."""
    with job.stdin.open() as stdin, (job.folder / "output").open("w") as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            job.command,
            env={**os.environ, **job.environment},
            cwd=job.folder,
            stdin=stdin,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    deadline = threading.Timer(TIME_LIMIT, end_group, [process.pid])
    deadline.start()
    if watch:
        threading.Thread(target=watch, args=[process.pid], daemon=True).start()
    try:
        if job.load:
            job.load()
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
    finally:
        deadline.cancel()
        end_group(process.pid)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        printed = (job.folder / "output").read_text(errors="replace")
        raise SystemExit(f"{job.command}: status {process.returncode}\n{printed[-2000:]}")
    return Cost(wall, usage.ru_utime + usage.ru_stime)


def status_number(path: Path, name: str) -> int:
    """A figure from a status file in /proc, or 0 if the process is gone."""
    with suppress(OSError):
        for line in path.read_text().splitlines():
            if line.startswith(f"{name}:"):
                return int(line.split()[1])
    return 0


def family(pid: int) -> list[int]:
    found = [pid]
    with suppress(OSError):
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                found += family(int(child))
    return found


def peak_memory(job: Job) -> int:
    """The sum of the peak resident bytes of the command and of every helper that it starts."""
    peaks: dict[int, int] = {}

    def watch(root: int) -> None:
        while Path(f"/proc/{root}").exists():
            for pid in family(root):
                peak = status_number(Path(f"/proc/{pid}/status"), "VmHWM") * 1024
                peaks[pid] = peak or peaks.get(pid, 0)
            time.sleep(0.002)

    run(job, watch)
    return sum(list(peaks.values()))


def instructions(job: Job) -> int:
    """Counted by cachegrind: under callgrind, the agent would take over the counting."""
    valgrind = ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=counts"]
    run(Job([*valgrind, *job.command], job.environment, job.stdin))
    return int(Path("counts").read_text().rpartition("summary:")[2])
