"""Where a builder puts what it builds."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self, TypeVar

from .. import _core
from ..data import DILocation, Type
from ..errors import Error, OperandError, describe
from ..ir import Block, Function, Instruction, Location, Module

# The core's Cursor::Relation.
_AT_END, _AT_START, _BEFORE, _AFTER = 1, 2, 3, 4

Inserted = TypeVar("Inserted", bound=Instruction)


class Positioned:
    """The part of `Builder` that keeps its place."""

    def __init__(self, block: Block | None = None) -> None:
        self._cursor = _core.Cursor()
        if block is not None:
            self.position_at_end(block)

    @classmethod
    def before(cls, instruction: Instruction) -> Self:
        """Make a builder that inserts before `instruction`, with its debug location."""
        builder = cls()
        builder.position_before(instruction)
        return builder

    @classmethod
    def after(cls, instruction: Instruction) -> Self:
        """Make a builder that inserts after `instruction`, with its debug location."""
        builder = cls()
        builder.position_after(instruction)
        return builder

    def position_at_end(self, block: Block) -> None:
        """Go on at the end of `block`."""
        _core.place(self._cursor, block, _AT_END)

    def position_at_start(self, block: Block) -> None:
        """Go on at the start of `block`, after its phis and its exception pad."""
        _core.place(self._cursor, block, _AT_START)

    def position_before(self, instruction: Instruction) -> None:
        """Go on before `instruction`, with its debug location."""
        _core.place(self._cursor, instruction, _BEFORE)

    def position_after(self, instruction: Instruction) -> None:
        """Go on after `instruction`, with its debug location; after a phi, after all the phis."""
        _core.place(self._cursor, instruction, _AFTER)

    @contextmanager
    def at(self, place: Block | Instruction) -> Iterator[None]:
        """Build at the end of a block, or before an instruction, and then come back."""
        saved = self._cursor.copy()
        _core.place(self._cursor, place, _BEFORE if isinstance(place, Instruction) else _AT_END)
        try:
            yield
        finally:
            self._cursor = saved

    @property
    def block(self) -> Block:
        """The block that is being built."""
        return _core.cursor_block(self._cursor)

    @property
    def function(self) -> Function:
        """The function that is being built."""
        return self.block.function

    @property
    def module(self) -> Module:
        """The module that is being built."""
        return self.block.module

    @property
    def is_terminated(self) -> bool:
        """Whether the builder stands after a terminator, where nothing more can go."""
        return _core.cursor_is_terminated(self._cursor)

    @property
    def location(self) -> Location | None:
        """The debug location of what is built next. Moving to another function clears it."""
        return _core.get_cursor_location(self._cursor)

    @location.setter
    def location(self, location: Location | DILocation[Any] | None) -> None:
        _core.set_cursor_location(self._cursor, location)

    def insert(self, instruction: Inserted) -> Inserted:
        """Put a detached instruction here."""
        _core.insert(self._cursor, instruction)
        return instruction

    @contextmanager
    def _all_or_nothing(self) -> Iterator[list[Any]]:
        """For methods that build several things: on failure, erases those entered in the list."""
        saved, made = self._cursor.copy(), list[Any]()
        try:
            yield made
        except BaseException:
            for value in reversed(made):
                value.erase()
            self._cursor = saved
            raise

    def __repr__(self) -> str:
        try:
            return f"<Builder in {self.block._summary()}>"
        except Error:
            return "<Builder (nowhere)>"


def type_of(operand: object) -> Type:
    """Return the type of a handle or constant."""
    own = getattr(operand, "type", None)
    if not isinstance(own, Type):
        raise OperandError(f"expected a value or ll.const(type, value), not {describe(operand)}")
    return own
