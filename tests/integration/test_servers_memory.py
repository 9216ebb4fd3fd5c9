"""Lost blocks and pools in real servers, against valgrind. `make soak` runs the long form."""

import collections
import re
import shutil
import time
import urllib.request
from pathlib import Path

import pytest

from harness import LONG, PROFCTL, costs, need, profctl, profctl_json, run
from public import launcher, public_fixture  # noqa: F401
from servers import UNPRIVILEGED, FreeRadius, Memcached, Nginx, Postgres, Redis

pytestmark = pytest.mark.soak
long_only = pytest.mark.skipif(not LONG, reason="it takes long; run make soak")
CALLGRIND = ("--tool=callgrind", "--compress-strings=no", "--separate-recs=1")


class PlainMemcached(Memcached):
    """Threads can't be stopped after a change of user, so it starts without root."""

    identity = UNPRIVILEGED


def behind(kind, before, after=()):
    class Wrapped(kind):
        def configure(self):
            return *before, *super().configure(), *after

    return Wrapped


def lost_by_memcheck(kind, folder):
    """The bytes of each record, and the functions in its stack."""
    options = ("--leak-check=full", "--show-leak-kinds=definite,indirect", "--num-callers=40")
    quicker = ("--undef-value-errors=no", "--fair-sched=yes", "--vgdb=no")
    # memcached insists on this limit, which valgrind lets no program change.
    limit = (need("prlimit"), "--nofile=1024:4096")
    log = f"--log-file={folder.parent}/memcheck.%p"
    memcheck = (*limit, need("valgrind"), *options, *quicker, log)
    with behind(kind, memcheck)(folder) as server:
        server.load()
        server.shut_down()
    report = "".join(file.read_text() for file in folder.parent.glob("memcheck.*"))
    assert "HEAP SUMMARY" in report
    records = re.findall(
        r"== ([\d,]+) .* lost in loss record.*\n((?:.* (?:at|by) 0x.*\n)+)", report
    )
    return [
        (int(size.replace(",", "")), set(re.findall(r"0x\w+: _*(\w+)", stack)))
        for size, stack in records
    ]


@long_only
@pytest.mark.parametrize("kind", [Nginx, Postgres, Redis, PlainMemcached, FreeRadius])
def test_nothing_is_called_lost_that_memcheck_does_not_find(kind, public):
    with kind(public / "server", launcher(public, "--heap", "--find-leaks")) as server:
        with server.under_load():
            for number in range(5):
                time.sleep(0.3)
                profctl("dump", number, "-p", server.pid)
        server.shut_down()
    has_pool = "has a pool" in profctl("top", public / "rec", "--metric", "allocs").stdout
    assert has_pool or kind not in (Nginx, Postgres)
    (public / "checked").mkdir()
    (public / "checked").chmod(0o1777)
    records = lost_by_memcheck(kind, public / "checked")
    print(f"memcheck: {sum(size for size, _ in records)} bytes")
    for phase in [*range(5), "exit"]:
        leaks = profctl_json("leaks", public / "rec", "--phase", phase, "-n", 0, "--raw-frames")
        assert "could not be searched" not in str(leaks["notes"])
        lost = [row for row in leaks["rows"] if row.get("lost")]
        print(f"{phase}: {sum(row['lost'] for row in lost)} bytes")
        for row in lost:
            named = {name.lstrip("_") for name in row["stack"][:3] if "+0x" not in name}
            assert any(named <= functions for _, functions in records), (named, records)


def callers_by_callgrind(path, function):
    calls, caller, callee = collections.Counter(), None, None
    for key, value in re.findall(r"^(fn|cfn|calls)=(\S+)", Path(path).read_text(), re.M):
        if key == "fn":
            caller = value
        elif key == "cfn":
            callee = value
        elif callee == function:
            calls[caller] += int(value)
    return calls


def check_against_callgrind(public, program, function):
    theirs = callers_by_callgrind(public / "callgrind.out", function)
    ours = costs("pool-allocs", "--raw-frames", "--no-inlines", folder=public / "rec")
    assert ours.total() == theirs.total() > 1000
    for caller, calls in [each for each in theirs.most_common() if "0x" not in each[0]][:6]:
        # A caller that ends by jumping to the function is on no stack.
        assert ours[caller] == calls or re.search(
            rf"jmp .*<{function}[@>]", run("objdump", f"--disassemble={caller}", program).stdout
        )


def counters(public, pool):
    return (
        (public / "profctl", "run", "--heap", "--pool", pool, "-o", public / "rec", "--"),
        (need("valgrind"), *CALLGRIND, f"--callgrind-out-file={public}/callgrind.out"),
    )


def test_calls_of_ngx_palloc_equal_callgrinds(public):
    for counter in counters(public, "ngx_palloc:2"):
        alone = ("-g", "daemon off; master_process off;")
        (public / "server" / "pid").unlink(missing_ok=True)
        with behind(Nginx, counter, alone)(public / "server") as server:
            for _ in range(200):
                urllib.request.build_opener(urllib.request.ProxyHandler({})).open(server.url).read()
            server.shut_down()
    check_against_callgrind(public, need("nginx"), "ngx_palloc")


@long_only
def test_calls_of_palloc_equal_callgrinds(public):
    with Postgres(public / "server") as server:
        server.shut_down()
    work = "".join(
        f"update pgbench_accounts set abalance = abalance + 1 where aid = {key};\n"
        f"select abalance from pgbench_accounts where aid = {key};\n"
        for key in range(1, 500)
    )
    for counter in counters(public, "palloc:1"):
        run("cp", "-a", public / "server" / "data", public / "copy")
        alone = (server.bin / "postgres", "--single", "-D", public / "copy", "postgres")
        run(*counter, *alone, input=work, cwd=public, timeout=600, **UNPRIVILEGED)
        shutil.rmtree(public / "copy")
    check_against_callgrind(public, server.bin / "postgres", "palloc")


@pytest.mark.usefixtures("as_root")
@pytest.mark.parametrize(
    "kind, pool", [(Nginx, "nginx"), pytest.param(Postgres, "postgresql", marks=long_only)]
)
def test_server_keeps_serving_while_its_pool_is_patched_and_restored(kind, pool, public):
    client, recording = public / PROFCTL.name, public / "rec"
    with kind(public / "server") as server:
        with server.under_load():
            for _ in range(50 if LONG else 2):
                run(client, "attach", "--tree", server.pid, "--pool", pool, "-o", recording)
                run(client, "start", "heap", "-p", server.pid)
                time.sleep(0.2)
                run(client, "detach", "-p", server.pid)
        server.shut_down()
    assert costs("pool-allocs", folder=recording).total() > 0
