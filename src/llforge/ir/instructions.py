"""Handles to instructions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self, cast

from msgspec.structs import replace

from .. import _core, data
from ..data import DebugRecord, DILocation, Opcode
from ..errors import OperandError, StaleHandleError, suggestion
from .attributes import ON_RESULT, Attributes
from .fields import SETTINGS, Field
from .metadata import Attachments, Location
from .settings import Setting
from .transactions import Transaction
from .values import LiveOperand, Operand, Value, read_by_core

if TYPE_CHECKING:
    from .functions import Block, Function

__all__ = [
    "CallInstruction",
    "CatchSwitchInstruction",
    "IndirectBrInstruction",
    "Instruction",
    "LandingPadInstruction",
    "PhiInstruction",
    "SwitchInstruction",
]


class Instruction(Value):
    """An instruction.

    Each field of its `data` can also be read from the handle, as in `inst.predicate`, and raises
    `AttributeError` if the opcode has none such. `type`, `name`, `metadata` and a call's attributes
    keep their meaning as members of a handle. Flags and settings are changed by `update`.
    """

    __slots__ = ()
    kind = "instruction"

    # The fields that hold values.
    address: Field[LiveOperand] = Field()
    aggregate: Field[LiveOperand] = Field()
    condition: Field[LiveOperand | None] = Field()
    count: Field[LiveOperand | None] = Field()
    element: Field[LiveOperand] = Field()
    expected: Field[LiveOperand] = Field()
    if_false: Field[LiveOperand] = Field()
    if_true: Field[LiveOperand] = Field()
    index: Field[LiveOperand] = Field()
    lhs: Field[LiveOperand] = Field()
    operand: Field[LiveOperand] = Field()
    pad: Field[LiveOperand] = Field()
    parent: Field[LiveOperand | None] = Field()
    pointer: Field[LiveOperand] = Field()
    replacement: Field[LiveOperand] = Field()
    rhs: Field[LiveOperand] = Field()
    va_list: Field[LiveOperand] = Field()
    value: Field[LiveOperand | None] = Field()
    vector: Field[LiveOperand] = Field()

    # Those that hold blocks.
    default: Field[Block] = Field()
    normal: Field[Block] = Field()
    otherwise: Field[Block | None] = Field()
    target: Field[Block] = Field()
    unwind: Field[Block | None] = Field()

    # Those that hold lists.
    args: Field[tuple[LiveOperand, ...]] = Field()
    bundles: Field[tuple[tuple[str, tuple[LiveOperand, ...]], ...]] = Field()
    clauses: Field[tuple[LiveOperand, ...]] = Field()
    destinations: Field[tuple[Block, ...]] = Field()
    handlers: Field[tuple[Block, ...]] = Field()
    indices: Field[tuple[LiveOperand | int, ...]] = Field()
    indirect: Field[tuple[Block, ...]] = Field()
    mask: Field[tuple[int | None, ...]] = Field()

    # Flags and settings.
    address_space: Field[int] = Field()
    align: Field[int] = Field()
    calling_convention: Field[data.CallingConvention | int] = Field(is_keyword=True)
    cleanup: Field[bool] = Field()
    disjoint: Field[bool] = Field()
    exact: Field[bool] = Field()
    failure_ordering: Field[data.AtomicOrdering] = Field(is_keyword=True)
    fast_math: Field[tuple[data.FastMath, ...]] = Field()
    inalloca: Field[bool] = Field()
    inbounds: Field[bool] = Field()
    nneg: Field[bool] = Field()
    nsw: Field[bool] = Field()
    nusw: Field[bool] = Field()
    nuw: Field[bool] = Field()
    operation: Field[data.AtomicOperation] = Field(is_keyword=True)
    ordering: Field[data.AtomicOrdering | None] = Field(is_keyword=True)
    predicate: Field[data.IntPredicate | data.FloatPredicate] = Field(is_keyword=True)
    samesign: Field[bool] = Field()
    swifterror: Field[bool] = Field()
    sync_scope: Field[str] = Field()
    tail: Field[data.TailCall | None] = Field(is_keyword=True)
    volatile: Field[bool] = Field()
    weak: Field[bool] = Field()

    # The `type` of the data, where that is not the type of the result.
    allocated_type: Field[data.Type] = Field(type_of=data.Alloca)
    function_type: Field[data.FunctionType] = Field(type_of=data.CallBase)
    source_type: Field[data.Type] = Field(type_of=data.GetElementPtr)

    debug_records = Setting[tuple[DebugRecord, ...], Sequence[DebugRecord]](
        _core.get_debug_records,
        _core.set_debug_records,
        "The debug records that stand just before the instruction.",
    )

    @property
    def opcode(self) -> Opcode:
        """What kind of instruction this is."""
        return _core.opcode_of(self)

    @property
    def data(self) -> data.Instruction[LiveOperand]:
        """The instruction as a value for `match` and `Builder.emit`, without its metadata."""
        return _core.instruction_data(self)

    @property
    def block(self) -> Block:
        """The block that holds the instruction, which must not be detached."""
        block = _core.block_of(self)
        if block is None:
            raise StaleHandleError(f"this {self.opcode} is detached, so it is in no block")
        return block

    @property
    def function(self) -> Function:
        """The function that the instruction belongs to."""
        return _core.function_of(self)

    @property
    def next(self) -> Instruction | None:
        """The instruction after this one in its block."""
        return _core.neighbour(self, True)

    @property
    def previous(self) -> Instruction | None:
        """The instruction before this one in its block."""
        return _core.neighbour(self, False)

    @property
    def is_terminator(self) -> bool:
        """Whether it ends a block."""
        return _core.is_terminator(self)

    @property
    def is_detached(self) -> bool:
        """Whether it is in no block, after `clone` or `detach`."""
        return _core.block_of(self) is None

    @property
    def has_side_effects(self) -> bool:
        """Whether it may write memory, throw or never return."""
        return _core.has_side_effects(self)

    @property
    def metadata(self) -> Attachments:
        """The attached metadata, by kind."""
        return Attachments(self)

    @property
    def location(self) -> Location | None:
        """Where in the source it stems from, if that is known."""
        return _core.location_of(self)

    @location.setter
    def location(self, location: Location | DILocation[object] | None) -> None:
        _core.attach(self, "dbg", () if location is None else (location,))

    def update(self, **settings: object) -> None:
        """Change flags and settings in place, by their names in `data`: `update(nsw=True)`."""
        with Transaction(self.module):
            current = self.data
            known = SETTINGS.intersection(current.__struct_fields__)
            for name in settings.keys() - known:
                hint = suggestion(name, known) or f"; it has {', '.join(sorted(known)) or 'none'}"
                raise OperandError(f"{self.opcode} has no setting {name!r}{hint}")
            _core.update_instruction(self, replace(current, **settings))

    def erase(self) -> None:
        """Delete the instruction, which nothing may still use."""
        _core.erase_instruction(self)

    def clone(self) -> Self:
        """Return a detached copy, for `Builder.insert` to put into the same function."""
        return _core.clone_instruction(self)

    def detach(self) -> None:
        """Take the instruction out of its block. The module is invalid until it is put back."""
        _core.detach(self)

    def move_before(self, other: Instruction) -> None:
        """Move to just before another instruction of the same function."""
        _core.move_instruction(self, other, False)

    def move_after(self, other: Instruction) -> None:
        """Move to just after another instruction of the same function."""
        _core.move_instruction(self, other, True)

    def __dir__(self) -> list[str]:
        def is_present(name: str) -> bool:
            member = getattr(type(self), name, None)
            return not isinstance(member, Field) or (self.is_alive and hasattr(self, name))

        return list(filter(is_present, super().__dir__()))

    def _summary(self) -> str:
        return " ".join(str(self).split())


read_by_core(Instruction, "opcode", _core.opcode_of)


class CallInstruction(Instruction):
    """A `call`, `invoke` or `callbr`."""

    __slots__ = ()

    @property
    def callee(self) -> LiveOperand:
        """What is called: a `Function`, some other pointer, or inline assembly."""
        return _core.callee_of(self)

    @callee.setter
    def callee(self, callee: Operand) -> None:
        if callee is None:
            raise OperandError("a call needs a function or a pointer to one, not None")
        self.operands[-1] = callee

    @property
    def args(self) -> tuple[LiveOperand, ...]:  # type: ignore[override]
        """The arguments, which are also the first `operands`."""
        return _core.arguments_of(self)

    @property
    def attributes(self) -> Attributes:
        """The function attributes of this call alone."""
        return Attributes(self)

    @property
    def result_attributes(self) -> Attributes:
        """The attributes of the result."""
        return Attributes(self, ON_RESULT)

    @property
    def arg_attributes(self) -> tuple[Attributes, ...]:
        """The attributes of each argument."""
        return tuple(Attributes(self, index) for index in range(len(self.args)))


class PhiInstruction(Instruction):
    """A `phi`."""

    __slots__ = ()

    @property
    def incoming(self) -> tuple[tuple[LiveOperand, Block], ...]:
        """Each value, with the block from which it comes."""
        return tuple(cast("data.Phi[Any]", self.data).incoming)

    def add_incoming(self, value: Operand, block: Block) -> None:
        """Give the phi `value` when control comes from `block`."""
        _core.add_incoming(self, value, block)

    def set_incoming(self, block: Block, value: Operand) -> None:
        """Change the value that comes from `block`, in each entry that the phi has for it."""
        _core.set_incoming(self, block, value)

    def remove_incoming(self, block: Block) -> None:
        """Drop the values that come from `block`."""
        _core.remove_incoming(self, block)


class SwitchInstruction(Instruction):
    """A `switch`."""

    __slots__ = ()

    @property
    def cases(self) -> tuple[tuple[data.ConstantInt, Block], ...]:
        """Each value, with the block that it leads to."""
        return tuple(cast("data.Switch[Any]", self.data).cases)

    def add_case(self, value: Operand, block: Block) -> None:
        """Go to `block` for `value`. If the switch has branch weights, the new case's is 0."""
        _core.add_case(self, value, block)

    def remove_case(self, value: Operand) -> None:
        """Let `value` go to the default. The last case takes the place of its case.

        Its branch weight goes too, and so does its entry in each phi of the block that it led to.
        """
        _core.remove_case(self, value)


class IndirectBrInstruction(Instruction):
    """An `indirectbr`."""

    __slots__ = ()

    def add_destination(self, block: Block) -> None:
        """Allow a jump to `block`."""
        _core.add_destination(self, block)


class LandingPadInstruction(Instruction):
    """A `landingpad`."""

    __slots__ = ()

    def add_clause(self, clause: Operand | None) -> None:
        """Catch a type, or everything with None; an array of types is a filter."""
        _core.add_clause(self, clause)


class CatchSwitchInstruction(Instruction):
    """A `catchswitch`."""

    __slots__ = ()

    def add_handler(self, block: Block) -> None:
        """Offer exceptions to `block`, which starts with a `catchpad`."""
        _core.add_handler(self, block)
