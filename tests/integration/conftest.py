"""Fixtures for every integration test. Each test gets a folder and a socket folder of its own."""

import glob
import shutil
import subprocess
import tempfile

import pytest

import harness
from page_support import browsers, episodes, page, shop  # noqa: F401
import stepper

collect_ignore = [] if harness.LONG else ["test_breadth.py"]


@pytest.fixture(autouse=True)
def private_world(tmp_path, monkeypatch):
    # Not under tmp_path: a socket's path has room for about 100 bytes.
    runtime = tempfile.mkdtemp(prefix="profctl-test.")
    monkeypatch.setenv("PROFCTL_RUNTIME_DIR", runtime)
    monkeypatch.delenv("DEBUGINFOD_URLS", raising=False)
    monkeypatch.chdir(tmp_path)
    yield
    # Processes that dropped root keep their sockets in folders beside it.
    for folder in glob.glob(f"{runtime}*"):
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def as_root():
    stepper.need_root()


@pytest.fixture
def spawn():
    """Starts programs like subprocess.Popen, and ends those that outlive the test."""
    started = []

    def start(command, **options):
        started.append(subprocess.Popen([str(word) for word in command], **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def crowd(spawn):
    """Starts threads that keep waking, under the heap tracker."""

    def start(threads=2, **settings):
        environment = harness.preloaded(**{"DIR": "rec", "START": "heap", **settings})
        command = [harness.target("crowd.c"), "waking", threads]
        process = spawn(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert process.stdout.readline() == b"ready\n"
        return process

    return start
