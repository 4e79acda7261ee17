"""Operands that are not constants: references by name, inline assembly and metadata."""

from __future__ import annotations

from typing import Any

from .. import hints
from ..errors import OperandError, describe
from . import types
from .base import Data, set_field
from .enums import AsmDialect
from .metadata import as_metadata
from .types import FunctionType, Type

__all__ = ["Global", "InlineAsm", "Local", "MetadataValue", "Operand"]


class Operand(Data, frozen=True):
    """The base of all data that can stand as an instruction's operand."""


class Local(Operand, frozen=True):
    """An argument, instruction or block of the same function: `%name`, or `%0` for an integer.

    `type` is needed only in a cycle of uses with no phi, which unreachable code and metadata
    arguments may hold.
    """

    name: str | int
    type: Type | None = None


class Global(Operand, frozen=True):
    """A function, variable, alias or ifunc of the module: `@name`, or `@0` for an integer."""

    name: str | int


class Nameless(Operand, frozen=True):
    """The base of the data that live IR gives as operands, beside handles."""

    @property
    def name(self) -> str:
        """Empty, as only handles have names."""
        return ""


class InlineAsm(Nameless, frozen=True, metaclass=hints.Hintable):
    """Assembly code, to be called like a function."""

    function_type: FunctionType
    code: str
    constraints: str = ""
    side_effects: bool = False
    align_stack: bool = False
    dialect: AsmDialect | str = AsmDialect.ATT
    can_unwind: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.function_type, FunctionType):
            wrong = describe(self.function_type)
            raise OperandError(f"inline assembly needs a FunctionType, not {wrong}")
        set_field(self, "dialect", AsmDialect(self.dialect))

    @property
    def type(self) -> Type:
        """The type as an operand, which is `ptr`."""
        return types.ptr

    @property
    def kind(self) -> str:
        """`"inline_asm"`."""
        return "inline_asm"


class MetadataValue(Nameless, frozen=True):
    """Metadata as the argument of an intrinsic."""

    metadata: Any

    def __post_init__(self) -> None:
        set_field(self, "metadata", as_metadata(self.metadata))

    @property
    def type(self) -> Type:
        """The type as an operand, which is `metadata`."""
        return types.metadata

    @property
    def kind(self) -> str:
        """`"metadata"`."""
        return "metadata"


hints.hint_calls(InlineAsm, "write InlineAsm(function_type, code, constraints, side_effects=False)")
