"""Alias queries, and the bases of pointers."""

from __future__ import annotations

from .. import _core
from ..data import Constant, PointerType
from ..data.enums import Keyword
from ..ir import Function, Instruction, LiveOperand, Operand
from .subject import as_function

__all__ = ["AliasAnalysis", "AliasResult", "ModRef", "alias_analysis", "pointer_base"]


class AliasResult(Keyword):
    """Whether two pieces of memory overlap: never, perhaps, in part, or from the same address."""

    NO = "no"
    MAY = "may"
    PARTIAL = "partial"
    MUST = "must"


class ModRef(Keyword):
    """What an instruction may do to a piece of memory, spelt as in the attribute `memory`."""

    NONE = "none"
    READ = "read"
    WRITE = "write"
    READWRITE = "readwrite"


# The core gives positions in LLVM's enums, which have the same order.
_ALIAS_RESULTS, _MOD_REFS = tuple(AliasResult), tuple(ModRef)


class AliasAnalysis:
    """LLVM's default alias analyses of a function. Each answer is for the IR as it is now.

    Sizes are in bytes; without one, an access may lie anywhere in the pointer's object.
    """

    __slots__ = ("_function",)

    def __init__(self, function: Function) -> None:
        self._function = as_function(function)
        _core.check_analysable(function)

    def alias(
        self,
        first: Operand,
        second: Operand,
        first_size: int | None = None,
        second_size: int | None = None,
    ) -> AliasResult:
        """Return whether the memory at two pointers overlaps."""
        return _ALIAS_RESULTS[_core.alias(self._function, first, first_size, second, second_size)]

    def accesses_alias(self, first: Instruction, second: Instruction) -> AliasResult:
        """Do so for what two loads, stores or atomics access, with their `tbaa` and scopes."""
        return _ALIAS_RESULTS[_core.accesses_alias(self._function, first, second)]

    def mod_ref(
        self, instruction: Instruction, pointer: Operand, size: int | None = None
    ) -> ModRef:
        """Return what an instruction, such as a call, may do to the memory at a pointer."""
        return _MOD_REFS[_core.mod_ref(self._function, instruction, pointer, size)]

    def __repr__(self) -> str:
        return f"<AliasAnalysis of {self._function!r}>"


def alias_analysis(function: Function) -> AliasAnalysis:
    """Return the alias analyses of a function, which must be valid."""
    return AliasAnalysis(function)


def pointer_base(pointer: Operand) -> tuple[LiveOperand, int | None]:
    """Return the pointer that an address is made from, and the bytes from there if constant.

    This looks through `getelementptr`, casts, aliases, and calls that return an argument. It stops
    at a load, a `select`, and a phi of several values. Raises `OperandError` for what is not a
    pointer, and `VerifyError` if an instruction's function is not valid.

    Examples:
        >>> m = ll.parse('''
        ... define ptr @f(ptr %p) {
        ...   %field = getelementptr { i32, [4 x i32] }, ptr %p, i64 0, i32 1, i64 2
        ...   ret ptr %field
        ... }''')
        >>> ll.analysis.pointer_base(m.functions["f"].instructions["field"])
        (<Argument ptr %p>, 12)
    """
    if isinstance(pointer, Constant) and isinstance(pointer.type, PointerType):
        return pointer, 0
    return _core.pointer_base(pointer)
