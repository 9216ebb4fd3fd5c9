#!/usr/bin/python3
"""Fails if an include points up a layer, or a folder of the agent names another's variable."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Lowest first. A folder may include its own headers, those of the folders before it, and include/.
LAYERS = {
    "agent": """util os unwind output profilers profilers/callgrind profilers/heap profilers/cpu
        profilers/wall profilers/timeline profilers/perf_map control hooks entry""".split(),
    "ctl": """base model read symbol recording load analyze write report target attach
        serve cmd .""".split(),
}
VARIABLE = re.compile(r"^(?:extern (?!const|HIDDEN const)[^(;{]*?|\} )(\w+)(?:\[.*\])?;", re.M)


def code_of(file: Path) -> str:
    return re.sub(r'/\*.*?\*/|"(?:\\.|[^"\\\n])*"', "", file.read_text(), flags=re.S)


def check_includes(half: Path, layers: list[str], file: Path) -> Iterator[str]:
    own = str(file.parent.relative_to(half))
    if own not in layers:
        yield f"{file}: {own} is not in the list of layers"
        return
    for other in re.findall(r'^#include "(.+)/[^/]+"', file.read_text(), re.M):
        if other not in layers[: layers.index(own) + 1]:
            yield f"{file}: includes from {other}, which is not below {own}"
        elif other.startswith("profilers/") and not own.startswith("profilers/"):
            yield f"{file}: reaches {other} other than through struct backend"


def included(half: Path, file: Path) -> set[Path]:
    direct = {half / name for name in re.findall(r'^#include "(.+/.+)"', file.read_text(), re.M)}
    return direct.union(*(included(half, header) for header in direct))


def check_variables(half: Path) -> Iterator[str]:
    files = sorted(half.rglob("*.[ch]"))
    code = {file: code_of(file) for file in files}
    for header in (file for file in files if file.suffix == ".h"):
        for name in VARIABLE.findall(code[header]):
            use = re.compile(rf"(?<![\w.>])(?<!struct ){name}\b")
            for file in files:
                if file.parent != header.parent and use.search(code[file]):
                    if header in included(half, file):
                        yield f"{file}: names {name}, a variable of {header.parent}"


def main(root: Path) -> int:
    faults: list[str] = []
    for name, layers in LAYERS.items():
        for file in sorted((root / name).rglob("*.[chS]")):
            if "node_modules" not in file.parts:
                faults += check_includes(root / name, layers, file)
    faults += check_variables(root / "agent")
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1]))
