"""The blocks and edges beneath structured control flow."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from .. import _core
from ..data import const, i1
from ..errors import Error, OperandError
from ..ir import Block, Instruction, Operand
from .control import Control


class Edge(NamedTuple):
    """A way out of a branch, whose target is still to be made."""

    branch: Instruction
    successor: int
    is_reachable: bool

    def lead_to(self, block: Block) -> None:
        """Make `block` the target."""
        _core.set_successor(self.branch, self.successor, block)


class Paths(Control):
    """The part of `Builder` that makes blocks in the order of the source, and joins them."""

    # A block that nothing leads to and that holds nothing. It serves as the next one needed.
    _spare: Block | None = None

    @property
    def is_reachable(self) -> bool:
        """Whether control can get here: not after a terminator, `return_`, `break_` or the like."""
        return not self.is_terminated and self._placeholder_of(self.block) is None

    def _following(self, what: str, *operands: Operand) -> Instruction | None:
        """Return the instruction that the builder stands before, if `operands` can be used here."""
        if self.is_terminated:
            raise OperandError(
                f"{what} cannot follow the terminator of {self.block._summary()}; go on in "
                "another block, or leave with return_, break_ or continue_, which let code follow"
            )
        for operand in operands or [const(i1, 0)]:
            block, probe = self.block, self.freeze(operand)
            following = probe.next
            if following is None:
                self.position_at_end(block)
            else:
                self._go_before(following)
            probe.erase()
        return following

    def _cut(self, following: Instruction | None) -> Block | None:
        """Make this place the end of its block, and return a block with what came after it."""
        block = self.block
        if following is None or following == self._placeholder_of(block):
            return None
        placeholder = self._placeholder_of(block)
        rest = block.split(following, "rest")
        block.instructions[-1].erase()
        if placeholder:
            self._placeholders[rest] = self._placeholders.pop(block)
        self.position_at_end(block)
        return rest

    @contextmanager
    def _construct(self, following: Instruction | None, end_name: str) -> Iterator[list[Edge]]:
        """Span a construct, after which building goes on where the edges in the list lead."""
        rest, exits = self._cut(following), list[Edge]()
        with self._closing(lambda: self._join(exits, end_name, rest)):
            yield exits

    @staticmethod
    @contextmanager
    def _closing(close: Callable[[], object]) -> Iterator[None]:
        """Like `finally`, but a failure to tidy up does not hide the body's own exception."""
        try:
            yield
        except BaseException:
            with suppress(Error):
                close()
            raise
        close()

    def _join(self, edges: Sequence[Edge], name: str, rest: Block | None) -> None:
        block = self._enter(edges, name)
        if rest is not None:
            self.br(rest)
            rest.move_after(block)
            self._go_before(rest.instructions[0])

    def _fork(self, condition: Operand) -> tuple[Edge, Edge]:
        """Branch, and return the edges for true and false."""
        reachable = self.is_reachable
        self._spare = self.function.append_block()
        branch = self.cond_br(condition, self._spare, self._spare)
        return Edge(branch, 0, reachable), Edge(branch, 1, reachable)

    def _jump(self) -> Edge:
        reachable = self.is_reachable
        return Edge(self.br(self.block), 0, reachable)

    def _leave(self) -> list[Edge]:
        """End the current block, and return the edge by which control leaves it, if it does."""
        if self.is_reachable:
            return [self._jump()]
        block = self.block
        if self._placeholder_of(block) and len(block.instructions) == 1 and not block.uses:
            placeholder = self._placeholders.pop(block)
            self.position_at_end(block)
            placeholder.debug_records = ()
            placeholder.erase()
            self._spare = block
        return []

    def _enter(self, edges: Sequence[Edge], name: str) -> Block:
        """Go on in a new block, to which `edges` lead."""
        block, self._spare = self._spare or self.function.append_block(), None
        block.name = name
        for edge in edges:
            edge.lead_to(block)
        self.position_at_end(block)
        if not any(edge.is_reachable for edge in edges):
            self._placeholders[block] = self.unreachable()
            self.position_at_end(block)
        return block
