"""What contrib/ holds: completions, the systemd drop-in, and the load-test scripts."""

import os
import pty
import re
import select
import shlex
import shutil
import subprocess
import time

import pytest

from harness import AGENT, PROFCTL, SOURCE, need, profctl, profctl_json, run
from public import launcher, public_fixture  # noqa: F401
from servers import Nginx, Postgres, Redis

CONTRIB = SOURCE / "contrib"


@pytest.fixture(autouse=True)
def client_on_path(monkeypatch):
    monkeypatch.setenv("PATH", f"{PROFCTL.parent}{os.pathsep}{os.environ['PATH']}")


@pytest.mark.parametrize(
    "words, expected",
    [
        (["att"], ["attach"]),
        (["start", "c"], ["cpu", "callgrind"]),
        (["dump", "--on"], ["--only"]),
        (["top", "rec", "--sort", ""], ["self", "total"]),
        (["top", "rec", "--sort", "=", "t"], ["total"]),
        (["run", "--", "redis-benchm"], ["redis-benchmark"]),
        (["run", "--", "ls", "--he"], []),
        (["attach", str(os.getpid())], [str(os.getpid())]),
    ],
    ids=lambda words: words[0] if words and words[0].isalpha() else "",
)
def test_bash_completion(words, expected):
    script = """source "$0"; COMP_WORDS=(profctl "$@"); COMP_CWORD=$#
                _profctl profctl "${COMP_WORDS[-1]}"; echo "${COMPREPLY[@]}" """
    done = run("bash", "-c", script, CONTRIB / "completion" / "profctl", *words)
    assert set(done.stdout.split()) == set(expected) and not done.stderr


def test_zsh_completion(spawn, tmp_path):
    (tmp_path / "a-recording").mkdir()
    (tmp_path / ".zshrc").write_text(
        f"fpath=({CONTRIB / 'completion'} $fpath); autoload compinit; compinit -uD\n"
        'show() { print -r -- "<$BUFFER>"; BUFFER= }; zle -N show; bindkey "^B" show; PS1=ready\n'
    )
    ours, theirs = pty.openpty()
    terminal = {"stdin": theirs, "stdout": theirs, "stderr": theirs, "start_new_session": True}
    spawn([need("zsh"), "-d", "-i"], env={**os.environ, "ZDOTDIR": str(tmp_path)}, **terminal)

    def await_output(pattern):
        seen, deadline = "", time.monotonic() + 60
        while not (found := re.search(pattern, seen)):
            assert select.select([ours], [], [], max(0, deadline - time.monotonic()))[0], seen
            seen += os.read(ours, 4096).decode(errors="replace")
        return found

    await_output("ready")
    for typed, completed in [
        ("att", "attach"),
        ("start he", "start heap"),
        ("dump --onl", "dump --only"),
        ("run --paused -- redis-benchm", "run --paused -- redis-benchmark"),
        ("top a-rec", "top a-recording"),
        ("top rec --sort=t", "top rec --sort=total"),
    ]:
        os.write(ours, f"profctl {typed}\t\x02".encode())
        assert await_output("<profctl (.*?)[ /]*>")[1] == completed
    os.close(ours)
    os.close(theirs)


def test_systemd_accepts_the_drop_in(tmp_path):
    unit = tmp_path / "sample.service"
    unit.write_text("[Service]\nExecStart=/bin/true\n")
    (tmp_path / "sample.service.d").mkdir()
    shutil.copy(CONTRIB / "systemd" / "profctl.conf", tmp_path / "sample.service.d")
    environment = {**os.environ, "SYSTEMD_LOG_LEVEL": "debug"}
    dump = run(need("systemd-analyze"), "verify", unit, env=environment)
    assert re.search(r"Environment: PROFCTL_DIR=/\S+/profctl/sample/recording", dump.stdout)
    assert "profctl.conf" not in run("systemd-analyze", "verify", unit).stderr


def test_the_drop_ins_settings_profile_a_service(public, monkeypatch):
    """No systemd runs here, so this does its part: the folder, and the specifiers."""
    text = (CONTRIB / "systemd" / "profctl.conf").read_text()
    text = text.replace("%L", str(public / "log")).replace("%N", "redis")
    text = text.replace("/usr/$LIB/profctl", str(AGENT.parent))
    (public / "log" / re.search("^LogsDirectory=(.*)", text, re.MULTILINE)[1]).mkdir(parents=True)
    lines = re.findall("^#?Environment=(.*)", text, re.MULTILINE)
    settings = dict(word.split("=") for line in lines for word in shlex.split(line))
    monkeypatch.setenv("PROFCTL_RUNTIME_DIR", settings["PROFCTL_RUNTIME_DIR"])
    with Redis(public / "server", env={**os.environ, **settings}) as server:
        server.load()
        profctl("dump", "load", "-p", server.pid)
        server.shut_down()
    assert phase_allocations(settings["PROFCTL_DIR"])["load"] > 0


def phase_allocations(recording):
    phases = profctl_json("phases", recording)["phases"]
    return {phase["label"]: phase["totals"]["allocs"] for phase in phases}


def test_wrk_script(public):
    with Nginx(public / "server", launcher(public, "--paused")) as server:
        environment = {**os.environ, "DURATION": "1", "WARM_UP": "1"}
        run(CONTRIB / "load-tests" / "wrk-phases", server.pid, server.url, 2, env=environment)
        phases = phase_allocations(public / "rec")
    assert list(phases) == ["warm-up", "2 connections"] and min(phases.values()) > 0


def test_pgbench_script(public):
    with Postgres(public / "server", launcher(public, "--paused")) as server:
        path = f"{server.bin}{os.pathsep}{os.environ['PATH']}"
        environment = {**os.environ, "PATH": path, "CLIENTS": "2", "TRANSACTIONS": "50"}
        script = CONTRIB / "load-tests" / "pgbench-phases"
        run(script, server.pid, *server.connection, "postgres", env=environment)
        phases = phase_allocations(public / "rec")
        server.shut_down()
    phases.pop("exit", None)  # pgbench's last backends may end just after the last dump
    assert list(phases) == ["warm-up", "select-only", "simple-update", "tpcb-like"]
    assert min(phases.values()) > 0


@pytest.mark.parametrize("script", ["wrk-phases", "pgbench-phases"])
def test_scripts_explain_themselves(script):
    done = run(CONTRIB / "load-tests" / script, status=2, stdin=subprocess.DEVNULL)
    assert "usage" in done.stderr
