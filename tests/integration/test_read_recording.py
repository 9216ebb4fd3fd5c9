"""How a recording's index becomes phases, and that the first format stays readable."""

import shutil

from harness import profctl, profctl_json
from reading import DATA, costs, refusal, self_costs, total, write, write_recording

MASTER = {"process": "m", "pid": 10, "name": "master"}
WORKER = {"process": "w", "pid": 11, "name": "worker", "parent": "m"}


def span(process, number, time, stacks, reason=None, **more):
    line = {"process": process, "span": number, "time": time, "stacks": stacks, **more}
    return {**line, "reason": reason} if reason else line


def phases(folder, *options):
    found = profctl_json("phases", folder, *options)["phases"]
    return [(phase["label"], phase["totals"].get("samples")) for phase in found]


def test_a_recording_of_format_1_is_read_without_its_binaries():
    shutil.copytree(DATA / "format-1", "rec")
    found = profctl_json("phases", "rec")["phases"]
    assert [
        (phase["label"], phase["totals"]["allocs"], phase["totals"]["live"]) for phase in found
    ] == [
        ("round", 312, 1099576),
        ("round", 311, 1150576),
        ("round", 310, 1151576),
        ("round", 310, 1152576),
        ("exit", 0, 1152576),
    ]
    assert found[1]["totals"]["cpu"] == 1280000
    assert self_costs("rec", "--metric", "allocs", "--by", "line") == {
        "/src/leaky.c:38": 1200,
        "/src/leaky.c:23": 40,
        "/src/leaky.c:33": 2,
        "/src/leaky.c:17": 1,
    }
    assert costs("rec", "--metric", "allocs")["serve"] == (0, 1200)


def test_levels_are_never_added_up_over_phases():
    shutil.copytree(DATA / "format-1", "rec")
    assert total("rec", "--metric", "live") == 1152576
    assert total("rec", "--metric", "live", "--phase", "#1", "--phase", "#2") == 1150576
    assert total("rec", "--metric", "peak", "--phase", "round") == 1152600


def test_the_spans_of_a_tree_become_phases():
    write_recording(
        "rec",
        MASTER,
        WORKER,
        {"process": "early", "pid": 12, "parent": "m"},
        {"process": "brief", "pid": 13, "parent": "w"},
        span("early", 1, 5, "warm 1", "exit"),
        span("m", 1, 10, "warm 1", "zero"),
        span("brief", 1, 15, "brief 4", "exit"),
        span("w", 1, 21, "work 2", "dump", label="load", phase="token"),
        span("m", 2, 20, "accept 1", "dump", label="load", phase="token"),
        span("w", 2, 30, "work 8", "dump", label="load"),
        span("w", 3, 40, "leave 16", "exit"),
        span("m", 3, 41, "replaced 1", file="flushed"),
        span("m", 3, 42, "flushed 32", file="flushed"),
    )
    assert phases("rec") == [("load", 7), ("load", 8), ("exit", 16), ("unfinished", 32)]
    assert self_costs("rec", "--phase", "load") == {"accept": 1, "work": 10, "brief": 4}
    assert self_costs("rec", "--phase", "#2") == {"work": 8}
    assert phases("rec", "--pid", "10") == [("load", 1), ("unfinished", 32)]
    assert '#1 "load", #2 "load", #3 "exit"' in refusal("top", "rec", "--phase", "warm")
    assert "10 (master), 11 (worker)" in refusal("top", "rec", "--pid", "99")


def test_indexes_of_other_users_and_torn_lines():
    details = {"dropped": {"stacks cut short": 3}, "notes": ["Attached late."]}
    write_recording("rec", MASTER, span("m", 1, 9, "a 1", "dump", label="x", phase="t", **details))
    write_recording("rec/user-65534", WORKER, span("w", 1, 9, "b 2", "dump", label="x", phase="t"))
    with open("rec/index.jsonl", "a") as index:
        index.write('\n{"type":"novel"}\n{"type":"part","proc')
        index.write(
            '{"type":"end","process":"m","span":2,"reason":"dump","label":"idle","time":11}\n'
        )
    assert phases("rec") == [("x", 3), ("idle", None)]
    for command in [
        ["top"],
        ["phases"],
        ["callers", "a"],
        ["diff", "rec"],
        ["check", "--max", "samples=9", "--allow-incomplete"],
    ]:
        text = profctl(command[0], "rec", *command[1:]).stdout
        assert "3 dropped (stacks cut short)" in text and "Attached late." in text
        assert "1 dropped (damaged lines" in text


def test_what_is_not_a_readable_recording():
    assert "No such file" in refusal("top", "nowhere")
    assert "no index.jsonl" in refusal("top", ".")
    assert "holds no profile" in refusal("top", write_recording("empty", MASTER))
    write("newer/index.jsonl", '{"type":"recording","version":2}\n')
    assert "use a newer profctl" in refusal("phases", "newer")
    write_recording("rec", MASTER, span("m", 1, 9, "a 1", "exit", file="../outside"))
    assert "holds no profile" in refusal("top", "rec")
