import re
import subprocess
import time
from collections import Counter

import pytest

import llforge as ll
from llforge import passes as p
from tests.support.passes import c_module, sample
from tests.support.tools import path_of

SOURCE = """\
static int g(int x) { return x + 1; }
int unknown(int);
int f(int x) {
  for (int i = 0; i < x; i++) unknown(i);
  return g(x);
}
"""


def stderr_of_opt(source, *flags):
    command = [path_of("opt"), "-disable-output", *flags]
    return subprocess.run(command, input=source, capture_output=True, check=True).stderr.decode()


@pytest.mark.parametrize("isolate", [False, True])
def test_inlining_is_remarked_with_its_place(isolate):
    remarks = ll.optimize(c_module(SOURCE, "-g"), remarks=True, isolate=isolate).remarks
    (remark,) = (r for r in remarks if r.pass_name == "inline" and r.kind == "passed")
    assert (remark.function, remark.name) == ("f", "Inlined")
    assert remark.message.startswith("'g' inlined into 'f'")
    assert remark.location == ("<stdin>", 5, 10)
    assert dict(remark.arguments).items() >= {("Callee", "g"), ("Caller", "f")}
    assert str(remark).startswith("<stdin>:5:10: passed: 'g' inlined")


def test_remarks_say_why_a_pass_did_nothing():
    remarks = ll.optimize(c_module(SOURCE), remarks="vectorize$").remarks
    assert {(r.pass_name, r.kind, r.location) for r in remarks} == {
        ("loop-vectorize", "missed", None),
        ("loop-vectorize", "analysis", None),
    }
    assert any("call instruction cannot be vectorized" in r.message for r in remarks)


def test_remarks_are_those_of_opt():
    flags = [f"-pass-remarks{kind}=.*" for kind in ("", "-missed", "-analysis")]
    printed = stderr_of_opt(sample("debug"), "-passes=default<O3>", *flags)
    remarks = ll.optimize(ll.parse(sample("debug")), level=3, remarks=True).remarks
    assert {remark.kind for remark in remarks} == set(p.RemarkKind)
    ours = "".join(f"remark: {r.location or '<unknown>:0:0'}: {r.message}\n" for r in remarks)
    assert ours == printed


def test_nothing_is_reported_unasked():
    module = c_module(SOURCE)
    ll.optimize(module.clone(), remarks=True)
    assert ll.optimize(module) == p.OptimizeResult(changed=True)


def test_failure_of_a_forced_transformation_is_a_warning():
    module = c_module(SOURCE.replace("  for", "#pragma clang loop vectorize(enable)\n  for"))
    with pytest.warns(ll.DiagnosticWarning, match="loop not vectorized"):
        remarks = ll.optimize(module, remarks="vectorize").remarks
    assert any(remark.kind == "analysis" for remark in remarks)


def test_each_pass_is_timed():
    @ll.module_pass
    def sleepy(module):
        time.sleep(0.01)

    module = c_module(SOURCE)
    started = time.perf_counter()
    timings = ll.optimize(module, ["sroa", "licm", "inline"], sleepy, timings=True).timings
    elapsed = time.perf_counter() - started
    by_name = {timing.pass_name: timing for timing in timings}
    runs = {"sroa": 2, "loop-simplify": 2, "lcssa": 2, "licm": 1, "inline": 2, "sleepy": 1}
    assert {name: timing.runs for name, timing in by_name.items()} == runs
    assert 0.01 <= by_name["sleepy"].seconds < sum(timing.seconds for timing in timings) < elapsed
    assert list(timings) == sorted(timings, key=lambda timing: -timing.seconds)


def test_changes_hold_the_ir_around_each_pass_that_changed_it():
    module = c_module("int f(int x) { return x * 8; }")
    rename = ll.function_pass(lambda f: setattr(f.args[0], "name", "y"), name="rename")
    changes = ll.optimize(module, "mem2reg,sccp,instcombine", rename, "strip", changes=True).changes
    assert [(change.pass_name, change.function) for change in changes] == [
        ("mem2reg", "f"),
        ("instcombine", "f"),
        ("rename", "f"),
        ("strip", None),
    ]
    assert changes[0].after == changes[1].before
    assert "\n-  %mul = mul nsw i32 %x, 8\n+  %mul = shl nsw i32 %x, 3\n" in changes[1].diff
    assert changes[-1].after == str(module)


def test_changes_are_those_that_opt_prints():
    source = c_module(SOURCE).to_bitcode()
    printed = stderr_of_opt(source, "-passes=default<O2>", "-print-changed=quiet")
    changes = ll.optimize(ll.parse(source), changes=True).changes
    theirs = Counter(re.findall(r"IR Dump After \w+ on ([fg]) ", printed))
    on_more_than_a_function = {"inline", "function-attrs", "loop-rotate", "indvars", "licm"}
    ours = Counter(c.function for c in changes if c.pass_name not in on_more_than_a_function)
    assert ours - Counter({None: len(changes)}) == theirs != Counter()


def test_change_by_a_pass_that_deletes_its_loop():
    function = ll.parse(sample("tidy")).functions["idle"]
    changes = ll.optimize(function, p.LoopDeletion(), changes=True).changes
    assert (changes[-1].pass_name, "phi" in changes[-1].after) == ("loop-deletion", False)
