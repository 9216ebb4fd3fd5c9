"""The line protocol, the verbs' rules, and clients that misbehave."""

import gzip
import json
import os
import random
import re
import shutil
import socket
import sys
from pathlib import Path
from urllib.parse import quote

import pytest

import harness
import stepper
from stepper import NOBODY, allocs, ask, connect, ends, running
from stepper import launch_fixture  # noqa: F401


@pytest.fixture
def pid(launch):
    target = launch("world", "alloc=500 pause")
    yield target.paused()
    target.finish()


def resident_kb(pid):
    return int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def test_socat_can_drive_it(pid):
    text = "\ufeffSTATUS\r\n\r\n  dump   label=a%20b \r\nflush profilers=Heap"
    address = f"UNIX-CONNECT:{stepper.socket_path(pid)}"
    done = harness.run(harness.need("socat"), "-t", "60", "-", address, input=text)
    replies = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(r["protocol"], r["pid"], r["ok"]) for r in replies] == [(1, pid, True)] * 3
    assert all(Path(file).is_file() for reply in replies for file in reply["files"])
    assert ends() == [("dump", "a b")]


def test_the_verbs_keep_their_rules(launch):
    target = launch("world", "pause alloc=100 pause alloc=2000 pause alloc=30000 pause", START=None)

    def step():
        target.resume()
        target.paused()

    pid = target.paused()
    for verb in "stop", "flush", "mark label=x":
        ask(pid, verb, code="not-running")
    ask(pid, "dump", code="nothing")
    ask(pid, "detach", code="unavailable")
    assert "valgrind" in ask(pid, "start profilers=heap,callgrind", code="unavailable")["error"]
    assert not running(pid)
    ask(pid, "start profilers=heap")
    ask(pid, "start", code="running")
    ask(pid, "start if-needed=1")
    ask(pid, "stop profilers=cpu", code="not-running")
    step()
    ask(pid, "zero")
    step()
    ask(pid, "stop")
    step()
    ask(pid, "dump")
    ask(pid, "dump", code="nothing")
    ask(pid, "start")
    assert running(pid) == {"heap"} and allocs() == [2000]
    target.finish()


def test_paused_profilers_are_what_start_takes(launch):
    target = launch("world", "pause", START=None, SELECT="cpu")
    assert not running(target.paused())
    ask(target.pid, "start")
    assert running(target.pid) == {"cpu"}
    target.finish()


@pytest.mark.parametrize(
    "label",
    ['"\\\n\t\x1b[2J</script>%41 =', "é漢🙂", "\n" * 1024],
    ids=["markup", "unicode", "longest"],
)
def test_a_label_is_any_text(pid, label):
    ask(pid, f"dump label={quote(label)}")
    assert ends() == [("dump", label)]


def test_bad_requests_are_refused_with_the_cause(pid):
    causes = {
        "frobnicate": "no verb",
        "dump lable=x": 'no option "lable"',
        "dump load complete": "key=value",
        "dump label=a label=b": "twice",
        "dump label=%zz": "hex digits",
        "dump label=a%00b": "hex digits",
        "dump label=%ff": "UTF-8",
        "dump label=" + "x" * 1025: "1024 bytes",
        "stop profilers=hep": 'no profiler "hep"',
        "start dir=relative": "absolute",
        "peek profilers=callgrind": "heap, cpu",
        "status\0": "byte 7",
    }
    for line, cause in causes.items():
        assert cause in ask(pid, line, code="bad-request")["error"]
    assert ends() == [] and running(pid) == {"heap", "cpu"}


def test_every_mangled_request_gets_one_line_of_json(pid):
    chance = random.Random(3)
    seeds = [b"status", b"mark label=a%20b", b"zero phase=1", b"start profilers=heap heap=4K hz=9"]
    with connect(pid) as connection:
        replies = connection.makefile("rb")
        for _ in range(1500):
            line = bytearray(chance.choice(seeds))
            for _ in range(chance.randrange(4)):
                at = chance.randrange(1, len(line) + 1)
                line[at : at + chance.randrange(3)] = chance.randbytes(chance.randrange(3))
            connection.sendall(line.replace(b"\n", b"%") + b"\n")
            reply = json.loads(replies.readline().decode())
            assert reply["ok"] or reply["code"] in ("bad-request", "running")
    assert running(pid) == {"heap", "cpu"}


def test_requests_cannot_write_outside_the_recording(pid):
    ask(pid, "stop profilers=cpu")
    for name in "../out", "/tmp/out", "..", "", "index.jsonl", "symbols", "user-0", "a\nb":
        ask(pid, f"start profilers=cpu file={quote(name, safe='')}", code="bad-request")
    ask(pid, f"start profilers=cpu dir={os.getcwd()}/other")
    ask(pid, "dump label=../../out")
    assert os.listdir() == ["rec"]


def test_a_chosen_name_overwrites_nothing(pid):
    ask(pid, "stop profilers=cpu")
    ask(pid, "zero")
    ask(pid, "start profilers=cpu file=mine.prof")
    for verb in "flush", "dump":
        assert str(Path("rec/mine.prof").resolve()) in ask(pid, verb)["files"]
    first = os.stat("rec/mine.prof")
    assert any(file.endswith(".cpu.prof") for file in ask(pid, "dump")["files"])
    assert os.stat("rec/mine.prof") == first and not list(Path("rec").glob(".*"))


def test_peek_hands_over_a_profile_and_leaves_no_trace(pid):
    with connect(pid) as connection:
        connection.sendall(b"peek profilers=heap\n")
        line, descriptors, _, _ = socket.recv_fds(connection, 1 << 20, 8)
    (part,), (descriptor,) = json.loads(line)["parts"], descriptors
    with open(descriptor, "rb") as file:
        assert b"allocs" in gzip.decompress(file.read())
    assert part["totals"]["allocs"] // 100 == 5 and stepper.lines("part") == []
    ask(pid, "dump")
    assert allocs() == [500]


def test_an_oversized_request_is_refused_at_once(pid):
    with connect(pid) as connection:
        connection.sendall(b"x" * 16384)
        assert "too long" in json.loads(connection.makefile("rb").readline())["error"]
    ask(pid, "status")


def test_stalled_and_deaf_clients_neither_block_others_nor_grow_memory(pid):
    ask(pid, "status")
    before, descriptors = resident_kb(pid), len(os.listdir(f"/proc/{pid}/fd"))
    clients = [connect(pid) for _ in range(200)]
    ask(pid, "status")
    for client in clients[-20:-3]:
        client.sendall(b"dump label=" + b"x" * 16000)
    for client in clients[-3:]:
        client.setblocking(False)
        client.send(b"status\n" * 100000)
    ask(pid, "dump")
    assert "too many clients" in clients[0].makefile().readline()
    assert resident_kb(pid) - before < 3072
    assert len(os.listdir(f"/proc/{pid}/fd")) <= descriptors + 32 + 8
    for client in clients:
        client.close()


def test_another_user_is_refused_even_if_the_modes_let_him_in(pid):
    stepper.need_root()
    path = stepper.socket_path(pid)
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    path.parent.chmod(0o711)
    path.chmod(0o666)
    script = (
        f"import os, socket; s = socket.socket(socket.AF_UNIX); os.setuid({NOBODY});"
        f"s.connect('{path}'); print(s.makefile().readline())"
    )
    assert "own user" in json.loads(harness.run(sys.executable, "-c", script).stdout)["error"]


@pytest.mark.parametrize("fault", ["others may write", "is a link"])
def test_an_unsafe_socket_folder_is_not_used(fault):
    os.mkdir("real", 0o700)
    if fault == "is a link":
        os.symlink("real", "sockets")
    else:
        os.rename("real", "sockets")
        os.chmod("sockets", 0o777)
    done = harness.run("ls", "sockets/", env=stepper.environment(RUNTIME_DIR="sockets"))
    assert done.stdout == "" and fault in done.stderr
    assert ends() == [("exit", "exit")]


def test_another_users_socket_folder_is_not_used():
    stepper.need_root()
    for name in "sockets", "sockets-0":
        os.mkdir(name, 0o700)
        shutil.chown(name, NOBODY)
    done = harness.run("find", "-type", "s", env=stepper.environment(RUNTIME_DIR="sockets"))
    assert done.stdout == "" and "belongs to another user" in done.stderr


def test_a_socket_folder_may_have_a_long_path():
    folder = Path("s" * 150).resolve()
    done = harness.run("ls", folder, env=stepper.environment(RUNTIME_DIR=folder, START=None))
    assert re.fullmatch(r"\d+\.sock\n", done.stdout) and done.stderr == ""
