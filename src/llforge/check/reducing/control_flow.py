"""Steps that remove blocks and edges."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from ... import data as d
from ...builder import Builder
from ...ir import Block, Function, Instruction, Module, PhiInstruction, SwitchInstruction
from ...transform import merge_into_predecessor, remove_unreachable_blocks
from .step import Edit, forget_address, replace_by_zero, zero


def _blocks_of(module: Module) -> Iterator[Block]:
    for function in module.functions:
        yield from function.blocks


@contextmanager
def dropping_unreachable(module: Module) -> Iterator[None]:
    """Remove the blocks that edits cut off, unless the test seems to need unreachable code."""
    functions = [each for each in module.functions if each.blocks and not _unreachable(each)]
    yield
    for function in functions:
        remove_unreachable_blocks(function)


def unreachable(module: Module) -> Iterator[Edit]:
    """Erase a block that control cannot reach."""
    return (partial(_erase, block) for each in module.functions for block in _unreachable(each))


def blocks(module: Module) -> Iterator[Edit]:
    """Take away all edges to a block."""
    return (partial(_cut_off, each) for each in _blocks_of(module) if each.previous)


def branches(module: Module, *, choice: int) -> Iterator[Edit]:
    """Make a block go on to one of its successors, always."""
    for block in _blocks_of(module):
        if len(set(targets := block.successors)) > 1 or (len(targets) > 1 and choice == 0):
            yield partial(keep_edges, block, [targets[choice]])


def cases(module: Module) -> Iterator[Edit]:
    """Remove one case of a switch."""
    for block in _blocks_of(module):
        if isinstance(block.terminator, SwitchInstruction):
            for value, _ in block.terminator.cases:
                yield partial(_drop_case, block, value)


def exits(module: Module) -> Iterator[Edit]:
    """Make a block return, in place of going on."""
    for block in _blocks_of(module):
        assert block.terminator
        if block.terminator.opcode not in (d.Opcode.RET, d.Opcode.UNREACHABLE):
            yield partial(keep_edges, block, ())


def merges(module: Module) -> Iterator[Edit]:
    """Join a block to the one before it, or skip it if it only jumps."""
    for block in _blocks_of(module):
        if _is_continuation(block) or (block.predecessors and _only_jumps(block)):
            yield partial(_merge, block)


def _unreachable(function: Function) -> list[Block]:
    pending = function.blocks[:1]
    reached = set(pending)
    while pending:
        found = set(pending.pop().successors) - reached
        reached |= found
        pending += found
    return [block for block in function.blocks if block not in reached]


def _erase(block: Block) -> None:
    _cut_off(block)
    keep_edges(block, ())
    for inst in block.instructions:
        replace_by_zero(inst)
    forget_address(block)
    block.erase()


def _phis(block: Block) -> Iterator[PhiInstruction]:
    inst: Instruction | None = block.instructions[0]
    while isinstance(inst, PhiInstruction):
        yield inst
        inst = inst.next


def _is_continuation(block: Block) -> bool:
    sources = block.predecessors
    return len(sources) == 1 and sources[0] != block and len(sources[0].successors) == 1


def _only_jumps(block: Block) -> bool:
    first = block.instructions[0]
    return first.opcode == d.Opcode.BR and len(first.operands) == 1 and first.operands[0] != block


def _merge(block: Block) -> None:
    if _is_continuation(block):
        merge_into_predecessor(block)
    elif _only_jumps(block):
        (target,), sources = block.successors, block.predecessors
        phis = list(_phis(target))
        if phis and not set(sources).isdisjoint(target.predecessors):
            return
        for phi in phis:
            value = next(value for value, source in phi.incoming if source == block)
            for source in sources:
                phi.add_incoming(value, source)
        for user, index in block.uses:
            user.operands[index] = target
        block.erase()


def _cut_off(block: Block) -> None:
    for source in dict.fromkeys(block.predecessors):
        keep_edges(source, [each for each in source.successors if each != block])


def keep_edges(block: Block, kept: Collection[Block]) -> None:
    """Have the block go on only to `kept`, or return if that is none of its successors."""
    assert block.terminator
    old = block.terminator.data
    targets = [each for each in block.successors if each in kept]
    new: list[d.Instruction[Any]]
    if isinstance(old, d.Invoke) and targets == [old.normal]:
        fields = set(d.Call.__struct_fields__).intersection(old.__struct_fields__)
        new = [d.Call(**{name: getattr(old, name) for name in fields}), d.Br(old.normal)]
    elif not targets or isinstance(old, d.Invoke | d.CatchSwitch):
        result = block.function.function_type.result
        new = [d.Ret(None if result == d.void else zero(result))]
    elif isinstance(old, d.Switch) and len(set(targets)) > 1:
        cases = [case for case in old.cases if case[1] in kept]
        new = [old.replace(default=targets[0], cases=cases)]
    elif isinstance(old, d.IndirectBr) and len(set(targets)) > 1:
        new = [old.replace(destinations=targets)]
    else:
        new = [d.Br(targets[0])]
    _end_with(block, new)


def _drop_case(block: Block, value: d.ConstantInt) -> None:
    assert block.terminator
    old = block.terminator.data
    assert isinstance(old, d.Switch)
    _end_with(block, [old.replace(cases=[case for case in old.cases if case[0] != value])])


def _end_with(block: Block, instructions: list[d.Instruction[Any]]) -> None:
    """Replace the terminator, and give each phi one value for each edge that is left."""
    old, targets = block.terminator, dict.fromkeys(block.successors)
    assert old
    builder = Builder.before(old)
    if len(instructions) > 1:
        call = builder.emit(instructions[0])
        if call.type != d.void:
            old.replace_all_uses_with(call)
    replace_by_zero(old)
    location = old.location
    old.erase()
    builder = Builder(block)
    builder.location = location
    builder.emit(instructions[-1])
    for target in targets:
        edges = block.successors.count(target)
        for phi in list(_phis(target)):
            values = [value for value, source in phi.incoming if source == block]
            if len(values) != edges:
                phi.remove_incoming(block)
                for _ in range(edges):
                    phi.add_incoming(values[0], block)
