"""The timeline, and what threads, phases and export --to trace make of it."""

import gzip
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path

import pytest

import harness
from harness import profctl, profctl_json

MIB = 1 << 20
POINTS = 0.05


def record(*command, profilers=("--heap",), folder="rec", **options):
    return profctl("run", "-o", folder, *profilers, "--", *command, **options)


def timeline_files(folder="rec"):
    return sorted(Path(folder).glob("*.timeline.json.gz"))


def timelines(folder="rec"):
    return [json.loads(gzip.decompress(file.read_bytes())) for file in timeline_files(folder)]


def series_sum(owner, name):
    series = owner["series"].get(name, {"unit": 0, "values": []})
    return series["unit"] * sum(series["values"])


def threads_by_name(*arguments):
    return {row["name"]: row for row in profctl_json("threads", "rec", *arguments)["threads"]}


def test_a_known_schedule_is_measured_within_five_points():
    output = record(harness.target("schedule.c"), 2400).stdout
    truths = {truth["name"]: truth for truth in map(json.loads, output.splitlines())}
    assert truths.keys() == {"busy", "asleep", "lock-a", "lock-b"}
    rows = threads_by_name()
    (timeline,) = timelines()
    drawn = {thread["name"]: thread for thread in timeline["threads"]}
    for name, truth in truths.items():
        running, blocked = truth["running"] / truth["wall"], truth["blocked"] / truth["wall"]
        expected = pytest.approx([running, 1 - running - blocked, blocked], abs=POINTS)
        row = rows[name]
        times = [row["user"] + row["system"], row["waiting"], row["blocked"]]
        assert [time / row["wall"] for time in times] == expected, name
        alive, ran, waited = (
            series_sum(drawn[name], key) for key in ["alive", "running", "waiting"]
        )
        assert [ran / alive, waited / alive, 1 - (ran + waited) / alive] == expected, name
        assert drawn[name]["started"] and drawn[name]["ended"]
    assert drawn["asleep"]["blocks"][0]["duration"] == pytest.approx(2.4e9, rel=0.1)
    assert truths["lock-a"]["blocked"] + truths["lock-b"]["blocked"] > 1e9


@pytest.mark.parametrize("sandboxed", [False, True])
def test_resident_memory_is_split_into_its_known_parts(sandboxed):
    program = harness.target("resident.c")
    sandbox = [program] if sandboxed else []
    harness.run(*sandbox, harness.PROFCTL, "run", "-o", "rec", "--heap", "--", program)
    memory = profctl_json("phases", "rec", "--phase", "held")["phases"][0]["memory"]
    known = {"live": 68, "slack": 56, "anonymous": 24, "stacks": 6, "shared": 0}
    assert {key: memory[key] / MIB for key in known} == pytest.approx(known, abs=2.5)
    assert 0 < memory["files"] < 16 * MIB and 0 < memory["agent"] < 24 * MIB
    assert memory.pop("resident") == sum(memory.values())


def test_slack_says_when_it_holds_blocks_that_were_not_tracked():
    record(harness.target("resident.c"), profilers=["--cpu"])
    phases = profctl_json("phases", "rec", "--phase", "held")
    memory = phases["phases"][0]["memory"]
    assert memory["live"] == 0 and memory["slack"] > 100 * MIB
    assert any("never saw" in note for note in phases["notes"])


def test_thousands_of_short_threads_share_a_row_and_lose_nothing():
    record(harness.target("crowd.c"), "short", 2000)
    (timeline,) = timelines()
    assert len(timeline["threads"]) == 257
    assert sum(thread["count"] for thread in timeline["threads"]) == 2002
    assert timeline_files()[0].stat().st_size < 32 * 1024
    rows = profctl_json("threads", "rec")["threads"]
    assert {"elder", "other threads"} <= {row["name"] for row in rows}
    total = profctl_json("phases", "rec")["phases"][0]["totals"]["allocs"]
    assert sum(row["allocator_calls"] for row in rows) == total


def test_buckets_widen_instead_of_growing_in_number():
    record("sleep", "0.9", env={**os.environ, "PROFCTL_TIMELINE": "10"})
    (timeline,) = timelines()
    (thread,) = timeline["threads"]
    assert timeline["bucket"] >= 160e6 and len(thread["series"]["alive"]["values"]) <= 10
    assert series_sum(thread, "alive") == pytest.approx(timeline["duration"], rel=0.05)


@pytest.mark.parametrize("setting, width", [({}, 160e6), ({"PROFCTL_TIMELINE": "10000"}, 20e6)])
def test_sampling_starts_with_wide_buckets_unless_their_number_is_set(setting, width):
    record("sleep", "0.1", profilers=["--heap=sampled"], env={**os.environ, **setting})
    assert [timeline["bucket"] for timeline in timelines()] == [width]


def test_the_timeline_can_be_turned_off_and_a_wrong_setting_is_named():
    record("true", env={**os.environ, "PROFCTL_TIMELINE": "none"})
    assert timeline_files() == []
    assert "has no timeline" in profctl("threads", "rec", status=1).stderr
    assert profctl_json("phases", "rec")["phases"][0]["blocked"] is None
    wrong = record("true", folder="other", env={**os.environ, "PROFCTL_TIMELINE": "3"})
    assert "PROFCTL_TIMELINE must be" in wrong.stderr and len(timelines("other")) == 1


def test_marks_belong_to_their_phase_and_zero_forgets_them(crowd):
    pid = crowd().pid
    for verb in [["mark", "lost"], ["zero"], ["mark", 'a "mark"\n'], ["flush"], ["dump", "one"]]:
        profctl(*verb, "-p", pid)
    profctl("dump", "two", "-p", pid)
    one, two = timelines()
    assert [mark["label"] for mark in one["marks"]] == ['a "mark"\n'] and two["marks"] == []
    assert 0 < one["marks"][0]["time"] < one["duration"]
    rows = profctl_json("threads", "rec", "--each-phase", "--thread", "waking")["threads"]
    assert [row["label"] for row in rows] == ["one", "one", "two", "two"]


def test_while_stopped_nothing_is_counted_and_the_agent_sleeps(crowd):
    pid = crowd().pid
    profctl("stop", "-p", pid)
    tasks = Path(f"/proc/{pid}/task").iterdir()
    (agent,) = [
        task for task in tasks if (task / "comm").read_text() not in ("crowd\n", "waking\n")
    ]

    def sleeps_undisturbed():
        before = (agent / "schedstat").read_text()
        time.sleep(0.4)
        return before == (agent / "schedstat").read_text()

    harness.wait_until(sleeps_undisturbed)
    profctl("start", "heap", "-p", pid)
    profctl("dump", "-p", pid)
    (timeline,) = timelines()
    assert len(timeline["threads"]) == 3
    for row in profctl_json("threads", "rec")["threads"]:
        assert row["wall"] < timeline["duration"] - 0.39e9


def test_threads_that_are_older_than_the_start_are_found(crowd):
    pid = crowd(threads=40, START="").pid
    profctl("start", "heap", "-p", pid)
    profctl("dump", "-p", pid)
    (timeline,) = timelines()
    assert [thread["started"] for thread in timeline["threads"]] == [False] * 41
    assert timeline["memory"]["slack_has_untracked"]


def test_a_forked_child_has_only_its_own_thread():
    script = (
        "import os, threading, time\n"
        "threading.Thread(target=time.sleep, args=[0.2]).start()\n"
        "if os.fork() == 0: time.sleep(0.1); os._exit(0)\n"
        "os.wait()"
    )
    record(sys.executable, "-c", script)
    rows = profctl_json("threads", "rec")["threads"]
    pids = [row["pid"] for row in rows]
    assert sorted(pids.count(pid) for pid in set(pids)) == [1, 2]
    (child,) = [row for row in rows if pids.count(row["pid"]) == 1]
    assert child["tid"] == child["pid"] and child["blocked"] > 0.05e9


def test_the_agents_own_thread_is_in_no_short_process():
    record("sh", "-c", "for i in $(seq 40); do (:); /bin/true; done")
    threads = profctl_json("threads", "rec", "-n", 0)["threads"]
    assert len(threads) > 80
    assert all(thread["tid"] == thread["pid"] for thread in threads)


def test_phases_and_threads_agree_on_time_and_allocations():
    record(harness.target("shop.cc"), 2, profilers=["--heap", "--cpu=250"])
    (phase,) = profctl_json("phases", "rec", "--phase", "load")["phases"]
    rows = threads_by_name("--phase", "load")
    assert rows.keys() == {"shop", "worker-0", "worker-1", "worker-2", "worker-3"}
    for key in ["waiting", "blocked", "allocator_calls"]:
        assert sum(row[key] for row in rows.values()) == phase[key]
    cpu = phase["user"] + phase["system"]
    assert sum(row["user"] + row["system"] for row in rows.values()) == pytest.approx(cpu, rel=0.25)
    assert phase["parallelism"] == pytest.approx(cpu / phase["wall"], abs=0.001)
    assert phase["allocator_calls"] == phase["totals"]["allocs"]
    assert phase["allocator"] + phase["program"] == pytest.approx(phase["totals"]["cpu"])
    one = profctl_json(
        "top", "rec", "--phase", "load", "--metric", "allocs", "--thread", "worker-1"
    )
    assert one["total"] == rows["worker-1"]["allocator_calls"] > 0
    halved = threads_by_name("--phase", "load", "--per", "2")["shop"]
    assert halved["blocked"] == rows["shop"]["blocked"] / 2
    assert halved["parallelism"] == rows["shop"]["parallelism"]


def test_a_loop_of_malloc_and_free_spends_its_time_in_the_allocator(spawn):
    environment = harness.preloaded(DIR="rec", START="heap,cpu", HEAP="sampled")
    process = spawn([harness.target("crowd.c"), "busy", 1], env=environment, stdin=subprocess.PIPE)
    stat = Path(f"/proc/{process.pid}/stat")
    harness.wait_until(lambda: int(stat.read_text().split()[13]) > 80, timeout=120)
    process.communicate()
    (phase,) = profctl_json("phases", "rec")["phases"]
    assert phase["allocator"] > phase["program"]
    mean = phase["allocator"] / phase["allocator_calls"]
    assert phase["allocator_mean"] == pytest.approx(mean, abs=0.001)


def test_the_time_in_an_allocator_that_is_compiled_in_is_unknown_and_not_zero():
    profctl("run", "--cpu", "-o", "rec", "--", harness.target("profiled_allocator.c", "-s"))
    found = profctl_json("phases", "rec")
    (phase,) = found["phases"]
    assert phase["totals"]["cpu"] > 0 and phase.get("allocator") is None
    assert any("the time in it is unknown" in note for note in found["notes"])


def test_a_threads_row_begins_where_it_ended_in_the_last_phase():
    profctl("run", "--heap", "--dump-every", "50ms", "-o", "rec", "--", "sleep", 0.3)
    rows = [(each["start"], each["threads"][0]) for each in timelines()]
    spans = sorted((start + row["start"], start + row["end"]) for start, row in rows)
    assert len(spans) > 1
    assert [end for _, end in spans[:-1]] == [start for start, _ in spans[1:]]


def test_the_trace_has_phases_states_counters_and_marks():
    record(harness.target("shop.cc"), 1, '"quoted" </script>')
    profctl("export", "rec", "--to", "trace", "-o", "trace.json")
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    tracks = {tid: [e for e in events if e["ph"] == "X" and e["tid"] == tid] for tid in names}
    (phases,) = [tracks[tid] for tid in names if names[tid] == "phases"]
    assert [phase["name"] for phase in phases] == ["warm-up", "load", '"quoted" </script>', "exit"]
    assert [e["name"] for e in events if e["ph"] == "i"] == ["flush", '"quoted" </script>']
    counters = {e["name"] for e in events if e["ph"] == "C"}
    assert counters == {"resident memory", "live heap", "allocations", "allocated bytes"}
    for slices in tracks.values():
        assert all(a["ts"] + a["dur"] <= b["ts"] for a, b in zip(slices, slices[1:]))
    for row in profctl_json("threads", "rec")["threads"]:
        slices = tracks[row["tid"]]
        assert names[row["tid"]] == row["name"]
        assert {event["name"] for event in slices} <= {"running", "waiting", "blocked"}
        running = 1000 * sum(event["args"]["running_us"] for event in slices)
        assert running == pytest.approx(row["user"] + row["system"], abs=POINTS * row["wall"] + 1e6)


def damage(value, chance):
    """Replaces one value somewhere in a JSON document."""
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if isinstance(value[key], (dict, list)) and value[key] and chance.random() < 0.8:
        damage(value[key], chance)
    else:
        value[key] = chance.choice([None, -1, 0, 2**63 - 1, 2**61, 1e300, "text", [], {}])


def test_a_damaged_timeline_is_read_or_refused_by_name():
    record(harness.target("schedule.c"), 60)
    (file,), (whole,) = timeline_files(), timelines()
    file.write_bytes(file.read_bytes()[:100])
    assert file.name in profctl("threads", "rec", status=1).stderr
    chance = random.Random(1)
    refusals = 0
    for attempt in range(60):
        damaged = json.loads(json.dumps(whole))
        damage(damaged, chance)
        file.write_text(json.dumps(damaged))
        command = ["phases"] if attempt % 2 else ["export", "--to", "trace", "-o", "-"]
        done = profctl(*command, "rec", status=None)
        assert done.returncode == 0 or (done.returncode == 1 and file.name in done.stderr)
        refusals += done.returncode
    assert refusals > 10


def switches(pid):
    files = Path(f"/proc/{pid}/task").glob("*/status")
    rows = (row.split() for file in files for row in file.read_text().splitlines())
    return sum(int(row[1]) for row in rows if row[0] == "voluntary_ctxt_switches:")


def test_readings_pause_while_the_program_sleeps_and_resume_as_it_runs(spawn):
    script = """import sys, time
print(flush=True)
start = time.monotonic()
sys.stdin.readline()
print(time.monotonic() - start, flush=True)
kept = [bytes(1000) for _ in range(40000)]
while time.process_time() < 0.3: pass
time.sleep(0.3)"""
    environment = harness.preloaded(START="heap", DIR="rec")
    process = spawn([sys.executable, "-c", script], env=environment, **harness.PIPES)
    process.stdout.readline()
    time.sleep(1)
    before = switches(process.pid)
    time.sleep(1)
    assert switches(process.pid) - before <= 2
    slept = float(process.communicate("\n")[0])
    [timeline] = timelines()
    longest = timeline["threads"][0]["blocks"][0]
    assert longest["duration"] / 1e9 == pytest.approx(slept, abs=0.25)
    live = timeline["series"]["live"]
    late_in_sleep = (longest["start"] + int(1.6e9)) // timeline["bucket"] - live["first"]
    assert 0 < live["values"][late_in_sleep] * live["unit"] < 20 * MIB
    assert max(live["values"]) * live["unit"] > 38 * MIB
