"""A program that uses musl is refused, and runs as it would without profctl."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from harness import PIPES, need, profctl, run


def test_musl_is_refused_and_untouched(spawn, tmp_path):
    source = tmp_path / "musl.c"
    source.write_text('#include <stdio.h>\nint main() { puts("ready"); fflush(0); getchar(); }')
    run(need("musl-gcc"), source, "-o", "program")
    done = profctl("run", "-o", "rec", "./program", status=1, stdin=subprocess.DEVNULL)
    assert "musl C library" in done.stderr and not done.stdout
    program = spawn(["./program"], **PIPES)
    assert program.stdout.readline() == "ready\n"
    maps = Path(f"/proc/{program.pid}/maps")
    before = maps.read_text()
    assert "musl C library" in profctl("attach", program.pid, "-o", "rec", status=1).stderr
    assert maps.read_text() == before and not os.path.exists("rec")
    program.communicate(timeout=60)
    assert program.returncode == 0


@pytest.mark.parametrize(
    "wrapper",
    [
        ["env", "program"],
        ["sh", "-c", "./program"],
        ["sh", "-c", "exec ./script"],
        [sys.executable, "-c", "import os; os.posix_spawnp('program', 'a'.split(), os.environ)"],
    ],
    ids=["execvp", "vfork", "script", "posix_spawnp"],
)
def test_a_musl_program_that_a_wrapper_runs_is_left_alone(wrapper):
    source = '#include <stdio.h>\n#include <stdlib.h>\nint main() { puts(getenv("LD_PRELOAD")); }'
    Path("musl.c").write_text(source)
    run(need("musl-gcc"), "musl.c", "-o", "program")
    Path("script").write_text(f"#! {os.path.abspath('program')}\n")
    Path("script").chmod(0o755)
    path = f"{os.environ['PATH']}::/nowhere"
    environment = {**os.environ, "PATH": path, "LD_PRELOAD": "libm.so.6"}
    assert profctl("run", "--heap", "--", *wrapper, env=environment).stdout == "libm.so.6\n"
