"""Live views of the lists that IR is made of."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Reversible, Sequence
from typing import Any, Generic, NamedTuple, TypeVar, overload

from .. import _core
from ..errors import OutOfRangeError, unknown_name

__all__ = ["NamedView", "View"]

T = TypeVar("T", covariant=True)
Default = TypeVar("Default")


class Members(NamedTuple):
    """The core's functions for one kind of list."""

    what: str
    list_all: Callable[[Any], list[Any]]
    count_all: Callable[[Any], int]
    pick: Callable[[Any, int], Any]
    holds: Callable[[Any, Any], bool]
    """Whether a live handle is a member."""


# Type checkers would take a real Sequence for one that `in` cannot search by name.
@Sequence.register
class View(Reversible[T]):
    """A list that shows the IR as it is now.

    A walk over it survives edits: it skips what has been erased, and what was inserted since it
    began.
    """

    __slots__ = ("_members", "_parent")

    def __init__(self, parent: object, members: Members) -> None:
        self._parent = parent
        self._members = members

    def __len__(self) -> int:
        return self._members.count_all(self._parent)

    def __bool__(self) -> bool:
        try:
            self._members.pick(self._parent, 0)
        except OutOfRangeError:
            return False
        return True

    def __iter__(self) -> Iterator[T]:
        return filter(_core.is_alive, self._members.list_all(self._parent))

    def __reversed__(self) -> Iterator[T]:
        return filter(_core.is_alive, reversed(self._members.list_all(self._parent)))

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> T | list[T]:
        if isinstance(index, slice):
            return list(self)[index]
        member: T = self._members.pick(self._parent, index)
        return member

    def index(self, value: object, start: int = 0, stop: int = 1 << 62) -> int:
        """Return the position of `value`."""
        return list[object](self).index(value, start, stop)

    def count(self, value: object) -> int:
        """Return how often `value` is in the list."""
        return list[object](self).count(value)

    def __contains__(self, item: object) -> bool:
        if _core.is_alive(item) and self._members.holds(self._parent, item):
            return True
        bool(self)  # Raises if the parent is gone.
        return False

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self))


class NamedView(View[T], Generic[T]):
    """A view whose members can also be found by name."""

    __slots__ = ("_find", "_kind")

    def __init__(
        self, parent: object, members: Members, find: Callable[[Any, str], object], kind: type[T]
    ) -> None:
        super().__init__(parent, members)
        self._find = find
        self._kind = kind

    @overload
    def get(self, name: str) -> T | None: ...
    @overload
    def get(self, name: str, default: Default) -> T | Default: ...
    def get(self, name: str, default: object = None) -> object:
        """Return the member with this name, or `default`."""
        found = self._find(self._parent, name)
        return found if isinstance(found, self._kind) else default

    @overload
    def __getitem__(self, key: int | str) -> T: ...
    @overload
    def __getitem__(self, key: slice) -> list[T]: ...
    def __getitem__(self, key: int | str | slice) -> T | list[T]:
        if not isinstance(key, str):
            return super().__getitem__(key)
        if (found := self.get(key)) is None:
            what = f"{self._members.what} named"
            raise unknown_name(what, key, lambda: map(_core.get_name, self))
        return found

    def __contains__(self, item: object) -> bool:
        return self.get(item) is not None if isinstance(item, str) else super().__contains__(item)
