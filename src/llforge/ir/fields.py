"""The fields of an instruction's data, as attributes of its handle."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any, Generic, NoReturn, Self, TypeVar, overload

from .. import _core, data
from ..data import Opcode
from ..data.instructions.base import INSTRUCTION_CLASSES
from ..errors import FieldError

T = TypeVar("T", covariant=True)

SETTINGS = frozenset(
    "nsw nuw exact disjoint nneg samesign inbounds nusw fast_math predicate operation volatile "  # noqa: SIM905
    "align ordering failure_ordering sync_scope weak inalloca swifterror tail calling_convention "
    "cleanup".split()
)
"""The fields that `update` can change."""


class _Positions(dict[Opcode, int]):
    """Where the data class of each opcode has one field. It is filled as opcodes are met."""

    def __init__(self, attribute: str, field: str, owners: type) -> None:
        self._attribute, self._field, self._owners = attribute, field, owners

    def __missing__(self, opcode: Opcode) -> int:
        data_class = INSTRUCTION_CLASSES[opcode]
        fields: tuple[str, ...] = data_class.__match_args__
        if self._field in fields and issubclass(data_class, self._owners):
            return self.setdefault(opcode, fields.index(self._field))
        hint = f"it has {', '.join(fields) or 'none'}"
        if self._attribute == "parent":
            hint = "llvmlite's parent is block here"
        raise FieldError(f"{opcode} has no field {self._attribute!r}; {hint}")


def _read_keyword(positions: _Positions, inst: _core.Handle) -> object:
    """The core gives a keyword as text or a number, and the data class makes it an enum."""
    instruction = _core.instruction_data(inst)
    return getattr(instruction, instruction.__struct_fields__[positions[instruction.opcode]])


class Field(property, Generic[T]):
    """Reads the field of its own name; with `type_of`, the `type` of that data class.

    A `__getattr__` would slow all other attributes, and hide typos from type checkers.
    """

    def __init__(self, *, is_keyword: bool = False, type_of: type | None = None) -> None:
        self._is_keyword, self._type_of = is_keyword, type_of

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name
        field = "type" if self._type_of else name
        positions = _Positions(name, field, self._type_of or data.Instruction)
        super().__init__(
            partial(_read_keyword if self._is_keyword else _core.read_field, positions), doc=""
        )
        holder = f"a `data.{self._type_of.__name__}`" if self._type_of else "`data`"
        self.__doc__ = f"The `{field}` of {holder}."

    if TYPE_CHECKING:

        @overload  # type: ignore[override]
        def __get__(self, instance: None, owner: type) -> Self: ...
        @overload
        def __get__(self, instance: object, owner: type) -> T: ...
        def __get__(self, instance: object, owner: type) -> Any: ...

    def __set__(self, instance: object, value: NoReturn) -> None:
        getattr(instance, self._name)  # That the opcode lacks it is the better reason.
        advice = (
            f"write update({self._name}=...)"
            if self._name in SETTINGS
            else "set one of its operands, or build another"
        )
        raise FieldError(f"an instruction's {self._name} cannot be assigned; {advice}")
