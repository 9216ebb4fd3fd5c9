"""Driving the programs of tests/targets/host_*.c, and speaking to their agents with no client."""

import json
import os
import signal
import socket
import subprocess
import threading
from pathlib import Path

import pytest

import harness

NOBODY = 65534
STARTUP_ALLOCS = 100  # more than libc and the steps themselves allocate


def program(kind):
    return harness.target(f"host_{kind}.c")


def socket_path(pid, user=None):
    folder = os.environ["PROFCTL_RUNTIME_DIR"] + ("" if user is None else f"-{user}")
    return Path(folder) / f"{pid}.sock"


def connect(pid, user=None):
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(60)
    connection.connect(str(socket_path(pid, user)))
    return connection


def ask(pid, line, code=None, user=None):
    """Sends one request, and checks that it succeeds, or fails with the given code."""
    with connect(pid, user) as connection:
        connection.sendall(line.encode() + b"\n")
        reply = json.loads(connection.makefile("rb").readline())
    assert reply.get("code") == code and reply["ok"] == (code is None), reply
    return reply


def running(pid, user=None):
    profilers = ask(pid, "status", user=user)["profilers"]
    return {name for name, profiler in profilers.items() if profiler["running"]}


def lines(kind, folder="rec"):
    """The lines of one type in a recording's indexes, oldest first."""
    found = []
    for index in Path(folder).glob("**/index.jsonl"):
        text = index.read_text()
        found += [json.loads(line) for line in text[: text.rfind("\n") + 1].splitlines() if line]
    return sorted((line for line in found if line["type"] == kind), key=lambda line: line["time"])


def ends(folder="rec"):
    return [(end["reason"], end.get("label")) for end in lines("end", folder)]


def allocs(folder="rec"):
    """The allocations of each span, oldest first, without those of start-up."""
    parts = {p["file"]: p for p in lines("part", folder) if p["profiler"] == "heap"}
    return [p["totals"]["allocs"] // STARTUP_ALLOCS * STARTUP_ALLOCS for p in parts.values()]


def need_root():
    if os.geteuid() != 0:
        harness.unavailable("root")


def environment(**settings):
    """Preloads the agent. Heap and CPU run, into "rec", unless a setting says otherwise."""
    settings = {"START": "heap,cpu", "DIR": Path("rec").resolve(), **settings}
    return harness.preloaded(**{key: value for key, value in settings.items() if value})


def run(kind, steps, status=0, **settings):
    return harness.run(program(kind), *steps.split(), env=environment(**settings), status=status)


class Stepper:
    """A running program, which waits at each "pause" step."""

    def __init__(self, process):
        self.process = process
        self.pid = process.pid

    def line(self):
        return self.process.stdout.readline().strip()

    def paused(self):
        """Waits for the next pause, and returns the pid of the process that made it."""
        line = self.line()
        assert line, self.process.stderr.read()
        return int(line)

    def resume(self):
        self.process.stdin.write("\n")
        self.process.stdin.flush()

    def finish(self, status=0, errors=""):
        """Lets every pause pass, and returns the rest of the output."""
        output, written = self.process.communicate("\n" * 16, timeout=60)
        assert self.process.returncode == status, written
        assert errors in written if errors else not written
        return output


@pytest.fixture(name="launch")
def launch_fixture():
    """Starts a Stepper. Its whole tree is ended with the test, or sooner if it hangs."""
    started = []

    def launch(kind, steps, path=None, extra=(), **settings):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        variables = {**environment(**settings), **dict(extra)}
        command = [path or program(kind), *steps.split()]
        started.append(
            subprocess.Popen(command, env=variables, text=True, start_new_session=True, **pipes)
        )
        return Stepper(started[-1])

    def end_all():
        for process in started:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()

    watchdog = threading.Timer(120, end_all)
    watchdog.start()
    yield launch
    watchdog.cancel()
    end_all()
