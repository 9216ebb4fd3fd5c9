"""attach and detach: right counts, a program that notices nothing, and clear refusals."""

import os
import shutil
import signal
import threading
import time
from pathlib import Path

import pytest

from harness import AGENT, LONG, PIPES, PROFCTL, WORKLOADS, costs, need, preloaded, profctl
from harness import profctl_json, run, target, wait_until
from public import public_fixture  # noqa: F401
from servers import UNPRIVILEGED, Nginx, Redis, descendants

KNOWN_COUNTS = {
    "direct": 1000,
    "through_pointer": 200,
    "never_called_before": 1,
    "with_new": 50,
    "with_early_blocks": 50,
    "plugin_constructor": 7,
    "plugin_work": 300,
}


@pytest.fixture
def launch(spawn):
    def start(*command, **options):
        program = spawn(command, **PIPES, **options)
        assert program.stdout.readline() == "ready\n"
        return program

    return start


def ask(program, line):
    print(line, file=program.stdin, flush=True)
    return program.stdout.readline().strip()


def plugin():
    return target("attach_plugin.c", "-shared", "-fPIC", "-Wl,-z,now,-z,relro")


def counter(*flags):
    return target("attach_counts.cc", f"-Wl,-rpath,{plugin().parent},--enable-new-dtags", *flags)


def states(*flags):
    return target("attach_states.c", "-lm", *flags)


def phase_costs(recording, metric, phase="work"):
    return costs(metric, "--phase", phase, folder=recording)


def record_work(program, label="work"):
    profctl("start", "heap", "-p", program.pid)
    assert ask(program, "work") == "done"
    profctl("dump", label, "-p", program.pid)


def cycle(pid, recording="rec"):
    profctl("attach", pid, "-o", recording)
    profctl("start", "-p", pid)
    profctl("dump", "cycle", "-p", pid)
    profctl("detach", "-p", pid)


def finishes_well(program):
    program.stdin.close()
    return program.wait(timeout=60) == 0


def footprint(pid):
    return len(os.listdir(f"/proc/{pid}/task")), sorted(os.listdir(f"/proc/{pid}/fd"))


@pytest.mark.parametrize(
    "flags",
    [
        ("-Wl,-z,lazy",),
        ("-Wl,-z,now,-z,relro", "-fno-plt"),
        ("-fno-pie", "-no-pie", "-Wl,--hash-style=sysv"),
        ("-Wl,--no-as-needed", "-l:libjemalloc.so.2"),
    ],
    ids=["lazy", "full-relro", "no-pie", "jemalloc"],
)
def test_counts_equal_those_of_a_preloaded_run(flags, launch):
    record_work(launch(counter(*flags), env=preloaded(DIR="preloaded")))
    program = launch(counter(*flags))
    profctl("attach", program.pid, "-o", "attached")
    record_work(program)
    assert KNOWN_COUNTS.items() <= phase_costs("attached", "allocs").items()
    for metric in ("allocs", "bytes", "temporary", "live"):
        attached, expected = phase_costs("attached", metric), phase_costs("preloaded", metric)
        # The loader makes this table for the first dlopen, which after an attach was the agent's.
        del expected["_dlfo_mappings_segment_allocate"], attached["_dlfo_mappings_segment_allocate"]
        assert attached == expected
    assert finishes_well(program)


def test_reports_say_that_earlier_blocks_are_not_counted(launch):
    program = launch(counter())
    profctl("attach", program.pid, "-o", "rec")
    record_work(program)
    done = profctl("top", "rec", "--metric", "live")
    assert "not counted" in done.stdout + done.stderr


def test_detach_restores_the_calls_and_keeps_what_was_collected(launch):
    program = launch(counter())
    before = footprint(program.pid)
    assert ask(program, "where") == "libc.so.6 libc.so.6"
    profctl("attach", program.pid, "-o", "rec")
    assert ask(program, "where") == "libprofagent.so libprofagent.so"
    profctl("detach")
    assert ask(program, "where") == "libc.so.6 libc.so.6"
    wait_until(lambda: footprint(program.pid) == before)
    profctl("status", "-p", program.pid, status=1)

    profctl("attach", program.pid, "-o", "rec")
    profctl("start", "heap")
    ask(program, "work")
    profctl("detach")
    ask(program, "work")
    profctl("attach", program.pid, "-o", "rec")
    record_work(program)
    assert phase_costs("rec", "allocs", "detach")["direct"] == 1000
    assert phase_costs("rec", "allocs")["direct"] == 1000
    assert phase_costs("rec", "live")["through_pointer"] == 4000
    profctl("detach")
    assert finishes_well(program)
    labels = [phase["label"] for phase in profctl_json("phases", "rec")["phases"]]
    assert "exit" not in labels


def test_exit_writes_a_last_phase_to_the_default_folder(launch):
    program = launch(counter(), cwd="/")
    profctl("attach", program.pid)
    profctl("start")
    ask(program, "work")
    assert finishes_well(program)
    assert phase_costs(f"profctl.attach_counts.{program.pid}", "allocs", "exit")["direct"] == 1000


def test_the_programs_own_folder_setting_is_kept(launch):
    program = launch(counter(), env={**os.environ, "PROFCTL_DIR": os.path.abspath("own")})
    profctl("attach", program.pid)
    record_work(program)
    assert phase_costs("own", "allocs")["direct"] == 1000


def test_callgrind_says_why_not(launch):
    profctl("attach", launch(counter()).pid)
    assert "valgrind" in profctl("start", "callgrind", status=1).stderr


@pytest.mark.parametrize(
    "state", ["read", "poll", "epoll", "sleep", "fault-handler", "no-main-thread"]
)
def test_a_waiting_call_goes_on_waiting(state, launch):
    program = launch(states(), state)
    profctl("attach", program.pid)
    profctl("detach")
    assert program.poll() is None and finishes_well(program)


@pytest.mark.parametrize(
    "state",
    ["sigwait", "sigsuspend", "arithmetic", "allocator", "memset", "loader", "fork", "tiny-stack"],
)
@pytest.mark.soak
def test_a_program_notices_nothing(state, launch):
    program = launch(states(), state)
    for _ in range(100 if LONG else 3):
        profctl("attach", program.pid)
        profctl("detach", "-p", program.pid)
    assert program.poll() is None
    program.terminate()
    assert program.wait(timeout=60) == 0


def test_a_thread_that_holds_the_loaders_lock_is_not_used(launch, spawn):
    program = launch(states(), "holding-loader")
    attach = spawn([PROFCTL, "attach", program.pid])
    time.sleep(0.5)
    assert attach.poll() is None and os.listdir(f"/proc/{program.pid}/task") == [str(program.pid)]
    program.stdin.close()
    assert attach.wait(timeout=60) == 0
    program.terminate()
    assert program.wait(timeout=60) == 0


@pytest.mark.soak
def test_killing_profctl_in_the_act_does_no_harm(launch, spawn):
    for _ in range(100 if LONG else 5):
        program = launch(states(), "arithmetic")
        attach = spawn([PROFCTL, "attach", program.pid])
        status = Path(f"/proc/{program.pid}/status")
        while attach.poll() is None and "TracerPid:\t0" in status.read_text():
            pass
        attach.kill()
        wait_until(lambda: "TracerPid:\t0" in status.read_text())
        program.terminate()
        assert program.wait(timeout=60) == 0


def test_no_signal_is_lost(launch):
    program = launch(states(), "signals")
    done, sent = threading.Event(), []

    def pester():
        while not done.wait(0.0002):
            sent.append(os.kill(program.pid, signal.SIGRTMIN))

    thread = threading.Thread(target=pester)
    thread.start()
    try:
        for _ in range(10):
            profctl("attach", program.pid)
            profctl("detach")
    finally:
        done.set()
        thread.join()
    assert int(program.communicate(timeout=60)[0]) == len(sent) and program.returncode == 0


@pytest.mark.soak
def test_cycles_against_redis_under_load(public):
    with Redis(public / "server") as server:
        with server.under_load():
            for _ in range(200 if LONG else 10):
                cycle(server.pid)
        server.shut_down()
    assert sum(phase_costs("rec", "allocs", "cycle").values()) > 0


@pytest.mark.soak
def test_cycles_against_churn(spawn):
    program = spawn([target(WORKLOADS / "churn.c"), 2, 10**12])
    for _ in range(200 if LONG else 10):
        cycle(program.pid)
    assert program.poll() is None
    assert phase_costs("rec", "allocs", "cycle").keys() == {"descend"}


@pytest.mark.usefixtures("as_root")
def test_a_tree_whose_workers_dropped_root(public):
    with Nginx(public / "server") as server:
        wait_until(lambda: len(descendants(server.pid)) == 2)
        workers = descendants(server.pid)
        profctl("attach", "--tree", server.pid, "-o", public / "rec")
        profctl("phase", "load", "-p", server.pid, "--", need("wrk"), "-d1", "-t1", server.url)
        by_worker = [f"--pid={worker}" for worker in workers]
        assert sum(costs("allocs", *by_worker, folder=public / "rec").values()) > 100
        assert sum(phase_costs(public / "rec", "allocs", "load").values()) > 100
        with server.under_load():
            pass
        profctl("detach", "-p", server.pid)
        server.shut_down()


def refusal(program, *options, **identity):
    """What attach says as it refuses a program, which must go on without the agent."""
    client = identity.pop("client", None)
    words = ("attach", program.pid, *options)
    done = run(client, *words, status=1, **identity) if client else profctl(*words, status=1)
    assert AGENT.name not in Path(f"/proc/{program.pid}/maps").read_text()
    return done.stderr


def test_refuses_a_static_binary(launch, tmp_path):
    (tmp_path / "static.c").write_text(
        '#include <stdio.h>\nint main() { puts("ready"); fflush(0); return getchar() != EOF; }'
    )
    program = launch(target(tmp_path / "static.c", "-static"))
    assert "static binary" in refusal(program) and finishes_well(program)


def test_refuses_a_process_with_another_tracer(launch):
    tracer = launch(need("strace"), "-o", os.devnull, states(), "read")
    message = profctl("attach", *descendants(tracer.pid), status=1).stderr
    assert f"another tracer, process {tracer.pid}" in message and finishes_well(tracer)


def test_refuses_a_stopped_process_and_leaves_it_stopped(launch):
    program = launch(states(), "read")
    program.send_signal(signal.SIGSTOP)
    os.waitpid(program.pid, os.WUNTRACED)
    assert "is stopped" in refusal(program)
    assert "State:\tT" in Path(f"/proc/{program.pid}/status").read_text()


@pytest.mark.usefixtures("as_root")
def test_refuses_a_seccomp_filter_that_it_cannot_read_unless_forced(launch, public):
    program = launch(shutil.copy(states(), public), "seccomp", cwd=public, **UNPRIVILEGED)
    client = public / "profctl"
    assert "seccomp" in refusal(program, client=client, cwd=public, **UNPRIVILEGED)
    run(client, "attach", "--force", program.pid, cwd=public, **UNPRIVILEGED)
    assert finishes_well(program)


def test_a_thread_that_only_reads_and_writes_is_used(spawn):
    copy = spawn(["dd", "if=/dev/urandom", "of=/dev/null"])
    wait_until(lambda: os.readlink(f"/proc/{copy.pid}/fd/0") == "/dev/urandom")
    cycle(copy.pid)
    assert copy.poll() is None


@pytest.mark.usefixtures("as_root")
def test_refuses_another_users_process(launch, public):
    program = launch(states(), "read")
    message = refusal(program, client=public / "profctl", cwd=public, **UNPRIVILEGED)
    assert "no permission" in message and finishes_well(program)


@pytest.mark.usefixtures("as_root")
def test_passes_on_the_loaders_complaint(launch, public):
    program = launch(shutil.copy(states(), public), "read", cwd=public, **UNPRIVILEGED)
    (public / AGENT.name).chmod(0o600)
    assert "Permission denied" in refusal(program, client=public / "profctl")
    assert finishes_well(program)


def test_an_agent_that_cannot_start_restores_the_calls(launch, monkeypatch):
    program = launch(counter())
    with monkeypatch.context() as patch:
        patch.setenv("PROFCTL_RUNTIME_DIR", "/dev/null/sockets")
        assert "/dev/null/sockets" in profctl("attach", program.pid, status=1).stderr
    assert ask(program, "where") == "libc.so.6 libc.so.6"
    profctl("attach", program.pid)
    assert finishes_well(program)


def test_a_preloaded_agent_is_neither_doubled_nor_detached(launch):
    program = launch(states(), "read", env=preloaded())
    assert "already" in profctl("attach", program.pid, status=1).stderr
    assert "preloaded" in profctl("detach", "-p", program.pid, status=1).stderr


def test_wrong_process_ids():
    assert "no process" in profctl("attach", 2**31 - 1, status=1).stderr
    for word in ("0", "12x", "", "99999999999"):
        assert "process id" in profctl("attach", word, status=2).stderr


@pytest.mark.soak
def test_a_child_that_is_forked_during_an_attach_gets_no_held_lock(launch):
    program = launch(target("attach_forks.c"))
    for _ in range(300 if LONG else 25):
        profctl("attach", program.pid, "-o", "rec")
        profctl("detach", "-p", program.pid)
    program.stdin.close()
    assert program.wait(timeout=60) == 0
