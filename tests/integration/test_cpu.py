"""The CPU profiler: right totals and stacks, and no harm to the program."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from harness import (
    PROFCTL,
    SOURCE,
    TARGETS,
    costs,
    need,
    preloaded,
    profctl,
    run,
    target,
    unavailable,
)
from profiled import begin_fixture, labels, parts, program, record, state  # noqa: F401
from stepper import NOBODY, lines, need_root

MS = 1e6


def pprof(file):
    """The total in milliseconds, and the function with most self time."""
    assert Path(file).is_file()
    report = run(need("go"), "tool", "pprof", "-top", "-unit=ms", Path(file).resolve()).stdout
    rows = report.partition("cum%\n")[2].split()
    return float(re.search(r"of ([\d.]+)(?:ms)? total", report)[1]), rows[5] if rows else None


def host(name, number, *options, rest=(), launcher=(), **settings):
    """Records one of the programs of sampled.c."""
    command = target("sampled.c", "-Wl,-z,now"), name, number, *rest
    return run(*launcher, PROFCTL, "run", "-o", "rec", *options, "--", *command, **settings)


def without_perf_events():
    return target("sampled.c", "-Wl,-z,now"), "forbid-perf-events", 0


def need_perf_events():
    paranoid = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    filtered = "Seccomp:\t0" not in Path("/proc/self/status").read_text()
    if filtered or (paranoid > 2 and os.geteuid() != 0):
        unavailable("access to perf events")


def kernel_time(end):
    return end["usage"]["user"] + end["usage"]["system"]


def near(milliseconds, share=0.3):
    return pytest.approx(milliseconds * MS, rel=share)


@pytest.mark.parametrize("hz", [20, 250, 4000])
def test_the_total_is_the_kernels_at_any_rate_with_busy_threads(hz):
    record("threads=150", f"--cpu={hz}")
    (part,), (end,) = parts("cpu"), lines("end")
    assert part["totals"]["cpu"] + part["overhead"] == pytest.approx(kernel_time(end), rel=0.02)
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
    assert "was killed by SIGKILL; up to the last" in running.end(-signal.SIGKILL)
    total = sum(costs("cpu").values()) / MS
    assert pprof(file) == (pytest.approx(total, abs=0.01), "first") and 380 < total < 480
    assert labels() == ["unfinished"]


def test_an_idle_phase_is_an_empty_file_that_opens(begin):
    begin("pause", "--cpu")
    profctl("zero")
    profctl("dump")
    assert pprof(Path("rec") / parts("cpu")[0]["file"]) == (0, None)


def test_the_rate_and_the_file_can_be_named(begin):
    running = begin("pause first=50 pause", "--heap")
    profctl("start", "cpu", "--file", "login.prof", "--hz", 50)
    assert "libprofiler" not in Path(f"/proc/{running.pid}/maps").read_text()
    assert state("cpu")["hz"] == 50
    running.step()
    assert str(Path("rec/login.prof").resolve()) in profctl("dump").stdout.splitlines()


def test_time_in_the_agents_hooks_is_overhead():
    record("churn=12000000", "--heap", "--cpu=250")
    (part,), (end,) = parts("cpu"), lines("end")
    assert part["overhead"] > 0.1 * kernel_time(end)
    assert part["totals"]["cpu"] + part["overhead"] == pytest.approx(kernel_time(end), rel=0.05)
    assert not [name for name in costs("cpu", "--by", "object") if "libprofagent" in name]


def test_samples_held_back_by_the_heap_trackers_slow_path_are_overhead():
    """A compiler has thousands of new stacks, each walked with signals blocked."""
    profctl(
        "run", "-o", "rec", "--", "gcc", "-O2", "-S", TARGETS / "history.c", f"-I{SOURCE}/include"
    )
    spent = costs("cpu")
    assert spent.get("syscall", 0) < 0.03 * sum(spent.values())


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


def test_the_programs_own_sigprof_works_beside_the_profiler():
    host("own-sigprof", 100, "--cpu=1000")
    spent = costs("cpu", column="total")
    assert (spent["first"], spent["second"]) == (near(100), near(100))


def test_a_program_built_for_gprof_keeps_its_profiler(begin):
    begin("first=100 pause", "--cpu", path=target("profiled.c", "-pg")).end()
    assert costs("cpu", column="total")["first"] == near(100) and Path("gmon.out").exists()


def test_gperftools_can_walk_the_stacks(begin):
    environment = {**os.environ, "PROFCTL_CPU_WALKER": "gperftools"}
    running = begin("handler descend=20 pause", "--cpu", env=environment)
    assert state("cpu")["walker"] == "gperftools"
    running.end()
    spent = costs("cpu", column="total")
    assert spent["first"] == near(200, 0.1) and spent["main"] >= spent["descend"] >= spent["first"]


@pytest.mark.parametrize(
    "variables, why",
    [({"CPUPROFILE": "other.prof"}, "CPUPROFILE"), ({"PROFCTL_CPU_WALKER": "perf"}, "must be")],
)
def test_the_builtin_walker_steps_in_and_says_why(variables, why):
    environment = {**os.environ, "PROFCTL_CPU_WALKER": "gperftools", **variables}
    assert why in record("first=50", "--cpu", env=environment).stderr
    assert costs("cpu", column="total")["main"] and not Path("other.prof").exists()


def test_a_thread_that_blocked_every_signal_is_sampled_and_wakes_nobody(begin):
    running = begin("blocker=250 pause sleep", "--cpu=250", "--paused")
    profctl("start")
    running.end()
    assert costs("cpu", column="total")["second"] == near(250)


def test_no_sleep_is_cut_short_while_a_thread_spawns_and_makes_threads():
    host("sleepers", 300, "--cpu=10000")
    assert costs("cpu", column="total")["spawn_and_churn"]


def test_a_sleep_goes_on_if_a_sample_is_due_when_the_kernel_wakes_the_thread():
    host("woken-by-the-kernel", 100, "--cpu")
    assert costs("samples", column="total")["woken_by_the_kernel"]


def test_short_threads_keep_their_own_time():
    spent = float(host("short-threads", 200, "--cpu=100").stdout)
    assert costs("cpu", column="total")["brief"] == near(spent, 0.1)


@pytest.mark.parametrize(
    "name, function",
    [
        ("coroutine", "first"),
        ("jump-from-handler", "first"),
        ("raw-reset", "first"),
        ("set-ids", "second"),
    ],
)
def test_an_unusual_program_is_unharmed_and_sampled(name, function):
    host(name, 100, "--cpu=2000")
    assert costs("cpu", column="total")[function] == near(100)


def test_the_program_sees_and_gets_its_own_alternate_stacks():
    host("alternate-stacks", 50, "--cpu=2000")
    assert costs("cpu", column="total")["first"] > 80 * MS


def test_a_thread_that_no_hook_announced_is_found():
    host("unannounced", 600, "--cpu=250")
    assert costs("cpu", column="total")["second"] > 200 * MS


def test_time_that_cannot_be_sampled_is_shown_as_such():
    """A checkpoint may take the first ten periods of silence for sampled time."""
    assert "profctl_unsampled_time" in host("raw-block", 200, "--cpu=250").stderr
    spent = costs("cpu", column="total")
    assert (spent["first"], spent["profctl_unsampled_time"]) == (near(200), near(600))


def test_blocked_signals_do_not_outlive_an_exec():
    host("raw-block-and-exec", 30, "--cpu=2000")
    assert costs("cpu", column="total")["first"]


def test_a_short_run_gets_many_samples_and_a_long_one_slows_down(begin):
    need_perf_events()
    running = begin("pause first=200 pause first=900 pause", "--cpu")
    running.step()
    profctl("flush")
    assert sum(costs("samples").values()) == parts("cpu")[0]["totals"]["samples"] >= 150
    running.step()
    assert state("cpu")["hz"] in (1000, 500)
    profctl("dump")
    assert state("cpu")["hz"] == 2000


def test_a_rate_above_the_kernels_tick_is_met():
    need_perf_events()
    record("first=300", "--cpu=5000")
    assert costs("samples", column="total")["first"] == pytest.approx(1500, rel=0.25)


def test_a_rate_that_cannot_be_had_is_explained():
    done = host("coroutine", 50, "--cpu=5000", launcher=without_perf_events())
    assert re.search(r"sampled at \d+ Hz, not 5000 Hz: the process has a seccomp", done.stderr)


@pytest.mark.parametrize("perf_events", [True, False])
def test_system_time_stays_with_its_call(perf_events):
    host("system-time", 200, "--cpu=2000", launcher=() if perf_events else without_perf_events())
    spent = costs("cpu", column="total")
    assert (spent["in_kernel"], spent["first"]) == (near(200, 0.25), near(200, 0.25))


def test_libraries_that_take_turns_at_one_address_keep_their_time():
    plugins = [shutil.copy(target("profiled_plugin.cc", "-shared", "-fPIC"), "./a.so")]
    plugins.append(target("profiled_plugin.cc", "-shared", "-fPIC", "-O1"))
    host("plugins", 100, "--cpu", rest=plugins)
    spent = costs("cpu", "--by", "object", column="total")
    assert (spent["a.so"], spent["profiled_plugin"]) == (near(100), near(100))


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
