"""A pytest plugin that runs the integration tests' own programs as aarch64 code, under qemu-user.

The agent comes from $PROFCTL_CROSS_BUILD and the libraries from $QEMU_LD_PREFIX. The client stays
native, and reads with --sysroot. Tests that need a native program must be left out.
"""

import functools
import os
import tempfile
from pathlib import Path

import harness

CROSS_BUILD = Path(os.environ["PROFCTL_CROSS_BUILD"]).resolve()
SYSROOT = Path(os.environ["QEMU_LD_PREFIX"]).resolve()
READING_COMMANDS = ("phases", "top", "callers", "annotate", "sizes", "leaks")
native_profctl = harness.profctl


@functools.cache
def target(name, *flags):
    source = harness.TARGETS / name
    compiler = "aarch64-linux-gnu-" + ("g++" if source.suffix == ".cc" else "gcc")
    program = Path(tempfile.mkdtemp(prefix="target.", dir=CROSS_BUILD)) / source.stem
    common = ["-O2", "-g", "-pthread", "-D_GNU_SOURCE"]
    harness.run(compiler, *common, f"-I{harness.SOURCE}/include", source, "-o", program, *flags)
    if "-shared" in flags:
        return program
    launcher = program.with_suffix(".launcher")
    defines = (f'-DPROGRAM="{program}"', "-D_GNU_SOURCE")
    harness.run("gcc", "-static", *defines, Path(__file__).with_name("launcher.c"), "-o", launcher)
    return launcher


def profctl(command, *arguments, **options):
    sysroot = ("--sysroot", SYSROOT) if command in READING_COMMANDS else ()
    return native_profctl(command, *arguments, *sysroot, **options)


harness.AGENT = CROSS_BUILD / "libprofagent.so"
harness.target = target
harness.profctl = profctl
