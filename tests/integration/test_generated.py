"""Names for generated code, from perf maps."""

import shutil
import subprocess
from pathlib import Path

import pytest

from harness import costs, need, profctl, target, unavailable
from stepper import NOBODY, lines, need_root


def record(*command, profiler="--cpu"):
    """The map is gone afterwards, so the names must be in the recording."""
    profctl("run", profiler, "-o", "rec", "--", *command)
    for process in lines("process"):
        Path(f"/tmp/perf-{process['pid']}.map").unlink(missing_ok=True)


def test_the_last_name_for_an_address_is_saved_with_the_recording():
    record(target("generated.c"))
    assert costs("cpu").most_common(1)[0][0] == "hot <loop>.js:1"
    (saved,) = Path("rec").glob("*.perf.map")
    assert "elsewhere" not in saved.read_text()


def test_each_process_has_its_own_names_for_one_address():
    record(target("generated.c"), "fork")
    (first, one), (second, other) = costs("cpu").most_common(2)
    assert {first, second} == {"hot <loop>.js:1", "other"} and other > one / 2


def test_another_users_map_is_not_trusted_and_the_report_names_the_flags():
    need_root()
    record(target("generated.c"), NOBODY)
    assert costs("cpu").most_common(1)[0][0].startswith("[unknown]")
    assert "--perf-basic-prof" in profctl("top", "rec").stdout


@pytest.mark.soak
def test_node():
    script = """function hot(n) { let s = 0; for (let i = 0; i < n; i++) s ^= i * i; return s; }
        for (let i = 0; i < 300; i++) hot(1e6);"""
    record(need("node"), "--perf-basic-prof", "-e", script)
    assert costs("cpu").most_common(1)[0][0].startswith("hot ")


@pytest.mark.soak
def test_java():
    Path("Main.java").write_text(
        """public class Main {
            static long hot(long n) { long s = n; while (n-- > 0) s = s * 31 ^ n; return s; }
            public static void main(String[] words) { System.out.println(hot(3_000_000_000L)); }
        }"""
    )
    flags = "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit", "-XX:+PreserveFramePointer"
    record(need("java"), *flags, "Main.java")
    assert "Main.hot(" in costs("cpu").most_common(1)[0][0]


@pytest.mark.soak
def test_python():
    python = shutil.which("python3.12")
    if not python or subprocess.run([python, "-V"], capture_output=True).returncode != 0:
        unavailable("python3.12")
    script = """import threading, time
def hot():
    for i in range(3_000_000): i ^ i
def nap(): time.sleep(0.2)
def wait(event): event.wait()
def work(event): hot(), nap(), event.set()
event = threading.Event()
threading.Thread(target=work, args=[event]).start()
wait(event)"""
    record(python, "-X", "perf", "-c", script, profiler="--wall")
    assert costs("cpu").most_common(1)[0][0] == "py::hot:<string>"
    assert costs("blocked", "--reason", "condition").most_common(1)[0][0] == "py::wait:<string>"
    assert costs("blocked", "--reason", "sleep", column="total")["py::work:<string>"] > 150e6
