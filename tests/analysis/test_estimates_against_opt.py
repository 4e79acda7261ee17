"""MemorySSA, dependences, formulas, frequencies and costs, beside what `opt` prints of them.

Each check returns how many answers it has compared.
"""

import re
import subprocess
from contextlib import suppress
from itertools import combinations_with_replacement

import pytest

import llforge as ll
from llforge import analysis
from tests.support.passes import sample
from tests.support.printers import load_for_opt, printed, sampled_corpus, with_plain_names

MOST_ACCESSES = 150  # `opt` prints each pair.
KINDS = ("throughput", "code-size", "latency", "size-latency")


def sections(module, functions, printer, heading, *flags):
    """Pair each function with its part of the text."""
    parts = re.split(heading, printed(module, f"function({printer})", *flags))[1:]
    return zip(functions, parts, strict=True)


def check_clobbers(module, functions):
    if module.triple.startswith(("amdgcn", "nvptx", "r600")):
        return 0  # There `opt` adds the target's own alias analysis.
    count = 0
    for f, text in sections(module, functions, "print<memoryssa-walker>", r"MemorySSA \(walker\)"):
        memory, ours = analysis.memory_ssa(f), {}
        for inst in f.instructions:
            with suppress(ll.OperandError):
                ours[inst] = memory.clobber(inst)
        rows = re.findall(
            r"(?m)^; (?:(\d+) = MemoryDef|MemoryUse)\((\w+).* clobbered by (\w+)", text
        )
        # To `opt`, a fence is its own clobber.
        rows = [(own, last if clobber == own else clobber) for own, last, clobber in rows]
        phis = re.findall(r"(?m)^(\S+):.*\n; (\d+) = MemoryPhi", text)
        numbered = {number: f.blocks[name] for name, number in phis}
        numbered |= {number: inst for inst, (number, _) in zip(ours, rows, strict=True)}
        assert list(ours.values()) == [numbered.get(clobber) for _, clobber in rows]
        count += len(ours)
    return count


def check_dependences(module, functions):
    accesses = (len([*f.find("load", "store", "call", "invoke")]) for f in functions)
    if max(accesses, default=0) > MOST_ACCESSES or module.triple.startswith(("amdgcn", "nvptx")):
        return 0

    def start(text):
        return re.split(r" #\d|,? !|\n", text.strip())[0]

    count = 0
    for f, text in sections(module, functions, "print<da>", "Printing analysis 'Dependence"):
        rows = re.findall(r"(?s) --> Dst:(.*?)\n  da analyze - (.*?)(?=\nSrc:|\Z)", text)
        remaining, touching = iter(f.instructions), []
        while len(touching) * (len(touching) + 1) // 2 < len(rows):
            wanted = start(rows[len(touching)][0])
            touching.append(next(inst for inst in remaining if start(str(inst)) == wanted))
        tree = analysis.dominators(f)
        for pair, (_, theirs) in zip(combinations_with_replacement(touching, 2), rows, strict=True):
            if all(inst.block in tree for inst in pair):
                count += check_dependence(pair, theirs)
    return count


def check_dependence(pair, theirs):
    ours = analysis.dependence(*pair)
    if "Runtime Assumptions" in theirs:
        return 0  # We make none.
    if theirs.startswith("none"):
        # Here `opt` does not print its assumption that offsets are multiples of the size.
        if ours is not None and any(getattr(inst.data, "align", 0) == 1 for inst in pair):
            return 0
        assert ours is None
    elif theirs.startswith("confused"):
        assert set(ours.directions) <= {"*"}
        assert set(ours.distances) <= {None}
    else:
        kind, levels = re.match(r"(?:consistent )?(\w+) \[(.*?)(?:\|<)?\]", theirs).groups()
        assert ours.kind == kind
        if "(" not in levels and "%" not in levels:  # A distance may be a formula.
            entries = zip(levels.split(), ours.directions, ours.distances, strict=True)
            for level, direction, distance in entries:
                level = level.strip("p").replace("=>", ">=").replace("S", "*")
                assert level == direction or int(level) == distance
    return 1


def spelt(formula):
    """Return a formula as LLVM prints it, without types and flags."""
    match formula:
        case analysis.Recurrence(start, analysis.Recurrence(loop=inner) as step, loop) if (
            inner == loop
        ):
            return f"{{{spelt(start)},+,{spelt(step)[1:]}"
        case analysis.Recurrence(start, step, loop):
            return f"{{{spelt(start)},+,{spelt(step)}}}<%{loop.header.name}>"
        case analysis.Formula("vscale"):
            return "vscale"
        case analysis.Formula(operator, (operand,)):
            return f"({operator} {spelt(operand)} to i{formula.bits})"
        case analysis.Formula(operator, operands):
            sign = {"add": "+", "mul": "*", "udiv": "/u"}.get(operator, operator)
            return f"({f' {sign} '.join(map(spelt, operands))})"
        case ll.Instruction() | ll.Argument():
            return f"%{formula.name}"
        case ll.GlobalValue():
            return f"@{formula.name}"
        case int():
            return str(formula)
    return "CONSTANT"


def check_formulas(module, functions):
    count = 0
    for f, text in sections(module, functions, "print<scalar-evolution>", "Classifying expr"):
        tree = analysis.dominators(f)
        for name, theirs in re.findall(r"(?ms)^  %(\S+) = .*?^  -->  (.*?) U: ", text):
            theirs = re.sub(r"<n[us]?w>", "", theirs)
            theirs = re.sub(r"\((\w+) (?:i\d+|ptr(?: addrspace\(\d+\))?) ", r"(\1 ", theirs)
            theirs = theirs.replace("true", "-1").replace("false", "0")
            inst = f.instructions[name]
            if inst.block in tree and len(theirs) < 2000:
                ours = spelt(analysis.evolution(inst))
                if "CONSTANT" not in ours:
                    assert ours == theirs
                    count += 1
    return count


def check_frequencies(module, functions):
    text = printed(module, "function(print<block-freq>)")
    theirs = {name: float(n) for name, n in re.findall(r"(?m)^ - (\S+): float = ([^,]+)", text)}
    ours = {b.name: n for f in functions for b, n in analysis.block_frequency(f).items()}
    assert ours == pytest.approx(theirs, rel=1e-3)
    return len(ours)


def check_costs(module, functions):
    # A triple brings clang's CPU, features and relocation model with it; `opt` has others.
    target = ll.Target(module.triple)
    flags = [f"-relocation-model={target.relocation}"]
    flags += [f"-mcpu={target.cpu}"] * (target.cpu != "x86-64")
    if not any("target-features" in f.attributes for f in functions):
        flags += [f"-mattr={feature}" for feature in target.features]
    instructions = [inst for f in functions for inst in f.instructions]
    try:
        text = printed(module, "function(print<cost-model>)", "-cost-kind=all", *flags)
    except subprocess.CalledProcessError:  # It dies of scalable vectors that the target lacks.
        assert None in [analysis.cost(inst, kind=kind) for inst in instructions for kind in KINDS]
        return 0
    rows = re.findall(r"Cost Model: Found costs of (.*?) for: ", text)
    for inst, row in zip(instructions, rows, strict=True):
        theirs = [None if n == "Invalid" else int(n) for n in re.findall(r"Invalid|-?\d+", row)]
        ours = [analysis.cost(inst, kind=kind) for kind in KINDS]
        assert ours == (theirs * 4)[:4], inst
    return len(instructions)


CHECKS = [check_formulas, check_clobbers, check_dependences, check_frequencies, check_costs]


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("stage", ["raw", "tidy", "rotated"])
def test_sample(stage, check):
    module = ll.parse(sample(stage))
    assert check(module, with_plain_names(module))


@sampled_corpus
def test_corpus(path):
    module = load_for_opt(path)
    for check in CHECKS:
        check(module, with_plain_names(module))
