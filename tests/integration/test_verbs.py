"""The control verbs: which processes they reach, and what they say when some fail."""

import contextlib
import json
import os
import pty
import re
import shutil
import signal
import socket
import subprocess
import threading
from pathlib import Path

import pytest

from harness import PIPES, PROFCTL, costs, preloaded, profctl, profctl_json, run, wait_until
from profiled import begin_fixture, labels, parts, program, state  # noqa: F401
from public import public_fixture  # noqa: F401
from servers import descendants, is_alive
from stepper import NOBODY, lines, need_root, socket_path


def running_in(*flags):
    processes = profctl_json("status", *flags)["processes"]
    return {each["pid"] for each in processes if each["profilers"]["heap"]["running"]}


@contextlib.contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        wait_until(lambda: ") T " in Path(f"/proc/{pid}/stat").read_text())
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def test_with_nothing_to_talk_to():
    assert profctl("list").stdout == "" and profctl_json("list") == {"processes": []}
    assert "profctl run" in profctl("dump", status=1).stderr
    assert "no agent" in profctl("dump", "-p", os.getpid(), status=1).stderr
    assert "no process" in profctl("dump", "-p", 2**30, status=1).stderr
    assert '"ghost"' in profctl("dump", "-n", "ghost", status=1).stderr


def test_of_two_targets_the_last_counts_with_a_warning(begin):
    begin("pause")
    [pid] = running_in()
    done = profctl("status", "--json", "-p", 2**30, "-p", pid)
    assert [each["pid"] for each in json.loads(done.stdout)["processes"]] == [pid]
    assert f"-p {2**30} is ignored" in done.stderr
    assert profctl("status", "-p", pid, "-p", pid).stderr == ""
    refusal = profctl("status", "-n", "first", "-n", "ghost", status=1).stderr
    assert "-n first is ignored" in refusal and '"ghost"' in refusal


@pytest.mark.parametrize(
    "words",
    [
        ["start", "disk"],
        ["start", "--hz", "fast"],
        ["stop", "-p", "12x"],
        ["flush", "-p", "1", "-n", "init"],
        ["zero", "--timeout", "0"],
        ["dump", "x" * 1025],
        ["dump", os.fsdecode(b"\xff")],
        ["dump", "one", "two"],
        ["mark"],
        ["phase", "label"],
    ],
)
def test_a_wrong_call(words):
    assert "--help" in profctl(*words, status=2).stderr


def test_each_verb_and_its_refusal(begin):
    begin("pause", "--paused")
    for verb in ("stop", "flush", "dump"):
        assert "start" in profctl(verb, status=1).stderr
    assert profctl("start").stdout == ""
    assert "already running" in profctl("start", status=1).stderr
    profctl("start", "--if-needed")
    profctl("mark", "here")
    profctl("stop", "CPU")
    assert "cpu        available, not running" in profctl("status").stdout
    label = "100% a=b+c \t\n é " + "x" * 1000
    files = profctl("dump", label).stdout.splitlines()
    for suffix in (".heap.pb.gz", ".cpu.prof"):
        assert [file for file in files if file.endswith(suffix) and Path(file).is_file()]
    profctl("dump", "--", "-dash")
    assert labels() == [label, "-dash"]


def test_a_verb_reaches_the_tree_or_one_process(begin):
    root = begin("workers=2 pause", "--paused").pid
    workers = sorted(descendants(root))
    listed = profctl_json("list")["processes"]
    assert [(each["pid"], each["parent"]) for each in listed] == [
        (root, None),
        *((worker, root) for worker in workers),
    ]
    assert f"{workers[0]}    profiled" in profctl("list").stdout

    profctl("start", "--only")
    profctl("start", "-p", workers[0])
    assert running_in() == {root, workers[0]}
    error = profctl("start", status=1).stderr
    assert f"({root})" in error and f"({workers[0]})" in error and f"({workers[1]})" not in error
    assert running_in("-n", "profiled") == {root, *workers}
    profctl("dump", "all")
    assert labels() == ["all"] and len(parts("heap")) == 3


def test_several_trees_are_listed_as_choices(begin):
    shutil.copy(program(), "a-name-longer-than-the-kernels")
    one = begin("pause")
    other = begin("pause", path="./a-name-longer-than-the-kernels", folder="other")
    error = profctl("dump", status=1).stderr
    assert f"-p {one.pid}" in error and f"-p {other.pid}" in error
    assert running_in("-n", "a-name-longer-than-the-kernels") == {other.pid}
    assert running_in("-p", one.process.pid) == {one.pid}
    assert not parts("heap")


def test_trees_that_share_a_recording_are_one(begin):
    environment = preloaded(DIR=Path("rec").resolve(), START="heap")
    pids = {begin("pause", launcher=(), env=environment).pid for _ in range(2)}
    assert running_in() == pids


def test_a_name_cannot_drive_the_terminal(begin):
    shutil.copy(program(), "\x1b[2Jx")
    begin("pause", path="./\x1b[2Jx", folder="\x1b[2Jy")
    for verb in ("list", "status", "dump"):
        assert "\x1b" not in profctl(verb).stdout


def test_a_stopped_process_times_out_and_the_rest_are_served(begin):
    root = begin("workers=2 pause").pid
    worker = descendants(root)[0]
    with stopped(worker):
        done = profctl("dump", "partial", status=1)
        assert f"({worker}): timed out, because it is stopped" in done.stderr
    profctl("status")
    assert len(lines("end")) == 2, "the request must not be carried out later"


def test_verbs_succeed_while_children_come_and_go(begin):
    begin("forking pause", "--heap")
    for _ in range(8):
        for verb in ("dump", "zero", "status", "flush"):
            profctl(verb)
        profctl("stop")
        profctl("start")
    assert len(profctl_json("phases", "rec")["phases"]) >= 8


def test_dead_sockets_are_cleared_away(begin):
    running = begin("pause")
    os.kill(running.pid, signal.SIGKILL)
    running.process.wait()
    assert not is_alive(running.pid)
    assert profctl_json("list") == {"processes": []}
    assert not list(socket_path(running.pid).parent.iterdir())


def test_a_socket_folder_may_have_a_long_path(begin, monkeypatch):
    monkeypatch.setenv("PROFCTL_RUNTIME_DIR", str(Path("long " * 40).resolve()))
    assert begin("pause").pid in running_in()


def test_a_link_to_a_socket_is_not_followed(begin):
    pid = begin("pause").pid
    moved = socket_path(pid).rename(socket_path(pid).with_name("moved"))
    socket_path(pid).symlink_to(moved)
    assert profctl_json("list") == {"processes": []}


def test_a_socket_folder_that_others_can_write_to_is_ignored(begin):
    begin("pause")
    os.chmod(os.environ["PROFCTL_RUNTIME_DIR"], 0o777)
    assert "others can write to it" in profctl("dump", status=1).stderr


@pytest.mark.parametrize(
    "reply, why",
    [(None, "timed out after 0.3 s"), (b"hello\n", "protocol"), (b'{"protocol": 2}\n', "protocol")],
)
def test_an_agent_that_is_silent_or_speaks_otherwise(reply, why):
    def serve():
        with contextlib.suppress(OSError):
            while True:
                connections.append(server.accept()[0])
                if connections[-1].recv(100) and reply:
                    connections[-1].sendall(reply)

    connections = []
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(socket_path(os.getpid())))
        server.listen()
        threading.Thread(target=serve, daemon=True).start()
        timeout = 60 if reply else 0.3
        assert why in profctl("zero", "--only", "--timeout", timeout, status=1).stderr
        server.shutdown(socket.SHUT_RDWR)
    for connection in connections:
        connection.close()


def test_root_reaches_another_users_process_and_leaves_him_his_files(public, begin):
    need_root()
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    launcher = public / "profctl", "run", "-o", public / "rec"
    begin("churn=1 pause", launcher=launcher, path=shutil.copy(program(), public), **user)
    profctl("dump")
    assert {path.stat().st_uid for path in (public / "rec").rglob("*")} == {NOBODY}
    stranger = {**user, "user": NOBODY - 1}
    assert "no profiled process" in run(public / "profctl", "dump", status=1, **stranger).stderr


def drive_one_step(running):
    """A command that lets the program go on to its next pause."""
    descriptors = running.process.stdin.fileno(), running.process.stdout.fileno()
    return ("bash", "-c", "echo >&%d; read <&%d" % descriptors), {"pass_fds": descriptors}


def test_phase_starts_zeroes_runs_and_dumps(begin):
    running = begin("pause churn=10 pause churn=200 pause churn=3000 pause", "--paused")
    command, options = drive_one_step(running)
    profctl("phase", "one", "--", *command, **options)
    running.step()
    profctl("phase", "two", *command, **options)
    assert [costs("allocs", "--phase", label)["churn"] for label in labels()] == [10, 3000]


def test_phase_exits_as_its_command_did(begin):
    running = begin("churn=7 pause")
    profctl("phase", "lost", "--", "no-such-command", status=127)
    profctl("dump", "kept")
    assert costs("allocs", "--phase", "kept")["churn"] == 7
    profctl("phase", "failed", "--", "sh", "-c", "exit 5", status=5)

    command = PROFCTL, "phase", "cut", "--", "sh", "-c", "echo; exec sleep 60"
    with subprocess.Popen(command, stdout=subprocess.PIPE) as phase:
        phase.stdout.readline()
        phase.terminate()
        assert phase.wait(timeout=60) == -signal.SIGTERM
    assert labels() == ["kept", "failed", "cut"]

    end = f"kill -9 {running.pid}; while kill -0 {running.pid}; do sleep 0.01; done 2>&-"
    assert "ended before" in profctl("phase", "gone", "sh", "-c", end, status=1).stderr


def test_a_terminal_gets_one_line_for_a_dump(begin, spawn):
    begin("pause")
    screen, device = pty.openpty()
    assert spawn([PROFCTL, "dump"], stdout=device).wait(timeout=60) == 0
    shown = os.read(screen, 4096).decode()
    os.close(screen), os.close(device)
    assert re.fullmatch(rf"Wrote \d files of 1 process to {os.path.abspath('rec')}\r\n", shown)


def test_more_processes_than_descriptors(spawn):
    script = "for i in $(seq 40); do cat <&3 & done 3<&0; wait"
    tree = spawn(["sh", "-c", script], env=preloaded(DIR="rec", START="heap"), **PIPES)
    wait_until(lambda: profctl("list").stdout.count(" cat ") == 40)
    limited = 'ulimit -n 24 && exec "$0" dump --timeout 20'
    assert run("sh", "-c", limited, PROFCTL).stdout.count(".heap.pb.gz") == 41
    tree.communicate()


def test_a_dump_reads_only_the_new_lines_of_the_index(begin):
    begin("churn=5 pause")
    profctl("dump")
    index = Path("rec/index.jsonl")
    # A client that read this line again would refuse the whole recording.
    index.write_text(index.read_text().replace('"version":1', '"version":9', 1))
    assert profctl("dump").stderr == ""
