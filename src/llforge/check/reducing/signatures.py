"""Steps that change what a function takes and returns."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from ... import data as d
from ...codec import from_data, to_data
from ...ir import CallInstruction, Function, Instruction, Module
from ...transform import add_parameter, remove_parameter, remove_unreachable_blocks
from .control_flow import keep_edges
from .instructions import is_removable
from .step import Edit, drop_lifetime_markers, instructions_of, replace_by_zero, zero


def new_parameters(module: Module) -> Iterator[Edit]:
    """Put a new parameter in an instruction's place. Passes cannot see through it, unlike zero."""
    for inst in instructions_of(module):
        # A recursive call would be built anew, and stay.
        is_recursion = isinstance(inst, CallInstruction) and inst.callee == inst.function
        if is_removable(inst) and inst.uses and not is_recursion:
            yield partial(_make_parameter, inst)


def parameters(module: Module) -> Iterator[Edit]:
    """Remove a parameter, and put zero in its place."""
    for function in module.functions:
        if function.name and not function.name.startswith("llvm."):
            for index in range(len(function.args)):
                yield partial(_drop_parameter, module, function.name, index)


def early_returns(module: Module) -> Iterator[Edit]:
    """Return an instruction's value right after it, which keeps passes from dropping it."""
    for index, function in enumerate(module.functions):
        for block in () if function.uses else reversed(function.blocks):
            # The earliest is tried first, as that leaves least.
            for inst in reversed(block.instructions[: -1 if block.successors else -2]):
                if not isinstance(inst.type, d.SpecialType):
                    yield partial(_return_early, index, inst)


def void_results(module: Module) -> Iterator[Edit]:
    """Make a function return nothing."""
    for index, function in enumerate(module.functions):
        if function.blocks and function.function_type.result != d.void and not function.uses:
            yield partial(_with_result, module, index, d.void)


def _make_parameter(inst: Instruction) -> None:
    function: Function = add_parameter(inst.function, inst.type, zero(inst.type))
    argument, name = function.args[-1], inst.name
    drop_lifetime_markers(inst)
    inst.replace_all_uses_with(argument)
    inst.erase()
    argument.name = name


def _drop_parameter(module: Module, name: str, index: int) -> None:
    argument = module.functions[name].args[index]
    replace_by_zero(argument)
    remove_parameter(argument)


def _return_early(index: int, inst: Instruction) -> Module:
    function, block = inst.function, inst.block
    keep_edges(block, ())
    while (later := inst.next) and not later.is_terminator:
        replace_by_zero(later)
        later.erase()
    remove_unreachable_blocks(function)
    return _with_result(inst.module, index, inst.type, function.blocks.index(block))


def _with_result(module: Module, index: int, type: d.Type, source: int | None = None) -> Module:
    """Return zero of another type, but from the block at `source` its last value.

    A live function cannot change its result type, so this goes through data.
    """

    def returning(block: d.Block, value: object) -> d.Block:
        return block.map_instructions(
            lambda inst: inst.replace(value=value) if isinstance(inst, d.Ret) else None
        )

    data = to_data(module)
    functions = list(data.functions)
    blocks = [
        returning(each, None if type == d.void else zero(type)) for each in functions[index].blocks
    ]
    if source is not None:
        last = [each for each in blocks[source].instructions if isinstance(each, d.Instruction)][-2]
        blocks[source] = returning(blocks[source], d.Local(last.name))
    functions[index] = functions[index].replace(result=type, result_attributes=(), blocks=blocks)
    return from_data(data.replace(functions=functions))
