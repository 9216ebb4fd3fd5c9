"""The check that keeps the source in its layers finds each kind of fault."""

import sys
from pathlib import Path

import pytest

from harness import SOURCE, run

TREE = {
    "agent/util/lock.h": "",
    "agent/os/process.h": "extern int shared_count;\n",
    "agent/profilers/heap/heap.h": '#include "os/process.h"\n',
    "agent/control/server.c": '#include "util/lock.h"\n',
    "ctl/cmd/command.h": "",
}


def check(status, **additions):
    for name, text in {**TREE, **additions}.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    return run(sys.executable, SOURCE / ".ci" / "layers.py", ".", status=status).stderr


def test_a_tree_in_layers_passes():
    assert check(0) == ""


@pytest.mark.parametrize(
    "file, text, message",
    [
        ("agent/util/a.c", '#include "os/process.h"', "includes from os"),
        ("ctl/model/a.c", '#include "cmd/command.h"', "includes from cmd"),
        ("agent/control/a.c", '#include "profilers/heap/heap.h"', "struct backend"),
        ("agent/control/a.c", '#include "os/process.h"\nint x = shared_count;', "shared_count"),
        ("agent/extra/a.c", "", "not in the list of layers"),
    ],
)
def test_a_fault_is_named(file, text, message):
    errors = check(1, **{file: text})
    assert file in errors and message in errors
