"""LLVM's keywords. Each is spelt as in IR, and the plain string is accepted in its place."""

from __future__ import annotations

import re
from collections.abc import Iterable
from enum import StrEnum, auto
from typing import NoReturn, TypeAlias

from ..errors import OperandError, describe, suggestion
from .arguments import as_tuple

__all__ = [
    "AsmDialect",
    "AtomicOperation",
    "AtomicOrdering",
    "CodeModel",
    "ComdatSelection",
    "DLLStorage",
    "FastMath",
    "FlagBehavior",
    "FloatPredicate",
    "IntPredicate",
    "Linkage",
    "Opcode",
    "TailCall",
    "ThreadLocalModel",
    "UnnamedAddr",
    "Visibility",
]


class Keyword(StrEnum):
    """An enum that prints as its string, and answers a wrong one with the nearest."""

    @classmethod
    def _missing_(cls, value: object) -> NoReturn:
        what = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cls.__name__).lower()
        choices = f"; choose from {', '.join(cls)}" if len(cls) < 25 else ""
        raise OperandError(f"unknown {what} {describe(value)}{suggestion(value, cls) or choices}")

    def __repr__(self) -> str:
        return repr(self.value)


class Opcode(Keyword):
    """The kind of an instruction."""

    RET = auto()
    BR = auto()
    SWITCH = auto()
    INDIRECTBR = auto()
    INVOKE = auto()
    CALLBR = auto()
    RESUME = auto()
    CATCHSWITCH = auto()
    CATCHRET = auto()
    CLEANUPRET = auto()
    UNREACHABLE = auto()
    FNEG = auto()
    ADD = auto()
    FADD = auto()
    SUB = auto()
    FSUB = auto()
    MUL = auto()
    FMUL = auto()
    UDIV = auto()
    SDIV = auto()
    FDIV = auto()
    UREM = auto()
    SREM = auto()
    FREM = auto()
    SHL = auto()
    LSHR = auto()
    ASHR = auto()
    AND = auto()
    OR = auto()
    XOR = auto()
    EXTRACTELEMENT = auto()
    INSERTELEMENT = auto()
    SHUFFLEVECTOR = auto()
    EXTRACTVALUE = auto()
    INSERTVALUE = auto()
    ALLOCA = auto()
    LOAD = auto()
    STORE = auto()
    FENCE = auto()
    CMPXCHG = auto()
    ATOMICRMW = auto()
    GETELEMENTPTR = auto()
    TRUNC = auto()
    ZEXT = auto()
    SEXT = auto()
    FPTRUNC = auto()
    FPEXT = auto()
    FPTOUI = auto()
    FPTOSI = auto()
    UITOFP = auto()
    SITOFP = auto()
    PTRTOINT = auto()
    PTRTOADDR = auto()
    INTTOPTR = auto()
    BITCAST = auto()
    ADDRSPACECAST = auto()
    ICMP = auto()
    FCMP = auto()
    PHI = auto()
    SELECT = auto()
    FREEZE = auto()
    CALL = auto()
    VA_ARG = auto()
    LANDINGPAD = auto()
    CATCHPAD = auto()
    CLEANUPPAD = auto()


class IntPredicate(Keyword):
    """What `icmp` tests; `s` is signed and `u` unsigned."""

    EQ = auto()
    NE = auto()
    UGT = auto()
    UGE = auto()
    ULT = auto()
    ULE = auto()
    SGT = auto()
    SGE = auto()
    SLT = auto()
    SLE = auto()


class FloatPredicate(Keyword):
    """What `fcmp` tests; with a NaN, an `o` predicate is false and a `u` predicate true."""

    FALSE = auto()
    OEQ = auto()
    OGT = auto()
    OGE = auto()
    OLT = auto()
    OLE = auto()
    ONE = auto()
    ORD = auto()
    UNO = auto()
    UEQ = auto()
    UGT = auto()
    UGE = auto()
    ULT = auto()
    ULE = auto()
    UNE = auto()
    TRUE = auto()


class AtomicOrdering(Keyword):
    """How an atomic access is ordered against others."""

    UNORDERED = auto()
    MONOTONIC = auto()
    ACQUIRE = auto()
    RELEASE = auto()
    ACQ_REL = auto()
    SEQ_CST = auto()


class AtomicOperation(Keyword):
    """What `atomicrmw` does."""

    XCHG = auto()
    ADD = auto()
    SUB = auto()
    AND = auto()
    NAND = auto()
    OR = auto()
    XOR = auto()
    MAX = auto()
    MIN = auto()
    UMAX = auto()
    UMIN = auto()
    FADD = auto()
    FSUB = auto()
    FMAX = auto()
    FMIN = auto()
    FMAXIMUM = auto()
    FMINIMUM = auto()
    UINC_WRAP = auto()
    UDEC_WRAP = auto()
    USUB_COND = auto()
    USUB_SAT = auto()


class TailCall(Keyword):
    """Whether a call may, must or must not reuse its caller's frame."""

    TAIL = auto()
    MUSTTAIL = auto()
    NOTAIL = auto()


class Linkage(Keyword):
    """How a global joins those of the same name in other modules."""

    EXTERNAL = auto()
    AVAILABLE_EXTERNALLY = auto()
    LINKONCE = auto()
    LINKONCE_ODR = auto()
    WEAK = auto()
    WEAK_ODR = auto()
    APPENDING = auto()
    INTERNAL = auto()
    PRIVATE = auto()
    EXTERN_WEAK = auto()
    COMMON = auto()


class Visibility(Keyword):
    """Whether a symbol is seen outside its shared library."""

    DEFAULT = auto()
    HIDDEN = auto()
    PROTECTED = auto()


class DLLStorage(Keyword):
    """Whether a symbol comes from a Windows DLL, or is offered by one."""

    DLLIMPORT = auto()
    DLLEXPORT = auto()


class ThreadLocalModel(Keyword):
    """How a thread-local variable is reached."""

    GENERALDYNAMIC = auto()
    LOCALDYNAMIC = auto()
    INITIALEXEC = auto()
    LOCALEXEC = auto()


class UnnamedAddr(Keyword):
    """Where a global's address means nothing, so that equal globals may be merged."""

    LOCAL = "local_unnamed_addr"
    GLOBAL = "unnamed_addr"


class ComdatSelection(Keyword):
    """Which of several comdats with one name the linker keeps."""

    ANY = auto()
    EXACTMATCH = auto()
    LARGEST = auto()
    NODEDUPLICATE = auto()
    SAMESIZE = auto()


class CodeModel(Keyword):
    """How far apart code and data may lie."""

    TINY = auto()
    SMALL = auto()
    KERNEL = auto()
    MEDIUM = auto()
    LARGE = auto()


class AsmDialect(Keyword):
    """The syntax of inline assembly for x86."""

    ATT = auto()
    INTEL = auto()


class FlagBehavior(Keyword):
    """What linking does when both modules have a flag. LLVM numbers these from 1."""

    ERROR = auto()
    WARNING = auto()
    REQUIRE = auto()
    OVERRIDE = auto()
    APPEND = auto()
    APPEND_UNIQUE = auto()
    MAX = auto()
    MIN = auto()


class FastMath(Keyword):
    """A liberty that the optimiser may take with floats. `FAST` stands for all the others."""

    REASSOC = auto()
    NNAN = auto()
    NINF = auto()
    NSZ = auto()
    ARCP = auto()
    CONTRACT = auto()
    AFN = auto()
    FAST = auto()


FastMathFlags: TypeAlias = bool | str | Iterable[str]
"""True for all flags, or flags as in IR (`"nnan ninf"`), or a collection of them."""

_FAST_MATH_BITS = [flag for flag in FastMath if flag != FastMath.FAST]
FAST_MATH_BY_MASK = [
    tuple(flag for bit, flag in enumerate(_FAST_MATH_BITS) if mask >> bit & 1)
    for mask in range(1 << len(_FAST_MATH_BITS))
]


def fast_math_mask(flags: FastMathFlags | None) -> int:
    """Return the index of `flags` in `FAST_MATH_BY_MASK`."""
    if type(flags) is tuple and not flags:
        return 0
    if flags is None or isinstance(flags, bool):
        flags = FastMath.FAST if flags else ""
    names = flags.split() if isinstance(flags, str) else as_tuple(flags, "fast_math")
    chosen = {FastMath(name) for name in names}
    return sum(
        1 << bit for bit, flag in enumerate(_FAST_MATH_BITS) if chosen & {flag, FastMath.FAST}
    )
