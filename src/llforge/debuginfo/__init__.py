"""Describes a front end's source for debuggers."""

from .info import DebugInfo
from .types import DebugType, RecordType

__all__ = ["DebugInfo", "DebugType", "RecordType"]
