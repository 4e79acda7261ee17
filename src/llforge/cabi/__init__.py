"""Calls to and from C, with the target's rules for passing structs and small integers."""

from .functions import CFunction, Definition, declare, define
from .layout import align_of, ir_type, offset_of, size_of
from .signature import Signature

__all__ = [
    "CFunction",
    "Definition",
    "Signature",
    "align_of",
    "declare",
    "define",
    "ir_type",
    "offset_of",
    "size_of",
]
