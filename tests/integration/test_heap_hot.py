"""The ways that take over once a program has allocated a lot: generated code, mirrors of another
thread's sites, and calls that are bound straight to the hooks."""

import re
from pathlib import Path

import pytest

from harness import AGENT, costs, preloaded, profctl, run, target, wait_until
from heap_support import Driven, heap_parts, record

ROUNDS = 6000
LEFT_BYTES = 0 + 1 + 8 + 9 + 255 + 256 + 257 + 2047 + 2048 + 131071 + 131072

# As systemd's MemoryDenyWriteExecute does.
NO_NEW_CODE = """
import errno, mmap, os, seccomp, sys
rules = seccomp.SyscallFilter(seccomp.ALLOW)
executable = seccomp.Arg(2, seccomp.MASKED_EQ, mmap.PROT_EXEC, mmap.PROT_EXEC)
rules.add_rule(seccomp.ERRNO(errno.EPERM), "mprotect", executable)
rules.load()
os.execvp("env", ["env", *sys.argv[1:]])
"""


def start(spawn, *flags, **settings):
    return Driven(spawn, [target("heap_hot.c", *flags)], **settings)


def permissions_of_anonymous_code(program):
    maps = Path(f"/proc/{program.process.pid}/maps").read_text()
    return set(re.findall(r" (..x.) 00000000 00:00 0 *$", maps, re.M))


def assert_stacks_are_exact(rounds, *flags):
    found = costs("allocs", *flags, column="total")
    known = {
        "left": 11 * rounds,
        "right": rounds,
        "rare": rounds // 1000,
        "outer_variable": rounds,
        "refused": rounds // 2,
    }
    assert {function: found[function] for function in known} == known
    assert costs("bytes", *flags, column="total")["left"] == LEFT_BYTES * rounds
    assert costs("temporary", *flags, column="total")["left"] == 11 * rounds
    assert costs("live", *flags, column="total")["left"] == 0


@pytest.mark.parametrize("flags", [[], ["-O0", "-no-pie"]])
@pytest.mark.parametrize("checking", [0, 1])
def test_generated_code_tells_stacks_and_sizes_apart(spawn, flags, checking):
    program = start(spawn, *flags, HEAP_CHECK=checking)
    program.do(f"stacks {ROUNDS}")
    assert permissions_of_anonymous_code(program) == {"r-xp"}
    profctl("dump")
    assert_stacks_are_exact(ROUNDS)
    assert heap_parts()[0].get("stacks_mismatched", 0) == 0
    assert heap_parts()[0].get("stacks_checked", 0) >= checking * 13 * ROUNDS


def test_generated_code_keeps_size_classes(spawn):
    start(spawn).do(f"stacks {ROUNDS}")
    profctl("dump", "code")
    Path("rec").rename("with-code")
    program = start(spawn, NO_PATCHING=1)
    program.do(f"stacks {ROUNDS}")
    assert permissions_of_anonymous_code(program) == set()
    profctl("dump", "code", "-p", program.process.pid)
    assert profctl("sizes", "with-code").stdout == profctl("sizes", "rec").stdout


def test_a_process_that_may_not_make_code_is_counted_all_the_same(spawn):
    settings = [f"LD_PRELOAD={AGENT}", "PROFCTL_DIR=rec", "PROFCTL_START=heap"]
    command = ["/usr/bin/python3", "-c", NO_NEW_CODE, *settings, target("heap_hot.c")]
    program = Driven(spawn, ["env", "-u", "LD_PRELOAD", *command], START="")
    program.do(f"stacks {ROUNDS}")
    assert permissions_of_anonymous_code(program) == set()
    profctl("dump")
    assert_stacks_are_exact(ROUNDS)


@pytest.mark.parametrize("no_code", [0, 1])
def test_known_stacks_are_forgotten_with_a_library(spawn, no_code):
    for name in ("one", "two"):
        Path(f"{name}.c").write_text(
            "#include <stdlib.h>\n"
            f"__attribute__((noinline)) static void {name}(void) {{ free(malloc(8)); }}\n"
            f"void run(long count) {{ while (count--) {name}(); }}\n"
        )
        run("gcc", "-g", "-shared", "-fPIC", f"{name}.c", "-o", f"{name}.so")
    start(spawn, NO_PATCHING=no_code).do("./one.so 3000", "./two.so 4000", "./one.so 10")
    profctl("dump")
    assert (costs("allocs")["one"], costs("allocs")["two"]) == (3010, 4000)


def test_closing_a_library_costs_little_for_threads_that_have_nothing_to_forget(spawn):
    Path("empty.c").write_text("void run(long count) {}")
    run("gcc", "-shared", "-fPIC", "empty.c", "-o", "empty.so")
    program = start(spawn)
    program.do("crowd 20", "./empty.so 1")
    profctl("stop")
    folder = Path(f"/proc/{program.process.pid}")
    (folder / "clear_refs").write_text("2")
    program.do("./empty.so 1")
    mappings = re.findall(
        r"^\w+-\w+ \S+ \w+ 00:00 .*?^Referenced: *(\d+)",
        (folder / "smaps").read_text(),
        re.M | re.S,
    )
    pages_touched = sum(map(int, mappings)) // 4
    assert 0 < pages_touched < 3 * 300


def test_counting_goes_on_when_the_space_for_code_is_used_up(spawn):
    start(spawn).do("crowd 2100")
    profctl("dump")
    assert costs("temporary", column="total")["right"] == 300 * 2100


def interrupt(*arguments, **settings):
    """Returns how often the signal handler has acted."""
    actions = int(record(target("heap_stepped.c"), *arguments, settings=settings).stdout)
    assert actions > 50
    return actions


def test_a_handler_can_take_a_backtrace_at_any_instruction():
    interrupt("backtrace")
    assert costs("allocs")["allocate"] == 1502


@pytest.mark.parametrize("manner", [[], ["once"]])
def test_a_handler_can_allocate_at_any_instruction(manner):
    actions = interrupt(*manner, "allocate")
    dropped = sum(heap_parts()[0]["dropped"].values())
    assert costs("allocs")["allocate_in_handler"] + dropped == actions + 1
    assert costs("live")["allocate"] == 0
    assert costs("peak")["allocate"] == 80000


def test_a_handler_can_fork_at_any_instruction():
    interrupt("fork", FIND_LEAKS=1)
    assert len(heap_parts()) > 5
    assert not [note for part in heap_parts() for note in part["notes"] if "could not" in note]


def test_a_thread_gets_no_mirror_of_the_sites_that_it_has_taken_over(spawn):
    start(spawn).do("take-over 100")
    profctl("dump")
    assert costs("temporary", column="total")["right"] == 100


@pytest.mark.parametrize("mode", ["exact", "1K"])
def test_frees_make_no_system_call_once_the_program_is_in_a_sandbox(spawn, mode):
    program = start(spawn, HEAP=mode)
    program.do("sandbox 5000")
    assert "Seccomp:\t1" in Path(f"/proc/{program.process.pid}/status").read_text()


def test_many_frees_on_another_thread_keep_levels_and_the_peak(spawn):
    start(spawn).do("hand-over 1")
    profctl("dump")
    found = [costs(metric)["produce"] for metric in ("allocs", "temporary", "live", "peak")]
    assert found == [20000, 0, 700, 500000]


def slot_of_malloc(program):
    """What the program's calls of malloc lead to. It isn't position-independent."""
    relocations = run("readelf", "--relocs", f"/proc/{program.process.pid}/exe").stdout
    with open(f"/proc/{program.process.pid}/mem", "rb") as memory:
        memory.seek(int(re.search(r"^(\w+) .*JUMP_SLO.* malloc@", relocations, re.M)[1], 16))
        return memory.read(8)


def bind(program):
    unbound = slot_of_malloc(program)
    program.do(f"stacks {2 * ROUNDS}")
    wait_until(lambda: profctl("status") and slot_of_malloc(program) != unbound)
    return unbound


@pytest.mark.parametrize("binding", ["-Wl,-z,lazy", "-Wl,-z,now"])
def test_calls_that_are_bound_to_one_mode_follow_to_the_next(spawn, binding):
    program = start(spawn, "-no-pie", binding, HEAP="1K")
    program.do("stacks 1")
    unbound = bind(program)
    profctl("stop")
    assert slot_of_malloc(program) == unbound
    profctl("dump", "sampled")
    program.do("stacks 1000")
    profctl("start", "heap", "--heap=exact")
    bind(program)
    program.do(f"stacks {ROUNDS}")
    profctl("dump", "exact")
    assert_stacks_are_exact(3 * ROUNDS, "--phase", "exact")


def test_detach_undoes_bound_calls(spawn):
    command = ["env", "-u", "LD_PRELOAD", target("heap_hot.c", "-no-pie", "-Wl,-z,now")]
    program = Driven(spawn, command, START="")
    original = slot_of_malloc(program)
    profctl("attach", program.process.pid, "-o", "rec")
    profctl("start", "heap")
    bind(program)
    profctl("detach")
    assert slot_of_malloc(program) == original
    assert_stacks_are_exact(2 * ROUNDS)


def test_a_sandbox_sees_no_call_of_the_agents_when_it_unmaps():
    script = """import mmap, os, seccomp
mapping = mmap.mmap(-1, 1 << 20)
rules = seccomp.SyscallFilter(seccomp.ALLOW)
rules.add_rule(seccomp.KILL_PROCESS, "rt_sigprocmask")
rules.load()
mapping.close()
mmap.mmap(-1, 1 << 20)
os._exit(7)"""
    run("/usr/bin/python3", "-c", script, env=preloaded(DIR="rec", START="heap"), status=7)
