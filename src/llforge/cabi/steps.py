"""Makes a series of calls to the builder count as one, through the public API alone."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Self

from ..builder import Builder
from ..ir import Instruction


class Steps:
    """What one call of `cabi` has built so far. If its `with` block raises, all that is erased.

    Each method of the builder changes nothing if it is refused, so only those before it count.
    """

    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self._undos: list[Callable[[], None]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *details: object) -> None:
        while self._undos:
            undo = self._undos.pop()
            if error_type:
                undo()

    def add(self, instruction: Instruction) -> Instruction:
        """Note an instruction that was built at the builder's position."""
        self._undos.append(partial(self._erase, instruction))
        return instruction

    def add_slot(self, slot: Instruction) -> Instruction:
        """Note a slot in the entry block."""
        self._undos.append(slot.erase)
        return slot

    def may_declare(self, name: str) -> None:
        """Note that the next step declares this function, unless the module has the name."""
        if self.builder.module.get(name) is None:
            self._undos.append(partial(self._erase_declaration, name))

    def _erase(self, instruction: Instruction) -> None:
        # The builder may hold its place by this very instruction.
        location = self.builder.location
        if following := instruction.next:
            self.builder.position_before(following)
        else:
            self.builder.position_at_end(instruction.block)
        self.builder.location = location
        instruction.erase()

    def _erase_declaration(self, name: str) -> None:
        if declared := self.builder.module.get(name):
            declared.erase()
