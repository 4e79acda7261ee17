"""`prove` must not refute what LLVM's own pass does, and its model must fit the machine's code."""

import itertools
from collections import Counter
from random import Random

import pytest

import llforge as ll
from llforge.check import prove
from llforge.check.model.encoding import encode
from llforge.check.model.evaluation import evaluate
from llforge.check.model.lanes import Lane
from llforge.check.model.snapshots import take_snapshot
from llforge.check.model.terms import FALSE, number, variable
from tests.support.checking import optimized
from tests.support.corpus import corpus_files, load_quietly
from tests.support.random_functions import random_function

INSTCOMBINE = "instcombine<no-verify-fixpoint>"


def generated(seed, width=8):
    return ll.parse(random_function(seed, width), isolate=False).functions["f"]


@pytest.mark.parametrize("count", [100, pytest.param(2000, marks=pytest.mark.slow)])
def test_random_functions(count):
    proofs, changed = {}, 0
    for seed in range(count):
        before = generated(seed)
        after = optimized(before, INSTCOMBINE)
        changed += str(before) != str(after)
        proofs[seed] = prove(before, after)
    verdicts = Counter(proof.verdict for proof in proofs.values())
    print(verdicts, f"{changed} changed", {s: str(p) for s, p in proofs.items() if not p})
    assert not {seed: str(p) for seed, p in proofs.items() if p.verdict == "refuted"}
    assert verdicts["proved"] >= 0.95 * count
    assert changed >= 0.8 * count


@pytest.mark.skipif(not corpus_files("valid"), reason="needs the corpus")
@pytest.mark.parametrize("step", [30, pytest.param(1, marks=pytest.mark.slow)])
def test_the_corpus(step):
    proofs = {}
    for path in corpus_files("valid")[::step]:
        module = load_quietly(path)
        functions = enumerate(module.functions)
        modelled = {n: f for n, f in functions if not f.is_declaration and prove(f, f)}
        if modelled:
            ll.optimize(copy := module.clone(), INSTCOMBINE)
            proofs |= {(path.name, n): prove(f, copy.functions[n]) for n, f in modelled.items()}
    verdicts = Counter(proof.verdict for proof in proofs.values())
    print(verdicts, {place: str(proof) for place, proof in proofs.items() if not proof})
    assert not {place: str(p) for place, p in proofs.items() if p.verdict == "refuted"}
    assert verdicts["proved"] >= 0.95 * len(proofs) > 0


@pytest.mark.parametrize("count", [30, pytest.param(500, marks=pytest.mark.slow)])
def test_the_model_gives_what_the_machine_does(count):
    jit, random, compared = ll.JIT(), Random(0), 0
    for seed in range(count):
        width = (8, 32, 64)[seed % 3]
        function = generated(seed, width)
        snapshot, run = take_snapshot(function), jit.add(function.module, private=True)["f"]
        lanes = getattr(function.function_type.result, "count", 1)
        for _ in range(20):
            draws = (
                random.choice((random.randint(-8, 8), random.getrandbits(64)))
                for _ in itertools.count()
            )
            args = [[next(draws) % (1 << width) for _ in range(lanes)] for _ in function.args]
            given = [[Lane(number(bits, width)) for bits in arg] for arg in args]
            behaviour = encode(
                snapshot, given, lambda _, __, lane: variable("any", lane.bits.width)
            )
            if behaviour.is_undefined is not FALSE or evaluate(snapshot, args, 1000).is_undefined:
                continue
            result = run(*(arg if lanes > 1 else arg[0] for arg in args))
            for lane, ran in zip(behaviour.result, result if lanes > 1 else [result], strict=True):
                if lane.poison is FALSE and lane.bits.number is not None:
                    assert lane.bits.number == ran % (1 << width), (seed, args)
                    compared += 1
    print(compared, "results")
    assert compared > 5 * count
