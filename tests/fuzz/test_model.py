import pytest
from hypothesis import HealthCheck, settings
from hypothesis.stateful import run_state_machine_as_test

from tests.fuzz.model import Model, World

QUICK = settings(
    max_examples=40,
    stateful_step_count=100,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


def test_stateful_model():
    run_state_machine_as_test(Model, settings=QUICK)


@pytest.mark.parametrize("run", range(20))
def test_long_runs_of_random_calls(run):
    world = World()
    for step in range(500):
        world.step(run * 1000 + step)
    assert min(world.accepted, world.refused) > 50
