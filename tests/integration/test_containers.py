"""Containers, profiled from the host: by attach, and with a preloaded agent."""

import json
import os
import re
import shutil
import signal
import subprocess
import urllib.request
from pathlib import Path

import pytest

from containers import WITH_PROC, contain_fixture, contents, filter_like_dockers  # noqa: F401
from containers import make_root
from harness import AGENT, LONG, PIPES, PROFCTL, costs, free_port, need, profctl
from harness import profctl_json, run, target, wait_until
from public import public_fixture  # noqa: F401
from servers import UNPRIVILEGED, Nginx, descendants
from stepper import need_root
from test_attach import KNOWN_COUNTS, counter, plugin, states


def counting(contain, **settings):
    container = contain(counter(), files=[plugin()], **settings)
    assert container.line() == "ready"
    return container


def listed():
    return [process["pid"] for process in profctl_json("list")["processes"]]


def has_known_counts(folder, phase):
    return KNOWN_COUNTS.items() <= costs("allocs", "--phase", phase, folder=folder).items()


@pytest.mark.parametrize(
    "options, identity",
    [((), {}), (WITH_PROC, {}), ((*WITH_PROC, "--uid", 0), UNPRIVILEGED)],
    ids=["no-proc", "root", "rootless"],
)
def test_attach_counts_exactly_and_leaves_nothing(options, identity, contain):
    container = counting(contain, options=options, rules=filter_like_dockers(), **identity)
    mounts = Path(f"/proc/{container.pid}/mountinfo")
    before = contents(container.root), mounts.read_text(), container.descriptors()
    for label in ("first", "second"):
        assert os.path.abspath("rec") in profctl("attach", container.pid, "-o", "rec").stderr
        assert listed() == [container.pid]
        profctl("start", "heap", "-p", container.pid)
        assert container.ask("work") == "done"
        files = profctl("dump", label).stdout.splitlines()
        assert files and all(map(os.path.isfile, files))
        profctl("detach", "-p", container.pid)
        assert listed() == []
    wait_until(lambda: container.descriptors() == before[2])
    assert (contents(container.root), mounts.read_text()) == before[:2]
    assert container.finishes_well()
    shutil.rmtree(container.root)
    assert has_known_counts("rec", "first")
    assert costs("allocs", "--phase", "second")["direct"] == 1000


def test_the_last_phase_has_names_after_the_container_has_gone(contain):
    container = counting(contain, options=WITH_PROC)
    profctl("attach", container.pid, "-o", "rec")
    profctl("start", "heap")
    container.ask("work")
    assert container.finishes_well()
    shutil.rmtree(container.root)
    assert costs("allocs", "--phase", "exit")["direct"] == 1000


def test_two_containers_whose_programs_are_pid_1_share_a_recording(contain):
    both = [counting(contain, options=WITH_PROC) for _ in range(2)]
    for container in both:
        profctl("attach", container.pid, "-o", "rec")
    profctl("start", "heap")
    assert [container.ask("work") for container in both] == ["done"] * 2
    profctl("dump", "work")
    (phase,) = profctl_json("phases", "rec")["phases"]
    assert phase["processes"] == 2 and costs("allocs", "--pid", both[1].pid)["direct"] == 1000
    assert costs("allocs")["direct"] == 2000 and costs("live")["through_pointer"] == 8000


def test_cpu_time_is_sampled_without_proc(contain):
    container = contain(states(), "arithmetic")
    assert container.line() == "ready"
    profctl("attach", container.pid, "-o", "rec")
    profctl("start", "cpu")

    def has_samples():
        profctl("dump")
        return costs("samples", column="total")["main"] > 0

    wait_until(has_samples)


def test_workers_that_drop_root_after_the_attach(public, as_root):
    with Nginx(public / "server", [need("unshare"), "--mount", "setsid", "--fork"]) as server:
        wait_until(lambda: len(descendants(server.pid)) == 2)
        first = set(descendants(server.pid))
        profctl("attach", server.pid, "-o", "rec")
        profctl("start", "heap")
        os.kill(server.pid, signal.SIGHUP)
        wait_until(lambda: not first & set(descendants(server.pid)) and len(listed()) == 3)
        profctl("zero")
        server.load()
        profctl("dump", "load")
        by_worker = [f"--pid={worker}" for worker in descendants(server.pid)]
        assert sum(costs("allocs", "--phase", "load", *by_worker).values()) > 100
        # nginx has written a title over its arguments.
        assert {file.name.split(".")[0] for file in Path("rec").rglob("*.pb.gz")} == {"nginx"}
        server.shut_down()


@pytest.mark.parametrize("kind", ["--mount", "--uts"], ids=["container", "host"])
def test_workers_that_exit_join_the_next_phase_of_an_attached_tree(kind, public, as_root):
    with Nginx(public / "server", [need("unshare"), kind, "setsid", "--fork"]) as server:
        wait_until(lambda: len(descendants(server.pid)) == 2)
        first = set(descendants(server.pid))
        profctl("attach", "--tree", server.pid, "-o", public / "rec")
        profctl("start", "heap")
        server.load()
        os.kill(server.pid, signal.SIGHUP)
        wait_until(lambda: not first & set(descendants(server.pid)))
        profctl("dump", "load")
        words = "--phase", "load", *(f"--pid={worker}" for worker in first)
        assert sum(costs("allocs", *words, folder=public / "rec").values()) > 100
        server.shut_down()


def test_a_user_attaches_to_a_container_of_their_own(contain, public):
    container = counting(contain, options=WITH_PROC, **UNPRIVILEGED)

    def client(*words):
        return run(public / "profctl", *words, cwd=public, **UNPRIVILEGED)

    client("attach", container.pid, "-o", "rec")
    client("start", "heap")
    container.ask("work")
    client("dump", "work")
    client("detach")
    assert container.finishes_well()
    shutil.rmtree(container.root)
    assert has_known_counts(public / "rec", "work")


def test_what_the_container_holds_leads_nowhere_else(contain):
    container = counting(contain)
    Path("rec").mkdir()
    Path("rec/notes.txt").touch()
    own = container.descriptors()
    profctl("attach", container.pid, "-o", "rec")
    profctl("start", "heap")
    profctl("dump")
    held = set(container.descriptors()) - set(own)
    tops = {os.stat(f"{path}/../../..").st_ino for path in held if path.is_dir()}
    assert tops == {next(Path("rec").glob("user-*")).stat().st_ino}
    assert not [path for path in held if path.is_file() and os.readlink(path).startswith("/")]
    maps = Path(f"/proc/{container.pid}/maps").read_text()
    addresses = re.search(rf"^0*(\w+)-0*(\w+) .* /memfd:{AGENT.name}", maps, re.M).groups()
    with pytest.raises(PermissionError):
        with open(f"/proc/{container.pid}/map_files/{'-'.join(addresses)}", "r+b", 0) as copy:
            copy.write(b"x")


def test_a_tree_with_watch_and_serve(contain, spawn):
    container = contain(target("container_tree.c"), options=WITH_PROC)
    assert container.line() == "ready"
    profctl("attach", "--tree", container.pid, "-o", "rec")
    profctl("start", "heap", "-n", "container_tree")
    assert container.ask("fork") == "forked"
    wait_until(lambda: len(listed()) == 3)
    assert sorted(listed()) == sorted([container.pid, *descendants(container.pid)])
    assert container.ask("work") == "done"

    look = json.loads(profctl("watch", "-p", container.pid, "--count", 1, "--json").stdout)
    assert {row["name"]: row["live"] for row in look["rows"]}["hold_blocks"] == 3 * 100 * 64
    server = spawn([PROFCTL, "serve", "-p", container.pid, "--port", 0], **PIPES)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    Path("served").write_bytes(opener.open(server.stdout.readline().strip() + "heap").read())
    assert costs("inuse_space", folder="served")["hold_blocks"] == 3 * 100 * 64
    profctl("dump", "work", "-p", container.pid)
    assert costs("allocs")["hold_blocks"] == 300
    profctl("detach", "-p", container.pid)
    assert listed() == [] and container.finishes_well()


@pytest.mark.parametrize("kinds", ["--mount", "--pid", "--net", "--user --map-root-user --mount"])
def test_attach_across_single_namespaces(kinds, spawn):
    need_root()
    outer = spawn([need("unshare"), *kinds.split(), "--kill-child", counter()], **PIPES)
    assert outer.stdout.readline() == "ready\n"
    profctl("attach", *descendants(outer.pid), "-o", "rec")
    profctl("start", "heap")
    assert outer.communicate("work\n", timeout=60)[0] == "done\n" and outer.returncode == 0
    assert costs("allocs", "--phase", "exit")["direct"] == 1000


def test_a_chroot_that_runs_as_another_user_keeps_its_names(public, spawn, as_root):
    program = make_root(public / "root", counter(), plugin())
    jail = need("chroot"), "--userspec=1234:1234", public / "root", program
    outer = spawn([need("unshare"), "--mount", "--net", "--pid", "--kill-child", *jail], **PIPES)
    assert outer.stdout.readline() == "ready\n"
    profctl("attach", *descendants(outer.pid), "-o", "rec")
    profctl("start", "heap")
    assert outer.communicate("work\n", timeout=60)[0] == "done\n"
    shutil.rmtree(public / "root")
    assert has_known_counts("rec", "exit")


def preloading(shared, **settings):
    """bubblewrap's options for one mounted folder and the variables."""
    shared.mkdir(exist_ok=True)
    if not (shared / AGENT.name).exists():
        shutil.copy(AGENT, shared)
    variables = {f"PROFCTL_{name}": value for name, value in settings.items()}
    variables["LD_PRELOAD"] = f"/shared/{AGENT.name}"
    words = [word for pair in variables.items() for word in ("--setenv", *pair)]
    return *WITH_PROC, "--bind", shared, "/shared", *words


@pytest.mark.parametrize("sockets", ["read-only root", "own /tmp", "shared folder"])
def test_two_launched_containers_are_found_and_driven(sockets, contain, public, monkeypatch):
    shared = public / "my shared"
    options = ()
    if sockets == "shared folder":
        monkeypatch.setenv("PROFCTL_RUNTIME_DIR", str(shared / "run"))
        options = "--setenv", "PROFCTL_RUNTIME_DIR", "/shared/run"
    elif sockets == "own /tmp":
        options = "--tmpfs", "/tmp", "--dir", public
    both = [
        contain(target("container_tree.c"), options=(*preloading(shared, DIR=folder), *options))
        for folder in ("/shared/one", "/shared/two")
    ]
    assert [container.line() for container in both] == ["ready"] * 2
    wait_until(lambda: len(listed()) == 4)
    for rounds, (container, name) in enumerate(zip(both, ["one", "two"]), 1):
        status = profctl_json("status", "-p", container.pid)["processes"][0]
        assert (status["pid"], status["dir"]) == (container.pid, str(shared / name))
        profctl("start", "heap", "-p", container.pid)
        for _ in range(rounds):
            container.ask("work")
        files = profctl("dump", "-p", container.pid).stdout.splitlines()
        assert {Path(file).parent for file in files} == {shared / name}
        assert container.finishes_well()
        shutil.rmtree(container.root)
        assert costs("allocs", folder=shared / name)["hold_blocks"] == 200 * rounds


def reply_to_a_stranger(pid):
    """What the abstract address of the process says to a user whom its namespace doesn't map."""
    own = {os.readlink(path) for path in Path(f"/proc/{pid}/fd").iterdir()}
    listeners = re.findall(r" (\d+) @(profctl:.*)", Path(f"/proc/{pid}/net/unix").read_text())
    (name,) = {name for inode, name in listeners if f"socket:[{inode}]" in own}
    script = (
        "import socket, sys; s = socket.socket(socket.AF_UNIX); s.connect(chr(0) + sys.argv[1]);"
        "s.settimeout(20); print(s.makefile().readline())"
    )
    return run("/usr/bin/python3", "-c", script, name, cwd="/", user=4321).stdout


AS_NOBODY_ON_OUR_NETWORK = "--share-net", "--uid", 65534


def test_user_65534_of_a_namespace_obeys_no_user_from_outside(contain, public):
    options = *preloading(public / "shared", DIR="/shared/rec"), *AS_NOBODY_ON_OUR_NETWORK
    container = counting(contain, options=options)
    assert "may ask" in reply_to_a_stranger(container.pid)
    assert container.finishes_well()


def test_attach_refuses_a_program_that_would_obey_nobody(contain):
    container = counting(contain, options=AS_NOBODY_ON_OUR_NETWORK)
    done = profctl("attach", container.pid, "-o", "rec", status=1)
    assert "can't tell you from other users" in done.stderr and not os.path.exists("rec")
    assert container.finishes_well()


def test_user_65534_obeys_the_root_of_its_namespace(public, spawn, as_root):
    program = shutil.copy(states(), public)
    become = f"{need('setpriv')} --reuid 65534 --regid 65534 --clear-groups {program} read"
    script = "echo unshared; read mapped; exec " + become
    # Without --keep-caps, the exec of a shell that has no id yet would drop them.
    words = need("unshare"), "--user", "--mount", "--keep-caps", "sh", "-c", script
    process = spawn(words, cwd=public, **PIPES)
    assert process.stdout.readline() == "unshared\n"
    for kind in ("uid", "gid"):
        Path(f"/proc/{process.pid}/{kind}_map").write_text("0 100000 65536")
    print(file=process.stdin, flush=True)
    assert process.stdout.readline() == "ready\n"
    profctl("attach", process.pid, "-o", "rec")
    assert "may ask" in reply_to_a_stranger(process.pid)
    profctl("detach", "-p", process.pid)


def test_the_root_of_a_running_container_is_a_sysroot(contain, public):
    options = preloading(public / "shared", DIR="/shared/rec", START="heap", DUMP_EVERY="50ms")
    container = contain(target("container_tree.c"), options=options)
    assert container.line() == "ready" and container.ask("work") == "done"
    app = container.root / "app"
    app.rename(container.root / "moved")
    app.symlink_to("/moved")

    def named():
        words = "top", public / "shared" / "rec", "--metric", "allocs"
        return profctl(*words, "--sysroot", f"/proc/{container.pid}/root", status=None).stdout

    wait_until(lambda: "hold_blocks" in named())


def leading(metric, folder, count):
    return {name for name, _ in costs(metric, folder=folder).most_common(count)}


def test_redis_under_load_in_three_containers_at_once(contain, spawn):
    port, requests = free_port(), 200000 if LONG else 4000
    redis = need("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", ""
    settings = {"options": (*WITH_PROC, "--clearenv"), "rules": filter_like_dockers()}
    containers = [contain(*redis, **settings, **user) for user in ({}, {}, UNPRIVILEGED)]
    outside = spawn(redis, **PIPES)
    pids = [outside.pid, *(container.pid for container in containers)]
    for process in [outside, *(container.process for container in containers)]:
        assert any("Ready to accept" in line for line in process.stdout)

    def in_network(pid, *command):
        return [need("nsenter"), "--net", "--target", pid, *command]

    def benchmark(pid, *options):
        return in_network(pid, need("redis-benchmark"), "-p", port, "-c", 8, "--csv", *options)

    pings = [
        spawn(in_network(pid, "redis-cli", "-p", port, "-r", -1, "-i", 0.002, "ping"), **PIPES)
        for pid in pids
    ]
    for pid in pids:
        profctl("attach", pid, "-o", pid)
    for test in ("set", "lpush"):
        phases = [
            spawn(
                [PROFCTL, "phase", "-p", pid, test, "--"]
                + benchmark(pid, "-t", test, "-r", 10000, "-n", requests),
                stderr=subprocess.PIPE,
                **PIPES,
            )
            for pid in pids
        ]
        assert [phase.communicate(timeout=600)[1] for phase in phases] == [""] * 4
        assert [phase.returncode for phase in phases] == [0] * 4
    for pid, ping in zip(pids, pings):
        profctl("detach", "-p", pid)
        assert ping.poll() is None
        ping.send_signal(signal.SIGTERM)
        assert set(ping.communicate()[0].split()[:-1]) <= {"PONG"}
        stats = run(*in_network(pid, "redis-cli", "-p", port, "info", "everything")).stdout
        assert "total_error_replies:0" in stats and f"cmdstat_lpush:calls={requests}," in stats
    for container in containers:
        container.end()
        shutil.rmtree(container.root)
        labels = [phase["label"] for phase in profctl_json("phases", container.pid)["phases"]]
        assert labels[:2] == ["set", "lpush"]
        assert leading("allocs", container.pid, 2) <= leading("allocs", outside.pid, 4)
        assert sum(costs("cpu", folder=container.pid).values()) > 0
        if LONG:
            assert leading("cpu", container.pid, 2) <= leading("cpu", outside.pid, 3)
