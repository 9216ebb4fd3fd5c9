"""The agent beside the glibc, libunwind and gperftools of the system under test."""

import pytest

from conftest import private_world  # noqa: F401
from harness import costs, preloaded, profctl, profctl_json, run, target


@pytest.mark.parametrize("walker", ["builtin", "gperftools"])
def test_a_program_that_is_always_in_libunwind_is_sampled(walker):
    environment = preloaded(DIR="rec", START="cpu", CPU_WALKER=walker)
    run(target("own_unwinder.c", "-lunwind"), env=environment, timeout=60)
    assert costs("cpu", column="total")["main"] == pytest.approx(500e6, rel=0.2)


def test_gperftools_is_not_used_if_it_follows_frame_pointers():
    environment = preloaded(DIR="rec", START="cpu", CPU_WALKER="gperftools")
    environment["TCMALLOC_STACKTRACE_METHOD"] = "generic_fp"
    run(target("any_glibc.c"), input="work\n", env=environment)
    assert "needs frame pointers" in profctl("top", "rec").stdout
    assert costs("cpu", column="total")["main"] > 0


def test_thread_stacks_that_share_a_mapping_are_counted_once():
    profctl("run", "--heap", "-o", "rec", "--", target("neighbouring_stacks.c"))
    memory = profctl_json("phases", "rec")["phases"][0]["memory"]
    assert [memory["stacks"], memory["live"]] == pytest.approx([32 << 20, 12 << 20], abs=1 << 20)
