"""`summary`, and the rules by which findings are chosen."""

import os
import pty
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import PROFCTL, profctl, profctl_json, target
from page_support import HOSTILE, PRINTER


def findings(*arguments):
    return {one["topic"]: one for one in profctl_json("summary", *arguments)["findings"]}


@pytest.mark.parametrize("flags", [[], ["--phase", HOSTILE, "--ignore", "parse_cart", "--per", 10]])
def test_each_findings_command_runs_and_shows_its_figure(shop, flags):
    found = findings(shop / "after", "--baseline", shop / "before", *flags)
    assert found["of allocations from one function"]["function"] == PRINTER
    assert "temporaries" in found["allocs against the baseline"]["text"]
    for one in found.values():
        shown = profctl(*shlex.split(one["command"])[1:]).stdout
        if one["metric"] == "allocs":
            assert one["function"].split("(")[0] in shown
            assert (
                one["text"].split(" of ")[-1].split(" to ")[-1].split(". ")[0].strip(".") in shown
            )


def test_the_commands_for_several_machines_and_for_threads_run(shop):
    for name in ["before", "after"]:
        shutil.copytree(shop / name, name)
    machines = [shop / "after", "after", "--baseline", shop / "before", "--baseline", "before"]
    for flags in [machines, ["after", "--by", "thread"]]:
        found = findings(*flags).values()
        assert found and all(profctl(*shlex.split(one["command"])[1:]).stdout for one in found)
    assert not [one for one in found if " callers " in one["command"]]
    peak = profctl("top", "after", shop / "after", "--metric", "peak").stdout.split()[1:3]
    heading = profctl("summary", "after", shop / "after").stdout
    assert " ".join([*peak, "at the peak of all processes"]) in heading


def test_a_long_names_pattern_matches_no_other_function():
    names = [f"<{'long_' * 9}{kind} as core::default::Default>::default" for kind in "AB"]
    Path("in").write_text(f"main;{names[0]} 900\nmain;{names[1]} 100\n")
    (found,) = findings("in").values()
    matches = profctl_json(*shlex.split(found["command"])[1:])["rows"]
    assert [row["name"] for row in matches] == names[:1]


def test_caveats_are_not_repeated():
    profctl("run", "--heap", "-o", "rec", "--", "bash", "-c", "ls / > /dev/null")
    assert profctl("summary", "rec").stdout.count("is in code with no name") <= 1
    profctl("run", "--heap=sampled", "-o", "sampled", "--", target("growth.c"), 9000)
    assert profctl("top", "sampled").stdout.count("Heap figures are estimates") == 1


def test_it_fits_a_screen_and_labels_stay_text(shop):
    text = profctl("summary", shop / "after").stdout
    assert text.startswith("shop: 4 phases of 1 process\n") and len(text.splitlines()) <= 36
    markdown = profctl("summary", shop / "after", "--phase", HOSTILE, "--format", "markdown").stdout
    prose = [line for line in markdown.splitlines() if not line.startswith("    ")]
    assert r"\<img" in prose[0] and not any(" <" in line or "><" in line for line in prose)
    changes = profctl_json("summary", shop / "after", "--baseline", shop / "before")["changes"]
    diff = profctl_json("diff", shop / "before", shop / "after", "--metric", "allocs")
    assert {key: diff[key] for key in ["metric", "base", "new", "within_noise"]} in changes


def test_run_ends_with_its_first_lines_on_a_terminal():
    reader, terminal = pty.openpty()
    command = [PROFCTL, "run", "--heap", "-o", "rec", target("shop.cc")]
    subprocess.run(command, stderr=terminal, check=True)
    os.close(terminal)
    ending = ""
    with open(reader) as stream, pytest.raises(OSError):
        while line := stream.readline():
            ending += line
    lines = [line.rsplit("\r", 1)[-1] for line in ending.splitlines()]
    first = profctl("summary", "rec", "-n", 3).stdout.splitlines()[1:12]
    assert "callers" in first[4] and [line for line in first if line not in lines] == []


def test_a_rise_is_not_explained_by_a_fall_or_by_unsampled_time():
    Path("old").write_text("main;shrank 5000\nmain;a 100\nmain;b 100\n")
    Path("new").write_text("main;a 3100\nmain;b 2600\nprofctl_unsampled_time 4000\n")
    found = findings("new", "--baseline", "old")
    assert [one["function"] for one in found.values()] == ["a", "a"]
    assert found["samples against the baseline"]["figure"] == "+86.5%"


def test_a_few_samples_make_no_finding():
    profctl("run", "--cpu=10", "-o", "rec", "--", target("history.c"), 1, 0, 0)
    assert 0 < profctl_json("top", "rec", "--metric", "samples")["total"] < 20
    assert not [topic for topic in findings("rec") if "CPU time" in topic]


@pytest.mark.parametrize(
    "kibibytes, grows",
    [([1000, 1000, 1000, 1000], True), ([1000, 9000, 30, 30], False), ([9000, 9, 9, 9], False)],
)
def test_growth_is_a_rise_that_keeps_on(kibibytes, grows):
    profctl("run", "--heap", "-o", "rec", "--", target("growth.c"), *kibibytes)
    assert ("of live heap" in findings("rec")) == grows
