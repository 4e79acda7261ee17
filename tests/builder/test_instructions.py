"""Each builder method against the text that LLVM should print for it, and against its data."""

import numpy as np
import pytest
from msgspec.structs import replace

import llforge as ll
from llforge import const, data, f32, f64, i8, i16, i32, i64, ptr, void
from tests.support.modules import compiled, refused, start

PRELUDE = """
%pair = type { i32, [2 x double] }
declare fastcc double @callee(i32, ptr)
declare i32 @printf(ptr, ...)
declare i1 @llvm.type.test(ptr, metadata)
define i32 @f(i32 %x, i32 %y, i64 %w, double %d, float %s, i1 %c, ptr %p, <4 x i64> %v, %pair %t) {
entry:
  unreachable
one:
  unreachable
two:
  unreachable
}
"""
PAIR = ll.StructType([i32, ll.ArrayType(f64, 2)], name="pair")


@pytest.fixture
def scope():
    """What the expressions below can name."""
    module = ll.parse(PRELUDE, isolate=False)
    f = module.functions["f"]
    named = {value.name: value for value in (*module.functions, *f.args, *f.blocks)}
    return vars(ll) | named | {"b": ll.Builder(f.append_block("here")), "m": module, "PAIR": PAIR}


BUILT = {
    **{f"b.{op}(x, y, nsw=True, nuw=True)": f"{op} nuw nsw i32 %x, %y" for op in ("add", "sub", "mul", "shl")},
    **{f"b.{op}(x, 2, exact=True)": f"{op} exact i32 %x, 2" for op in ("udiv", "sdiv", "lshr", "ashr")},
    **{f"b.{op}(7, x)": f"{op.rstrip('_')} i32 7, %x" for op in ("urem", "srem", "and_", "or_", "xor")},
    **{f"b.{op}(d, 1, fast_math=True)": f"{op} fast double %d, 1.000000e+00" for op in ("fadd", "fsub", "fmul", "fdiv", "frem")},
    **{f"b.icmp('{p}', x, y)": f"icmp {p} i32 %x, %y" for p in ll.IntPredicate},
    **{f"b.fcmp('{p}', d, d)": f"fcmp {p} double %d, %d" for p in ll.FloatPredicate},
    **{f"b.fneg(s, fast_math=['{flag}'])": f"fneg {flag} float %s" for flag in ll.FastMath},
    **{
        f"b.atomicrmw('{op}', p, {name})": f"atomicrmw {op} ptr %p, {type} %{name} seq_cst, align 4"
        for op in ll.AtomicOperation
        for name, type in [("s", "float") if op.startswith("f") else ("x", "i32")]
    },
    "b.add(const(i8, 1), const(i8, 2))": "add i8 1, 2",
    "b.add(v, 1)": "add <4 x i64> %v, splat (i64 1)",
    "b.or_(x, y, disjoint=True)": "or disjoint i32 %x, %y",
    "b.neg(x, nsw=True)": "sub nsw i32 0, %x",
    "b.neg(x, nuw=True)": "sub nuw i32 0, %x",
    "b.not_(c)": "xor i1 %c, true",
    "b.icmp(IntPredicate.ULT, x, 1, samesign=True)": "icmp samesign ult i32 %x, 1",
    "b.fcmp('oeq', s, 0.5, fast_math='nnan ninf')": "fcmp nnan ninf oeq float %s, 5.000000e-01",
    "b.is_null(p)": "icmp eq ptr %p, null",
    "b.is_not_null(x)": "icmp ne i32 %x, 0",
    "b.trunc(x, i8, nsw=True, nuw=True)": "trunc nuw nsw i32 %x to i8",
    "b.zext(x, i64, nneg=True)": "zext nneg i32 %x to i64",
    "b.sext(x, i64)": "sext i32 %x to i64",
    "b.fptrunc(d, f16, fast_math='nsz')": "fptrunc nsz double %d to half",
    "b.fpext(s, f64)": "fpext float %s to double",
    "b.fpext(s, f128, fast_math='ninf')": "fpext ninf float %s to fp128",
    "b.fptoui(d, i8)": "fptoui double %d to i8",
    "b.fptosi(d, i8)": "fptosi double %d to i8",
    "b.uitofp(x, f32, nneg=True)": "uitofp nneg i32 %x to float",
    "b.sitofp(x, f32)": "sitofp i32 %x to float",
    "b.ptrtoint(p, i32)": "ptrtoint ptr %p to i32",
    "b.ptrtoaddr(p, i64)": "ptrtoaddr ptr %p to i64",
    "b.inttoptr(w)": "inttoptr i64 %w to ptr",
    "b.bitcast(d, i64)": "bitcast double %d to i64",
    "b.addrspacecast(p, PointerType(1))": "addrspacecast ptr %p to ptr addrspace(1)",
    "b.int_cast(x, i64, signed=True)": "sext i32 %x to i64",
    "b.int_cast(x, i64, signed=False)": "zext i32 %x to i64",
    "b.int_cast(x, i8, signed=True)": "trunc i32 %x to i8",
    "b.float_cast(d, f32)": "fptrunc double %d to float",
    "b.float_cast(s, f64)": "fpext float %s to double",
    "b.pointer_cast(p, i64)": "ptrtoint ptr %p to i64",
    "b.pointer_cast(p, PointerType(2))": "addrspacecast ptr %p to ptr addrspace(2)",
    "b.zext_or_bitcast(x, f32)": "bitcast i32 %x to float",
    "b.zext_or_bitcast(x, i64)": "zext i32 %x to i64",
    "b.sext_or_bitcast(w, f64)": "bitcast i64 %w to double",
    "b.sext_or_bitcast(x, i64)": "sext i32 %x to i64",
    "b.trunc_or_bitcast(x, i8)": "trunc i32 %x to i8",
    "b.trunc_or_bitcast(s, i32)": "bitcast float %s to i32",
    "b.alloca(PAIR)": "alloca %pair, align 8",
    "b.alloca(i8, x, align=64, address_space=5)": "alloca i8, i32 %x, align 64, addrspace(5)",
    "b.alloca(ptr, inalloca=True, swifterror=True)": "alloca inalloca swifterror ptr, align 8",
    "b.load(i16, p, volatile=True)": "load volatile i16, ptr %p, align 2",
    "b.load(i64, p, ordering='acquire', sync_scope='agent')": 'load atomic i64, ptr %p syncscope("agent") acquire, align 8',
    "b.store(d, p, align=1, name='ignored')": "store double %d, ptr %p, align 1",
    "b.store(x, p, ordering='release')": "store atomic i32 %x, ptr %p release, align 4",
    "b.store(x, p, volatile=True, ordering='unordered', sync_scope='agent')": 'store atomic volatile i32 %x, ptr %p syncscope("agent") unordered, align 4',
    "b.atomicrmw('xchg', p, p, 'monotonic', volatile=True, align=16, sync_scope='agent')": 'atomicrmw volatile xchg ptr %p, ptr %p syncscope("agent") monotonic, align 16',
    "b.cmpxchg(p, p, p, 'release', 'seq_cst', align=16, sync_scope='agent')": 'cmpxchg ptr %p, ptr %p, ptr %p syncscope("agent") release seq_cst, align 16',
    "b.fence('acq_rel', sync_scope='singlethread')": 'fence syncscope("singlethread") acq_rel',
    "b.cmpxchg(p, x, 1, 'acq_rel', weak=True, volatile=True)": "cmpxchg weak volatile ptr %p, i32 %x, i32 1 acq_rel acquire, align 4",
    "b.gep(PAIR, p, [x, 1, 1], inbounds=True)": "getelementptr inbounds %pair, ptr %p, i32 %x, i32 1, i64 1",
    "b.gep(i8, p, [v], nusw=True, nuw=True)": "getelementptr nusw nuw i8, ptr %p, <4 x i64> %v",
    "b.struct_gep(PAIR, p, 1)": "getelementptr inbounds nuw %pair, ptr %p, i32 0, i32 1",
    "b.extractelement(v, 3)": "extractelement <4 x i64> %v, i64 3",
    "b.insertelement(v, 5, x)": "insertelement <4 x i64> %v, i64 5, i32 %x",
    "b.shufflevector(v, v, [7, None])": "shufflevector <4 x i64> %v, <4 x i64> %v, <2 x i32> <i32 7, i32 poison>",
    "b.extractvalue(t, [1, 0])": "extractvalue %pair %t, 1, 0",
    "b.insertvalue(t, 9, 0)": "insertvalue %pair %t, i32 9, 0",
    "b.ret(3)": "ret i32 3",
    "b.br(one)": "br label %one",
    "b.cond_br(c, one, two)": "br i1 %c, label %one, label %two",
    "b.switch(x, one, {1: two})": "switch i32 %x, label %one [ i32 1, label %two ]",
    "b.indirectbr(p, [one, two])": "indirectbr ptr %p, [label %one, label %two]",
    "b.unreachable()": "unreachable",
    "b.phi(f64, [(d, one), (0, two)], fast_math='nsz')": "phi nsz double [ %d, %one ], [ 0.000000e+00, %two ]",
    "b.select(c, 1, x)": "select i1 %c, i32 1, i32 %x",
    "b.select(c, d, 0, fast_math='nnan')": "select nnan i1 %c, double %d, double 0.000000e+00",
    "b.freeze(t)": "freeze %pair %t",
    "b.va_arg(p, i32)": "va_arg ptr %p, i32",
    "b.call(callee, [1, p], tail=True, fast_math='afn')": "tail call afn fastcc double @callee(i32 1, ptr %p)",
    "b.call(printf, (a for a in [p, d]), tail='notail')": "notail call i32 (ptr, ...) @printf(ptr %p, double %d)",
    "b.call(callee, [x, p], tail='musttail')": "musttail call fastcc double @callee(i32 %x, ptr %p)",
    "b.call(InlineAsm(FunctionType(i32), 'movl $$7, $0', '=r'))": 'call i32 asm "movl $$7, $0", "=r"()',
    "b.call(p, [x], type=FunctionType(i8, [i32]), calling_convention=11, result_attributes=['zeroext'],"
    " arg_attributes=[['inreg']], bundles={'deopt': [w]})": 'call cc11 zeroext i8 %p(i32 inreg %x) [ "deopt"(i64 %w) ]',
    "b.call(InlineAsm(FunctionType(i32), 'mov $0, 7', '=r', True, True, 'intel'))": 'call i32 asm sideeffect alignstack inteldialect "mov $0, 7", "=r"()',
    "b.call(m.functions['llvm.type.test'], [p, 'name'])": 'call i1 @llvm.type.test(ptr %p, metadata !"name")',
    "b.invoke(printf, [p], one, two)": "invoke i32 (ptr, ...) @printf(ptr %p) to label %one unwind label %two",
    "b.callbr(InlineAsm(FunctionType(void), '', '!i'), [], one, [two])": 'callbr void asm "", "!i"() to label %one [label %two]',
    "b.landingpad(PAIR, [None, const(ArrayType(ptr, 1), [f])], cleanup=True)": "landingpad %pair cleanup catch ptr null filter [1 x ptr] [ptr @f]",
    "b.resume(t)": "resume %pair %t",
    "b.catchswitch(None, [one], two)": "catchswitch within none [label %one] unwind label %two",
    "b.cleanuppad(None, [x])": "cleanuppad within none [i32 %x]",
}  # fmt: skip


def text_of(instruction):
    return " ".join(str(instruction).split(" = ", 1)[-1].split())


@pytest.mark.parametrize(("expression", "text"), BUILT.items(), ids=BUILT)
def test_builds_and_emits_again(scope, expression, text):
    built = eval(expression, scope)
    assert text_of(built) == text
    copy = ll.Builder(built.function.append_block()).emit(built.data)
    assert (text_of(copy), copy.data) == (text, built.data)
    assert replace(built.data, name="other") != built.data


REFUSED = {
    "b.add(x, w)": "add needs operands of one type, but %x is i32 and %w is i64; convert one with sext",
    "b.add(const(i32, 1), const(f64, 1))": "1 is i32 and 1.0.* is double",
    "b.add(d, d)": "needs integers, but %d is double; floats have fadd",
    "b.add(1, 2)": r"ll.const\(type, 2\)",
    "b.add(x, 2**32 + 5)": "does not fit i32",
    "b.add(x, None)": "expected a value, not None",
    "b.add(x, one)": "it is a block",
    "b.add(x, y, name=3)": "expected a string",
    "b.add(x, y, name='a\\0')": "NUL",
    "b.add(x, y, nsw='sum')": "True or False",
    "b.fadd(x, y)": "needs floats, but %x is i32",
    "b.fadd(d, d, fast_math='nann')": "did you mean 'nnan'",
    "b.icmp('<', x, y)": "choose from eq, ne",
    "b.icmp('eq', d, d)": "use fcmp",
    "b.fcmp('slt', d, d)": "unknown predicate of fcmp",
    "b.zext(x, i32)": "to a wider one, but %x is i32",
    "b.bitcast(p, i64)": "%p is ptr",
    "b.sext(x, 64)": "expected a type, not 64",
    "b.int_cast(x, f64, signed=True)": "IntType",
    "b.alloca(void)": "needs a type with a size",
    "b.alloca(i8, d)": "an integer as its count",
    "b.alloca(i8, align=3)": "power of two",
    "b.load(i32, w)": "needs a pointer as its address, but %w is i64",
    "b.load(StructType(None, name='o'), p)": "a size",
    "b.load(i32, p, ordering='release')": "cannot have the ordering release",
    "b.load(PAIR, p, ordering='acquire')": "can be atomic only on",
    "b.store(1, p)": "ll.const",
    "b.store(p, x)": "needs a pointer",
    "b.fence('monotonic')": "ordering monotonic",
    "b.cmpxchg(p, d, d)": "integers or pointers",
    "b.atomicrmw('fadd', p, x)": "fadd cannot work on",
    "b.gep(PAIR, p, [0, 2])": "constant i32 below 2",
    "b.gep(PAIR, p, [0, x])": "constant i32 below 2, but %x",
    "b.gep(i32, p, [0, 0])": "too many indices",
    "b.gep(i32, p, 1)": "indices must be a list",
    "b.gep(ArrayType(i8, 1), p, [v, const(VectorType(i8, 2), 1)])": "vectors of one length",
    "b.extractvalue(t, [1, 2])": "out of range",
    "b.extractvalue(v, 0)": "a struct or an array",
    "b.insertvalue(t, d, 0)": "needs i32 as the element, but %d is double",
    "b.extractelement(v, 4)": "out of range",
    "b.shufflevector(v, v, [8])": "from 0 to 7",
    "b.ret(w)": "needs i32 as the function's result",
    "b.ret_void()": "needs a value of type i32",
    "b.ret_aggregate([x])": "element by element",
    "b.br(x)": "needs a block",
    "b.cond_br(x, one, two)": "needs i1 as its condition",
    "b.cond_br(None, one, None)": "needs a condition",
    "b.switch(x, one, [(1, one), (1, two)])": "the case 1 twice",
    "b.switch(x, one, {y: one})": "constant integers",
    "b.phi(void)": "cannot give a value of type void",
    "b.phi(i32, [(w, one)])": "%w is i64",
    "b.select(x, y, y)": "must be i1",
    "b.select(c, x, y, fast_math=True)": "takes no fast-math flags",
    "b.call(callee, [x])": "needs 2 arguments but got 1",
    "b.call(callee, [p, p])": "needs i32 as argument 1, but %p is ptr",
    "b.call(p, [])": "needs its signature",
    "b.call(x, [])": "a function or a pointer",
    "b.call(printf, [p, s])": "promotes variadic arguments to double",
    "b.call(printf, [p, c])": "promotes variadic arguments to int",
    "b.call(printf, [p, 1])": "ll.const",
    "b.call(printf, [p], attributes=['nounwnd'])": "did you mean 'nounwind'",
    "b.call(printf, [p], arg_attributes=[['zeroext']])": "does not fit a value of type ptr",
    "b.call(InlineAsm(FunctionType(i32), '', ''))": "constraints",
    "b.catchpad(x)": "needs a catchswitch",
    "b.cleanupret(x)": "needs a cleanuppad",
    "b.landingpad(PAIR, [p])": "expected a constant",
    "b.malloc(void)": "has no size",
    "b.malloc(i8, d)": "%d is double",
    "b.free(x)": "needs ptr as argument 1",
    "b.ptrdiff(i8, p, x)": "%x is i32",
    "b.emit('add')": "expected an instruction",
    "b.emit(data.Mul(data.Add(x, 1), w))": "operands of one type",
    "b.emit(data.Neg(data.Local('nosuch')))": "no value or block named %nosuch",
}  # fmt: skip


@pytest.mark.parametrize(("expression", "reason"), REFUSED.items(), ids=REFUSED)
def test_refuses_and_changes_nothing(scope, expression, reason):
    with refused(scope["m"], reason):
        eval(expression, scope)


def test_cast_to_the_same_type_builds_nothing(scope):
    b, x, d, p = (scope[name] for name in "bxdp")
    assert [b.int_cast(x, i32, signed=True), b.float_cast(d, f64), b.pointer_cast(p, ptr)] == [
        x,
        d,
        p,
    ]
    assert b.zext_or_bitcast(x, i32) == x
    assert len(b.block.instructions) == 0


def test_vector_index_from_one_pointer_gives_a_vector_of_pointers(scope):
    assert scope["b"].gep(i32, scope["p"], [scope["v"]]).type == ll.VectorType(ptr, 4)


def test_call_takes_attributes_of_its_own(scope):
    call = scope["b"].call(scope["printf"], [scope["p"]], attributes=["cold", '"key"="value"'])
    assert set(call.attributes) == {ll.Attribute("cold"), ll.StringAttribute("key", "value")}
    assert '{ cold "key"="value" }' in str(scope["m"])
    assert not scope["printf"].attributes


@pytest.mark.parametrize("dialect", ll.AsmDialect)
def test_inline_assembly_is_read_as_it_was_made(dialect):
    (b,) = start()
    made = ll.InlineAsm(
        ll.FunctionType(void), "nop", "~{memory}", align_stack=True, dialect=dialect
    )
    b.call(made)
    b.ret_void()
    assert ll.parse(str(b.module)).functions["f"].find("call")[0].callee == made


def test_metadata_argument_is_read_as_it_was_made(scope):
    node = scope["m"].add_metadata(["name"])
    call = scope["b"].call(scope["llvm.type.test"], [scope["p"], ll.MetadataValue(node)])
    assert (call.args[1].metadata, call.args[1].type) == (node, ll.metadata)


@pytest.mark.parametrize(("count", "size"), [((), 24), ((3,), 72), ((np.int8(100),), 2400)])
def test_malloc_asks_for_the_size_of_its_values(count, size):
    (b,) = start()
    call = b.malloc(PAIR, *count)
    assert (call.callee.name, call.args) == ("malloc", (const(i64, size),))


def test_later_additions(scope):
    b, one, two = scope["b"], scope["one"], scope["two"]
    phi, pad = b.phi(i32), b.landingpad(PAIR)
    phi.add_incoming(4, one)
    phi.add_incoming(5, two)
    phi.remove_incoming(two)
    pad.add_clause(scope["f"])
    switch = b.switch(scope["x"], one)
    switch.add_case(2, two)
    jump = ll.Builder(b.function.append_block()).indirectbr(scope["p"])
    jump.add_destination(two)
    assert (phi.incoming, switch.cases) == (((const(i32, 4), one),), ((const(i32, 2), two),))
    assert (pad.data.clauses, jump.data.destinations) == ((scope["f"],), (two,))
    with refused(b.module, "has the case 2 already"):
        switch.add_case(2, one)


def test_funclets_verify():
    (b,) = start()
    f, m = b.function, b.module
    f.personality = m.add_function("__CxxFrameHandler3", ll.FunctionType(i32, vararg=True))
    dispatch, handler, cleanup, done = map(
        f.append_block, ["dispatch", "handler", "cleanup", "done"]
    )
    b.invoke(f, [], done, dispatch)
    b.position_at_end(dispatch)
    switch = b.catchswitch(unwind=cleanup)
    switch.add_handler(handler)
    b.position_at_end(handler)
    leave = b.catchret(b.catchpad(switch, [const(i32, 64)]), done)
    b.position_at_end(cleanup)
    b.cleanupret(pad := b.cleanuppad())
    b.position_at_end(done)
    b.ret_void()
    m.verify()
    with refused(m, "needs a catchpad"):
        leave.operands[0] = pad


def test_helpers_run():
    b, count = start(ll.StructType([i64, i8]), i16)
    memory = b.malloc(f32, count)
    distance = b.ptrdiff(i16, b.gep(f32, memory, [count]), memory)
    b.free(memory)
    b.ret_aggregate([distance, b.load(i8, b.gep(i8, b.global_string("hi"), [1]))])
    assert compiled(b.module)["f"](10) == (20, ord("i"))


def test_two_strings_under_one_name():
    (b,) = start()
    strings = [b.global_string(text, name=".str") for text in ("a", "b")]
    assert [s.initializer.data for s in strings] == [b"a\0", b"b\0"]
    assert len({s.name for s in b.module.globals}) == 2


def test_function_of_another_module_is_declared_unless_private():
    library = ll.parse("""
        define fastcc i8 @triple(i8 signext %x) {
          %y = mul i8 %x, 3
          ret i8 %y
        }
        define private void @secret() {
          ret void
        }""")
    (b,) = start(i8)
    with refused(b.module, "needs 1 argument"):
        b.call(library.functions["triple"], [])
    with refused(b.module, "private to another module"):
        b.call(library.functions["secret"], [])
    b.ret(b.call(library.functions["triple"], [-2]))
    assert "declare fastcc i8 @triple(i8 signext)" in str(b.module)
    assert compiled(b.module, library)["f"]() == -6


def test_front_end_describes_code_as_values():
    b, x = start(i32, i32)
    square = data.Mul(x, x)
    program = [
        data.Add(square, data.Neg(data.Not(square)), name="sum"),
        data.Call(data.Global("abs"), [data.Sub(0, data.Local("sum"))], name="size"),
        data.Ret(data.Local("size")),
    ]
    b.module.declare_function("abs", ll.FunctionType(i32, [i32]))
    total, *_ = map(b.emit, program)
    assert len(b.function.find("mul")) == 1
    assert compiled(b.module)["f"](3) == 19
    match total.data:
        case data.Add(ll.Instruction(data=data.Mul(left, right)), _, nsw=False, name="sum"):
            assert left == right == x
        case other:
            pytest.fail(repr(other))


def test_emit_takes_valid_ir_that_call_refuses():
    b, p, small = start(void, ptr, f32)
    printf = b.module.declare_function("printf", ll.FunctionType(i32, [ptr], vararg=True))
    assert b.emit(data.Call(printf, [p, small])).args == (p, small)


def test_float_cast_between_formats_of_one_width():
    b, x = start(ll.f32, ll.f32)
    b.ret(b.fpext(b.float_cast(b.fptrunc(x, ll.f16), ll.bf16), ll.f32))
    assert compiled(b.module)["f"](1.5) == 1.5
