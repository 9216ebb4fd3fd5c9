"""An agent built without gperftools and valgrind's headers still profiles, and says so."""

import re
from pathlib import Path

from harness import BUILD, SOURCE, costs, preloaded, profctl, run
from profiled import begin_fixture, state  # noqa: F401


def build_lean_agent():
    """Links the build's objects again, with the two stand-ins, as configure would have it."""
    objects = BUILD.glob("agent/**/libprofagent_so-*.o")
    kept = [file for file in objects if not re.search("/callgrind/|gperftools", str(file))]
    profilers = SOURCE / "agent" / "profilers"
    stand_ins = profilers / "callgrind/left_out.c", profilers / "cpu/gperftools_left_out.c"
    flags = "-shared", "-fPIC", "-D_GNU_SOURCE", f"-I{SOURCE}/agent", f"-I{SOURCE}/include"
    link = "-Wl,-z,now,-z,defs,--exclude-libs,ALL", "-l:libz.a", "-l:libev.a", "-Wl,--wrap=stderr"
    run("gcc", *flags, *kept, *stand_ins, *link, "-o", "libprofagent.so")
    return Path("libprofagent.so").resolve()


def test_status_and_start_say_what_was_left_out(begin):
    environment = preloaded(DIR="rec", CPU_WALKER="gperftools")
    environment["LD_PRELOAD"] = str(build_lean_agent())
    running = begin("pause churn=5 first=50", launcher=(), env=environment)
    assert profctl("status").stdout.count("not built in") == 1 and not state("callgrind")["built"]
    assert "built without valgrind" in profctl("start", "callgrind", status=1).stderr
    profctl("start")
    running.end()
    assert costs("allocs")["churn"] == 5
    assert costs("cpu", column="total")["first"]
    assert "built without gperftools" in profctl("top", "rec").stdout
