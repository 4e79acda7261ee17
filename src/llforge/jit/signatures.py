"""How a function is called. Calls, callbacks, ctypes and replacement all go by this."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple, TypeAlias

from ..data import (
    ArrayType,
    Attribute,
    FloatType,
    FunctionType,
    IntType,
    StructType,
    Type,
    VectorType,
    i1,
    i8,
    i16,
)
from ..data.attributes import AnyAttribute
from ..ir import Function
from ..ir.triples import host_triple
from .usages import Unsigned, Usage, type_of

Attributes: TypeAlias = tuple[AnyAttribute, ...]

_EXTENSIONS = ("signext", "zeroext")
ABI_ATTRIBUTES = (
    *_EXTENSIONS,
    *("inreg", "byval", "byref", "sret", "nest", "align", "alignstack", "swiftself", "swiftasync"),
)
CPU_ATTRIBUTES = (
    *("target-cpu", "tune-cpu", "target-features", "use-soft-float"),
    *("min-legal-vector-width", "prefer-vector-width"),
)
_WITHOUT_FLOAT_REGISTERS = frozenset({"+soft-float", "-sse", "-sse2", "-x87", "-fp-armv8"})


class Signature(NamedTuple):
    """All that decides how a function is called."""

    type: FunctionType
    calling_convention: str | int = "ccc"
    arg_attributes: tuple[Attributes, ...] = ()
    result_attributes: Attributes = ()
    cpu_attributes: Attributes = ()
    """The function's own CPU, where that decides which registers hold its values."""
    is_assumed: bool = False
    """Only the type is known, and the rest is what C would do."""

    @classmethod
    def of(cls, function: Function, cpu_example: Function | None) -> Signature:
        """Read it from the IR. A declaration is called as suits the CPU of its callers."""
        return cls(
            function.function_type,
            function.calling_convention,
            tuple(_for_abi(tuple(argument.attributes)) for argument in function.args),
            _for_abi(tuple(function.result_attributes)),
            cpu_attributes_for(function.function_type, cpu_example),
        )

    @classmethod
    def of_c(cls, params: Sequence[Usage], result: Usage, vararg: bool = False) -> Signature:
        """Make that of a C function, whose narrow integers are widened on their way."""
        type = FunctionType(type_of(result), [type_of(usage) for usage in params], vararg)
        return cls(type, is_assumed=True).for_usages(params)

    def for_usages(self, params: Sequence[Usage]) -> Signature:
        """Widen narrow integers as their usages say, unless the IR has said how."""
        if not self.is_assumed:
            return self
        return self._replace(arg_attributes=tuple(map(_widening, params)))

    def for_callback(self) -> Signature:
        """Return that of a function which suits all callers, however they widen their integers."""
        result = self.result_attributes or (_widening(i1) if self.type.result == i1 else ())
        return self._replace(
            arg_attributes=tuple(map(_without_extension, self.arg_attributes)),
            result_attributes=result,
            is_assumed=False,
        )

    def extension_of(self, index: int) -> str | None:
        """Return how the function expects a narrow integer to be widened, if it does."""
        return _extension(self.type.params[index], self.arg_attributes[index])

    @property
    def holds_float(self) -> bool:
        """Whether any parameter, or the result, has floats in it."""
        return FloatType in _kinds_in(self.type)

    @property
    def is_c(self) -> bool:
        """Whether a C caller makes the call properly, if it knows how integers are widened."""
        types = enumerate(self.type.params)
        has_signed_bool = any(type == i1 and self.extension_of(n) == "signext" for n, type in types)
        is_plain = self._passing() == (self.type, "ccc", [])
        return is_plain and not has_signed_bool and not self.cpu_attributes

    def accepts(self, call: Signature, registers_for: Callable[[Signature], object]) -> bool:
        """Whether a call that is made for `call` reaches this function properly."""
        if self._passing() != call._passing():
            return False
        if self.is_assumed or call.is_assumed:
            return True
        indices = range(len(self.type.params))
        if any(self.extension_of(n) not in (None, call.extension_of(n)) for n in indices):
            return False
        if call._result_extension() not in (None, self._result_extension()):
            return False
        is_same_cpu = self.cpu_attributes == call.cpu_attributes
        return is_same_cpu or registers_for(self) == registers_for(call)

    def _passing(self) -> object:
        passing = [
            (index, attribute)
            for index, attributes in enumerate(self.arg_attributes)
            for attribute in _without_extension(attributes)
        ]
        return self.type, self.calling_convention, passing

    def _result_extension(self) -> str | None:
        if self.type.result in (i8, i16) and _callers_widen_results():
            return None
        return _extension(self.type.result, self.result_attributes)


class Storage(NamedTuple):
    """All that decides how a variable is read and written."""

    type: Type
    is_constant: bool


def cpu_attributes_for(type: FunctionType, function: Function | None) -> Attributes:
    """Return the attributes of `function` that bear on how values of `type` are passed."""
    kinds = _kinds_in(type)
    if function is None or kinds.isdisjoint((VectorType, FloatType)):
        return ()
    attributes = tuple(each for each in function.attributes if each.name in CPU_ATTRIBUTES)
    return attributes if VectorType in kinds or any(map(_moves_floats, attributes)) else ()


def lacks_float_registers(features: Iterable[str]) -> bool:
    """Whether a CPU with `features` passes floats in another way than C does."""
    return not _WITHOUT_FLOAT_REGISTERS.isdisjoint(features)


def _moves_floats(attribute: AnyAttribute) -> bool:
    value = str(getattr(attribute, "value", ""))
    if attribute.name == "use-soft-float":
        return value == "true"
    return attribute.name == "target-features" and lacks_float_registers(value.split(","))


@cache
def _callers_widen_results() -> bool:
    return host_triple().startswith("x86_64")


@lru_cache(maxsize=1024)
def _for_abi(attributes: Attributes) -> Attributes:
    kept = [each for each in attributes if each.name in ABI_ATTRIBUTES]
    # An alignment matters only to a copy that the call makes.
    is_copied = any(each.name == "byval" for each in kept)
    return tuple(each for each in kept if is_copied or each.name != "align")


def _is_narrow(type: Type) -> bool:
    return isinstance(type, IntType) and type.bits < 32


def _extension(type: Type, attributes: Attributes) -> str | None:
    names = (each.name for each in attributes if each.name in _EXTENSIONS)
    return next(names, None) if _is_narrow(type) else None


def _without_extension(attributes: Attributes) -> Attributes:
    return tuple(each for each in attributes if each.name not in _EXTENSIONS)


def _widening(usage: Usage) -> Attributes:
    if not _is_narrow(type_of(usage)):
        return ()
    return (Attribute("zeroext" if isinstance(usage, Unsigned) or usage == i1 else "signext"),)


@lru_cache(maxsize=1024)
def _kinds_in(function_type: FunctionType) -> frozenset[type]:
    """Return the classes of the types in a signature, at any depth."""

    def walk(each: Type) -> Iterator[type]:
        yield FloatType if isinstance(each, FloatType) else type(each)
        if isinstance(each, StructType):
            for field in set(each.fields or ()):
                yield from walk(field)
        elif isinstance(each, ArrayType | VectorType):
            yield from walk(each.element)

    return frozenset(
        k for each in (function_type.result, *function_type.params) for k in walk(each)
    )
