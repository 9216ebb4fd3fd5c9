"""Real servers under load, while random verbs arrive. `make soak` runs the long form."""

import contextlib
import os
import random
import time
from pathlib import Path

import pytest

from harness import LONG, need, profctl, profctl_json, run
from public import launcher, public_fixture  # noqa: F401
from servers import FreeRadius, Memcached, Nginx, Postgres, Redis, descendants

pytestmark = pytest.mark.soak
SEED = int(os.environ.get("PROFCTL_SEED", 1))


def send_random_verbs(pid, profilers, count):
    """Checks each verb's outcome against what must be running. Returns the dumps' labels."""
    chance = random.Random(SEED)
    stopped, labels = None, []
    for number in range(count):
        verb = chance.choice(["dump", "dump", "flush", "zero", "status", "toggle", "wrong"])
        if verb == "wrong":
            running = chance.choice([name for name in profilers if name != stopped])
            assert "running" in profctl("start", running, "-p", pid, status=1).stderr
        elif verb == "toggle" and stopped:
            profctl("start", stopped, "-p", pid)
            stopped = None
        elif verb == "toggle":
            stopped = chance.choice(profilers)
            profctl("stop", stopped, "-p", pid)
            if len(profilers) == 1:
                profctl("start", stopped, "-p", pid)
                stopped = None
        elif verb == "dump":
            labels.append(f"verb {number}")
            files = profctl("dump", labels[-1], "-p", pid).stdout.splitlines()
            assert files and all(os.path.exists(file) for file in files)
        else:
            profctl(verb, "-p", pid)
        time.sleep(chance.uniform(0, 0.1 if LONG else 0.02))
    return labels


def profile_files(recording):
    suffixes = (".heap.pb.gz", ".cpu.prof", ".wall.pb.gz", ".callgrind")
    return sorted(file for file in recording.rglob("*") if file.name.endswith(suffixes))


def check_recording(recording, labels, metric):
    """Every dump is a phase, and every file opens; some are tried in their own format's tool."""
    phases = profctl_json("phases", recording)["phases"]
    assert [phase["label"] for phase in phases if phase["label"].startswith("verb")] == labels
    assert sum(phase["totals"].get(metric, 0) for phase in phases) > 0
    # This reads every file, and fails at one that is damaged.
    assert profctl("top", recording, timeout=600).stderr == ""

    files = profile_files(recording)
    for file in random.Random(SEED).sample(files, min(len(files), 40 if LONG else 2)):
        if file.suffix == ".callgrind":
            run(need("callgrind_annotate"), file)
        else:
            run(need("go"), "tool", "pprof", "-raw", "-symbolize=none", file)


@pytest.mark.parametrize("kind", [Nginx, Postgres, Redis, Memcached, FreeRadius])
def test_server_keeps_serving_under_random_verbs(kind, public):
    with kind(public / "server", launcher(public, "--heap", "--wall")) as server:
        with server.under_load():
            labels = send_random_verbs(server.pid, ["heap", "cpu", "wall"], 200 if LONG else 30)
        server.shut_down()
    check_recording(public / "rec", labels, "allocs")


def test_nginx_workers_under_callgrind(public):
    need("valgrind")
    with Nginx(public / "server", launcher(public, "--callgrind", "--paused")) as server:
        profctl("start", "-p", server.pid)
        with server.under_load():
            labels = send_random_verbs(server.pid, ["callgrind"], 200 if LONG else 8)
        profctl("phase", "-p", server.pid, "load", "--", need("wrk"), "-d1", "-t1", server.url)
        server.shut_down()
    check_recording(public / "rec", labels, "Ir")
    top = profctl_json("top", public / "rec", "--phase", "load", "--metric", "Ir", "-n", 0)
    assert any(row["name"].startswith("ngx_http_") and row["self"] for row in top["rows"])


def tree_cpu_time(root):
    """In seconds, with the children that have ended. A child may end in mid-count, so it counts
    until the same processes are there before and after."""
    while True:
        pids = descendants(root)
        with contextlib.suppress(OSError):
            ended = Path(f"/proc/{root}/stat").read_text().rpartition(") ")[2].split()[13:15]
            threads = [
                file
                for pid in (root, *pids)
                for file in Path(f"/proc/{pid}").glob("task/*/schedstat")
            ]
            running = sum(int(file.read_text().split()[0]) for file in threads) / 1e9
            if pids == descendants(root):
                return running + sum(map(int, ended)) / os.sysconf("SC_CLK_TCK")


def test_each_phase_has_the_cpu_time_of_a_server_that_forks_for_each_connection(public):
    kernel = []
    with Postgres(public / "server", launcher(public, "--cpu")) as server:
        for number in range(200 if LONG else 10):
            profctl("zero", "-p", server.pid)
            before = tree_cpu_time(server.pid)
            server.pgbench("-n", "-c2", "-t20", "--connect")
            profctl("dump", number, "-p", server.pid)
            kernel.append(tree_cpu_time(server.pid) - before)
        phases = profctl_json("phases", public / "rec")["phases"][: len(kernel)]
    assert not any(phase["incomplete"] for phase in phases)
    recorded = [(phase["user"] + phase["system"]) / 1e9 for phase in phases]
    ratios = [ours / theirs for ours, theirs in zip(recorded, kernel)]
    print(f"from {min(ratios):.3f} to {max(ratios):.3f} of the kernel's count")
    assert 0.9 <= min(ratios) and max(ratios) <= 1.1, sorted(ratios)


@pytest.mark.parametrize("kind", [Nginx, Postgres, Redis, Memcached, FreeRadius])
def test_server_keeps_serving_while_it_is_searched_for_leaks(kind, public):
    with kind(public / "server", launcher(public, "--heap")) as server:
        with server.under_load():
            for _ in range(20 if LONG else 3):
                profctl("dump", "--find-leaks", "search", "-p", server.pid)
        server.shut_down()
    leaks = profctl_json("leaks", public / "rec", "--phase", "search", "-n", 0)
    lost = [row["stack"] for row in leaks["rows"] if row.get("lost")]
    # PostgreSQL drops its copy of the -D argument.
    assert all(stack[0] == "PostmasterMain" for stack in lost), lost
    # memcached has threads and has changed its user, so it can't be stopped.
    assert ("could not be searched" in str(leaks["notes"])) <= (kind is Memcached)


@pytest.mark.parametrize("kind, pool", [(Nginx, "nginx"), (Postgres, "postgresql")])
def test_server_keeps_serving_with_its_pool_counted(kind, pool, public):
    with kind(public / "server", launcher(public, "--heap", "--pool", pool)) as server:
        with server.under_load():
            labels = send_random_verbs(server.pid, ["heap"], 200 if LONG else 10)
        server.shut_down()
    check_recording(public / "rec", labels, "pool-allocs")
