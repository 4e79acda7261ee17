"""Control-flow graphs, for drawing."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from .. import _core
from ..data import Br, ConstantInt, Invoke, Switch
from ..data.arguments import as_tuple
from ..ir import Block, Function
from .drawing import Arrow, Box, Graph
from .subject import as_function

__all__ = ["ControlFlowGraph", "control_flow"]


class ControlFlowGraph(Graph):
    """Functions' blocks and branches. They need not be valid, so one can draw them half built."""

    __slots__ = ("_functions", "_instructions")

    def __init__(self, functions: tuple[Function, ...], instructions: bool) -> None:
        self._functions, self._instructions = functions, instructions

    @property
    def edges(self) -> tuple[tuple[Block, Block], ...]:
        """Each pair of a block and a successor, once."""
        blocks = (block for function in self._functions for block in function.blocks)
        return tuple(dict.fromkeys((block, to) for block in blocks for to in block.successors))

    def _picture(self) -> tuple[str, list[Box], Iterable[Arrow]]:
        names = {function: _core.print_reference(function) for function in self._functions}
        is_alone = len(names) == 1
        boxes = [
            Box(block, _core.print_reference(block), self._code(block), group=name * (not is_alone))
            for function, name in names.items()
            for block in function.blocks
        ]
        arrows = (
            Arrow(block, successor, label)
            for function in names
            for block in function.blocks
            for successor, label in zip(block.successors, _edge_labels(block), strict=False)
        )
        return names[self._functions[0]] if is_alone else "", boxes, arrows

    def _code(self, block: Block) -> Iterator[str]:
        for instruction in block.instructions if self._instructions else ():
            for line in str(instruction).splitlines():
                yield line.strip().partition(", !dbg !")[0]

    def __repr__(self) -> str:
        return f"<ControlFlowGraph of {', '.join(map(repr, self._functions))}>"


def _edge_labels(block: Block) -> list[str]:
    count = len(block.successors)
    match block.terminator and block.terminator.data:
        case Br() if count == 2:
            return ["true", "false"]
        case Switch(cases=cases):
            values = (value for value in dict(cases) if isinstance(value, ConstantInt))
            return ["default", *(str(value.signed) for value in values)]
        case Invoke():
            return ["", "unwind"]
    return [""] * count


def control_flow(
    functions: Function | Iterable[Function], *, instructions: bool = True
) -> ControlFlowGraph:
    """Return the graph of a function, or of several side by side: with `instructions`, or bare."""
    given = as_tuple(functions, "functions") if isinstance(functions, Iterable) else (functions,)
    return ControlFlowGraph(tuple(map(as_function, given)), instructions)
