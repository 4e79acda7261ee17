import shutil
import subprocess
from pathlib import Path

import pytest

import llforge as ll
from llforge import data
from tests.support.corpus import comparable, each_file, load_quietly
from tests.support.round_trip import assert_survives
from tests.support.tools import clang_ir, run_tool

EVERYTHING = Path(__file__).with_name("fixtures") / "everything.ll"

CXX = """
#include <map>
#include <stdexcept>
#include <string>
#include <vector>
struct Shape { virtual ~Shape() = default; virtual double area() const = 0; };
struct Square : Shape { double side = 2; double area() const override { return side * side; } };
thread_local unsigned __int128 calls = 1;
double total(const std::vector<std::string> &names) {
  static std::map<std::string, Square> squares;
  double sum = 0;
  for (auto &name : names)
    try { sum += squares.at(name).area(), ++calls; } catch (std::out_of_range &) { squares[name]; }
  return sum;
}
"""

RUST = """
use std::collections::HashMap;
#[derive(Debug)]
enum Token { Word(String), Number(i128), End }
fn main() {
    let mut counts: HashMap<String, usize> = HashMap::new();
    for arg in std::env::args() {
        let token = match arg.parse() { Ok(n) => Token::Number(n), _ => Token::Word(arg) };
        *counts.entry(format!("{token:?}")).or_default() += 1;
    }
    println!("{counts:?} {:?}", Token::End);
}
"""


@each_file("valid")
def test_valid_file_survives(path):
    read = assert_survives(load_quietly(path, isolate=False))
    assert eval(repr(read), dict(vars(data))) == read


@each_file("large")
def test_large_file_survives(path):
    assert_survives(load_quietly(path))


def test_rare_constructs_survive():
    read = assert_survives(ll.load(EVERYTHING))
    assert eval(repr(read), dict(vars(data))) == read


def test_optimised_cxx_with_debug_info_survives():
    read = assert_survives(ll.parse(clang_ir(CXX, "-O2", "-g", language="c++")))
    assert any(isinstance(node.data, data.DITemplateTypeParameter) for node in read.metadata)


def test_c_with_a_global_a_struct_and_a_label_survives():
    source = """
    struct point { int x, y; } origin;
    int f(int n) { again: if (n-- > origin.y) goto again; return n; }
    """
    read = assert_survives(ll.parse(clang_ir(source, "-g")))
    (label,) = [x for b in read["f"].blocks for x in b.instructions if isinstance(x, data.DbgLabel)]
    assert read[label.label].data.name == "again"
    assert read[read["origin"].value_type].fields == (ll.i32, ll.i32)


@pytest.mark.skipif(not shutil.which("rustc"), reason="needs rustc")
@pytest.mark.parametrize("level", [0, 2])
def test_rust_with_debug_info_survives(level, tmp_path):
    command = ["rustc", "-g", f"-Copt-level={level}", "--emit=llvm-ir", "-o", "main.ll", "-"]
    subprocess.run(command, input=RUST.encode(), cwd=tmp_path, capture_output=True, check=True)
    read = assert_survives(load_quietly(tmp_path / "main.ll"))
    assert any(getattr(node.data, "name", "") == "Token" for node in read.metadata)


@pytest.mark.parametrize("seed", range(50))
def test_llvm_stress_survives(seed):
    text = run_tool("llvm-stress", f"-seed={seed}", "-size=200", "-o", "-")
    assert_survives(ll.parse(text, isolate=False))


def test_unnamed_values_have_the_numbers_of_the_text():
    read = ll.to_data(ll.load(EVERYTHING))
    assert read[data.Global(0)].is_constant
    assert read[data.Global(1)].gc == "shadow-stack"
    control = read["control"]
    assert (control.params[0].name, [block.name for block in control.blocks[:2]]) == (0, [1, 2])
    assert control.blocks[1].instructions[0].name == 3


def test_only_forward_references_in_unreachable_code_have_types():
    control = ll.to_data(ll.load(EVERYTHING))["control"]
    operands = [operand for instruction in control.instructions for operand in instruction.operands]
    typed = [operand for operand in operands if isinstance(operand, data.Local) and operand.type]
    assert typed == [data.Local("self", ll.i32), data.Local("other", ll.i32)]


def test_cycle_through_a_metadata_argument_survives():
    text = """
    declare i32 @llvm.watch(metadata, metadata)
    define i32 @f() {
      %seen = call i32 @llvm.watch(metadata i32 %next, metadata i32 %seen)
      %next = add i32 %seen, 1
      ret i32 %next
    }
    """
    assert_survives(ll.parse(text))


def test_attachments_keep_their_order_when_their_kinds_come_first_alone():
    module = ll.parse("""
    !named = !{}
    define void @f() {
      fence acquire, !early !0
      fence acquire, !late !0
      fence acquire, !early !0, !late !0
      ret void
    }
    !0 = !{}
    """)
    module.functions["f"].instructions[0].erase()
    assert_survives(module)


def test_intrinsic_keeps_the_attributes_that_it_has():
    module = ll.parse("declare double @llvm.sqrt.f64(double)")
    module.functions[0].attributes.clear()
    assert assert_survives(module).functions[0].attributes == ()


def test_unfinished_module_survives_unverified():
    module = ll.parse("define i32 @f() {\nentry:\n  %x = add i32 1, 2\n  ret i32 %x\n}")
    module.functions["f"].blocks[0].terminator.erase()
    assert comparable(ll.from_data(ll.to_data(module), verify=False)) == comparable(module)


def test_data_outlives_its_module_and_ignores_later_edits():
    with ll.load(EVERYTHING) as module:
        text, read = str(module), ll.to_data(module)
        module.functions["control"].name = "renamed"
    assert comparable(ll.from_data(read)) == comparable(text)


def test_module_is_built_in_the_given_context():
    context = ll.Context()
    assert ll.from_data(data.Module(), context=context).context is context
