import pytest

import llforge as ll
from llforge import transform
from tests.support.modules import compiled, refused
from tests.support.tools import run_tool

LIBRARY = """
%Pair = type { i32, i32 }
@text = private unnamed_addr constant [3 x i8] c"hi\\00"
@count = internal global %Pair { i32 5, i32 0 }
@table = global [1 x ptr] [ptr @pointed_to]
@unused = global i8 0
@second_name = alias i32 (), ptr @helper
define internal i32 @helper() { %n = load i32, ptr @count  ret i32 %n }
define linkonce_odr i32 @pointed_to() { ret i32 30 }
define i32 @f() {
  %a = call i32 @helper()
  %pointer = load ptr, ptr @table
  %b = call i32 %pointer()
  %c = load i32, ptr @text
  %letter = and i32 %c, 255
  %ab = add i32 %a, %b
  %sum = add i32 %ab, %letter
  ret i32 %sum
}"""


@pytest.fixture
def m():
    return ll.parse(LIBRARY)


def symbols(module):
    return {
        each.name: (each.is_declaration, each.linkage, each.visibility)
        for each in (*module.functions, *module.globals, *module.aliases)
    }


@pytest.mark.parametrize("name", ["f", "helper", "pointed_to"])
def test_extract_agrees_with_llvm_extract(m, name):
    theirs = ll.parse(run_tool("llvm-extract", f"--func={name}", "-", "-o", "-", stdin=LIBRARY))
    before = str(m)
    assert symbols(transform.extract(m, [name])) == symbols(theirs)
    assert str(m) == before


def test_recursive_extraction_follows_variables_and_addresses(m):
    part = transform.extract(m, ["f"], recursive=True)
    m.close()
    assert symbols(part).keys() == {"f", "helper", "pointed_to", "text", "count", "table"}
    assert compiled(part)["f"]() == 5 + 30 + ord("h")


def test_an_alias_comes_with_its_target_and_an_internal_name_can_be_called(m):
    assert not transform.extract(m, "second_name").functions["helper"].is_declaration
    assert compiled(transform.extract(m, "helper", recursive=True))["helper"]() == 5


def test_an_unknown_name(m):
    with refused(m, "did you mean 'helper'", ll.UnknownNameError):
        transform.extract(m, ["f", "helpr"])


def test_computed_gotos_keep_their_table():
    m = ll.parse("""
    @labels = global [1 x ptr] [ptr blockaddress(@f, %far)]
    define i8 @f() { %to = load ptr, ptr @labels  indirectbr ptr %to, [label %far]  far: ret i8 3 }""")
    into = ll.Module()
    transform.copy_function(m.functions["f"], into)
    for module in into, transform.extract(m, "f"), transform.extract(m, "labels"):
        assert compiled(module)["f"]() == 3


@pytest.mark.parametrize("order", [("f", "helper"), ("helper", "f")])
def test_copies_find_each_other_by_name_in_any_order(m, order):
    into = ll.parse("""
    @count = internal global i32 1
    @table = global ptr @mine
    define i32 @mine() { ret i32 20 }""")
    mine = into.functions["mine"]
    for name in order:
        assert transform.copy_function(m.functions[name], into) == into.functions[name]
    m.context.close()
    assert mine.is_alive
    assert (into.functions["helper"].linkage, into.globals["count"].linkage) == ("internal",) * 2
    assert compiled(into)["f"]() == 1 + 20 + ord("h")


def test_what_is_missing_is_declared(m):
    into = ll.Module(context=m.context)
    transform.copy_function(m.functions["f"], into)
    into.verify()
    assert {name for name, (is_declared, *_) in symbols(into).items() if is_declared} == {
        "helper",
        "table",
    }


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("define i32 @f() { ret i32 0 }", "defines @f already"),
        ("declare void @f()", "needs @f as i32"),
        ("@helper = global i8 0", "has it as i8"),
        ("@table = thread_local global ptr null", "has it as thread_local ptr"),
    ],
)
def test_where_a_function_cannot_go(m, text, reason):
    into = ll.parse(text)
    with refused(into, reason, ll.TransformError):
        transform.copy_function(m.functions["f"], into)
