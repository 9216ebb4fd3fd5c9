"""--work is stored with a phase, and --per work divides each phase by its own."""

from pathlib import Path

import pytest

import stepper
from harness import profctl, profctl_json
from heap_support import Driven
from page_support import function_table

# What a unit of work does: a "set" holds two blocks, and a "get" makes five temporary ones.
COMMANDS = {"set": ("hold", 2), "get": ("mixed", 5)}


@pytest.fixture
def record(spawn):
    def record(folder, *phases, **settings):
        """Each phase is a label, its work, and perhaps a number of further allocations."""
        program = Driven(spawn, DIR=folder, **settings)
        for label, work, *extra in phases:
            verb, each = COMMANDS[label]
            program.do(f"{verb} {work * each + sum(extra)}")
            profctl("dump", label, "--work", work, "-p", program.process.pid)
        program.process.communicate()
        return folder

    return record


def per_work(command, *arguments):
    return profctl_json(command, *arguments, "--metric", "allocs", "--per", "work")


def test_each_phase_is_divided_by_its_own_work(record):
    record("rec", ("set", 100), ("get", 3000), ("get", 1000, 4000))
    plain = profctl_json("phases", "rec")["phases"]
    assert [phase["work"] for phase in plain] == [100, 3000, 1000, None]
    divided = per_work("phases", "rec")
    assert [phase["totals"]["allocs"] for phase in divided["phases"]] == pytest.approx([2, 5, 9])
    for key in ["wall", "allocator_calls"]:
        assert [phase[key] for phase in divided["phases"]] == pytest.approx(
            [phase[key] / phase["work"] for phase in plain[:3]]
        )
    assert "Phases without --work are left out: #4 exit." in divided["notes"]
    assert per_work("top", "rec", "--phase", "get")["total"] == pytest.approx(24000 / 4000)
    assert per_work("top", "rec")["total"] == pytest.approx(2 + 6)
    live = profctl_json("top", "rec", "--phase", "get", "--metric", "live", "--per", "Work")
    assert live["total"] == pytest.approx(200 * 1000 / 1000)


def test_one_check_is_right_however_the_work_is_mixed(record):
    record("base", ("set", 100), ("get", 3000))
    record("same", ("set", 700), ("get", 300), ("get", 900))
    record("worse", ("set", 50, 50), ("get", 1000))
    check = ["--baseline", "base", "--per", "work", "--max", "allocs=+1%"]
    profctl("check", "same", *check)
    assert "hold" in profctl("check", "worse", *check, status=1).stdout
    same = per_work("diff", "base", "same")
    assert same["rows"] == [] and not any("repeats" in note for note in same["notes"])
    (row, *_) = per_work("diff", "base", "worse")["rows"]
    assert (row["name"], row["delta"]) == ("hold", pytest.approx(1))
    assert [step["run"] for step in per_work("trend", "base", "same", "worse")["findings"]] == [
        "worse"
    ]
    assert per_work("top", "base", "same")["total"] == pytest.approx(7)


def test_the_error_of_a_sampled_heap_is_divided_too(record):
    record("rec", ("get", 20000), ("set", 2000), HEAP="16K")
    errors = [per_work("top", "rec", "--phase", phase)["error"] for phase in ["get", "set"]]
    plain = profctl_json("top", "rec", "--metric", "allocs", "--phase", "set")["error"]
    assert errors[1] == pytest.approx(plain / 2000, rel=0.01) and plain > 0
    both = per_work("top", "rec")["error"]
    assert both == pytest.approx((errors[0] ** 2 + errors[1] ** 2) ** 0.5, rel=0.01)


def test_the_page_divides_a_picked_phase_by_its_own_work(page, record):
    record("rec", ("get", 3000), ("get", 1000, 4000))
    profctl("report", "rec", "--per", "work", "-o", "report.html")
    for phase, each in [(0, 6), (1, 5), (2, 9)]:
        page.open(Path("report.html"), f"view=functions&metric=allocs&phase={phase}")
        assert function_table(page)["mixed_sizes"][0] == pytest.approx(each)


def test_phase_takes_work_and_bad_amounts_lose_nothing(spawn):
    program = Driven(spawn)
    program.do("hold 10")
    for amount in ["0", "-1", "2.5", "many", "1e30"]:
        assert "--work" in profctl("dump", "--work", amount, status=2).stderr
    stepper.ask(program.process.pid, "dump work=1x", code="bad-request")
    profctl("dump", "plain")
    assert "--work N" in profctl("top", "rec", "--per", "work", status=1).stderr
    profctl("phase", "idle", "--work", "2k", "--", "true")
    phases = profctl_json("phases", "rec")["phases"]
    assert [(one["work"], one["totals"]["allocs"]) for one in phases] == [(None, 10), (2000, 0)]
    Path("lone.folded").write_text("main 1\n")
    assert "--per N" in profctl("top", "lone.folded", "--per", "work", status=1).stderr


def test_unequal_work_is_pointed_out_and_a_trend_divides_no_level(record):
    record("base", ("set", 100))
    record("new", ("set", 300))
    for command in ["diff", "trend"]:
        assert "The work differs" in profctl(command, "base", "new").stdout
        assert "The work differs" not in profctl(command, "base", "new", "--per", "work").stdout
    assert profctl_json("trend", "base", "new", "--per", "work")["findings"] == []
    assert "with --per work" in profctl("trend", "base", "new", "--per", "work").stdout
