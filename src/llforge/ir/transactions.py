"""Methods that take several calls of the core, and must count as one."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, MutableMapping
from contextlib import ExitStack
from typing import Any, TypeVar

from .. import _core
from ..data.arguments import as_pairs

Transaction = _core.Transaction
"""`with Transaction(module):` keeps other threads out of the core until the block ends.

If the block raises, the instructions, globals and structs that it added to the module's context
are taken back. Other edits are not, so they come last. The block must not wait for another thread
or a worker, so it does not run the user's code: iterables are unpacked before it.
"""

T = TypeVar("T")


class _Absent:
    def __repr__(self) -> str:
        return "..."


_ABSENT = _Absent()


class AtomicMapping(MutableMapping[str, T]):
    """Makes one step of each method that `MutableMapping` builds from several."""

    __slots__ = ()

    @abstractmethod
    def _transaction(self) -> Transaction: ...

    @abstractmethod
    def _restorer(self, key: str) -> Callable[[], None]:
        """Return what brings back the entry as it is now, or its absence."""

    def update(self, other: Any = (), /, **more: Any) -> None:
        """Set all the entries, or none if one does not fit."""
        pairs = [(key, other[key]) for key in other.keys()] if hasattr(other, "keys") else other  # noqa: SIM118
        entries = [(key, self._unpacked(value)) for key, value in as_pairs(pairs) + as_pairs(more)]
        with self._transaction(), ExitStack() as undo:
            for key, value in entries:
                restore = self._restorer(key)
                self[key] = value
                undo.callback(restore)
            undo.pop_all()

    def _unpacked(self, value: Any) -> Any:
        return value

    def setdefault(self, key: str, default: Any = None) -> Any:
        """Return the entry, after setting it to `default` if there is none."""
        default = default if default is None else self._unpacked(default)
        with self._transaction():
            return super().setdefault(key, default)

    def pop(self, key: str, default: Any = _ABSENT) -> Any:
        """Remove the entry and return it, or else `default`."""
        with self._transaction():
            return super().pop(key) if default is _ABSENT else super().pop(key, default)

    def popitem(self) -> tuple[str, T]:
        """Remove the first entry, and return its key and value."""
        with self._transaction():
            return super().popitem()

    def clear(self) -> None:
        """Remove all entries."""
        with self._transaction():
            super().clear()
