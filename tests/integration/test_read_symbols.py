"""Names, lines and inlined frames: where they come from, and where they must not."""

import http.server
import json
import os
import re
import shutil
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest

from harness import (
    PROFCTL,
    TARGETS,
    need,
    preloaded,
    profctl,
    profctl_json,
    run,
    target,
    unavailable,
)
from reading import costs, record, refusal, self_costs, write

ADD = "shop::(anonymous namespace)::Cart::add(unsigned long, char const*) const"
CALLER = "shop::first_build<int>(int)"


def program(*flags):
    """The test program, at the one path that all its builds share."""
    Path("app").unlink(missing_ok=True)
    return Path(shutil.copy(target("names.cc", *flags), "app")).resolve()


def record_bare(folder, path):
    """Without a client, so that no symbols are saved."""
    run(path, env=preloaded(START="heap", DIR=Path(folder).resolve()))
    return folder


def allocs(folder, *options):
    return self_costs(folder, "--metric", "allocs", *options)


def line_of_add():
    lines = (TARGETS / "names.cc").read_text().splitlines()
    line = next(i for i, text in enumerate(lines, 1) if "malloc(8)" in text)
    return f"{TARGETS / 'names.cc'}:{line}"


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]


def test_inlined_frames_lines_and_an_unloaded_library():
    plugin = target("names.cc", "-DPLUGIN", "-shared", "-fPIC")
    record("rec", "--heap", "--", program(), plugin)
    found = allocs("rec")
    assert (found[ADD], found[CALLER], found["plugin_work"]) == (5, 3, 7)
    assert [count for name, count in found.items() if "lambda" in name] == [1]
    assert allocs("rec", "--no-inlines")[CALLER] == 8
    assert allocs("rec", "--by", "line")[line_of_add()] == 5
    assert allocs("rec", "--by", "class")["shop::(anonymous namespace)::Cart"] == 5


def test_an_inlined_function_has_the_name_of_its_symbol():
    assert ADD in allocs(record("rec", "--heap", "--", program()))
    source = (TARGETS / "names.cc").read_text().replace("always_inline", "noinline")
    run("g++", "-O0", "-x", "c++", "-", "-o", "called", input=source)
    assert ADD in run("nm", "-C", "called").stdout


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("clang++", ["-fuse-ld=lld"]),
        ("g++", ["-no-pie", "-gdwarf-4", "-gz"]),
        ("g++", ["-Wl,--compress-debug-sections=zstd"]),
        ("g++", ["-gsplit-dwarf"]),
        ("g++", ["-Wl,--build-id=none"]),
    ],
    ids=["clang-lld", "dwarf4", "zstd", "split-dwarf", "no-build-id"],
)
def test_other_compilers_and_layouts(compiler, flags):
    run(need(compiler), "-O2", "-g", *flags, TARGETS / "names.cc", "-o", "app")
    found = allocs(record("rec", "--heap", "--", "./app"))
    assert (found[ADD], found[CALLER]) == (5, 3)
    assert allocs("rec", "--by", "line")[line_of_add()] == 5


def test_names_outlive_the_binary():
    record("rec", "--heap", "--", program())
    program("-DCALLER=second_build")
    assert allocs("rec")[CALLER] == 3
    os.remove("app")
    assert allocs("rec")[ADD] == 5
    assert allocs(next(Path("rec").glob("*.heap.pb.gz")))[ADD] == 5
    assert "as it was when profiled" in refusal("annotate", "rec", "Cart", "--asm")


def test_a_rebuilt_binary_is_never_used_but_a_sysroot_is():
    path = program()
    record_bare("rec", path)
    copy = Path("root", *path.parts[1:])
    copy.parent.mkdir(parents=True)
    shutil.copy(path, copy)
    program("-DCALLER=second_build")
    answer = profctl_json("top", "rec", "--metric", "allocs")
    assert not [row for row in answer["rows"] if "shop" in row["name"]]
    assert (
        f"No names for {path}: the file has been rebuilt, as its build ID shows." in answer["notes"]
    )
    assert allocs("rec", "--sysroot", "root")[CALLER] == 3


def test_without_a_build_id_a_newer_binary_is_not_used():
    record_bare("rec", program("-Wl,--build-id=none"))
    os.utime("app", (time.time() + 60,) * 2)
    assert "newer than the profile" in profctl("top", "rec").stdout


def split_off_debug_file(*strip_options):
    path = program()
    run("objcopy", "--only-keep-debug", path, "split")
    run("objcopy", "--strip-all", *strip_options, path)
    return path


def test_a_debug_file_beside_the_binary_is_saved_at_once():
    record("rec", "--heap", "--", split_off_debug_file("--add-gnu-debuglink=split"))
    os.remove("split")
    assert allocs("rec")[ADD] == 5


def test_stripped_code_has_a_row_a_function_until_a_debug_file_turns_up():
    path = split_off_debug_file()
    record("rec", "--heap", "--", path)
    start = re.search(r"^0*(\w+) . _ZN4shop11first_build\w*$", run("nm", "split").stdout, re.M)[1]
    answer = profctl_json("top", "rec", "--metric", "allocs", "--focus", r"^app\+")
    assert {row["name"]: row["total"] for row in answer["rows"]}[f"app+0x{start}"] == 8
    assert answer["unnamed_percent"] == 100

    identity = build_id(path)
    folder = Path("root/usr/lib/debug/.build-id", identity[:2])
    folder.mkdir(parents=True)
    shutil.copy("split", folder / f"{identity[2:]}.debug")
    assert allocs("rec", "--sysroot", "root")[ADD] == 5
    assert allocs("rec")[ADD] == 5


def test_debuginfod_supplies_a_binary_that_is_gone(monkeypatch):
    path = split_off_debug_file()
    record_bare("rec", path)
    served = Path("buildid", build_id(path))
    served.mkdir(parents=True)
    path.rename(served / "executable")
    Path("split").rename(served / "debuginfo")
    assert ADD not in allocs("rec")
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", os.path.abspath("cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        try:
            assert allocs("rec")[ADD] == 5
        finally:
            server.shutdown()


def test_a_separate_debug_file_compressed_with_zstd():
    path = program()
    run("objcopy", "--only-keep-debug", "--compress-debug-sections=zstd", path, "split")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=split", path)
    assert allocs(record_bare("rec", path))[ADD] == 5


def test_debug_information_that_cannot_be_read_is_reported():
    run("g++", "-O2", "-g", "-gsplit-dwarf", TARGETS / "names.cc", "-o", "split")
    os.remove(next(Path().glob("*.dwo")))
    Path("junk").write_bytes(b"\x07" * 4096)
    run("objcopy", "--update-section", ".debug_info=junk", program())
    for name in ["split", "app"]:
        answer = profctl_json("top", record(f"{name}.rec", "--heap", "--", f"./{name}"))
        assert any(f"debug information of {Path(name).resolve()} " in n for n in answer["notes"])
        assert allocs(f"{name}.rec")[CALLER] == 8


@pytest.mark.parametrize("privileged", [True, False])
def test_a_library_that_is_deleted_but_still_mapped(privileged):
    write("plugin.c", "#include <stdlib.h>\nvoid *kept; void grab(void) { kept = malloc(7); }")
    body = 'grab(); write(1, "\\n", 1); return read(0, &(char){0}, 1);'
    write("main.c", f"#include <unistd.h>\nvoid grab(void);\nint main(void) {{ {body} }}")
    run("gcc", "-shared", "-fPIC", "plugin.c", "-o", "libplugin.so")
    run("gcc", "main.c", "./libplugin.so", "-o", "app")
    variables = preloaded(START="heap", DIR=Path("rec").resolve())
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["./app"], env=variables, **pipes) as process:
        process.stdout.readline()
        os.remove("libplugin.so")
        os.remove("app")
        # Without these two, the file has to be read from the process's memory.
        limits = [need("setpriv"), "--bounding-set=-sys_admin,-checkpoint_restore"]
        if not privileged and os.geteuid() != 0:
            unavailable("root")
        run(*([] if privileged else limits), PROFCTL, "dump", "-p", process.pid)
    found = costs("rec", "--metric", "allocs", "--phase", "#1")
    assert (found["grab"], found["main"]) == ((1, 1), (0, 1))


RUST = """
use std::alloc::{GlobalAlloc, Layout, System};
struct Counting;
#[inline(never)]
unsafe fn pass_on(layout: Layout) -> *mut u8 { std::ptr::read_volatile(&System.alloc(layout)) }
unsafe impl GlobalAlloc for Counting {
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 { std::ptr::read_volatile(&pass_on(layout)) }
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) { System.dealloc(block, layout) }
}
#[global_allocator] static ALLOCATOR: Counting = Counting;
#[inline(never)] fn join(words: &[String]) -> usize { words.join("-").as_bytes().to_vec().len() }
fn main() {
    let worker = std::thread::spawn(|| (0..1000).map(|n| n.to_string()).collect::<Vec<_>>());
    let words = worker.join().unwrap();
    println!("{}", (0..100).map(|n| join(&words[n..])).sum::<usize>());
}
"""


@pytest.mark.parametrize("flags", [["-g"], [], ["-Csymbol-mangling-version=v0"]], ids=str)
def test_rust_allocations_go_to_the_code_that_holds_the_request(flags):
    run(need("rustc"), "-O", *flags, write("app.rs", RUST), "-o", "app")
    found = allocs(record("rec", "--heap", "--", "./app"))
    assert found["app::join"] >= 100
    holder = max(found, key=found.get)
    assert found[holder] >= 1000
    assert ("app::main::{{closure}}" if "-g" in flags else "__rust_begin_short_backtrace") in holder
    assert not [name for name in found if re.search("start_thread|Counting|pass_on|to_vec", name)]


def test_a_dump_remembers_how_far_it_has_read_and_still_finds_a_new_user_folder():
    words = ["run", "--background", "--heap=1G", "-o", "rec", "--", "sleep", 600]
    pid = int(profctl(*words).stdout)

    def offsets_after_dump():
        profctl("dump", "-p", pid)
        return json.loads(Path("rec/symbols/offsets.json").read_text())

    try:
        assert offsets_after_dump()["index.jsonl"] == Path("rec/index.jsonl").stat().st_size
        offsets_after_dump()
        Path("rec/user-33").mkdir()
        Path("rec/user-33/index.jsonl").write_text("{}\n")
        assert offsets_after_dump()["user-33/index.jsonl"] == 3
    finally:
        os.kill(pid, signal.SIGKILL)
