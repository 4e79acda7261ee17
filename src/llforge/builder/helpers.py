"""Common jobs that take more than one instruction, or a global."""

from __future__ import annotations

from collections.abc import Iterable
from operator import index
from typing import SupportsIndex

from .. import _core
from ..data import ArrayType, FunctionType, IntType, Poison, Type, const, i8, ptr, void
from ..data.arguments import as_tuple
from ..data.constants import element_types
from ..errors import OperandError, describe
from ..ir import CallInstruction, GlobalVariable, Instruction, Operand
from .aggregates import Aggregates
from .arithmetic import Arithmetic
from .calls import Calls
from .control import Control
from .conversions import Conversions
from .position import type_of


class Helpers(Arithmetic, Conversions, Aggregates, Control, Calls):
    """The part of `Builder` that combines its other parts."""

    def global_string(self, text: str | bytes, *, name: str = ".str") -> GlobalVariable:
        """Add a private constant with `text`, in UTF-8 and ending in NUL, and give its address."""
        if not isinstance(text, str | bytes):
            raise OperandError(f"global_string needs str or bytes, not {describe(text)}")
        content = (text.encode(errors="surrogateescape") if isinstance(text, str) else text) + b"\0"
        with self._transaction():
            string = self.module.add_global(
                name, ArrayType(i8, len(content)), content, linkage="private", constant=True
            )
            string.unnamed_addr = True
            string.align = 1
        return string

    def malloc(self, type: Type, count: Operand = 1, *, name: str = "") -> CallInstruction:
        """Call C's `malloc` for `count` values of `type`; the count is unsigned."""
        with self._transaction():
            size_type, size = IntType(self._size_of(ptr) * 8), self._size_of(type)
            total: Operand
            if isinstance(count, SupportsIndex):
                total = const(size_type, size * index(count))
            else:
                total = self.mul(self.int_cast(count, size_type, signed=False), size)
            malloc = self.module.declare_function("malloc", FunctionType(ptr, [size_type]))
            return self.call(malloc, [total], name=name)

    def free(self, pointer: Operand) -> CallInstruction:
        """Call C's `free`."""
        with self._transaction():
            free = self.module.declare_function("free", FunctionType(void, [ptr]))
            return self.call(free, [pointer])

    def ptrdiff(self, type: Type, lhs: Operand, rhs: Operand, *, name: str = "") -> Instruction:
        """Count the values of `type` from `rhs` up to `lhs`, as subtracting pointers does in C."""
        with self._transaction():
            integer, size = IntType(self._size_of(type_of(lhs)) * 8), self._size_of(type)
            if not size:
                raise OperandError(f"ptrdiff cannot count values of {type}, which take no room")
            distance = self.sub(self.ptrtoint(lhs, integer), self.ptrtoint(rhs, integer))
            return self.sdiv(distance, size, exact=True, name=name)

    def ret_aggregate(self, values: Iterable[Operand]) -> Instruction:
        """Return a struct or array that is made of `values`."""
        type, members = self.function.function_type.result, as_tuple(values, "values")
        element_types(type, len(members))
        with self._transaction():
            aggregate: Operand = Poison(type)
            for place, member in enumerate(members):
                aggregate = self.insertvalue(aggregate, member, place)
            return self.ret(aggregate)

    def _size_of(self, type: Type) -> int:
        return _core.measure_type(self.module, type)[0]
