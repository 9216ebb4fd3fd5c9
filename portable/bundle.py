"""Completes an installed tree for the portable tarball: bundle.py TREE CONDA-PREFIX.

It copies in the libraries that the client needs and their licences, and fails if any file would
need more from the system than glibc 2.28.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

NEWEST_GLIBC = (2, 28)
GLIBC_LIBRARY = re.compile(r"(lib(c|dl|m|pthread|resolv|rt)|ld-linux-x86-64)\.so\.\d+")
AGENT = "lib/profctl/libprofagent.so"
ARCHIVES_IN_AGENT = ["libev.a", "libz.a"]
LIBIBERTY_LICENCES = ["/usr/share/doc/libiberty-dev/copyright", "/usr/share/common-licenses/LGPL-2"]


def readelf(option: str, file: Path) -> str:
    return subprocess.check_output(["readelf", "--wide", option, file], text=True)


def needed_beyond_glibc(file: Path) -> list[str]:
    names = re.findall(r"\(NEEDED\).*\[(.*)\]", readelf("--dynamic", file))
    return [name for name in names if not GLIBC_LIBRARY.fullmatch(name)]


def check_symbols(file: Path) -> None:
    for symbol, minor in re.findall(r"UND (\w+)@GLIBC_2\.(\d+)", readelf("--dyn-syms", file)):
        if (2, int(minor)) > NEWEST_GLIBC:
            sys.exit(f"{file} needs {symbol} of glibc 2.{minor}")


def copy_libraries(programs: list[Path], prefix: Path, folder: Path) -> list[str]:
    """Copies all that the programs load, and returns the libraries' names."""
    copied: list[str] = []
    waiting = list(programs)
    while waiting:
        file = waiting.pop()
        check_symbols(file)
        for name in needed_beyond_glibc(file):
            if name not in copied:
                copied.append(name)
                waiting.append(Path(shutil.copy(prefix / "lib" / name, folder)))
    return copied


def packages_of(libraries: list[str], prefix: Path) -> list[dict[str, Any]]:
    packages = [json.loads(file.read_text()) for file in sorted(prefix.glob("conda-meta/*.json"))]
    paths = {f"lib/{name}" for name in libraries}
    return [package for package in packages if paths & set(package["files"])]


def copy_licences(packages: list[dict[str, Any]], folder: Path) -> None:
    rows = [
        "What this tarball holds apart from profctl. Each has its licence in a folder here.",
        "",
    ]
    for package in packages:
        # The recipe says where the source is, and how it was built.
        info = Path(package["extracted_package_dir"]) / "info"
        shutil.copytree(info / "licenses", folder / package["name"])
        shutil.copytree(info / "recipe", folder / package["name"] / "recipe")
        rows.append("{name} {version} (conda-forge build {build}): {license}".format(**package))
    (folder / "libiberty").mkdir()
    for licence in LIBIBERTY_LICENCES:
        shutil.copy(licence, folder / "libiberty")
    rows.append("libiberty's demangler (Debian's libiberty-dev), linked into the client")
    (folder / "README").write_text("\n".join(rows) + "\n")


def main(tree: Path, prefix: Path) -> None:
    if extra := needed_beyond_glibc(tree / AGENT):
        sys.exit(f"the agent must need glibc alone, and needs {', '.join(extra)}")
    programs = [tree / AGENT, *tree.glob("bin/*"), *tree.glob("libexec/profctl/*")]
    subprocess.check_call(["strip", "--strip-debug", *programs])
    libraries = copy_libraries(programs, prefix, tree / "lib" / "profctl")
    copy_licences(packages_of(libraries + ARCHIVES_IN_AGENT, prefix), tree / "share" / "licenses")
    shutil.copy(Path(__file__).resolve().parents[1] / "LICENSE", tree)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
