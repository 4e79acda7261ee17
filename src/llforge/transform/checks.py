"""What the transformations ask of their arguments."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import wraps
from typing import ParamSpec, TypeVar

from ..errors import OperandError, TransformError, VerifyError, describe

P = ParamSpec("P")
T = TypeVar("T")


class InvalidIRError(TransformError, VerifyError):
    """A transformation is not possible, because the IR is not valid."""


def needs_valid_ir(transformation: Callable[P, T]) -> Callable[P, T]:
    """Make the verifier's error a `TransformError` too."""

    @wraps(transformation)
    def checked(*args: P.args, **keywords: P.kwargs) -> T:
        try:
            return transformation(*args, **keywords)
        except VerifyError as error:
            raise InvalidIRError(error.message) from None

    return checked


def expect(value: object, kind: type[T], what: str) -> T:
    """Return `value`, which must be of the class `kind`."""
    if not isinstance(value, kind):
        raise OperandError(f"expected {what}, not {describe(value)}")
    return value


def one_or_more(items: object, kind: type[T], what: str) -> list[T]:
    """Return the items as a list, where one of the class `kind` stands for itself."""
    if isinstance(items, kind):
        return [items]
    if not isinstance(items, Iterable):
        raise OperandError(f"expected {what}, not {describe(items)}")
    return list(items)
