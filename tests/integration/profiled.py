"""Running tests/targets/profiled.c through the client, and reading its recording, "rec"."""

import subprocess

import pytest

from harness import PROFCTL, profctl, profctl_json, target
from stepper import Stepper, lines


def program():
    return target("profiled.c")


def record(steps, *options, **settings):
    return profctl("run", "-o", "rec", *options, "--", program(), *steps.split(), **settings)


class Paused(Stepper):
    """The program at its first pause. `pid` is its own, also under a launcher."""

    def __init__(self, process):
        super().__init__(process)
        self.pid = self.paused()

    def step(self):
        """Goes on to the next pause, and returns the pid of the process that made it."""
        self.resume()
        return self.paused()

    def end(self, status=0):
        """Lets it run to its end, and returns what was written to standard error."""
        errors = self.process.communicate(timeout=120)[1]
        assert self.process.returncode == status, errors
        return errors


@pytest.fixture(name="begin")
def begin_fixture(spawn):
    def begin(steps, *options, launcher=None, path=None, folder="rec", **settings):
        if launcher is None:
            launcher = PROFCTL, "run", "-o", folder, *options, "--"
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        command = [*launcher, path or program(), *steps.split()]
        started.append(Paused(spawn(command, text=True, **pipes, **settings)))
        return started[-1]

    started = []
    yield begin
    # The program runs to its end once its input is closed.
    for each in started:
        if each.process.poll() is None:
            each.process.stdin.close()
            each.process.wait(timeout=120)


def parts(profiler, folder="rec"):
    """The index lines of the files that count, oldest first."""
    latest = {part["file"]: part for part in lines("part", folder)}
    return [part for part in latest.values() if part["profiler"] == profiler]


def labels(folder="rec"):
    return [phase["label"] for phase in profctl_json("phases", folder)["phases"]]


def state(profiler, *flags):
    return profctl_json("status", *flags)["processes"][0]["profilers"][profiler]
