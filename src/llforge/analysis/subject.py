"""What the analyses share: their subject, and keeping a result in step with it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Generic, TypeVar

from .. import _core
from ..errors import OperandError, describe
from ..ir import Function, Module
from ..ir.transactions import Transaction

T = TypeVar("T")


class Current(Generic[T]):
    """What `compute` gives, computed now and again whenever `subject` may have been edited."""

    __slots__ = ("_compute", "_module", "_result", "_version", "_version_now")

    def __init__(self, subject: Module | Function, compute: Callable[[], T]) -> None:
        if isinstance(subject, Function):
            self._module, self._version_now = (
                subject.module,
                partial(_core.function_version, subject),
            )
        else:
            self._module, self._version_now = subject, partial(_core.edit_count, subject)
        self._compute, self._version = compute, -1
        self.get()

    def get(self) -> T:
        """Return the result for the IR as it is."""
        if (version := self._version_now()) != self._version:
            with Transaction(self._module):
                self._result, self._version = self._compute(), version
        return self._result


def as_function(function: object) -> Function:
    """Return `function`, which must be one with a body."""
    if not isinstance(function, Function):
        raise OperandError(f"expected a function, not {describe(function)}")
    if function.is_declaration:
        raise OperandError(f"@{function.name} is a declaration, so it has no body to analyse")
    return function
