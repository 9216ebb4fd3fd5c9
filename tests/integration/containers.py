"""Containers made with bubblewrap, on a read-only root that holds a program and its libraries."""

import contextlib
import errno
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import PIPES, need, run, unavailable, wait_until
from servers import descendants
from stepper import need_root

# Among the calls that Docker's default profile refuses to a container without extra capabilities.
DOCKER_REFUSES = """acct add_key bpf clock_settime delete_module fsconfig fsmount fsopen fspick
    get_mempolicy init_module io_uring_enter io_uring_register io_uring_setup kcmp kexec_load keyctl
    mbind mount mount_setattr move_mount move_pages open_by_handle_at open_tree perf_event_open
    pidfd_getfd pivot_root process_madvise process_vm_readv process_vm_writev ptrace quotactl reboot
    request_key set_mempolicy setns settimeofday swapoff swapon umount2 unshare
    userfaultfd""".split()
NAMESPACE_FLAGS = 0x7E020000  # of clone
AF_VSOCK = 40
WITH_PROC = "--proc", "/proc", "--dev", "/dev"  # options of bubblewrap


def libseccomp():
    try:
        import seccomp
    except ImportError:
        unavailable("python3-seccomp")
    return seccomp


def filter_like_dockers():
    """Allows calls by name, as Docker does, and some only with certain arguments."""
    seccomp = libseccomp()
    rules = seccomp.SyscallFilter(seccomp.ERRNO(errno.EPERM))
    for number in range(512):
        with contextlib.suppress(ValueError):
            name = seccomp.resolve_syscall(seccomp.Arch(), number).decode()
            if name not in (*DOCKER_REFUSES, "clone", "clone3", "socket"):
                rules.add_rule(seccomp.ALLOW, name)
    rules.add_rule(seccomp.ALLOW, "clone", seccomp.Arg(0, seccomp.MASKED_EQ, NAMESPACE_FLAGS, 0))
    rules.add_rule(seccomp.ALLOW, "socket", seccomp.Arg(0, seccomp.NE, AF_VSOCK))
    rules.add_rule(seccomp.ERRNO(errno.ENOSYS), "clone3")
    return rules


def filter_of_a_hardened_service():
    """What systemd makes of SystemCallFilter=@system-service: any other call kills."""
    seccomp = libseccomp()
    rules = seccomp.SyscallFilter(seccomp.KILL_PROCESS)
    listing = run(need("systemd-analyze"), "syscall-filter").stdout
    sets = {
        block.split()[0]: re.findall(r"^ +([@\w-]+)$", block, re.M)
        for block in listing.strip().split("\n\n")
    }
    names = ["@system-service"]
    for name in names:
        if name in sets:
            names += sets[name]
        else:
            with contextlib.suppress(RuntimeError):  # newer than libseccomp
                rules.add_rule(seccomp.ALLOW, name)
    return rules


def make_root(root, program, *others):
    """Puts the program in /app, where the host has none, and its libraries at their own paths."""
    (root / "app").mkdir(parents=True)
    shutil.copy(program, root / "app")
    libraries = re.findall(r"(/\S+) \(0x", run("ldd", program, *others).stdout)
    for file in map(Path, {*libraries, *others}):
        (root / file.parent.relative_to("/")).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, root / file.relative_to("/"))
    for point in ("proc", "dev", "tmp", "shared"):
        (root / point).mkdir(exist_ok=True)
    return f"/app/{Path(program).name}"


def contents(root):
    return sorted((path, path.lstat().st_mtime_ns) for path in root.rglob("*"))


class Container:
    """`process` is bubblewrap, and `pid` is the host's for the program, which is pid 1 inside."""

    def __init__(self, root, command, options, rules, identity):
        self.root = root
        with tempfile.TemporaryFile() as compiled:
            if rules:
                rules.export_bpf(compiled)
                compiled.seek(0)
                options = *options, "--seccomp", compiled.fileno()
            isolation = "--unshare-all", "--unshare-user", "--as-pid-1", "--die-with-parent"
            words = need("bwrap"), *isolation, "--ro-bind", root, "/", *options, "--", *command
            self.process = subprocess.Popen(
                list(map(str, words)), pass_fds=[compiled.fileno()], cwd="/", **PIPES, **identity
            )
        (self.pid,) = wait_until(lambda: descendants(self.process.pid)[:1])

    def ask(self, line):
        print(line, file=self.process.stdin, flush=True)
        return self.line()

    def line(self):
        return self.process.stdout.readline().strip()

    def finishes_well(self):
        self.process.stdin.close()
        return self.process.wait(timeout=60) == 0

    def descriptors(self):
        return sorted(Path(f"/proc/{self.pid}/fd").iterdir())

    def end(self):
        if self.process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)
        self.process.wait(timeout=60)


@pytest.fixture(name="contain")
def contain_fixture(public):
    need_root()
    if run(need("bwrap"), "--unshare-all", "--ro-bind", "/", "/", "true", status=None).returncode:
        unavailable("the right to make namespaces")
    started = []

    def contain(program, *arguments, options=(), files=(), rules=None, **identity):
        root = public / f"root-{len(started)}"
        command = make_root(root, program, *files), *arguments
        started.append(Container(root, command, options, rules, identity))
        return started[-1]

    yield contain
    for container in started:
        container.end()
