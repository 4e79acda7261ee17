"""Passes that add checks and counters."""

from __future__ import annotations

from typing import Annotated, ClassVar, Literal

from msgspec import Meta

from .spec import Pass
from .tree import Node

__all__ = [
    "GCOV",
    "AddressSanitizer",
    "BoundsChecking",
    "Debugify",
    "MemorySanitizer",
    "ThreadSanitizer",
]


class GCOV(Pass, frozen=True, kw_only=True):
    """Count how often each line runs, in a module that has debug info. Link with `--coverage`.

    The pass writes the `notes` (`NAME.gcno`) into the current directory, and the program writes the
    `data` (`NAME.gcda`) there when it ends. `version` is gcov's mark of the format, such as
    `"B11*"` for GCC 11.1. Without `red_zone`, the added functions are fit for a kernel; `atomic`
    counters are exact under threads.
    """

    _name = "insert-gcov-profiling"
    notes: bool = True
    data: bool = True
    version: Annotated[str, Meta(pattern=r"\A[0-9A-Z][0-9]{2}[*\w]\Z")] | None = None
    red_zone: bool = True
    atomic: bool = False

    def _nodes(self) -> tuple[Node, ...]:
        text = self._written("llforge-gcov")
        return (Node(text if "<" in text else self._name),)


class _Sanitizer(Pass, frozen=True, kw_only=True):
    _attribute: ClassVar[str]
    mark: bool = True

    def _nodes(self) -> tuple[Node, ...]:
        marking = (Node(f"llforge-mark<{self._attribute}>"),) if self.mark else ()
        return *marking, *self._instrumenting()

    def _instrumenting(self) -> tuple[Node, ...]:
        return (Node(self._written(self._name, without=("mark",))),)


class AddressSanitizer(_Sanitizer, frozen=True, kw_only=True):
    """Check for accesses out of bounds and after `free`. Link with `-fsanitize=address`.

    Only functions that have the attribute `sanitize_address` are checked. If there is none, `mark`
    gives it to all.
    """

    _name = "asan"
    _attribute = "sanitize_address"
    use_after_scope: bool = False
    kernel: bool = False


class MemorySanitizer(_Sanitizer, frozen=True, kw_only=True):
    """Check for uses of uninitialised memory. Link with `-fsanitize=memory`.

    With `track_origins` of 1 a report says where the memory came from, and with 2 also each store
    on the way. `mark` is as for `AddressSanitizer`.
    """

    _name = "msan"
    _attribute = "sanitize_memory"
    track_origins: Literal[0, 1, 2] = 0
    recover: bool = False
    eager_checks: bool = False


class ThreadSanitizer(_Sanitizer, frozen=True):
    """Check for data races. Link with `-fsanitize=thread`; `mark` is as for `AddressSanitizer`."""

    _name = "tsan"
    _attribute = "sanitize_thread"

    def _instrumenting(self) -> tuple[Node, ...]:
        return Node("tsan-module"), Node("function", (Node(self._name),))


class BoundsChecking(Pass, frozen=True):
    """Trap on an access outside an object whose size is known."""

    _name = "bounds-checking"


class Debugify(Pass, frozen=True):
    """Make up debug info, with a line for each instruction, in a module that has none."""

    _name = "debugify"
