"""The programs that are measured, built into the current folder."""

import socket
import subprocess
import time
from pathlib import Path

from measure import Job

WORKLOADS = Path(__file__).resolve().parent / "workloads"
INTERPRETERS = ["python", "lua", "sqlite", "jq"]
LIVE_BLOCKS = 10_000_000


def call(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True, timeout=300).stdout


def build() -> None:
    for name in ["churn", "handoff", "live", "many_stacks"]:
        call("gcc", "-O2", "-pthread", WORKLOADS / f"{name}.c", "-o", name)
    call("gcc", "-O2", "-shared", "-fPIC", WORKLOADS / "extra_thread.c", "-o", "extra_thread.so")
    for name in ["containers", "refcounts", "strings"]:
        call("g++", "-O2", WORKLOADS / f"{name}.cc", "-o", name)
    call("rustc", "-O", "--edition=2021", WORKLOADS / "words.rs", "-o", "words")
    call("g++", "-E", WORKLOADS / "templates.cc", "-o", "t.ii")


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def redis() -> Job:
    port = free_port()
    address = ["-h", "127.0.0.1", "-p", str(port)]

    def load() -> None:
        for _ in range(5000):
            with socket.socket() as client:
                if client.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.002)
        tests = ["-t", "set,get,lpush", "-r", "100000", "-n", "300000", "-P", "32"]
        call("redis-benchmark", *address, *tests, "-q")
        call("redis-cli", *address, "shutdown", "nosave")

    return Job(["redis-server", "--bind", "127.0.0.1", "--port", str(port)], load=load)


def scaled(name: str, old: str, new: str) -> Path:
    """A copy of a workload with another amount of work."""
    copy = Path(f"{new}-{name}".replace(" ", ""))
    copy.write_text((WORKLOADS / name).read_text().replace(old, new))
    return copy


def interpreters(short: bool = False) -> dict[str, Job]:
    def script(name: str, old: str, new: str) -> Path:
        return scaled(name, old, new) if short else WORKLOADS / name

    return {
        "python": Job(
            ["/usr/bin/python3", script("objects.py", "range(12)", "range(3)")],
            {"PYTHONMALLOC": "malloc", "PYTHONHASHSEED": "0"},
        ),
        "lua": Job(["lua5.4", script("trees.lua", "1, 60 do", "1, 15 do")]),
        "sqlite": Job(["sqlite3", ":memory:"], stdin=script("orders.sql", "200000", "50000")),
        "jq": Job(["jq", "-n", "-f", script("group.jq", "100000", "25000")]),
    }


def applications() -> dict[str, Job]:
    """Nothing has been tuned on Perl or clang."""
    compiler = call("g++", "-print-prog-name=cc1plus").strip()
    here = Path.cwd()
    return {
        **interpreters(),
        "gcc": Job([compiler, "-quiet", "-fpreprocessed", "-O1", here / "t.ii", "-o", "t.s"]),
        "containers": Job([here / "containers"]),
        "rust": Job([here / "words"]),
        "perl": Job(["perl", WORKLOADS / "records.pl"], {"PERL_HASH_SEED": "0"}),
        "clang": Job(["clang++", "-fsyntax-only", WORKLOADS / "templates.cc"]),
    }


def all_programs() -> dict[str, Job]:
    here = Path.cwd()
    return {
        **applications(),
        "churn-1": Job([here / "churn", "1", "3000000"]),
        "churn-2": Job([here / "churn", "2", "3000000"]),
        "handoff": Job([here / "handoff"]),
        "refcounts": Job([here / "refcounts"]),
        "live": Job([here / "live", str(LIVE_BLOCKS), "16", "128"]),
        "redis": redis(),
    }
