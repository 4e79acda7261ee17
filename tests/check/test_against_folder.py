"""The model of each operation and flag, against LLVM's constant folder on all 4-bit inputs.

Where the folder ignores a flag, lacks an intrinsic or makes a number of poison, the operation is
spelt out in plainer or wider arithmetic, which it then folds.
Both uses of the model are checked: on numbers, and as the formula that Z3 gets.
"""

import itertools
import re
from functools import reduce
from random import Random
from typing import NamedTuple

import pytest

import llforge as ll
from llforge import data
from llforge.check.model.encoding import encode
from llforge.check.model.intrinsics import INTRINSICS
from llforge.check.model.lanes import Lane
from llforge.check.model.operations import INTEGER_OPERATIONS
from llforge.check.model.snapshots import take_snapshot
from llforge.check.model.solver import Solver
from llforge.check.model.terms import BOOLEAN, FALSE, TRUE, Term, any_of, number, truth, variable
from tests.support.checking import function


class Case(NamedTuple):
    head: str
    body: str
    oracle: str = ""  # What LLVM folds in the place of `body`.
    rest: str = ""
    passes: str = "instsimplify"
    has_poison: bool = True


def case(result, params, body, oracle="", rest=""):
    named = ", ".join(f"{type} %{name}" for type, name in zip(params, "abc", strict=False))
    ret = f"; ret {result} %r"
    return Case(f"{result} @f({named})", body + ret, oracle and oracle + ret, rest)


def poison_if(plain, type, *conditions):
    """Each condition is code that defines `%bad`."""
    lines = [f"%r0 = {plain}"]
    for n, condition in enumerate(conditions):
        lines.append(re.sub(r"%(?![abc]\b|r0)(\w+)", rf"%\1.{n}", condition))
        lines.append(f"%r{n + 1} = select i1 %bad.{n}, {type} poison, {type} %r{n}")
    return "; ".join(lines).replace(f"%r{len(conditions)}", "%r")


def wraps(opcode, extend):
    amount = "zext" if opcode == "shl" else extend
    return (
        f"%x = {extend} i4 %a to i32; %y = {amount} i4 %b to i32; %z = {opcode} i32 %x, %y; "
        f"%narrow = {extend} i4 %r0 to i32; %bad = icmp ne i32 %z, %narrow"
    )


def loses_bits(opcode, flag):
    if flag in ("nsw", "nuw"):
        return wraps(opcode, "sext" if flag == "nsw" else "zext")
    if flag == "disjoint":
        return "%sum = xor i4 %a, %b; %bad = icmp ne i4 %sum, %r0"
    extend = "sext" if opcode in ("sdiv", "ashr") else "zext"
    undo, amount = ("mul", extend) if opcode.endswith("div") else ("shl", "zext")
    return (
        f"%x = {extend} i4 %a to i32; %y = {amount} i4 %b to i32; %q = {extend} i4 %r0 to i32; "
        f"%back = {undo} i32 %q, %y; %bad = icmp ne i32 %back, %x"
    )


def flag_sets(cls):
    flags = [
        f for f in cls.__struct_fields__ if f not in ("name", "metadata", *cls._operand_fields)
    ]
    flags = [flag for flag in flags if flag not in ("type", "predicate")]
    return [each for n in range(len(flags) + 1) for each in itertools.combinations(flags, n)]


def instruction_cases():
    for cls in INTEGER_OPERATIONS:
        op = cls.opcode
        for flags in flag_sets(cls):
            oracle = poison_if(f"{op} i4 %a, %b", "i4", *(loses_bits(op, flag) for flag in flags))
            yield case("i4", ["i4"] * 2, f"%r = {op} {' '.join(flags)} i4 %a, %b", oracle)
        # The folder takes `sdiv i1 1, 1` for a division by one, and so misses that it overflows.
        for t in "i2" if op in ("sdiv", "srem") else "i1", "i3":
            yield case(t, [t] * 2, f"%r = {op} {t} %a, %b")
    for predicate, flags in itertools.product(ll.IntPredicate, flag_sets(data.ICmp)):
        signs = {"samesign": "%x = ashr i4 %a, 3; %y = ashr i4 %b, 3; %bad = icmp ne i4 %x, %y"}
        oracle = poison_if(f"icmp {predicate} i4 %a, %b", "i1", *map(signs.__getitem__, flags))
        yield case("i1", ["i4"] * 2, f"%r = icmp {' '.join(flags)} {predicate} i4 %a, %b", oracle)
    for cls, to in (data.Trunc, "i2"), (data.Trunc, "i1"), (data.ZExt, "i7"), (data.SExt, "i7"):
        checks = {
            "nsw": f"%x = sext {to} %r0 to i4; %bad = icmp ne i4 %x, %a",
            "nuw": f"%x = zext {to} %r0 to i4; %bad = icmp ne i4 %x, %a",
            "nneg": f"%x = sext i4 %a to {to}; %bad = icmp ne {to} %x, %r0",
        }
        for flags in flag_sets(cls):
            oracle = poison_if(f"{cls.opcode} i4 %a to {to}", to, *map(checks.__getitem__, flags))
            yield case(to, ["i4"], f"%r = {cls.opcode} {' '.join(flags)} i4 %a to {to}", oracle)
    yield case("i4", ["i1", "i4", "i4"], "%r = select i1 %a, i4 %b, i4 %c")


def vector_cases():
    v, pair = "<2 x i2>", "{i2, [2 x i1]}"
    for op in "add", "shl", "xor":
        yield case(v, [v, v], f"%r = {op} {v} %a, %b")
    yield case("<2 x i1>", [v, v], f"%r = icmp slt {v} %a, %b")
    yield case("<2 x i4>", [v], f"%r = sext {v} %a to <2 x i4>")
    for t in "i1", "<2 x i1>":
        yield case(v, [t, v, v], f"%r = select {t} %a, {v} %b, {v} %c")
    for index in "i4", "i1":
        yield case("i1", ["<3 x i1>", index], f"%r = extractelement <3 x i1> %a, {index} %b")
        # The folder returns zeros for a zero that goes into zeros, wherever it goes.
        insert = f"insertelement <3 x i1> %a, i1 %b, {index} %c"
        beyond = f"%at = zext {index} %c to i8; %bad = icmp uge i8 %at, 3"
        oracle = poison_if(insert, "<3 x i1>", beyond)
        yield case("<3 x i1>", ["<3 x i1>", "i1", index], f"%r = {insert}", oracle)
    shuffle = f"shufflevector {v} %a, {v} %b, <3 x i32> <i32 3, i32 {{}}, i32 0>".format
    yield case("<3 x i2>", [v, v], f"%r = {shuffle(2)}")
    hole = f"%full = {shuffle(2)}; %r = insertelement <3 x i2> %full, i2 poison, i32 1"
    yield case("<3 x i2>", [v, v], f"%r = {shuffle('poison')}", hole)
    yield case("i1", [pair], f"%r = extractvalue {pair} %a, 1, 1")
    yield case(pair, [pair, "[2 x i1]"], f"%r = insertvalue {pair} %a, [2 x i1] %b, 1")
    shapes = ((1, 4), (2, 2)), ((4, 1), (2, 2)), ((2, 3), (3, 2))
    for triple, shape in itertools.product(["powerpc64le", "powerpc64"], shapes):
        for old, new in shape, shape[::-1]:
            source, result = (f"<{n} x i{w}>" if n > 1 else f"i{w}" for n, w in (old, new))
            cast = f"%r = bitcast {source} %a to {result}"
            rest = f'target triple = "{triple}"'
            yield case(result, [source], cast, bit_by_bit(old, new, triple == "powerpc64"), rest)
            if 3 not in old:  # The folder does not cut across lanes.
                yield case(result, [source], cast, rest=rest)._replace(has_poison=False)


def bit_by_bit(old, new, is_big_endian):
    """Spell out a bitcast between two shapes, each a count of lanes and their width."""
    source, result = (f"<{n} x i{w}>" for n, w in (old, new))
    lines = [f"%v = bitcast {source if old[0] > 1 else f'i{old[1]}'} %a to {source}"]
    total, whole = old[0] * old[1], "zeroinitializer"
    for n in range(total):
        (lane, bit), (to, place) = divmod(n, old[1]), divmod(n, new[1])
        if is_big_endian:
            bit, place = old[1] - 1 - bit, new[1] - 1 - place
        t = f"i{new[1]}"
        lines += [
            f"%lane{n} = extractelement {source} %v, i32 {lane}",
            f"%masked{n} = and i{old[1]} %lane{n}, {1 << bit}",
            f"%set{n} = icmp ne i{old[1]} %masked{n}, 0",
            f"%bit{n} = select i1 %set{n}, {t} {1 << place}, {t} 0",
            f"%old{n} = extractelement {result} {whole}, i32 {to}",
            f"%new{n} = or {t} %old{n}, %bit{n}",
            f"%whole{n} = insertelement {result} {whole}, {t} %new{n}, i32 {to}",
        ]
        whole = f"%whole{n}"
    last = (
        f"extractelement {result} {whole}, i32 0"
        if new[0] == 1
        else f"or {result} {whole}, {whole}"
    )
    return "; ".join([*lines, f"%r = {last}"])


def call(result, name, *params, flag=None):
    args = [f"{type} %{arg}" for type, arg in zip(params, "abc", strict=False)]
    text = ", ".join(args + [flag] * bool(flag))
    return case(result, params, f"%r = call {result} @llvm.{name}({text})")


def spelt_out(each, oracle):
    return each._replace(oracle=f"{oracle}; {each.body.partition('; ')[2]}")


def saturating_shift(sign, width):
    t, half = f"i{width}", 1 << width - 1
    low, high = (-half, half - 1) if sign == "s" else (0, 2 * half - 1)
    return spelt_out(
        call(t, f"{sign}shl.sat", t, t),
        f"%x = {'sext' if sign == 's' else 'zext'} {t} %a to i32; %y = zext {t} %b to i32; "
        f"%z = shl i32 %x, %y; %up = call i32 @llvm.smax(i32 %z, i32 {low}); "
        f"%down = call i32 @llvm.smin(i32 %up, i32 {high}); %fit = trunc i32 %down to {t}; "
        f"%far = icmp uge i32 %y, {width}; %r = select i1 %far, {t} poison, {t} %fit",
    )


def carryless_product():
    rows = [f"%m{n} = and i4 %b, {1 << n}; %p{n} = mul i4 %a, %m{n}" for n in range(4)]
    total = "%x = xor i4 %p0, %p1; %y = xor i4 %p2, %p3; %r = xor i4 %x, %y"
    return spelt_out(call("i4", "clmul", "i4", "i4"), "; ".join([*rows, total]))


def intrinsic_cases():
    v = "<2 x i2>"
    for t in "i4", "i1", v:
        for name in "ctpop", "bitreverse":
            yield call(t, name, t)
        for name, flag in itertools.product(["abs", "ctlz", "cttz"], ["i1 0", "i1 1"]):
            yield call(t, name, t, flag=flag)
    for sign in "su":
        for name in "min", "max", "add.sat", "sub.sat":
            yield from (call(t, sign + name, t, t) for t in ("i4", "i1"))
        yield from (saturating_shift(sign, width) for width in (4, 1))
        for name in "add", "sub", "mul":
            yield from (
                call(f"{{{t}, i1}}", f"{sign}{name}.with.overflow", t, t) for t in ("i4", "i1")
            )
        both = call(f"{{{v}, <2 x i1>}}", f"{sign}add.with.overflow", v, v)
        wide = "sext" if sign == "s" else "zext"
        yield spelt_out(
            both,
            f"%sum = add {v} %a, %b; %x = {wide} {v} %a to <2 x i8>; %y = {wide} {v} %b to <2 x i8>; "
            f"%z = add <2 x i8> %x, %y; %kept = {wide} {v} %sum to <2 x i8>; "
            f"%lost = icmp ne <2 x i8> %z, %kept; %half = insertvalue {{{v}, <2 x i1>}} poison, {v} %sum, 0; "
            f"%r = insertvalue {{{v}, <2 x i1>}} %half, <2 x i1> %lost, 1",
        )
        yield from (call(t, f"{sign}cmp", "i4", "i4") for t in ("i2", "i8"))
    for name, t in itertools.product(["fshl", "fshr"], ["i4", "i3", "i1"]):
        yield call(t, name, t, t, t)
    yield from (call(t, "bswap", t) for t in ("i16", "i48"))
    yield carryless_product()
    yield call("i4", "expect", "i4", flag="i4 1")._replace(passes="lower-expect")
    for name in "add", "mul", "and", "or", "xor", "smin", "smax", "umin", "umax":
        yield call("i4", f"vector.reduce.{name}", "<2 x i4>")
    backwards = "%r = shufflevector <3 x i1> %a, <3 x i1> poison, <3 x i32> <i32 2, i32 1, i32 0>"
    yield spelt_out(call("<3 x i1>", "vector.reverse", "<3 x i1>"), backwards)
    yield call("<2 x i1>", "vector.extract", "<4 x i1>", flag="i64 2")
    yield call("<4 x i1>", "vector.insert", "<4 x i1>", "<2 x i1>", flag="i64 2")._replace(
        passes="instcombine"
    )
    for n in 2, 3:
        yield call(f"<{2 * n} x i1>", f"vector.interleave{n}", *["<2 x i1>"] * n)
        yield call(
            f"{{{', '.join(['<2 x i1>'] * n)}}}", f"vector.deinterleave{n}", f"<{2 * n} x i1>"
        )


CASES = [*instruction_cases(), *vector_cases(), *intrinsic_cases()]


def members(type):
    return type.fields if isinstance(type, ll.StructType) else [type.element] * type.count


def widths(type):
    return (
        [type.bits]
        if isinstance(type, ll.IntType)
        else [w for m in members(type) for w in widths(m)]
    )


def constant(type, lanes):
    """Make a constant of the next lanes. None is poison."""
    if not isinstance(type, ll.IntType):
        return ll.const(type, [constant(member, lanes) for member in members(type)])
    return ll.Poison(type) if (bits := next(lanes)) is None else ll.const(type, bits)


def lanes_of(folded):
    match folded:
        case ll.ConstantInt():
            return [folded.unsigned]
        case ll.Poison() | ll.Null():
            return [0 if isinstance(folded, ll.Null) else None] * len(widths(folded.type))
        case ll.ConstantAggregate() | ll.ConstantData():
            return [lane for element in folded.elements for lane in lanes_of(element)]
    raise AssertionError(f"LLVM has not folded {folded}")


def rows_of(params, most):
    """Return all inputs as flat tuples, or a sample. Only `bswap` is too wide to have all."""
    sizes, random = [w for param in params for w in widths(param)], Random(0)
    if max(sizes) > 4:
        return [(None,), *((random.getrandbits(sizes[0]),) for _ in range(most or 500))]
    rows = list(itertools.product(*([*range(1 << size), None] for size in sizes)))
    return random.sample(rows, most) if most and most < len(rows) else rows


def fold(each, rows):
    template = function(each.head, each.oracle or each.body, each.rest)
    copies = []
    for n, lanes in enumerate(map(iter, rows)):
        copies.append(
            template.clone(f"row{n}", {a: constant(a.type, lanes) for a in template.args})
        )
    ll.optimize(template.module, each.passes)
    return [lanes_of(copy.blocks[0].terminator.operands[0]) for copy in copies]


def run(snapshot, lanes):
    lanes = iter(lanes)
    args = [[next(lanes) for _ in widths(param.type)] for param in snapshot.params]
    behaviour = encode(snapshot, args, choose=None)
    # The folder makes poison of undefined behaviour. The tests of `prove` tell the two apart.
    return [lane.poisoned_if(behaviour.is_undefined) for lane in behaviour.result]


def holds(lanes, numbers):
    each = (
        lane.poison if bits is None else ~lane.poison & lane.bits.equals(bits)
        for lane, bits in zip(lanes, numbers, strict=True)
    )
    return reduce(Term.__and__, each)


def check(each, most):
    modelled = function(each.head, each.body, each.rest)
    snapshot, params = take_snapshot(modelled), modelled.function_type.params
    sizes, rows = [w for param in params for w in widths(param)], rows_of(params, most)
    rows = [row for row in rows if each.has_poison or None not in row]
    table = list(zip(rows, fold(each, rows), strict=True))

    wrong = []
    for row, expected in table:
        # What lies under poison must not matter, so it is not always zero.
        given = [
            Lane(number(len(wrong) - 3 if b is None else b, w), truth(b is None))
            for b, w in zip(row, sizes, strict=True)
        ]
        result = [
            None if lane.poison is TRUE else lane.bits.number for lane in run(snapshot, given)
        ]
        wrong += [(row, result, expected)] * (result != expected)
    assert not wrong

    unknown = [Lane(variable(f"x{n}", w), variable(f"p{n}", BOOLEAN)) for n, w in enumerate(sizes)]
    result = run(snapshot, unknown)
    mismatch = any_of(holds(unknown, row) & ~holds(result, expected) for row, expected in table)
    assert mismatch is not FALSE
    assert Solver(600).find(mismatch) is None
    return len(rows)


def name_of(each):
    return " ".join(f"{each.body.split(';')[0][5:]} {each.rest[16:]}".split())


@pytest.mark.parametrize("each", CASES, ids=name_of)
def test_a_sample_of_inputs(each):
    check(each, 40)


@pytest.mark.slow
@pytest.mark.parametrize("each", CASES, ids=name_of)
def test_all_inputs(each, record_property):
    record_property("inputs", check(each, None))


def test_every_intrinsic_has_a_case():
    called = set(re.findall(r"@llvm\.([\w.]+)", " ".join(each.body for each in CASES)))
    assert {name for name in INTRINSICS if not re.search("leave[4-8]", name)} == called
