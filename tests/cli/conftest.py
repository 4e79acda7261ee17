import os

import pytest

from build_backend import conda
from tests.support.command import MAIN, SCALE
from tests.support.compilers import gcc


@pytest.fixture(autouse=True)
def _scratch_directory(tmp_path, monkeypatch):
    """Each test starts in an empty directory, with the settings of a usual terminal."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("TERM", "xterm")


@pytest.fixture
def samples(tmp_path):
    (tmp_path / "main.ll").write_text(MAIN)
    (tmp_path / "scale.ll").write_text(SCALE)


@pytest.fixture
def with_dot(monkeypatch):
    prefix = conda.install("test-graphviz", ["graphviz"])
    monkeypatch.setenv("PATH", str(prefix / "bin"), prepend=os.pathsep)


@pytest.fixture
def with_cc(monkeypatch):
    monkeypatch.setenv("CC", gcc())
