"""One function as data, which outlasts the pass that changes it."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache
from itertools import count
from typing import Any, NamedTuple

from ... import data, ir
from ...data import Global, Local, Phi, Type, void
from ...data.types import spell_name
from ...errors import CompileError
from ...target import DataLayout, Target

# These kinds say nothing of what the code computes.
_INERT_METADATA = frozenset(
    {"dbg", "DIAssignID", "prof", "unpredictable", "llvm.loop", "annotation", "nosanitize"}
    | {"pcsections", "section_prefix", "type", "kcfi_type", "func_sanitize"}
)

Name = str | int


class Snapshot(NamedTuple):
    """A function's reachable blocks, and what else decides their meaning."""

    function: data.Function
    types: dict[Name, Type]
    """Those of its parameters and instructions."""
    callees: dict[Name, data.Function]
    """The functions that it mentions, without their bodies."""
    is_big_endian: bool

    @property
    def params(self) -> list[data.Parameter]:
        """The function's parameters."""
        return parameters_of(self.function)

    @property
    def parameter_names(self) -> list[str]:
        """Each parameter as the text writes it."""
        return [f"%{spell_name(param.name)}" for param in self.params]


def parameters_of(function: data.Function) -> list[data.Parameter]:
    """Return the parameters, which the data has made of any bare types."""
    return [param for param in function.params if isinstance(param, data.Parameter)]


def take_snapshot(function: ir.Function) -> Snapshot:
    """Copy a valid function, in a time that does not depend on the size of its module."""
    bodies = {block: list(block.instructions) for block in function.blocks}
    reachable, unnamed = _reachable_from(function.blocks[0]), count()
    references: dict[ir.Value, Any] = {}
    types: dict[Name, Type] = {}
    callees: dict[Name, data.Function] = {}
    for value in [*function.args, *(v for block, body in bodies.items() for v in (block, *body))]:
        if (type := value.type) != void:
            references[value] = reference = Local(value.name or next(unnamed))
            types[reference.name] = type

    def refer(operand: Any) -> Any:
        if not isinstance(operand, ir.Value):
            return operand
        if operand not in references:
            is_named = isinstance(operand, ir.GlobalValue) and operand.name
            references[operand] = Global(operand.name) if is_named else operand
            if isinstance(operand, ir.Function):
                callees[operand.name] = _declaration(operand, [arg.name for arg in operand.args])
        return references[operand]

    def copy(instruction: ir.Instruction) -> data.Instruction[Any]:
        plain: data.Instruction[Any] = instruction.data
        if isinstance(plain, Phi):
            edges = [edge for edge in plain.incoming if edge[1] in reachable]
            plain = plain.replace(incoming=edges)
        name = references[instruction].name if instruction in references else ""
        return plain.map_operands(refer).replace(name=name, metadata=_metadata_of(instruction))

    blocks = [
        data.Block(references[block].name, [*map(copy, body)])
        for block, body in bodies.items()
        if block in reachable
    ]
    whole = _declaration(function, [references[arg].name for arg in function.args]).replace(
        blocks=blocks, metadata=_metadata_of(function), prologue=refer(function.prologue)
    )
    module = function.module
    return Snapshot(whole, types, callees, _is_big_endian(module.data_layout, module.triple))


def _reachable_from(entry: ir.Block) -> set[ir.Block]:
    reached, pending = {entry}, [entry]
    while pending:
        new = set(pending.pop().successors) - reached
        reached |= new
        pending += new
    return reached


def _declaration(function: ir.Function, names: list[Name]) -> data.Function:
    signature = function.function_type
    return data.Function(
        function.name,
        signature.result,
        [
            data.Parameter(arg.type, name, tuple(arg.attributes))
            for arg, name in zip(function.args, names, strict=True)
        ],
        vararg=signature.vararg,
        result_attributes=tuple(function.result_attributes),
        calling_convention=function.calling_convention,
        attributes=tuple(function.attributes),
    )


def _metadata_of(holder: ir.Function | ir.Instruction) -> tuple[tuple[str, Any], ...]:
    pairs = holder.metadata.pairs()
    return tuple((kind, node.data) for kind, node in pairs if kind not in _INERT_METADATA)


@lru_cache(maxsize=16)
def _is_big_endian(layout: str, triple: str) -> bool:
    """A module with no layout gets that of its triple as soon as it is optimised or compiled."""
    if triple and not layout:
        with suppress(CompileError):
            return Target(triple).layout.is_big_endian
    return DataLayout(layout).is_big_endian
