"""Exception handling. None as a `parent` is the function, and as an `unwind` its caller."""

from __future__ import annotations

from collections.abc import Sequence

from ..arguments import as_tuple
from ..enums import Opcode
from ..types import Type
from .base import Instruction, V

__all__ = [
    "CatchPad",
    "CatchRet",
    "CatchSwitch",
    "CleanupPad",
    "CleanupRet",
    "LandingPad",
    "Resume",
]


class LandingPad(Instruction[V], frozen=True):
    """Where an exception lands. A clause that is an array is a filter, and any other a catch."""

    opcode = Opcode.LANDINGPAD
    _operand_fields = ("clauses",)

    type: Type
    clauses: Sequence[V] = ()
    cleanup: bool = False

    def _normalise(self) -> None:
        self._convert("clauses", as_tuple)


class Resume(Instruction[V], frozen=True):
    """Passes an exception on."""

    opcode = Opcode.RESUME
    _operand_fields = ("value",)

    value: V


class CatchSwitch(Instruction[V], frozen=True):
    """Offers an exception to each of `handlers`."""

    opcode = Opcode.CATCHSWITCH
    _operand_fields = ("parent", "handlers", "unwind")

    parent: V | None = None
    handlers: Sequence[V] = ()
    unwind: V | None = None

    def _normalise(self) -> None:
        self._convert("handlers", as_tuple)


class CatchPad(Instruction[V], frozen=True):
    """The start of a handler of the catchswitch `parent`."""

    opcode = Opcode.CATCHPAD
    _operand_fields = ("parent", "args")

    parent: V
    args: Sequence[V] = ()

    def _normalise(self) -> None:
        self._convert("args", as_tuple)


class CleanupPad(Instruction[V], frozen=True):
    """The start of a cleanup."""

    opcode = Opcode.CLEANUPPAD
    _operand_fields = ("parent", "args")

    parent: V | None = None
    args: Sequence[V] = ()

    def _normalise(self) -> None:
        self._convert("args", as_tuple)


class CatchRet(Instruction[V], frozen=True):
    """The end of a handler."""

    opcode = Opcode.CATCHRET
    _operand_fields = ("pad", "target")

    pad: V
    target: V


class CleanupRet(Instruction[V], frozen=True):
    """The end of a cleanup."""

    opcode = Opcode.CLEANUPRET
    _operand_fields = ("pad", "unwind")

    pad: V
    unwind: V | None = None
