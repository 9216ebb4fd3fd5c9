"""One tarball, in each root folder of $ROOTS. Nothing is installed there for it."""

import json
import os
import re
import shutil
import subprocess
import urllib.request
from pathlib import Path

import pytest

from conftest import private_world, spawn  # noqa: F401
from harness import PIPES, PROFCTL, SOURCE, TARGETS, free_port, need, run, wait_until

PLACE = "/tmp/any place"
SPIN_NS = 2 * 250_000_000


class Root:
    """Runs commands with another root folder, whose /tmp is the current folder."""

    def __init__(self, folder):
        self.enter = ["bwrap", "--cap-add", "ALL", "--clearenv", "--die-with-parent"]
        for name in ("bin", "etc", "lib", "lib64", "usr"):
            self.enter += ["--ro-bind-try", Path(folder, name), f"/{name}"]
        self.enter += ["--proc", "/proc", "--dev", "/dev", "--bind", Path.cwd(), "/tmp"]
        self.enter += ["--chdir", "/tmp"]
        self.client = [*self.enter, f"{PLACE}/bin/profctl"]

    def profctl(self, *arguments):
        return run(*self.client, *arguments).stdout

    def totals(self, metric):
        table = json.loads(self.profctl("top", "rec", "--metric", metric, "-n", 0, "--json"))
        return {row["name"]: row["total"] for row in table["rows"]}

    def check_recording(self):
        assert self.totals("allocs")["allocate"] == 2000
        assert self.totals("bytes")["allocate"] == 48000
        assert self.totals("cpu")["spin"] == pytest.approx(SPIN_NS, rel=0.1)


@pytest.fixture(name="root", params=os.environ["ROOTS"].split(":"))
def root_fixture(request):
    shutil.copytree(PROFCTL.parents[1], Path(PLACE).name)
    compiler = SOURCE / "portable" / "sysroot-cc", os.environ["OLDEST_SYSROOT"], "gcc"
    flags = "-O2", "-g", "-D_GNU_SOURCE", "-pthread"
    run(*compiler, *flags, TARGETS / "any_glibc.c", "-o", "app", "-ldl")
    root = Root(request.param)
    print("glibc", run(*root.enter, "./app", input="version\n").stdout.split()[1])
    return root


def test_a_launched_program(root):
    run(*root.client, "run", "--heap", "--cpu", "-o", "rec", "--", "./app", input="work\n")
    root.check_recording()


def test_an_attached_program_and_serve(root, spawn):  # noqa: F811
    program = spawn([*root.enter, "./app"], **PIPES)
    assert program.stdout.readline() == "ready\n"
    pid = Path(f"/proc/{program.pid}/task/{program.pid}/children").read_text().strip()
    # Every bwrap has a mount namespace of its own, so the client joins the program's.
    joined = ["env", "-i", need("nsenter"), "--target", pid, "--mount", "--root", "--wd"]
    root.client = [*joined, root.client[-1]]
    root.profctl("attach", pid, "-o", "rec")
    root.profctl("start", "heap,cpu", "-p", pid)
    print("work", file=program.stdin, flush=True)
    assert program.stdout.readline() == "done\n"
    root.profctl("dump", "work", "-p", pid)
    root.check_recording()

    port = free_port()
    spawn([*root.client, "serve", "-p", pid, "--port", port], stdout=subprocess.DEVNULL)
    assert wait_until(lambda: fetch(f"http://127.0.0.1:{port}/debug/pprof/heap"))[:2] == b"\x1f\x8b"
    root.profctl("detach", "-p", pid)
    program.stdin.close()
    assert program.wait(timeout=60) == 0


def fetch(url):
    try:
        return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).read()
    except OSError:
        return None


def test_each_bundled_package_has_its_licence():
    folder = PROFCTL.parents[1] / "share" / "licenses"
    names = re.findall(r"^([\w-]+) .*conda-forge build", (folder / "README").read_text(), re.M)
    assert {"elfutils", "jansson", "libev-static", "libmicrohttpd", "zlib"} <= set(names)
    for name in [*names, "libiberty"]:
        assert any(file.is_file() for file in (folder / name).iterdir()), name
