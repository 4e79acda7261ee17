"""Properties that the core reads and writes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar, overload

from .. import _core

Read = TypeVar("Read")
Written = TypeVar("Written")


class Setting(Generic[Read, Written]):
    """A property over the core's `get_<name>` and `set_<name>`.

    It gives a `Read` and takes a `Written`. `convert` is applied to what is read, unless None.
    """

    def __init__(
        self, doc: str, convert: Callable[[Any], Any] | None = None, *, core_name: str = ""
    ) -> None:
        self.__doc__ = doc
        self._convert = convert
        self._core_name = core_name

    def __set_name__(self, owner: type, name: str) -> None:
        self._get = getattr(_core, f"get_{self._core_name or name}")
        self._set = getattr(_core, f"set_{self._core_name or name}")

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
