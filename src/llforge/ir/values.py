"""Handles to values, and what all values share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, NoReturn, TypeAlias, overload

from .. import _core, data, hints
from ..data import Type, i1
from ..errors import OperandError
from .attributes import Attributes
from .settings import Setting

if TYPE_CHECKING:
    from .functions import Function
    from .module import Module

__all__ = ["AddressConstant", "Argument", "Operand", "Operands", "Use", "Value"]


@hints.made_by("a Module, Function or Builder makes values, and ll.const makes constants")
class Value(_core.Handle):
    """A handle to a value in a module, which it keeps alive.

    Handles to one value are equal. Once the value is erased or its module closed, using the handle
    raises `StaleHandleError`.
    """

    __slots__ = ()

    kind: ClassVar[str]
    """`"instruction"`, `"argument"`, `"block"`, `"function"`, `"global_variable"`, `"alias"`,
    `"ifunc"` or `"constant"`."""

    name = Setting[str, str](
        _core.get_name,
        _core.set_name,
        "The name, or empty. A local name that is taken gets a suffix.",
    )

    @property
    def type(self) -> Type:
        """The value's type. That of a global is a pointer."""
        return _core.type_of(self)

    @property
    def module(self) -> Module:
        """The module that holds the value."""
        return _core.module_of(self)

    @property
    def is_alive(self) -> bool:
        """False once the value is erased or its module closed."""
        return _core.is_alive(self)

    @property
    def operands(self) -> Operands:
        """What the value is made from, in LLVM's order."""
        return _core.operand_list(Operands, self)

    @property
    def uses(self) -> tuple[Use, ...]:
        """Each place where the value is an operand."""
        return tuple(Use(*use) for use in _core.uses(self))

    @property
    def users(self) -> tuple[Value, ...]:
        """Whatever has the value as an operand, once each."""
        return tuple(dict.fromkeys(user for user, _ in _core.uses(self)))

    def replace_all_uses_with(self, replacement: Operand) -> None:
        """Make all users use `replacement` instead, except `replacement` itself."""
        _core.replace_all_uses(self, replacement)

    def __bool__(self) -> bool:
        if self.is_alive and self.type == i1:
            raise OperandError(
                f"{_core.print_reference(self)} has no truth until the code runs; "
                "branch on it with cond_br, or choose with select"
            )
        return True

    def __str__(self) -> str:
        return _core.print_value(self)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._summary() if self.is_alive else '(stale)'}>"

    def _summary(self) -> str:
        return f"{self.type} {_core.print_reference(self)}"

    def __reduce__(self) -> NoReturn:
        raise OperandError("a handle cannot be copied or pickled; clone it, or use its data")


Operand: TypeAlias = Value | data.Operand | int | float | None
"""A handle, a constant, a plain number where its type follows from the context, or None for a null
pointer."""

LiveOperand: TypeAlias = Value | data.Constant | data.InlineAsm | data.MetadataValue
"""What is read back as an operand. Each has a `type`, a `kind` and a `name`."""


class Use(NamedTuple):
    """A place where a value is used: `user.operands[operand_index]`."""

    user: Value
    operand_index: int


class Operands(_core.OperandList, Sequence[LiveOperand]):
    """A value's operands. Those of an instruction can be set to others of the same type."""

    __slots__ = ()

    def __len__(self) -> int:
        return _core.operand_count(self._user)

    @overload
    def __getitem__(self, index: int) -> LiveOperand: ...
    @overload
    def __getitem__(self, index: slice) -> list[LiveOperand]: ...
    def __getitem__(self, index: int | slice) -> LiveOperand | list[LiveOperand]:
        if isinstance(index, slice):
            return list(self)[index]
        return _core.operand(self._user, index)

    def __setitem__(self, index: int, operand: Operand) -> None:
        _core.set_operand(self._user, index, operand)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self))


def read_by_core(owner: type, name: str, getter: Callable[[Any], object]) -> None:
    """Have a property that each walk reads go straight to the core, with no frame of Python's."""
    direct = property(getter)
    direct.__doc__ = getattr(owner, name).__doc__
    setattr(owner, name, direct)


read_by_core(Value, "type", _core.type_of)
read_by_core(Value, "operands", partial(_core.operand_list, Operands))


@hints.hinting(hints.ARGUMENT)
@hints.made_by("a function has its own, in function.args")
class Argument(Value):
    """A parameter of a function."""

    __slots__ = ()
    kind = "argument"

    @property
    def function(self) -> Function:
        """The function that takes it."""
        return _core.function_of(self)

    @property
    def index(self) -> int:
        """Its position, from 0."""
        return _core.argument_index(self)

    @property
    def attributes(self) -> Attributes:
        """Its attributes, such as `noalias`."""
        return Attributes(self.function, self.index)


class AddressConstant(Value):
    """A constant that is made of globals or blocks. Every other constant is plain data."""

    __slots__ = ()
    kind = "constant"

    @property
    def data(self) -> data.Constant:
        """The constant as data, with handles for the globals and such constants in it."""
        return _core.constant_data(self)
