"""Keeps Python's cycle collector away from a module's data while that is being made."""

from __future__ import annotations

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from threading import get_ident

_pausing_threads: set[int] = set()


@contextmanager
def collector_paused() -> Iterator[None]:
    """Data holds no cycles, and passes over it as it grows would take a third of the time.

    Whoever found the collector on turns it on again, so overlapping calls cannot starve it.
    """
    if not gc.isenabled():
        yield
        return
    try:
        _pausing_threads.add(get_ident())
        gc.disable()
        yield
    finally:
        gc.enable()
        _pausing_threads.discard(get_ident())


def _resume_in_child() -> None:
    """The thread that would have ended the pause does not exist after a fork."""
    if _pausing_threads:
        _pausing_threads.clear()
        gc.enable()


os.register_at_fork(after_in_child=_resume_in_child)
