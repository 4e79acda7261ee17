"""Handles to instructions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self, cast

from msgspec.structs import replace

from .. import _core, data
from ..data import DebugRecord, DILocation, Opcode
from ..errors import OperandError, StaleHandleError, suggestion
from .attributes import ON_RESULT, Attributes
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

_SETTINGS = frozenset(
    "nsw nuw exact disjoint nneg samesign inbounds nusw fast_math predicate operation volatile "  # noqa: SIM905
    "align ordering failure_ordering sync_scope weak inalloca swifterror tail calling_convention "
    "cleanup".split()
)


class Instruction(Value):
    """An instruction. Its flags and settings are read from `data`, and changed by `update`."""

    __slots__ = ()
    kind = "instruction"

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
            known = _SETTINGS.intersection(current.__struct_fields__)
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
    def args(self) -> tuple[LiveOperand, ...]:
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
        """Go to `block` for `value`."""
        _core.add_case(self, value, block)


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
