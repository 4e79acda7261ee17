"""Bases, clobbers, dependences, formulas, costs, callees and edges, on IR with known answers."""

import gc
import weakref

import pytest

import llforge as ll
from llforge import analysis
from llforge.analysis import Dependence, Formula, Recurrence
from tests.support.passes import c_module

SAMPLE = """
@table = global [8 x i32] zeroinitializer
@middle = alias i32, getelementptr (i32, ptr @table, i64 4)
@weak = weak alias i32, ptr @table
declare ptr @same(ptr returned) memory(none)
declare ptr @llvm.ptrmask(ptr, i64)

define i32 @f(ptr noalias %p, ptr noalias %q, i64 %n, i1 %c) {
entry:
  %before = getelementptr i32, ptr %p, i64 -3
  %passed = call ptr @same(ptr %before)
  %masked = call ptr @llvm.ptrmask(ptr %passed, i64 -8)
  %chosen = select i1 %c, ptr %p, ptr %q
  %aliased = getelementptr i8, ptr @middle, i64 1
  %first = load i32, ptr %p
  store i32 1, ptr %q
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i64 [ %n, %entry ], [ %more, %loop ]
  %at = getelementptr inbounds i32, ptr %p, i64 %i
  %x = load i32, ptr %at
  store i32 %x, ptr %at
  %more = add i64 %sum, %i
  %next = add nsw i64 %i, 1
  %again = icmp slt i64 %next, %n
  br i1 %again, label %loop, label %done
done:
  %less = sub i64 %n, 2
  %last = load i32, ptr %q
  ret i32 %last
}
"""


@pytest.fixture
def f():
    return ll.parse(SAMPLE).functions["f"]


def test_pointer_base(f):
    p, table, weak = f.args[0], f.module.globals["table"], f.module.aliases["weak"]
    expected = {"before": (p, -12), "passed": (p, -12), "masked": (p, None), "at": (p, None)}
    expected |= {"aliased": (table, 17), "chosen": (f.instructions["chosen"], 0)}
    assert {name: analysis.pointer_base(f.instructions[name]) for name in expected} == expected
    for own in (p, table, weak, f, ll.Null(ll.ptr)):
        assert analysis.pointer_base(own) == (own, 0)
    f.instructions["before"].operands[1] = 2
    assert analysis.pointer_base(f.instructions["passed"]) == (p, 8)


def test_clobbers_follow_edits(f):
    memory, named = analysis.memory_ssa(f), f.instructions
    to_q, _ = f.find("store")
    found = [memory.clobber(named[name]) for name in ("first", "x", "last")]
    assert found == [None, f.blocks["loop"], to_q]
    to_q.erase()
    assert memory.clobber(named["last"]) is None


def test_dependences_in_a_nest():
    source = """
        void opaque(void);
        void f(int a[restrict 100][100], int *restrict b) {
          for (long i = 1; i < 99; i++)
            for (long j = 1; j < 98; j++) { a[i + 1][j] = a[i][j + 2] + b[j]; opaque(); }
        }"""
    module = c_module(source)
    ll.optimize(module, "sroa,simplifycfg,loop(loop-rotate),instcombine<no-verify-fixpoint>")
    from_a, from_b, store, call = module.functions["f"].find("load", "store", "call")
    assert analysis.dependence(store, from_a) == Dependence("flow", ("<", ">"), (1, -2))
    assert analysis.dependence(from_a, store) == Dependence("anti", (">", "<"), (-1, 2))
    assert analysis.dependence(from_b, from_b) == Dependence("input", ("*", "="), (None, 0))
    assert analysis.dependence(store, call) == Dependence("flow", ("*", "*"), (None, None))
    assert analysis.dependence(from_b, store) is None
    assert analysis.dependence(store, store.block.terminator) is None


def test_formulas(f):
    named, (p, _, n, _), (loop,) = f.instructions, f.args, analysis.loops(f)
    at, total = analysis.evolution(named["at"]), analysis.evolution(named["sum"])
    assert (type(at), at.start, at.step, at.loop, at.bits) == (Recurrence, p, 4, loop, 64)
    assert (total.start, total.step) == (n, analysis.evolution(named["i"]))
    assert repr(total) == "Recurrence(%n, Recurrence(0, 1, %loop), %loop)"
    less = analysis.evolution(named["less"])
    assert (type(less), less.operator, less.operands) == (Formula, "add", (-2, n))
    assert len({at, total, less, analysis.evolution(named["at"])}) == 3
    for leaf in (n, named["x"], f.module.globals["table"], ll.Null(ll.ptr)):
        assert analysis.evolution(leaf) == leaf
    assert analysis.evolution(ll.const(ll.i8, 255)) == -1


def test_a_formula_is_for_the_time_of_the_call(f):
    before = analysis.evolution(f.instructions["i"])
    f.instructions["next"].operands[1] = 3
    assert (before.step, analysis.evolution(f.instructions["i"]).step) == (1, 3)
    assert before != analysis.evolution(f.instructions["i"])
    f.delete_body()
    with pytest.raises(ll.StaleHandleError):
        before.loop.header  # noqa: B018


def test_the_analyses_keep_no_module_alive():
    f = ll.parse(SAMPLE).functions["f"]
    analysis.evolution(f.instructions["at"]), analysis.describe_address(f.instructions["at"])
    module = weakref.ref(f.module)
    del f
    gc.collect()
    assert module() is None


def test_frequencies_follow_edits(f):
    frequency, (entry, loop, done) = analysis.block_frequency(f), f.blocks
    assert dict(frequency) == pytest.approx({entry: 1, loop: 32, done: 1})
    loop.terminator.metadata["prof"] = ["branch_weights", ll.const(ll.i32, 9), ll.const(ll.i32, 1)]
    assert frequency[loop] == pytest.approx(10)
    assert f not in frequency


def test_frequencies_in_a_deep_nest():
    source = "int go(void); void f(void) {" + "do " * 20 + ";" + "while (go() > 9);" * 20 + "}"
    frequency = analysis.block_frequency(c_module(source).functions["f"])
    assert (min(frequency.values()), max(frequency.values())) == pytest.approx((1, 32**20), 1e-3)


def test_costs_depend_on_the_target_and_the_kind():
    module = ll.parse("""
        define <8 x float> @f(<8 x float> %x, ptr %p) {
          %sum = fadd <8 x float> %x, %x
          %number = ptrtoint ptr %p to i32
          ret <8 x float> %sum
        }""")
    add, cast, _ = module.functions["f"].instructions
    narrow, wide = (ll.Target("x86_64-linux-gnu", cpu) for cpu in ("nehalem", "haswell"))
    assert analysis.cost(add, narrow) == 2 * analysis.cost(add, wide)
    assert analysis.cost(add, wide, kind="latency") > analysis.cost(add, wide)
    assert (analysis.cost(cast, "wasm32"), module.data_layout) == (0, "")
    module.target = narrow
    assert analysis.cost(add) == analysis.cost(add, narrow)
    with pytest.raises(ll.CompileError, match="the module is for x86_64"):
        analysis.cost(add, "aarch64-linux-gnu")


def test_possible_callees():
    module = ll.parse("""
        @table = global ptr @stored
        @other_name = internal alias void (), ptr @aliased
        @chosen = ifunc void (), ptr @resolver
        declare void @declared()
        declare void @llvm.trap()
        define void @exported() { ret void }
        define internal void @stored() { ret void }
        define internal void @aliased() { ret void }
        define internal void @called() { ret void }
        define internal void @returned() { ret void }
        define ptr @resolver() { ret ptr @returned }
        define void @f(ptr %p) {
          call void %p()
          call void @called()
          call void @other_name()
          call void @chosen()
          call void asm "", ""()
          call i8 %p()
          ret void
        }""")
    graph, calls = analysis.call_graph(module), [*module.functions["f"].find("call")]

    def names(call):
        return " ".join(callee.name for callee in graph.possible_callees(call))

    through_pointer = "declared exported stored aliased returned"
    assert [*map(names, calls)] == [through_pointer, "called", "aliased", "returned", "", ""]
    module.globals["table"].initializer = module.functions["called"]
    assert names(calls[0]) == "declared exported aliased called returned"


def test_edges(f):
    entry, loop, done = f.blocks
    assert analysis.control_flow(f).edges == ((entry, loop), (loop, loop), (loop, done))
    assert analysis.dominators(f).edges == ((entry, loop), (loop, done))
    assert set(analysis.post_dominators(f).edges) == {(done, loop), (loop, entry)}
    graph = analysis.call_graph(f.module)
    assert graph.edges == tuple((f, callee) for callee in graph.callees(f))


def test_networkx_takes_the_edges(f):
    networkx = pytest.importorskip("networkx")
    theirs = networkx.immediate_dominators(
        networkx.DiGraph(analysis.control_flow(f).edges), f.blocks[0]
    )
    assert {(a, b) for b, a in theirs.items() if a != b} == set(analysis.dominators(f).edges)


def test_inside_passes_each_sees_what_the_last_has_left():
    seen = []

    @ll.function_pass
    def look(f):
        store = [*f.find("store")][-1]
        address = store.operands[1]
        seen.append(
            (
                type(analysis.evolution(address)),
                analysis.describe_address(address),
                analysis.memory_ssa(f).clobber(store) is None,
                analysis.dependence(store, store) is None,
                analysis.cost(store) > 0 and analysis.block_frequency(f)[store.block] > 1,
            )
        )

    source = "void f(int *a, long n) { for (long i = 0; i < n;) { long k = i++; a[k] = 0; } }"
    ll.optimize(c_module(source, "-g"), look, "mem2reg", look)
    assert seen == [(Formula, "a[k]", False, False, True), (Recurrence, "a[k]", False, True, True)]


def test_wrong_arguments(f):
    load, add = f.instructions["x"], f.instructions["next"]
    foreign = ll.parse(SAMPLE).functions["f"].instructions["x"]
    declaration, graph = f.module.functions["same"], analysis.call_graph(f.module)
    for call, reason in [
        (lambda: analysis.pointer_base(add), "expected a pointer"),
        (lambda: analysis.pointer_base(0), "expected a value"),
        (lambda: analysis.memory_ssa(declaration), "declaration"),
        (lambda: analysis.memory_ssa(f).clobber(add), "neither reads nor writes"),
        (lambda: analysis.memory_ssa(f).clobber(foreign), "not part of"),
        (lambda: analysis.dependence(load, foreign), "not part of"),
        (lambda: analysis.dependence(f, load), "expected an instruction"),
        (lambda: analysis.evolution(f.blocks[0]), "expected an integer or a pointer"),
        (lambda: analysis.evolution(ll.const(ll.f32, 1)), "expected an integer or a pointer"),
        (lambda: analysis.block_frequency(declaration), "declaration"),
        (lambda: analysis.block_frequency(f)[foreign.block], "not a block of @f"),
        (lambda: analysis.cost(f), "expected an instruction"),
        (lambda: analysis.cost(add, kind="speed"), "unknown kind of cost"),
        (lambda: graph.possible_callees(load), "expected a call"),
        (lambda: graph.possible_callees(foreign), "in this module"),
    ]:
        with pytest.raises(ll.OperandError, match=reason):
            call()


@pytest.mark.parametrize(
    "ask",
    [
        analysis.pointer_base,
        analysis.evolution,
        analysis.cost,
        analysis.source_variables,
        analysis.describe_address,
        lambda inst: analysis.dependence(inst, inst),
    ],
)
def test_invalid_and_detached(f, ask):
    address = f.instructions["at"]
    copy = address.clone()
    with pytest.raises(ll.VerifyError, match="detached"):
        ask(copy)
    copy.erase()
    f.blocks["done"].terminator.erase()
    with pytest.raises(ll.VerifyError, match="terminator"):
        ask(address)


def test_each_available_pass_can_stand_in_a_pipeline():
    names = ll.passes.available()
    assert {"instcombine", "licm", "inline", "globaldce"} <= set(names)
    assert list(names) == sorted(set(names))
    for name in names:
        assert name.partition("<")[0] in str(ll.Pipeline(name))
