"""What all data classes share: being immutable, and checking their arguments."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping
from typing import Any, Self, TypeVar

from msgspec import Struct, structs
from msgspec.structs import force_setattr as set_field

from ..errors import OperandError, describe, suggestion

__all__ = ["MAX_NESTING", "Data", "as_int", "as_pairs", "as_tuple", "as_tuple_of", "set_field"]

MAX_NESTING = 256
"""How deep types, and constants, may lie inside one another."""

T = TypeVar("T")
U = TypeVar("U")


class Data(Struct, frozen=True, cache_hash=True, repr_omit_defaults=True, omit_defaults=True):
    """The base of all plain data: immutable, hashable and picklable."""

    def replace(self, /, **changes: object) -> Self:
        """Return a copy in which the fields that are named have new values."""
        for name in changes.keys() - self.__struct_fields__:
            near = suggestion(name, self.__struct_fields__)
            raise OperandError(f"{type(self).__name__} has no field {name!r}{near}")
        return structs.replace(self, **changes)

    def __reduce__(self) -> str | tuple[Any, ...]:
        from ..codec.pickling import reduce  # A later layer, and slow to import.

        return reduce(self) or super().__reduce__()


def as_tuple(items: Iterable[T], what: str = "this argument") -> tuple[T, ...]:
    """Return `items` as a tuple; `what` names them if they are no collection."""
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
