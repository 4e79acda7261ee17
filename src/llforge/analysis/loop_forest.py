"""Natural loops and their trip counts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import overload

from .. import _core
from ..errors import OperandError, OutOfRangeError, describe
from ..ir import Block, Function, Instruction
from .subject import Current, as_function

__all__ = ["Loop", "Loops", "loops"]


class _Forest:
    def __init__(self, function: Function) -> None:
        nests = _core.loop_forest(function)
        self.headers = [blocks[0] for blocks in nests]
        self.innermost = {block: blocks[0] for blocks in nests for block in blocks}


class Loop:
    """The loop of a header block. It follows edits, and goes stale once that block heads none."""

    __slots__ = ("_header",)

    def __init__(self, header: Block) -> None:
        self._header = header

    @property
    def header(self) -> Block:
        """The block through which the loop is entered."""
        return _core.loop_header(self._header)

    @property
    def blocks(self) -> tuple[Block, ...]:
        """Its blocks and those of the loops inside it, the header first."""
        return _core.loop_blocks(self._header)

    @property
    def depth(self) -> int:
        """How many loops it lies in, counting itself."""
        return _core.loop_depth(self._header)

    @property
    def parent(self) -> Loop | None:
        """The loop around it."""
        parent = _core.loop_parent(self._header)
        return None if parent is None else Loop(parent)

    @property
    def children(self) -> tuple[Loop, ...]:
        """The loops directly inside it."""
        return tuple(map(Loop, _core.loop_children(self._header)))

    @property
    def latches(self) -> tuple[Block, ...]:
        """Its blocks that branch back to the header."""
        return tuple(dict.fromkeys(block for block in self.header.predecessors if block in self))

    @property
    def preheader(self) -> Block | None:
        """The only block outside that leads to the header, if it leads nowhere else."""
        outside = [block for block in self.header.predecessors if block not in self]
        return outside[0] if len(outside) == 1 and len(outside[0].successors) == 1 else None

    @property
    def exiting_blocks(self) -> tuple[Block, ...]:
        """Its blocks that can leave it."""
        return tuple(b for b in self.blocks if any(to not in self for to in b.successors))

    @property
    def exit_blocks(self) -> tuple[Block, ...]:
        """The blocks outside that it leads to."""
        return tuple(
            dict.fromkeys(to for b in self.blocks for to in b.successors if to not in self)
        )

    @property
    def trip_count(self) -> int | None:
        """How often the header runs each time the loop is entered, if that is a known constant.

        This is LLVM's count: a loop that tests at its top runs its header once more than its body.
        """
        return self._trips(at_most=False)

    @property
    def max_trip_count(self) -> int | None:
        """A constant that the number of trips never exceeds, if one is known."""
        return self._trips(at_most=True)

    @property
    def backedge_count(self) -> str | None:
        """One less than the trips, as a formula such as `(-1 + %n)`; None if unknown or vast."""
        return _core.backedge_formula(self._header)

    def _trips(self, *, at_most: bool) -> int | None:
        count = _core.constant_backedge_count(self._header, at_most)
        return None if count is None else count + 1

    def __contains__(self, item: object) -> bool:
        block = item.block if isinstance(item, Instruction) else item
        is_block = isinstance(block, Block) and block.is_alive
        return is_block and _core.loop_contains(self._header, block)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Loop) and self._header == other._header

    def __hash__(self) -> int:
        return hash(self._header)

    def __repr__(self) -> str:
        return f"<Loop at {self._header!r}>"


class Loops(Sequence[Loop]):
    """All loops of a function, each before those inside it. It follows edits."""

    __slots__ = ("_forest", "_function")

    def __init__(self, function: Function) -> None:
        self._function = as_function(function)
        self._forest = Current(function, lambda: _Forest(function))

    @property
    def outermost(self) -> tuple[Loop, ...]:
        """The loops that lie in no other."""
        return tuple(loop for loop in self if loop.depth == 1)

    def loop_of(self, item: Block | Instruction) -> Loop | None:
        """Return the innermost loop that holds a block or an instruction."""
        if not isinstance(item, Block | Instruction) or item.function != self._function:
            raise OperandError(f"expected a part of @{self._function.name}, not {describe(item)}")
        header = self._forest.get().innermost.get(item if isinstance(item, Block) else item.block)
        return None if header is None else Loop(header)

    def __len__(self) -> int:
        return len(self._forest.get().headers)

    def __iter__(self) -> Iterator[Loop]:
        return (Loop(header) for header in self._forest.get().headers)

    @overload
    def __getitem__(self, index: int) -> Loop: ...
    @overload
    def __getitem__(self, index: slice) -> list[Loop]: ...
    def __getitem__(self, index: int | slice) -> Loop | list[Loop]:
        if isinstance(index, slice):
            return list(self)[index]
        headers = self._forest.get().headers
        if not isinstance(index, int) or not -len(headers) <= index < len(headers):
            raise OutOfRangeError(f"index {describe(index)} is out of range for {len(self)} loops")
        return Loop(headers[index])

    def __repr__(self) -> str:
        return f"<Loops of {self._function!r}>"


def loops(function: Function) -> Loops:
    """Return the natural loops of a function, which must be valid."""
    return Loops(function)
