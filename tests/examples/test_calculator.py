import subprocess
import sys

import pytest

from tests.support.corpus import ROOT


def calculate(*arguments):
    command = [sys.executable, ROOT / "examples" / "calculator.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("arguments", "result"),
    [
        ([], "5.0"),
        (["(b - a) / 4 * -2", "1", "7"], "-3.0"),
        (["pow(2, n) if n > 0 else 1", "5"], "32.0"),
    ],
)
def test_prints_the_value(arguments, result):
    assert calculate(*arguments).stdout.endswith(f" = {result}\n")


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [(["x @ 2", "1"], "cannot compile"), (["nosuch(1)"], "@nosuch"), (["x"], "takes 1 argument")],
)
def test_explains_a_mistake(arguments, reason):
    done = calculate(*arguments)
    assert done.returncode == 1
    assert reason in done.stderr
    assert "Traceback" not in done.stderr
