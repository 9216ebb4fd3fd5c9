"""Each format gives the figures that its own tools give, and a damaged file is named as such."""

import gzip
import re
import struct
from collections import Counter
from pathlib import Path

import pytest

from harness import need, profctl, profctl_json, run, target
from reading import (
    DATA,
    PROFILES,
    callgrind_annotate,
    costs,
    pprof_top,
    record,
    refusal,
    rows,
    self_costs,
    total,
    write,
)

FEATURES = PROFILES / "features.callgrind"
TEXT_PROFILES = sorted(path.name for path in PROFILES.iterdir())


def test_callgrind_with_every_kind_of_line():
    assert costs(FEATURES) == {
        "main": (20, 240),
        "mix<float>(float)": (190, 190),
        "libm.so.6+0x3000": (30, 30),
        "worker": (60, 60),
    }
    assert total(FEATURES, "--metric", "CEst") == 300 + 10 * 4 + 100 * 3
    assert total(FEATURES, "--metric", "Mem") == 43 + 2 * 21
    assert self_costs(FEATURES, "--metric", "calls") == {"mix<float>(float)": 10}
    assert self_costs(FEATURES, "--thread", "2") == {"worker": 60}
    assert self_costs(FEATURES, "--by", "line", "--thread", "1") == {
        "/src/main.cc:10": 5,
        "/src/main.cc:11": 5,
        "/src/lanes.h:7": 10,
        "/src/main.cc:20": 160,
        "/src/main.cc:30": 30,
        "libm.so.6+0x3000": 30,
    }


def test_cachegrind_and_xdebug():
    assert self_costs(PROFILES / "small.cachegrind") == {"main": 37, "clamp": 3}
    assert costs(PROFILES / "xdebug.callgrind") == {"price": (50, 50), "{main}": (5, 55)}
    assert total(PROFILES / "xdebug.callgrind", "--metric", "Memory_(bytes)") == 32


def test_callgrind_names_with_quotes_contexts_and_no_object():
    names = ["<built-in 'len' of 'list'>", "<built-in 'len' of 'set'>", "foldl'", "call 'x' now"]
    write("quotes", "events: T\nob=(3)\n" + "".join(f"fn={name}\n1 2\n" for name in names))
    assert self_costs("quotes") == dict.fromkeys(names, 2)
    options = ["--compress-mangled=yes", "--separate-callers=2", "--callgrind-out-file=out"]
    run(need("valgrind"), "--tool=callgrind", *options, target("leaky.c"))
    assert self_costs("out", "--metric", "calls")["serve"] == 12


def test_static_functions_with_one_name_count_once():
    loop = "for (long i = 0; i < {}; i++) sum++;"
    header = "extern volatile long sum; void enter(void);"
    write("a.c", f"{header} volatile long sum; static void step(void) {{ enter(); }}"
          f" int main(void) {{ step(); {loop.format(90000)} }}")  # fmt: skip
    write("b.c", f"{header} static void step(void) {{ {loop.format(9000)} }}"
          " void enter(void) { step(); }")  # fmt: skip
    run("gcc", "-g", "a.c", "b.c", "-o", "app")
    run(need("valgrind"), "--tool=callgrind", "--callgrind-out-file=out", "./app")
    table = costs("out")
    assert 0 < table["step"][1] - table["enter"][1] < 20


@pytest.mark.parametrize("position", [0, 1, 2])
@pytest.mark.parametrize("line", [" 4", "#pool;c 4"])
def test_folded_lines_that_look_like_something_else(line, position):
    lines = ["a;b 1", "a 2"]
    lines.insert(position, line)
    assert total(write("in", "# made 2 days ago; run 7\n" + "\n".join(lines) + "\n")) == 7


def test_every_cut_of_a_gzip_file_is_refused():
    packed = gzip.compress("".join(f"main;f{n * n} {n}\n" for n in range(9000)).encode())
    for size in [*range(20, len(packed), 2500), len(packed) - 4]:
        assert "cut off" in refusal("top", write("cut", packed[:size]))


def test_a_gzip_file_is_read_to_its_last_member_and_checked():
    first, second = gzip.compress(b"main;a 1\n"), gzip.compress(b"main;b 2\n")
    assert self_costs(write("in", first + second)) == {"a": 1, "b": 2}
    assert self_costs(write("in", first + bytes(8) + first[-4:])) == {"a": 1}
    for place in -8, -4:
        damaged = bytearray(first)
        damaged[place] ^= 2
        assert "the gzip stream is damaged" in refusal("top", write("in", bytes(damaged)))


def test_folded_stacks():
    assert costs(PROFILES / "stacks.folded") == {
        "main": (0, 15),
        "parse": (2, 7),
        "lex": (5, 5),
        "eval": (0, 8),
        "calc::add(int, int)": (3, 3),
        "step": (5, 5),
    }
    assert self_costs(PROFILES / "stacks.folded", "--no-inlines")["eval"] == 5


def test_perf_script_with_spaces_and_brackets_in_names():
    assert self_costs(write("bare", "app 7 \n\t4010 leaf\n\t4020 main\n")) == {"leaf": 1}
    script = PROFILES / "script.perf.txt"
    assert costs(script, "--metric", "cpu") == {
        "std::vector<int>::push_back(int const&)": (250000, 250000),
        "draw(int (*)(int))": (0, 250000),
        "libz.so.1+0x4242": (250000, 250000),
        "main": (0, 500000),
        "idle()": (500000, 500000),
    }
    assert total(script, "--thread", "Web Content 2 [x]") == total(script, "--pid", "101") == 2
    assert self_costs(script, "--by", "object", "--no-inlines") == {
        "app": 1,
        "libz.so.1": 1,
        "helper": 1,
    }


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--dump-instr=yes", "--collect-jumps=yes", "--cache-sim=yes", "--branch-sim=yes"],
        ["--compress-strings=no", "--compress-pos=no", "--dump-instr=yes"],
    ],
    ids=["plain", "everything", "uncompressed"],
)
def test_callgrind_agrees_with_callgrind_annotate(options):
    program = target("leaky.c")
    run(need("valgrind"), "--tool=callgrind", "--callgrind-out-file=out", *options, program)
    text = Path("out").read_text()
    assert total("out") == int(re.search(r"^totals: (\d+)", text, re.M)[1])
    expected = Counter()
    for name, cost in callgrind_annotate("out")[0].items():
        plain = re.sub(r"@.*|\.(isra|part|constprop|cold).*", "", name)
        expected["unnamed" if name.startswith("0x") else plain] += cost
    found = Counter()
    for name, cost in self_costs("out", "--no-inlines").items():
        found["unnamed" if "+0x" in name else name] += cost
    assert found == expected
    table = costs("out")
    assert table["main"][1] > table["serve"][1] > table["serve"][0] > 0
    assert ("scratch" in table) == bool(options)
    # diff reads every address, where top adds up whole stretches of code.
    by_address = rows("diff", write("none", "events: Ir\n"), "out")
    assert {name: row["new"] for name, row in by_address.items() if row["new"]} == self_costs("out")


def test_callgrind_parts_and_cachegrind_of_a_real_program():
    program, valgrind = target("leaky.c"), need("valgrind")
    parts = [
        "--combine-dumps=yes",
        "--dump-bb=yes",
        "--dump-before=lose_session",
        "--separate-callers=2",
    ]
    run(valgrind, "--tool=callgrind", "--callgrind-out-file=out", *parts, program)
    stated = re.findall(r"^totals: (\d+)", Path("out").read_text(), re.M)
    assert len(stated) == 5 and total("out") == sum(map(int, stated))
    assert self_costs("out", "--metric", "calls")["lose_session"] == 4
    run(valgrind, "--tool=cachegrind", "--cachegrind-out-file=cache", program)
    assert total("cache") == int(re.search(r"^summary: (\d+)", Path("cache").read_text(), re.M)[1])


def test_gperftools_and_pprof_files_agree_with_pprof():
    program = target("simulation.cc")
    cpu = next(record("cpu", "--cpu", "--", program, "30000").glob("*.cpu.prof"))
    # Go's pprof names little C++ by itself, so it checks objects, and gperftools' functions.
    theirs, whole = pprof_top(cpu, "-sample_index=samples", "-symbolize=none")
    # What pprof calls samples are periods of CPU time.
    periods = ["--metric", "cpu", "--per", 1000 * struct.unpack_from("4Q", cpu.read_bytes())[3]]
    assert total(cpu, *periods) == whole > 0
    by_object = costs(cpu, *periods, "--by", "object")
    assert {f"[{name}]": cost for name, cost in by_object.items()} == theirs
    text = run(need("google-pprof"), "--text", program, cpu).stdout
    theirs = {row.split()[5]: int(row.split()[3]) for row in text.splitlines() if "%" in row}
    ours = {name.split("(")[0]: cost[1] for name, cost in costs(cpu, *periods).items()}
    assert ours["main"] > 0 and ours["Propagator::StepAll"] > 0
    for name in ["main", "Propagator::Step", "Propagator::StepAll", "Field::At"]:
        assert ours.get(name) == theirs.get(name)

    heap = next(record("heap", "--heap", "--", target("leaky.c")).glob("*.2.heap.pb.gz"))
    theirs, whole = pprof_top(heap, "-sample_index=allocs")
    ours = costs(heap, "--metric", "allocs", "--raw-frames")
    assert total(heap, "--metric", "allocs") == whole == 312
    assert ours["xmalloc"] == theirs["xmalloc"] and ours["serve"][1] == theirs["serve"][1] == 300


def test_pprof_frames_that_the_file_drops():
    def text_field(number, text):
        return bytes([number << 3 | 2, len(text)]) + text

    write("in", "new;main;new;grow 4\nmain;newer;grow 2\nmain;kept 1\n")
    profctl("export", "in", "--to", "pprof", "-o", "plain")
    strings = len(["", "samples", "count", "new", "main", "grow", "newer", "kept"])
    patterns = text_field(6, b"new|k.*") + text_field(6, b"kept")
    settings = bytes([7 << 3, strings, 8 << 3, strings + 1])
    write("pruned", gzip.decompress(Path("plain").read_bytes()) + patterns + settings)
    assert costs("pruned") == pprof_top("pruned")[0]
    assert self_costs("pruned") == {"main": 4, "grow": 2, "kept": 1}


def varint(number):
    return bytes([number & 127 | 128]) + varint(number >> 7) if number > 127 else bytes([number])


def message(number, *fields):
    body = b"".join(fields)
    return varint(number << 3 | 2) + varint(len(body)) + body


def pprof_of(stacks):
    """Each location's address is its ID. The stacks begin with their innermost frames."""
    ids = {number for stack in stacks for number in stack}
    return b"".join(
        [message(1, b"\x08\x01\x10\x02"), *(message(6, s) for s in [b"", b"samples", b"count"])]
        + [message(4, b"\x08", varint(n), b"\x18", varint(n)) for n in ids]
        + [message(2, message(1, *map(varint, stack)), message(2, b"\x01")) for stack in stacks]
    )


def test_pprof_location_ids_of_every_size_in_every_place():
    ids = [1, 129, *(2 ** (7 * size) - less for size in range(1, 10) for less in (0, 1))]
    stacks = [(a, b, 1) for a in ids for b in ids] + [(a, b) for b in ids for a in ids]
    profctl("export", write("in", pprof_of(stacks)), "--to", "folded", "-o", "out")
    names = [";".join(f"[unknown]+{number:#x}" for number in reversed(stack)) for stack in stacks]
    assert sorted(Path("out").read_text().splitlines()) == sorted(f"{name} 1" for name in names)


def test_a_pprof_stack_may_be_as_deep_as_the_limit():
    assert total(write("in", pprof_of([[1] * 60_000, [1] * 100_000]))) == 2
    deeper = write("in", pprof_of([[1] * 60_000, [1] * 100_001]))
    assert "limit of 100,000 frames" in refusal("top", deeper)


@pytest.mark.parametrize("word", ["<Q", ">Q", "<I", ">I"])
def test_gperftools_of_any_word_size_and_order(word):
    words = [0, 3, 0, 4000, 0, 5, 2, 0x1010, 0x1101, 2, 1, 0x9999, 0, 1, 0]
    maps = b"build=/gone/app\n1000-2000 r-xp 00003000 00:00 1 $build\n"
    write("cpu", b"".join(struct.pack(word, value) for value in words) + maps)
    assert costs("cpu") == {
        "app+0x3010": (20_000_000, 20_000_000),
        "app+0x3100": (0, 20_000_000),
        "[unknown]+0x9999": (8_000_000, 8_000_000),
    }
    text = profctl("top", "cpu").stdout
    assert (
        "100.0% of cpu is in code with no name" in text and "/gone/app: the file is missing" in text
    )


@pytest.mark.parametrize("name", TEXT_PROFILES)
def test_text_as_users_save_it(name):
    clean = (PROFILES / name).read_bytes()
    expected = costs(PROFILES / name)
    for variant in [
        gzip.compress(clean),
        clean.replace(b"\n", b"\r\n"),
        clean.replace(b"\n", b"\r"),
        b"\xef\xbb\xbf" + clean,
        b"\n\n" + clean.replace(b"\n", b" \t\n\n"),
        clean.rstrip(),
    ]:
        assert costs(write("variant", variant)) == expected
    piped = profctl("top", "-", "--json", input=clean.decode())
    assert piped.stdout == profctl("top", PROFILES / name, "--json").stdout


def heap_dump():
    return next((DATA / "format-1").glob("*.2.heap.pb.gz")).read_bytes()


@pytest.mark.parametrize(
    "damage, message",
    [
        (lambda: b"", "holds no profile"),
        (lambda: b"hello world\n", "line 1: this starts none of the formats"),
        (lambda: "a;b 1\n".encode("utf-16"), "UTF-16"),
        (lambda: b"PERFILE2\0\0", "perf script"),
        (lambda: b"a;b 1\n\na;c many\n", "line 3: expected a stack"),
        (lambda: b"a;b 1,000\n", "line 1: expected a stack"),
        (lambda: b"Error: 404 not found\n", "line 1: this starts none of the formats"),
        (lambda: b"Usage:\n", "line 1: this starts none of the formats"),
        (lambda: b"a;b 0x10\n", "line 1: expected a stack"),
        (lambda: b"a;b 1 2\na;c 0 7\n", "differential folded stacks"),
        (lambda: b"rows 10 columns 4\nsum 7\n", "a table of numbers"),
        (lambda: b"threadcreate profile: total 2\n2 @ 0x10\n", "Go's text"),
        (lambda: b"heap profile: 0: 0 [0: 0] @ heap/2\n# runtime.MemStats\n", "Go's text"),
        (lambda: b"desc: (none)\ncmd: ./a\ntime_unit: i\n", "massif"),
        (lambda: b'{"traceEvents": [], "pid": 1\n}', "this is JSON"),
        (lambda: target("leaky.c").read_bytes(), "this is a program"),
        (lambda: b"v 10400 3\nx 2 /a\n", "heaptrack's raw data"),
        (lambda: b"v 10400 3\n+ 5\n", "line 2: the line is malformed"),
        (lambda: FEATURES.read_bytes().split(b"fn=(5)\n")[0], 'cut off: there is no "totals:"'),
        (lambda: FEATURES.read_bytes().replace(b"900 30 30", b"900 30 31"), "add up to 241"),
        (lambda: b"events: Ir\nfn=(7)\n", "line 2: the name (7) has not been defined"),
        (lambda: b"events: Ir\nfn=a\n1 2 3\n", "line 3: more costs than the 1 events"),
        (lambda: b"events: Ir\nfn=a\n1 2.5\n", "line 3: a cost is not a whole number"),
        (lambda: b"events: Ir\nfn=a\ncfn=b\ncalls=1 1\n", "line 4: the file is cut off"),
        (lambda: (PROFILES / "small.cachegrind").read_bytes()[:-20], "cut off"),
        (lambda: (PROFILES / "script.perf.txt").read_bytes()[:330], "line 7: the file is cut off"),
        (lambda: heap_dump()[:400], "offset 400: the gzip stream is cut off"),
        (lambda: gzip.decompress(heap_dump())[:-3], "cut off or damaged"),
        (lambda: struct.pack("<9Q", 0, 3, 0, 1, 0, 1, 50, 1, 1), "offset 40: a stack of 50 frames"),
    ],
)
def test_a_damaged_file_gets_its_name_its_place_and_the_cause(damage, message):
    text = refusal("top", write("broken", damage()))
    assert text.startswith("profctl: broken: ") and message in text


def test_a_file_past_the_size_limit_is_refused_unread():
    with open("huge", "wb") as file:
        file.truncate(5 << 30)
    assert "limit of 4 GiB" in refusal("top", "huge")


def test_a_missing_metric_lists_those_there_are():
    assert "it has samples" in refusal("top", PROFILES / "stacks.folded", "--metric", "cpu")
    assert "--cache-sim=yes" in refusal("top", PROFILES / "small.cachegrind", "--metric", "CEst")
    assert profctl_json("phases", PROFILES / "small.cachegrind")["phases"][0]["totals"]["Dr"] == 6
