"""The three guides in docs/, each from the compiler to the answer."""

import os
import re
import shutil
from pathlib import Path

import pytest
import yaml

from harness import PROFCTL, SOURCE, TARGETS, need, profctl, profctl_json, run, target, unavailable
from reading import record, rows

WORKFLOW = SOURCE / "contrib" / "github-actions" / "profile.yml"


@pytest.mark.parametrize("mangling", [[], ["-Csymbol-mangling-version=v0"]], ids=["legacy", "v0"])
def test_a_temporary_vec_in_rust(mangling):
    rustc = "/usr/bin/rustc" if Path("/usr/bin/rustc").exists() else unavailable("rustc")
    for name, flags in [("before", []), ("after", ["--cfg", "temporary"])]:
        run(rustc, "-O", "-g", *mangling, *flags, TARGETS / "shade.rs", "-o", "shade")
        record(name, "--", "./shade")
    answer = profctl_json("diff", "before", "after")
    first = answer["rows"][0]
    assert (answer["metric"], first["name"], first["delta"]) == ("allocs", "shade::score", 200_000)
    assert answer["findings"][0] == (
        "shade::score (shade.rs:13): +200,000 temporaries, 16 B regrown to 32 B, "
        "size classes 9-16 B and 17-32 B"
    )


def record_audio_builds(option, blocks):
    for name, flags in [("before", []), ("after", ["-DOUT_OF_LINE"])]:
        shutil.copy(target("audio.cc", *flags), "audio")
        record(name, option, "--", "./audio", blocks)


NO_LONGER_INLINED = (
    r"operator\*\(Quad const&, Quad const&\) \(audio.cc:\d+\) "
    r"is no longer inlined into Voice::render\(\)(, \+\S+ calls)?\n"
)


@pytest.mark.parametrize("option, blocks", [("--cpu", "2000000"), ("--callgrind", "1000")])
def test_an_operator_that_is_no_longer_inlined(option, blocks):
    record_audio_builds(option, blocks)
    assert re.search(NO_LONGER_INLINED, profctl("diff", "before", "after").stdout)
    assert "is newly inlined into Voice::render()" in profctl("diff", "after", "before").stdout
    assert "inlined" not in profctl("diff", "after", "after").stdout
    listing = profctl("annotate", "after", "Voice::render", "--asm").stdout
    assert re.search(r"(call|bl) +\w+ <operator\*", listing)


def test_inlining_shows_in_plain_callgrind_files_too():
    for name, flags in [("before", []), ("after", ["-DOUT_OF_LINE"])]:
        options = ["--tool=callgrind", f"--callgrind-out-file={name}"]
        run(need("valgrind"), *options, target("audio.cc", *flags), "100")
    assert re.search(NO_LONGER_INLINED, profctl("diff", "before", "after").stdout)


def test_the_workflow_is_valid():
    run(need("actionlint"), WORKFLOW)


def test_the_workflow_summarizes_a_simulation_and_fails_on_a_tenth_more_work():
    need("valgrind")
    workflow = yaml.safe_load(WORKFLOW.read_text())
    source = (TARGETS / "simulation.cc").read_text()
    for side, text in [("base", source), ("new", source.replace("hits(100", "hits(110"))]:
        Path(side).mkdir()
        Path(side, "simulation.cc").write_text(text)
        run("git", "init", side)
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        run("git", "-C", side, *identity, "commit", "--allow-empty", "-m", side)
    environment = {
        **os.environ,
        **workflow["env"],
        "PATH": f"{PROFCTL.parent}:{os.environ['PATH']}",
        "GITHUB_STEP_SUMMARY": "summary.md",
        "GITHUB_RUN_NUMBER": "12",
        "GITHUB_RUN_ATTEMPT": "1",
    }
    scripts = [step["run"] for step in workflow["jobs"]["profile"]["steps"] if "run" in step]
    _, record_both, summarize, compare, post, check = scripts
    for script, status in [(record_both, 0), (summarize, 0), (compare, 0), (check, 1)]:
        if script == compare:
            shutil.copytree("base-recording", "history/00000009-1")
        run("bash", "-eo", "pipefail", "-c", script, env=environment, status=status)

    sections = Path("summary.md").read_text().split("###")
    categories, routines, summary, trend, _, check = sections[1:7]
    assert (
        f"###{summary}".strip() == Path("comment.md").read_text().strip() and "comment.md" in post
    )
    assert re.search(r"\+(9|10)\.\d% CEst against the baseline.*more calls", summary)
    commit = run("git", "-C", "new", "rev-parse", "--short", "HEAD").stdout.strip()
    assert f"- {commit}: CEst +" in trend and Path("trend.html").exists()
    assert "| category | entry symbols | total Mcycles | share |" in categories
    assert re.findall(r"^\| (.*?) \| `(.*?)` \| [\d.]+ \| [\d.]+% \|$", categories, re.M) == [
        ("Tracking", "Propagator::StepAll"),
        (r"Digitize Strips\<32\>", "Strips<32>::digitizeHit<Hit>"),
        (r"Digitize Strips\<8\>", "Strips<8>::digitizeHit<Hit>"),
        ("Digitize Calorimeter", "Calorimeter::digitizeHit"),
    ]
    assert routines.count("` |\n") == 10
    assert re.search(r"\| FAILED \| `CEst=\+5%` .* \+(9|10)\.\d% \|", check)
    assert list(Path("new-recording").glob("*.callgrind"))

    scope = ["new-recording", "--metric", "CEst"]
    tracking = rows("top", *scope, "--category", "Tracking=Propagator::Step")["Tracking"]
    entry = next(row for name, row in rows("top", *scope).items() if "StepAll" in name)
    assert tracking["total"] == entry["total"] and not tracking["estimated"]
    profctl("check", "new-recording", "--baseline", "new-recording", "--max", "Bcm=+0%")
