"""Whole real programs behave as they do without the agent: CPython's own tests, and a build."""

import os
import shutil
import subprocess
import sys
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import pytest

import harness
import stepper

SOAK = bool(os.environ.get("PROFCTL_SOAK"))

CPYTHON_WHOLE = """
    test_thread test_threading test_threading_local test_threadsignals test_signal test_eintr
    test_subprocess test_fork1 test_wait3 test_wait4 test_os test_posix test_ctypes
""".split()
CPYTHON_SHORT = [
    *"test_thread test_signal test_subprocess test_os test_posix test_ctypes".split(),
    *(
        f"--match={pattern}"
        for pattern in """
            TestForkInThread ThreadRunningTests PosixTests WakeupFDTests RaiseSignalTest
            test_close_fds* test_pass_fds* test_restore_signals test_empty_env test_preexec
            test_user test_terminate ExecTests ForkTests FDInheritanceTests test_closerange
            Callbacks LoaderTest test_setsigdef
        """.split()
    ),
]


def cpython_results(name, environment):
    """What became of each test case: passed, skipped, failure or error."""
    report = Path(f"{name}.xml").resolve()
    # A job in the background inherits an ignored SIGINT, on which several of the tests fail.
    command = ["env", "--default-signal", sys.executable, "-m", "test"]
    command += [f"--junit-xml={report}", f"--tempdir={report}.d"]
    tests = CPYTHON_WHOLE if SOAK else CPYTHON_SHORT
    done = harness.run(*command, *tests, env=environment, status=None, timeout=1800)
    Path(f"{name}.log").write_text(done.stdout + done.stderr)
    assert report.exists(), done.stdout + done.stderr
    outcomes = {"skipped", "failure", "error"}
    return {
        case.get("name"): next((child.tag for child in case if child.tag in outcomes), "passed")
        for case in ElementTree.parse(report).iter("testcase")
    }


@pytest.mark.soak
def test_cpythons_tests_give_the_same_results():
    if subprocess.run([sys.executable, "-c", "import test.test_os"]).returncode != 0:
        harness.unavailable("CPython's test suite (libpython3-testsuite)")
    native = cpython_results("native", os.environ)
    assert list(native.values()).count("passed") > (1000 if SOAK else 50)
    idle = cpython_results("idle", stepper.environment(START=None, DIR=Path("idle").resolve()))
    profiling = cpython_results("profiling", stepper.environment(EXIT_SIGNALS="TERM,INT,HUP"))
    differences = {
        name: (native.get(name), idle.get(name), profiling.get(name))
        for name in {*native, *idle, *profiling}
        if not native.get(name) == idle.get(name) == profiling.get(name)
    }
    assert differences == {}
    assert len(stepper.lines("process")) > 20


@pytest.mark.soak
def test_one_top_covers_every_compiler_of_a_build():
    if SOAK:
        ignored = shutil.ignore_patterns(".git", "build", "*.o", "config.status", "Makefile")
        shutil.copytree(harness.SOURCE, "source", ignore=ignored)
        harness.run("source/configure", "CC=gcc", timeout=600)
        goals = []
    else:
        shutil.copytree(harness.SOURCE / "agent" / "util", "util")
        goals = [f"util/{name}.o" for name in ("failure", "options", "pages", "settings", "text")]
        goals += ["CC=gcc", f"CPPFLAGS=-D_GNU_SOURCE -I. -I{harness.SOURCE / 'include'}"]
    variables = {key: value for key, value in os.environ.items() if not key.startswith("MAKE")}
    build = [harness.PROFCTL, "run", "-o", "rec", "--", "make", "-j2", *goals]
    harness.run(*build, env=variables, timeout=1800)

    compilers = {line["process"] for line in stepper.lines("process") if line["name"] == "cc1"}
    assert len(compilers) >= len(list(Path().glob("**/*.o"))) >= 5
    parts = [part for part in stepper.lines("part") if part["profiler"] == "heap"]
    assert compilers <= {part["process"] for part in parts}
    top = harness.profctl_json("top", "rec", "--metric", "allocs")
    assert top["total"] == sum(part["totals"]["allocs"] for part in parts)
    assert [phase["label"] for phase in harness.profctl_json("phases", "rec")["phases"]] == ["exit"]
