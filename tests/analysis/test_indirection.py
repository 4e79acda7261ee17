"""Calls that do not simply name their function, and results that exist on only one edge."""

import subprocess

import pytest

import llforge as ll
from llforge import analysis
from tests.support.tools import path_of

CALLEES = """
@alias = alias i32 (), ptr @work
@alias_of_alias = alias i32 (), ptr @alias
@far = alias i32 (), ptr addrspace(1) addrspacecast (ptr @work to ptr addrspace(1))
@chosen = ifunc i32 (), ptr @choose
define ptr @choose() { ret ptr @work }
define i32 @work() { ret i32 17 }
"""


@pytest.mark.parametrize(
    "call",
    [
        "call i32 @alias()",
        "call i32 @alias_of_alias()",
        "call addrspace(1) i32 @far()",
        "call i32 (i32, ...) @work(i32 1)",
        "call void @alias()",
        "call i32 dso_local_equivalent @work()",
        "call i32 no_cfi @work()",
        "call i32 @chosen()",
    ],
)
def test_call_graph_sees_the_function_that_runs(call):
    module = ll.parse(f"{CALLEES}define void @main() {{\n{call}\nret void\n}}")
    graph, main, work = analysis.call_graph(module), module.get("main"), module.get("work")
    assert (graph.callees(main), graph.callers(work)) == ((work,), (main,))
    assert list(graph).index(work) < list(graph).index(main)
    # A resolver may have more choices than can be seen.
    assert graph.calls_unknown(main) == ("chosen" in call)


def test_recursion_through_an_alias():
    module = ll.parse("@g = alias void (), ptr @f\ndefine void @f() {\ncall void @g()\nret void\n}")
    assert analysis.call_graph(module).is_recursive(module.get("f"))


BLOCKS = ["fine", "failed", "join", "later", "dead"]
INVOKING = """
declare i32 @g()
define void @f(i1 %c) personality ptr @g {{
  br i1 %c, label %try, label %{bypass}
try:
  %r = invoke i32 @g() to label %fine unwind label %failed
fine:
  %in.fine = freeze i32 {fine}
  br i1 %c, label %later, label %join
failed:
  %pad = landingpad i8 cleanup
  %in.failed = freeze i32 {failed}
  br label %{recovery}
join:
  %in.join = freeze i32 {join}
  ret void
later:
  %in.later = freeze i32 {later}
  ret void
dead:
  %in.dead = freeze i32 {dead}
  ret void
}}"""


@pytest.mark.parametrize("place", BLOCKS)
@pytest.mark.parametrize(
    ("bypass", "recovery"), [("try", "join"), ("try", "fine"), ("fine", "join")]
)
def test_invoke_dominates_where_the_verifier_lets_its_result_be_used(place, bypass, recovery):
    fields = dict.fromkeys(BLOCKS, "0") | {"bypass": bypass, "recovery": recovery}
    using = INVOKING.format(**fields | {place: "%r"}).encode()
    done = subprocess.run([path_of("opt"), "-disable-output"], input=using, capture_output=True)
    assert done.returncode == 0 or b"does not dominate" in done.stderr
    function = ll.parse(INVOKING.format(**fields)).functions["f"]
    tree, result = analysis.dominators(function), function.instructions["r"]
    for where in (function.instructions[f"in.{place}"], function.blocks[place]):
        assert tree.dominates(result, where) == (done.returncode == 0)
