"""Steps that remove metadata, debug info among it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from ...ir import Attachments, Instruction, Metadata, Module
from .step import Edit, instructions_of

_VERSION = "Debug Info Version"
_DEBUG_LISTS = ("enums", "retained_types", "globals", "imports", "macros", "retained_nodes")


def attachments(module: Module) -> Iterator[Edit]:
    """Remove a node from a global or instruction, or a debug record."""
    for holder in _holders(module):
        yield from (partial(holder.__delitem__, kind) for kind in holder)
    for inst in instructions_of(module):
        yield from (partial(_drop_record, inst, index) for index in range(len(inst.debug_records)))


def named(module: Module) -> Iterator[Edit]:
    """Remove a node from named metadata, such as a module flag; and the name with the last."""
    for name, nodes in module.named_metadata.items():
        for index in range(len(nodes) or 1):
            is_version = name == "llvm.module.flags" and nodes and _VERSION in nodes[index].operands
            # Without that flag, reading would drop the debug info with a warning.
            if not (is_version and " !DI" in str(module)):
                yield partial(_drop_named, module, name, index)


def operands(module: Module) -> Iterator[Edit]:
    """Take an operand out of an attached node, or a list out of a unit or subprogram."""
    debug_nodes = list(module.named_metadata.get("llvm.dbg.cu", ()))
    for holder in _holders(module):
        for kind, node in holder.items():
            if isinstance(node.data, tuple):
                places = (index for index, each in enumerate(node.operands) if each != node)
                yield from (partial(_drop_operand, holder, kind, index) for index in places)
            elif node.is_distinct:
                debug_nodes.append(node)
    for node in debug_nodes:
        for field in _DEBUG_LISTS:
            if isinstance(getattr(node.data, field, None), Metadata):
                yield partial(node.update, **{field: None})


def _holders(module: Module) -> Iterator[Attachments]:
    yield from (each.metadata for each in module.globals)
    yield from (each.metadata for each in module.ifuncs)
    yield from (each.metadata for each in module.functions)
    yield from (each.metadata for each in instructions_of(module))


def _drop_record(inst: Instruction, index: int) -> None:
    records = inst.debug_records
    inst.debug_records = records[:index] + records[index + 1 :]


def _drop_named(module: Module, name: str, index: int) -> None:
    nodes = module.named_metadata[name]
    if len(nodes) > 1:
        module.named_metadata[name] = nodes[:index] + nodes[index + 1 :]
    else:
        del module.named_metadata[name]


def _drop_operand(holder: Attachments, kind: str, index: int) -> None:
    old = holder[kind]
    kept = [*old.operands[:index], *old.operands[index + 1 :]]
    new = old.module.add_metadata(kept, distinct=old.is_distinct)
    for place, operand in enumerate(kept):
        if operand == old:  # A loop's node refers to itself.
            new.operands[place] = new
    holder[kind] = new
