"""Which accesses to memory depend on which: MemorySSA, and dependences across a loop's trips."""

from __future__ import annotations

from typing import Literal

from .. import _core
from ..data.base import Data
from ..ir import Block, Function, Instruction
from .subject import as_function

__all__ = ["Dependence", "MemorySSA", "dependence", "memory_ssa"]

# By LLVM's mask, in which 1 is "<", 2 is "=" and 4 is ">".
_DIRECTIONS = ("", "<", "=", "<=", ">", "<>", ">=", "*")


class MemorySSA:
    """The writes that each access to memory may see. Each answer is for the IR as it is now."""

    __slots__ = ("_function",)

    def __init__(self, function: Function) -> None:
        self._function = as_function(function)
        _core.check_analysable(function)

    def clobber(self, instruction: Instruction) -> Instruction | Block | None:
        """Return the nearest instruction before this one that may write what it reads or writes.

        Where paths with different writes meet, the result is the block in which they do. It is None
        if the memory is as it was on entry, or if the instruction cannot be reached. LLVM stops
        after 100 writes, and gives the one that it has come to. Raises `OperandError` for an
        instruction that does not touch memory.
        """
        return _core.clobber(self._function, instruction)

    def __repr__(self) -> str:
        return f"<MemorySSA of {self._function!r}>"


def memory_ssa(function: Function) -> MemorySSA:
    """Return the MemorySSA of a function, which must be valid.

    Examples:
        >>> m = ll.parse('''
        ... define i32 @f(ptr noalias %p, ptr %q) {
        ...   store i32 1, ptr %p
        ...   store i32 2, ptr %q
        ...   %x = load i32, ptr %p
        ...   ret i32 %x
        ... }''')
        >>> f = m.functions["f"]
        >>> ll.analysis.memory_ssa(f).clobber(f.instructions["x"])
        <Instruction store i32 1, ptr %p, align 4>
    """
    return MemorySSA(function)


class Dependence(Data, frozen=True):
    """How two instructions may touch the same memory.

    `directions` and `distances` have an entry for each loop around both, the outermost first.
    """

    kind: Literal["flow", "anti", "output", "input"]
    """Whether the first writes and the second reads, the reverse, both write, or both read."""
    directions: tuple[str, ...]
    """How the first's trip compares with the second's: `<`, `=`, `>`, `<=`, `>=`, `<>` or `*`."""
    distances: tuple[int | None, ...]
    """The second's trip less the first's, where that is a constant."""


def dependence(first: Instruction, second: Instruction) -> Dependence | None:
    """Return how two instructions of a function may touch the same memory; None if they cannot.

    Where LLVM cannot tell, as for a call or for pointers that may alias, each direction is `*`.
    Subscripts need SSA form, so run `mem2reg` on a front end's output first. Raises `VerifyError`
    if the function is not valid.

    Examples:
        >>> m = ll.parse('''
        ... define void @f(ptr %a) {
        ... entry:
        ...   br label %loop
        ... loop:
        ...   %i = phi i64 [ 0, %entry ], [ %next, %loop ]
        ...   %next = add nsw i64 %i, 1
        ...   %from = getelementptr inbounds i32, ptr %a, i64 %i
        ...   %to = getelementptr inbounds i32, ptr %a, i64 %next
        ...   %x = load i32, ptr %from
        ...   store i32 %x, ptr %to
        ...   %more = icmp slt i64 %next, 100
        ...   br i1 %more, label %loop, label %done
        ... done:
        ...   ret void
        ... }''')
        >>> load, store = m.functions["f"].find("load", "store")
        >>> ll.analysis.dependence(store, load)
        Dependence(kind='flow', directions=('<',), distances=(1,))
    """
    if (found := _core.dependence(first, second)) is None:
        return None
    kind, levels = found
    directions = tuple(_DIRECTIONS[mask] for mask, _ in levels)
    distances = tuple(0 if _DIRECTIONS[mask] == "=" else distance for mask, distance in levels)
    return None if "" in directions else Dependence(kind, directions, distances)
