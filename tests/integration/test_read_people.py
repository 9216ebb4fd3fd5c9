"""What makes a table easy to read, and several machines read as one."""

import os

from harness import profctl, profctl_json, target
from reading import costs, record, refusal, rows, self_costs, total, write, write_recording

LIBC = "/usr/lib/x86_64-linux-gnu/libc.so.6"
STRING = "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >"


def perf_text(*samples):
    """A sample is a count and its frames, outermost first, each as NAME or NAME@OBJECT."""
    text = ""
    for count, *frames in samples:
        places = [(frame + "@/srv/app").split("@") for frame in reversed(frames)]
        lines = "".join(f"\t{0x1000:16x} {place[0]} ({place[1]})\n" for place in places)
        text += f"app 7 1.000001: 1000 cpu-clock:\n{lines}\n" * count
    return write("script", text)


def names_shown(*arguments):
    lines = profctl("top", *arguments).stdout.split("\n\n")[0].splitlines()[2:]
    return [line.split("%")[-1].strip() for line in lines]


def test_mine_charges_the_nearest_frame_of_the_program():
    start = [f"start_thread@{LIBC}", "std::thread::run"]
    script = perf_text(
        (5, *start, "work", "std::sort<int*>", f"memmove@{LIBC}"),
        (2, *start, "work", f"qsort@{LIBC}", "compare"),
        (1, *start, "schedule@[kernel.kallsyms]"),
    )
    assert costs(script, "--mine") == {
        "work": (5, 7),
        "compare": (2, 2),
        "[outside the program's code]": (1, 1),
    }
    graph = "ob=/srv/app\nfn=main\n1 2\ncob=" + LIBC + "\ncfn=puts\ncalls=1 1\n1 9\n"
    write("graph", f"events: Ir\n{graph}ob={LIBC}\nfn=puts\n1 9\n")
    assert costs("graph", "--mine") == {"main": (11, 11)}


def test_frames_that_only_pass_cost_on_are_folded_away_for_people():
    start = [f"clone3@{LIBC}", f"start_thread@{LIBC}", "std::thread::run"]
    script = perf_text(
        (6, *start, "serve", "handle", "std::sort<int*>", "std::partition<int*>"),
        (3, *start, "serve", "handle"),
        (1, *start, "flush"),
    )
    assert names_shown(script, "--sort", "total") == ["handle", "std::partition<int*>", "flush"]
    assert "-n 0 shows them" in profctl("top", script, "--sort", "total").stdout
    assert len(names_shown(script, "--sort", "total", "-n", "0")) == 8
    assert len(rows("top", script, "--sort", "total", "-n", "9")) == 8


def test_strings_have_their_usual_name_in_text_and_can_be_pasted():
    name = f"join(std::vector<{STRING} > const&, {STRING})"
    write("in", f"main;{name} 3\nmain 1\n")
    short = "join(std::vector<std::string> const&, std::string)"
    assert names_shown("in")[0] == short
    assert self_costs("in", "--focus", short) == {name: 3}


def test_unnamed_code_has_its_nearest_named_caller_and_advice():
    script = perf_text((9, "main", "pack", "[unknown]@/lib/libz.so.1", "[unknown]@/lib/libm.so.6"))
    assert rows("top", script)["libm.so.6+0x1000"]["named_caller"] == "pack"
    text = profctl("top", script).stdout
    assert "called from" in text and "To get names for libm.so.6" in text


def test_text_leaves_out_caveats_that_change_nothing():
    script = perf_text((1990, "main"), (10, "main", "[unknown]"))
    notes = profctl_json("top", script, "--metric", "cpu")["notes"]
    assert len(notes) == 2
    assert not any(note in profctl("top", script, "--metric", "cpu").stdout for note in notes)


def test_leaks_shows_the_callers_that_fit_and_reaches_the_programs_code():
    library = ["__GI_pthread_create", "__GI_stack", "_dl_allocate_tls", "_dl_dtv", "_dl_grow"]
    frames = [*library[::-1], "spawn", *(f"caller_{n}" for n in range(30))]
    strings = "".join(f"s {len(name):x} {name}\n" for name in frames)
    addresses = "".join(f"i 10 0 {n + 1:x}\n" for n in range(len(frames)))
    stacks = "".join(f"t {len(frames) - n:x} {n:x}\n" for n in range(len(frames)))
    write("in", f"v 10400 3\n{strings}{addresses}{stacks}a 10 {len(frames):x}\n+ 0\n# ips: 0\n")
    narrow, wide = (
        profctl("leaks", "in", env={**os.environ, "COLUMNS": width}).stdout
        for width in ["100", "250"]
    )
    assert "_dl_grow <- ... <- __GI_pthread_create <- spawn" in narrow
    assert "caller_9" in wide and "caller_9" not in narrow


def test_by_process_and_by_thread():
    record("rec", "--heap", "--", "sh", "-c", f"{target('leaky.c')}; {target('leaky.c')}; :")
    by_process = self_costs("rec", "--metric", "allocs", "--by", "process")
    leaky = [name for name in by_process if name.startswith("leaky (")]
    assert len(leaky) == 2 and sum(by_process.values()) == total("rec", "--metric", "allocs")
    assert [by_process[name] for name in leaky] == [1243, 1243]
    by_thread = self_costs("rec", "--metric", "allocs", "--by", "thread", "--focus", "^serve$")
    assert by_thread == {name: 1200 for name in leaky}
    record("once", "--heap", "--", target("leaky.c"))
    assert (
        rows("diff", "once", "rec", "--metric", "allocs", "--by", "process")["leaky"]["delta"]
        == 1243
    )


def machine(folder, start, *phases):
    """Every machine has the same process IDs and tokens, and a clock of its own."""
    events = [
        {"process": "p", "span": n, "start": start + 10 * n, "time": start + 10 * n + 10}
        | {"reason": "dump", "label": label, "phase": f"t{n}", "stacks": stacks}
        for n, (label, stacks) in enumerate(phases)
    ]
    return write_recording(folder, {"process": "p", "pid": 1, "name": "app"}, *events)


def test_several_machines_are_merged_by_label():
    machine("a", 0, ("warm", "w 1"), ("load", "x 2"), ("load", "x 4"))
    machine("b", 5000, ("load", "x 8"), ("load", "y 16"), ("cool", "c 32"))
    found = profctl_json("phases", "a", "b")["phases"]
    assert [(p["label"], p["processes"], p["totals"]["samples"], p["wall"]) for p in found] == [
        ("warm", 1, 1, 10),
        ("load", 2, 10, 10),
        ("load", 2, 20, 10),
        ("cool", 1, 32, 10),
    ]
    assert self_costs("a", "b", "--phase", "load") == {"x": 14, "y": 16}
    assert self_costs("a", "b", "--by", "process") == {"a: app (1)": 7, "b: app (1)": 56}
    assert rows("callers", "a", "b", "x")["x"]["self"] == 14
    assert (
        rows(
            "diff",
            "a",
            "b",
            "--base-phase",
            "#2",
            "--phase",
            "#3",
            "--baseline",
            "a",
            "--baseline",
            "b",
        )["y"]["delta"]
        == 16
    )
    profctl("check", "a", "b", "--baseline", "a", "--max", "samples=+56")
    profctl("check", "a", "b", "--baseline", "a", "--max", "samples=+55", status=1)
    assert "named twice" in refusal("top", "a", "./a")
    assert "not a recording's folder" in refusal("top", "a", write("lone", "a 1"))


def test_each_machine_brings_its_own_symbols_and_levels():
    for name, flags in [("a", ()), ("b", ("-Dfill_pool=other_pool",))]:
        write("app", target("leaky.c", *flags).read_bytes())
        os.chmod("app", 0o755)
        record(name, "--heap", "--", "./app")
        os.remove("app")
    live = self_costs("a", "b", "--metric", "live", "--phase", "#4")
    assert (live["fill_pool"], live["other_pool"], live["take_block"]) == (100000, 100000, 2 << 20)
    profctl("report", "a", "b", "-o", "page.html")


def test_sizes_names_as_many_functions_as_fit(monkeypatch):
    names = ["createEmbeddedStringObject", "processMultibulkBuffer", "rare"]
    text = "v 10400 3\n" + "".join(
        f"s {len(name):x} {name}\ni {i}0 0 {i}\nt {i} 0\na 8 {i}\n" + f"+ {i - 1}\n" * count
        for i, (name, count) in enumerate(zip(names, [60, 39, 1]), 1)
    )
    for width, ending in [("100", f" {names[0]} 60%"), ("160", f" 60%, {names[1]} 39%")]:
        monkeypatch.setenv("COLUMNS", width)
        assert profctl("sizes", write("in", text)).stdout.splitlines()[2].endswith(ending)
