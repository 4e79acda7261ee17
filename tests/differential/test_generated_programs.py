"""A few generated programs, which between them have every feature, against their native runs."""

from functools import cache

import pytest

import llforge as ll
from tests.differential.build import Build
from tests.differential.generator import FEATURES, generate
from tests.differential.modes import JIT_MODES, MODES, difference

SEEDS = [0, 1]

# Each mode of the JIT ends with Python's exit for one seed, and with `close` for the other.
CASES = [
    (seed, f"{mode}+close" if (seed + index) % 2 else mode)
    for seed in SEEDS
    for index, mode in enumerate(JIT_MODES)
]
CASES += [(seed, mode) for seed in SEEDS for mode in MODES if mode.split("+")[0] not in JIT_MODES]


@pytest.fixture(scope="module")
def build_of(tmp_path_factory):
    @cache
    def build(seed):
        features = list(FEATURES)[seed :: len(SEEDS)]
        return Build(generate(seed, features), tmp_path_factory.mktemp(f"seed{seed}-"))

    return build


@pytest.mark.parametrize(("seed", "mode"), CASES)
def test_a_program_does_as_it_does_natively(build_of, seed, mode):
    build = build_of(seed)
    if found := difference(build, mode):
        pytest.fail(f"{found}\nthe program is in {build.folder}", pytrace=False)


def test_a_difference_is_reported_with_its_lines(tmp_path):
    build = Build(generate(0, []), tmp_path)
    assert difference(build, "eager") == ""
    # The native program is linked by now, so only the JIT sees the change.
    bitcode = build.bitcode(build.program.main)
    bitcode.write_text(str(ll.load(bitcode)).replace("main ends", "main quit"))
    assert "-main ends\n+main quit" in difference(build, "eager")


def test_leaving_a_feature_out_keeps_the_code_of_the_others():
    def chunks(features):
        sources = generate(3, features).sources
        return [c for s in sources for c in s.chunks if "weak_functions_f" in c]

    assert chunks(["weak_functions"]) == chunks(list(FEATURES)) != []
