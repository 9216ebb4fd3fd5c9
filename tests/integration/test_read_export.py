"""Each export opens in its own tool, with the same total."""

import json
import shutil
from pathlib import Path

import pytest

from harness import profctl
from reading import DATA, PROFILES, callgrind_annotate, costs, pprof_top, refusal, self_costs, total


@pytest.fixture(params=["heap", "graph", "stacks"])
def source(request):
    """An input, with the options that choose one metric of it."""
    if request.param == "heap":
        return [shutil.copytree(DATA / "format-1", "rec"), "--metric", "allocs"]
    return [PROFILES / ("features.callgrind" if request.param == "graph" else "stacks.folded")]


def export(source, to):
    profctl("export", *source, "--to", to, "-o", "out")
    return "out"


def test_pprof(source):
    theirs, whole = pprof_top(export(source, "pprof"))
    assert whole == total(*source)
    assert theirs == costs(*source) == costs("out", *source[1:])


def test_callgrind(source):
    theirs, whole = callgrind_annotate(export(source, "callgrind"))
    assert whole == total(*source)
    assert +theirs == self_costs(*source)
    assert costs("out") == costs(*source)


def test_folded(source):
    lines = Path(export(source, "folded")).read_text().splitlines()
    assert sum(int(line.rsplit(" ", 1)[1]) for line in lines) == total(*source)
    assert costs("out") == costs(*source)


def test_speedscope(source):
    document = json.loads(Path(export(source, "speedscope")).read_text())
    (profile,) = document["profiles"]
    own = dict.fromkeys(self_costs(*source), 0)
    for stack, weight in zip(profile["samples"], profile["weights"], strict=True):
        own[document["shared"]["frames"][stack[-1]]["name"]] += weight
    assert own == self_costs(*source) and profile["endValue"] == total(*source)


def test_stacks_from_a_graph_are_called_approximate():
    done = profctl("export", PROFILES / "features.callgrind", "--to", "folded", "-o", "-")
    assert "main;libm.so.6+0x3000 30\n" in done.stdout and "approximate" in done.stderr


def test_a_failed_export_destroys_nothing():
    shutil.copy(PROFILES / "stacks.folded", "in")
    Path("out").write_text("older")
    refusal("export", "in", "--to", "pprof", "-o", "in")
    refusal("export", "in", "--to", "pprof", "--metric", "none", "-o", "out")
    refusal("export", "in", "--to", "trace", "-o", "out")
    assert total("in") == 15 and Path("out").read_text() == "older"
    assert "No space" in refusal("export", "in", "--to", "folded", "-o", "/dev/full")
