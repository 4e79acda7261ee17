"""A peephole pass in Python: `match` finds a pattern, and a builder puts something cheaper there.

python examples/peephole.py [FILE.ll]
"""

import sys

import llforge as ll
from llforge.patterns import Add, Int, Mul, Sub, UDiv, URem, Xor

SAMPLE = """
define i32 @f(i32 %x, i32 %y) {
  %slot = alloca i32
  store i32 %x, ptr %slot
  %v = load i32, ptr %slot
  %scaled = mul i32 %v, 8
  %sum = add i32 %scaled, %y
  %back = sub i32 %sum, %y
  %zero = xor i32 %y, %y
  %same = add i32 %back, %zero
  %low = urem i32 %same, 32
  ret i32 %low
}
"""


def replace(inst: ll.Instruction, cheaper: ll.Operand) -> None:
    if cheaper != inst:  # In unreachable code an instruction may be its own operand.
        inst.replace_all_uses_with(cheaper)
        inst.erase()


def simplify(inst: ll.Instruction) -> None:
    match inst:
        case Add(x, Int(0)) | Mul(x, Int(1)):
            replace(inst, x)
        case Sub(x, y) | Xor(x, y) if x == y:
            replace(inst, ll.const(inst.type, None))
        case Sub(Add(x, addend), y) if addend == y:
            replace(inst, x)
        case Mul(x, Int(unsigned=n)) if n.bit_count() == 1:
            replace(inst, ll.Builder.before(inst).shl(x, n.bit_length() - 1))
        case UDiv(x, Int(unsigned=n)) if n.bit_count() == 1:
            replace(inst, ll.Builder.before(inst).lshr(x, n.bit_length() - 1))
        case URem(x, Int(unsigned=n)) if n.bit_count() == 1:
            replace(inst, ll.Builder.before(inst).and_(x, n - 1))


@ll.function_pass
def peephole(function: ll.Function) -> None:
    for inst in function.instructions:
        simplify(inst)


def main(path: str | None = None) -> None:
    module = ll.load(path) if path else ll.parse(SAMPLE)
    result = ll.optimize(module, ll.passes.Mem2Reg(), peephole, ll.passes.DCE(), changes=True)
    for change in result.changes:
        print(change.diff)


if __name__ == "__main__":
    main(*sys.argv[1:])
