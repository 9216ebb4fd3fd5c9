"""profctl watch, and the progress that slow work shows on a terminal."""

import json
import os
import pty
import select
import subprocess
import time
from pathlib import Path

import pytest

import harness
from harness import profctl, profctl_json


@pytest.fixture
def terminal():
    ends = pty.openpty()
    yield ends
    for end in ends:
        os.close(end)


def read_until(screen, wanted, times=1, meanwhile=lambda: None):
    shown = b""
    deadline = time.monotonic() + 60
    while shown.count(wanted) < times:
        assert time.monotonic() < deadline, shown
        meanwhile()
        if select.select([screen], [], [], 0.05)[0]:
            shown += os.read(screen, 65536)
    return shown


def test_watch_shows_rates_and_leaves_the_phase_alone(crowd):
    process = crowd()
    output = profctl("watch", "-p", process.pid, "--count", 3, "--interval", "300ms", "--json")
    looks = [json.loads(line) for line in output.stdout.splitlines()]
    assert len(looks) == 3
    look = min(looks[1:], key=lambda look: look["allocs_per_second"] or float("inf"))
    top = look["rows"][0]
    assert top["name"] == "allocate_a_little"
    assert 0.02 * 2 * 100 / 0.005 <= top["allocs_per_second"] <= 1.5 * 2 * 100 / 0.005
    assert top["bytes_per_second"] == pytest.approx(64 * top["allocs_per_second"], rel=0.01)
    assert list(Path("rec").glob("*.heap.pb.gz")) == []
    process.communicate()
    (phase,) = profctl_json("phases", "rec")["phases"]
    assert phase["label"] == "exit" and phase["totals"]["allocs"] >= 0.1 * top["allocs_per_second"]


def test_watch_redraws_a_terminal_across_a_dump_and_ends_with_the_process(crowd, spawn, terminal):
    process = crowd()
    screen, device = terminal
    command = [harness.PROFCTL, "watch", "-p", process.pid, "--interval", "0.1"]
    watch = spawn(command, stdout=device, stderr=device)
    assert b"\x1b[H\x1b[Jcrowd (" in read_until(screen, b"allocate_a_little")
    profctl("dump", "-p", process.pid)
    read_until(screen, b"allocate_a_little", times=3)
    process.kill()
    process.wait()
    read_until(screen, b"has ended")
    assert watch.wait(60) == 0


def test_watch_says_what_it_needs(crowd):
    pid = crowd(START="cpu").pid
    assert "heap" in profctl("watch", "-p", pid, "--count", 1, status=1).stderr
    for flag in ["--interval=soon", "--interval=1ms", "--count=0", "--sort=size"]:
        assert flag.split("=")[0] in profctl("watch", "-p", pid, flag, status=2).stderr


def test_slow_work_shows_progress_on_a_terminal_and_erases_it(spawn, terminal):
    screen, device = terminal
    command = [harness.PROFCTL, "flame", "-", "-o", "flame.svg"]
    flame = spawn(command, stdin=subprocess.PIPE, stderr=device)
    shown = read_until(
        screen, b"\rprofctl: ", meanwhile=lambda: flame.stdin.write(b"a;b 1\n" * 20000)
    )
    flame.communicate()
    assert flame.returncode == 0
    while select.select([screen], [], [], 0.2)[0]:
        shown += os.read(screen, 65536)
    assert shown.endswith(b"\r\x1b[K") and b"\n" not in shown
