import random
import re
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import llforge as ll
from llforge.check import diff
from llforge.check.diffing.alignment import align
from tests.support.command import on_terminal
from tests.support.corpus import ROOT, corpus_files, load_quietly
from tests.support.tools import clang_ir, run_tool

RICH = """
%pair = type { i32, %inner }
%inner = type { i8 }
$f = comdat any
module asm "nop"
@text = constant [9 x i8] c"%x !0 #0;"
@table = global ptr blockaddress(@f, %left)
@0 = private global i32 1
@1 = private global i32 2
@other = alias i32, ptr @0
declare void @g() #1
define i32 @f(i32 %x, i32 %y, ptr %p) #0 comdat {
entry:
  %slot = alloca %pair
  %sum = add nsw i32 %x, %y
  %v = load i32, ptr @0, !range !0, !alias.scope !1
  %w = load i32, ptr @1, !noalias !4
  call void asm "mov %x", ""()
  indirectbr ptr %p, [label %left, label %right]
left:
  call void @g() #2
  ret i32 %sum
right:
  ret i32 %v
}
define void @h(ptr %p) {
  store i8 0, ptr %p, !noalias !1
  ret void
}
attributes #0 = { nounwind "key"="%x" }
attributes #1 = { cold }
attributes #2 = { noinline }
!named = !{!6}
!0 = !{i32 0, i32 10}
!1 = !{!2}
!2 = distinct !{!2, !3}
!3 = distinct !{!3}
!4 = !{!5}
!5 = distinct !{!5, !3}
!6 = !{!"%x"}
"""


def changed_lines(found):
    return [line for line in str(found).splitlines() if line[0] in "+-"]


def rename_values(module, name):
    for function in module.functions:
        for value in [*function.args, *function.blocks, *function.instructions]:
            value.name = name(value)
    return module


@pytest.mark.parametrize("name", ["", "v", "0", 'a "b"; %c:', "pair", "\udcff"])
def test_names_of_values_do_not_count(name):
    found = diff(ll.parse(RICH), rename_values(ll.parse(RICH, name="other"), lambda _: name))
    assert (bool(found), found.functions, str(found)) == (False, (), "")


def test_numbers_the_order_of_definitions_and_names_of_structs_do_not_count():
    module = ll.parse(RICH)
    data = ll.to_data(module)
    turned = data.replace(functions=data.functions[::-1], globals=data.globals[::-1])
    assert not diff(module, ll.from_data(turned))
    again = ll.parse(RICH, context=module.context)
    assert "%pair." in str(again)
    assert not diff(module, again)


@pytest.mark.parametrize(
    ("old", "new", "functions", "shown"),
    [
        ("add nsw", "add", ("f",), "+  %sum = add i32"),
        ("i32 %x, %y", "i32 %y, %x", ("f",), "add nsw i32 %y, %x"),
        ("ret i32 %v", "ret i32 %w", ("f",), "+  ret i32 %w"),
        ("label %left, label %right", "label %right, label %left", ("f",), "indirectbr"),
        ('"key"="%x"', '"key"="%y"', ("f",), '"key"="%y"'),
        ("{ cold }", "{ hot }", ("g",), "{ hot }"),
        ("{ noinline }", "{ nomerge }", ("f",), "{ nomerge }"),
        ("i32 0, i32 10", "i32 0, i32 11", ("f",), "i32 11}"),
        ("!noalias !4", "!noalias !1", ("f",), "!noalias"),
        ("%p, !noalias !1", "%p, !noalias !4", ("h",), "other things share them"),
        ("type { i8 }", "type { i16 }", ("f",), "+%inner = type { i16 }"),
        ("mov %x", "mov %y", ("f",), "mov %y"),
        ("global i32 2", "global i32 3", ("f",), "global i32 3"),
        ('c"%x !0 #0;"', 'c"%y !0 #0;"', (), "%y !0"),
        ('c"%x !0 #0;"', 'c"%x !1 #0;"', (), "%x !1"),
        ('!"%x"', '!"%y"', (), '!"%y"'),
        ("(@f, %left)", "(@f, %right)", (), "%right"),
        ("alias i32, ptr @0", "alias i32, ptr @1", (), "alias"),
        ("comdat any", "comdat largest", (), "largest"),
        ('asm "nop"', 'asm "ret"', (), '"ret"'),
        ("@h(", '@"h \\FF"(', ("h", "h \udcff"), "-define void @h("),
        ("@other =", "@2 = global i8 0\n@other =", (), "+@2 = global i8 0"),
        ("%pair =", 'target triple = "wasm32"\n%pair =', (), "wasm32"),
    ],
)
def test_a_real_difference_is_found_and_shown(old, new, functions, shown):
    assert old in RICH
    a, b = ll.parse(RICH), ll.parse(RICH.replace(old, new))
    found = diff(a, b)
    assert found
    assert found.functions == functions
    assert shown in str(found)
    assert diff(b, a)
    assert diff(rename_values(a, lambda _: ""), rename_values(b, lambda _: "pair"))


def test_a_value_may_be_named_as_a_struct():
    text = "%0 = type {{ {} }}\ndefine ptr @f(ptr %0) {{ %2 = alloca %0\n ret ptr %0 }}"
    a, b = ll.parse(text.format("i8")), ll.parse(text.format("i16"))
    assert changed_lines(diff(a, b))[-2:] == ["-%0 = type { i8 }", "+%0 = type { i16 }"]
    assert " define ptr @f(ptr %0) {" in str(diff(a, b))
    assert not diff(a, rename_values(ll.parse(text.format("i8")), lambda _: "x"))


def test_functions_are_compared_whatever_their_names():
    module = ll.parse(
        "define void @f() #0 { call void @f()  ret void }\n"
        "define void @g() #0 { call void @g()  ret void }\n"
        "define void @h() #1 { call void @h()  ret void }\n"
        "attributes #0 = { cold }\nattributes #1 = { hot }"
    )
    f, g, h = module.functions
    assert not diff(f, g)
    assert not diff(f, f.clone("copy"))
    assert diff(f, h).functions == ("f",)
    assert "+attributes #1 = { hot }" in str(diff(f, h))


def test_debug_info_is_compared_but_blames_only_its_own_function():
    source = "int a(int x) { int one = x; return one; }\nint b(int x) { int two = x; return two; }"
    text = clang_ir(source, "-g")
    old, new = ll.parse(text), ll.parse(text.replace('name: "two"', 'name: "too"'))
    found = diff(old, new)
    assert found.functions == ("b",)
    assert len(changed_lines(found)) == 4
    assert not diff(old.functions["a"], new.functions["a"])
    listed = ll.parse(re.sub(r"(!DICompileUnit\(.*)\)", r"\1, globals: !{})", text))
    assert diff(old, listed)
    assert diff(old, listed).functions == ()


@pytest.mark.parametrize("seed", range(8))
def test_an_inserted_instruction_is_one_line_though_all_later_numbers_move(seed):
    text = clang_ir((ROOT / "tests/passes/sample.c").read_text(), f"-O{seed % 2 * 2}")
    old, new = ll.parse(text), ll.parse(text)
    kinds = ("load", "alloca", "add", "getelementptr")
    model = random.Random(seed).choice([i for f in new.functions for i in f.find(*kinds)])
    ll.Builder.before(model).insert(model.clone())
    found = diff(old, new)
    assert found.functions == (model.function.name,)
    assert len(changed_lines(found)) <= 3  # It can be taken for a neighbour that looks alike.
    new = ll.parse(text)
    model = random.Random(seed).choice([i for f in new.functions for i in f.find(*kinds)])
    ll.Builder.after(model).freeze(model)
    assert [line.split()[3] for line in changed_lines(diff(old, new))] == ["freeze"]


def test_a_huge_function_of_lines_that_all_look_alike():
    def chain(opcodes):
        lines = [
            f"%{n + 2} = {opcode} i32 %{n + 1 if n else 0}, 1" for n, opcode in enumerate(opcodes)
        ]
        return ll.parse("define void @f(i32 %0) {\n" + "\n".join(lines) + "\nret void }")

    opcodes = random.Random(0).choices(["add", "xor"], k=20_000)
    edited = ["mul" if n % 100 == 50 else opcode for n, opcode in enumerate(opcodes)]
    assert len(changed_lines(diff(chain(opcodes), chain(edited)))) == 2 * 200


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.text("abcdef", max_size=200), st.text("abcdeg", max_size=200))
def test_an_alignment_pairs_equal_lines_in_order(old, new):
    matches = align(old, new)
    assert all(old[i] == new[j] for i, j in matches)
    for side in zip(*matches, strict=True):
        assert list(side) == sorted(set(side))
    assert len(align(old, old)) == len(old)


@pytest.mark.parametrize("path", corpus_files("valid")[::40], ids=lambda path: path.name)
def test_the_corpus_differs_from_itself_only_after_an_edit(path):
    old, new = (
        load_quietly(path),
        rename_values(load_quietly(path), lambda v: "" if v.name else "v"),
    )
    assert not diff(old, new)
    for function in [each for each in new.functions if each.blocks and each.name][-1:]:
        function.blocks[0].terminator.metadata["mine"] = ["x"]
        assert function.name in diff(old, new).functions


def test_it_names_the_functions_that_llvm_diff_does(tmp_path):
    old = ll.parse(clang_ir((ROOT / "tests/passes/sample.c").read_text(), "-O1"))
    new = old.clone()
    names = [each.name for each in new.functions if each.find("icmp")][::2]
    for name in names:
        test = new.functions[name].find("icmp")[0]
        test.update(predicate="ne" if test.data.predicate == "eq" else "eq")
    old.save(tmp_path / "old.ll")
    new.save(tmp_path / "new.ll")
    with pytest.raises(AssertionError) as refusal:
        run_tool("llvm-diff", tmp_path / "old.ll", tmp_path / "new.ll")
    assert diff(old, new).functions == tuple(re.findall(r"in function (\w+):", str(refusal.value)))


def test_the_result_outlives_its_modules_and_is_text_in_a_notebook():
    with ll.parse('@s = constant [8 x i8] c"<script>"') as old, ll.parse("") as new:
        found = diff(old, new)
    assert "&lt;script&gt;" in found._repr_html_()
    assert "<script>" not in found._repr_html_()
    assert "color:" in found._repr_html_()
    assert repr(found) == "<Diff in @s>"


def test_only_a_terminal_gets_colour(monkeypatch, capsys):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("TERM", "xterm")
    code = "import llforge as ll; ll.check.diff(ll.parse('@g = global i8 0'), ll.parse('')).show()"
    assert re.search("\x1b\\[\\d+m-@g", on_terminal("", [sys.executable, "-c", code])[1])
    diff(ll.parse("@g = global i8 0"), ll.parse("")).show()
    assert capsys.readouterr().out == "@@ @g @@\n-@g = global i8 0\n"


def test_bad_arguments():
    module = ll.parse(RICH)
    for a, b in [(module, module.functions["f"]), (RICH, RICH), (module, None)]:
        with pytest.raises(ll.OperandError, match="two modules or two functions"):
            diff(a, b)
