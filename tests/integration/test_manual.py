"""The man pages and --help: clean, complete, and installed."""

import functools
import re

import pytest

from harness import SOURCE, need, profctl, run

PAGES = sorted((SOURCE / "man").glob("*.[1-8]"))


@functools.cache
def help_texts():
    names = re.findall(r"^  (\S+) ", profctl("--help").stdout, re.MULTILINE)
    return {name: profctl(name, "--help").stdout for name in names}


def rendered(page):
    return re.sub(".\b", "", run(need("mandoc"), "-Tascii", "-Owidth=500", page).stdout)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_is_clean_and_installed(page):
    lint = run(need("mandoc"), "-Tlint", page, status=None)
    assert (lint.stdout, lint.returncode) == ("", 0)
    assert f"man/{page.name}" in (SOURCE / "man" / "local.mk").read_text()


def test_every_command_has_an_example():
    assert {"run", "top", "completion"} <= help_texts().keys()
    for name, text in help_texts().items():
        assert f"profctl {name}" in text.partition("\nExamples:\n")[2], name


def test_every_command_and_flag_is_in_the_clients_page():
    parts = re.split(r"^   (\S+)\n", rendered(SOURCE / "man" / "profctl.1"), flags=re.MULTILINE)
    entries = dict(zip(parts[1::2], parts[2::2]))
    assert entries.keys() == help_texts().keys(), 'run "make update-man"'
    for name, text in help_texts().items():
        flags = set(re.findall(r"^  (?:-\w, |    )(--[\w-]+)", text, re.MULTILINE)) - {"--help"}
        assert flags <= set(re.findall(r"--[\w-]+", entries[name])), 'run "make update-man"'


def test_every_call_is_in_the_headers_page():
    header = (SOURCE / "include" / "profctl.h").read_text()
    calls = re.findall(r"PROFCTL_INLINE_ int (\w+[a-z])\(", header)
    assert calls and all(f"{call}(" in rendered(SOURCE / "man" / "profctl.3") for call in calls)


def test_the_docs_give_each_command_only_flags_that_it_takes():
    pages = [SOURCE / "README.md", *(SOURCE / "docs").glob("*.md")]
    text = "".join(page.read_text() for page in pages).replace("\\\n", " ")
    calls = re.findall(r"profctl ([a-z-]+)((?:(?! -- |profctl )[^`|;&()\n])*)", text)
    used = {(name, flag) for name, rest in calls for flag in re.findall(r" (--[\w-]+)", rest)}
    helps = help_texts()
    assert len(used) > 30
    assert {(n, f) for n, f in used if not re.search(rf" {f}[ \[]", helps.get(n, ""))} == set()
