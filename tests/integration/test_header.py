"""profctl.h: the same verbs from inside a program, with nothing linked."""

import errno

import pytest

from harness import PIPES, TARGETS, costs, preloaded, profctl, run, target

BUILDS = {
    "c89": ("-std=c89", "-pedantic", "-O0", "-U_GNU_SOURCE"),
    "no-pie": ("-fno-pie", "-no-pie", "-Wl,-z,now"),
    "lto": ("-flto", "-D_FORTIFY_SOURCE=2"),
}
OUTCOMES = [0, errno.ESRCH, errno.ENOTSUP, errno.EINVAL, 0, errno.EALREADY] + [0] * 6
LABEL = "load 100% done\n=café"


def numbers(text):
    return [int(word) for word in text.split()]


def check_recording():
    def by_c_name(metric):
        found = costs(metric, "--phase", LABEL)
        return {name.removesuffix("()"): cost for name, cost in found.items()}

    assert by_c_name("allocs") == {"load": 25, "carve": 11}
    assert by_c_name("live") == {"warm_up": 1, "load": 1000, "carve": 1600}


@pytest.mark.parametrize("flags", [BUILDS["c89"], ("-static",)])
def test_without_the_agent_every_call_fails_and_does_nothing(flags, tmp_path):
    assert numbers(run(target("header_user.c", *flags)).stdout) == [errno.ENOSYS] * len(OUTCOMES)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("build", BUILDS)
def test_calls_reach_a_preloaded_agent(build):
    done = run(target("header_user.c", *BUILDS[build]), env=preloaded(DIR="rec"))
    assert numbers(done.stdout) == OUTCOMES
    check_recording()


def test_calls_work_from_cpp(tmp_path):
    source = tmp_path / "user.cc"
    source.write_text('#include "header_user.c"\n')
    program = target(source, f"-I{TARGETS}", "-pedantic")
    assert numbers(run(program, env=preloaded(DIR="rec")).stdout) == OUTCOMES
    check_recording()


@pytest.mark.parametrize("detached", [False, True])
def test_calls_follow_attach_and_detach(detached, spawn):
    program = spawn([target("header_user.c", *BUILDS["no-pie"]), "wait"], **PIPES)
    assert program.stdout.readline() == "ready\n"
    profctl("attach", program.pid, "-o", "rec")
    if detached:
        profctl("detach")
    outcomes = numbers(program.communicate("\n", timeout=60)[0])
    assert outcomes == ([errno.ENOSYS] * len(OUTCOMES) if detached else OUTCOMES)
    if not detached:
        check_recording()
