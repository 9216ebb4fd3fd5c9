"""A recording from someone else: no crash, no hang, nothing read or written outside it."""

import gzip
import json
import os
import random
import shutil
import subprocess
import zlib
from pathlib import Path

import pytest

from harness import LONG, PROFCTL, need, profctl, profctl_json, run, target, unavailable
from reading import DATA, costs, record, refusal, total, write, write_recording

PROCESS = {"process": "m", "pid": 10, "name": "app"}


def dump(number, stacks, **more):
    line = {"process": "m", "span": number, "time": number, "reason": "dump", "label": "x"}
    return {**line, "stacks": stacks, **more}


@pytest.mark.parametrize("order", [1, -1])
def test_a_call_graph_and_stacks_in_one_profile(order):
    parts = ["events: Ir\nfn=a\n1 5\n", "a;b 1\n"][::order]
    write_recording("rec", PROCESS, dump(1, parts[0]), dump(2, parts[1]))
    assert "is not of the format" in refusal("top", "rec")


@pytest.mark.parametrize("name", ["1.cpu.prof", "index.jsonl", "user-1", "user-1/index.jsonl"])
def test_links_are_not_followed_and_fifos_not_opened(name):
    write_recording("rec", PROCESS, dump(1, "a 1"))
    write_recording("rec/user-1", {**PROCESS, "process": "w"}, dump(1, "b 2", process="w"))
    assert total("rec") == 3
    os.rename(f"rec/{name}", "outside")
    os.symlink(os.path.abspath("outside"), f"rec/{name}")
    assert "symbolic link" in refusal("top", "rec")
    os.remove(f"rec/{name}")
    os.mkfifo(f"rec/{name}")
    assert "not a regular file" in refusal("top", "rec")


def test_no_control_character_reaches_the_terminal():
    evil = "\x1b]0;x\x07\x9b2J"
    details = {"label": evil, "notes": [evil], "dropped": {evil: 1}}
    process = {**PROCESS, "name": evil}
    write_recording("rec", process, dump(1, f"a{evil} 1", **details), dump(2, "b 1", file="a\nb"))
    write_recording("gone", PROCESS, dump(1, "a 1", file="\x9b2J"))
    os.remove("gone/\x9b2J")
    for words, status in [
        (["top", "rec"], 0),
        (["top", "rec", "--by", "process", "--format", "csv"], 0),
        (["phases", "rec"], 0),
        (["top", "rec", "--phase", "none"], 1),
        (["top", "gone"], 1),
    ]:
        done = profctl(*words, status=status)
        assert (done.stdout + done.stderr).replace("\n", "").isprintable()
    assert total("rec") == 1 and "damaged lines" in profctl("top", "rec").stdout


def test_a_small_part_that_unpacks_to_a_huge_one_is_refused():
    packer = zlib.compressobj(wbits=31)
    packed = b"".join(packer.compress(b"\n" * (1 << 20)) for _ in range(80)) + packer.flush()
    write_recording("rec", PROCESS, dump(1, packed))
    assert "limit of 250 times" in refusal("top", "rec")


def test_annotate_shows_only_source_files_unless_told_where():
    secret = Path(write("keys/token", "hidden words\n")).resolve()
    os.symlink(secret, "link.c")
    for path in [secret, Path("link.c").absolute()]:
        write("profile", f"events: Ir\nfl={path}\nfn=main\n1 5\n")
        text = profctl("annotate", "profile", "main").stdout
        assert "hidden" not in text and "--source-dir" in text
    write("profile", "events: Ir\nfl=../keys/token\nfn=main\n1 5\n")
    os.mkdir("src")
    assert "hidden" not in profctl("annotate", "profile", "main", "--source-dir", "src").stdout
    assert "hidden" in profctl("annotate", "profile", "main", "--source-dir", "keys").stdout


@pytest.mark.parametrize("pattern", ["a" + "+" * 40, "(" * 30 + "a" + ")+" * 30, "(a*)*" * 20])
def test_a_pattern_that_would_take_for_ever_is_not_compiled(pattern):
    profctl("export", write("in", "main;a 1\n"), "--to", "pprof", "-o", "plain")
    strings = len(["", "samples", "count", "main", "a"])
    field = bytes([6 << 3 | 2, len(pattern)]) + pattern.encode() + bytes([7 << 3, strings])
    answer = profctl_json("top", write("in", gzip.decompress(Path("plain").read_bytes()) + field))
    assert answer["rows"][0]["name"] == "a" and "not understood" in answer["notes"][0]


def test_a_symbol_that_would_demangle_to_gigabytes_stays_as_it_is():
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    symbol = "_Z1f1aIiiE" + "".join(f"S_IS{digit}_S{digit}_E" for digit in digits)
    assert costs(write("in", f"{symbol} 1\n")) == {symbol: (1, 1)}


def test_saving_symbols_writes_nothing_outside():
    record("rec", "--heap", "--", target("leaky.c"))
    names = [path.name for path in Path("rec/symbols").iterdir()]
    victim = Path(write("outside/victim", "kept")).resolve()
    for name in names:
        os.remove(f"rec/symbols/{name}")
        os.symlink(victim, f"rec/symbols/{name}")
    assert "scratch" in costs("rec")
    shutil.rmtree("rec/symbols")
    os.symlink(victim.parent, "rec/symbols")
    assert "scratch" in costs("rec")
    assert list(victim.parent.iterdir()) == [victim] and victim.read_text() == "kept"


def test_root_saves_symbols_as_the_owner_and_only_of_binaries_that_the_owner_can_read(tmp_path):
    if os.geteuid() != 0:
        unavailable("root")
    shutil.copy(target("leaky.c"), "app")
    os.chmod("app", 0o700)
    os.chmod(".", 0o755)
    record("rec", "--heap", "--", "./app")
    shutil.rmtree("rec/symbols")
    for path in [Path("rec"), *Path("rec").iterdir()]:
        os.chown(path, 65534, 65534)
    assert "scratch" in costs("rec")
    saved = list(Path("rec/symbols").glob("*.zst"))
    assert {path.stat().st_uid for path in [Path("rec/symbols"), *saved]} == {65534}
    names = run(need("zstd"), "-dc", *saved).stdout
    assert "__libc_start_main" in names and "scratch" not in names


ODD_VALUES = [
    None,
    -1,
    0,
    1,
    2**31,
    2**63 - 1,
    -(2**63),
    1e308,
    "",
    "exit",
    "../x",
    [],
    {},
    [{}],
]


def damage_json(rng, value):
    """Replaces one member somewhere within the value."""
    if not isinstance(value, (dict, list)) or not value or rng.random() < 0.1:
        return rng.choice(ODD_VALUES)
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = damage_json(rng, value[key])
    return value


def damage_file(rng, path, others):
    data = path.read_bytes()
    data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    if path.suffix == ".zst":
        data = run(need("zstd"), "-dc", path).stdout.encode()
    if path.name != "index.jsonl" and rng.random() < 0.2:
        data = rng.choice(others).read_bytes()
    elif data.startswith(b"{"):
        lines = data.splitlines() if path.name == "index.jsonl" else [data]
        for at in rng.choices(range(len(lines)), k=6):
            lines[at] = json.dumps(damage_json(rng, json.loads(lines[at]))).encode()
        data = b"\n".join(lines + rng.choices(lines, k=2 * (len(lines) > 1)))
    else:
        damaged = bytearray(data)
        for at in rng.choices(range(len(data)), k=rng.choice([1, 5])):
            damaged[at] = rng.choice(b"\0\1\n f9FPS\x80\xff")
        data = bytes(damaged)
    path.write_bytes(data)


COMMANDS = ["top", "phases", "leaks", "threads", "sizes", "report -o out", "diff seed"]
COMMANDS += ["export --to trace -o out", "top --by thread", "top --mine --sort total"]


@pytest.mark.soak
def test_damaged_recordings_are_read_or_refused():
    """Under the sanitizers, as in CI, this finds memory errors too."""
    record("seed", "--", "sh", "-c", f"/bin/true; /bin/echo; /bin/true; {target('leaky.c')}")
    others = [*(DATA / "profiles").iterdir(), *Path("seed").glob("*.*.*")]
    rng, statuses = random.Random(1), set()
    for _ in range(3000 if LONG else 40):
        shutil.rmtree("rec", ignore_errors=True)
        shutil.copytree("seed", "rec")
        files = sorted(path for path in Path("rec").rglob("*.*") if path.stat().st_size)
        damage_file(rng, rng.choice([Path("rec/index.jsonl"), rng.choice(files)]), others)
        for command in rng.sample(COMMANDS, 2):
            words = [PROFCTL, *command.split(), "rec"]
            done = subprocess.run(words, capture_output=True, timeout=60)
            assert done.returncode in (0, 1), (command, done.stderr)
            assert b"Sanitizer" not in done.stderr and b"runtime error" not in done.stderr
            assert b"\x1b" not in done.stdout + done.stderr
            statuses.add(done.returncode)
    assert statuses == {0, 1}


def test_a_heap_profile_in_a_cpu_profiles_place_is_read_or_refused():
    record("rec", "--", "sh", "-c", f"{target('leaky.c')}; true")
    (first,) = Path("rec").glob("sh.*.1.cpu.prof")
    shutil.copy(max(Path("rec").glob("leaky.*.heap.pb.gz")), first)
    for command in COMMANDS:
        assert subprocess.run([PROFCTL, *command.split(), "rec"]).returncode in (0, 1), command
