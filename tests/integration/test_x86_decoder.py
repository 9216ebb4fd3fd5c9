"""The decoder by which the agent moves instructions, against objdump on real libraries."""

import os
import random
import re

import pytest

from harness import LONG, SOURCE, need, run, target

pytestmark = pytest.mark.soak
SEED = int(os.environ.get("PROFCTL_SEED", 1))
WINDOW = 1 << (22 if LONG else 16)
PREFIX = r"(?:rex\S*|data16|addr32|lock|rep\w*|bnd|notrack|[c-gs]s)"


def disassemble(library):
    """A seeded part of its code. It may begin within an instruction, which gives odd ones."""
    path = run("gcc", f"-print-file-name={library}").stdout.strip()
    section = re.search(r"\.text +(\w+) +(\w+)", run(need("objdump"), "-h", path).stdout)
    size, start = (int(number, 16) for number in section.groups())
    start += random.Random(SEED).randrange(max(size - WINDOW, 1))
    window = (f"--start-address={start}", f"--stop-address={start + WINDOW}")
    listing = run("objdump", "-d", "-w", "-j.text", *window, path).stdout
    for address, code, text in re.findall(r"^ *(\w+):\t([\w ]+?) *\t(.*)", listing, re.M):
        text = re.sub(rf"^(?:{PREFIX}\b *)*", "", text)
        # objdump shows a wait and the instruction after it as one.
        if text and not re.search(r"\(bad\)|^\.byte", text) and not code.startswith("9b "):
            yield int(address, 16), code, text


def expected(address, code, text):
    branch = re.match(r"(?:j\w+|call|loop\w*|xbegin)(?:,p[nt])? +([0-9a-f]+)", text)
    relative = branch or re.search(r"%rip.*# ([0-9a-f]+)", text)
    distance = int(relative[1], 16) - address if relative else "-"
    if relative and distance >= 1 << 62:
        distance -= 1 << 64
    is_indirect_call = bool(re.match(r"call +\*", text))
    return f"{len(code.split())} {bool(branch):d} {is_indirect_call:d} {distance}"


@pytest.mark.parametrize("library", ["libc.so.6", "libm.so.6", "libmvec.so.1", "libstdc++.so.6"])
def test_lengths_and_targets_equal_those_of_objdump(library):
    instructions = list(disassemble(library))
    lines = "".join(f"{code}\n" for _, code, _ in instructions)
    decoder = target(
        "../unit/x86_decoder.c", f"-I{SOURCE}/agent", SOURCE / "agent/os/x86_instruction.c"
    )
    found = run(decoder, input=lines).stdout.splitlines()
    assert len(found) == len(instructions) > 5000
    wrong = [(ours, each) for ours, each in zip(found, instructions) if ours != expected(*each)]
    assert not wrong[:10]
