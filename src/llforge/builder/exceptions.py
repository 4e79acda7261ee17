"""Exception handling."""

from __future__ import annotations

from collections.abc import Iterable

from .. import _core
from ..data import Type
from ..data.arguments import as_tuple
from ..ir import Block, CatchSwitchInstruction, Instruction, LandingPadInstruction, Operand
from .position import Positioned


class Exceptions(Positioned):
    """The part of `Builder` for exception handling."""

    def landingpad(
        self,
        type: Type,
        clauses: Iterable[Operand | None] = (),
        *,
        cleanup: bool = False,
        name: str = "",
    ) -> LandingPadInstruction:
        """Receive an exception. A clause is a type to catch, None for all, or a filter's array."""
        return _core.build_landingpad(
            self._cursor, type, as_tuple(clauses, "clauses"), cleanup, name
        )

    def resume(self, value: Operand, *, name: str = "") -> Instruction:
        """Pass on the exception that a `landingpad` gave."""
        return self._ended(_core.build_resume(self._cursor, value, name))

    def catchswitch(
        self,
        parent: Operand | None = None,
        handlers: Iterable[Block] = (),
        unwind: Block | None = None,
        *,
        name: str = "",
    ) -> CatchSwitchInstruction:
        """Offer an exception to each handler, and then to `unwind` or else the caller."""
        return self._ended(
            _core.build_catchswitch(
                self._cursor, parent, as_tuple(handlers, "handlers"), unwind, name
            )
        )

    def catchpad(
        self, parent: Operand, args: Iterable[Operand] = (), *, name: str = ""
    ) -> Instruction:
        """Start a handler of the catchswitch `parent`."""
        return _core.build_catchpad(self._cursor, parent, as_tuple(args, "args"), name)

    def cleanuppad(
        self, parent: Operand | None = None, args: Iterable[Operand] = (), *, name: str = ""
    ) -> Instruction:
        """Start a cleanup, within the pad `parent` if there is one."""
        return _core.build_cleanuppad(self._cursor, parent, as_tuple(args, "args"), name)

    def catchret(self, pad: Operand, target: Block, *, name: str = "") -> Instruction:
        """End a handler, and go to `target`."""
        return self._ended(_core.build_catchret(self._cursor, pad, target, name))

    def cleanupret(
        self, pad: Operand, unwind: Block | None = None, *, name: str = ""
    ) -> Instruction:
        """End a cleanup, and go on unwinding at `unwind` or else in the caller."""
        return self._ended(_core.build_cleanupret(self._cursor, pad, unwind, name))
