import subprocess
import sys

import pytest

from examples.python_api import tabulate
from tests.support.corpus import ROOT


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("exceptions", ["3", "@half let a C++ exception escape"]),
        ("generator", ["0 1 4 9 16 25"]),
        ("python_api", ["['0b0', '0b1', '0b10', '0b11']", "division by zero"]),
    ],
)
def test_output(name, lines):
    command = [sys.executable, ROOT / "examples" / f"{name}.py"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.stdout.splitlines(), done.stderr) == (lines, "")


def test_tabulate_leaks_nothing():
    item = object()
    before = sys.getrefcount(item)
    assert tabulate(lambda i: item, 3) == [item] * 3
    with pytest.raises(IndexError):
        tabulate([item].__getitem__, 3)
    assert sys.getrefcount(item) == before
