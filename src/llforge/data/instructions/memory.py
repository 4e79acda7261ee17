"""Memory access and addressing."""

from __future__ import annotations

from collections.abc import Sequence

from ..arguments import as_tuple
from ..enums import AtomicOperation, AtomicOrdering, Opcode
from ..types import Type
from .base import Instruction, V

__all__ = ["Alloca", "AtomicRMW", "CmpXchg", "Fence", "GetElementPtr", "Load", "Store"]


class Alloca(Instruction[V], frozen=True):
    """Room on the stack for one `type`, or for `count` of them."""

    opcode = Opcode.ALLOCA
    _operand_fields = ("count",)

    type: Type
    count: V | None = None
    align: int | None = None
    address_space: int | None = None
    inalloca: bool = False
    swifterror: bool = False


class Load(Instruction[V], frozen=True):
    """A read, which is atomic if it has an `ordering`."""

    opcode = Opcode.LOAD
    _operand_fields = ("pointer",)

    type: Type
    pointer: V
    volatile: bool = False
    align: int | None = None
    ordering: AtomicOrdering | str | None = None
    sync_scope: str = ""

    def _normalise(self) -> None:
        self._convert("ordering", AtomicOrdering)


class Store(Instruction[V], frozen=True):
    """A write, which is atomic if it has an `ordering`."""

    opcode = Opcode.STORE
    _operand_fields = ("value", "pointer")

    value: V
    pointer: V
    volatile: bool = False
    align: int | None = None
    ordering: AtomicOrdering | str | None = None
    sync_scope: str = ""

    def _normalise(self) -> None:
        self._convert("ordering", AtomicOrdering)


class Fence(Instruction[V], frozen=True):
    """A barrier between atomic accesses."""

    opcode = Opcode.FENCE

    ordering: AtomicOrdering | str = AtomicOrdering.SEQ_CST
    sync_scope: str = ""

    def _normalise(self) -> None:
        self._convert("ordering", AtomicOrdering)


class CmpXchg(Instruction[V], frozen=True):
    """An atomic compare and exchange, which gives the old value and whether it was replaced."""

    opcode = Opcode.CMPXCHG
    _operand_fields = ("pointer", "expected", "replacement")

    pointer: V
    expected: V
    replacement: V
    ordering: AtomicOrdering | str = AtomicOrdering.SEQ_CST
    failure_ordering: AtomicOrdering | str | None = None
    weak: bool = False
    volatile: bool = False
    align: int | None = None
    sync_scope: str = ""

    def _normalise(self) -> None:
        self._convert("ordering", AtomicOrdering)
        self._convert("failure_ordering", AtomicOrdering)


class AtomicRMW(Instruction[V], frozen=True):
    """An atomic change of memory, which gives the old value."""

    opcode = Opcode.ATOMICRMW
    _operand_fields = ("pointer", "value")

    operation: AtomicOperation | str
    pointer: V
    value: V
    ordering: AtomicOrdering | str = AtomicOrdering.SEQ_CST
    volatile: bool = False
    align: int | None = None
    sync_scope: str = ""

    def _normalise(self) -> None:
        self._convert("operation", AtomicOperation)
        self._convert("ordering", AtomicOrdering)


class GetElementPtr(Instruction[V], frozen=True):
    """An address within the `type` at `pointer`. `inbounds` implies `nusw`."""

    opcode = Opcode.GETELEMENTPTR
    _operand_fields = ("pointer", "indices")

    type: Type
    pointer: V
    indices: Sequence[V]
    inbounds: bool = False
    nusw: bool = False
    nuw: bool = False

    def _normalise(self) -> None:
        self._convert("indices", as_tuple)
