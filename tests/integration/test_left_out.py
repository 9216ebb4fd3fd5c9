"""An agent built without gperftools and valgrind's headers still tracks the heap, and says why."""

from pathlib import Path

from harness import BUILD, SOURCE, costs, preloaded, profctl, run
from profiled import begin_fixture, state  # noqa: F401


def build_lean_agent():
    """Links the build's objects again, with the two stand-ins, as configure would have it."""
    optional = ("cpu", "callgrind")
    objects = BUILD.glob("agent/**/libprofagent_so-*.o")
    kept = [file for file in objects if file.parent.name not in optional]
    stand_ins = [SOURCE / "agent" / "profilers" / name / "left_out.c" for name in optional]
    flags = "-shared", "-fPIC", "-D_GNU_SOURCE", f"-I{SOURCE}/agent", f"-I{SOURCE}/include"
    link = "-Wl,-z,now,-z,defs,--exclude-libs,ALL", "-l:libz.a", "-l:libev.a", "-Wl,--wrap=stderr"
    run("gcc", *flags, *kept, *stand_ins, *link, "-o", "libprofagent.so")
    return Path("libprofagent.so").resolve()


def test_status_and_start_say_what_was_left_out(begin):
    environment = {**preloaded(DIR="rec"), "LD_PRELOAD": str(build_lean_agent())}
    running = begin("pause churn=5", launcher=(), env=environment)
    assert profctl("status").stdout.count("not built in") == 2
    for profiler, package in (("cpu", "gperftools"), ("callgrind", "valgrind")):
        assert not state(profiler)["built"]
        assert f"built without {package}" in profctl("start", profiler, status=1).stderr
    profctl("start")
    running.end()
    assert costs("allocs")["churn"] == 5
