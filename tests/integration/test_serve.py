"""serve, as pprof and scrapers see it."""

import collections
import concurrent.futures
import http.client
import re
import socket
import time
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from harness import PIPES, PROFCTL, need, preloaded, profctl, profctl_json, run, target

LOOPBACK = "http://127.0.0.1:"


@pytest.fixture
def program(spawn, request):
    source = getattr(request, "param", "serve_busy.c")
    started = spawn([target(source)], env=preloaded(DIR="rec", START="heap,cpu"), **PIPES)
    assert started.stdout.readline() == "ready\n"
    yield started
    started.stdin.close()


@pytest.fixture
def url(program, spawn):
    server = spawn([PROFCTL, "serve", "--port", 0], **PIPES)
    address = server.stdout.readline().strip()
    assert address.startswith(LOOPBACK)
    yield address
    server.terminate()
    assert server.wait(timeout=30) == 0


def fetch(url, method="GET"):
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc, timeout=60)
    connection.request(method, f"{parts.path}?{parts.query}")
    response = connection.getresponse()
    return response.status, response.read()


def pprof(source, *options):
    """The report's heading, and each function's own cost."""
    # pprof takes anything else for the name of a host.
    assert source.startswith(LOOPBACK) or Path(source).is_file()
    environment = {"PPROF_TMPDIR": str(Path.cwd()), "HOME": str(Path.cwd())}
    words = (need("go"), "tool", "pprof", "-top", "-noinlines", "-nodefraction=0", *options, source)
    report = run(*words, env=environment).stdout
    rows = re.findall(r"^ *([\d.]+)\S* +\S+% +\S+% +\S+ +\S+% +(\S+)", report, re.MULTILINE)
    return report.partition("flat%")[0], {name: float(cost) for cost, name in rows}


def cpu_seconds(pid):
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15])) / 100


def test_heap_routes_name_functions_and_add_up_the_tree(url):
    heading, live = pprof(url + "heap", "-unit=bytes")
    assert "inuse_space" in heading and live["hold_blocks"] == 150 * 1000
    heading, allocated = pprof(url + "allocs", "-unit=bytes")
    assert "alloc_space" in heading and allocated["hold_blocks"] == 150 * 1024
    assert pprof(url + "heap", "-sample_index=alloc_objects")[1]["hold_blocks"] == 300


def test_cpu_profile_covers_only_its_own_seconds(program, url):
    time.sleep(0.3)
    print(file=program.stdin, flush=True)
    assert program.stdout.readline() == "late\n"
    before, began = cpu_seconds(program.pid), time.monotonic()
    heading, costs = pprof(url + "profile?seconds=2", "-unit=seconds")
    assert "Duration" in heading and not costs.get("burn_early") and not costs.get("hold_blocks")
    used = cpu_seconds(program.pid) - before
    assert costs["burn_late"] <= used + 0.1
    # The kernel's count also covers pprof's start and end.
    assert costs["burn_late"] >= 0.4 * used * 2 / (time.monotonic() - began)


@pytest.mark.parametrize("program", ["serve_halves.c"], indirect=True)
def test_cpu_shares_hold_while_the_rate_falls(program, url):
    for seconds in 2, 8, 30:  # until a scrape holds all of the work
        profctl("dump")
        with concurrent.futures.ThreadPoolExecutor() as pool:
            scrape = pool.submit(fetch, url + f"profile?seconds={seconds}")
            time.sleep(seconds / 8)
            print(file=program.stdin, flush=True)
            assert program.stdout.readline() == "ready\n"
        Path("cpu.pb.gz").write_bytes(scrape.result()[1])
        costs = pprof("./cpu.pb.gz", "-unit=ms")[1]
        if sum(costs.values()) > 560:
            break
    assert costs["first_half"] == pytest.approx(costs["second_half"], rel=0.3)


def test_a_scrape_leaves_the_phases_alone(url):
    assert fetch(url + "heap")[0] == fetch(url + "profile?seconds=0.2")[0] == 200
    assert not list(Path("rec").glob("*.heap.pb.gz")) + list(Path("rec").glob("*.cpu.prof"))
    profctl("dump", "whole")
    assert [phase["label"] for phase in profctl_json("phases", "rec")["phases"]] == ["whole"]
    rows = profctl_json("top", "rec", "--metric", "allocs")["rows"]
    assert [row["self"] for row in rows if row["name"] == "hold_blocks"] == [300]


def test_dumps_and_other_scrapes_during_a_cpu_scrape(url):
    with concurrent.futures.ThreadPoolExecutor() as pool:
        scrape = pool.submit(fetch, url + "profile?seconds=2")
        while not scrape.done():
            assert fetch(url + "heap")[0] == 200
            profctl("dump")
            time.sleep(0.3)
    Path("cpu.pb.gz").write_bytes(scrape.result()[1])
    assert pprof("./cpu.pb.gz")[1]["burn_early"] > 0
    assert "A phase ended" in run("go", "tool", "pprof", "-comments", "./cpu.pb.gz").stdout


def allocs_by_addresses(url):
    """Alloy's key for a stack is its addresses alone, and it subtracts one scrape from the next."""
    Path("scrape.pb.gz").write_bytes(fetch(url + "allocs")[1])
    text = run(need("go"), "tool", "pprof", "-raw", "-symbolize=none", "./scrape.pb.gz").stdout
    samples, _, locations = text.partition("\nLocations\n")
    addresses = dict(re.findall(r"^ *(\d+): (0x\w+) M=", locations, re.M))
    counts = collections.Counter()
    for count, stack in re.findall(r"^ *(\d+) +\d+ +\d+ +\d+: ([\d ]+)$", samples, re.M):
        counts[tuple(addresses.get(location) for location in stack.split())] += int(count)
    return counts


def test_counters_never_fall_and_addresses_stay(spawn):
    tree = spawn([target("container_tree.c")], env=preloaded(DIR="rec", START="heap"), **PIPES)
    assert tree.stdout.readline() == "ready\n"

    def serve():
        return spawn([PROFCTL, "serve", "--port", 0], **PIPES).stdout.readline().strip()

    def do(steps):
        for step in steps.split():
            if step in ("work", "fork"):
                print(step, file=tree.stdin, flush=True)
                assert tree.stdout.readline()
            else:
                profctl(step)

    do("work")
    url = serve()
    before = allocs_by_addresses(url)
    assert allocs_by_addresses(serve()) == before and before.total() >= 200
    for steps, allocated in [
        ("work dump", 200),
        ("work flush work dump work dump work", 800),
        ("zero work", 200),
        ("work zero", 0),
        ("fork work dump work", 600),
    ]:
        do(steps)
        after = allocs_by_addresses(url)
        assert not before - after
        assert (after - before).total() // 100 * 100 == allocated, steps
        before = after
    tree.communicate()


def test_wrong_requests_get_the_cause(program, url):
    assert b"profile?seconds" in fetch(url)[1]
    assert fetch(url + "goroutine")[0] == 404
    assert fetch(url + "heap", "POST")[0] == 405
    assert fetch(url + "heap?seconds=1")[0] == 400
    for seconds in ("0", "-1", "601", "nan", "2x", ""):
        assert fetch(f"{url}profile?seconds={seconds}")[0] == 400
    profctl("stop", "cpu")
    status, text = fetch(url + "profile?seconds=1")
    assert status == 503 and b"running" in text
    program.stdin.close()
    program.wait(timeout=60)
    assert fetch(url + "heap")[0] == 503


def test_wrong_calls(program):
    assert "65535" in profctl("serve", "--port", 70000, status=2).stderr
    assert "IP address" in profctl("serve", "--address", "no address", status=2).stderr
    profctl("serve", "--port", 0, "-n", "no-such-program", status=1)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in profctl("serve", "--port", taken.getsockname()[1], status=1).stderr
