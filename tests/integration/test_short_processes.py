"""Short processes share files, and lose nothing by it."""

import collections
import gzip
import json
import os
import random
import shutil
from pathlib import Path

import pytest
from harness import AGENT, LONG, costs, need, profctl, profctl_json, run, target
from reading import DATA, record, total
from stepper import lines
from test_read_untrusted import damage_json

COUNT = 12


def record_script(program, *flags):
    record("rec", *flags, "--", "sh", "-c", f"{program}; " * COUNT + ":")
    return {line["process"]: line["pid"] for line in lines("process")[1:]}


def files_of(processes, profiler):
    parts = (part for part in lines("part") if part["process"] in processes)
    return [Path("rec", part["file"]) for part in parts if part["profiler"] == profiler]


def test_equal_heap_profiles_are_one_file_that_pprof_opens_under_every_name():
    for flags in [], ["-no-pie"]:
        children = record_script(target("short.c", *flags), "--replace", "--heap")
        files = files_of(children, "heap")
        assert len(set(files)) == COUNT
        assert len({file.stat().st_ino for file in files}) == 1
        assert all(file.is_file() for file in files)
        shown = run(need("go"), "tool", "pprof", "-top", "-sample_index=allocs", *files).stdout
        assert [str(7 * COUNT), "seven_blocks"] in [row.split()[::5] for row in shown.splitlines()]
        assert costs("allocs")["seven_blocks"] == 7 * COUNT
        assert not list(Path("rec").glob(".*"))


def test_each_short_process_keeps_its_own_costs_and_thread():
    children = record_script(target("short.c"))
    for pid in list(children.values())[::5]:
        assert costs("allocs", "--pid", pid) == {"seven_blocks": 7}
        assert costs("allocs", "--thread", pid) == {"seven_blocks": 7}
    assert costs("allocs", "--thread", "short") == {"seven_blocks": 7 * COUNT}
    threads = profctl_json("threads", "rec", "-n", 0)["threads"]
    assert {row["tid"] for row in threads if row["name"] == "short"} == set(children.values())
    cpu = sum(part["totals"]["cpu"] for part in lines("part") if part["profiler"] == "cpu")
    assert total("rec", "--metric", "cpu") == cpu


def test_profiles_that_differ_are_not_shared():
    program = target("short.c")
    record("rec", "--", "sh", "-c", f"{program} 10; {program} 11; {program} 10; :")
    pids = [line["pid"] for line in lines("process")[1:]]
    assert [total("rec", "--metric", "bytes", "--pid", pid) for pid in pids] == [70, 77, 70]


def test_a_process_that_allocates_nothing_has_no_heap_file_and_counts_as_zero():
    children = record_script("/bin/true")
    assert files_of(children, "heap") == []
    assert total("rec", "--metric", "allocs", "--pid", min(children.values())) == 0


def test_what_a_short_process_flushed_counts_once():
    children = record_script(target("short.c", "-DFLUSH"), "--heap")
    assert costs("allocs")["seven_blocks"] == 7 * COUNT
    rows = profctl_json("threads", "rec", "-n", 0)["threads"]
    walls = {row["tid"]: row["wall"] for row in rows}
    for process, pid in children.items():
        [file] = set(files_of([process], "timeline"))
        [thread] = json.loads(gzip.decompress(file.read_bytes()))["threads"]
        assert walls[pid] == sum(thread[key] for key in ["user", "system", "waiting", "blocked"])


@pytest.mark.skipif(os.geteuid() != 0, reason="changes its user")
def test_files_are_shared_within_a_user_and_no_second_names_stay():
    child = "if (!fork) { $> = $_; $x = 'x' x 1000; POSIX::_exit(0) } wait"
    record("rec", "--", "perl", "-MPOSIX", "-e", f"for ((0, 65534) x 5) {{ {child} }}")
    own, others = (
        {file.stat().st_ino for file in Path("rec").glob(pattern)}
        for pattern in ["*.gz", "user-*/*.gz"]
    )
    assert own and others and not own & others
    assert not list(Path("rec").rglob(".*"))


def test_the_root_of_a_tree_writes_all_its_files_however_short_it_is():
    record("rec", "--", "env", "/bin/true")
    last = lines("process")[-1]["process"]
    assert [len(files_of([last], each)) for each in ["heap", "cpu", "timeline"]] == [1, 1, 1]


def test_forked_children_that_run_a_program_leave_no_socket_and_no_state():
    record("rec", "--", "bash", "-c", "/bin/true; cat /dev/null; env true; sleep 0.05; :")
    assert {"true", "cat", "env", "sleep"} <= {line["name"] for line in lines("process")}
    assert os.listdir(os.environ["PROFCTL_RUNTIME_DIR"]) == []


def test_a_kept_recording_of_short_processes_is_read_whole():
    shutil.copytree(DATA / "short-processes", "rec")
    assert costs("allocs")["seven_blocks"] == 14
    end = next(line for line in lines("end") if "timeline" in line)
    sums = end["timeline"]
    (row,) = profctl_json("threads", "rec", "--pid", sums["tid"])["threads"]
    assert (row["wall"], row["waiting"]) == (sums["duration"], sums.get("waiting", 0))


def test_the_agents_small_variables_lie_together():
    """Each page that holds one costs every process a fault. Mark a large one with LARGE."""
    rows = [row.split() for row in run("readelf", "--wide", "--syms", AGENT).stdout.splitlines()]
    objects = [row for row in rows if row[3:5] == ["OBJECT", "LOCAL"]]
    bss = next(row[6] for row in objects if row[7] == "small_taken")
    small = [int(row[1], 16) for row in objects if row[6] == bss and int(row[2], 0) < 1024]
    assert len(small) > 100 and max(small) - min(small) < 64 << 10


@pytest.mark.soak
def test_damaged_lines_of_short_processes_are_read_or_refused():
    shutil.copytree(DATA / "short-processes", "rec")
    whole, rng = Path("rec/index.jsonl").read_text().splitlines(), random.Random(1)
    statuses = collections.Counter()
    for _ in range(1000 if LONG else 20):
        index = [json.loads(line) for line in whole]
        for line in index:
            for key in {"timeline", "empty_heap", "thread"} & line.keys():
                line[key] = damage_json(rng, line[key]) if rng.random() < 0.4 else line[key]
        Path("rec/index.jsonl").write_text("".join(json.dumps(line) + "\n" for line in index))
        command = rng.choice(["threads", "export --to trace -o out", "top --by thread", "phases"])
        done = profctl(*command.split(), "rec", status=None)
        assert "Sanitizer" not in done.stderr and "runtime error" not in done.stderr
        statuses[done.returncode] += 1
    assert statuses.keys() == {0, 1}
