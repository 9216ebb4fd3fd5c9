"""The agent beside the libunwind and gperftools of the system under test."""

import pytest

from conftest import private_world  # noqa: F401
from harness import costs, preloaded, run, target


@pytest.mark.parametrize("walker", ["builtin", "gperftools"])
def test_a_program_that_is_always_in_libunwind_is_sampled(walker):
    environment = preloaded(DIR="rec", START="cpu", CPU_WALKER=walker)
    run(target("own_unwinder.c", "-lunwind"), env=environment, timeout=60)
    assert costs("cpu", column="total")["main"] == pytest.approx(500e6, rel=0.2)
