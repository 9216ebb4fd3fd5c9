"""A folder and a copy of the build that any user can reach, for programs that run without root."""

import shutil
import tempfile
from pathlib import Path

import pytest

from harness import AGENT, PROFCTL


@pytest.fixture(name="public")
def public_fixture(monkeypatch):
    folder = Path(tempfile.mkdtemp(prefix="profctl-public."))
    (folder / "server").mkdir()
    for each in (folder, folder / "server"):
        each.chmod(0o1777)
    shutil.copy(PROFCTL, folder / "profctl")
    shutil.copy(AGENT, folder)
    monkeypatch.setenv("PROFCTL_RUNTIME_DIR", str(folder / "sockets"))
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


def launcher(public, *options):
    """The words that go before a server's command, to record it in the background."""
    return public / "profctl", "run", "--background", "-o", public / "rec", *options, "--"
