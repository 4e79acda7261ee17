"""`python -m tests.fuzz [MINUTES]` runs the stateful model with new seeds for that long."""

import faulthandler
import sys
import time

from hypothesis import settings
from hypothesis.stateful import run_state_machine_as_test

from tests.fuzz.model import Model
from tests.fuzz.test_model import QUICK

faulthandler.enable()
deadline = time.monotonic() + 60 * float(sys.argv[1] if len(sys.argv) > 1 else 30)
rounds = 0
while time.monotonic() < deadline:
    run_state_machine_as_test(
        Model, settings=settings(QUICK, derandomize=False, stateful_step_count=300)
    )
    rounds += 1
print(f"{rounds * QUICK.max_examples} runs found nothing")
