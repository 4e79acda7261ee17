"""A peephole pass in Python over the large module, against LLVM's `instcombine`."""

import llforge as ll
from benchmarks.harness import Figure, fastest, large_bitcode, times
from examples.peephole import peephole
from llforge.patterns import Add, GetElementPtr, ICmp, Int, Mul, Sub, Trunc, ZExt

ROUNDS = 5


def replace(inst, simpler):
    inst.replace_all_uses_with(simpler)
    inst.erase()


@ll.function_pass
def five_patterns(function):
    for inst in function.instructions:
        match inst:
            case GetElementPtr(_, pointer, [Int(0), Int(0)]):
                replace(inst, pointer)
            case Trunc(ZExt(x), type) if x.type == type:
                replace(inst, x)
            case ICmp("ne", ZExt(x), Int(0)) if x.type == inst.type:
                replace(inst, x)
            case Mul(x, Int(n)) if n > 0 and n.bit_count() == 1:
                replace(inst, ll.Builder.before(inst).shl(x, n.bit_length() - 1))
            case Add(Sub(x, y), z) if y == z:
                replace(inst, x)


def size(module):
    return sum(len(function.instructions) for function in module.functions)


def compare(work, bitcode, python_pass=five_patterns):
    def on_fresh_copies(passes):
        unused, used = [ll.parse(bitcode) for _ in range(ROUNDS)], []

        def run():
            used.append(unused.pop())
            ll.optimize(used[-1], passes)

        return run, used

    (in_python, results), (in_llvm, _) = map(on_fresh_copies, (python_pass, "instcombine"))
    ours, theirs = fastest(in_python, in_llvm, rounds=ROUNDS)
    before = size(ll.parse(bitcode))
    detail = f"{times(ours, theirs)}; removes {before - size(results[0]):,} of {before:,}"
    return Figure(work, ours / theirs, "times instcombine's time", detail, most=1)


def measure():
    yield compare("A Python pass of five patterns over the large module", large_bitcode())
    yield compare("examples/peephole.py, which finds little there", large_bitcode(), peephole)
    with ll.parse(large_bitcode()) as module:
        ll.optimize(module, "sroa")
        yield compare("The five patterns after SROA", module.to_bitcode())
