"""Running the built client and agent, and compiling the programs in tests/targets."""

import collections
import functools
import hashlib
import json
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PROFCTL_BUILD", SOURCE / "build")).resolve()
PROFCTL = Path(os.environ.get("PROFCTL_CLIENT", BUILD / "profctl"))
AGENT = BUILD / "libprofagent.so"
TARGETS = SOURCE / "tests" / "targets"
WORKLOADS = SOURCE / "tests" / "bench" / "workloads"
LONG = bool(os.environ.get("PROFCTL_SOAK"))  # run the long form of a test
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}


def run(*command, status=0, timeout=120, **options):
    """Runs a command to its end, and checks its exit status unless that is None."""
    words = [str(word) for word in command]
    options.setdefault("text", True)
    done = subprocess.run(words, capture_output=True, timeout=timeout, **options)
    assert status in (None, done.returncode), f"{words}: {done.returncode}\n{done.stderr}"
    return done


def profctl(*arguments, **options):
    return run(PROFCTL, *arguments, **options)


def profctl_json(*arguments):
    return json.loads(profctl(*arguments, "--json").stdout)


def costs(metric, *flags, column="self", folder="rec"):
    """One column of `top`, by name, without the zeroes."""
    rows = profctl_json("top", folder, "--metric", metric, "-n", 0, *flags)["rows"]
    return collections.Counter({row["name"]: row[column] for row in rows if row[column]})


def preloaded(**settings):
    """An environment with the agent preloaded; START="heap" sets PROFCTL_START."""
    variables = {f"PROFCTL_{name}": str(value) for name, value in settings.items()}
    return {**os.environ, "LD_PRELOAD": str(AGENT), **variables}


def unavailable(what):
    """Skips the test, except in CI, where nothing may be missing."""
    if os.environ.get("CI"):
        pytest.fail(f"{what} is missing")
    pytest.skip(f"{what} is missing")


def need(tool):
    """The path of a program that a test needs."""
    path = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
    return shutil.which(tool, path=path) or unavailable(tool)


@functools.cache
def target(name, *flags):
    """Compiles tests/targets/NAME, a .c or .cc file, and returns the program's path."""
    source = TARGETS / name
    compiler = "g++" if source.suffix == ".cc" else "gcc"
    key = hashlib.sha256(repr((name, flags)).encode()).hexdigest()[:12]
    program = BUILD / "test-targets" / f"{key}-{os.getpid()}" / source.stem
    program.parent.mkdir(parents=True, exist_ok=True)
    common = ["-O2", "-g", "-Wall", "-Wextra", "-Werror", "-pthread", "-D_GNU_SOURCE"]
    run(compiler, *common, f"-I{SOURCE / 'include'}", source, "-o", program, *flags)
    return program


def wait_until(condition, timeout=30):
    """Polls until the condition gives something true, and returns that."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return result


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
