import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import llforge as ll
from llforge import analysis, i8, i32
from tests.support.modules import compiled, start
from tests.support.passes import c_module

NEST = """
define i32 @f(i32 %n, i1 %c) {
entry:
  br label %outer
outer:
  %i = phi i32 [ 0, %entry ], [ %i1, %latch ]
  br label %inner
inner:
  %j = phi i32 [ 0, %outer ], [ %j1, %inner ]
  %j1 = add nuw i32 %j, 1
  %more = icmp ne i32 %j1, %n
  br i1 %more, label %inner, label %latch
latch:
  %i1 = add nuw nsw i32 %i, 1
  %again = icmp ult i32 %i1, 10
  br i1 %again, label %outer, label %fork
fork:
  %small = icmp ult i32 %n, 16
  br i1 %small, label %left, label %done
left:
  %scaled = shl i32 %n, 2
  br label %done
dead:
  br label %done
done:
  ret i32 %i
}
"""


@pytest.fixture
def f():
    return ll.parse(NEST).functions["f"]


def names(values):
    return " ".join(value.name for value in values)


def redirect(block, target):
    block.terminator.erase()
    ll.Builder(block).br(target)


def test_dominators(f):
    tree, block, inst = analysis.dominators(f), f.blocks, f.instructions
    assert tree.dominates(block["outer"], block["done"])
    assert not tree.dominates(block["left"], block["done"])
    assert tree.dominates(block["left"], block["left"])
    assert not tree.strictly_dominates(block["left"], block["left"])
    assert tree.dominates(inst["j1"], inst["more"])
    assert not tree.dominates(inst["more"], inst["j1"])
    assert tree.dominates(f.args[0], inst[0])
    assert tree.dominates(block["inner"], inst["j"])
    assert not tree.dominates(inst["j"], block["inner"])
    assert tree.dominates(block["left"], block["dead"])
    assert block["dead"] not in tree
    assert names(tree.children(block["fork"])) == "left done"
    assert names(tree.roots) == "entry"


def test_post_dominators(f):
    tree, block, inst = analysis.post_dominators(f), f.blocks, f.instructions
    assert tree.dominates(block["done"], block["entry"])
    assert not tree.dominates(block["left"], block["fork"])
    assert tree.dominates(inst["more"], inst["j1"])
    assert names(tree.frontier(block["left"])) == "fork"
    assert names(tree.roots) == "done"


def test_loops(f):
    loops = analysis.loops(f)
    outer, inner = loops
    assert [(loop.header.name, loop.depth, loop.trip_count) for loop in loops] == [
        ("outer", 1, 10),
        ("inner", 2, None),
    ]
    assert (inner.backedge_count, inner.max_trip_count) == ("(-1 + %n)", 2**32)
    assert (inner.parent, outer.parent, outer.children) == (outer, None, (inner,))
    assert (outer.preheader.name, names(outer.exit_blocks)) == ("entry", "fork")
    assert (loops.outermost, loops[-1], len(loops)) == ((outer,), inner, 2)
    assert loops.loop_of(f.instructions["j1"]) == inner
    assert loops.loop_of(f.blocks["done"]) is None
    assert f.instructions["j1"] in outer


def test_results_follow_edits(f):
    tree, loops, block = analysis.dominators(f), analysis.loops(f), f.blocks
    outer, inner = loops
    f.instructions["again"].operands[1] = 25
    assert outer.trip_count == 25

    redirect(block["fork"], block["left"])
    assert tree.dominates(block["left"], block["done"])
    assert tree.immediate_dominator(block["done"]) == block["left"]

    f.instructions["j"].remove_incoming(block["inner"])
    with pytest.raises(ll.VerifyError):
        len(loops)
    redirect(block["inner"], block["latch"])
    assert list(loops) == [outer]
    with pytest.raises(ll.StaleHandleError, match="removed this loop"):
        _ = inner.depth

    ll.optimize(f.module)
    assert not loops
    f.module.close()
    for query in (lambda: tree.roots, lambda: len(loops), lambda: outer.header):
        with pytest.raises(ll.StaleHandleError):
            query()


def test_results_follow_passes_in_a_pipeline(f):
    loops, counts = analysis.loops(f), []
    count = ll.function_pass(lambda _: counts.append(len(loops)))
    ll.optimize(f, count, "default<O2>", count)
    assert counts == [2, 0]


def test_ranges_and_bits(f):
    n, scaled = f.args[0], f.instructions["scaled"]
    assert analysis.value_range(n).signed == range(-(2**31), 2**31)
    assert analysis.value_range(n, at=scaled).unsigned == range(1, 16)  # Or `inner` goes on.
    assert analysis.value_range(f.instructions["i"]).signed == range(10)
    assert str(analysis.known_bits(scaled)) == "0" * 26 + "????00"
    assert analysis.known_bits(scaled).trailing_zeros == 2
    assert analysis.known_bits(ll.const(i8, -2)).constant == 254
    assert analysis.value_range(ll.const(i8, -2)).signed == range(-2, -1)
    scaled.operands[1] = 3
    assert analysis.known_bits(scaled).trailing_zeros == 3


OPERATIONS = st.sampled_from(["add", "sub", "mul", "and_", "or_", "xor", "urem", "udiv"])


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(OPERATIONS, st.integers(1, 255)), min_size=1, max_size=4))
def test_ranges_and_bits_hold_for_all_inputs(steps):
    b, value = start(i8, i8)
    for operation, constant in steps:
        value = getattr(b, operation)(value, constant)
    b.ret(value)
    bits, bounds = analysis.known_bits(value), analysis.value_range(value)
    for result in map(compiled(b.module)["f"], range(256)):
        assert result in bounds.signed
        assert result % 256 in bounds.unsigned
        assert (result & bits.zeros, result & bits.ones) == (0, bits.ones)


def test_aliases():
    module = c_module("""
        int global; int reads(const int *) __attribute__((pure));
        int f(int *p, float *q, int *restrict r) { *p = 1; *q = 2; p[1] = 3; return reads(p); }
    """)
    ll.optimize(module, "sroa")
    f = module.functions["f"]
    aliases, (p, q, r) = analysis.alias_analysis(f), f.args
    (second,), (call,) = f.find("getelementptr"), f.find("call")
    assert [aliases.alias(p, other, 4, 4) for other in (p, q, r, second)] == [
        "must",
        "may",
        "no",
        "no",
    ]
    assert aliases.alias(p, second, 8, 4) == "partial"
    assert aliases.alias(r, module.globals["global"]) == "no"
    assert aliases.accesses_alias(*f.find("store")[:2]) == "no"
    assert [aliases.mod_ref(call, each) for each in (p, r)] == ["read", "none"]
    r.attributes.discard("noalias")
    assert aliases.alias(p, r, 4, 4) == "may"


def test_call_graph():
    module = c_module("""
        int odd(int), puts(const char *);
        int even(int n) { return !n || odd(n - 1); }
        int odd(int n) { return n && even(n - 1); }
        int f(int (*g)(void)) { return even(1) + even(2) + g(); }
        int self(int n) { return self(n); }
    """)
    graph, function = analysis.call_graph(module), module.functions
    assert names(graph.callees(function["f"])) == "even"
    assert names(graph.callers(function["even"])) == "odd f"
    assert names(filter(graph.calls_unknown, function)) == "f"
    assert names(filter(graph.is_recursive, function)) == "even odd self"
    assert [sorted(names(each).split()) for each in graph.components][:2] == [
        ["even", "odd"],
        ["f"],
    ]
    function["f"].find("call")[0].callee = function["self"]
    assert names(graph.callees(function["f"])) == "self even"


ON_FUNCTIONS = [
    analysis.dominators,
    analysis.post_dominators,
    analysis.loops,
    analysis.alias_analysis,
]


@pytest.mark.parametrize(
    "analyse",
    [
        *ON_FUNCTIONS,
        lambda f: analysis.call_graph(f.module),
        lambda f: analysis.known_bits(f.args[0]),
        lambda f: analysis.value_range(f.args[0]),
    ],
)
def test_invalid_ir_is_refused(analyse):
    b, _ = start(i32, i32)
    with pytest.raises(ll.VerifyError, match="terminator"):
        analyse(b.function)


@pytest.mark.parametrize("analyse", [*ON_FUNCTIONS, analysis.control_flow])
def test_only_bodies_are_analysed(analyse):
    module = ll.parse("declare void @f()")
    with pytest.raises(ll.OperandError, match="is a declaration"):
        analyse(module.functions["f"])
    with pytest.raises(ll.OperandError, match="expected a function"):
        analyse(module)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (lambda f, g: analysis.dominators(f).dominates(f.blocks[0], g.blocks[0]), "not part of @f"),
        (lambda f, g: analysis.dominators(f).dominates(f, f.blocks[0]), "not part of @f"),
        (lambda f, g: analysis.dominators(f).children(g.blocks[0]), "a block of @f"),
        (lambda f, g: analysis.loops(f).loop_of(g.blocks[0]), "a part of @f"),
        (lambda f, g: analysis.loops(f)[2], "out of range"),
        (lambda f, g: analysis.alias_analysis(f).alias(f.args[0], f), "expected a pointer"),
        (lambda f, g: analysis.alias_analysis(f).alias(f, g, -1), "-1"),
        (
            lambda f, g: analysis.alias_analysis(f).accesses_alias(*f.instructions[:2]),
            "expected a load",
        ),
        (lambda f, g: analysis.value_range(f, f.instructions[0]), "expected an integer"),
        (lambda f, g: analysis.known_bits(3), "expected an instruction"),
        (lambda f, g: analysis.value_range(f.args[0], g.instructions[0]), "not part of @f"),
        (lambda f, g: analysis.value_range(f.instructions["i"], f.instructions[0]), "has no value"),
        (lambda f, g: analysis.call_graph(f), "expected a module"),
        (lambda f, g: analysis.call_graph(ll.Module()).callees(f), "of this module"),
    ],
)
def test_bad_query_is_refused(f, query, message):
    with pytest.raises(ll.OperandError, match=message):
        query(f, f.clone("g"))
