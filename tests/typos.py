"""Type checkers must flag each line that has an `ignore`, or that is reported as unused."""
# pyright: reportUnnecessaryTypeIgnoreComment=true, reportUnusedExpression=false
# ruff: noqa: B018

from typing import assert_type

import llforge as ll
from llforge import patterns as p


def typos(m: ll.Module, f: ll.Function, b: ll.Builder, jit: ll.JIT) -> None:
    ll.IRBuilder  # type: ignore[attr-defined]
    ll.i32.as_pointer  # type: ignore[attr-defined]
    m.functons  # type: ignore[attr-defined]
    f.append_basic_block  # type: ignore[attr-defined]
    b.cbranch  # type: ignore[attr-defined]
    jit.add_module  # type: ignore[attr-defined]
    f.entry.instructions[0].predicat  # type: ignore[attr-defined]


def llvmlites_calls(m: ll.Module, f: ll.Function, b: ll.Builder) -> None:
    b.add(f.args[0], 1, "sum")  # type: ignore[call-arg, arg-type]
    b.load(f.args[0])  # type: ignore[call-arg, arg-type]
    ll.i32(5)  # type: ignore[operator]
    ll.Function(m, f.function_type, "g")  # type: ignore[call-arg]


def fields(inst: ll.Instruction) -> None:
    assert_type(inst.predicate, ll.IntPredicate | ll.FloatPredicate)
    inst.nsw = True  # type: ignore[assignment]


def patterns(inst: ll.Instruction) -> None:
    """And they must know what a pattern binds."""
    match inst:
        case p.Add(p.Mul(x, p.Int(n)) as product, y, nsw=flag):
            assert_type((x, y), tuple[ll.LiveOperand, ll.LiveOperand])
            assert_type((n, flag), tuple[int, bool])
            ll.Builder.before(product).add(x, product)
        case p.Sub(_, p.Int(unsigned=number) as constant):
            assert_type(number, int)
            ll.Builder.before(inst).add(constant, constant)
        case p.ICmp(predicate):
            assert_type(predicate, ll.IntPredicate)
        case p.Call(callee, args) as call:
            assert_type((callee, args), tuple[ll.LiveOperand, tuple[ll.LiveOperand, ...]])
            call.arg_attributes[0].add("nonnull")
        case p.Br(target, condition):
            assert_type((target, condition), tuple[ll.Block, ll.LiveOperand | None])
        case p.Store(value, p.GetElementPtr(indices=[index], source_type=type)):
            assert_type((value, index, type), tuple[ll.LiveOperand, ll.LiveOperand, ll.Type])
        case p.Phi(_, incoming) as phi:
            phi.set_incoming(incoming[0][1], 0)
        case p.Xor(_, _, _):  # type: ignore[misc]
            pass
