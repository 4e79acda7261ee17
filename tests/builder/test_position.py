import pytest

import llforge as ll
from llforge import i32
from tests.support.modules import refused, start

LOOP = """
define i32 @f(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %j = phi i32 [ 0, %entry ], [ %i, %loop ]
  %next = add i32 %i, 1
  br label %loop
}"""


@pytest.fixture
def f():
    return ll.parse(LOOP, isolate=False).functions["f"]


def names(block):
    return [instruction.name or instruction.opcode for instruction in block.instructions]


def test_two_builders_take_turns():
    first, x = start(i32, i32)
    second = ll.Builder(first.block)
    for name, b in zip("wxyz", [first, second] * 2, strict=True):
        b.add(x, 1, name=name)
    assert names(first.block) == list("wxyz")


@pytest.mark.parametrize(
    ("place", "order"),
    [
        (lambda b, f: b.position_before(f.instructions["next"]), "i j a b next br"),
        (lambda b, f: b.position_after(f.instructions["next"]), "i j next a b br"),
        (lambda b, f: b.position_after(f.instructions["i"]), "i j a b next br"),
        (lambda b, f: b.position_at_start(f.blocks["loop"]), "i j a b next br"),
    ],
)
def test_instructions_stand_in_the_order_of_the_calls(f, place, order):
    place(b := ll.Builder(), f)
    b.freeze(b.freeze(f.args[0], name="a"), name="b")
    assert names(f.blocks["loop"]) == order.split()
    assert (b.block, b.function, b.module) == (f.blocks["loop"], f, f.module)


def test_start_of_a_block_lies_after_its_pad():
    b, x = start(i32, i32)
    b.phi(i32)
    b.landingpad(i32, cleanup=True)
    b.ret(x)
    b.position_at_start(b.block)
    b.freeze(x)
    assert names(b.block) == ["phi", "landingpad", "freeze", "ret"]


def test_instruction_made_detached_is_inserted_at_the_position(f):
    made = f.create_instruction(ll.data.Neg(f.args[0], name="made"))
    assert (made.is_detached, made in f.instructions) == (True, False)
    assert ll.Builder.before(f.instructions["next"]).insert(made) == made
    assert names(f.blocks["loop"]) == ["i", "j", "made", "next", "br"]
    f.verify()


def test_at_comes_back_even_after_an_error(f):
    b = ll.Builder.before(f.instructions["next"])
    with pytest.raises(ll.OperandError), b.at(f.blocks["entry"]):
        b.unreachable()
    assert b.freeze(f.args[0]).next.name == "next"


def test_what_cannot_stand_there_is_refused(f):
    n, loop = f.args[0], f.blocks["loop"]
    assert ll.Builder(loop).is_terminated
    assert not ll.Builder.before(loop.terminator).is_terminated
    with refused(f.module, "add cannot follow the br that ends the block %loop"):
        ll.Builder(loop).add(n, n)
    with refused(f.module, "phi must come at the start"):
        ll.Builder.before(loop.terminator).phi(i32)
    with refused(f.module, "cannot come before the phi"):
        ll.Builder.before(f.instructions["j"]).add(n, n)
    with refused(f.module, "ret ends a block"):
        ll.Builder.before(f.instructions["next"]).ret(n)
    with refused(f.module, "nothing can follow"):
        ll.Builder.after(loop.terminator)
    with refused(f.module, "no position"):
        ll.Builder().add(n, n)
    with refused(f.module, "append_block"):
        ll.Builder(f)


def test_terminator_is_replaced_by_building_before_it():
    (b,) = start(i32)
    old = b.unreachable()
    ll.Builder.before(old).ret(1)
    old.erase()
    b.module.verify()
    assert names(b.block) == ["ret"]


def test_operands_from_elsewhere_are_refused(f):
    b, x = start(i32, i32, name="g", module=f.module)
    with refused(f.module, "%n belongs to @f, so it cannot be used in @g"):
        b.add(x, f.args[0])
    with refused(f.module, "%loop belongs to @f"):
        b.br(f.blocks["loop"])
    with refused(f.module, "belongs to another module"):
        b.add(x, start(i32, i32)[1])


def test_comparison_has_no_python_truth():
    b, x = start(i32, i32)
    with pytest.raises(ll.OperandError, match="cond_br"):
        bool(b.icmp("eq", x, 0))
