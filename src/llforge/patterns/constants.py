"""Patterns for constants."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..data import Constant, ConstantInt
from ..data.constants import MaybeSplat
from .base import PatternClass, match_by

# What it matches is a constant, but a data class cannot have the metaclass of patterns.
if TYPE_CHECKING:

    class _Integer(Constant, frozen=True):
        signed: int

        @property
        def unsigned(self) -> int: ...
        @property
        def value(self) -> int: ...

else:

    class _Integer(metaclass=PatternClass):
        __match_args__ = ("signed",)


class Int(_Integer):  # type: ignore[misc]
    """An integer constant, or a vector with the same one in all its lanes, by its signed value.

    `Int(-1)` has all bits set whatever the width, so it is also `true`. The keywords `signed`,
    `unsigned` and `value` are those of `ConstantInt`.
    """


def _is_integer(subject: object) -> bool:
    return type(subject) is ConstantInt or (
        isinstance(subject, MaybeSplat) and type(subject._splat_element()) is ConstantInt
    )


match_by(Int, _is_integer)
