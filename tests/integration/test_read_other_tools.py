"""Files of perf, heaptrack, jemalloc and gperftools, made by those tools and read by theirs."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import SOURCE, TARGETS, need, profctl, profctl_json, run, target, unavailable
from reading import costs, refusal, self_costs, total, write


@pytest.fixture(scope="module")
def perf_data(tmp_path_factory):
    """Two recordings of one program: with call chains, and without."""
    folder = tmp_path_factory.mktemp("perf")
    program = target("simulation.cc", "-fno-omit-frame-pointer")
    for name, options in [("chains", ["-g"]), ("flat", [])]:
        words = [need("perf"), "record", "-N", "-q", "-d", "-I", "--sample-cpu", *options]
        words += ["-e", "cpu-clock/period=4000000/u", "-o", folder / name, program, "6000"]
        if subprocess.run(words, stdout=subprocess.DEVNULL).returncode != 0:
            unavailable("permission for perf events")
    return folder


def perf_script(path, options):
    return write(
        "script", run("perf", "script", "--no-inline", "-i", path, *options.split()).stdout
    )


@pytest.mark.parametrize("name", ["chains", "flat"])
def test_perf_data_agrees_with_perf_report(perf_data, name):
    options = ["--stdio", "--no-children", "-g", "none", "-q", "-t", ";", "-F", "sample,period,dso"]
    report = run("perf", "report", "-i", perf_data / name, *options).stdout
    lines = [line.split(";") for line in report.splitlines() if ";" in line]
    theirs = {dso.strip(): int(samples) for samples, _, dso in lines}
    assert self_costs(perf_data / name, "--by", "object", "--no-inlines") == theirs != {}
    assert total(perf_data / name, "--metric", "cpu") == sum(int(line[1]) for line in lines)


@pytest.mark.parametrize("name", ["chains", "flat"])
def test_every_field_list_of_perf_script_gives_the_same_samples(perf_data, name):
    expected = costs(perf_script(perf_data / name, ""))
    assert sum(own for own, _ in expected.values()) > 3
    expected = {name: cost for name, cost in expected.items() if "+0x" not in name}
    for options in [
        "-F ip,sym",
        "-F comm,ip,sym,dso",
        "-F tid,cpu,ip,sym",
        "-F pid,tid,time,ip,sym,symoff",
        "-F comm,period,event,ip,sym",
        "-F comm,tid,period,ip,sym",
        "-F event,ip,sym",
        "-F -time",
        "-F -comm",
        "-F +misc,+addr,+data_src,+iregs,+insn,+insnlen --ns",
        "-F +srcline,+srccode",
        "--header --show-mmap-events --show-task-events",
    ]:
        found = costs(perf_script(perf_data / name, options))
        assert {name: found.get(name) for name in expected} == expected, options
        assert total("script") == total(perf_data / name), options
    # With round events, perf itself may print samples before it knows their mappings.
    for options in ["-F comm,tid,time", "--show-round-events"]:
        assert total(perf_script(perf_data / name, options)) == total(perf_data / name), options
    for options in ["-F comm,period,event,ip", "-F tid,period,event", "-F -time"]:
        found = total(perf_script(perf_data / name, options), "--metric", "cpu")
        assert found == 4_000_000 * total(perf_data / name), options


def test_perf_commands_events_and_losses():
    frame = "\t            10a0 {}+0x4 (/app)\n\n"
    script = write(
        "script",
        "#pool 2     7     1.000100:       1000 cpu-clock: \n" + frame.format("first")
        + "tmux: server     8     1.000200:       1000 task-clock: \n" + frame.format("first")
        + "app     9     1.000300: PERF_RECORD_LOST lost 3\n"
        + "app     9     1.000400:         70 cycles:u: \n"
        + frame.format("_$LT$app..Row$u20$as$u20$app..Show$GT$::show::h0123456789abcdef")
        + "app     9     1.000500:         30 cycles:k: \n" + frame.format("second"),
    )  # fmt: skip
    assert total(script, "--metric", "cpu") == total(script, "--metric", "task-clock") == 1000
    cycles = self_costs(script, "--metric", "cycles")
    assert cycles == {"<app::Row as app::Show>::show": 70, "second": 30}
    assert self_costs(script, "--by", "thread") == {
        "#pool 2 (7)": 1,
        "tmux: server (8)": 1,
        "app (9)": 2,
    }
    assert profctl_json("top", script)["dropped"] == {"samples that perf lost": 3}


def test_perf_data_without_perf(perf_data):
    done = profctl("top", perf_data / "flat", status=1, env={**os.environ, "PATH": "/none"})
    assert 'needs "perf script"' in done.stderr


def heaptrack_amount(value):
    """As heaptrack_print shows bytes."""
    units = [(1e6, "M"), (1e3, "K")]
    return next((f"{value / size:.2f}{unit}" for size, unit in units if value >= size), f"{value}B")


def test_heaptrack_agrees_with_heaptrack_print():
    run(need("heaptrack"), "-o", "made", target("leaky.c"))
    path = next(Path().glob("made.*"))
    text = run("heaptrack_print", "--disable-builtin-suppressions", path).stdout
    theirs = dict(re.findall(r"^(\w[\w ]+): ([\d.]+[BKM]?)", text, re.M))
    ours = profctl_json("phases", path)["phases"][0]["totals"]
    assert ours["allocs"] == int(theirs["calls to allocation functions"]) >= 1243
    assert ours["temporary"] == int(theirs["temporary memory allocations"])
    assert heaptrack_amount(ours["peak"]) == theirs["peak heap memory consumption"]
    assert heaptrack_amount(ours["live"]) == theirs["total memory leaked"]
    allocs = costs(path, "--metric", "allocs")
    assert (allocs["scratch"], allocs["serve"]) == ((1200, 1200), (0, 1200))
    assert allocs["lose_session"] == (40, 40)
    assert self_costs(path, "--metric", "peak")["take_block"] == 1 << 20
    assert self_costs(path, "--metric", "allocs", "--no-inlines")["serve"] == 1200
    sizes = {row["size"]: row["allocs"] for row in profctl_json("sizes", path)["rows"]}
    assert sizes[32] == 1200
    assert "cut off" in refusal("top", write("cut", path.read_bytes()[:-9]))


def test_heaptracks_unnamed_code_matches_across_runs():
    text = (
        "v 10400 3\ns c /lib/libz.so\ni {0}10 1\ni {0}20 1\nt 1 0\nt 2 0\na 8 1\na 8 2\n+ 0\n+ 1\n"
    )
    for name, base in [("first", "7f11"), ("second", "7f22")]:
        found = self_costs(write(name, text.format(base)), "--metric", "allocs")
        assert found == {"[unnamed code in libz.so]": 2}


def test_perfs_inlined_frames_belong_to_the_object_at_their_address():
    frames = [
        "e2bc relocate_one+0x6 (inlined)",
        "e2bc relocate_all+0x6 (/usr/lib/ld.so)",
        "1100 parse+0x2 (inlined)",
        "1100 main+0x2 (/app)",
    ]
    script = write("script", "app 1 1.0: 1 cycles:\n" + "".join(f"\t{one}\n" for one in frames))
    assert self_costs(script, "--metric", "samples", "--mine") == {"parse": 1}


def allocator_library(name):
    found = re.search(rf"=> (\S*/{re.escape(name)})$", run(need("ldconfig"), "-p").stdout, re.M)
    return found[1] if found else unavailable(name)


@pytest.mark.parametrize(
    "library, settings, reader",
    [
        ("libtcmalloc.so.4", {"HEAPPROFILE": "made"}, "google-pprof"),
        ("libjemalloc.so.2", {"MALLOC_CONF": "lg_prof_sample:0"}, "jeprof"),
        ("libjemalloc.so.2", {"MALLOC_CONF": "lg_prof_sample:9"}, "jeprof"),
    ],
    ids=["gperftools", "jemalloc", "jemalloc-sampled"],
)
def test_text_heap_profiles_agree_with_their_readers(library, settings, reader):
    run("gcc", "-O2", "-g", f"-I{SOURCE / 'include'}", TARGETS / "leaky.c", "-o", "app")
    variables = {**os.environ, "LD_PRELOAD": allocator_library(library), **settings}
    common = "prof:true,prof_final:true,prof_accum:true,prof_prefix:made,"
    variables["MALLOC_CONF"] = common + settings.get("MALLOC_CONF", "")
    run("./app", env=variables)
    path = next(Path().glob("made.*.heap"))
    for metric, flag in [("live", "inuse_space"), ("allocs", "alloc_objects")]:
        text = run(need(reader), "--text", "--show_bytes", f"--{flag}", "./app", path).stdout
        theirs = int(re.search(r"^Total: (\d+)", text, re.M)[1])
        assert abs(total(path, "--metric", metric) - theirs) <= 1  # the order of additions
    assert self_costs(path, "--metric", "live")["take_block"] == 1 << 20
    if "9" not in settings.get("MALLOC_CONF", ""):
        assert self_costs(path, "--metric", "allocs")["scratch"] == 1200
    assert "cut off" in refusal("top", write("cut", path.read_bytes().split(b"MAPPED")[0]))
