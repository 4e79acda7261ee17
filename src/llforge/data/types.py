"""Types. They are plain values, equal when LLVM would take them for the same type."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from .. import hints
from ..errors import OperandError, SignatureError, describe
from .arguments import as_int, as_tuple
from .base import MAX_NESTING, Data, set_field

__all__ = [
    "ArrayType",
    "FloatType",
    "FunctionType",
    "IntType",
    "PointerType",
    "SpecialType",
    "StructType",
    "TargetExtensionType",
    "Type",
    "VectorType",
    "bf16",
    "f16",
    "f32",
    "f64",
    "f128",
    "i1",
    "i8",
    "i16",
    "i32",
    "i64",
    "i128",
    "label",
    "metadata",
    "ppc_f128",
    "ptr",
    "token",
    "void",
    "x86_amx",
    "x86_f80",
]

_NO_POINTEE = "pointers have no element type; use llforge.ptr, or PointerType(address_space)"

_FLOAT_BITS = {
    "half": 16,
    "bfloat": 16,
    "float": 32,
    "double": 64,
    "x86_fp80": 80,
    "fp128": 128,
    "ppc_fp128": 128,
}


@hints.hinting(hints.TYPE)
class Type(Data, frozen=True, dict=True):
    """The base of all types. `str` gives a type as IR writes it."""

    @property
    def _parts(self) -> Iterable[Type]:
        return ()

    @cached_property
    def _depth(self) -> int:
        return 1 + max((part._depth for part in self._parts), default=0)

    def _check_depth(self) -> None:
        # Hashing and comparing recurse, here and in LLVM.
        if self._depth > MAX_NESTING:
            raise OperandError(f"a type cannot be nested more than {MAX_NESTING} deep")

    if not TYPE_CHECKING:  # Type checkers must go on refusing it.

        def __call__(self, /, *args, **keywords):
            """Refuse, with the way to make a constant."""
            value = describe(args[0]) if len(args) == 1 else "value"
            raise SignatureError(
                f"the type {self} cannot be called, as llvmlite's types can; "
                f"write ll.const({describe(self)}, {value})"
            )


def check_type(value: object, what: str, unfit: tuple[SpecialType, ...] = ()) -> None:
    """Raise unless `value` is a type that values can have, and none of the `unfit` ones."""
    if type(value) in _SCALAR_CLASSES:
        return
    if not isinstance(value, Type):
        raise OperandError(f"{what} must be a type, such as llforge.i32, not {describe(value)}")
    if isinstance(value, FunctionType) or value in unfit:
        hint = "; use ptr" if isinstance(value, FunctionType) else ""
        raise OperandError(f"{what} cannot be of type {value}{hint}")


class IntType(Type, frozen=True):
    """An integer. It has no sign: operations do."""

    bits: int

    def __post_init__(self) -> None:
        set_field(self, "bits", as_int(self.bits, 1, 1 << 23, "an integer type's width"))

    def __str__(self) -> str:
        return f"i{self.bits}"

    def __repr__(self) -> str:
        return _NAMES.get(self) or f"IntType({self.bits})"


class FloatType(Type, frozen=True, metaclass=hints.Hintable):
    """A floating-point number in one of LLVM's seven formats."""

    format: Literal["half", "bfloat", "float", "double", "x86_fp80", "fp128", "ppc_fp128"]

    def __post_init__(self) -> None:
        if self.format not in list(_FLOAT_BITS):
            formats = ", ".join(_FLOAT_BITS)
            raise OperandError(
                f"{describe(self.format)} is not a float format; there are {formats}"
            )

    @property
    def bits(self) -> int:
        """The width of a value."""
        return _FLOAT_BITS[self.format]

    def __str__(self) -> str:
        return self.format

    def __repr__(self) -> str:
        return _NAMES[self]


class SpecialType(Type, frozen=True):
    """One of `void`, `label`, `token`, `metadata` and `x86_amx`."""

    name: Literal["void", "label", "token", "metadata", "x86_amx"]

    def __post_init__(self) -> None:
        if self.name not in ("void", "label", "token", "metadata", "x86_amx"):
            raise OperandError(f"LLVM has no type {describe(self.name)}")

    def __str__(self) -> str:
        return self.name

    __repr__ = __str__


class PointerType(Type, frozen=True, metaclass=hints.Hintable):
    """A pointer. It does not say what it points to: loads, stores and `gep` do."""

    address_space: int = 0

    def __post_init__(self) -> None:
        if type(self.address_space) is int and 0 <= self.address_space < 1 << 24:
            return
        if isinstance(self.address_space, Type):
            raise OperandError(_NO_POINTEE)
        space = as_int(self.address_space, 0, (1 << 24) - 1, "an address space")
        set_field(self, "address_space", space)

    def __str__(self) -> str:
        return f"ptr addrspace({self.address_space})" if self.address_space else "ptr"

    def __repr__(self) -> str:
        return f"PointerType({self.address_space})" if self.address_space else "ptr"


_SCALAR_CLASSES = frozenset({IntType, FloatType, PointerType})


class ArrayType(Type, frozen=True):
    """`count` elements in a row."""

    element: Type
    count: int

    def __post_init__(self) -> None:
        check_type(self.element, "an array's element", (void, label, metadata, token, x86_amx))
        set_field(self, "count", as_int(self.count, 0, (1 << 64) - 1, "an array's length"))
        self._check_depth()

    @property
    def _parts(self) -> Iterable[Type]:
        return (self.element,)

    def __str__(self) -> str:
        return f"[{self.count} x {self.element}]"


class VectorType(Type, frozen=True):
    """`count` lanes; if `scalable`, a multiple of that which only the hardware knows."""

    element: Type
    count: int
    scalable: bool = False

    def __post_init__(self) -> None:
        check_type(self.element, "a vector's element")
        if not isinstance(self.element, IntType | FloatType | PointerType) and not (
            isinstance(self.element, TargetExtensionType)
            and self.element.name == "llvm.test.vectorelement"
        ):
            raise OperandError(f"a vector holds integers, floats or pointers, not {self.element}")
        set_field(self, "count", as_int(self.count, 1, (1 << 32) - 1, "a vector's length"))
        set_field(self, "scalable", bool(self.scalable))

    def __str__(self) -> str:
        return f"<{'vscale x ' * self.scalable}{self.count} x {self.element}>"


class StructType(Type, frozen=True):
    """A record. With `fields=None` it is opaque, and stands for the module's struct of that name.

    An integer name is a numbered struct, such as `%0`.
    """

    fields: Sequence[Type] | None
    packed: bool = False
    name: str | int | None = None

    def __post_init__(self) -> None:
        if self.fields is not None:
            set_field(self, "fields", as_tuple(self.fields, "a struct's fields"))
        elif self.name is None or self.packed:
            raise OperandError("an opaque struct needs a name, and cannot be packed")
        for field in self._parts:
            check_type(field, "a struct's field", (void, label, metadata, token))
        if self.name == "":
            raise OperandError("a struct's name cannot be empty; leave it out")
        if self.name is not None and not isinstance(self.name, str):
            set_field(self, "name", as_int(self.name, 0, (1 << 32) - 1, "a struct's number"))
        set_field(self, "packed", bool(self.packed))
        self._check_depth()

    @property
    def _parts(self) -> Iterable[Type]:
        return self.fields or ()

    def __str__(self) -> str:
        if self.name is not None:
            return f"%{spell_name(self.name)}"
        body = f"{{ {', '.join(map(str, self.fields))} }}" if self.fields else "{}"
        return f"<{body}>" if self.packed else body


class FunctionType(Type, frozen=True, metaclass=hints.Hintable):
    """A signature."""

    result: Type
    params: Sequence[Type] = ()
    vararg: bool = False

    def __post_init__(self) -> None:
        check_type(self.result, "a function's result", (label, metadata))
        set_field(self, "params", as_tuple(self.params, "a function's parameters"))
        for param in self.params:
            check_type(param, "a function's parameter", (void, label))
        set_field(self, "vararg", bool(self.vararg))

    def __str__(self) -> str:
        return f"{self.result} ({', '.join([*map(str, self.params), *['...'] * self.vararg])})"


class TargetExtensionType(Type, frozen=True):
    """A type that only one target understands, such as `target("aarch64.svcount")`."""

    name: str
    type_params: Sequence[Type] = ()
    int_params: Sequence[int] = ()

    def __post_init__(self) -> None:
        set_field(self, "type_params", as_tuple(self.type_params, "type_params"))
        set_field(self, "int_params", as_tuple(self.int_params, "int_params"))
        if not isinstance(self.name, str) or not all(isinstance(t, Type) for t in self._parts):
            raise OperandError("a target extension type takes a name, types and integers")
        for number in self.int_params:
            as_int(number, 0, (1 << 32) - 1, "an integer parameter")
        self._check_depth()

    @property
    def _parts(self) -> Iterable[Type]:
        return self.type_params

    def __str__(self) -> str:
        parts = [quote(self.name), *map(str, self.type_params), *map(str, self.int_params)]
        return f"target({', '.join(parts)})"


hints.hint_calls(FloatType, "it is the class of all float types, and llvmlite's is llforge.f32")
hints.hint_calls(PointerType, _NO_POINTEE)
hints.hint_calls(FunctionType, "write FunctionType(result, params, vararg=False)")


def quote(text: str) -> str:
    """Write `text` as a string in IR."""
    raw = text.encode(errors="surrogateescape")
    return '"' + re.sub(rb'[^ -~]|["\\]', lambda c: b"\\%02X" % ord(c[0]), raw).decode() + '"'


def spell_name(name: str | int) -> str:
    """Write a name as IR does after `%` or `@`."""
    if isinstance(name, int) or re.fullmatch(r"[-a-zA-Z$._][-a-zA-Z$._0-9]*", name):
        return str(name)
    return quote(name)


i1 = IntType(1)
i8 = IntType(8)
i16 = IntType(16)
i32 = IntType(32)
i64 = IntType(64)
i128 = IntType(128)
f16 = FloatType("half")
bf16 = FloatType("bfloat")
f32 = FloatType("float")
f64 = FloatType("double")
x86_f80 = FloatType("x86_fp80")
f128 = FloatType("fp128")
ppc_f128 = FloatType("ppc_fp128")
ptr = PointerType()
void = SpecialType("void")
label = SpecialType("label")
token = SpecialType("token")
metadata = SpecialType("metadata")
x86_amx = SpecialType("x86_amx")

_NAMES: dict[Type, str] = {
    value: name for name, value in list(globals().items()) if isinstance(value, Type)
}

SIMPLE_TYPES = {str(simple): simple for simple in _NAMES}
