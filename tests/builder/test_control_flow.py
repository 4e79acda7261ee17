"""Structured control flow, compared with what Python does for the same program."""

import itertools
import random
from contextlib import nullcontext

import pytest

import llforge as ll
from llforge import f64, i1, i8, i32, i64, ptr, void
from tests.support.modules import compiled, refused, start


def run(b, *args, level=0):
    b.module.verify()
    if level:
        ll.optimize(b.module, level=level)
    return compiled(b.module)["f"](*args)


def wrap(number):
    return (number + 2**63) % 2**64 - 2**63


class Nest:
    """Writes one random program twice: as IR, and as Python. Both fold their path into `state`."""

    def __init__(self, seed, module, name):
        self.random = random.Random(seed)
        self.b, first = start(i64, i64, name=name, module=module)
        self.state = self.b.variable(i64, first)
        self.lines, self.indent, self.count = ["def f(state):"], 1, itertools.count()
        self.block(depth=4, in_loop=False)
        self.return_()
        namespace = {"wrap": wrap}
        exec("\n".join(self.lines), namespace)
        self.python = namespace["f"]

    def say(self, line):
        self.lines.append("    " * self.indent + line)

    def under(self, line, depth, in_loop, first=None):
        self.say(line)
        self.indent += 1
        if first:
            first()
        self.block(depth - 1, in_loop)
        self.indent -= 1

    def mix(self, value, text):
        b = self.b
        b.store(b.add(b.mul(b.load(i64, self.state), 1_000_003), value), self.state)
        self.say(f"state = wrap(state * 1_000_003 + {text})")

    def condition(self, depth=2):
        """Return a function that builds a test which changes `state`, and its text."""
        b, kind = self.b, self.random.choice(["and", "or", "bit", "bit"] if depth else ["bit"])
        if kind != "bit":
            (left, left_text), (right, right_text) = (self.condition(depth - 1) for _ in "lr")
            join = b.logical_and if kind == "and" else b.logical_or
            return lambda: join(left(), right), f"({left_text} {kind} {right_text})"
        shift = self.random.randrange(1, 20)

        def build():
            b.store(state := b.add(b.mul(b.load(i64, self.state), 5), 1), self.state)
            return b.trunc(b.ashr(state, shift), i1)

        return build, f"(state := wrap(state * 5 + 1)) >> {shift} & 1"

    def return_(self):
        self.b.return_(self.b.load(i64, self.state))
        self.say("return state")

    def block(self, depth, in_loop):
        b = self.b
        self.mix(number := next(self.count), number)
        for _ in range(self.random.randrange(4) if depth < 4 else 4):
            kinds = ["if", "if", "if_else", "for", "for", "loop", "while"] if depth else ["mix"] * 3
            kinds += ["break", "continue"] * in_loop + ["return"] * (depth < 3)
            match self.random.choice(kinds):
                case "mix":
                    self.mix(7, 7)
                case "return":
                    self.return_()
                case "break" | "continue" as word:
                    getattr(b, word + "_")()
                    self.say(word)
                case "if":
                    build, text = self.condition()
                    with b.if_(build()):
                        self.under(f"if {text}:", depth, in_loop)
                case "if_else":
                    build, text = self.condition()
                    with b.if_else(build()) as (then, otherwise):
                        with then:
                            self.under(f"if {text}:", depth, in_loop)
                        with otherwise:
                            self.under("else:", depth, in_loop)
                case "for":
                    self.for_range(depth)
                case kind:
                    self.counted_loop(kind, depth)

    def for_range(self, depth):
        b, pick = self.b, self.random.choice
        low, high = -(2**63), 2**63 - 1
        step = pick([1, 2, 3, -1, -2, high, low, 2**62, -(2**62) - 1])
        first = pick([0, -3, low, low + 4, high, high - 4])
        stop = max(low, min(high, first + step * pick([-1, 0, 1, 3, 4]) + pick([-1, 0, 1])))
        opaque = b.load(i64, b.variable(i64, step), volatile=True)
        with b.for_range(first, stop, pick([step, opaque])) as i:
            line = f"for i in range({first}, {stop}, {step}):"
            self.under(line, depth, True, lambda: self.mix(i, "i"))

    def counted_loop(self, kind, depth):
        b, name = self.b, f"turns{next(self.count)}"
        turns = b.variable(i32, 0)
        self.say(f"{name} = 0")

        def goes_on():
            b.store(turn := b.add(b.load(i32, turns), 1), turns)
            return b.icmp("slt", turn, 4)

        with b.while_(goes_on) if kind == "while" else b.loop():
            if kind == "loop":
                with b.if_(b.not_(goes_on())):
                    b.break_()
            self.under(f"while ({name} := {name} + 1) < 4:", depth, True)


@pytest.mark.parametrize("level", [0, 2])
@pytest.mark.parametrize("batch", range(3))
def test_random_nests_do_what_python_does(batch, level):
    module = ll.Module()
    nests = [Nest(batch * 100 + index, module, f"f{index}") for index in range(30)]
    module.verify()
    ll.optimize(module, level=level)
    jit = compiled(module)
    for index, nest in enumerate(nests):
        for state in [0, 1, -1, 12345, 2**62 + 99, -987654321]:
            assert jit[f"f{index}"](state) == nest.python(state), "\n".join(nest.lines)


@pytest.mark.parametrize("level", [0, 2])
def test_ranges_at_the_ends_of_a_type(level):
    ends = [-128, -127, -126, -64, -2, -1, 0, 1, 2, 3, 63, 125, 126, 127]
    steps, module = [step for step in ends if step], ll.Module()
    for fixed in [None, *steps]:
        b, first, stop, step = start(i64, i8, i8, i8, name=f"by{fixed}", module=module)
        total = b.variable(i64, 0)
        with b.for_range(first, stop, fixed or step) as i:
            b.store(b.add(b.mul(b.load(i64, total), 3), b.add(b.sext(i, i64), 200)), total)
        b.ret(b.load(i64, total))
    ll.optimize(module, level=level)
    jit = compiled(module)
    for step in steps:
        constant, variable = jit[f"by{step}"], jit["byNone"]
        for first, stop in itertools.product(ends, ends):
            expected = 0
            for i in range(first, stop, step):
                expected = wrap(expected * 3 + i + 200)
            assert constant(first, stop, 0) == variable(first, stop, step) == expected
    assert variable(0, 5, 0) == variable(5, 0, 0) == 0


@pytest.mark.parametrize("step", [1, 2, 3, -1])
@pytest.mark.parametrize("fixed_stop", [None, 999, 1000, -1])
def test_a_range_loop_vectorises(fixed_stop, step):
    module = ll.Module(target="x86_64-linux-gnu")
    b, first, stop = start(i64, i64, i64, module=module)
    total = b.variable(i32, 0)
    with b.for_range(first, fixed_stop or stop, step) as i:
        b.store(b.xor(b.load(i32, total), b.lshr(b.trunc(i, i32), 2)), total)
    b.ret(b.zext(b.load(i32, total), i64))
    ll.optimize(module)
    assert "x i32>" in str(module)


def test_constant_stops_at_the_ends_of_a_type():
    module, ends = ll.Module(), [-128, -127, -1, 0, 126, 127]
    shapes = list(itertools.product(ends, [-128, -3, -2, -1, 1, 2, 3, 127]))
    for stop, step in shapes:
        b, first = start(i64, i8, name=f"to{stop}by{step}", module=module)
        turns = b.variable(i64, 0)
        with b.for_range(first, stop, step):
            b.store(b.add(b.load(i64, turns), 1), turns)
        b.ret(b.load(i64, turns))
    jit = compiled(module)
    for (stop, step), first in itertools.product(shapes, ends):
        assert jit[f"to{stop}by{step}"](first) == len(range(first, stop, step))


@pytest.mark.parametrize("ending", ["nothing", "ret", "return_", "unreachable", "code", "emit"])
def test_both_arms_return(ending):
    b, x = start(i32, i32)
    with b.if_else(b.icmp("slt", x, 0)) as (then, otherwise):
        with then:
            b.return_(-1)
        with otherwise:
            b.ret(1)
    assert not b.is_reachable
    assert not b.is_terminated
    {
        "nothing": lambda: None,
        "ret": lambda: b.ret(0),
        "return_": lambda: b.return_(0),
        "unreachable": b.unreachable,
        "code": lambda: b.add(x, 1),
        "emit": lambda: b.emit(ll.data.Ret(x)),
    }[ending]()
    assert len(b.function.blocks) == 4
    assert (run(b, -5), run(b, 5)) == (-1, 1)


def test_code_after_break_is_never_run():
    b, x = start(i32, i32)
    slot = b.variable(i32, x)
    with b.loop():
        b.break_()
        b.store(ll.const(i32, 0), slot)
        with b.for_range(0, 3), b.if_(b.logical_or(False, lambda: True)):
            b.continue_()
    b.return_(b.load(i32, slot))
    assert run(b, 7) == 7


def test_a_dead_block_can_be_left_and_ended_later():
    [b] = start(i32)
    b.return_(1)
    dead, other = b.block, b.function.append_block("other")
    b.position_at_end(other)
    b.ret(2)
    with b.at(dead):
        b.br(other)
    assert run(b) == 1


def test_arms_come_in_any_order_and_feed_a_phi():
    b, c = start(i32, i1)
    with b.if_else(c) as (then, otherwise):
        with otherwise:
            no = b.block
        with then:
            yes = b.block
    b.ret(b.phi(i32, [(1, yes), (2, no)]))
    assert (run(b, True), run(b, False)) == (1, 2)


@pytest.mark.parametrize("place", ["before", "after"])
def test_constructs_in_the_middle_of_a_block(place):
    module = ll.parse("""
        define i32 @f(i32 %x) {
          %y = add i32 %x, 1
          br label %end
        end:
          %z = phi i32 [%y, %0]
          ret i32 %z
        }""")
    y, branch = module.functions["f"].blocks[0].instructions
    b = ll.Builder.before(branch) if place == "before" else ll.Builder.after(y)
    total = b.variable(i32, 0)
    with b.for_range(0, y) as i:
        b.store(b.add(b.load(i32, total), i), total)
    with b.if_(b.logical_and(b.icmp("sgt", y, 3), lambda: b.icmp("slt", y, 9))):
        b.return_(b.load(i32, total))
    assert (run(b, 4), run(b, 1), run(b, 20)) == (10, 2, 21)
    b.return_(-1)
    assert (run(b, 4), run(b, 1)) == (10, -1)


def test_a_variable_in_a_loop_does_not_grow_the_stack():
    [b] = start(i64)
    total = b.variable(i64, 0, name="total")
    with b.for_range(0, 10_000_000) as i:
        b.store(i, slot := b.variable(ll.ArrayType(i64, 16), name="slot"), volatile=True)
        fresh = b.variable(i64, 1, name="fresh")
        b.store(b.add(b.load(i64, total), b.load(i64, fresh)), total)
        b.store(i, fresh)
    b.ret(b.load(i64, total))
    assert list(b.function.blocks[0].instructions)[:3] == [total, slot, fresh]
    assert run(b) == 10_000_000


def test_a_variable_made_at_the_start_precedes_its_store():
    [b] = start(i32)
    b.variable(i32, 1)
    b.position_at_start(b.block)
    slot = b.variable(i32, 2)
    b.position_at_end(b.block)
    b.ret(b.load(i32, slot))
    assert run(b) == 2


def test_an_exception_in_a_body_leaves_the_builder_usable():
    b, c = start(i32, i1)
    with pytest.raises(ZeroDivisionError), b.for_range(0, 3), b.if_(c):
        b.logical_and(c, lambda: 1 / 0)
    with refused(b.module, "outside a loop"):
        b.break_()
    b.ret(5)
    assert run(b, True) == 5


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda b, n, x: b.break_(), "break_ is outside a loop"),
        (lambda b, n, x: b.continue_(), "continue_ is outside a loop"),
        (lambda b, n, x: b.for_range(0, n, 0), "step of for_range cannot be zero"),
        (lambda b, n, x: b.for_range(0, n, ll.const(i32, 0)), "cannot be zero"),
        (lambda b, n, x: b.for_range(0, x), "counts in integers"),
        (lambda b, n, x: b.for_range(0, 1.5), "must be an integer"),
        (lambda b, n, x: b.for_range(n, ll.const(i64, 9)), "stop of for_range must be i32"),
        (lambda b, n, x: b.for_range(0, 200, type=i8), "from -128 to 127"),
        (lambda b, n, x: b.if_(n), "must be i1.*compare it"),
        (lambda b, n, x: b.if_else(None), "must be i1"),
        (lambda b, n, x: b.if_(start(void, i1)[1]), "another module"),
        (lambda b, n, x: b.while_(True), "must be a function"),
        (lambda b, n, x: b.logical_and(True, ll.const(i1, 1)), "must be a function"),
        (lambda b, n, x: b.return_(), "needs a value"),
        (lambda b, n, x: b.return_(x), "must be i32"),
        (lambda b, n, x: b.variable(ptr, n), "must be ptr"),
        (lambda b, n, x: b.variable(void), "size"),
    ],
)
def test_mistakes_raise_at_the_call(mistake, message):
    b, n, x = start(i32, i32, f64)
    with refused(b.module, message), mistake(b, n, x) or nullcontext():
        pass
    b.ret(n)
    b.module.verify()


def test_misplaced_code_is_refused():
    b, c = start(void, i1)
    other, *_ = start(name="g", module=b.module)
    with b.loop(), b.if_else(c) as (then, otherwise):
        with refused(b.module, "cannot follow"):
            b.not_(c)
        with then:
            with refused(b.module, "built once"), otherwise:
                pass
            with b.at(other.block), refused(b.module, "same function"):
                b.break_()
            b.break_()
        with refused(b.module, "built once"), then:
            pass
    b.ret_void()
    with refused(b.module, "cannot follow the terminator"), b.if_(c):
        pass
    b.function.verify()
