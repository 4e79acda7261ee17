"""What the JIT remembers of a module's functions and variables."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from .. import _core
from ..data import ArrayType, Attribute, FunctionType, IntType, StructType, Type, VectorType, i1
from ..data.attributes import AnyAttribute
from ..errors import OperandError
from ..ir import Function, GlobalValue, Module
from .usages import Unsigned, Usage, type_of

_ABI_ATTRIBUTES = (
    *("signext", "zeroext", "inreg", "byval", "byref", "sret", "nest", "align", "alignstack"),
    *("swiftself", "swiftasync"),
)


class Signature(NamedTuple):
    """All that decides how a function is called."""

    type: FunctionType
    calling_convention: str | int = "ccc"
    arg_attributes: tuple[tuple[AnyAttribute, ...], ...] = ()
    result_attributes: tuple[AnyAttribute, ...] = ()
    cpu_attributes: tuple[AnyAttribute, ...] = ()
    """The function's own CPU, where that decides which registers hold its vectors."""

    @classmethod
    def of(cls, function: Function) -> Signature:
        """Read it from the IR."""
        type = function.function_type
        cpu_names = ("target-cpu", "target-features") if _holds_vector(type) else ()
        return cls(
            type,
            function.calling_convention,
            tuple(_for_abi(tuple(argument.attributes)) for argument in function.args),
            _for_abi(tuple(function.result_attributes)),
            tuple(each for each in function.attributes if each.name in cpu_names)
            if cpu_names
            else (),
        )

    @classmethod
    def of_c(cls, params: Sequence[Usage], result: Usage, vararg: bool = False) -> Signature:
        """Make that of a C function, whose narrow integers are widened on their way."""
        type = FunctionType(type_of(result), [type_of(usage) for usage in params], vararg)
        return cls(type, "ccc", tuple(map(_widening, params)), _widening(result))

    @property
    def is_c(self) -> bool:
        """Whether a caller that knows only the type makes the call properly."""
        return self._essence() == (self.type, "ccc", [])

    def agrees_with(self, other: Signature) -> bool:
        """Whether a call made for one reaches the other properly."""
        return self._essence() == other._essence()

    def _essence(self) -> object:
        passing = [
            (index, attribute)
            for index, attributes in enumerate(self.arg_attributes)
            for attribute in attributes
            if attribute.name not in ("signext", "zeroext")
        ]
        return self.type, self.calling_convention, passing


class Storage(NamedTuple):
    """All that decides how a variable is read and written."""

    type: Type
    is_constant: bool


class Interface(NamedTuple):
    """The symbols of a module that others can see."""

    defined: dict[str, Signature | Storage]
    declared: dict[str, Signature | Storage]

    @classmethod
    def of(cls, module: Module) -> Interface:
        """Read it from the IR."""
        interface = cls({}, {})
        for example, names in _core.group_symbols(module, _ABI_ATTRIBUTES):
            table = interface.declared if example.is_declaration else interface.defined
            # A type too deep to be data only keeps Python from using the symbol.
            with suppress(OperandError):
                table.update(dict.fromkeys(names, _summary(example)))
        return interface


def _summary(value: GlobalValue) -> Signature | Storage:
    meant: object = value
    while hasattr(meant, "aliasee"):
        meant = meant.aliasee
    if isinstance(meant, Function):
        return Signature.of(meant)
    if isinstance(value.value_type, FunctionType):
        return Signature(value.value_type)
    # Where an alias points into something else, that may well be constant.
    is_constant = getattr(meant, "is_constant", True)
    return Storage(value.value_type, is_constant)


@lru_cache(maxsize=1024)
def _for_abi(attributes: tuple[AnyAttribute, ...]) -> tuple[AnyAttribute, ...]:
    kept = [each for each in attributes if each.name in _ABI_ATTRIBUTES]
    # An alignment matters only to a copy that the call makes.
    is_copied = any(each.name == "byval" for each in kept)
    return tuple(each for each in kept if is_copied or each.name != "align")


def _widening(usage: Usage) -> tuple[AnyAttribute, ...]:
    type = type_of(usage)
    if not isinstance(type, IntType) or type.bits >= 32:
        return ()
    return (Attribute("zeroext" if isinstance(usage, Unsigned) or type == i1 else "signext"),)


@lru_cache(maxsize=1024)
def _holds_vector(type: Type) -> bool:
    if isinstance(type, FunctionType):
        return any(map(_holds_vector, (type.result, *type.params)))
    if isinstance(type, StructType):
        return any(map(_holds_vector, set(type.fields or ())))
    return (
        _holds_vector(type.element) if isinstance(type, ArrayType) else isinstance(type, VectorType)
    )
