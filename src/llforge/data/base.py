"""What all data classes share."""

from __future__ import annotations

from typing import Any, Self

from msgspec import Struct, structs
from msgspec.structs import force_setattr as set_field

from ..errors import OperandError, suggestion

__all__ = ["MAX_NESTING", "Data", "set_field"]

MAX_NESTING = 256
"""How deep types, and constants, may lie inside one another."""


class Data(Struct, frozen=True, cache_hash=True, repr_omit_defaults=True, omit_defaults=True):
    """The base of all plain data: immutable, hashable and picklable."""

    def replace(self, /, **changes: object) -> Self:
        """Return a copy in which the fields that are named have new values."""
        for name in changes.keys() - self.__struct_fields__:
            near = suggestion(name, self.__struct_fields__)
            raise OperandError(f"{type(self).__name__} has no field {name!r}{near}")
        return structs.replace(self, **changes)

    def __reduce__(self) -> str | tuple[Any, ...]:
        from ..codec.pickling import reduce  # A later layer, and slow to import.

        return reduce(self) or super().__reduce__()
