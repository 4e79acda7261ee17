"""A call in llvmlite's form raises our error, with the right form."""

import inspect
import re
import traceback

import pytest
from llvmlite import ir

import llforge as ll
from llforge import f32, hints, i1, i8, i32, i64, ptr
from llforge.builder.wrong_calls import LLVMLITE_PARAMETERS
from tests.support.modules import refused, start

PAIR, LANES = ll.StructType([i32, i32]), ll.VectorType(i32, 2)
THEIR_NAMES = {
    **{ours: theirs for theirs, ours in hints.BUILDER.items() if ours in LLVMLITE_PARAMETERS},
    "icmp": "icmp_signed",
    "fcmp": "fcmp_ordered",
}


def their_parameters(method):
    theirs = getattr(ir.IRBuilder, method if hasattr(ir.IRBuilder, method) else THEIR_NAMES[method])
    # Its operations are wrappers with more parameters than what they wrap.
    is_manager = method.startswith("if_")
    return [*inspect.signature(theirs, follow_wrapped=is_manager).parameters][1:]


@pytest.fixture
def names():
    b, x, y, p, c, v, s = start(ll.void, i32, f32, ptr, i1, LANES, PAIR)
    f = b.function
    g = b.module.declare_function("g", ll.FunctionType(i32, [i32]))
    more = {
        "m": b.module,
        "to": f.append_block(),
        "pad": f.append_block(),
        "d": ll.const(ll.f64, 1),
    }
    return vars(ll) | locals() | more | {"ll": ll}


def test_the_table_has_llvmlites_parameters():
    for method, parameters in LLVMLITE_PARAMETERS.items():
        assert re.sub(r":\w+", "", parameters).split() == their_parameters(method), method


def test_llvmlites_other_methods_take_the_same_arguments_here():
    shared = {*dir(ir.IRBuilder)} & {*dir(ll.Builder)} - LLVMLITE_PARAMETERS.keys()
    for name in shared:
        if name[0] != "_" and inspect.isfunction(ours := getattr(ll.Builder, name)):
            inspect.signature(ours).bind(None, *their_parameters(name))
            inspect.signature(ours).bind(None, **dict.fromkeys(their_parameters(name)))


INTEGER = "add sub mul udiv sdiv urem srem shl lshr ashr and_ or_ xor"
OPERANDS = {
    **dict.fromkeys(INTEGER.split(), "x, x"),
    **dict.fromkeys(["fadd", "fsub", "fmul", "fdiv", "frem"], "y, y"),
    "neg": "x", "not_": "x", "fneg": "y", "icmp": "'eq', x, x", "fcmp": "'olt', y, y",
    "trunc": "x, i8", "zext": "x, i64", "sext": "x, i64", "fptrunc": "d, f32", "fpext": "y, f64",
    "fptoui": "y, i8", "fptosi": "y, i8", "uitofp": "x, f32", "sitofp": "x, f32",
    "ptrtoint": "p, i64", "inttoptr": "x, ptr", "bitcast": "x, f32",
    "addrspacecast": "p, PointerType(1)", "select": "c, x, x", "phi": "i32", "alloca": "i32, None",
    "load": "p", "gep": "p, [x], True", "fence": "'acquire', 'singlethread'",
    "atomicrmw": "'add', p, x, 'acquire'", "cmpxchg": "p, x, x, 'acquire', None", "call": "g, [x]",
    "invoke": "g, [x], to, pad", "landingpad": "PAIR", "extractelement": "v, x",
    "insertelement": "v, x, x", "shufflevector": "v, v, [0, 1]", "extractvalue": "s, 0",
    "insertvalue": "s, x, 0",
}  # fmt: skip


@pytest.mark.parametrize("by_keyword", [False, True])
@pytest.mark.parametrize("method", [m for m, p in LLVMLITE_PARAMETERS.items() if "name" in p])
def test_the_form_in_the_error_builds_the_named_instruction(method, by_keyword, names):
    args = eval(f"({OPERANDS[method]}, 'mine')", globals() | names)
    given = dict(zip(LLVMLITE_PARAMETERS[method].split(), args, strict=False))
    theirs = {key.partition(":")[0]: value for key, value in given.items()}
    ours = {"type": i32} | {key.rpartition(":")[2]: value for key, value in given.items()}
    call, before = getattr(names["b"], method), str(names["m"])
    try:
        built = call(**theirs) if by_keyword else call(*args)
    except ll.OperandError as error:
        problem = error
    else:
        assert by_keyword
        assert (built.name, theirs.keys() - ours.keys()) == ("mine", set())
        return
    assert isinstance(problem, TypeError)
    assert str(names["m"]) == before
    built = eval(str(problem).partition("; write ")[2], ours | {method: call})
    assert built.name == ("" if method == "fence" else "mine")


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        ("b.add(x, x, 'sum')", "name is a keyword; write add(lhs, rhs, name='sum')"),
        ("b.add(x, x, flags=['nsw', 'nuw'])", "write add(lhs, rhs, nsw=True, nuw=True)"),
        ("b.sdiv(x, x, 'q', ('exact',))", "write sdiv(lhs, rhs, exact=True, name='q')"),
        ("b.xor(x, x, flags=())", "write xor(lhs, rhs)"),
        ("b.fadd(y, y, flags=['fast'])", "write fadd(lhs, rhs, fast_math=True)"),
        ("b.fneg(y, flags=['nnan', 'nsz'])", "write fneg(value, fast_math='nnan nsz')"),
        ("b.phi(f32, flags=['fast'])", "write phi(type, fast_math=True)"),
        ("b.phi(i32, [], 'p')", "write phi(type, name='p')"),
        ("b.load(p)", "does not know what it points to; write load(type, pointer)"),
        ("b.load(p, name='v', align=4)", "write load(type, pointer, align=4, name='v')"),
        ("b.load(p, typ=i32)", "typ is called type; write load(type, pointer)"),
        ("b.load(i32, p, 'v')", "here name is a keyword; write load(type, pointer, name='v')"),
        ("b.store(x, p, 4)", "write store(value, pointer, align=4)"),
        ("b.store(x, ptr=p)", "ptr is called pointer"),
        ("b.gep(p, [x])", "write gep(type, pointer, indices)"),
        ("b.gep(p, [x], True)", "write gep(type, pointer, indices, inbounds=True)"),
        ("b.gep(p, [x], source_etype=i8)", "source_etype is called type"),
        ("b.alloca(i32, size=x)", "write alloca(type, count=count)"),
        ("b.call(g, [x], cconv='fastcc')", "write call(callee, args, calling_convention='fastcc')"),
        ("b.call(g, [x], fastmath=['nnan'])", "fast_math=['nnan']"),
        ("b.call(g, [x], attrs=('cold',))", "attributes=('cold',)"),
        ("b.call(g, [x], arg_attrs={0: 'inreg'})", "arg_attributes=[a list for each argument]"),
        ("b.invoke(g, [x], to, pad, fastmath=())", "it has no fast_math"),
        ("b.landingpad(PAIR, 'e', True)", "write landingpad(type, cleanup=True, name='e')"),
        ("b.resume(landingpad=s)", "write resume(value)"),
        ("b.position_before(instr=x)", "write position_before(instruction)"),
        ("b.position_after(instr=x)", "instr is called instruction; write position_after("),
        ("b.br(target=to)", "target is called block; write br(block)"),
        ("b.cond_br(cond=c, truebr=to, falsebr=pad)", "write cond_br(condition, then, otherwise)"),
        ("b.cond_br(c, to, falsebr=pad)", "here falsebr is called otherwise; write"),
        ("b.indirectbr(addr=p)", "write indirectbr(address)"),
        ("BlockAddress(f, basic_block=to)", "write BlockAddress(function, block)"),
        ("b.if_else(c, likely=True)", "prof metadata); write if_else(condition)"),
        ("b.if_(c, True)", "write if_(condition)"),
        ("b.add(x, x, nsww=True)", "did you mean 'nsw'?"),
        ("b.add(x)", "does not fit add(lhs, rhs, *, nsw=False, nuw=False, name=''): missing"),
        ("b.add(x, x, lhs=x)", "multiple values"),
        ("b.add(x, x, True)", "too many positional"),
        ("Function(m, g.function_type, 'h')", "write module.add_function(name, type)"),
        ("GlobalVariable(m, i32, name='v')", "write module.add_global(name, type, initializer)"),
        ("Block(f, 'next')", "write function.append_block(name)"),
        ("Argument(f, i32)", "function.args"),
        ("Instruction(to, i32, 'add', [])", "a Module, Function or Builder makes values"),
        ("Constant(i32, 5)", "write ll.const(type, value)"),
        ("Constant(typ=i32, constant=5)", "write ll.const(type, value)"),
        ("i32(5)", "write ll.const(i32, 5)"),
        ("f32(0.5)", "write ll.const(f32, 0.5)"),
        ("ptr(None)", "write ll.const(ptr, None)"),
        ("LANES([1, 2])", "[1, 2])"),
        ("FloatType()", "llvmlite's is llforge.f32"),
        ("PointerType(i32, 1)", "PointerType(address_space)"),
        ("PointerType(addrspace=1)", "PointerType(address_space)"),
        ("FunctionType(i32, [], var_arg=True)", "FunctionType(result, params, vararg=False)"),
        ("InlineAsm(g.function_type, '', '', side_effect=True)", "side_effects=False"),
    ],
)
def test_the_error_is_ours_and_still_a_type_error(call, advice, names):
    for kind in (ll.OperandError, TypeError):
        with refused(names["m"], re.escape(advice), kind):
            eval(call, globals() | names)


def test_a_pointer_has_no_pointee():
    with pytest.raises(ll.OperandError, match=r"use llforge\.ptr"):
        ll.PointerType(i32)


def test_other_errors_are_left_as_they_are(names):
    def failing():
        yield names["x"]
        raise TypeError("mine")

    with pytest.raises(TypeError, match=r"^mine$"):
        names["b"].call(names["g"], failing())
    with pytest.raises(TypeError, match=r"^mine$"):
        ll.FunctionType(i32, failing())
    with pytest.raises(ll.OperandError, match="add needs") as caught:
        names["b"].add(names["x"], names["y"])
    assert not isinstance(caught.value, TypeError)
    # The call went straight to the core, which is what pays for the wrapper.
    assert len(traceback.extract_tb(caught.value.__traceback__)) == 1


def test_right_calls_bind_as_in_python(names):
    b, x, p = names["b"], names["x"], names["p"]
    computed = {"".join(["na", "me"]): "late"}  # Not interned.
    assert str(b.sub(rhs=1, nuw=True, lhs=x, name="less")).strip() == "%less = sub nuw i32 %a, 1"
    assert b.add(x, x, **computed).name == "late"
    assert (b.alloca(i8).count, b.alloca(i8, x).count) == (None, x)
    assert b.gep(i64, indices=[1], pointer=p, nuw=True).data == ll.data.GetElementPtr(
        i64, p, [ll.const(i64, 1)], nuw=True
    )


def test_a_wrapped_method_is_still_a_method():
    class Mine(ll.Builder):
        def add(self, lhs, rhs, name=""):
            return super().add(lhs, rhs, nsw=True, name=name)

    b, x = start(i32, i32)
    assert Mine(b.block).add(x, x, "sum").nsw
    assert ll.Builder.add(b, x, x).opcode == "add"
    assert (b.add.__name__, b.add.__doc__) == ("add", ll.Builder.add.__doc__)
    assert [*inspect.signature(b.add).parameters] == ["lhs", "rhs", "nsw", "nuw", "name"]


def test_a_type_is_not_taken_for_a_callback():
    with pytest.raises(ll.OperandError, match="address"):
        ll.JIT().define("f", ll.FunctionType(i32))
