"""Rewrites the COMMANDS section of profctl.1 from the client's --help: `make update-man`.

Usage: update.py PROFCTL PAGE
"""

import re
import subprocess
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

FLAG = re.compile(r"  (?:-(\w), |    )--([\w-]+)(?:\[=(\S+)\]| (\S+))? +(.*)")


def help_text(client: str, *words: str) -> str:
    return subprocess.check_output([client, *words, "--help"], text=True)


def escaped(text: str) -> str:
    text = text.replace("\\", "\\e").replace("--", "\\-\\-")
    text = re.sub(r"[^\x00-\x7f]", lambda letter: f"\\[u{ord(letter[0]):04X}]", text)
    return f"\\&{text}" if text.startswith((".", "'")) else text


def prose(text: str) -> Iterator[str]:
    """roff wants each sentence to begin a line."""
    for sentence in re.split(r"(?<=[.?])\s+(?=[A-Z\"-])", " ".join(text.split())):
        yield from map(escaped, textwrap.wrap(sentence, 72, break_on_hyphens=False))


def verbatim(text: str) -> Iterator[str]:
    yield ".Bd -literal -offset indent"
    yield from map(escaped, textwrap.dedent(text).strip("\n").splitlines())
    yield ".Ed"


def flag_entry(line: str) -> Iterator[str]:
    found = FLAG.fullmatch(line)
    if not found:
        raise SystemExit(f"cannot read this line of --help: {line}")
    letter, name, optional, value, meaning = found.groups()
    if name == "help":
        return
    forms = f"Fl {letter} , Fl -{name}" if letter else f"Fl -{name}"
    takes = f" Ns Op = Ns Ar {optional}" if optional else f" Ar {value}" if value else ""
    yield f".It {forms}{takes}"
    yield from prose(meaning)


def command_entry(client: str, name: str) -> Iterator[str]:
    opening, options, examples = re.split(r"\n\n(?:Options|Examples):\n", help_text(client, name))
    usage, _, description = opening.partition("\n")
    yield f".Ss {name}"
    yield f".Dl {escaped(usage.removeprefix('Usage: ').strip())}"
    for paragraph in description.split("\n\n"):
        if re.search(r"^ |\S  +\S", paragraph, re.MULTILINE):
            yield from verbatim(paragraph)
        else:
            yield ".Pp"
            yield from prose(paragraph)
    flags = [entry for line in options.splitlines() for entry in flag_entry(line)]
    if flags:
        yield from [".Bl -tag -width Ds", *flags, ".El"]
    yield from verbatim(examples)


def main(client: str, path: str) -> None:
    names = re.findall(r"^  (\S+) ", help_text(client), re.MULTILINE)
    entries = "".join(f"{line}\n" for name in names for line in command_entry(client, name))
    page = Path(path)
    before, _, after = re.split(r"(?s)(?<=\n)(\.Ss .*?)?(?=\.Sh ENVIRONMENT)", page.read_text(), 1)
    page.write_text(before + entries + after)


if __name__ == "__main__":
    main(*sys.argv[1:])
