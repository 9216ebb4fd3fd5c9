"""Real programs of many runtimes, in every mode: each behaves as it does alone, and its profile is
right or says why not. Only `make soak` collects this file; `contrib/setup soak` has its packages.
"""

import dataclasses
import os
import re
import resource
import shutil
import sys
from pathlib import Path

import pytest

from harness import PROFCTL, TARGETS, costs, need, preloaded, profctl_json, run
from public import public_fixture  # noqa: F401

pytestmark = pytest.mark.soak

MODES = {"exact": ["--heap"], "sampled": ["--heap=sampled"], "cpu": ["--cpu"], "default": []}
SAMPLING_GAP = 512 << 10
BUFFERS = 32_000_000  # what most of the programs in tests/targets/breadth ask of malloc, at least


@dataclasses.dataclass
class Program:
    command: str
    build: str = ""
    status: int = 0
    allocates: int = BUFFERS  # a lower bound
    churns: int = 0  # the exact number of allocations in the function "churn"
    excuse: str = ""  # what `run` must say, since it can't see the heap
    loses: str = ""  # the cause for which the recording must call itself incomplete
    orphans: bool = False  # whether it leaves children behind, whose time getrusage() lacks


def native(compiler, argument="", **known):
    build = f"{compiler} -O1 -g -pthread -Wl,-z,now native.c -o native"
    return Program(f"./native {argument}", build, **known)


def rust(argument, status, **known):
    build = "rustc -O -g --edition=2021 work.rs"
    return Program(f"./work {argument}", build, status, churns=4000, **known)


CHROMIUM = f"""chromium --headless --disable-gpu --disable-quic --no-first-run --disable-sync
    --disable-background-networking --disable-component-update --user-data-dir=scratch
    {"--no-sandbox" if os.geteuid() == 0 else ""}
    --dump-dom data:text/html,<script>document.write(6*7)</script>"""
COMPILED_IN = "has an allocator compiled in"
QUERY = "select count(distinct hex(value * value)) from generate_series(1, 200000);"

PROGRAMS = {
    "coroutine": native("gcc", "coroutine", churns=5000),
    "abort": native("gcc", "abort", status=-6, churns=4000, loses="crashed"),
    "gprof": native("gcc -pg", churns=4000),
    "gcc-asan": native("gcc -fsanitize=address", churns=4000),
    "gcc-tsan": native("gcc -fsanitize=thread", churns=4000),
    "clang-asan": native("clang -fsanitize=address", excuse=COMPILED_IN),
    "clang-tsan": native("clang -fsanitize=thread", excuse=COMPILED_IN),
    "clang-msan": native("clang -fsanitize=memory", excuse=COMPILED_IN),
    "gcc-openmp": Program("./a.out", "gcc -O1 -g -fopenmp openmp.c"),
    "clang-openmp": Program("./a.out", "clang -O1 -g -fopenmp openmp.c"),
    "rust": rust("", 0),
    "rust-panic": rust("panic", 101),
    "rust-overflow": rust("overflow", -6, loses="crashed"),
    "go": Program("./work", "go build work.go", allocates=8192, loses="killed"),
    "java": Program("java Work", "javac Work.java"),
    "mono": Program("mono Work.exe", "mcs Work.cs"),
    "node": Program("node work.js"),
    "erlang": Program("escript work.escript", allocates=100_000),
    "ruby": Program("ruby work.rb"),
    "php": Program("php work.php", status=255, allocates=1_000_000),
    "perl": Program("perl work.pl"),
    "python": Program(f"{sys.executable} work.py"),
    "lua": Program("lua5.4 work.lua"),
    "luajit": Program("luajit work.lua", allocates=4000),
    "guile": Program("guile --no-auto-compile work.scm", allocates=100_000),
    "sbcl": Program("sbcl --noinform --non-interactive --load work.lisp", allocates=10_000),
    "haskell": Program("shellcheck script.sh", allocates=50_000),
    "sqlite": Program("sqlite3 -init query.sql :memory: .quit", allocates=1_000_000),
    "bash": Program("bash script.sh"),
    "xz": Program("xz -1 -T3 --block-size=500K -c numbers", allocates=8_000_000),
    "ripgrep": Program(r"rg -j3 -c (\d+7){2}\d+\b numbers numbers numbers", allocates=100_000),
    "gcc": Program("gcc -O2 -S native.c openmp.c", allocates=1_000_000),
    "chromium": Program(CHROMIUM, excuse=COMPILED_IN, loses="any", orphans=True),
}

SCRIPT = """#!/bin/bash
trap 'echo signal' USR1
kill -USR1 $$
for size in 10M 11M 12M; do
    head -c "$size" /dev/zero | dd bs="$size" iflag=fullblock status=none | sha256sum
done
yes | head -n 1
echo "${PIPESTATUS[@]}"
"""


def prepare(program):
    shutil.copytree(TARGETS / "breadth", ".", dirs_exist_ok=True)
    Path("script.sh").write_text(SCRIPT)
    Path("query.sql").write_text(QUERY)
    Path("numbers").write_text("".join(f"{number * number}\n" for number in range(150_000)))
    if program.build:
        compiler, *flags = program.build.split()
        run(need(compiler), *flags, timeout=600)
    name, *arguments = program.command.split()
    return [need(name), *arguments]


def observe(*command, **options):
    """The finished command, with the CPU time of its tree in nanoseconds."""

    def used():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) * 1e9

    shutil.rmtree("scratch", ignore_errors=True)
    before = used()
    done = run(*command, status=None, timeout=300, errors="backslashreplace", **options)
    done.cpu = used() - before
    return done


def complaints(done):
    """The words of a program's errors, without the numbers that change from run to run."""
    return set(re.findall(r"\b[A-Za-z]{4,}\b", done.stderr))


def check_heap(program, mode, done):
    if program.excuse:
        assert program.excuse in done.stderr
        return
    total = profctl_json("top", mode, "--metric", "bytes")["total"]
    if mode == "sampled":
        if program.loses == "killed":
            return
        exact = profctl_json("top", "exact", "--metric", "bytes")["total"]
        assert abs(total - exact) < 5 * (exact * SAMPLING_GAP) ** 0.5 + SAMPLING_GAP + exact / 5
        return
    assert total >= program.allocates
    if program.churns:
        counts = costs("allocs", column="total", folder=mode)
        assert sum(n for name, n in counts.items() if name.endswith("churn")) == program.churns


def check_cpu(program, mode, done, alone):
    """The profile has most of the time that the program takes alone, and no more than was used."""
    top = profctl_json("top", mode, "--metric", "cpu", "-n", 0)
    shares = {row["name"]: row["total"] / top["total"] for row in top["rows"]}
    least = 0 if program.loses == "killed" else alone.cpu / 3
    assert least < top["total"] < done.cpu * (3 if program.orphans else 1.1)
    assert shares.get("profctl_unsampled_time", 0) < 0.5
    if program.churns:
        assert sum(share for name, share in shares.items() if name.endswith("churn")) > 0.5


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_runs_as_it_does_alone_and_is_profiled(name):
    program = PROGRAMS[name]
    command = prepare(program)
    alone = observe(*command)
    assert alone.returncode == program.status, alone.stderr

    idle = observe(*command, env=preloaded(DIR="idle"))
    assert (idle.returncode, idle.stdout) == (alone.returncode, alone.stdout), idle.stderr
    assert name == "chromium" or complaints(idle) == complaints(alone)

    for mode, flags in MODES.items():
        done = observe(PROFCTL, "run", "-o", mode, *flags, "--", *command)
        print(mode, done.stderr)
        assert (done.returncode, done.stdout) == (alone.returncode, alone.stdout), mode
        causes = {loss["cause"] for loss in profctl_json("phases", mode)["incomplete"]}
        if program.excuse:
            causes.discard("failed-start")
        assert program.loses == "any" or causes == {program.loses} - {""}, mode
        if mode != "cpu":
            check_heap(program, mode, done)
        if mode in ("cpu", "default"):
            check_cpu(program, mode, done, alone)


def test_chromium_in_its_sandbox_runs_or_is_told_of_the_flag(public, as_root):
    """Root has to turn the sandbox off, so this runs as nobody."""
    nobody = [need("setpriv"), "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
    browser = [word for word in CHROMIUM.split() if word != "--no-sandbox"]

    def browse(*launcher):
        folder = public / f"home-{len(launcher)}"
        folder.mkdir()
        shutil.chown(folder, "nobody")
        return observe(*nobody, "env", f"HOME={folder}", *launcher, *browser, cwd=folder)

    for launcher in (
        [f"LD_PRELOAD={public / 'libprofagent.so'}"],
        [public / "profctl", "run", "--only-programs", "^dash$", "--"],
    ):
        done = browse(*launcher)
        assert done.returncode == 0 and "42" in done.stdout, done.stderr
    done = browse(public / "profctl", "run", "--")
    assert (done.returncode == 0 and "42" in done.stdout) or "--only-programs" in done.stderr
