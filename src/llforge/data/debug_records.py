"""Debug records, which stand between instructions and tie source variables to values."""

from __future__ import annotations

from typing import Any

from .base import Data
from .debug_nodes import DIExpression

__all__ = ["DbgAssign", "DbgDeclare", "DbgDeclareValue", "DbgLabel", "DbgValue", "DebugRecord"]

_AS_IT_IS = DIExpression()


class DebugRecord(Data, frozen=True):
    """The base of all debug records."""


class _VariableRecord(DebugRecord, frozen=True):
    value: Any
    variable: Any
    location: Any
    expression: Any = _AS_IT_IS


class DbgValue(_VariableRecord, frozen=True):
    """From here on, `variable` has `value`, which may be a `DIArgList`, or `()` if it is lost."""


class DbgDeclare(_VariableRecord, frozen=True):
    """`variable` lives at the address `value` for all its life."""


class DbgDeclareValue(_VariableRecord, frozen=True):
    """`variable` has `value` for all its life."""


class DbgAssign(DebugRecord, frozen=True):
    """`variable` is given `value`, by the store to `address` that is tagged with `assign_id`."""

    value: Any
    variable: Any
    location: Any
    assign_id: Any
    address: Any
    expression: Any = _AS_IT_IS
    address_expression: Any = _AS_IT_IS


class DbgLabel(DebugRecord, frozen=True):
    """A label of the source stands here."""

    label: Any
    location: Any
