"""The CPU profiler: right totals and stacks, and no harm to the program."""

import os
import re
import signal
from pathlib import Path

import pytest

from harness import costs, need, preloaded, profctl, run, target
from profiled import begin_fixture, labels, parts, program, record, state  # noqa: F401
from stepper import NOBODY, lines, need_root

MS = 1e6


def pprof(file):
    """The total in milliseconds, and the function with most self time."""
    assert Path(file).is_file()
    report = run(need("go"), "tool", "pprof", "-top", "-unit=ms", Path(file).resolve()).stdout
    rows = report.partition("cum%\n")[2].split()
    return float(re.search(r"of ([\d.]+)(?:ms)? total", report)[1]), rows[5] if rows else None


def kernel_time(end):
    return end["usage"]["user"] + end["usage"]["system"]


def near(milliseconds, share=0.3):
    return pytest.approx(milliseconds * MS, rel=share)


@pytest.mark.parametrize("hz", [20, 100, 250, 1000, 4000])
def test_the_total_is_the_kernels_at_any_rate_with_busy_threads(hz):
    record("threads=150", f"--cpu={hz}")
    (part,), (end,) = parts("cpu"), lines("end")
    assert part["totals"]["cpu"] == pytest.approx(kernel_time(end), rel=0.05)
    assert part["totals"]["cpu"] > 0.95 * 600 * MS


def test_each_thread_has_its_own_samples():
    record("threads=200", "--cpu=250")
    for name, function in (("one", "first"), ("two", "second")):
        spent = costs("cpu", "--thread", name, column="total")
        assert spent[function] == near(400, 0.2)
        assert not {"first", "second"} - {function} & set(spent)


def test_each_phase_holds_its_own_time_and_stop_keeps_it(begin):
    running = begin("pause first=200 pause second=200 pause first=200 pause", "--cpu=250")
    running.step()
    profctl("dump", "one")
    running.step()
    profctl("stop")
    running.step()
    profctl("dump", "two")
    for label, function, other in (("one", "first", "second"), ("two", "second", "first")):
        spent = costs("cpu", "--phase", label, column="total")
        assert spent[function] == near(200, 0.15) and other not in spent


def test_a_flush_opens_in_pprof_after_kill_9_and_disturbs_nothing(begin):
    running = begin("pause first=300 pause second=100 pause", "--cpu")
    running.step()
    profctl("flush")
    running.step()
    (file,) = [path for path in profctl("flush").stdout.splitlines() if path.endswith(".cpu.prof")]
    os.kill(running.pid, signal.SIGKILL)
    assert "last phase is lost" in running.end(-signal.SIGKILL)
    total = sum(costs("cpu").values()) / MS
    assert pprof(file) == (pytest.approx(total, abs=0.01), "first") and 380 < total < 480
    assert labels() == ["unfinished"]


def test_an_idle_phase_is_an_empty_file_that_opens(begin):
    begin("pause", "--cpu")
    profctl("zero")
    profctl("dump")
    assert pprof(Path("rec") / parts("cpu")[0]["file"]) == (0, None)


def test_gperftools_is_loaded_only_when_asked_for_and_the_file_can_be_named(begin):
    running = begin("pause first=50 pause", "--heap")
    maps = Path(f"/proc/{running.pid}/maps")
    assert "libprofiler" not in maps.read_text()
    profctl("start", "cpu", "--file", "login.prof", "--hz", 50)
    assert "libprofiler" in maps.read_text() and state("cpu")["hz"] == 50
    running.step()
    assert str(Path("rec/login.prof").resolve()) in profctl("dump").stdout.splitlines()


def test_time_in_the_agents_hooks_is_overhead():
    record("churn=12000000", "--heap", "--cpu=250")
    (part,), (end,) = parts("cpu"), lines("end")
    assert part["overhead"] > 0.1 * kernel_time(end)
    assert part["totals"]["cpu"] + part["overhead"] == pytest.approx(kernel_time(end), rel=0.05)
    assert not [name for name in costs("cpu", "--by", "object") if "libprofagent" in name]


@pytest.mark.parametrize("depth, whole", [(240, True), (400, False)])
def test_deep_stacks_are_kept_or_counted(depth, whole):
    record(f"descend={depth}", "--cpu")
    spent = costs("cpu", column="total")
    assert spent["descend"] == near(200)
    assert (spent["main"] >= spent["descend"]) == whole
    assert ("dropped" not in parts("cpu")[0]) == whole


def test_a_thread_with_the_smallest_stack_is_sampled():
    record("small-stack=150", "--cpu=250")
    assert costs("cpu", column="total")["run_first"] == near(150)


def test_the_programs_streams_and_errno_are_its_own():
    done = run(program(), "errno=150", env=preloaded(DIR="rec", START="cpu", CPU_HZ=250))
    assert done.stdout == done.stderr == ""
    assert costs("cpu", column="total")["keep_errno"] > 100 * MS


@pytest.mark.parametrize("ignore", [0, 1])
def test_resetting_the_signal_and_the_timer_does_no_harm(ignore):
    record(f"reset={ignore} first=150", "--cpu")
    assert costs("cpu", column="total")["first"] == near(150)


def test_a_sent_sigprof_meets_the_programs_disposition():
    record(f"kill={signal.SIGPROF:d}", "--cpu", status=-signal.SIGPROF)


@pytest.mark.parametrize(
    "steps, why",
    [
        ("handler second=100 own-signal", "handler"),
        ("own-timer second=100", "timer"),
        ("await-timer second=100", "timer"),
    ],
)
def test_sampling_gives_way_to_the_program_and_says_so(begin, steps, why):
    running = begin(f"first=100 {steps} pause", "--cpu=250")
    assert not state("cpu")["running"] and why in state("cpu")["why"]
    assert "CPU profile is incomplete" in running.end()
    spent = costs("cpu", column="total")
    assert spent["first"] == near(100) and "second" not in spent


def test_start_is_refused_beside_the_programs_own_handler(begin):
    begin("handler pause", "--cpu", "--paused")
    assert "SIGPROF handler" in profctl("start", "cpu", status=1).stderr


def test_a_program_built_for_gprof_keeps_its_profiler(begin):
    running = begin("first=50 pause", "--cpu", path=target("profiled.c", "-pg"))
    assert "SIGPROF handler" in state("cpu")["why"]
    assert "CPU profile is incomplete" in running.end() and Path("gmon.out").exists()


def test_cpuprofile_is_refused_rather_than_obeyed():
    environment = {**preloaded(DIR="rec", START="cpu"), "CPUPROFILE": "other.prof"}
    assert "CPUPROFILE" in run(program(), "first=30", env=environment).stderr
    assert not Path("other.prof").exists()


def test_a_thread_that_blocked_every_signal_is_sampled_and_wakes_nobody(begin):
    running = begin("blocker=250 pause sleep", "--cpu=250", "--paused")
    profctl("start")
    running.end()
    assert costs("cpu", column="total")["second"] == near(250)


@pytest.mark.parametrize("options", [(), ("--paused",)])
def test_ticks_that_short_threads_miss_are_led_away_from_the_main_thread(begin, options):
    """Left alone, about twenty would cut its sleep short. On a busy machine one or two still do."""
    running = begin("threads=1 pause short-threads=15000", "--cpu=250", *options)
    profctl("start", "--if-needed")
    running.resume()
    assert int(running.line()) <= 7


def test_time_that_cannot_be_sampled_is_shown_as_such():
    done = record("first=100 raw-block second=300", "--cpu=250")
    assert "profctl_unsampled_time" in done.stderr
    spent = costs("cpu", column="total")
    assert (spent["first"], spent["profctl_unsampled_time"]) == (near(100), near(300))


def test_a_forked_child_has_its_own_samples():
    record("first=100 fork second=150 exit first=50", "--cpu=250")
    child, parent = (part["process"].partition("-")[0] for part in parts("cpu"))
    for pid, function, other in ((child, "second", "first"), (parent, "first", "second")):
        spent = costs("cpu", "--pid", pid, column="total")
        assert spent[function] == near(150, 0.15) and other not in spent


def test_a_worker_that_dropped_root_is_sampled():
    need_root()
    record(f"fork setuid={NOBODY} second=150 exit", "--cpu")
    assert costs("cpu", column="total")["second"] == near(150)


@pytest.mark.parametrize("bare", [0, 1])
def test_the_timer_does_not_outlive_an_exec(bare):
    record(f"first=100 exec={bare} second=100", "--cpu=250")
    spent = costs("cpu", column="total")
    assert (spent["first"], spent["second"]) == (near(100), 0 if bare else near(100))


def test_a_large_process_can_fork():
    record("big-forks=400", "--cpu=1000")
    assert len(parts("cpu")) == 6


def test_sampling_never_waits_for_the_loaders_lock():
    record("loader=200", "--cpu=250", timeout=60)
    spent = costs("cpu", column="total")
    assert spent["run_second"] == near(200) and spent["use_loader"]


def test_the_unwinder_keeps_no_descriptor():
    record("first=50 reuse=100", "--cpu=250")
    assert costs("cpu", column="total")["reuse_descriptors"] == near(100)


def test_cxx_that_is_loaded_later_can_throw_and_keeps_its_names_once_unloaded():
    plugin = target("profiled_plugin.cc", "-shared", "-fPIC")
    record("plugin=150", "--cpu=250", env={**os.environ, "PLUGIN": str(plugin)})
    assert costs("cpu", column="total")["plugin_work"] == near(150)
