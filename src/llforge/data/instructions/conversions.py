"""Conversion operations."""

from __future__ import annotations

from ..enums import FastMathFlags, Opcode
from ..types import Type
from .base import Instruction, V

__all__ = [
    "AddrSpaceCast",
    "BitCast",
    "Cast",
    "FPExt",
    "FPToSI",
    "FPToUI",
    "FPTrunc",
    "IntToPtr",
    "PtrToAddr",
    "PtrToInt",
    "SExt",
    "SIToFP",
    "Trunc",
    "UIToFP",
    "ZExt",
]


class Cast(Instruction[V], frozen=True):
    """The base of the operations that convert `operand` to `type`."""

    _operand_fields = ("operand",)

    operand: V
    type: Type


class Trunc(Cast[V], frozen=True):
    """To a narrower integer."""

    opcode = Opcode.TRUNC

    nsw: bool = False
    nuw: bool = False


class ZExt(Cast[V], frozen=True):
    """To a wider integer, with zeros."""

    opcode = Opcode.ZEXT

    nneg: bool = False


class UIToFP(Cast[V], frozen=True):
    """From an unsigned integer to a float."""

    opcode = Opcode.UITOFP

    nneg: bool = False


class FPTrunc(Cast[V], frozen=True):
    """To a narrower float."""

    opcode = Opcode.FPTRUNC

    fast_math: FastMathFlags = ()


class FPExt(Cast[V], frozen=True):
    """To a wider float."""

    opcode = Opcode.FPEXT

    fast_math: FastMathFlags = ()


class SExt(Cast[V], frozen=True):
    """To a wider integer, keeping the sign."""

    opcode = Opcode.SEXT


class FPToUI(Cast[V], frozen=True):
    """From a float to an unsigned integer."""

    opcode = Opcode.FPTOUI


class FPToSI(Cast[V], frozen=True):
    """From a float to a signed integer."""

    opcode = Opcode.FPTOSI


class SIToFP(Cast[V], frozen=True):
    """From a signed integer to a float."""

    opcode = Opcode.SITOFP


class PtrToInt(Cast[V], frozen=True):
    """From a pointer to an integer."""

    opcode = Opcode.PTRTOINT


class PtrToAddr(Cast[V], frozen=True):
    """From a pointer to its bare address."""

    opcode = Opcode.PTRTOADDR


class IntToPtr(Cast[V], frozen=True):
    """From an integer to a pointer."""

    opcode = Opcode.INTTOPTR


class BitCast(Cast[V], frozen=True):
    """The same bits as another type."""

    opcode = Opcode.BITCAST


class AddrSpaceCast(Cast[V], frozen=True):
    """To a pointer of another address space."""

    opcode = Opcode.ADDRSPACECAST
