"""None is the null pointer wherever a pointer is wanted, and is refused for any other type."""

import pytest

import llforge as ll
from llforge import data, i1, i32, ptr, void
from tests.support.modules import refused, start

PRELUDE = "declare void @take(ptr)\ndeclare void @count(i32)\ndeclare void @many(i32, ...)"


def edited(instruction, index, value):
    instruction.operands[index] = value


def callee(b, name):
    return b.module.functions[name]


@pytest.mark.parametrize(
    "build",
    [
        lambda b, p, c, null: b.call(callee(b, "take"), [null]),
        lambda b, p, c, null: b.call(callee(b, "many"), [1, null]),
        lambda b, p, c, null: b.invoke(callee(b, "take"), [null], b.block, b.block),
        lambda b, p, c, null: b.emit(data.Call(callee(b, "take"), [null])),
        lambda b, p, c, null: b.intrinsic("objectsize", [null, False, False, False], result=i32),
        lambda b, p, c, null: b.icmp("eq", p, null),
        lambda b, p, c, null: b.icmp("eq", null, p),
        lambda b, p, c, null: b.select(c, null, p),
        lambda b, p, c, null: b.select(c, p, null),
        lambda b, p, c, null: b.phi(ptr, [(null, b.block)]),
        lambda b, p, c, null: b.phi(ptr).add_incoming(null, b.block),
        lambda b, p, c, null: b.store(null, p),
        lambda b, p, c, null: b.store(null, b.variable(ptr)),
        lambda b, p, c, null: b.cmpxchg(p, null, p, "monotonic", "monotonic"),
        lambda b, p, c, null: b.cmpxchg(p, p, null, "monotonic", "monotonic"),
        lambda b, p, c, null: b.atomicrmw("xchg", p, null, "monotonic"),
        lambda b, p, c, null: b.insertvalue(ll.Poison(ll.StructType([ptr])), null, 0),
        lambda b, p, c, null: b.insertelement(ll.Poison(ll.VectorType(ptr, 2)), null, 0),
        lambda b, p, c, null: b.free(null),
        lambda b, p, c, null: b.ret(null),
        lambda b, p, c, null: b.return_(null),
        lambda b, p, c, null: edited(b.freeze(p), 0, null),
        lambda b, p, c, null: b.freeze(p) and p.replace_all_uses_with(null),
        lambda b, p, c, null: b.ret(p) and b.function.clone("copy", {p: null}),
    ],
)
def test_none_builds_what_the_null_constant_does(build):
    def text_with(null):
        b, p, c = start(ptr, ptr, i1, module=ll.parse(PRELUDE))
        build(b, p, c, null)
        return str(b.module)

    assert text_with(None) == text_with(ll.const(ptr, None))
    assert "null" in text_with(None)


def test_null_lies_in_the_address_space_that_is_wanted():
    b, far = start(void, ll.PointerType(3))
    assert b.icmp("eq", far, None).operands[1] == ll.const(ll.PointerType(3), None)


@pytest.mark.parametrize(
    "build",
    [
        lambda b, x, slot: b.call(callee(b, "count"), [None]),
        lambda b, x, slot: b.call(None, [], type=ll.FunctionType(void)),
        lambda b, x, slot: b.add(x, None),
        lambda b, x, slot: b.store(None, slot),
        lambda b, x, slot: b.store(x, None),
        lambda b, x, slot: b.load(i32, None),
        lambda b, x, slot: b.ret(),
        lambda b, x, slot: b.return_(),
    ],
)
def test_none_is_no_zero_no_address_and_no_forgotten_result(build):
    b, x = start(ptr, i32, module=ll.parse(PRELUDE))
    slot = b.variable(i32)
    with refused(b.module, None):
        build(b, x, slot)
