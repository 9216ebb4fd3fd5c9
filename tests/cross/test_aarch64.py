"""What only aarch64 has. It runs under the `emulated` plugin."""

import json
from pathlib import Path

from conftest import private_world  # noqa: F401
from harness import costs, target
from heap_support import record


def test_stacks_pass_signed_return_addresses():
    record(target("heap_stacks.cc", "-mbranch-protection=standard"))
    lines = [json.loads(line) for line in Path("rec/index.jsonl").read_text().splitlines()]
    assert {line["arch"] for line in lines if line["type"] == "process"} == {"aarch64"}
    found = costs("allocs", column="total")
    assert (found["left_twin"], found["right_twin"], found["deep"]) == (100, 200, 100)
    assert found["signalled"] == 100
