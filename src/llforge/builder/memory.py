"""Memory access and addressing."""

from __future__ import annotations

from collections.abc import Iterable

from .. import _core
from ..data import AtomicOrdering, StructType, Type, const, i32
from ..data.arguments import as_tuple
from ..errors import OperandError
from ..ir import Instruction, Operand
from .position import Positioned


class Memory(Positioned):
    """The part of `Builder` for memory access and addressing."""

    def alloca(
        self,
        type: Type,
        count: Operand | None = None,
        *,
        align: int | None = None,
        address_space: int | None = None,
        inalloca: bool = False,
        swifterror: bool = False,
        name: str = "",
    ) -> Instruction:
        """Make room on the stack, until the function returns, for one `type` or `count` of them."""
        return _core.build_alloca(
            self._cursor, type, count, align, address_space, inalloca, swifterror, name
        )

    def load(
        self,
        type: Type,
        pointer: Operand,
        *,
        volatile: bool = False,
        align: int | None = None,
        ordering: str | None = None,
        sync_scope: str = "",
        name: str = "",
    ) -> Instruction:
        """Read a `type` from memory; atomically, if given an `AtomicOrdering`."""
        return _core.build_load(
            self._cursor, type, pointer, volatile, align, ordering, sync_scope, name
        )

    def store(
        self,
        value: Operand,
        pointer: Operand,
        *,
        volatile: bool = False,
        align: int | None = None,
        ordering: str | None = None,
        sync_scope: str = "",
        name: str = "",
    ) -> Instruction:
        """Write `value` to memory; atomically, if given an `AtomicOrdering`."""
        return _core.build_store(
            self._cursor, value, pointer, volatile, align, ordering, sync_scope, name
        )

    def fence(
        self, ordering: str = AtomicOrdering.SEQ_CST, *, sync_scope: str = "", name: str = ""
    ) -> Instruction:
        """Order the atomic accesses on either side."""
        return _core.build_fence(self._cursor, ordering, sync_scope, name)

    def cmpxchg(
        self,
        pointer: Operand,
        expected: Operand,
        replacement: Operand,
        ordering: str = AtomicOrdering.SEQ_CST,
        failure_ordering: str | None = None,
        *,
        weak: bool = False,
        volatile: bool = False,
        align: int | None = None,
        sync_scope: str = "",
        name: str = "",
    ) -> Instruction:
        """Replace `expected` atomically. Gives a struct of the old value and whether it did."""
        return _core.build_cmpxchg(
            self._cursor,
            pointer,
            expected,
            replacement,
            ordering,
            failure_ordering,
            weak,
            volatile,
            align,
            sync_scope,
            name,
        )

    def atomicrmw(
        self,
        operation: str,
        pointer: Operand,
        value: Operand,
        ordering: str = AtomicOrdering.SEQ_CST,
        *,
        volatile: bool = False,
        align: int | None = None,
        sync_scope: str = "",
        name: str = "",
    ) -> Instruction:
        """Apply an `AtomicOperation` to memory, and give the old value."""
        return _core.build_atomicrmw(
            self._cursor, operation, pointer, value, ordering, volatile, align, sync_scope, name
        )

    def gep(
        self,
        type: Type,
        pointer: Operand,
        indices: Iterable[Operand],
        *,
        inbounds: bool = False,
        nusw: bool = False,
        nuw: bool = False,
        name: str = "",
    ) -> Instruction:
        """Compute an address: the first index counts whole `type`s, and the others go into one."""
        return _core.build_getelementptr(
            self._cursor, type, pointer, as_tuple(indices, "indices"), inbounds, nusw, nuw, name
        )

    def struct_gep(
        self, type: Type, pointer: Operand, field: int, *, name: str = ""
    ) -> Instruction:
        """Compute the address of a field of the struct at `pointer`."""
        if not isinstance(type, StructType):
            raise OperandError(f"struct_gep needs a struct type, not {type}")
        return self.gep(type, pointer, (const(i32, 0), field), inbounds=True, nuw=True, name=name)
