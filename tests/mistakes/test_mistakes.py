import subprocess
import sys

import pytest

from tests.mistakes.harness import CASES
from tests.support.corpus import ROOT
from tests.support.machine import IS_EMULATED


@pytest.mark.parametrize("name", CASES)
def test_process_goes_on(name):
    if IS_EMULATED and name == "text_huge_splat":
        pytest.skip("under qemu, a limit on memory is ignored")
    command = [sys.executable, "-X", "faulthandler", "-m", "tests.mistakes", name]
    done = subprocess.run(
        command, capture_output=True, text=True, cwd=ROOT, timeout=240, check=False
    )
    assert (done.returncode, done.stdout.splitlines()[-1:]) == (0, ["went on"]), done.stderr[-3000:]
