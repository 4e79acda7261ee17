"""Keeping a result in step with the IR."""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, TypeVar

from .. import _core
from ..ir import Module

T = TypeVar("T")


class Current(Generic[T]):
    """What `compute` gives, computed now and again whenever the module may have been edited."""

    __slots__ = ("_compute", "_edits", "_module", "_result")

    def __init__(self, module: Module, compute: Callable[[], T]) -> None:
        self._module, self._compute, self._edits = module, compute, -1
        self.get()

    def get(self) -> T:
        """Return the result for the IR as it is."""
        if (edits := _core.edit_count(self._module)) != self._edits:
            self._result, self._edits = self._compute(), edits
        return self._result
