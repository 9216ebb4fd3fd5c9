"""The wall-clock profiler: where threads wait, why, and who held the lock."""

import os
import re
import signal
import sys
import time
from pathlib import Path

import pytest

from harness import TARGETS, costs, need, profctl, profctl_json, run, target
from profiled import begin_fixture, parts, state  # noqa: F401
from public import launcher, public_fixture  # noqa: F401
from servers import Postgres
from stepper import need_root

MS = 1e6
SURELY_SEEN = 100 * MS  # on a loaded machine, less sleep in small pieces may meet no look
REASONS = {
    "look_up": "lock",
    "read_table": "lock",
    "update_table": "lock",
    "take_ticket": "lock",
    "commit": "disk",
    "receive": "network",
    "read_pipe": "pipe",
    "back_off": "sleep",
    "refresh_cache": "sleep",
    "rebuild_table": "sleep",
    "event_loop": "poll",
    "await_work": "condition",
}


def waits():
    return target("waits.cc", "-std=c++17")


def record(*command, folder="rec", **options):
    """Returns what the program measured itself."""
    done = profctl("run", "--wall", "-o", folder, "--", *command, **options)
    return {name: int(time) for name, time in map(str.split, done.stdout.splitlines())}


def close_to(nanoseconds, share=0.1):
    """A disk in memory has next to no waits, hence the absolute part."""
    return pytest.approx(nanoseconds, rel=share, abs=5 * MS)


@pytest.fixture(name="known", scope="module")
def known_fixture(tmp_path_factory):
    folder = tmp_path_factory.mktemp("known")
    environment = {**os.environ, "PROFCTL_RUNTIME_DIR": str(folder / "run")}
    return folder / "rec", record(waits(), "known", 300, cwd=folder, env=environment)


def test_each_function_has_its_own_waits_with_their_reason(known):
    folder, measured = known
    for name in REASONS.keys() & measured.keys():
        assert sum(costs("blocked", "--thread", name, folder=folder).values()) == close_to(
            measured[name]
        )
        if measured[name] < SURELY_SEEN:
            continue
        flags = "--thread", name, "--reason", REASONS[name]
        column = "total" if REASONS[name] == "sleep" else "self"  # those call nap()
        blocked = costs("blocked", *flags, column=column, folder=folder)
        assert blocked[name] == close_to(measured[name]), name


def test_wall_is_each_threads_life(known):
    folder, measured = known
    for name in REASONS.keys() & measured.keys():
        wall = sum(costs("wall", "--thread", name, folder=folder).values())
        assert wall == close_to(measured[f"{name}.life"], 0.02), name
    reasons = costs("wall", "--by", "reason", folder=folder)
    asleep = sum(reasons.values()) - reasons["running"] - reasons["ready"]
    assert asleep == pytest.approx(sum(costs("blocked", folder=folder).values()))


def test_locks_are_named_with_their_waiters_and_holders(known):
    folder, measured = known
    top = profctl_json("top", folder, "--metric", "lock-held")
    assert top["rows"][0]["name"] == "refresh_cache"
    locks = {lock["waiter"]: lock for lock in top["locks"]}
    mutex, table = locks["look_up"], locks["read_table"]
    assert (mutex["name"], mutex["holder"], mutex["waits"]) == ("cache_mutex", "refresh_cache", 2)
    assert mutex["waited"] > 1.5 * mutex["longest"] > 1.4 * measured["look_up"]
    assert top["rows"][0]["self"] == close_to(mutex["waited"])
    assert (table["name"], table["holder"]) == ("table_lock", "rebuild_table")
    assert locks["take_ticket"]["holder"] == "give_ticket"


def test_top_leads_with_locks_and_sums_up_idle_waits(known):
    text = profctl("top", known[0], "--metric", "blocked").stdout
    assert "look_up" in text and "event_loop" not in text and "Other waits took" in text
    polls = profctl("top", known[0], "--reason", "POLL").stdout
    assert polls.startswith("blocked:") and "event_loop" in polls
    rows = [row["name"] for row in profctl_json("top", known[0], "--metric", "blocked")["rows"]]
    assert rows[0] == "look_up" and rows.index("read_table") < rows.index("event_loop")
    assert "choose from" in profctl("top", known[0], "--reason", "tea", status=2).stderr


def test_the_other_commands_and_pprof_read_it(known):
    folder = known[0]
    (file,) = folder.glob("*.wall.pb.gz")
    pprof = need("go"), "tool", "pprof", "-top", "-sample_index=blocked", "-tagfocus=reason=poll"
    shown = re.search(r"accounting for ([\d.]+)ms", run(*pprof, "-unit=ms", file).stdout)
    assert float(shown[1]) * MS == close_to(known[1]["event_loop"])
    profctl("export", folder, "--metric", "blocked", "--to", "pprof", "-o", "out.pb.gz")
    exported = costs("blocked", "--reason", "lock", folder="out.pb.gz")
    assert exported == pytest.approx(costs("blocked", "--reason", "lock", folder=folder), abs=10)
    assert "look_up" in profctl("callers", folder, "look_up", "--metric", "lock-wait").stdout
    profctl("check", folder, "--max", "lock-wait:look_up=10ms", status=1)
    profctl("check", folder, "--max", "lock-wait:receive=10ms")
    profctl("flame", folder, "--metric", "blocked", "-o", "flame.svg")
    assert "event_loop" in Path("flame.svg").read_text()


def test_rusts_locks_and_waits():
    run(need("rustc"), "-O", "-g", "--edition=2021", TARGETS / "waits.rs", "-o", "waits")
    measured = record("./waits")
    assert len(measured) == 6
    for name, time_asleep in measured.items():
        blocked = costs("blocked", "--reason", REASONS[name])
        assert time_asleep < SURELY_SEEN or blocked[f"waits::{name}"] == close_to(time_asleep), name
    top = profctl_json("top", "rec", "--metric", "lock-held")
    assert top["rows"][0]["name"] == "waits::refresh_cache"
    holders = {lock["waiter"]: (lock["name"], lock["holder"]) for lock in top["locks"]}
    assert holders["waits::look_up"] == ("waits::CACHE", "waits::refresh_cache")
    assert holders["waits::update_table"][1] == "waits::refresh_cache"
    assert "waits::await_work" not in holders


def test_one_threads_time_is_divided_among_its_waits():
    record(waits(), "by-turns", 600)
    blocked = costs("blocked", column="total")
    assert blocked["long_half"] / (blocked["long_half"] + blocked["short_half"]) == pytest.approx(
        0.75, abs=0.07
    )


def test_threads_that_end_between_looks_sleep_where_their_like_were_seen():
    record(waits(), "brief-threads", 400)
    assert sum(costs("blocked", "--reason", "sleep").values()) > 0.8 * 400 * MS
    assert "Their stacks are estimates" in profctl("top", "rec").stdout


def test_diff_names_the_holder(begin):
    running = begin("two-phases 200", "--wall", path=waits())
    profctl("dump", "before")
    running.step()
    profctl("dump", "after")
    phases = "--base-phase", "before", "--phase", "after"
    row = profctl_json("diff", "rec", *phases, "--metric", "blocked")["rows"][0]
    assert (row["name"], row["note"]) == ("look_up", "now waits for a lock held by refresh_cache")


@pytest.mark.parametrize("attached", [False, True])
def test_threads_that_slept_before_the_start_are_seen_and_never_woken(begin, attached):
    settings = {"launcher": ()} if attached else {}
    running = begin("stuck 0", "--wall", "--paused", path=waits(), **settings)
    if attached:
        profctl("attach", running.pid, "-o", "rec")
    profctl("start", "wall", "-p", running.pid)
    assert state("cpu")["running"] and state("wall")["running"]
    running.step()
    for label in ("one", "two"):
        time.sleep(0.1)
        profctl("dump", label)
    profctl("detach" if attached else "stop")
    for label in ("one", "two"):
        assert costs("blocked", "--phase", label)["read_pipe"] > 90 * MS
        assert costs("lock-wait", "--phase", label)["look_up"] > 50 * MS
    output = running.process.communicate("\n", timeout=60)[0]
    assert running.process.returncode == 0 and output.split() == ["sleeps", "1"]


def test_a_worker_that_dropped_root_keeps_its_stacks_or_says_why():
    need_root()
    record(waits(), "worker-without-root", 200)
    assert len(parts("wall")) == 2
    assert costs("blocked", "--reason", "sleep", column="total")["back_off"] > 90 * MS
    assert "/proc hid where some threads slept" in profctl("top", "rec").stdout


def test_a_busy_lock_still_excludes_and_its_holders_get_no_more_than_was_waited():
    record(waits(), "contended", 20000)
    waited, held = (sum(costs(metric).values()) for metric in ("lock-wait", "lock-held"))
    assert 0 < held < 1.1 * waited < 1.1 * sum(costs("wall").values())


def test_the_hooks_keep_each_result_and_survive_a_cancelled_waiter():
    record(waits(), "results", 100)
    assert not costs("lock-held")["give_ticket"]


def only_lock(*flags):
    (lock,) = profctl_json("top", "rec", "--metric", "lock-wait", *flags)["locks"]
    return lock


def finish(running):
    return int(running.process.communicate("\n", timeout=60)[0])


def test_checkpoints_and_flushes_leave_a_wait_whole(begin):
    running = begin("long-wait 200", "--wall", path=waits())
    running.step()
    assert list(Path("rec").rglob("*wall*")), "no checkpoint"
    profctl("flush")
    waited = finish(running)
    lock = only_lock()
    assert lock["waits"] == 1 and lock["longest"] == lock["waited"] == close_to(waited, 0.02)


def test_a_dump_divides_a_wait_and_names_a_holder_that_has_not_unlocked(begin):
    running = begin("long-wait 100", "--wall", path=waits())
    running.step()
    profctl("dump", "held")
    waited = finish(running)
    first, whole = only_lock("--phase", "held"), only_lock()
    assert first["waits"] == whole["waits"] == 1 and first["longest"] == first["waited"] > 100 * MS
    assert whole["longest"] == whole["waited"] == close_to(waited, 0.02)
    assert "wait_for_input" in first["holder"]
    assert sum(costs("lock-held", "--phase", "held").values()) == close_to(first["waited"])
    assert sum(costs("lock-held").values()) < 1.01 * waited


@pytest.mark.parametrize("verbs", [["zero"], ["stop", "zero", "start"]])
def test_a_wait_counts_only_from_a_zero_for_its_holder_too(begin, verbs):
    running = begin("long-wait 200", "--wall", path=waits())
    running.step()
    for verb in verbs:
        profctl(verb)
    waited = finish(running)
    lock = only_lock()
    assert lock["waits"] == 1 and lock["longest"] == lock["waited"] < waited - 200 * MS
    assert sum(costs("lock-held").values()) <= lock["waited"] + MS


def test_a_wait_that_longjmp_ended_does_not_go_on():
    record(waits(), "jumped-out", 200)
    assert sum(costs("blocked", "--reason", "sleep").values()) > 150 * MS
    assert not costs("lock-wait")


@pytest.mark.parametrize("reason", ["sleep", "poll"])
def test_a_sleep_that_the_kernel_restarted_keeps_its_reason(begin, reason):
    running = begin(f"restarted-{reason} 600", "--wall", path=waits())
    running.resume()
    time.sleep(0.05)
    os.kill(running.pid, signal.SIGSTOP)
    time.sleep(0.02)
    os.kill(running.pid, signal.SIGCONT)
    running.end()
    assert sum(costs("blocked", "--reason", reason).values()) > 300 * MS


def test_pythons_idle_pool_is_not_stuck():
    script = """import concurrent.futures, time
with concurrent.futures.ThreadPoolExecutor(1) as pool:
    pool.submit(int)
    time.sleep(0.3)"""
    record(sys.executable, "-c", script)
    assert sum(costs("blocked", "--reason", "condition").values()) > 200 * MS
    assert sum(costs("lock-held").values()) < 150 * MS


def test_the_page_gives_a_long_block_its_reason_and_stack(page, known):
    profctl("report", known[0], "-o", "report.html")
    page.open(Path("report.html").resolve(), "view=timeline")
    blocks = [item.get_attribute("textContent") for item in page.all("#blocks li")]
    assert any("network in receive" in text and "Stackreceive\n" in text for text in blocks)


@pytest.mark.soak
def test_diff_puts_postgresqls_wal_flush_first(public):
    class Durable(Postgres):
        def configure(self):
            # On a busy disk, flushes in the background would take as long as the commits'.
            quiet = "--wal_writer_delay=10s", "--wal_writer_flush_after=1GB", "--wal_init_zero=off"
            return *super().configure(), "--fsync=on", *quiet

    # One statement, so that the flush is half of the sleeps even where late looks count those.
    script = Path("commit.sql").resolve()
    script.write_text("INSERT INTO pgbench_history (aid) VALUES (1);\n")
    with Durable(public / "server", launcher(public, "--wall")) as server:
        for setting in ("on", "off"):
            change = f"ALTER DATABASE postgres SET synchronous_commit = {setting}"
            run(server.bin / "psql", *server.connection, "-c", change, "postgres")
            profctl("zero", "-p", server.pid)
            server.pgbench("-n", "-f", script, "-c1", "-T6")
            profctl("dump", setting, "-p", server.pid)
        server.shut_down()
    phases = "--base-phase", "on", "--phase", "off"
    row = profctl_json("diff", public / "rec", *phases, "--metric", "blocked")["rows"][0]
    assert "for the disk" in row["note"] and row["delta"] < 0
    # Debian's binary has no name for the function itself.
    flush = costs("blocked", "--phase", "on", "--focus", "^XLogFlush$", folder=public / "rec")
    assert flush[row["name"]] > 0.8 * row["base"]
