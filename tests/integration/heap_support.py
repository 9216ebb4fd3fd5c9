"""Recording and reading heap profiles, in the folder "rec"."""

import json
import subprocess
from pathlib import Path

from harness import preloaded, profctl_json, run, target

METRICS = ["allocs", "bytes", "temporary", "live", "live-blocks"]


def record(*command, after_agent="", settings=None, **options):
    environment = preloaded(DIR="rec", START="heap", **(settings or {}))
    environment["LD_PRELOAD"] += f" {after_agent}"
    environment["PYTHONMALLOC"] = "malloc"
    return run(*command, env=environment, **options)


def heap_parts():
    lines = [json.loads(line) for line in Path("rec/index.jsonl").read_text().splitlines()]
    return [line for line in lines if line.get("profiler") == "heap"]


def total(metric):
    return profctl_json("top", "rec", "--metric", metric)["total"]


def plugin(name, frame):
    return target("heap_plugin.cc", "-shared", "-fPIC", f"-DNAME={name}", f"-DFRAME={frame}")


class Driven:
    """A running heap_phases program, or another that answers each line with an empty one."""

    def __init__(self, spawn, command=None, **settings):
        self.process = spawn(
            command or [target("heap_phases.c")],
            env=preloaded(**{"DIR": "rec", "START": "heap", **settings}),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        assert self.process.stdout.readline() == b"\n"

    def do(self, *commands):
        for command in commands:
            self.process.stdin.write(f"{command}\n".encode())
            assert self.process.stdout.readline() == b"\n"
