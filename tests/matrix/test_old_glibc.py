"""What an older glibc makes different. The gcc on PATH links programs to the one under test."""

import os
import re
from pathlib import Path

from conftest import private_world, spawn  # noqa: F401
from harness import AGENT, PIPES, costs, preloaded, profctl, run, target
from stepper import ask


def answers(*lines, **options):
    done = run(target("any_glibc.c"), input="\n".join(lines) + "\n", **options)
    assert done.stderr == ""
    return done.stdout.splitlines()[1:]


def test_the_programs_run_on_the_glibc_under_test():
    assert answers("version") == [os.environ["EXPECTED_GLIBC"]]


def test_the_program_finds_no_function_that_its_glibc_lacks():
    table = run("nm", "--dynamic", "--defined-only", AGENT).stdout
    hooks = [name for name in re.findall(r" T (\w+)", table) if not re.match("prof|__asan", name)]
    questions = ["error", "weak", "descriptors", "close", *(f"has {name}" for name in hooks)]
    profiled = answers(*questions, env=preloaded(DIR="rec", START="heap,cpu"))
    assert "close_range" in hooks
    assert dict(zip(questions, profiled)) == dict(zip(questions, answers(*questions)))


def test_dumps_go_on_while_the_loader_unloads_by_itself(spawn):  # noqa: F811
    Path("unloadable.c").write_text("void undefined(void);\nvoid use(void) { undefined(); }\n")
    run("gcc", "-shared", "-fPIC", "unloadable.c", "-o", "unloadable.so")
    program = spawn([target("any_glibc.c")], env=preloaded(DIR="rec", START="heap,cpu"), **PIPES)
    assert program.stdout.readline() == "ready\n"
    print("unload ./unloadable.so", file=program.stdin, flush=True)
    for _ in range(30):
        ask(program.pid, "flush")
    assert program.stdout.readline() == "done\n"
    profctl("dump", "work")
    assert costs("allocs", "--phase", "work")["allocate"] == 1000
    assert costs("cpu", "--phase", "work", column="total")["spin"] > 0
