"""Conversions."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from .. import _core
from ..data import FloatType, IntType, PointerType, Type, VectorType, f32, ptr
from ..data.enums import FastMathFlags
from ..errors import OperandError
from ..ir import Instruction, Operand
from .position import Positioned, type_of

Given = TypeVar("Given", bound=Operand)


class Conversions(Positioned):
    """The part of `Builder` for conversions."""

    def trunc(
        self, value: Operand, type: Type, *, nsw: bool = False, nuw: bool = False, name: str = ""
    ) -> Instruction:
        """Narrow an integer; with `nsw` or `nuw`, changing its value gives poison."""
        return _core.build_trunc(self._cursor, value, type, nsw, nuw, name)

    def zext(
        self, value: Operand, type: Type, *, nneg: bool = False, name: str = ""
    ) -> Instruction:
        """Widen an integer with zeros; with `nneg`, a negative one gives poison."""
        return _core.build_zext(self._cursor, value, type, nneg, name)

    def sext(self, value: Operand, type: Type, *, name: str = "") -> Instruction:
        """Widen an integer, keeping its sign."""
        return _core.build_sext(self._cursor, value, type, name)

    def fptrunc(
        self, value: Operand, type: Type, *, fast_math: FastMathFlags = False, name: str = ""
    ) -> Instruction:
        """Narrow a float."""
        return _core.build_fptrunc(self._cursor, value, type, fast_math, name)

    def fpext(
        self, value: Operand, type: Type, *, fast_math: FastMathFlags = False, name: str = ""
    ) -> Instruction:
        """Widen a float."""
        return _core.build_fpext(self._cursor, value, type, fast_math, name)

    def fptoui(self, value: Operand, type: Type, *, name: str = "") -> Instruction:
        """Convert a float to an unsigned integer, towards zero."""
        return _core.build_fptoui(self._cursor, value, type, name)

    def fptosi(self, value: Operand, type: Type, *, name: str = "") -> Instruction:
        """Convert a float to a signed integer, towards zero."""
        return _core.build_fptosi(self._cursor, value, type, name)

    def uitofp(
        self, value: Operand, type: Type, *, nneg: bool = False, name: str = ""
    ) -> Instruction:
        """Convert an unsigned integer to a float."""
        return _core.build_uitofp(self._cursor, value, type, nneg, name)

    def sitofp(self, value: Operand, type: Type, *, name: str = "") -> Instruction:
        """Convert a signed integer to a float."""
        return _core.build_sitofp(self._cursor, value, type, name)

    def ptrtoint(self, value: Operand, type: Type, *, name: str = "") -> Instruction:
        """Convert a pointer to an integer."""
        return _core.build_ptrtoint(self._cursor, value, type, name)

    def ptrtoaddr(self, value: Operand, type: Type, *, name: str = "") -> Instruction:
        """Take a pointer's address, without exposing what it may reach."""
        return _core.build_ptrtoaddr(self._cursor, value, type, name)

    def inttoptr(self, value: Operand, type: Type = ptr, *, name: str = "") -> Instruction:
        """Convert an integer to a pointer."""
        return _core.build_inttoptr(self._cursor, value, type, name)

    def bitcast(self, value: Operand, type: Type, *, name: str = "") -> Instruction:
        """Take the same bits as another type."""
        return _core.build_bitcast(self._cursor, value, type, name)

    def addrspacecast(self, value: Operand, type: Type, *, name: str = "") -> Instruction:
        """Convert a pointer to one of another address space."""
        return _core.build_addrspacecast(self._cursor, value, type, name)

    # These choose the opcode, and give back `value` itself if it has the type already.

    def int_cast(
        self, value: Given, type: Type, *, signed: bool, name: str = ""
    ) -> Given | Instruction:
        """Narrow or widen an integer."""
        if type_of(value) == _require(type, IntType, "int_cast"):
            return value
        widen = self.sext if signed else self.zext
        return (self.trunc if _bits(type) < _bits(type_of(value)) else widen)(
            value, type, name=name
        )

    def float_cast(self, value: Given, type: Type, *, name: str = "") -> Given | Instruction:
        """Narrow or widen a float."""
        if type_of(value) == _require(type, FloatType, "float_cast"):
            return value
        if _bits(type) == _bits(type_of(value)) == 16:  # Neither of the two holds the other.
            wide = type.replace(element=f32) if isinstance(type, VectorType) else f32
            with self._transaction():
                return self.fptrunc(self.fpext(value, wide), type, name=name)
        convert = self.fptrunc if _bits(type) < _bits(type_of(value)) else self.fpext
        return convert(value, type, name=name)

    def pointer_cast(self, value: Given, type: Type, *, name: str = "") -> Given | Instruction:
        """Convert a pointer to an integer, or to a pointer of any address space."""
        if _require(type_of(value), PointerType, "pointer_cast") == type:
            return value
        convert = self.ptrtoint if isinstance(_scalar(type), IntType) else self.addrspacecast
        return convert(value, type, name=name)

    def zext_or_bitcast(self, value: Given, type: Type, *, name: str = "") -> Given | Instruction:
        """Widen with zeros, or bitcast if the widths are equal."""
        return self._or_bitcast(self.zext, value, type, name)

    def sext_or_bitcast(self, value: Given, type: Type, *, name: str = "") -> Given | Instruction:
        """Widen keeping the sign, or bitcast if the widths are equal."""
        return self._or_bitcast(self.sext, value, type, name)

    def trunc_or_bitcast(self, value: Given, type: Type, *, name: str = "") -> Given | Instruction:
        """Narrow, or bitcast if the widths are equal."""
        return self._or_bitcast(self.trunc, value, type, name)

    def _or_bitcast(
        self, resize: Callable[..., Instruction], value: Given, type: Type, name: str
    ) -> Given | Instruction:
        if type_of(value) == type:
            return value
        same_width = _bits(type_of(value)) == _bits(type)
        return (self.bitcast if same_width else resize)(value, type, name=name)


def _scalar(type: Type) -> Type:
    return type.element if isinstance(type, VectorType) else type


def _bits(type: Type) -> int:
    return getattr(_scalar(type), "bits", 0)


def _require(type: Type, kind: type[Type], method: str) -> Type:
    if not isinstance(_scalar(type), kind):
        raise OperandError(f"{method} needs a {kind.__name__} or a vector of them, not {type}")
    return type
