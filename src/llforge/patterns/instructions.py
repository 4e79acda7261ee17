"""A pattern for each opcode, with the fields of its data class in their order.

The fields themselves are attributes of every `Instruction`. An annotation here only tells type
checkers what this opcode narrows one to.
"""

from __future__ import annotations

from .. import data
from ..ir import (
    Block,
    CallInstruction,
    CatchSwitchInstruction,
    IndirectBrInstruction,
    LandingPadInstruction,
    LiveOperand,
    PhiInstruction,
    SwitchInstruction,
)
from ..ir.fields import Field
from .base import InstructionPattern


class ExtractElement(InstructionPattern, of=data.ExtractElement):
    """Matches `extractelement`."""

    __match_args__ = ("vector", "index")


class InsertElement(InstructionPattern, of=data.InsertElement):
    """Matches `insertelement`."""

    __match_args__ = ("vector", "element", "index")


class ShuffleVector(InstructionPattern, of=data.ShuffleVector):
    """Matches `shufflevector`."""

    __match_args__ = ("lhs", "rhs", "mask")


class ExtractValue(InstructionPattern, of=data.ExtractValue):
    """Matches `extractvalue`."""

    __match_args__ = ("aggregate", "indices")

    indices: Field[tuple[int, ...]]


class InsertValue(InstructionPattern, of=data.InsertValue):
    """Matches `insertvalue`."""

    __match_args__ = ("aggregate", "element", "indices")

    indices: Field[tuple[int, ...]]


class BinaryOperation(InstructionPattern, of=data.BinaryOperation):
    """Any of the 18 operations on two operands of one type."""

    __match_args__ = ("lhs", "rhs")


class Add(BinaryOperation, of=data.Add):
    """Matches `add`."""

    __match_args__ = ("lhs", "rhs", "nsw", "nuw")


class Sub(BinaryOperation, of=data.Sub):
    """Matches `sub`."""

    __match_args__ = ("lhs", "rhs", "nsw", "nuw")


class Mul(BinaryOperation, of=data.Mul):
    """Matches `mul`."""

    __match_args__ = ("lhs", "rhs", "nsw", "nuw")


class Shl(BinaryOperation, of=data.Shl):
    """Matches `shl`."""

    __match_args__ = ("lhs", "rhs", "nsw", "nuw")


class UDiv(BinaryOperation, of=data.UDiv):
    """Matches `udiv`."""

    __match_args__ = ("lhs", "rhs", "exact")


class SDiv(BinaryOperation, of=data.SDiv):
    """Matches `sdiv`."""

    __match_args__ = ("lhs", "rhs", "exact")


class LShr(BinaryOperation, of=data.LShr):
    """Matches `lshr`."""

    __match_args__ = ("lhs", "rhs", "exact")


class AShr(BinaryOperation, of=data.AShr):
    """Matches `ashr`."""

    __match_args__ = ("lhs", "rhs", "exact")


class URem(BinaryOperation, of=data.URem):
    """Matches `urem`."""

    __match_args__ = ("lhs", "rhs")


class SRem(BinaryOperation, of=data.SRem):
    """Matches `srem`."""

    __match_args__ = ("lhs", "rhs")


class And(BinaryOperation, of=data.And):
    """Matches `and`."""

    __match_args__ = ("lhs", "rhs")


class Xor(BinaryOperation, of=data.Xor):
    """Matches `xor`."""

    __match_args__ = ("lhs", "rhs")


class Or(BinaryOperation, of=data.Or):
    """Matches `or`."""

    __match_args__ = ("lhs", "rhs", "disjoint")


class FAdd(BinaryOperation, of=data.FAdd):
    """Matches `fadd`."""

    __match_args__ = ("lhs", "rhs", "fast_math")


class FSub(BinaryOperation, of=data.FSub):
    """Matches `fsub`."""

    __match_args__ = ("lhs", "rhs", "fast_math")


class FMul(BinaryOperation, of=data.FMul):
    """Matches `fmul`."""

    __match_args__ = ("lhs", "rhs", "fast_math")


class FDiv(BinaryOperation, of=data.FDiv):
    """Matches `fdiv`."""

    __match_args__ = ("lhs", "rhs", "fast_math")


class FRem(BinaryOperation, of=data.FRem):
    """Matches `frem`."""

    __match_args__ = ("lhs", "rhs", "fast_math")


class FNeg(InstructionPattern, of=data.FNeg):
    """Matches `fneg`."""

    __match_args__ = ("operand", "fast_math")


class CallBase(InstructionPattern, CallInstruction, of=data.CallBase):
    """A `call`, `invoke` or `callbr`."""

    __match_args__ = ("callee", "args")


class Call(CallBase, of=data.Call):
    """Matches `call`. Its `type` is that of the result; the signature is `function_type`."""

    __match_args__ = (
        "callee",
        "args",
        "type",
        "calling_convention",
        "attributes",
        "result_attributes",
        "arg_attributes",
        "bundles",
        "tail",
        "fast_math",
    )


class Invoke(CallBase, of=data.Invoke):
    """Matches `invoke`."""

    __match_args__ = (
        "callee",
        "args",
        "normal",
        "unwind",
        "type",
        "calling_convention",
        "attributes",
        "result_attributes",
        "arg_attributes",
        "bundles",
    )

    unwind: Field[Block]


class CallBr(CallBase, of=data.CallBr):
    """Matches `callbr`."""

    __match_args__ = (
        "callee",
        "args",
        "normal",
        "indirect",
        "type",
        "calling_convention",
        "attributes",
        "result_attributes",
        "arg_attributes",
        "bundles",
    )


class VAArg(InstructionPattern, of=data.VAArg):
    """Matches `va_arg`."""

    __match_args__ = ("va_list", "type")


class Ret(InstructionPattern, of=data.Ret):
    """Matches `ret`."""

    __match_args__ = ("value",)


class Br(InstructionPattern, of=data.Br):
    """Matches `br`. If it is unconditional, `condition` and `otherwise` are None."""

    __match_args__ = ("target", "condition", "otherwise")


class Switch(InstructionPattern, SwitchInstruction, of=data.Switch):
    """Matches `switch`."""

    __match_args__ = ("value", "default", "cases")

    value: Field[LiveOperand]


class IndirectBr(InstructionPattern, IndirectBrInstruction, of=data.IndirectBr):
    """Matches `indirectbr`."""

    __match_args__ = ("address", "destinations")


class Unreachable(InstructionPattern, of=data.Unreachable):
    """Matches `unreachable`."""

    __match_args__ = ()


class ICmp(InstructionPattern, of=data.ICmp):
    """Matches `icmp`."""

    __match_args__ = ("predicate", "lhs", "rhs", "samesign")

    predicate: Field[data.IntPredicate]


class FCmp(InstructionPattern, of=data.FCmp):
    """Matches `fcmp`."""

    __match_args__ = ("predicate", "lhs", "rhs", "fast_math")

    predicate: Field[data.FloatPredicate]


class Phi(InstructionPattern, PhiInstruction, of=data.Phi):
    """Matches `phi`."""

    __match_args__ = ("type", "incoming", "fast_math")


class Select(InstructionPattern, of=data.Select):
    """Matches `select`."""

    __match_args__ = ("condition", "if_true", "if_false", "fast_math")

    condition: Field[LiveOperand]


class Freeze(InstructionPattern, of=data.Freeze):
    """Matches `freeze`."""

    __match_args__ = ("operand",)


class Cast(InstructionPattern, of=data.Cast):
    """Any conversion."""

    __match_args__ = ("operand", "type")


class Trunc(Cast, of=data.Trunc):
    """Matches `trunc`."""

    __match_args__ = ("operand", "type", "nsw", "nuw")


class ZExt(Cast, of=data.ZExt):
    """Matches `zext`."""

    __match_args__ = ("operand", "type", "nneg")


class UIToFP(Cast, of=data.UIToFP):
    """Matches `uitofp`."""

    __match_args__ = ("operand", "type", "nneg")


class FPTrunc(Cast, of=data.FPTrunc):
    """Matches `fptrunc`."""

    __match_args__ = ("operand", "type", "fast_math")


class FPExt(Cast, of=data.FPExt):
    """Matches `fpext`."""

    __match_args__ = ("operand", "type", "fast_math")


class SExt(Cast, of=data.SExt):
    """Matches `sext`."""

    __match_args__ = ("operand", "type")


class FPToUI(Cast, of=data.FPToUI):
    """Matches `fptoui`."""

    __match_args__ = ("operand", "type")


class FPToSI(Cast, of=data.FPToSI):
    """Matches `fptosi`."""

    __match_args__ = ("operand", "type")


class SIToFP(Cast, of=data.SIToFP):
    """Matches `sitofp`."""

    __match_args__ = ("operand", "type")


class PtrToInt(Cast, of=data.PtrToInt):
    """Matches `ptrtoint`."""

    __match_args__ = ("operand", "type")


class PtrToAddr(Cast, of=data.PtrToAddr):
    """Matches `ptrtoaddr`."""

    __match_args__ = ("operand", "type")


class IntToPtr(Cast, of=data.IntToPtr):
    """Matches `inttoptr`."""

    __match_args__ = ("operand", "type")


class BitCast(Cast, of=data.BitCast):
    """Matches `bitcast`."""

    __match_args__ = ("operand", "type")


class AddrSpaceCast(Cast, of=data.AddrSpaceCast):
    """Matches `addrspacecast`."""

    __match_args__ = ("operand", "type")


class LandingPad(InstructionPattern, LandingPadInstruction, of=data.LandingPad):
    """Matches `landingpad`."""

    __match_args__ = ("type", "clauses", "cleanup")


class Resume(InstructionPattern, of=data.Resume):
    """Matches `resume`."""

    __match_args__ = ("value",)

    value: Field[LiveOperand]


class CatchSwitch(InstructionPattern, CatchSwitchInstruction, of=data.CatchSwitch):
    """Matches `catchswitch`."""

    __match_args__ = ("parent", "handlers", "unwind")


class CatchPad(InstructionPattern, of=data.CatchPad):
    """Matches `catchpad`."""

    __match_args__ = ("parent", "args")

    parent: Field[LiveOperand]


class CleanupPad(InstructionPattern, of=data.CleanupPad):
    """Matches `cleanuppad`."""

    __match_args__ = ("parent", "args")


class CatchRet(InstructionPattern, of=data.CatchRet):
    """Matches `catchret`."""

    __match_args__ = ("pad", "target")


class CleanupRet(InstructionPattern, of=data.CleanupRet):
    """Matches `cleanupret`."""

    __match_args__ = ("pad", "unwind")


class Alloca(InstructionPattern, of=data.Alloca):
    """Matches `alloca`. Its `type` is a pointer; what it makes room for is `allocated_type`."""

    __match_args__ = ("type", "count", "align", "address_space", "inalloca", "swifterror")


class Load(InstructionPattern, of=data.Load):
    """Matches `load`."""

    __match_args__ = ("type", "pointer", "volatile", "align", "ordering", "sync_scope")


class Store(InstructionPattern, of=data.Store):
    """Matches `store`."""

    __match_args__ = ("value", "pointer", "volatile", "align", "ordering", "sync_scope")

    value: Field[LiveOperand]


class Fence(InstructionPattern, of=data.Fence):
    """Matches `fence`."""

    __match_args__ = ("ordering", "sync_scope")

    ordering: Field[data.AtomicOrdering]


class CmpXchg(InstructionPattern, of=data.CmpXchg):
    """Matches `cmpxchg`."""

    __match_args__ = (
        "pointer",
        "expected",
        "replacement",
        "ordering",
        "failure_ordering",
        "weak",
        "volatile",
        "align",
        "sync_scope",
    )

    ordering: Field[data.AtomicOrdering]


class AtomicRMW(InstructionPattern, of=data.AtomicRMW):
    """Matches `atomicrmw`."""

    __match_args__ = (
        "operation",
        "pointer",
        "value",
        "ordering",
        "volatile",
        "align",
        "sync_scope",
    )

    value: Field[LiveOperand]
    ordering: Field[data.AtomicOrdering]


class GetElementPtr(InstructionPattern, of=data.GetElementPtr):
    """Matches `getelementptr`. Its `type` is a pointer; what it indexes is `source_type`."""

    __match_args__ = ("type", "pointer", "indices", "inbounds", "nusw", "nuw")

    indices: Field[tuple[LiveOperand, ...]]
