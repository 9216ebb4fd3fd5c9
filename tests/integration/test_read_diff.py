"""diff and check on profiles that are small enough to work out by hand."""

import shutil

import pytest

from harness import profctl, profctl_json, target
from reading import PROFILES, record, refusal, rows, write, write_recording


def graph(name, calls, each, other=500):
    main = f"fn=main\n1 {other}\ncfn=work\ncalls={calls} 1\n2 {calls * each}\n"
    return write(name, f"events: Ir\n{main}fn=work\n1 {calls * each}\n")


def repeats(folder, *stacks):
    spans = [
        {
            "process": "p",
            "span": i,
            "time": i,
            "stacks": text,
            "reason": "dump",
            "label": f"run {i}",
        }
        for i, text in enumerate(stacks, 1)
    ]
    return write_recording(folder, {"process": "p", "pid": 1}, *spans)


def test_functions_are_matched_across_builds_and_sorted_by_change():
    write(
        "old",
        "main;app::score::h0123456789abcdef 1000\nmain;parse.isra.0 5000\nmain;gone 700\nmain 9\n",
    )
    write("new", "main;app::score::hfedcba9876543210 3000\nmain;parse.part.1 4990\nmain 9\n")
    found = [
        (r["name"], r["base"], r["new"], r["delta"], r["note"])
        for r in rows("diff", "old", "new").values()
    ]
    assert found == [
        ("app::score", 1000, 3000, 2000, ""),
        ("gone", 700, 0, -700, ""),
        ("parse", 5000, 4990, -10, "within noise"),
    ]
    assert rows("diff", "old", "new", "--sort", "total")["main"]["delta"] == 1290


def test_more_calls_or_dearer_calls():
    base = graph("base", 100, 10)
    assert rows("diff", base, graph("new", 200, 10))["work"]["note"] == "more calls (100 to 200)"
    assert (
        rows("diff", base, graph("new", 100, 30))["work"]["note"]
        == "dearer calls (10 to 30 Ir each)"
    )
    assert rows("diff", base, graph("new", 300, 10, 1500), "--base-per", "7", "--per", "21") == {}


def test_few_samples_get_a_warning():
    answer = profctl_json("diff", write("old", "a 3\n"), write("new", "a 7\n"))
    assert answer["within_noise"] and "the baseline has 3" in answer["notes"][0]


def test_repeated_phases_decide_what_is_noise():
    base = repeats("base", "even 1000\nwild 1000", "even 1010\nwild 2000", "even 990\nwild 1500")
    new = repeats("new", "even 1300\nwild 2400", "even 1310\nwild 1300", "even 1290\nwild 2000")
    assert {name: row["within_noise"] for name, row in rows("diff", base, new).items()} == {
        "even": False,
        "wild": True,
    }
    single = profctl_json("diff", base, "--base-phase", "run 1", "--phase", "#2")
    assert (single["rows"][0]["delta"], single["rows"][0]["within_noise"]) == (1000, False)
    assert "Repeat a phase" in single["notes"][0]


def test_a_process_is_compared_with_itself():
    spans = [
        {
            "process": process,
            "span": i,
            "time": i,
            "stacks": f"a {count}",
            "reason": "dump",
            "phase": str(i),
        }
        for process, i, count in [("p", 1, 10), ("q", 1, 500), ("p", 2, 30), ("q", 2, 500)]
    ]
    write_recording("rec", {"process": "p", "pid": 1}, {"process": "q", "pid": 2}, *spans)
    assert (
        rows("diff", "rec", "--base-phase", "#1", "--phase", "#2", "--pid", "1")["a"]["delta"] == 20
    )


def test_sampled_heaps_state_their_error():
    for name in ["base", "new"]:
        record(name, "--heap=sampled", "--", target("simulation.cc"), "3000")
    answer = profctl_json("top", "new", "--metric", "bytes", "--focus", "main")
    assert answer["error"] > 0 or answer["total"] == 0
    assert "Heap figures are estimates" in answer["notes"][0]
    assert "Too few samples of bytes" in profctl("diff", "base", "new").stdout


def test_one_build_has_no_changes_in_inlining():
    record("rec", "--callgrind", "--", target("leaky.c", "-g0"))
    answer = profctl_json("diff", "rec", "--base-phase", "#4", "--phase", "#1")
    assert {row["name"]: row["note"] for row in answer["rows"]}["fill_cache"] == "+1 calls"


def test_unnamed_code_gets_a_warning_only_if_it_was_rebuilt():
    first, second = target("leaky.c", "-s"), target("leaky.c", "-s", "-O1")
    shutil.copy(second, "other")
    for name, script in {"base": first, "more": f"{first}; ./other", "rebuilt": second}.items():
        record(name, "--heap", "--", "sh", "-c", script)
    assert "matched by its offset" not in profctl("diff", "base", "more").stdout
    assert "matched by its offset" in profctl("diff", "base", "rebuilt").stdout


def test_different_caches_are_not_compared():
    features = PROFILES / "features.callgrind"
    write("small", features.read_text().replace("8388608", "2097152"))
    assert "different caches" in refusal("diff", features, "small")
    assert "2097152" in refusal("check", "small", "--baseline", features, "--max", "CEst=+5%")


@pytest.mark.parametrize(
    "limit, status",
    [
        ("Ir=1600", 0),
        ("Ir=1599", 1),
        ("Ir=1.6k", 0),
        ("Ir=+7%", 0),
        ("Ir=+6%", 1),
        ("Ir=+100", 0),
        ("Ir=-1%", 1),
        ("Ir:^work$=+10%", 0),
        ("Ir:^work$=+9.9%", 1),
        ("Ir:main=1500", 1),
        ("calls:work=110", 0),
        ("Ir=5%", 2),
        ("Ir=5ms", 2),
        ("Ir=", 2),
        ("Ir:=5", 2),
        ("Ir:(=5", 2),
        ("=5", 2),
    ],
)
def test_limits(limit, status):
    profctl(
        "check",
        graph("new", 110, 10),
        "--baseline",
        graph("base", 100, 10),
        "--max",
        limit,
        status=status,
    )


def test_a_failure_names_the_functions_behind_it():
    write("base", "main;parse;lex 100\nmain;eval 100\n")
    write("new", "main;parse;lex 150\nmain;eval 900\n")
    text = profctl(
        "check", "new", "--baseline", "base", "--max", "samples:parse=+5%", status=1
    ).stdout
    assert "lex" in text and "eval" not in text
    assert "eval" in profctl("check", "new", "--max", "samples=1k", status=1).stdout


def test_a_limit_that_matches_nothing_never_passes():
    new = graph("new", 1, 1)
    assert "no function matches" in refusal("check", new, "--max", "Ir=1G", "--max", "Ir:typo=1G")
    assert "no metric" in refusal("check", new, "--max", "allocs=1G")
    assert "--focus" in refusal("check", new, "--max", "Ir=1G", "--focus", "typo")
    assert "--baseline" in refusal("check", new, "--max", "Ir=+5%", status=2)
    assert "--max" in refusal("check", new, status=2)


def test_check_reads_standard_input_once():
    done = profctl("check", "-", "--max", "samples:main=1", input="main;work 5\n", status=1)
    assert "work" in done.stdout.partition("Functions behind the failure")[2]


def test_a_rise_in_allocations_is_not_explained_by_a_fall_in_temporaries():
    start = "v 10400 3\ns 4 /app\ns 5 parse\ni 10 1 2\nt 1 0\na 8 1\n"
    base = write("base", start + "+ 0\n- 0\n" * 100)
    new = write("new", start + "+ 0\n" * 120)
    for metric, cause in [("allocs", "+20 allocations"), ("temporary", "-100 temporaries")]:
        assert rows("diff", base, new, "--metric", metric)["parse"]["note"].startswith(cause)
