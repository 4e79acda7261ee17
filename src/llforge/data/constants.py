"""Constants. `const` makes them from Python's values, in the form that LLVM gives them back."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from .. import hints
from ..errors import OperandError, describe
from . import floats, types
from .arguments import as_int, as_tuple
from .base import MAX_NESTING, set_field
from .enums import Opcode
from .instructions import Instruction
from .operands import Nameless
from .types import ArrayType, FloatType, IntType, StructType, Type, VectorType, check_type

__all__ = [
    "BlockAddress",
    "Constant",
    "ConstantAggregate",
    "ConstantData",
    "ConstantExpr",
    "ConstantFloat",
    "ConstantInt",
    "ConstantSplat",
    "DSOLocalEquivalent",
    "NoCFI",
    "Null",
    "Poison",
    "PtrAuth",
    "Undef",
]

MAX_ELEMENTS = 1 << 24
"""How many elements a constant may be expanded to. Those given one by one have no limit."""

PACKED_ELEMENTS = frozenset(
    {types.i8, types.i16, types.i32, types.i64, types.f16, types.bf16, types.f32, types.f64}
)

_EXPRESSION_OPCODES = frozenset(
    "add sub xor trunc ptrtoint ptrtoaddr inttoptr bitcast addrspacecast getelementptr "  # noqa: SIM905
    "extractelement insertelement shufflevector".split()
)

T = TypeVar("T")


class Constant(Nameless, frozen=True, metaclass=hints.Hintable):
    """The base of all constants. One may hold globals, as handles or as `Global` references."""

    if TYPE_CHECKING:

        @property
        def type(self) -> Type:
            """The constant's type."""

    @property
    def kind(self) -> str:
        """`"constant"`."""
        return "constant"

    @property
    def operands(self) -> Sequence[Any]:
        """The constants that this one is made of, as LLVM counts them."""
        return ()

    @property
    def _depth(self) -> int:
        return 0


class _Composite(Constant, frozen=True, dict=True):
    @cached_property
    def _depth(self) -> int:
        parts = (part for part in self.operands if isinstance(part, Constant))
        return 1 + max((part._depth for part in parts), default=0)

    def __post_init__(self) -> None:
        if self._depth > MAX_NESTING:
            raise OperandError(f"a constant cannot be nested more than {MAX_NESTING} deep")


def _require(value: Any, kinds: type[T] | tuple[type[T], ...], what: str) -> T:
    if not isinstance(value, kinds):
        raise OperandError(f"{what}, not {describe(value)}")
    return value


class ConstantInt(Constant, frozen=True):
    """An integer, given in its signed or its unsigned range. `value` is signed, but for `i1`."""

    type: IntType
    value: int

    def __post_init__(self) -> None:
        bits = _require(self.type, IntType, "an integer constant needs an integer type").bits
        try:
            value = int(operator.index(self.value))
        except TypeError:
            raise OperandError(
                f"{self.type} needs an integer, not {describe(self.value)}"
            ) from None
        if (~value).bit_length() >= bits if value < 0 else value.bit_length() > bits:
            raise OperandError(f"{describe(value)} does not fit {self.type}, signed or unsigned")
        if value > 0 and value.bit_length() == bits:
            value -= 1 << bits
        set_field(self, "value", -value if bits == 1 else value)

    @property
    def signed(self) -> int:
        """The value in two's complement."""
        value = self.value
        return -1 if value == 1 and self.type.bits == 1 else value

    @property
    def unsigned(self) -> int:
        """The value with its top bit counting as positive."""
        return self.value + (1 << self.type.bits) if self.value < 0 else self.value

    def __bool__(self) -> bool:
        if self.type == types.i1:
            raise OperandError("an i1 constant has no truth value in Python; test its .value")
        return True

    def __repr__(self) -> str:
        digits = hex(self.value) if self.type.bits > 128 else self.value
        return f"ConstantInt({self.type!r}, {digits})"


class ConstantFloat(Constant, frozen=True):
    """A float by its exact bits, so that NaN payloads and wide formats lose nothing."""

    type: FloatType
    bits: int

    def __post_init__(self) -> None:
        width = _require(self.type, FloatType, "a float constant needs a float type").bits
        set_field(self, "bits", as_int(self.bits, 0, (1 << width) - 1, "a float's bits"))

    @property
    def value(self) -> float:
        """The nearest Python float."""
        return floats.from_bits(self.type.format, self.bits)

    def __repr__(self) -> str:
        if (
            self.value - self.value == 0
            and floats.to_bits(self.type.format, self.value) == self.bits
        ):
            return f"const({self.type!r}, {self.value!r})"
        return f"ConstantFloat({self.type!r}, {self.bits:#x})"


class MaybeSplat:
    """Lets a vector that has one integer in all its lanes be read as that `ConstantInt` is."""

    __slots__ = ()

    def _splat_element(self) -> object:
        raise NotImplementedError

    def _integer(self, attribute: str) -> ConstantInt:
        if isinstance(element := self._splat_element(), ConstantInt):
            return element
        raise AttributeError(f"{describe(self)} has no {attribute!r}: it is not an integer splat")

    @property
    def value(self) -> int:
        """The `value` of each lane. Only a vector of equal integers has it."""
        return self._integer("value").value

    @property
    def signed(self) -> int:
        """That integer in two's complement."""
        return self._integer("signed").signed

    @property
    def unsigned(self) -> int:
        """That integer with its top bit counting as positive."""
        return self._integer("unsigned").unsigned


class _Uniform(Constant, frozen=True):
    type: Type

    def __post_init__(self) -> None:
        check_type(self.type, "a constant", (types.void, types.label, types.metadata))


class Null(_Uniform, MaybeSplat, frozen=True):
    """All zeros: a pointer's `null`, an aggregate's `zeroinitializer` or a token's `none`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.type == types.x86_amx:
            raise OperandError("x86_amx has no zero value")

    def _splat_element(self) -> object:
        element = self.type.element if isinstance(self.type, VectorType) else None
        return ConstantInt(element, 0) if isinstance(element, IntType) else None


class Undef(_Uniform, frozen=True):
    """Any bits at all, perhaps other ones at each use."""


class Poison(_Uniform, frozen=True):
    """The result of an operation that went wrong, which taints what is computed from it."""


class ConstantData(Constant, MaybeSplat, frozen=True):
    """An array or vector of 8- to 64-bit numbers, packed as little-endian bytes."""

    type: ArrayType | VectorType
    data: bytes

    def __post_init__(self) -> None:
        _require(self.type, (ArrayType, VectorType), "packed data needs an array or vector type")
        if self.type.element not in PACKED_ELEMENTS or getattr(self.type, "scalable", False):
            raise OperandError(f"{self.type} cannot be packed; use llforge.const")
        size = len(_require(self.data, bytes, "packed data is bytes"))
        if size != self.type.count * self._stride:
            raise OperandError(
                f"{self.type} takes {self.type.count * self._stride} bytes, not {size}"
            )

    @property
    def _stride(self) -> int:
        assert isinstance(self.type.element, IntType | FloatType)
        return self.type.element.bits // 8

    @property
    def elements(self) -> Sequence[ConstantInt | ConstantFloat]:
        """The elements, unpacked."""
        element: Any = self.type.element
        make = ConstantInt if isinstance(element, IntType) else ConstantFloat
        stride = self._stride
        chunks = (self.data[at : at + stride] for at in range(0, len(self.data), stride))
        return tuple(make(element, int.from_bytes(chunk, "little")) for chunk in chunks)

    def _splat_element(self) -> object:
        if not (isinstance(self.type, VectorType) and isinstance(self.type.element, IntType)):
            return None
        first = self.data[: self._stride]
        if self.data != first * self.type.count:
            return None
        return ConstantInt(self.type.element, int.from_bytes(first, "little"))


def element_types(type: Type, count: int) -> Sequence[Type]:
    """Return the type of each element of an aggregate that is given `count` of them."""
    if isinstance(type, StructType) and type.fields is not None:
        needed = len(type.fields)
    elif isinstance(type, ArrayType) or (isinstance(type, VectorType) and not type.scalable):
        needed = type.count
    else:
        raise OperandError(f"a constant of type {type} cannot be given element by element")
    if count != needed:
        raise OperandError(f"{type} has {needed} elements, but {count} were given")
    return type.fields or () if isinstance(type, StructType) else [type.element] * count


class ConstantAggregate(_Composite, MaybeSplat, frozen=True):
    """A struct, array or vector of other constants."""

    type: Type
    elements: Sequence[Any]

    def __post_init__(self) -> None:
        set_field(self, "elements", as_tuple(self.elements, "an aggregate's elements"))
        # A struct that is only named has its fields checked by the module that knows them.
        if not (isinstance(self.type, StructType) and self.type.fields is None):
            element_types(self.type, len(self.elements))
        super().__post_init__()

    @property
    def operands(self) -> Sequence[Any]:
        """The elements."""
        return self.elements

    def _splat_element(self) -> object:
        lanes = self.elements if isinstance(self.type, VectorType) else ()
        return lanes[0] if lanes and lanes.count(lanes[0]) == len(lanes) else None


class ConstantSplat(_Composite, MaybeSplat, frozen=True):
    """A vector with `element` in every lane. LLVM keeps a fixed vector lane by lane instead."""

    type: VectorType
    element: Any

    def __post_init__(self) -> None:
        vector = _require(self.type, VectorType, "a splat needs a vector type")
        as_int(vector.count, 1, MAX_ELEMENTS, "the length of a splat")
        super().__post_init__()

    @property
    def operands(self) -> Sequence[Any]:
        """The element alone."""
        return (self.element,)

    def _splat_element(self) -> object:
        return self.element


class ConstantExpr(_Composite, frozen=True):
    """An `operation` on constants that gives `type`, such as an address within a global.

    `in_range` holds the offsets that may be reached through a `GetElementPtr`.
    """

    type: Type
    operation: Instruction[Any]
    in_range: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        check_type(self.type, "a constant")
        _require(self.operation, Instruction, "a constant expression needs an instruction")
        if self.opcode not in _EXPRESSION_OPCODES:
            raise OperandError(f"LLVM has no constant {self.opcode}; build the instruction")
        for operand in self.operation.operands:
            if isinstance(operand, Instruction):
                raise OperandError(
                    f"an operand of a constant {self.opcode} must be a constant; "
                    f"write ll.const(type, {type(operand).__name__}(...))"
                )
        if self.in_range is not None:
            set_field(self, "in_range", as_tuple(self.in_range, "in_range"))
        super().__post_init__()

    @property
    def opcode(self) -> Opcode:
        """That of the operation."""
        return self.operation.opcode

    @property
    def operands(self) -> Sequence[Any]:
        """Those of the operation."""
        return self.operation.operands


class _Address(_Composite, frozen=True):
    @property
    def type(self) -> Type:
        """A pointer into the address space of what it refers to, where that is known."""
        return getattr(self.operands[0], "type", types.ptr)


class BlockAddress(_Address, frozen=True):
    """The address of a block, for `indirectbr`."""

    function: Any
    block: Any

    @property
    def operands(self) -> Sequence[Any]:
        """The function and the block."""
        return (self.function, self.block)


class _FunctionAddress(_Address, frozen=True):
    function: Any

    @property
    def operands(self) -> Sequence[Any]:
        """The function alone."""
        return (self.function,)


class DSOLocalEquivalent(_FunctionAddress, frozen=True):
    """A function that does what `function` does, and surely lies in this shared library."""


class NoCFI(_FunctionAddress, frozen=True):
    """A function's true address, not its entry in a control-flow-integrity jump table."""


class PtrAuth(_Address, frozen=True):
    """A pointer with an authentication signature."""

    pointer: Any
    key: int
    discriminator: int = 0
    address_discriminator: Any = None
    deactivation_symbol: Any = None

    @property
    def operands(self) -> Sequence[Any]:
        """The pointers among its fields."""
        pointers = (self.pointer, self.address_discriminator, self.deactivation_symbol)
        return tuple(pointer for pointer in pointers if pointer is not None)


hints.hint_calls(BlockAddress, "write BlockAddress(function, block)")
hints.hint_calls(Constant, "it is the base of all constants, so write ll.const(type, value)")
