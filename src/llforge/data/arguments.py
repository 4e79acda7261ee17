"""Checks of the plain arguments that calls and data classes take."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from ..errors import OperandError, describe

T = TypeVar("T")
U = TypeVar("U")


def as_tuple(items: Iterable[T], what: str = "this argument") -> tuple[T, ...]:
    """Return `items` as a tuple; `what` names them if they are not a collection."""
    if type(items) is tuple or type(items) is list:
        return tuple(items)
    if isinstance(items, str | bytes) or not isinstance(items, Iterable):
        raise OperandError(f"{what} must be a list, not {describe(items)}")
    return tuple(items)


def as_tuple_of(kinds: tuple[type, ...], items: Iterable[T], what: str) -> tuple[T, ...]:
    """Return `items` as a tuple, provided that each is of one of the data classes `kinds`."""
    result = as_tuple(items, what)
    for item in result:
        if not isinstance(item, kinds):
            names = " or ".join(f"data.{kind.__name__}" for kind in kinds)
            raise OperandError(f"each of {what} must be a {names}, not {describe(item)}")
    return result


def as_pairs(
    items: Mapping[T, U] | Iterable[tuple[T, U]], what: str = "these"
) -> tuple[tuple[T, U], ...]:
    """Return a mapping's items, or a collection of pairs, as a tuple of tuples."""
    if type(items) is tuple and not items:
        return ()
    pairs: Any = items.items() if isinstance(items, Mapping) else items
    result: Any = tuple(as_tuple(pair, f"each of {what}") for pair in as_tuple(pairs, what))
    if any(len(pair) != 2 for pair in result):
        raise OperandError(f"{what} must be pairs, not {describe(items)}")
    return result  # type: ignore[no-any-return]


def as_int(value: Any, least: int, most: int, what: str) -> int:
    """Return `value` as an int that lies between the bounds, inclusive."""
    try:
        number = operator.index(value)
    except TypeError:
        raise OperandError(f"{what} must be an integer, not {describe(value)}") from None
    if not least <= number <= most:
        raise OperandError(f"{what} must be from {least} to {most}, not {describe(number)}")
    return int(number)
