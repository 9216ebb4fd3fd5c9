"""Helpers for the tests of the reading commands."""

import json
import re
from collections import Counter
from pathlib import Path

from harness import SOURCE, need, profctl, profctl_json, run

DATA = SOURCE / "tests" / "data"
PROFILES = DATA / "profiles"


def rows(*arguments):
    """A command's JSON rows, by name."""
    return {row["name"]: row for row in profctl_json(*arguments)["rows"]}


def costs(*arguments):
    """What `top` gives each name, as (self, total)."""
    return {name: (row["self"], row["total"]) for name, row in rows("top", *arguments).items()}


def self_costs(*arguments):
    return {name: own for name, (own, _) in costs(*arguments).items() if own}


def total(*arguments):
    return profctl_json("top", *arguments)["total"]


def refusal(*arguments, status=1):
    """The message of a command that must fail, and print no result."""
    done = profctl(*arguments, status=status)
    assert done.stdout == ""
    return done.stderr


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def record(folder, *words):
    """`profctl run`; the words are its options, "--" and the program."""
    if "--callgrind" in words:
        need("valgrind")
    profctl("run", "-o", folder, *words)
    return Path(folder)


def write_recording(folder, *events):
    """A recording whose CPU dumps are folded stacks, which are easy to write by hand.

    An event is an index line. One with "stacks" also gets a part that holds them.
    """
    lines = [{"type": "recording", "version": 1}]
    for number, event in enumerate(events):
        line = dict(event)
        if "stacks" in line:
            name = line.pop("file", f"{number}.cpu.prof")
            write(f"{folder}/{name}", line.pop("stacks"))
            lines.append({**line, "type": "part", "profiler": "cpu", "file": name})
        if "reason" in line:
            lines.append({**line, "type": "end"})
        elif "pid" in line:
            lines.append({**line, "type": "process"})
    write(f"{folder}/index.jsonl", "".join(json.dumps(line) + "\n" for line in lines))
    return folder


def pprof_top(path, *options):
    """pprof's (flat, cum) by name, and its total."""
    assert Path(path).is_file()
    everything = ["-nodefraction=0", "-edgefraction=0", "-nodecount=1000000"]
    text = run(need("go"), "tool", "pprof", "-top", *everything, *options, path).stdout
    found = re.findall(
        r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+% +(.*?)(?: \(\S*inline\))?$", text, re.M
    )
    whole = int(re.search(r"of (\d+)\w* total", text)[1])
    return {name: (int(flat), int(cum)) for flat, cum, name in found}, whole


def callgrind_annotate(path):
    """callgrind_annotate's self costs of the first event, added up by function, and its total."""
    options = ["--auto=no", "--threshold=100", "--show-percs=no"]
    event = re.search(r"^events: (\S+)", Path(path).read_text(), re.M)[1]
    text = run(need("callgrind_annotate"), *options, f"--show={event}", path).stdout
    own = Counter()
    for cost, name in re.findall(r"^ *([\d,]+) +[^:\s]+:(.*?)(?: \[[^ ]*\])?$", text, re.M):
        own[re.sub(r"'\d+$", "", name)] += int(cost.replace(",", ""))
    return own, int(re.search(r"([\d,]+) +PROGRAM TOTALS", text)[1].replace(",", ""))
