"""What the analyses share: their subject, and keeping a result in step with it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, TypeVar

from .. import _core
from ..errors import OperandError, describe
from ..ir import Function, Module
from ..ir.transactions import Transaction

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
            with Transaction(self._module):
                self._result, self._edits = self._compute(), edits
        return self._result


def as_function(function: object) -> Function:
    """Return `function`, which must be one with a body."""
    if not isinstance(function, Function):
        raise OperandError(f"expected a function, not {describe(function)}")
    if function.is_declaration:
        raise OperandError(f"@{function.name} is a declaration, so it has no body to analyse")
    return function
