"""top, callers, annotate, sizes and leaks, on a program whose every figure is known."""

import csv
import io
import os
import random

import pytest

from harness import TARGETS, profctl, profctl_json, target
from reading import PROFILES, costs, record, refusal, rows, self_costs, total, write


@pytest.fixture
def rec():
    return record("rec", "--heap", "--", target("leaky.c"))


def test_allocations_go_to_the_code_that_asked(rec):
    allocs = [rec, "--metric", "allocs"]
    assert self_costs(*allocs) == {
        "scratch": 1200,
        "lose_session": 40,
        "fill_pool": 2,
        "take_block": 1,
    }
    assert self_costs(*allocs, "--raw-frames")["xmalloc"] == 40
    assert self_costs(*allocs, "--alloc-fn", "^take_")["fill_cache"] == 1
    assert costs(*allocs, "--no-inlines", "--per", "4")["serve"] == (300, 300)
    assert self_costs(*allocs, "--focus", "xmalloc") == {"lose_session": 40}
    assert total(*allocs, "--ignore", "serve", "--ignore", "lose") == 3
    assert total(*allocs, "--thread", "leaky") == 1243
    assert 'no thread "nobody"' in refusal("top", *allocs, "--thread", "nobody")


def test_callers_count_recursion_once(rec):
    answer = profctl_json("callers", rec, "^serve$", "--metric", "allocs")
    assert [(row["name"], row["total"]) for row in answer["callers"]] == [("main", 1200)]
    assert [(row["name"], row["inlined"]) for row in answer["callees"]] == [("scratch", True)]
    assert "--raw-frames" in refusal("callers", rec, "xmalloc")
    answer = profctl_json("callers", PROFILES / "features.callgrind", "mix")
    assert [(row["name"], row["total"], row["calls"]) for row in answer["callers"]] == [
        ("main", 190, 2)
    ]


def test_annotate_shows_lines_and_instructions(rec):
    lines = profctl_json("annotate", rec, "serve|lose_session", "--metric", "allocs")["rows"]
    assert [(row["source"].strip(), row["self"], row["total"]) for row in lines] == [
        ("serve(depth - 1);", 0, 800),
        ("scratch();", 0, 1200),
        ("kept = xmalloc(100); /* the leak */", 40, 40),
    ]
    code = profctl_json("annotate", rec, "lose_session", "--metric", "allocs", "--asm")["rows"]
    assert [(row["total"], "<xmalloc>" in row["instruction"]) for row in code] == [(40, True)]


def test_annotate_finds_sources_that_have_moved():
    write("out", "events: Ir\nfl=/gone/src/leaky.c\nfn=main\n2 7\n")
    assert "--source-dir" in profctl("annotate", "out", "main").stdout
    assert (
        "7      7     2  #include"
        in profctl("annotate", "out", "main", "--source-dir", TARGETS).stdout
    )
    assert "--dump-instr=yes" in refusal("annotate", "out", "main", "--asm")


def test_sizes(rec):
    found = [
        (row["size"], row["allocs"], row["bytes"], row["functions"])
        for row in rows("sizes", rec).values()
    ]
    assert found == [
        (32, 1200, 28800, [{"name": "scratch", "self": 1200}]),
        (128, 40, 4000, [{"name": "lose_session", "self": 40}]),
        (65536, 2, 100000, [{"name": "fill_pool", "self": 2}]),
        (1 << 20, 1, 1 << 20, [{"name": "take_block", "self": 1}]),
    ]


def test_a_small_leak_ranks_above_large_caches(rec):
    found = rows("leaks", rec)
    assert [(name, row["trend"], row["live"]) for name, row in found.items()] == [
        ("lose_session", "growing", 4000),
        ("fill_pool", "grew", 100000),
        ("take_block", "steady", 1 << 20),
    ]
    leak = found["lose_session"]
    assert (leak["growth"], leak["blocks"], leak["stack"][:2]) == (
        1000,
        40,
        ["lose_session", "main"],
    )
    assert leak["by_phase"] == [1000, 2000, 3000, 4000, 4000]


def test_suppressions(rec):
    def left(text):
        return list(rows("leaks", rec, "--suppressions", write("supp", text)))

    assert left("\ufeff# known\r\n\r\nleak:^fill_*e$\r\n leak:xmalloc\r\n") == ["fill_pool"]
    assert left("leak:leaky.c") == left("leak:libc.so") == []
    assert len(left("leak:^ill_\nleak:fill.pool\nleak:fill?pool")) == 3
    assert (
        "Suppressed 1.00 MiB by leak:cache"
        in profctl("leaks", rec, "--suppressions", write("s", "leak:cache")).stdout
    )
    assert "s: line 2" in refusal("leaks", rec, "--suppressions", write("s", "leak:a\nrace:b\n"))


def test_categories_overlap_and_count_recursion_once():
    write("in", "main;A::run;A::step;B<int>::run;A::step 6\nmain;B<int>::run 3\nmain 1\n")
    write("rules", "# parts\r\nRun $1 = ^(.+)::run\r\n\r\nA=A::\r\nA=^main$\r\nNone=zzz\r\n")
    answer = profctl_json("top", "in", "--categories", "rules", "--category", "Steps=step")
    assert {row["name"]: (row["total"], row["entries"]) for row in answer["rows"]} == {
        "A": (10, "main"),
        "Run B<int>": (9, "B<int>::run"),
        "Run A": (6, "A::run"),
        "Steps": (6, "A::step"),
        "None": (0, ""),
    }
    assert 'The category "None" matches no function: zzz' in answer["notes"]


def test_a_graph_gives_the_totals_that_its_stacks_would():
    rng = random.Random(7)
    stacks = [["main", *rng.choices("abcdef", k=rng.randrange(9))] for _ in range(300)]
    write("stacks", "".join(f"{';'.join(stack)} {i + 1}\n" for i, stack in enumerate(stacks)))
    expected = {
        name: tuple(
            sum(i + 1 for i, stack in enumerate(stacks) if name in stack[first:])
            for first in (-1, 0)
        )
        for name in ["main", *"abcdef"]
    }
    profctl("export", "stacks", "--to", "callgrind", "-o", "graph")
    assert costs("stacks") == costs("graph") == expected
    # Several functions that call each other by way of others can only be estimated.
    exact, guess = (
        rows("top", path, "--category", "X=^[ab]$")["X"] for path in ("stacks", "graph")
    )
    assert guess["estimated"] and not exact["estimated"]
    assert guess["total"] == pytest.approx(exact["total"], rel=0.15)
    assert total("graph", "--focus", "^a$") + total("graph", "--ignore", "^a$") == total("graph")


def test_a_graph_is_filtered_exactly_where_callers_are_not_shared():
    features = PROFILES / "features.callgrind"
    assert costs(features, "--focus", "mix") == {"mix<float>(float)": (190, 190), "main": (0, 190)}
    assert costs(features, "--ignore", "mix|worker")["main"] == (20, 50)


def test_the_agent_is_set_apart_under_callgrind():
    rec = record("rec", "--callgrind", "--", target("leaky.c"))
    answer = profctl_json("top", "rec")
    assert answer["overhead"] > 0
    assert not [row for row in answer["rows"] if "libprofagent" in row["object"] and row["self"]]
    assert answer["total"] + answer["overhead"] == sum(map(total, rec.glob("*.callgrind")))
    callers = profctl_json("callers", "rec", "^malloc$")["callers"]
    assert {row["name"]: row["calls"] for row in callers}["scratch"] == 1200


def test_names_stay_text_in_every_format():
    names = ["\x1b[31mred\u009b", "a|b`c<script>", '=cmd("x,y")', "operator||"]
    write("in", "".join(f"{name} {9 - i}\n" for i, name in enumerate(names)).encode() + b"\xff 1\n")
    assert list(rows("top", "in")) == [*names, "?"]
    assert "?[31mred?\n" in profctl("top", "in").stdout
    markdown = profctl("top", "in", "--format", "markdown").stdout
    assert r"| a\|b\`c\<script\> |" in markdown and r"| `operator\|\|` |" in markdown
    table = list(csv.DictReader(io.StringIO(profctl("top", "in", "--format", "csv").stdout)))
    assert (table[2]["name"], table[2]["self"]) == ("'" + names[2], "7")


def test_long_names_are_shortened_to_fit():
    name = (
        "Outer<"
        + "std::pair<std::vector<int, std::allocator<int> >, long>, " * 5
        + "int>::run(int)"
    )
    write("in", f"{name} 2\n{'é' * 200} 1\n")
    lines = profctl("top", "in", env={**os.environ, "COLUMNS": "70"}).stdout.splitlines()
    assert lines[2].endswith("  Outer<...>::run(int)") and max(map(len, lines)) <= 70
    assert name in rows("top", "in")
    assert "(1 more; -n 0 shows all)" in profctl("top", "in", "-n", "1").stdout


@pytest.mark.parametrize(
    "words",
    [
        ["top", "in", "--focus", "("],
        ["top", "in", "--per", "0"],
        ["top", "in", "-n", "-1"],
        ["top", "in", "--pid", "nginx"],
        ["top", "in", "--category", "nameless"],
        ["top", "in", "--category", "A $2=(a)"],
        ["callers", "in", "["],
        ["leaks", "in", "--metric", "allocs"],
        ["diff", "in"],
        ["diff", "in", "in", "--base-per", "2"],
        ["export", "in", "--to", "pprof"],
    ],
)
def test_a_wrong_call_exits_2(words):
    assert refusal(*words, status=2)
