"""The manual says what the product does: the tutorial's output, error messages, and links."""

import os
import re
import shlex
from pathlib import Path

import pytest

from harness import PROFCTL, SOURCE, free_port, need, run

DOCS = SOURCE / "docs"
PAGES = [SOURCE / "README.md", *sorted(DOCS.glob("*.md"))]
SEPARATOR = "\f"


def transcript(page):
    """The commands of a page's console blocks, each with the output that follows it."""
    blocks = re.findall(r"^```console\n(.*?)^```$", page.read_text(), re.M | re.S)
    return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks), re.M)


def replay(commands, folder, cwd=SOURCE):
    """Runs commands in one shell, with `folder` for /tmp/tutorial, and returns their outputs."""
    script = "set -e; exec 2>&1\n" + "".join(
        f"{{ {command.replace('/tmp/tutorial', shlex.quote(folder))}; }} || exit\nprintf '\\f'\n"
        for command in commands
    )
    environment = {**os.environ, "PATH": f"{PROFCTL.parent}:{os.environ['PATH']}", "COLUMNS": "100"}
    printed = run("bash", "-c", script, cwd=cwd, env=environment, status=None).stdout
    return printed.replace(folder, "/tmp/tutorial").split(SEPARATOR)


def test_the_tutorial_shows_real_output():
    need("patch")
    commands, shown = zip(*transcript(DOCS / "tutorial.md"))
    assert len(commands) > 15
    printed = replay(commands, str(Path("tutorial").resolve()))
    assert list(zip(commands, printed)) == list(zip(commands, shown))
    assert Path("tutorial/report.html").exists()


def wording(output):
    """The lines of an output, without the figures that depend on the compiler."""
    lines = (re.sub(r"\b(0x)?\d[\w,.]*", "N", line) for line in output.splitlines())
    return [" ".join(line.split()) for line in lines if line not in ["", "..."]]


@pytest.mark.parametrize(
    "guide, tool", [("ci", "valgrind"), ("inlining", "valgrind"), ("rust-temporaries", "rustc")]
)
def test_a_guide_runs_as_written_and_prints_the_lines_that_it_shows(guide, tool):
    need(tool)
    Path("tests").symlink_to(SOURCE / "tests")
    commands, shown = zip(*transcript(DOCS / f"guide-{guide}.md"))
    *printed, _ = replay(["COLUMNS=160", *commands], "/tmp/tutorial", cwd=".")[1:]
    assert len(printed) == len(commands) > 3, printed
    for excerpt, output in zip(shown, printed):
        rest = iter(wording(output))
        assert [line for line in wording(excerpt) if line not in rest] == [], output


def test_the_readmes_examples_run_as_written():
    """All but the first block, which installs packages and builds profctl."""
    need("jq"), need("redis-server")
    readme, port = PAGES[0].read_text(), str(free_port())
    _, whole_run, load_test, comparison = re.findall(r"^```sh\n(.*?)^```$", readme, re.M | re.S)
    (keep,) = re.findall(r"`(mv .*?)`", readme)
    blocks = [whole_run, load_test, keep, load_test, comparison]
    commands = [
        line.partition(" # ")[0].replace("7777", port)
        for line in "\n".join(blocks).splitlines()
        if line
    ]
    try:
        *printed, rest = replay(commands, "/tmp/tutorial", cwd=".")
    finally:
        run("redis-cli", "-p", port, "shutdown", "nosave", status=None)
    assert len(printed) == len(commands), rest
    assert "allocations from one function" in printed[1] and "jv_" in printed[2]
    assert "processMultibulkBuffer" in printed[-4] and Path("report.html").exists()
    assert re.search(r"^ok +allocs=\+5%", printed[-1], re.M)


def test_each_message_in_troubleshooting_is_one_of_the_products():
    files = [file for half in ["agent", "ctl"] for file in (SOURCE / half).rglob("*.[ch]")]
    # String literals that follow each other are one, and quotes in them are escaped.
    code = re.sub(r'"[\s\\]*"', "", "".join(file.read_text() for file in files).replace('\\"', "'"))
    messages = re.findall(r"^\| `(.*?)` \|", (DOCS / "troubleshooting.md").read_text(), re.M)
    assert len(messages) > 20
    assert [text for text in messages if text.replace('"', "'") not in code] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_the_readme_lists_the_page(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.S)
    links = re.findall(r"\]\((?!\w+://)([^)#]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []
    assert page == PAGES[0] or f"(docs/{page.name})" in PAGES[0].read_text()
