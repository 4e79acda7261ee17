"""The fields of `inst.data`, read from the handle."""

import pickle

import pytest

import llforge as ll
from llforge import i32, ptr
from llforge.data.instructions.base import INSTRUCTION_CLASSES
from llforge.ir.fields import Field
from tests.support.modules import refused, start
from tests.support.opcodes import one_of_each_opcode

FIELDS = {name for name, member in vars(ll.Instruction).items() if isinstance(member, Field)}
OTHER_TYPES = {
    "alloca": "allocated_type",
    "getelementptr": "source_type",
    **dict.fromkeys(["call", "invoke", "callbr"], "function_type"),
}
OF_THE_HANDLE = {"type", "attributes", "result_attributes", "arg_attributes"}


def check_fields(inst):
    data = inst.data
    wanted = {name: getattr(data, name) for name in {*type(data).__match_args__} - OF_THE_HANDLE}
    if inst.opcode in OTHER_TYPES:
        wanted[OTHER_TYPES[inst.opcode]] = data.type
    for name, value in wanted.items():
        assert (name, getattr(inst, name), type(getattr(inst, name))) == (name, value, type(value))
    return wanted.keys()


def test_each_opcode_has_its_fields_and_no_others():
    for inst in one_of_each_opcode():
        present = check_fields(inst) & FIELDS
        assert {name for name in FIELDS if hasattr(inst, name)} == present
        assert FIELDS.intersection(dir(inst)) == present


def test_each_field_belongs_to_some_opcode():
    known = {name for each in INSTRUCTION_CLASSES.values() for name in each.__match_args__}
    assert FIELDS - known == {*OTHER_TYPES.values()}


def test_members_of_the_handle_keep_their_meaning():
    (b,) = start()
    slot = b.alloca(i32)
    call = b.call(b.module.declare_function("g", ll.FunctionType(i32)), attributes=["cold"])
    assert (slot.type, b.gep(i32, slot, [1]).type, call.type) == (ptr, ptr, i32)
    assert isinstance(call.attributes, ll.Attributes)


def test_a_field_of_another_opcode_raises():
    b, x = start(i32, i32)
    inst = b.add(x, x)
    with pytest.raises(AttributeError, match="add has no field 'predicate'; it has lhs, rhs") as e:
        inst.predicate  # noqa: B018
    assert isinstance(pickle.loads(pickle.dumps(e.value)), ll.OperandError)
    with pytest.raises(AttributeError, match="llvmlite's parent is block"):
        inst.parent  # noqa: B018
    with pytest.raises(AttributeError, match="has no attribute 'predicat'"):
        inst.predicat  # noqa: B018


@pytest.mark.parametrize(
    ("name", "advice"),
    [("nsw", r"update\(nsw=...\)"), ("lhs", "set one of its operands"), ("align", "has no field")],
)
def test_assignment_raises(name, advice):
    b, x = start(i32, i32)
    inst = b.add(x, x)
    with refused(b.module, advice, AttributeError):
        setattr(inst, name, 1)


def test_fields_follow_edits():
    b, x = start(i32, i32)
    inst = b.icmp("eq", x, 1)
    inst.update(predicate="slt")
    inst.operands[1] = x
    assert (inst.predicate, inst.rhs) == (ll.IntPredicate.SLT, x)
    inst.erase()
    assert "predicate" not in dir(inst)
    for name in ("predicate", "rhs"):
        with pytest.raises(ll.StaleHandleError):
            getattr(inst, name)
