"""profctl run: the program behaves as it would alone, and no recording is lost by accident."""

import os
import pty
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import AGENT, BUILD, PROFCTL, costs, need, unavailable
from harness import profctl, profctl_json, run, target, wait_until
from profiled import begin_fixture, labels, parts, program, record, state  # noqa: F401
from servers import is_alive
from public import public_fixture  # noqa: F401
from servers import UNPRIVILEGED
from stepper import NOBODY, need_root


def test_streams_arguments_and_status_pass_through():
    script = 'cat; printf "[%s]" "$@"; echo oops >&2; exit 7'
    done = profctl("run", "sh", "-c", script, "sh", "a b", "", "--heap", input="in\n", status=7)
    assert done.stdout == "in\n[a b][][--heap]" and done.stderr.startswith("oops\nprofctl: ")
    (folder,) = Path().glob("profctl.sh.*")
    assert labels(folder) == ["exit"]


def test_the_summary_has_the_recordings_totals():
    summary = record("churn=1500 first=50").stderr
    allocs = profctl_json("top", "rec", "--metric", "allocs")["total"]
    assert f"{allocs:,} allocations" in summary and "  cpu " in summary
    assert "1 phase of 1 process" in summary and len(summary.splitlines()) == 3


@pytest.mark.parametrize(
    "options, heap, cpu",
    [
        ((), "exact", 2000),
        (("--heap=sampled",), "sampled", None),
        (("--heap=64K", "--cpu=50"), "sampled", 50),
        (("--cpu",), None, 2000),
    ],
)
@pytest.mark.parametrize("paused", [False, True])
def test_the_options_choose_the_profilers(begin, options, heap, cpu, paused):
    begin("pause", *options, *["--paused"] * paused)
    if paused:
        assert not state("heap")["running"] and not state("cpu")["running"]
        profctl("start")
    assert (state("heap")["running"] and state("heap")["mode"]) == (heap or False)
    assert state("cpu").get("hz") == cpu


def test_a_paused_run_that_never_started_says_so():
    assert "nothing was recorded" in record("churn=1", "--paused").stderr


def test_a_program_that_leaves_past_libc_is_explained():
    assert "raw system call" in profctl("run", need("go"), "version").stderr


def test_periodic_dumps_and_a_dump_at_a_size(begin):
    begin("pause", "--dump-every", "50ms")
    wait_until(lambda: len(parts("heap")) >= 2)
    hold = "x = bytearray(40 << 20); input()"
    command = PROFCTL, "run", "-o", "big", "--dump-at-live", "32M", "/usr/bin/python3", "-c", hold
    with subprocess.Popen(command, stdin=subprocess.PIPE) as python:
        wait_until(lambda: parts("heap", "big"))
        python.communicate(b"\n")
    assert parts("heap", "big")[0]["totals"]["live"] > 40 << 20


@pytest.mark.parametrize(
    "options",
    [
        "--heap=fast",
        "--cpu=0",
        "--cpu=1e3",
        "--dump-every=often",
        "--dump-every=1ms",
        "--dump-at-live=-1",
        "--cpu --dump-at-live=1G",
        "--cpu --callgrind",
        "--callgrind-opt=cache-sim",
        "--output=",
    ],
)
def test_a_wrong_call_runs_nothing(options):
    done = profctl("run", *options.split(), "--", "touch", "ran", status=2)
    assert "--help" in done.stderr and not os.listdir()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_ends_the_program_with_its_last_phase_and_then_the_client(begin, number):
    running = begin("churn=100 pause", preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    running.process.send_signal(number)
    assert running.process.wait(timeout=60) == -number
    assert costs("allocs", "--phase", "exit")["churn"] == 100


def test_other_signals_are_passed_on(begin):
    begin("pause").process.send_signal(signal.SIGUSR2)
    wait_until(lambda: parts("heap"))


def test_ctrl_c_reaches_the_program_once(spawn):
    script = 'trap "echo caught" INT; echo $$; until read line; do :; done; sleep 0.1; echo end'
    ours, theirs = pty.openpty()
    command = "setsid", "--ctty", PROFCTL, "run", "sh", "-c", script
    default = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    client = spawn(command, stdin=theirs, stdout=subprocess.PIPE, **default)
    # The shell misses a signal that comes just before it reads.
    stat = Path(f"/proc/{int(client.stdout.readline())}/stat")
    wait_until(lambda: stat.read_text().split()[2] == "S")
    os.write(ours, b"\x03")
    assert client.stdout.readline() == b"caught\n"
    os.write(ours, b"\n")
    assert client.communicate(timeout=60)[0] == b"end\n" and client.returncode == 0
    os.close(ours)
    os.close(theirs)


def test_the_program_inherits_signal_state_and_no_descriptor():
    def prepare():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGWINCH])

    look = "env", "-u", "LD_PRELOAD"
    for command in (("grep", "^Sig[BI]", "/proc/self/status"), ("ls", "/proc/self/fd")):
        alone = run(*look, *command, preexec_fn=prepare).stdout
        assert profctl("run", *look, *command, preexec_fn=prepare).stdout == alone


def test_a_pipe_closes_when_the_program_closes_it(spawn):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    client = spawn([PROFCTL, "run", "sh", "-c", "exec >&-; read line"], **pipes)
    assert client.stdout.read() == b"" and client.poll() is None
    client.communicate(b"\n", timeout=60)


def test_a_recording_is_replaced_only_when_told_and_nothing_else_goes():
    record("churn=10")
    mine = ["notes.txt", "old.cpu.prof", "more/index.jsonl"]
    Path("rec/more").mkdir()
    for name in mine:
        Path("rec", name).write_text("mine")
    before = set(os.listdir("rec"))
    assert "--replace" in record("churn=20", status=1).stderr
    profctl("run", "-o", "rec", "--replace", "missing-program", status=127)
    assert set(os.listdir("rec")) == before
    record("churn=30", "--replace")
    assert costs("allocs")["churn"] == 30 and len(list(Path("rec").glob("*.heap.pb.gz"))) == 1
    assert [Path("rec", name).read_text() for name in mine] == ["mine"] * 3


@pytest.mark.parametrize("name", ["index.jsonl", "symbols"])
def test_replace_spares_what_only_looks_like_a_recording(name):
    Path("rec").mkdir()
    Path("rec", name).write_text('{"type": "mine"}\n')
    assert "in the way" in record("churn=1", "--replace", status=1).stderr
    assert os.listdir("rec") == [name]


def test_replace_follows_no_link_out_of_the_recording():
    record("churn=1")
    Path("outside").mkdir()
    Path("outside/file").touch()
    Path("outside/index.jsonl").write_text('{"file": "file"}\n')
    Path("rec/user-1").symlink_to("../outside")
    Path("rec/symbols").mkdir(exist_ok=True)
    Path("rec/symbols/link").symlink_to("../../outside")
    with open("rec/index.jsonl", "a") as index:
        index.write('{"type": "part", "file": "../outside/file"}\n')
    record("churn=1", "--replace")
    assert sorted(os.listdir("outside")) == ["file", "index.jsonl"]


def test_a_recording_in_use_is_not_replaced(begin):
    running = begin("pause", "--paused")
    assert "already holds" in record("churn=1", status=1).stderr
    assert f"({running.pid}) is still recording" in record("churn=1", "--replace", status=1).stderr


def test_what_cannot_run_is_named_and_leaves_no_folder():
    Path("data").touch()
    Path("script").write_text("#!/no/such/interpreter\n")
    Path("script").chmod(0o755)
    for name, status, why in [
        ("no-such-program", 127, "PATH"),
        ("./data", 126, "Permission denied"),
        ("./script", 127, "interpreter"),
    ]:
        for mode in ((), ("--background",)):
            assert why in profctl("run", *mode, name, status=status).stderr
    assert "Not a directory" in profctl("run", "-o", "data/rec", "true", status=1).stderr
    assert sorted(os.listdir()) == ["data", "script"]


def test_a_static_program_or_interpreter_is_refused():
    Path("script").write_text(f"#!{target('profiled_allocator.c', '-static')}\n")
    Path("script").chmod(0o755)
    for name in (target("profiled_allocator.c", "-static"), "./script"):
        assert "statically linked" in profctl("run", name, status=1).stderr


def test_a_setuid_program_is_refused():
    need_root()
    if os.statvfs(".").f_flag & os.ST_NOSUID:
        unavailable("a folder that honours setuid")
    shutil.copy(program(), "privileged")
    os.chown("privileged", NOBODY, NOBODY)
    os.chmod("privileged", 0o4755)
    assert "is setuid" in profctl("run", "./privileged", status=1).stderr


def test_an_allocator_that_is_compiled_in_gets_a_warning():
    own = target("profiled_allocator.c")
    assert "allocator compiled in (mi_malloc)" in profctl("run", own).stderr
    assert "allocator" not in profctl("run", "--cpu", own).stderr.replace("profiled_allocator", "")


def test_a_preloaded_library_stays_behind_the_agent():
    environment = {**os.environ, "LD_PRELOAD": "libm.so.6"}
    # ASan's runtime, in a sanitized client, would insist on coming first.
    environment["ASAN_OPTIONS"] = "verify_asan_link_order=0"
    agent = profctl("agent-path").stdout.strip()
    assert (
        profctl("run", "printenv", "LD_PRELOAD", env=environment).stdout == f"{agent}:libm.so.6\n"
    )


def test_the_agent_is_found_once_installed_under_a_path_with_spaces(tmp_path):
    place = tmp_path / "my tools"
    run("make", "-C", BUILD, "install-binPROGRAMS", "install-agentPROGRAMS", f"DESTDIR={place}")
    (client,) = place.glob("**/bin/profctl")
    link = Path(run(client, "agent-path").stdout.strip())
    try:
        assert " " not in str(link) and place in link.resolve().parents
        summary = run(client, "run", "-o", "new/my rec", program(), "churn=5").stderr
        assert "profctl top 'new/my rec'" in summary
        assert costs("allocs", folder="new/my rec")["churn"] == 5
    finally:
        shutil.rmtree(link.parent)
    assert run(BUILD / "profctl", "agent-path").stdout == f"{AGENT}\n"


@pytest.fixture
def background():
    """Launches in the background, and returns the pid."""
    pids = []

    def launch(*command):
        pids.append(int(profctl("run", "--background", "-o", "rec", "--", *command).stdout))
        return pids[-1]

    yield launch
    for pid in filter(is_alive, pids):
        os.kill(pid, signal.SIGKILL)


def test_the_background_returns_a_pid_that_answers(background):
    pid = background("sh", "-c", "echo out; echo err >&2; exec sleep 60")
    assert state("heap", "-p", pid)["running"] and os.getsid(pid) == pid
    wait_until(lambda: Path("rec/profctl-output.log").read_text() == "out\nerr\n")
    os.kill(pid, signal.SIGTERM)
    wait_until(lambda: not is_alive(pid))
    assert labels() == ["exit"]


def test_the_background_gives_a_daemons_pid(background):
    pid = background("setsid", "--fork", "sleep", "60")
    assert Path(f"/proc/{pid}/comm").read_text() == "sleep\n"


def test_the_background_shows_why_the_program_failed_at_once():
    done = profctl("run", "--background", "sh", "-c", "echo bad setting >&2; exit 3", status=1)
    assert done.stdout == "" and "status 3" in done.stderr and "bad setting" in done.stderr


def test_replace_gets_past_symbols_that_root_saved(public, as_root):
    def launch(*options):
        words = public / "profctl", "run", "-o", "rec", *options, "true"
        return run(*words, cwd=public, **UNPRIVILEGED)

    launch()
    symbols = public / "rec" / "symbols"
    symbols.mkdir(exist_ok=True)
    (symbols / "of-root").touch()
    os.chown(symbols, 0, 0)
    assert "another user's" in launch("--replace").stderr
    assert labels(public / "rec") == ["exit"]
