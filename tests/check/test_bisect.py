from functools import cache

import pytest

import llforge as ll
from llforge import passes
from llforge.check import bisect, diff
from tests.support.tools import clang_ir

SOURCE = """
static inline __attribute__((always_inline)) int twice(int x) { return x * 2; }
static __attribute__((noinline)) int first(const int *p) { return *p; }
static int third(int x) { return x / 3; }
int f(int x) { return twice(x) + third(x) + first(&x); }
int sum(int *p, int n, int *k) { int s = 0; for (int i = 0; i < n; i++) s += p[i] * *k; return s; }
"""


@cache
def text():
    return clang_ir(SOURCE, "-O2", "-Xclang", "-disable-llvm-passes")


def has(name, *opcodes):
    return lambda module: module.functions[name].find(*opcodes)


@ll.function_pass
def halving(function):
    for inst in function.find("sdiv"):
        inst.replace_all_uses_with(ll.Builder.before(inst).ashr(inst.operands[0], 1))
        inst.erase()


def test_it_sees_a_valid_module_after_each_change_that_optimize_reports():
    module, seen = ll.parse(text()), []
    assert bisect(module, 3, lambda each: seen.append(each)) is None
    assert str(module) == str(ll.parse(text()))
    changes = ll.optimize(module, level=3, changes=True).changes
    assert not diff(seen[-1], module)
    assert {"argpromotion", "always-inline", "licm", "inline"} <= {c.pass_name for c in changes}
    found = [bisect(ll.parse(text()), 3, lambda m, s=s: not diff(m, s)) for s in seen[2::6]]
    places = [changes.index(each) for each in found]
    assert places == sorted(set(places))
    assert len(seen) > 0.8 * len(changes)


@pytest.mark.parametrize("stays_bad", [False, True])
@pytest.mark.parametrize(
    ("is_bad", "name", "function"),
    [
        (lambda m: "twice" not in m.functions, "always-inline", None),
        (lambda m: "<4 x i32>" in str(m), "loop-vectorize", "sum"),
        (lambda m: m.functions["first"].args[0].type == ll.i32, "argpromotion", "first"),
        (lambda m: ".lr.ph" in str(m), "loop-rotate", "sum"),
        (lambda m: not has("sum", "alloca")(m), "sroa", "sum"),
    ],
)
def test_passes_of_each_scope(is_bad, name, function, stays_bad):
    module = ll.parse(text())
    module.target = ll.Target("x86_64-linux-gnu")
    for each in module.functions:
        for key in ("target-cpu", "target-features", "tune-cpu"):
            each.attributes.discard(key)
    change = bisect(module, "default<O3>", is_bad, stays_bad=stays_bad)
    assert (change.pass_name, change.function) == (name, function)
    assert change in ll.optimize(module, "default<O3>", changes=True).changes


@pytest.mark.parametrize(
    "pipeline",
    [["sroa", halving, "instcombine"], passes.Default(2, peephole=halving), ll.Pipeline(halving)],
)
def test_python_passes(pipeline):
    change = bisect(ll.parse(text()), pipeline, lambda m: " ashr " in str(m))
    assert (change.pass_name, change.function) == ("halving", "third")
    assert "sdiv" in change.before
    assert "ashr" in change.after


def test_metadata_of_other_functions_does_not_hide_the_change():
    module = ll.parse(clang_ir(SOURCE, "-O2", "-g", "-Xclang", "-disable-llvm-passes"))
    change = bisect(module, "sroa", lambda m: not has("sum", "alloca")(m))
    assert (change.pass_name, change.function) == ("sroa", "sum")


def test_the_first_bad_state_counts_though_a_later_pass_mends_it():
    pipeline = ["sroa", "reg2mem", "mem2reg", "reg2mem", "mem2reg"]
    change = bisect(ll.parse(text()), pipeline, lambda m: "reg2mem" in str(m.functions["sum"]))
    assert (change.pass_name, change.function) == ("reg2mem", "sum")


def test_a_change_that_the_function_does_not_show():
    @ll.function_pass
    def counting(function):
        function.module.globals["count"].initializer = 1

    module = ll.parse("@count = global i32 0\n" + text().partition('linux-gnu"')[2])
    change = bisect(module, ["sroa", counting, "dce"], lambda m: "global i32 1" in str(m))
    assert (change.pass_name, change.function) == ("counting", None)
    assert "+@count = global i32 1" in change.diff


def test_a_binary_search_needs_few_calls():
    calls = []

    def is_bad(module):
        calls.append(module)
        return "third" not in module.functions

    assert bisect(ll.parse(text()), 2, is_bad, stays_bad=True)
    assert len(calls) <= 10


def test_mistakes_are_named_and_leave_no_option_set(capfd):
    module, runs = ll.parse(text()), []

    @ll.module_pass
    def moody(module):
        runs.append(module.add_global(f"g{len(runs)}", ll.i8))

    with pytest.raises(ll.OperandError, match="before any pass"):
        bisect(module, "sroa", lambda m: True)
    with pytest.raises(ll.OperandError, match="did you mean 'sroa'"):
        bisect(module, "sora", bool)
    with pytest.raises(ll.OperandError, match="keep state"):
        bisect(module, moody, lambda m: False)
    with pytest.raises(ll.OperandError, match="expected a Module"):
        bisect(module.functions["f"], "sroa", bool)
    with pytest.raises(ZeroDivisionError):
        bisect(module, ll.module_pass(lambda m: 1 / 0), lambda m: False)
    assert bisect(module, [], lambda m: False) is None
    ll.optimize(module)
    assert capfd.readouterr() == ("", "")
