import pytest

import llforge as ll
from llforge import i32, ptr, transform
from tests.support.modules import compiled, refused
from tests.support.tools import clang_ir

FACTORIAL = """
define internal i32 @factorial(i32 %unused, i32 noundef %n) noinline {
entry:
  %is_last = icmp eq i32 %n, 0
  br i1 %is_last, label %end, label %more
more:
  %less = sub i32 %n, 1
  %rest = tail call i32 @factorial(i32 %unused, i32 noundef %less)
  %product = mul i32 %rest, %n
  br label %end
end:
  %result = phi i32 [ 1, %entry ], [ %product, %more ]
  ret i32 %result
}
define i32 @f(i32 %x) {
  %slot = alloca i32
  %got = tail call i32 @factorial(i32 0, i32 noundef %x), !note !0
  %late = add i32 %x, 1
  ret i32 %got
}
!0 = !{}"""


@pytest.fixture
def m():
    return ll.parse(FACTORIAL)


def results(m):
    return [*map(compiled(m)["f"], range(6))]


def test_a_function_can_be_inlined_into_itself(m):
    call = m.functions["factorial"].instructions["rest"]
    for _ in range(2):
        call = transform.inline(call)[0]
    assert len(m.functions["factorial"].find("mul")) == 4
    transform.inline(m.functions["f"].instructions["got"])
    assert results(m) == [1, 1, 2, 6, 24, 120]


def test_inlined_code_says_where_it_was_called():
    m = ll.parse(clang_ir("int g(int x) { return x * 3; }\n\nint f(int x) { return g(x); }", "-g"))
    transform.inline(m.functions["f"].find("call")[0])
    m.verify()
    [product] = m.functions["f"].find("mul")
    assert (product.location.line, product.location.inlined_at.line) == (1, 3)


@pytest.mark.parametrize(
    ("callee", "reason"),
    [
        ("declare void @g()", "declaration"),
        ("define weak void @g() { ret void }", "another definition"),
        ("define void @g(i8) { ret void }", "is called as"),
        ("define fastcc void @g() { ret void }", "convention"),
        ("@g = global i8 0", "not known"),
        ('define void @g() "target-features"="+avx2" { ret void }', "avx2, which @f lacks"),
        ("define void @g() sanitize_address { ret void }", "sanitizers"),
        ("define void @g() presplitcoroutine { ret void }", "coroutine"),
        ("declare void @setjmp() returns_twice  define void @g() { call void @setjmp() ret void }", "frame"),
        ("define void @g() { indirectbr ptr null, [] }", "computed gotos"),
    ],
)  # fmt: skip
def test_what_cannot_be_inlined(callee, reason):
    m = ll.parse(f"{callee}\ndefine void @f() {{ call void @g()  ret void }}")
    with refused(m, reason, ll.TransformError):
        transform.inline(m.functions["f"].instructions[0])


def test_a_call_is_inlined_through_an_alias():
    m = ll.parse("""@a = alias i8 (), ptr @g  define i8 @g() { ret i8 4 }
                    define i8 @f() { %r = call i8 @a()  ret i8 %r }""")
    transform.inline(m.functions["f"].instructions["r"])
    assert m.functions["f"].entry.terminator.operands[0] == ll.const(ll.i8, 4)


def test_outlining_takes_blocks_in_any_order(m):
    f = m.functions["factorial"]
    product = f.instructions["product"]
    new = transform.outline(reversed(f.blocks), "body")
    assert (new.name, new.linkage, product.function) == ("body", "internal", new)
    assert results(m) == [1, 1, 2, 6, 24, 120]


def test_what_cannot_be_outlined(m):
    blocks = m.functions["factorial"].blocks
    with refused(m, "more than one entry: %more and %end", ll.TransformError):
        transform.outline([blocks["more"], blocks["end"]], "g")
    with refused(m, "@f"):
        transform.outline([blocks["more"]], "f")
    with refused(m, "one function"):
        transform.outline([blocks["more"], m.functions["f"].entry], "g")


def test_a_slot_keeps_its_contents_between_runs_of_outlined_code():
    m = ll.parse("""
    define i32 @f(i32 %n) {
    entry:
      %last = alloca i32
      call void @llvm.lifetime.start.p0(ptr %last)
      br label %test
    test:
      %i = phi i32 [ 0, %entry ], [ %next, %body ]
      %seen = phi i32 [ 0, %entry ], [ %old, %body ]
      %done = icmp eq i32 %i, %n
      br i1 %done, label %end, label %body
    body:
      %old = load i32, ptr %last
      %next = add i32 %i, 1
      store i32 %next, ptr %last
      br label %test
    end:
      call void @llvm.lifetime.end.p0(ptr %last)
      ret i32 %seen
    }""")
    transform.outline([m.functions["f"].blocks["body"]], "step")
    ll.optimize(m)
    assert compiled(m)["f"](9) == 8


def test_outlined_code_has_its_name_in_the_debugger():
    m = ll.parse(clang_ir("int f(int x) { return x * 3; }", "-g"))
    described = transform.outline(m.functions["f"].blocks, "tripled").metadata["dbg"].data
    assert (described.name, described.linkage_name) == ("tripled", "tripled")


def test_a_parameter_is_threaded_through_recursion(m):
    old = m.functions["factorial"]

    def argument(call):
        caller = call.function
        return caller.args[-1] if caller.name == "factorial" else caller.instructions["slot"]

    new = transform.add_parameter(old, ptr, argument, "context")
    inner, outer = new.instructions["rest"], m.functions["f"].instructions["got"]
    assert not old.is_alive
    assert [f.name for f in m.functions] == ["factorial", "f"]
    assert (new.linkage, new.args[-1].name, inner.args[-1]) == ("internal", "context", new.args[-1])
    assert "noinline" in new.attributes
    assert "noundef" in new.args[1].attributes
    assert "note" in outer.metadata
    assert (inner.tail, outer.tail) == ("tail", None)  # The second now reaches its caller's stack.
    assert results(m) == [1, 1, 2, 6, 24, 120]


@pytest.mark.parametrize(
    ("argument", "error", "reason"),
    [
        (lambda call: 1 // (call.name != "rest"), ZeroDivisionError, "zero"),
        (lambda call: ll.const(ll.i8, 1), ll.OperandError, "is i32"),
        (lambda call: call.function.instructions.get("late", 0), ll.TransformError, "no value yet"),
        (lambda call: call.function.module.functions["f"].args[0], ll.OperandError, "@f"),
    ],
)
def test_a_wrong_argument_leaves_the_function_and_its_handles(m, argument, error, reason):
    old = m.functions["factorial"]
    parameter = old.args[1]
    with refused(m, reason, error):
        transform.add_parameter(old, i32, argument, "n")
    assert (old.name, parameter.name) == ("factorial", "n")
    assert results(m) == [1, 1, 2, 6, 24, 120]


def test_a_new_parameter_comes_before_the_variadic_ones():
    m = ll.parse(
        "declare void @g(i8, ...)  define void @f() { call void (i8, ...) @g(i8 1, i64 noundef 3) ret void }"
    )
    transform.add_parameter(m.functions["g"], i32, 2)
    assert "@g(i8 1, i32 2, i64 noundef 3)" in str(m)


@pytest.mark.parametrize(
    ("user", "reason"),
    [
        ("@p = global ptr @g", "address is taken by @p"),
        ("define ptr @f() { ret ptr @g }", "address is taken in @f"),
        ("define void @f() { call void @g()  ret void }", "calls it as"),
        ("define void @f(i8 %x) { musttail call void @g(i8 %x)  ret void }", "musttail"),
    ],
)
def test_signatures_that_cannot_change(user, reason):
    m = ll.parse(f"define void @g(i8) {{ ret void }}\n{user}")
    with refused(m, reason, ll.TransformError):
        transform.add_parameter(m.functions["g"], i32, 0)
    with refused(m, reason, ll.TransformError):
        transform.remove_parameter(m.functions["g"].args[0])


@pytest.mark.parametrize("type", [ll.void, ll.token, ll.label, ll.metadata, None])
def test_types_that_no_parameter_has(m, type):
    with refused(m, "type|valid", ll.Error):
        transform.add_parameter(m.functions["factorial"], type, 0)


def test_removing_a_parameter_moves_the_attributes_of_the_rest(m):
    unused, used = m.functions["factorial"].args
    with refused(m, "%is_last still uses it|%product still uses it", ll.TransformError):
        transform.remove_parameter(used)
    [n] = transform.remove_parameter(unused).args
    assert "noundef" in n.attributes
    assert "@factorial(i32 noundef %x)" in str(m)
    assert results(m) == [1, 1, 2, 6, 24, 120]


def test_inside_passes(m):
    @ll.function_pass
    def reshape(f):
        for call in [call for call in f.find("call") if f.name == "f"]:
            transform.inline(call)
        transform.outline([f.blocks[-1]], f"{f.name}.end")

    @ll.module_pass
    def narrow(module):
        transform.remove_parameter(module.functions["factorial"].args[0])
        transform.copy_function(ll.parse("define i32 @g() { ret i32 9 }").functions[0], module)

    ll.optimize(m, ["instcombine", reshape, "gvn", narrow, "default<O2>"])
    assert results(m) == [1, 1, 2, 6, 24, 120]
    assert compiled(m)["g"]() == 9
