import pytest

import llforge as ll
from llforge import transform
from tests.support.corpus import comparable
from tests.support.modules import compiled, refused
from tests.support.tools import clang_ir, run_tool

SOURCE = """
int sink(int *);
int f(int n) {
  int a = 1, b = 2, escapes = n, *alias = &a;
  for (int i = 0; i < n; ++i) { int t = *alias; a = b; b = t + i; }
  return a * 100 + b + (n < 0 ? sink(&escapes) : 0);
}"""


def unoptimised(*flags):
    return clang_ir(SOURCE, "-Xclang", "-disable-O0-optnone", "-fno-discard-value-names", *flags)


def test_promote_is_mem2reg():
    m = ll.parse(text := unoptimised("-g"))
    assert transform.promote(m.functions["f"]) == 6
    assert comparable(m) == comparable(
        run_tool("opt", "-S", "-passes=mem2reg", stdin=text).decode()
    )


def test_promoting_named_slots_is_all_or_nothing():
    m = ll.parse(unoptimised())
    slots = m.functions["f"].instructions
    with refused(m, "cannot promote %escapes: .* uses its address", ll.TransformError):
        transform.promote([slots["b"], slots["escapes"]])
    assert transform.promote([slots["b"], slots["i"], slots["b"]]) == 2
    assert transform.promote([]) == 0
    assert "t" in slots
    assert "b" not in slots


def test_demoting_every_value_keeps_phis_that_swap():
    m = ll.parse(unoptimised())
    m.link(ll.parse("define i32 @sink(ptr) { ret i32 0 }"))
    f = m.functions["f"]
    transform.promote(f)
    before = [*map(compiled(m)["f"], range(6))]
    slots = [transform.demote(inst) for inst in [*f.find("phi", "add", "mul")]]
    assert not f.find("phi")
    assert {(slot.opcode, slot.block) for slot in slots} == {("alloca", f.entry)}
    assert [*map(compiled(m)["f"], range(6))] == before


def test_an_unused_value_is_demoted_and_not_erased():
    m = ll.parse("declare i8 @g()  define void @f() { %r = call i8 @g()  ret void }")
    f = m.functions["f"]
    transform.demote(f.instructions["r"])
    assert [inst.opcode for inst in f.instructions] == ["alloca", "call", "store", "ret"]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("%v = musttail call i8 @f()  ret i8 %v", "between the call of @f and its ret"),
        ("%v = call token @llvm.experimental.convergence.anchor()  ret i8 0", "type token"),
        ("%v = alloca i8  call void @llvm.lifetime.start.p0(ptr %v)  ret i8 0", "the slot itself"),
    ],
)
def test_what_cannot_be_demoted(body, reason):
    m = ll.parse(f"define i8 @f() {{ {body} }}")
    with refused(m, reason, ll.TransformError):
        transform.demote(m.functions["f"].instructions["v"])


def test_simplify_changes_nothing():
    m = ll.parse("""define i8 @f(i8 %x) {
      %same = add i8 %x, 0
      %zero = sub i8 %x, %x
      %new = mul i8 %x, 2
      ret i8 %new }""")
    f, before = m.functions["f"], str(m)
    assert [*map(transform.simplify, f.instructions)] == [f.args[0], ll.const(ll.i8, 0), None, None]
    assert str(m) == before


def test_simplify_does_not_trust_a_loop_that_is_yet_to_be_closed():
    m = ll.parse(
        "define i8 @f() { entry: br label %loop  loop: %i = phi i8 [0, %entry]  ret i8 %i }"
    )
    f = m.functions["f"]
    assert transform.simplify(f.instructions["i"]) == ll.const(ll.i8, 0)
    f.blocks["loop"].terminator.erase()
    with pytest.raises(ll.VerifyError):
        transform.simplify(f.instructions["i"])


def test_dead_code_includes_cycles_and_unused_slots():
    m = ll.parse("""
    declare i1 @more()
    define void @f(ptr %p) {
    entry:
      %slot = alloca i8
      call void @llvm.lifetime.start.p0(ptr %slot)
      %read = load i8, ptr %slot
      %kept = load volatile i8, ptr %p
      br label %loop
    loop:
      %i = phi i8 [ %read, %entry ], [ %next, %loop ]
      %next = add i8 %i, 1
      %again = call i1 @more()
      br i1 %again, label %loop, label %end
    end:
      ret void
    }""")
    f = m.functions["f"]
    assert transform.remove_dead_code(f) == 5
    assert [inst.name for inst in f.instructions if inst.name] == ["kept", "again"]
    assert transform.remove_dead_code(f) == 0


def test_a_dead_variable_stays_visible_to_the_debugger():
    text = clang_ir(
        "int f(int x) { int y = x + 5; return x; }", "-g", "-Xclang", "-disable-O0-optnone"
    )
    f = ll.parse(text).functions["f"]
    transform.promote(f)
    assert transform.remove_dead_code(f) == 1
    assert "DW_OP_plus_uconst, 5" in str(f)


COUNTING = """
define i32 @f(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %odd ], [ %next, %even ]
  %sum = phi i32 [ 0, %entry ], [ %sum, %odd ], [ %more, %even ]
  %next = add nuw i32 %i, 1
  %done = icmp uge i32 %i, LIMIT
  br i1 %done, label %end, label %body
body:
  %is_odd = trunc i32 %i to i1
  br i1 %is_odd, label %odd, label %even
odd:
  switch i32 %i, label %loop []
even:
  %more = add i32 %sum, %n
  br label %loop
end:
  ret i32 %sum
}"""


@pytest.mark.parametrize("count", [1, 2, 3, 7])
@pytest.mark.parametrize("change", [transform.unroll, transform.peel])
def test_a_loop_in_no_canonical_form(change, count):
    m = ll.parse(COUNTING.replace("LIMIT", "%n"))
    f, before = m.functions["f"], [*map(compiled(m)["f"], range(12))]
    [loop] = ll.analysis.loops(f)
    change(loop, count)
    assert len(f.find("icmp")) == count + (change is transform.peel)
    assert [*ll.analysis.loops(f)] == [loop]
    assert [*map(compiled(m)["f"], range(12))] == before


def test_unrolling_all_trips_leaves_no_loop():
    m = ll.parse(COUNTING.replace("LIMIT", "5"))
    [loop] = ll.analysis.loops(m.functions["f"])
    transform.unroll(loop, 10**30)
    assert not ll.analysis.loops(m.functions["f"])
    assert compiled(m)["f"](7) == 21
    for error in ll.TransformError, ll.StaleHandleError:
        with refused(m, "removed this loop", error):
            transform.peel(loop, 1)


def test_counts_that_do_not_fit():
    m = ll.parse(COUNTING.replace("LIMIT", "%n"))
    [loop] = ll.analysis.loops(m.functions["f"])
    for count in 0, -1, 2.0, True, None:
        with refused(m, "count must be"):
            transform.unroll(loop, count)
    for change in transform.unroll, transform.peel:
        with refused(m, "limit", ll.TransformError):
            change(loop, 10**7)
