"""Ways over data that all directions share, none of which recurses along a chain."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from functools import cache
from typing import Any, TypeAlias, TypeVar

from msgspec.structs import astuple

from .. import data, ir
from ..data.base import Data, set_field
from ..ir.settings import Setting

T = TypeVar("T")
Rule: TypeAlias = Callable[[Any], Any]

COMPOSITE_CONSTANTS = (
    data.ConstantAggregate,
    data.ConstantSplat,
    data.ConstantExpr,
    data.BlockAddress,
    data.DSOLocalEquivalent,
    data.NoCFI,
    data.PtrAuth,
)

PLAIN = frozenset({type(None), bool, int, str})


def post_order(
    roots: Iterable[T], parts: Callable[[T], Iterable[T]], key: Callable[[T], Hashable] = id
) -> Iterator[T]:
    """Yield all that `roots` lead to once, each after its parts unless it is one of them."""
    seen = set()
    path: list[T] = []
    pending = [iter(roots)]
    while pending:
        for node in pending[-1]:
            if (identity := key(node)) not in seen:
                seen.add(identity)
                path.append(node)
                pending.append(iter(parts(node)))
                break
        else:
            pending.pop()
            if path:
                yield path.pop()


def data_within(value: Data) -> Iterator[Data]:
    """Yield the data objects in the fields of `value`, and in the tuples among those."""
    pending = [astuple(value)]
    while pending:
        for item in pending.pop():
            if isinstance(item, tuple):
                pending.append(item)
            elif isinstance(item, Data):
                yield item


class Mapper(dict[type, Rule]):
    """Applies to a value the rule for its class or nearest base, and maps over tuples.

    Hot loops index it themselves, as `mapper[type(value)](value)`, to save a call.
    """

    def __init__(self, rules: dict[type, Rule]) -> None:
        self._rules: dict[type, Rule] = {object: keep, tuple: self.each, **rules}

    def __missing__(self, cls: type) -> Rule:
        self[cls] = next(self._rules[base] for base in cls.__mro__ if base in self._rules)
        return self[cls]

    def __call__(self, value: Any) -> Any:
        """Return what `value` turns into."""
        return self[type(value)](value)

    def each(self, values: Collection[Any]) -> tuple[Any, ...]:
        """Map each of `values`."""
        return tuple([self[type(value)](value) for value in values]) if values else ()

    def fields(self, value: Data) -> Any:
        """Return a copy with each field mapped, without its class's checks."""
        copy = value.__copy__()  # type: ignore[attr-defined]
        for name, old in zip(value.__struct_fields__, astuple(value), strict=True):
            if type(old) not in PLAIN:
                set_field(copy, name, self[type(old)](old))
        return copy

    def release(self) -> None:
        """Drop the rules, which are bound to its owner, so that no cycle keeps that alive."""
        self._rules.clear()
        self.clear()


def keep(value: T) -> T:
    """Return `value`."""
    return value


@cache
def settings_of(kind: type[data.GlobalValue]) -> tuple[str, ...]:
    """Return the fields of a global's data class that the live class has as plain settings."""
    live = next(getattr(ir, base.__name__) for base in kind.__mro__ if base.__name__ in ir.__all__)
    return tuple(
        field
        for field in kind.__struct_fields__
        if field != "name" and isinstance(getattr(live, field, None), Setting)
    )
