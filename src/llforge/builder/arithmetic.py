"""Unary, binary and bitwise operations, and comparisons."""

from __future__ import annotations

from .. import _core
from ..data import const
from ..data.enums import FastMathFlags
from ..ir import Instruction, Operand
from .position import Positioned, type_of


class Arithmetic(Positioned):
    """The part of `Builder` for unary, binary and bitwise operations, and comparisons."""

    def add(
        self, lhs: Operand, rhs: Operand, *, nsw: bool = False, nuw: bool = False, name: str = ""
    ) -> Instruction:
        """Add integers; with `nsw` or `nuw`, signed or unsigned overflow gives poison."""
        return _core.build_add(self._cursor, lhs, rhs, nsw, nuw, name)

    def sub(
        self, lhs: Operand, rhs: Operand, *, nsw: bool = False, nuw: bool = False, name: str = ""
    ) -> Instruction:
        """Subtract integers; the flags are those of `add`."""
        return _core.build_sub(self._cursor, lhs, rhs, nsw, nuw, name)

    def mul(
        self, lhs: Operand, rhs: Operand, *, nsw: bool = False, nuw: bool = False, name: str = ""
    ) -> Instruction:
        """Multiply integers; the flags are those of `add`."""
        return _core.build_mul(self._cursor, lhs, rhs, nsw, nuw, name)

    def neg(
        self, value: Operand, *, nsw: bool = False, nuw: bool = False, name: str = ""
    ) -> Instruction:
        """Negate an integer, as `sub(0, value)`."""
        return _core.build_sub(self._cursor, 0, value, nsw, nuw, name)

    def udiv(
        self, lhs: Operand, rhs: Operand, *, exact: bool = False, name: str = ""
    ) -> Instruction:
        """Divide unsigned integers; with `exact`, a remainder gives poison."""
        return _core.build_udiv(self._cursor, lhs, rhs, exact, name)

    def sdiv(
        self, lhs: Operand, rhs: Operand, *, exact: bool = False, name: str = ""
    ) -> Instruction:
        """Divide signed integers, towards zero; with `exact`, a remainder gives poison."""
        return _core.build_sdiv(self._cursor, lhs, rhs, exact, name)

    def urem(self, lhs: Operand, rhs: Operand, *, name: str = "") -> Instruction:
        """Take the remainder of unsigned integers."""
        return _core.build_urem(self._cursor, lhs, rhs, name)

    def srem(self, lhs: Operand, rhs: Operand, *, name: str = "") -> Instruction:
        """Take the remainder of signed integers, which has the sign of `lhs`."""
        return _core.build_srem(self._cursor, lhs, rhs, name)

    def shl(
        self, lhs: Operand, rhs: Operand, *, nsw: bool = False, nuw: bool = False, name: str = ""
    ) -> Instruction:
        """Shift left; the flags are those of `add`."""
        return _core.build_shl(self._cursor, lhs, rhs, nsw, nuw, name)

    def lshr(
        self, lhs: Operand, rhs: Operand, *, exact: bool = False, name: str = ""
    ) -> Instruction:
        """Shift right, bringing in zeros; with `exact`, losing a one gives poison."""
        return _core.build_lshr(self._cursor, lhs, rhs, exact, name)

    def ashr(
        self, lhs: Operand, rhs: Operand, *, exact: bool = False, name: str = ""
    ) -> Instruction:
        """Shift right, keeping the sign; with `exact`, losing a one gives poison."""
        return _core.build_ashr(self._cursor, lhs, rhs, exact, name)

    def and_(self, lhs: Operand, rhs: Operand, *, name: str = "") -> Instruction:
        """Take the bitwise and."""
        return _core.build_and(self._cursor, lhs, rhs, name)

    def or_(
        self, lhs: Operand, rhs: Operand, *, disjoint: bool = False, name: str = ""
    ) -> Instruction:
        """Take the bitwise or; with `disjoint`, a bit set in both gives poison."""
        return _core.build_or(self._cursor, lhs, rhs, disjoint, name)

    def xor(self, lhs: Operand, rhs: Operand, *, name: str = "") -> Instruction:
        """Take the bitwise exclusive or."""
        return _core.build_xor(self._cursor, lhs, rhs, name)

    def not_(self, value: Operand, *, name: str = "") -> Instruction:
        """Flip all bits, as `xor(value, -1)`."""
        return _core.build_xor(self._cursor, value, -1, name)

    def fadd(
        self, lhs: Operand, rhs: Operand, *, fast_math: FastMathFlags = False, name: str = ""
    ) -> Instruction:
        """Add floats. `fast_math` is True for all flags, or some, as in `"nnan ninf"`."""
        return _core.build_fadd(self._cursor, lhs, rhs, fast_math, name)

    def fsub(
        self, lhs: Operand, rhs: Operand, *, fast_math: FastMathFlags = False, name: str = ""
    ) -> Instruction:
        """Subtract floats."""
        return _core.build_fsub(self._cursor, lhs, rhs, fast_math, name)

    def fmul(
        self, lhs: Operand, rhs: Operand, *, fast_math: FastMathFlags = False, name: str = ""
    ) -> Instruction:
        """Multiply floats."""
        return _core.build_fmul(self._cursor, lhs, rhs, fast_math, name)

    def fdiv(
        self, lhs: Operand, rhs: Operand, *, fast_math: FastMathFlags = False, name: str = ""
    ) -> Instruction:
        """Divide floats."""
        return _core.build_fdiv(self._cursor, lhs, rhs, fast_math, name)

    def frem(
        self, lhs: Operand, rhs: Operand, *, fast_math: FastMathFlags = False, name: str = ""
    ) -> Instruction:
        """Take the remainder of floats, as C's `fmod` does."""
        return _core.build_frem(self._cursor, lhs, rhs, fast_math, name)

    def fneg(
        self, value: Operand, *, fast_math: FastMathFlags = False, name: str = ""
    ) -> Instruction:
        """Flip the sign of a float."""
        return _core.build_fneg(self._cursor, value, fast_math, name)

    def icmp(
        self, predicate: str, lhs: Operand, rhs: Operand, *, samesign: bool = False, name: str = ""
    ) -> Instruction:
        """Compare integers or pointers by an `IntPredicate`, such as `"slt"`."""
        return _core.build_icmp(self._cursor, predicate, lhs, rhs, samesign, name)

    def fcmp(
        self,
        predicate: str,
        lhs: Operand,
        rhs: Operand,
        *,
        fast_math: FastMathFlags = False,
        name: str = "",
    ) -> Instruction:
        """Compare floats by a `FloatPredicate`, such as `"olt"`."""
        return _core.build_fcmp(self._cursor, predicate, lhs, rhs, fast_math, name)

    def is_null(self, value: Operand, *, name: str = "") -> Instruction:
        """Test whether a pointer is null, or an integer zero."""
        return self.icmp("eq", value, const(type_of(value), None), name=name)

    def is_not_null(self, value: Operand, *, name: str = "") -> Instruction:
        """Test whether a pointer is not null, or an integer not zero."""
        return self.icmp("ne", value, const(type_of(value), None), name=name)
