"""Where a builder puts what it builds."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self, TypeVar

from .. import _core
from ..data import DILocation, PointerType, Type, VectorType
from ..errors import Error, OperandError, describe
from ..ir import Block, Function, Instruction, Location, Module
from ..ir.transactions import Transaction

# The core's Cursor::Relation.
_AT_END, _AT_START, _BEFORE, _AFTER = 1, 2, 3, 4

Inserted = TypeVar("Inserted", bound=Instruction)


class Positioned:
    """The part of `Builder` that keeps its place."""

    def __init__(self, block: Block | None = None) -> None:
        self._cursor = _core.Cursor()
        # A block that control never reaches ends in `unreachable` from the start, so that it is
        # valid however little is built in it. Code goes before that, and a terminator replaces it.
        self._placeholders: dict[Block, Instruction] = {}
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
        if self._placeholders and (placeholder := self._placeholder_of(block)):
            self._go_before(placeholder)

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
        if isinstance(place, Instruction):
            self.position_before(place)
        else:
            self.position_at_end(place)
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
        return _core.cursor_function(self._cursor)

    @property
    def module(self) -> Module:
        """The module that is being built."""
        return _core.cursor_module(self._cursor)

    @property
    def is_terminated(self) -> bool:
        """Whether the builder stands after a terminator, where nothing more can go."""
        return _core.cursor_is_terminated(self._cursor)

    @property
    def location(self) -> Location | None:
        """The debug location of what is built next. Moving to another function clears it."""
        return _core.get_cursor_location(self._cursor)

    @location.setter
    def location(self, location: Location | DILocation[object] | None) -> None:
        _core.set_cursor_location(self._cursor, location)

    def insert(self, instruction: Inserted) -> Inserted:
        """Put a detached instruction here."""
        _core.insert(self._cursor, instruction)
        return self._ended(instruction)

    def _go_before(self, instruction: Instruction) -> None:
        """Move before `instruction` without taking on its debug location."""
        location = self.location
        self.position_before(instruction)
        self.location = location

    def _placeholder_of(self, block: Block) -> Instruction | None:
        placeholder = self._placeholders.get(block)
        return (
            placeholder
            if placeholder and placeholder.is_alive and block.terminator == placeholder
            else None
        )

    def _ended(self, built: Inserted) -> Inserted:
        """For whatever may build a terminator: drops the placeholder that it replaces."""
        if (
            self._placeholders
            and built.is_terminator
            and (placeholder := self._placeholder_of(built.block))
        ):
            placeholder.erase()
            del self._placeholders[built.block]
            self.position_at_end(built.block)
        return built

    def _transaction(self) -> Transaction:
        """For methods that build several things: all of them stay, or none."""
        return Transaction(_core.cursor_module(self._cursor))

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


def is_pointer(type: Type) -> bool:
    """Whether `type` is a pointer or a vector of them, for which None stands for null."""
    return isinstance(type.element if isinstance(type, VectorType) else type, PointerType)
