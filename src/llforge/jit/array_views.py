"""Reading and writing an `Array` in IR."""

from __future__ import annotations

from functools import reduce
from typing import SupportsIndex

from ..builder import Builder
from ..builder.position import type_of
from ..data import IntType, Type, const, i1, i8, i64, ptr
from ..errors import OperandError, counted
from ..ir import Operand, Value
from ..target import DataLayout, Target
from .raising import raise_exception

__all__ = ["ArrayView"]


class ArrayView:
    """An array's elements, as `Array.view` gives them. It builds where its builder then is.

    An index is a number or a value of any integer type, taken as signed. A negative one does not
    count from the end.
    """

    shape: tuple[Value, ...]
    """The length along each axis, as an `i64`."""

    def __init__(
        self,
        b: Builder,
        descriptor: Operand,
        element: Type,
        ndim: int,
        writable: bool,
        checked: bool,
    ) -> None:
        self._b, self._element, self._writable, self._checked = b, element, writable, checked
        self._stored = i8 if element == i1 else element
        text = b.module.data_layout
        layout = DataLayout(text) if text else Target().layout
        size = layout.size_of(element)

        def field(index: int, name: str) -> Value:
            return b.load(i64, b.gep(i64, descriptor, [1 + index], inbounds=True), name=name)

        self._data = b.load(ptr, descriptor, name="data")
        self.shape = tuple(field(axis, "length") for axis in range(ndim))
        self._strides = [field(ndim + axis, "stride") for axis in range(ndim)]
        self._unit: Type = i8
        # LLVM vectorises a loop for the case that a stride is 1, so that must mean one element.
        if size > 1 and size == layout.align_of(element):
            shift = size.bit_length() - 1
            self._strides = [b.ashr(each, shift, exact=True) for each in self._strides]
            self._unit = element

    def address(self, *index: Operand) -> Value:
        """Return a pointer to the element at `index`."""
        b = self._b
        if len(index) != len(self.shape):
            raise OperandError(
                f"an array of {counted(len(self.shape), 'dimension')} needs as many indices, "
                f"not {len(index)}"
            )
        with b._transaction():
            positions = [self._position(each) for each in index]
            if self._checked:
                for axis, (position, length) in enumerate(zip(positions, self.shape, strict=True)):
                    self._check(position, length, axis)
            steps = [
                b.mul(b.int_cast(position, i64, signed=True), stride, nsw=True)
                for position, stride in zip(positions, self._strides, strict=True)
            ]
            offset = reduce(lambda x, y: b.add(x, y, nsw=True), steps) if steps else 0
            return b.gep(self._unit, self._data, [offset])

    def load(self, *index: Operand) -> Value:
        """Return the element at `index`."""
        value = self._b.load(self._stored, self.address(*index))
        return self._b.icmp("ne", value, 0) if self._element == i1 else value

    def store(self, value: Operand, *index: Operand) -> None:
        """Make `value` the element at `index`."""
        if not self._writable:
            raise OperandError("this Array is read-only; make it with writable=True")
        b = self._b
        typed = value if hasattr(value, "type") else const(self._element, value)
        if type_of(typed) != self._element:
            raise OperandError(f"the array holds {self._element}, not {type_of(typed)}")
        with b._transaction():
            stored = b.zext(typed, i8) if self._element == i1 else typed
            b.store(stored, self.address(*index))

    def __repr__(self) -> str:
        return f"<ArrayView of {self._element} with {counted(len(self.shape), 'dimension')}>"

    def _position(self, index: Operand) -> Operand:
        """Return an index with 64 bits or more."""
        if isinstance(index, SupportsIndex) and not hasattr(index, "type"):
            return const(i64, index)
        if not isinstance(type := getattr(index, "type", None), IntType):
            raise OperandError(f"an index is an integer, not {type or repr(index)}")
        return index if type.bits >= 64 else self._b.int_cast(index, i64, signed=type != i1)

    def _check(self, position: Operand, length: Value, axis: int) -> None:
        b = self._b
        with b.if_(b.icmp("uge", position, b.int_cast(length, type_of(position), signed=False))):
            raise_exception(b, IndexError, f"index is out of bounds for axis {axis}")
