"""Handles to functions and their blocks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal, cast, overload

from .. import _core, data, hints
from ..data import CallingConvention, FunctionType, Opcode
from ..data.arguments import as_pairs
from ..data.calling_conventions import as_calling_convention
from ..errors import OperandError, OutOfRangeError
from .attributes import ON_RESULT, Attributes
from .globals import AnyConstant, GlobalObject
from .instructions import CallInstruction, Instruction, PhiInstruction
from .settings import Setting
from .transactions import Transaction
from .values import Argument, Operand, Value
from .views import Members, NamedView, View

__all__ = ["Block", "Function"]


def _is_block_of(function: Function, item: object) -> bool:
    return isinstance(item, Block) and item.function == function


def _is_in_function(function: Function, item: object) -> bool:
    return isinstance(item, Instruction) and not item.is_detached and item.function == function


def _is_in_block(block: Block, item: object) -> bool:
    return isinstance(item, Instruction) and _core.block_of(item) == block


_BLOCKS = Members("block", _core.list_blocks, _core.count_blocks, _core.pick_blocks, _is_block_of)
_FUNCTION_INSTRUCTIONS = Members(
    "instruction",
    _core.list_function_instructions,
    _core.count_function_instructions,
    _core.pick_function_instructions,
    _is_in_function,
)
_BLOCK_INSTRUCTIONS = Members(
    "instruction",
    _core.list_block_instructions,
    _core.count_block_instructions,
    _core.pick_block_instructions,
    _is_in_block,
)

# What LLVM works out from a body, and would go on believing after the body has changed.
_INFERRED_OF_FUNCTION = frozenset(
    {"memory", "nofree", "nosync", "nounwind", "norecurse", "noreturn", "willreturn"}
    | {"speculatable", "nocallback", "mustprogress"}
)
_INFERRED_OF_PARAMETER = frozenset(
    {"readnone", "readonly", "writeonly", "captures", "nofree", "returned", "initializes"}
)
_INFERRED_OF_RESULT = frozenset({"range", "nonnull", "noalias", "nofpclass"})


@hints.hinting(hints.BLOCK)
@hints.made_by("write function.append_block(name)")
class Block(Value):
    """A basic block: instructions that run in order, up to a terminator."""

    __slots__ = ()
    kind = "block"

    @property
    def function(self) -> Function:
        """The function that holds the block."""
        return _core.function_of(self)

    @property
    def instructions(self) -> View[Instruction]:
        """The block's instructions."""
        view: View[Instruction] = object.__new__(View)  # A walk makes many, and `__init__` is slow.
        view._parent, view._members = self, _BLOCK_INSTRUCTIONS
        return view

    @property
    def terminator(self) -> Instruction | None:
        """The instruction that ends the block, once there is one."""
        return _core.terminator(self)

    @property
    def successors(self) -> tuple[Block, ...]:
        """The blocks that control goes to, once for each edge."""
        return _core.successors(self)

    @property
    def predecessors(self) -> tuple[Block, ...]:
        """The blocks that control comes from, once for each edge."""
        return _core.predecessors(self)

    @property
    def next(self) -> Block | None:
        """The block after this one in its function."""
        return _core.neighbour(self, True)

    @property
    def previous(self) -> Block | None:
        """The block before this one in its function."""
        return _core.neighbour(self, False)

    def split(self, at: Instruction, name: str = "") -> Block:
        """Move `at` and all after it into a new block, branch to that, and return it."""
        return _core.split_block(self, at, name)

    def move_before(self, other: Block) -> None:
        """Move to just before another block of the same function."""
        _core.move_block(self, other, False)

    def move_after(self, other: Block) -> None:
        """Move to just after another block of the same function."""
        _core.move_block(self, other, True)

    def erase(self) -> None:
        """Delete the block, and its entries in phis. Nothing else may use it or its values."""
        _core.erase_block(self)

    def _summary(self) -> str:
        return f"{_core.print_reference(self)} in {_core.print_reference(self.function)}"


@hints.hinting(hints.FUNCTION)
@hints.made_by("write module.add_function(name, type)")
class Function(GlobalObject):
    """A function, which is a declaration until it has a block."""

    __slots__ = ()
    kind = "function"

    calling_convention = Setting[CallingConvention | int, str | int](
        _core.get_calling_convention,
        _core.set_calling_convention,
        "How it is called. Calls that are built afterwards follow it.",
        as_calling_convention,
    )
    gc = Setting[str, str](
        _core.get_gc, _core.set_gc, "The name of its garbage-collection strategy, or empty."
    )
    personality = Setting[AnyConstant | None, Operand | None](
        _core.get_personality, _core.set_personality, "What handles its exceptions."
    )
    prefix = Setting[AnyConstant | None, Operand | None](
        _core.get_prefix, _core.set_prefix, "Data that lies just before its entry."
    )
    prologue = Setting[AnyConstant | None, Operand | None](
        _core.get_prologue, _core.set_prologue, "Data that is run as its first code."
    )

    @property
    def function_type(self) -> FunctionType:
        """Its signature."""
        return cast(FunctionType, self.value_type)

    @property
    def args(self) -> tuple[Argument, ...]:
        """Its parameters."""
        return _core.parameters(self)

    @property
    def result_attributes(self) -> Attributes:
        """The attributes of its result."""
        return Attributes(self, ON_RESULT)

    @property
    def blocks(self) -> NamedView[Block]:
        """Its blocks, of which the first is the entry."""
        return NamedView(self, _BLOCKS, _core.find_local, Block)

    @property
    def entry(self) -> Block:
        """The block in which it starts. A declaration has none, and raises `OperandError`."""
        try:
            entry: Block = _core.pick_blocks(self, 0)
        except OutOfRangeError:
            reason = f"{_core.print_reference(self)} is a declaration, so it has no entry block"
            raise OperandError(reason) from None
        return entry

    @property
    def instructions(self) -> NamedView[Instruction]:
        """The instructions of all its blocks."""
        return NamedView(self, _FUNCTION_INSTRUCTIONS, _core.find_local, Instruction)

    @overload
    def find(self, *opcodes: Literal["call", "invoke", "callbr"]) -> View[CallInstruction]: ...
    @overload
    def find(self, *opcodes: Literal["phi"]) -> View[PhiInstruction]: ...
    @overload
    def find(self, *opcodes: str) -> View[Instruction]: ...
    def find(self, *opcodes: str) -> View[Instruction]:
        """Return the instructions with any of these opcodes, as a view like `instructions`."""
        wanted = [Opcode(opcode) for opcode in opcodes]
        members = Members(
            "instruction",
            lambda function: _core.list_found(function, wanted),
            lambda function: _core.count_found(function, wanted),
            lambda function, index: _core.pick_found(function, wanted, index),
            lambda function, item: _is_in_function(function, item) and item.opcode in wanted,
        )
        return View(self, members)

    def append_block(self, name: str = "") -> Block:
        """Add an empty block at the end."""
        return _core.add_block(self, name, None)

    def insert_block(self, before: Block, name: str = "") -> Block:
        """Add an empty block before another."""
        return _core.add_block(self, name, before)

    def create_instruction(self, instruction: data.Instruction[object]) -> Instruction:
        """Make a detached instruction of this function from data, for `Builder.insert`."""
        plain = instruction.expand() if isinstance(instruction, data.Shorthand) else instruction
        return _core.create_instruction(self, plain)

    def clone(self, name: str, bind: Mapping[Argument, Operand] | None = None) -> Function:
        """Add a copy to the module. Arguments in `bind` become constants, and leave its signature.

        Recursive calls in the copy still go to this function. The copy gets its own copies of the
        tables that its computed gotos read; where that cannot be done, this raises `OperandError`.
        """
        return _core.clone_function(self, name, as_pairs(bind or {}, "bind"))

    def delete_body(self) -> None:
        """Make this an external declaration."""
        _core.delete_body(self)

    def verify(self) -> None:
        """Raise `VerifyError` unless this function is valid."""
        _core.verify_function(self)

    def _repr_svg_(self) -> str | None:
        from ..analysis import control_flow  # A later layer, needed only in a notebook.

        has_body = self.is_alive and not self.is_declaration
        return control_flow(self)._repr_svg_() if has_body else None

    def drop_inferred_attributes(self) -> None:
        """Forget what LLVM has worked out about this function, its calls and all that call it.

        Call this after giving a function new effects, such as a counter: while it is still marked
        `memory(none)`, the optimiser removes them.
        """
        pending: list[Value] = [self]
        seen = set(pending)
        with Transaction(self.module):
            while pending:
                callee = pending.pop()
                if isinstance(callee, Function):
                    _drop_inferred(callee, [arg.attributes for arg in callee.args])
                for user in callee.users:
                    if isinstance(user, CallInstruction):
                        _drop_inferred(user, user.arg_attributes)
                    affected = user.function if isinstance(user, Instruction) else user
                    if affected not in seen:
                        seen.add(affected)
                        pending.append(affected)


def _drop_inferred(holder: Function | CallInstruction, parameters: Sequence[Attributes]) -> None:
    if isinstance(holder, CallInstruction) and getattr(holder.callee, "name", "").startswith(
        "llvm."
    ):
        return
    places = [
        (holder.attributes, _INFERRED_OF_FUNCTION),
        (holder.result_attributes, _INFERRED_OF_RESULT),
    ]
    for attributes, names in places + [(each, _INFERRED_OF_PARAMETER) for each in parameters]:
        for attribute in attributes:
            if attribute.name in names:
                attributes.discard(attribute)
