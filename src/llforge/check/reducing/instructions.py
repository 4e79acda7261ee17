"""Steps that remove instructions, and make their operands plainer."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from ... import data as d
from ...builder import Builder
from ...ir import Argument, CallInstruction, Instruction, Module, PhiInstruction, Value
from ...transform import promote
from .step import Edit, instructions_of, replace_by_zero, zero

_PADS = (d.Opcode.LANDINGPAD, d.Opcode.CATCHPAD, d.Opcode.CLEANUPPAD)


def is_removable(inst: Instruction) -> bool:
    """Whether the instruction's block can do without it, and its users can take another value."""
    if inst.is_terminator or (inst.opcode in _PADS and inst.block.predecessors):
        return False
    return not (inst.uses and isinstance(inst.type, d.SpecialType))


def erasures(module: Module) -> Iterator[Edit]:
    """Erase an instruction, and put zero in its place."""
    return (partial(_erase, inst) for inst in instructions_of(module) if is_removable(inst))


def bypasses(module: Module, *, choice: int) -> Iterator[Edit]:
    """Put an operand in the place of an instruction: the first or last that has its type."""
    for inst in instructions_of(module):
        if is_removable(inst) and inst.uses and len(_stand_ins(inst)) > abs(choice):
            yield partial(_bypass, inst, choice)


def promotions(module: Module) -> Iterator[Edit]:
    """Keep in registers what one `alloca` holds."""
    for function in module.functions:
        yield from (partial(promote, [slot]) for slot in function.find("alloca") if slot.uses)


def constant_operands(module: Module, *, number: int) -> Iterator[Edit]:
    """Make an operand 0, or else 1."""
    for inst in instructions_of(module):
        for index, operand in enumerate(_free_operands(inst)):
            type = operand.type
            if isinstance(operand, d.InlineAsm) or isinstance(type, d.SpecialType):
                continue
            if _is_zero(operand) or (number and not isinstance(type, d.IntType | d.FloatType)):
                continue
            if operand != (plain := d.const(type, 1) if number else zero(type)):
                yield partial(inst.operands.__setitem__, index, plain)


def shared_arguments(module: Module) -> Iterator[Edit]:
    """Use an earlier argument of the same type in an argument's place."""
    for function in module.functions:
        firsts: dict[d.Type, Argument] = {}
        for argument in function.args:
            if (first := firsts.setdefault(argument.type, argument)) != argument and argument.uses:
                yield partial(argument.replace_all_uses_with, first)


def call_extras(module: Module) -> Iterator[Edit]:
    """Take an operand bundle or a variadic argument from a call."""
    for function in module.functions:
        for call in function.find("call"):
            data, holder = call.data, [call]
            assert isinstance(data, d.Call)
            assert data.type
            for index in range(len(data.type.params), len(data.args)):
                yield partial(_drop_from_call, holder, ("args", "arg_attributes"), index)
            for index in range(len(data.bundles)):
                yield partial(_drop_from_call, holder, ("bundles",), index)


def _erase(inst: Instruction) -> None:
    replace_by_zero(inst)
    inst.erase()


def _stand_ins(inst: Instruction) -> list[Value | d.Constant]:
    is_phi = isinstance(inst, PhiInstruction)
    operands = inst.args if isinstance(inst, CallInstruction) else inst.operands
    return [
        each
        for each in dict.fromkeys(operands)
        if isinstance(each, Value | d.Constant) and each != inst and each.type == inst.type
        if is_phi or isinstance(each, Value)
    ]


def _bypass(inst: Instruction, choice: int) -> None:
    if stand_ins := _stand_ins(inst):
        inst.replace_all_uses_with(stand_ins[choice])
        inst.erase()


def _free_operands(inst: Instruction) -> list[Value | d.Constant | d.InlineAsm | d.MetadataValue]:
    """The operands up to a callee, which stays since a call of null reads badly."""
    return list(inst.args if isinstance(inst, CallInstruction) else inst.operands)


def _is_zero(operand: object) -> bool:
    match operand:
        case d.Null() | d.ConstantInt(value=0) | d.ConstantFloat(bits=0):
            return True
    return False


def _drop_from_call(holder: list[CallInstruction], fields: tuple[str, ...], index: int) -> None:
    """Build the call anew, and leave the new one in `holder` for the next edit."""
    old = holder[0]
    lists = {field: getattr(old.data, field) for field in fields}
    shorter = {field: items[:index] + items[index + 1 :] for field, items in lists.items()}
    new, name = Builder.before(old).emit(old.data.replace(**shorter, name="")), old.name
    assert isinstance(new, CallInstruction)
    new.metadata.update(old.metadata)
    if old.type != d.void:
        old.replace_all_uses_with(new)
    old.erase()
    holder[0], new.name = new, name
