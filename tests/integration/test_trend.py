"""`trend`, and the tags that name its runs."""

import csv
import random
from pathlib import Path

import pytest

from harness import profctl, profctl_json, target
from page_support import HOSTILE, click, figures, point_at, recorder, two_screens


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """30 noisy recordings. The 11th adds 5% to allocations, and the 21st 30% to CPU time."""
    folder = tmp_path_factory.mktemp("history")
    program = target("history.c")
    with recorder(folder) as command:
        for run in range(1, 31):
            tags = ["--tag", "branch=main", "--tag", f"commit=c{run}"]
            steps = [int(run >= 11), int(run >= 21)]
            command("run", "--heap", "--cpu=250", *tags, "-o", f"{run:02}", program, run, *steps)
    return sorted(folder.iterdir())


def steps(*arguments):
    found = profctl_json("trend", *arguments)["findings"]
    return [(one["index"], one["function"]) for one in found]


def exact(runs):
    """Writes a callgrind file for each run's costs by function."""
    for run, costs in enumerate(runs):
        lines = [f"fn={name}\n0 {round(cost)}\n" for name, cost in costs.items()]
        Path(f"{run:03}").write_text("events: Ir\n" + "".join(lines))
    return [f"{run:03}" for run in range(len(runs))]


def test_it_names_both_planted_steps_and_nothing_else(history):
    answer = profctl_json("trend", *history)
    allocations, time = answer["findings"]
    keys = ["run", "metric", "phase", "function"]
    assert [allocations[key] for key in keys] == ["c11", "allocs", "build", "index_words"]
    assert [time[key] for key in keys] == ["c21", "cpu", "search", "rank_pages"]
    assert allocations["after"] / allocations["before"] == pytest.approx(1.05, abs=0.015)
    assert time["after"] / time["before"] == pytest.approx(1.3, abs=0.12)
    assert "temporaries" in allocations["cause"] and allocations["also"] == ["temporary"]

    assert answer["runs"][4]["tags"] == {"branch": "main", "commit": "c5"}
    for series in answer["series"]:
        flags = [
            "--metric",
            series["metric"],
            *(series["phase"] and ["--phase", series["phase"]] or []),
        ]
        assert series["values"][4] == profctl_json("top", history[4], *flags)["total"]


def test_the_tables(history):
    runs = [*history[5:15], "--metric", "allocs"]
    first, _, title, _, everything, build = profctl("trend", *runs).stdout.splitlines()
    assert first.startswith("c11: allocs +") and title == "10 runs, from c6 to c15"
    bars = build.split()[-1]
    assert len(bars) == 10 and max(bars[:5]) < min(bars[5:]) and everything.endswith(bars)
    rows = list(csv.DictReader(profctl("trend", *runs, "--format", "csv").stdout.splitlines()))
    assert [row["run"] for row in rows if row["phase"] == "build"] == [
        f"c{i}" for i in range(6, 16)
    ]
    assert steps(*runs, "--min-step", "10%") == []


@two_screens
def test_the_page(page, history):
    profctl("trend", *history[6:15], "--metric", "allocs", "-o", "trend.html")
    page.open(Path("trend.html"))
    assert "allocs at c11" in page.one("#findings").text
    assert "index_words" in page.one("#findings").text
    click(page, "#findings button")
    point_at(page, ".plot", 3, 40).perform()
    total = profctl_json("top", history[6], "--metric", "allocs")["total"]
    assert figures(page, "#tooltip") == {"allocs": f"{total:,}", "branch": "main", "commit": "c7"}
    assert page.driver.execute_script("return document.body.scrollWidth <= innerWidth")


def test_a_rename_a_drift_and_noise_are_no_steps():
    noise = random.Random(1)
    runs = [
        {
            "old_name" if run < 10 else "new_name": 30000,
            "drifts": 30000 + 300 * run,
            "wobbles": noise.gauss(40000, 2000),
        }
        for run in range(30)
    ]
    assert steps(*exact(runs)) == []


def test_exact_figures_show_a_step_at_once_and_a_revert_too():
    runs = [{"a": 1000, "b": cost} for cost in [500, 500, 700, 500, 500, 400]]
    assert steps(*exact(runs)) == [(2, "b"), (3, "b"), (5, "b")]
    spread = [{f"f{i}": cost for i in range(200)} for cost in [100, 100, 100, 110, 110]]
    assert steps(*exact(spread)) == [(3, None)]


def test_a_steps_levels_end_at_the_steps_of_other_functions():
    runs = [{"a": a, "b": b} for a, b in [(100, 0), (100, 0), (200, 0), (200, 50), (200, 50)]]
    found = profctl_json("trend", *exact(runs))["findings"]
    assert [(one["before"], one["after"]) for one in found] == [(100, 200), (200, 250)]


def test_a_run_that_was_cut_short_is_named():
    profctl("run", "--heap", "-o", "whole", "sh", "-c", ":")
    profctl("run", "--heap", "-o", "crashed", "sh", "-c", "ulimit -c 0; kill -SEGV $$", status=None)
    (note,) = profctl_json("trend", "whole", "crashed")["notes"]
    assert note.startswith("crashed: Incomplete") and "SIGSEGV" in note


def test_a_slower_machine_is_a_note_and_no_finding():
    for run in range(12):
        slowness = 1.4 if run >= 6 else 1
        sample = "app 1 1.0: 1000000 cpu-clock:\n\t1 {} (/app)\n\n"
        costs = {"parse": 500, "render": 300, "send": 200}
        text = "".join(sample.format(name) * round(cost * slowness) for name, cost in costs.items())
        Path(f"{run:02}").write_text(text)
    answer = profctl_json("trend", *sorted(Path().iterdir()))
    assert answer["findings"] == [] and "At 06" in answer["notes"][0]


def test_tags_stay_text_and_bad_input_is_refused():
    for name in "ab":
        profctl("run", "--heap", "--tag", f"note={HOSTILE}\x1b={name}", "-o", name, "true")
    profctl("run", "--cpu", "-o", "c", "true")
    names = [run["name"] for run in profctl_json("trend", "a", "b", "c")["runs"]]
    assert names == [f"{HOSTILE}\x1b=a", f"{HOSTILE}\x1b=b", "c"]
    assert "\x1b" not in profctl("trend", "a", "b", "c").stdout
    assert "KEY=VALUE" in profctl("run", "--tag", "commit", "true", status=2).stderr
    assert "missing" in profctl("trend", "a", "missing", status=1).stderr
    assert '"alocs"' in profctl("trend", "a", "b", "--metric", "alocs", status=1).stderr
    assert "standard input" in profctl("trend", "a", "-", status=2).stderr
