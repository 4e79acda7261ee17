"""Intrinsics: the overloads that arguments select, for all that LLVM lists."""

import itertools
import re

import pytest

import llforge as ll
from llforge import f32, f64, i1, i8, i16, i32, i64, ptr, void
from llforge.builder import overloads
from tests.support.modules import compiled, refused, start
from tests.support.tools import llvm_directory

V = ll.VectorType


def listed_names():
    headers = (llvm_directory("--includedir") / "llvm" / "IR").glob("Intrinsic*")
    texts = (path.read_text() for path in headers if path.suffix == ".h" or "Enums" in path.name)
    return sorted({name for text in texts for name in re.findall(r"(?m), +// (llvm\.\S+)", text)})


def free_types(pattern):
    if isinstance(pattern, overloads.Open):
        if pattern.kind.startswith("any"):
            yield pattern
        for part in pattern.parts:
            yield from free_types(part)


def signatures(name):
    """Yield signatures that the intrinsic may have; LLVM judges whether it does."""
    intrinsic = overloads.find_intrinsic(name)
    vectors = [V(i32, 4), V(i32, 840), V(f32, 4), V(i64, 4), V(f64, 4), V(i1, 4), V(ptr, 4)]
    choices = {
        "any": [i32, *vectors, ptr],
        "any_int": [i32, V(i32, 4)],
        "any_float": [f32, V(f32, 4)],
        "any_vector": vectors,
        "any_pointer": [ptr],
        "any_pointers": [V(ptr, 4)],
    }
    patterns = [intrinsic.result, *intrinsic.params]
    free = [each for pattern in patterns for each in free_types(pattern)]
    for types in itertools.product(*(choices[each.kind] for each in free)):
        bound = {each.number: type for each, type in zip(free, types, strict=True)}
        try:
            result, *params = (overloads._fill(pattern, bound) for pattern in patterns)
        except ll.OperandError:
            continue
        yield ll.FunctionType(result, params, intrinsic.vararg)


def call_somehow(name):
    """Build a call of the intrinsic, trying signatures and constants until one is accepted."""
    for type, number in ((t, n) for t in signatures(name) for n in [1, 0, 2, 3, 4, 8, 16]):
        values = [param for param in type.params if param != ll.metadata]
        b, *args = start(void, *values)
        try:
            declared = b.module.add_function(name + ".probe" * is_overloaded(name), type)
        except ll.OperandError:
            continue
        fresh = iter(args)
        operands = [next(fresh) if param != ll.metadata else () for param in type.params]
        for arg in declared.args:
            if "immarg" in arg.attributes:
                bounds = arg.attributes.get("range")
                value = bounds.lower if bounds else number % 2 if arg.type == i1 else number
                operands[arg.index] = ll.const(arg.type, None if arg.type == ptr else value)
        try:
            return b.intrinsic(name, operands, result=type.result), type
        except ll.OperandError as error:
            failure = error
    raise failure


def is_overloaded(name):
    return ll._core.describe_intrinsic(name + ".probe") == ll._core.describe_intrinsic(name)


@pytest.mark.parametrize("part", range(4))
def test_every_intrinsic_can_be_called(part):
    names = listed_names()
    assert names == sorted(ll._core.intrinsic_names())
    assert len(names) > 10_000
    failures = []
    for name in names[part::4]:
        try:
            call, type = call_somehow(name)
        except ll.OperandError as error:
            failures.append(str(error))
            continue
        assert call.callee.function_type == type
        assert (call.callee.name + ".").startswith(name + ".")
    assert not failures, "\n".join(failures)


@pytest.mark.parametrize(
    ("name", "args", "declared"),
    [
        ("fma", [V(f32, 4)] * 3, "<4 x float> @llvm.fma.v4f32"),
        ("llvm.fma.f64", [f64, 2.0, 1], "double @llvm.fma.f64"),
        ("ctlz", [i16, False], "i16 @llvm.ctlz.i16"),
        ("smin", [3, i8], "i8 @llvm.smin.i8"),
        ("powi", [f32, i32], "float @llvm.powi.f32.i32"),
        (
            "umul.with.overflow",
            [V(i8, 2), 3],
            "{ <2 x i8>, <2 x i1> } @llvm.umul.with.overflow.v2i8",
        ),
        ("memcpy", [ptr, ll.PointerType(1), i32, False], "void @llvm.memcpy.p0.p1.i32"),
        ("vector.reduce.fadd", [0.0, V(f64, 2, True)], "double @llvm.vector.reduce.fadd.nxv2f64"),
        ("vector.interleave3", [V(i8, 2)] * 3, "<6 x i8> @llvm.vector.interleave3.v6i8"),
        ("vector.deinterleave2", [V(i8, 4)], "{ <2 x i8>, <2 x i8> } @llvm.vector.deinterleave2"),
        ("masked.gather", [V(ptr, 2), True, V(f32, 2)], "@llvm.masked.gather.v2f32.v2p0"),
        ("aarch64.neon.smull", [V(i16, 4)] * 2, "<4 x i32> @llvm.aarch64.neon.smull.v4i32"),
        ("aarch64.neon.sqxtn", [V(i16, 8)], "<8 x i8> @llvm.aarch64.neon.sqxtn.v8i8"),
        ("aarch64.sve.sunpklo", [V(i8, 16, True)], "@llvm.aarch64.sve.sunpklo.nxv8i16"),
        ("experimental.constrained.fadd", [f32, 1, "round.upward", "fpexcept.strict"], ".fadd.f32"),
        ("experimental.stackmap", [1, 0, i8, f32], "void @llvm.experimental.stackmap"),
        ("trap", [], "void @llvm.trap"),
    ],
)
def test_arguments_select_the_overload(name, args, declared):
    b, *values = start(void, *(arg for arg in args if isinstance(arg, ll.Type)))
    fresh = iter(values)
    operands = [next(fresh) if isinstance(arg, ll.Type) else arg for arg in args]
    first, second = b.intrinsic(name, operands), b.intrinsic(name, operands)
    b.ret_void()
    b.module.verify()
    assert first.callee == second.callee
    assert declared in str(first.callee)


def test_calls_run():
    b, x, y = start(i32, i32, f64)
    saturated = b.intrinsic("fptosi.sat", [b.intrinsic("sqrt", [y], fast_math=True)], result=i8)
    b.ret(b.add(b.intrinsic("smax", [x, 2]), b.sext(saturated, i32)))
    f = compiled(b.module)["f"]
    assert (f(-3, 0.0), f(5, 1e9)) == (2, 132)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda b, n, x: b.intrinsic("sqr", [x]), "no intrinsic 'sqr'; did you mean 'sqrt'"),
        (lambda b, n, x: b.intrinsic("memcpy.inlin", []), "did you mean 'memcpy.inline'"),
        (lambda b, n, x: b.intrinsic("", []), "no intrinsic"),
        (lambda b, n, x: b.intrinsic("sqrt\0", [x]), "no intrinsic"),
        (lambda b, n, x: b.intrinsic(None), "by its name"),
        (lambda b, n, x: b.intrinsic("sqrt", x), "must be a list"),
        (lambda b, n, x: b.intrinsic("sqrt", [n]), "needs a float as argument 1, not i8"),
        (lambda b, n, x: b.intrinsic("smax", [x, x]), "needs an integer as argument 1"),
        (lambda b, n, x: b.intrinsic("smax", [n, x]), "needs i8 as argument 2, not double"),
        (lambda b, n, x: b.intrinsic("smax", [n, 300]), "does not fit i8"),
        (lambda b, n, x: b.intrinsic("smax", [1, 2]), "ll.const"),
        (lambda b, n, x: b.intrinsic("fma", [x, x]), "needs 3 arguments but got 2"),
        (lambda b, n, x: b.intrinsic("sqrt.f32", [x]), "select llvm.sqrt.f64"),
        (lambda b, n, x: b.intrinsic("sqrt", [x], result=f32), "needs double as its result"),
        (lambda b, n, x: b.intrinsic("fptosi.sat", [x]), "pass result="),
        (lambda b, n, x: b.intrinsic("is.fpclass", [x, ll.Poison(i32)]), "needs a constant"),
        (lambda b, n, x: b.intrinsic("bswap", [n]), "even number of bytes"),
        (lambda b, n, x: b.intrinsic("vector.reduce.add", [ll.const(V(f32, 2), 1)]), "argument"),
        (lambda b, n, x: b.intrinsic("vector.deinterleave2", [ll.const(V(i8, 3), 1)]), "overload"),
        (lambda b, n, x: b.intrinsic("aarch64.neon.smull", [n, x]), "needs"),
        (lambda b, n, x: b.intrinsic("ctpop", [start(void, i64)[1]]), "another module"),
    ],
)
def test_mistakes_raise_at_the_call(mistake, message):
    b, n, x = start(void, i8, f64)
    with refused(b.module, message):
        mistake(b, n, x)


def test_an_immediate_must_be_constant():
    b, n, flag = start(void, i32, i1)
    with refused(b.module, "needs a constant as argument 2"):
        b.intrinsic("ctlz", [n, flag])
