"""How often blocks run, and what instructions cost."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Literal

from .. import _core
from ..errors import OperandError, UnknownNameError, describe
from ..ir import Block, Function, Instruction
from ..target import Target
from ..target.target import settings_for_analyses, target_of
from .subject import Current, as_function

__all__ = ["block_frequency", "cost"]


class _Frequencies(Mapping[Block, float]):
    __slots__ = ("_function", "_table")

    def __init__(self, function: Function) -> None:
        self._function = as_function(function)
        self._table = Current(function, lambda: dict(_core.block_frequencies(function)))

    def __getitem__(self, block: Block) -> float:
        frequency = self._table.get().get(block) if isinstance(block, Block) else None
        if frequency is None:
            raise UnknownNameError(f"{describe(block)} is not a block of @{self._function.name}")
        return frequency

    def __iter__(self) -> Iterator[Block]:
        return iter(self._table.get())

    def __len__(self) -> int:
        return len(self._table.get())

    def __repr__(self) -> str:
        return f"<block frequencies of {self._function!r}>"


def block_frequency(function: Function) -> Mapping[Block, float]:
    """Return how often each block is expected to run in one call. The mapping follows edits.

    The entry has 1, and a block that cannot be reached has 0. LLVM goes by `branch_weights` where
    there are any, and else by rules of thumb, such as 32 trips for a loop. Raises `VerifyError` if
    the function is not valid.

    Examples:
        >>> m = ll.parse('''
        ... define void @f(i1 %c) {
        ...   br i1 %c, label %rare, label %done, !prof !{!"branch_weights", i32 1, i32 3}
        ... rare:
        ...   br label %done
        ... done:
        ...   ret void
        ... }''')
        >>> [round(each, 3) for each in ll.analysis.block_frequency(m.functions["f"]).values()]
        [1.0, 0.25, 1.0]
    """
    return _Frequencies(function)


def cost(
    instruction: Instruction,
    target: Target | str | None = None,
    *,
    kind: Literal["throughput", "latency", "code-size", "size-latency"] = "throughput",
) -> int | None:
    """Return the optimiser's estimate for an instruction, in units of about one simple one.

    `target` defaults to the module's. As in `optimize`, a function's own `"target-cpu"` and
    `"target-features"` come before the target's. The result is None where LLVM calls the cost
    invalid. Raises `CompileError` if the module is for another target, and `VerifyError`
    if the function is not valid.

    Examples:
        >>> m = ll.parse('''
        ... define <8 x i32> @f(<8 x i32> %x) {
        ...   %sum = add <8 x i32> %x, %x
        ...   ret <8 x i32> %sum
        ... }''')
        >>> add = m.functions["f"].instructions["sum"]
        >>> ll.analysis.cost(add, "x86_64-linux-gnu")
        2
        >>> ll.analysis.cost(add, ll.Target("x86_64-linux-gnu", features="+avx2"))
        1
    """
    if not isinstance(instruction, Instruction):
        raise OperandError(f"expected an instruction, not {describe(instruction)}")
    module = instruction.module
    chosen = target_of(module, target, check_layout=False)
    return _core.instruction_cost(instruction, settings_for_analyses(chosen, module, target), kind)
