"""What the timeline costs a program, and how large and how quick the report of a big run is."""

import json
import os
import resource
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from measure import Job, run
from profilers import BUILD, PROFCTL
from tables import at_most, print_verdicts, table

TESTS = Path(__file__).resolve().parents[1]
sys.path.append(str(TESTS / "integration"))

from browser import Browser, Chromium  # noqa: E402

SECONDS = 3  # within the first four, while readings are most frequent
DUMPS = 60
OPENINGS = 3
VIEWS = {
    "summary": "",
    "timeline": "view=timeline",
    "flame graph": "view=flame&metric=allocs",
    "flame graph, bottom up": "view=flame&metric=allocs&direction=bottom+up",
    "functions": "view=functions&metric=allocs",
    "sizes": "view=sizes",
}


@contextmanager
def crowd(kind: str, threads: int, timeline: str = "200") -> Iterator[int]:
    environment = {
        **os.environ,
        "LD_PRELOAD": str(BUILD / "libprofagent.so"),
        "PROFCTL_DIR": tempfile.mkdtemp(dir="."),
        "PROFCTL_START": "heap",
        "PROFCTL_TIMELINE": timeline,
    }
    command = ["./crowd", kind, str(threads)]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=environment, stdin=pipe, stdout=pipe) as process:
        assert process.stdout
        process.stdout.readline()
        yield process.pid


def cpu_seconds(pid: int) -> tuple[float, float]:
    """Of the agent's thread, and of the program's."""
    agent = program = 0.0
    for task in Path(f"/proc/{pid}/task").iterdir():
        seconds = int((task / "schedstat").read_text().split()[0]) / 1e9
        if (task / "comm").read_text() == "profctl\n":
            agent += seconds
        else:
            program += seconds
    return agent, program


def reading_cost() -> None:
    rows = []
    for kind, threads in [("busy", 1), ("busy", 16), ("waking", 16), ("waking", 256)]:
        with crowd(kind, threads) as pid:
            time.sleep(0.3)
            start, before = time.monotonic(), cpu_seconds(pid)
            time.sleep(SECONDS)
            after, wall = cpu_seconds(pid), time.monotonic() - start
        agent, program = after[0] - before[0], after[1] - before[1]
        rows.append([f"{threads} {kind}", f"{agent / wall:.2%}", f"{agent / program:.2%}"])
        if threads == 16:
            at_most(f"Timeline, 16 {kind} threads: share of a CPU", agent / wall, 0.01, "{:.2%}")
    table("The timeline's readings", ["Threads", "Of one CPU", "Of the program's CPU time"], rows)


def dump_seconds(threads: int, timeline: str) -> float:
    times = []
    with crowd("waking", threads, timeline) as pid, socket.socket(socket.AF_UNIX) as link:
        link.connect(f"{os.environ['PROFCTL_RUNTIME_DIR']}/{pid}.sock")
        with link.makefile("rb") as replies:
            for _ in range(DUMPS):
                time.sleep(0.02)
                start = time.perf_counter()
                link.sendall(b"dump\n")
                assert json.loads(replies.readline())["ok"]
                times.append(time.perf_counter() - start)
    return median(times)


def dump_cost() -> None:
    rows = [
        [str(threads), *(f"{dump_seconds(threads, on) * 1000:.2f} ms" for on in ["none", "200"])]
        for threads in [1, 16]
    ]
    table("A small dump", ["Threads", "Without the timeline", "With it"], rows)


def seconds_until_painted(browser: Browser, fragment: str) -> float:
    browser.open(Path("report.html"), fragment)
    return float(browser.driver.execute_script("return performance.now()")) / 1000


def big_report() -> None:
    workload = TESTS / "bench" / "workloads" / "objects.py"
    command: list[str | Path] = [PROFCTL, "run", "-o", "objects", "--", sys.executable, workload]
    run(Job(command, {"PYTHONMALLOC": "malloc"}))
    writing = run(Job([PROFCTL, "report", "objects", "-o", "report.html"])).wall
    megabytes = Path("report.html").stat().st_size / 1e6
    at_most("Report of objects.py: MB", megabytes, 10, "{:.2f}")

    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not chromium or not driver:
        raise SystemExit("the report's benchmark needs chromium and chromedriver")
    # Chromium reserves far more addresses than the cap that is meant for the peers.
    _, hard = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (hard, hard))
    browser = Chromium(chromium, driver)
    try:
        times = {
            view: median(seconds_until_painted(browser, fragment) for _ in range(OPENINGS))
            for view, fragment in VIEWS.items()
        }
    finally:
        browser.close()
    title = f"Report of objects.py: {megabytes:.2f} MB, written in {writing:.2f} s"
    rows = [[view, f"{seconds:.2f} s"] for view, seconds in times.items()]
    table(title, ["Opened at", "Until painted"], rows)
    at_most("Report of objects.py: seconds until usable", max(times.values()), 2, "{:.2f}")


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="profctl-bench.") as scratch:
        os.environ["PROFCTL_RUNTIME_DIR"] = f"{scratch}/run"
        os.chdir(scratch)
        source = TESTS / "targets" / "crowd.c"
        run(Job(["gcc", "-O2", "-pthread", "-D_GNU_SOURCE", source, "-o", "crowd"]))
        reading_cost()
        dump_cost()
        big_report()
    print_verdicts()


if __name__ == "__main__":
    main()
