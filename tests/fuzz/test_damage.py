"""Damaged input loads or raises."""

from random import Random

import pytest

import llforge as ll
from tests.fuzz.model import SAMPLE, sample_bitcode

pytestmark = pytest.mark.filterwarnings("ignore::llforge.DiagnosticWarning")


def damage_bytes(content, random):
    damaged = bytearray(content)
    for _ in range(random.choice([1, 1, 1, 2, 5])):
        damaged[random.randrange(len(damaged))] ^= random.choice(
            [1 << random.randrange(8), random.randrange(1, 256)]
        )
    return bytes(damaged[: random.randrange(len(damaged))] if random.random() < 0.03 else damaged)


def damage_words(content, random):
    words = content.split(b" ")
    for _ in range(random.choice([1, 1, 2])):
        at = random.randrange(len(words))
        alike = [word for word in words if word[:1] == words[at][:1]]
        words[at] = random.choice(
            [random.choice(alike)] * 4 + [random.choice(words), b"", b"4294967297"]
        )
    damaged = b" ".join(words)
    return damage_bytes(damaged, random) if random.random() < 0.1 else damaged


@pytest.mark.parametrize("batch", range(8))
@pytest.mark.parametrize("form", ["bitcode", "text"])
def test_250_damaged_files(form, batch):
    content, damage = (
        (sample_bitcode(), damage_bytes)
        if form == "bitcode"
        else (SAMPLE.read_bytes(), damage_words)
    )
    loaded = refused = 0
    for seed in range(batch * 250, (batch + 1) * 250):
        try:
            module = ll.parse(damage(content, Random(seed)))
            for function in module.functions:
                for instruction in function.instructions:
                    repr(instruction.data)
            str(module.clone())
            loaded += 1
        except ll.Error:
            refused += 1
    assert min(loaded, refused) > 5
