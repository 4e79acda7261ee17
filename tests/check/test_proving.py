import pytest

import llforge as ll
from llforge.check import proving

SOURCE = """
@count = global i32 0
define i32 @untouched(ptr %p) {
  %v = load i32, ptr %p
  ret i32 %v
}
define i32 @exact(i32 %0) {
  %2 = sdiv exact i32 %0, 2
  ret i32 %2
}
"""
ROUNDED = """
define {} i32 @rounded(i32 %x) {{
  %a = call i32 @llvm.smin(i32 %x, i32 100)
  %y = sdiv i32 %a, 2
  ret i32 %y
}}
""".format
STORED = """
define void @stored(i32 %x) {
  %y = sdiv i32 %x, 2
  store i32 %y, ptr getelementptr (i8, ptr @count, i64 1)
  ret void
}
"""


@ll.function_pass
def halving(function):
    for inst in function.find("sdiv"):
        inst.replace_all_uses_with(ll.Builder.before(inst).ashr(inst.operands[0], 1, name="half"))
        inst.erase()


@ll.module_pass
def halving_all(module):
    for function in module.functions:
        halving(function)


@pytest.mark.parametrize("python_pass", [halving, halving_all])
def test_only_changed_functions_are_proved(python_pass):
    m, seen = ll.parse(SOURCE + STORED), {}
    checked = proving(python_pass, report=lambda f, proof: seen.update({f.name: proof.verdict}))
    assert (type(checked), checked.name) == (type(python_pass), python_pass.name)
    assert ll.optimize(m, checked).changed
    assert seen == {"exact": "proved", "stored": "unknown"}


@pytest.mark.parametrize("python_pass", [halving, halving_all])
def test_a_wrong_change_stops_the_run(python_pass):
    with pytest.raises(ll.Error) as caught:
        ll.optimize(ll.parse(SOURCE + ROUNDED("")), proving(python_pass))
    heading, counterexample, *_ = str(caught.value).splitlines()
    assert heading == f"the pass {python_pass.name!r} has changed the meaning of @rounded:"
    assert counterexample.startswith("for %x = -")
    before, after = str(caught.value).split("; after")
    assert "%y = sdiv i32 %a, 2" in before
    assert "%half = ashr i32 %a, 1" in after


def test_a_change_that_is_not_proved_warns():
    with pytest.warns(RuntimeWarning, match="'halving' did to @stored is not proved: .* memory"):
        ll.optimize(ll.parse(SOURCE + STORED), proving(halving))


def test_a_module_pass_may_rely_on_the_callers_of_an_internal_function():
    with pytest.warns(RuntimeWarning, match="right only if no caller meets this: for %x = -"):
        ll.optimize(ll.parse(ROUNDED("internal")), proving(halving_all))


def test_a_function_that_takes_the_place_of_another_is_proved():
    @ll.module_pass
    def rebuild(module):
        old = module.functions["exact"]
        new = old.clone("new")
        old.erase()
        module.functions["untouched"].erase()
        new.name, new.blocks[0].terminator.operands[0] = "exact", new.args[0]

    with pytest.raises(ll.Error, match="changed the meaning of @exact"):
        ll.optimize(ll.parse(SOURCE), proving(rebuild))


def test_what_the_pass_has_erased_does_no_harm():
    @ll.module_pass
    def rename(module):
        (store,) = module.functions["stored"].find("store")
        store.operands[1] = module.add_global("", ll.i32, 0)
        module.globals["count"].erase()

    with pytest.warns(RuntimeWarning, match="@stored is not proved"):
        ll.optimize(ll.parse(SOURCE + STORED), proving(rename))


def test_a_new_attribute_is_a_change():
    insist = ll.function_pass(lambda function: function.args[0].attributes.add("noundef"))
    with pytest.raises(ll.Error, match="for %x = poison"):
        ll.optimize(ll.parse(ROUNDED("")), proving(insist))


def test_it_runs_at_an_extension_point():
    with pytest.raises(ll.Error, match="@rounded"):
        ll.optimize(ll.parse(ROUNDED("")), ll.passes.Default(2, peephole=proving(halving)))


def test_invalid_ir_is_not_taken_for_a_change():
    careless = ll.function_pass(lambda function: function.blocks[0].terminator.erase())
    with pytest.raises(ll.VerifyError):
        ll.optimize(ll.parse(SOURCE), proving(careless))


def test_bad_arguments_are_named():
    for wrong in "instcombine", halving.body, ll.passes.DCE():
        with pytest.raises(ll.OperandError, match="function_pass"):
            proving(wrong)
    with pytest.raises(ll.OperandError, match="report must be a function"):
        proving(halving, report=[])
