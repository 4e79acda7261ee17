"""What LLVM's analyses and demanglers would crash on, or never finish."""

import llforge as ll
from llforge import analysis, i32, ptr

from .harness import DEBUG_FLAG, DEEP, case, cases, on_small_stack, raises, start


def doubling(level):
    """Return a type that names the one before it twice."""
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    before = f"S{digits[level // 36].lstrip('0')}{digits[level % 36]}_"
    return f"S_I{before}{before}E"


def demangles(name, start):
    def work():
        assert ll.demangle(name).startswith(start)

    on_small_stack(work)


cases(
    {
        "deep_cpp": ["_Z1f" + "P" * DEEP + "i", "f(int***"],
        "too_deep_cpp": ["_Z1f" + "P" * 100 * DEEP + "i", "_Z1fPPP"],
        "deep_msvc": ["?f@@YAX" + "PEA" * DEEP + "H@Z", "void __cdecl f(int ***"],
        "deep_rust": ["_RINvC1a1f" + "R" * DEEP + "lE", "_RINv"],
        "exponential": ["_Z1f1aIiE" + "".join(map(doubling, range(60))), "_Z1f1aIiE"],
    },
    demangles,
)


@case
def evolution_of_a_long_chain():
    b, x = start()
    value = x
    for _ in range(DEEP // 5):
        value = b.udiv(b.add(value, 1), x)
    b.ret(value)

    def work():
        formula = analysis.evolution(value)
        assert formula == analysis.evolution(value)
        assert "..." in repr(formula)
        assert len({analysis.evolution(inst) for inst in b.function.find("udiv")}) == DEEP // 5

    on_small_stack(work)


@case
def evolution_that_shares_its_parts():
    b, value = start()
    for _ in range(200):
        value = b.udiv(b.add(value, 1), value)
    b.ret(value)
    before = analysis.evolution(value)
    value.name = "edited"
    assert {before} == {analysis.evolution(value)}
    assert len(repr(before)) < 10_000


@case
def base_of_a_long_chain():
    b, p = start(ptr, [ptr])
    chain = [p]
    for _ in range(DEEP):
        chain.append(b.gep(i32, chain[-1], [1]))
    b.ret(chain[-1])
    assert [analysis.pointer_base(each) for each in reversed(chain)] == [
        (p, 4 * n) for n in range(DEEP, -1, -1)
    ]
    assert analysis.describe_address(chain[-1]) is None


@case
def addresses_that_are_made_of_themselves():
    f = ll.parse("""
        define void @f(ptr %p) {
          store i32 0, ptr %p
          ret void
        dead:
          %a = getelementptr i32, ptr %b, i64 %i
          %b = getelementptr i32, ptr %a, i64 1
          %i = add i64 %i, 1
          %own = load ptr, ptr %own
          store i32 1, ptr %b
          br label %dead
        }""").functions["f"]
    live, dead = f.find("store")
    assert analysis.pointer_base(f.instructions["b"])[1] is None
    assert analysis.evolution(f.instructions["i"]) == f.instructions["i"]
    assert analysis.dependence(live, dead) is analysis.memory_ssa(f).clobber(dead) is None
    assert not any(analysis.describe_address(f.instructions[name]) for name in ("a", "own"))
    assert analysis.block_frequency(f)[dead.block] == 0


@case
def scalable_vectors():
    f = ll.parse("""
        define void @f(ptr %p, ptr noalias %q) {
          %next = getelementptr <vscale x 4 x i32>, ptr %p, i64 1
          %v = load <vscale x 4 x i32>, ptr %p
          %sum = add <vscale x 4 x i32> %v, %v
          store <vscale x 4 x i32> %sum, ptr %next
          store <vscale x 4 x i32> %sum, ptr %q
          ret void
        }""").functions["f"]
    address, load, add, near, apart, _ = f.instructions
    assert analysis.pointer_base(address) == (f.args[0], None)
    assert analysis.describe_address(address) is None
    assert "vscale" in repr(analysis.evolution(address))
    assert (analysis.dependence(load, near).kind, analysis.dependence(load, apart)) == (
        "anti",
        None,
    )
    assert analysis.cost(add, "x86_64-linux-gnu") is None
    assert analysis.cost(add, ll.Target("aarch64-linux-gnu", features="+sve")) == 1


@case
def cost_that_llvm_gives_up_on():
    f = ll.parse("""
        define <vscale x 2 x i32> @f(<vscale x 2 x i32> %v) {
          %turned = call <vscale x 2 x i32> @llvm.vector.reverse(<vscale x 2 x i32> %v)
          ret <vscale x 2 x i32> %turned
        }""").functions["f"]
    for _ in range(3):
        assert analysis.cost(f.instructions["turned"], "x86_64-linux-gnu") is None


@case
def cost_on_a_processor_that_does_not_fit():
    b, x = start()
    b.ret(x)
    b.function.attributes.add('"target-cpu"="i386"')
    with raises(ll.CompileError, "does not fit"):
        analysis.cost(b.function.instructions[0], "x86_64-linux-gnu")


@case
def analyses_outlive_their_module():
    b, p = start(i32, [ptr])
    load = b.load(i32, p)
    b.ret(total := b.add(load, 1))
    memory, formula = analysis.memory_ssa(b.function), analysis.evolution(total)
    assert memory.clobber(load) is None
    b.module.context.close()
    for use in (lambda: memory.clobber(load), lambda: formula.operands):
        with raises(ll.StaleHandleError, "closed"):
            use()
    for _ in range(8):  # These push the old results out.
        b, x = start()
        assert analysis.cost(b.ret(x)) is not None


@case
def debug_types_that_contain_themselves():
    m = ll.parse(
        DEBUG_FLAG
        + """
        @g = global [4 x ptr] zeroinitializer, !dbg !0, !dbg !10
        !llvm.dbg.cu = !{!2}
        !0 = !DIGlobalVariableExpression(var: !1, expr: !DIExpression())
        !1 = distinct !DIGlobalVariable(name: "g", scope: !2, type: !4, isDefinition: true)
        !2 = distinct !DICompileUnit(language: DW_LANG_C, file: !3)
        !3 = !DIFile(filename: "a.c", directory: "/")
        !4 = distinct !DICompositeType(tag: DW_TAG_union_type, size: 256, elements: !{!5, !6})
        !5 = !DIDerivedType(tag: DW_TAG_member, name: "a", baseType: !4, size: 256)
        !6 = !DIDerivedType(tag: DW_TAG_inheritance, baseType: !4, size: 256)
        !10 = !DIGlobalVariableExpression(var: !11, expr: !DIExpression())
        !11 = distinct !DIGlobalVariable(name: "h", scope: !2, type: !12, isDefinition: true)
        !12 = distinct !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !13, size: 64)
        !13 = distinct !DISubroutineType(types: !{!12, !12, !12})
        define ptr @f() {
          %x = load ptr, ptr getelementptr (i8, ptr @g, i64 8)
          ret ptr %x
        }"""
    )
    assert [each.name for each in analysis.source_variables(m.globals["g"])] == ["g", "h"]
    assert analysis.describe_address(m.functions["f"].instructions["x"].operands[0]) is None
