"""Properties that the core reads and writes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar, overload

Read = TypeVar("Read")
Written = TypeVar("Written")


class Setting(Generic[Read, Written]):
    """A property over a pair of the core's functions.

    It gives a `Read` and takes a `Written`. `convert` is applied to what is read, unless None.
    """

    def __init__(
        self,
        get: Callable[[Any], Any],
        set: Callable[[Any, Any], None],
        doc: str,
        convert: Callable[[Any], Any] | None = None,
    ) -> None:
        self.__doc__ = doc
        self._get, self._set, self._convert = get, set, convert

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type) -> Read: ...
    def __get__(self, instance: object, owner: type) -> Any:
        if instance is None:
            return self
        value = self._get(instance)
        return value if value is None or self._convert is None else self._convert(value)

    def __set__(self, instance: object, value: Written) -> None:
        self._set(instance, value)
