"""The tables that lead from other bindings' names to llforge's hold only names that exist."""

import ast
import inspect
import re

import llvmlite.binding as llvm
import pytest
from llvmlite import ir

import llforge as ll
from tests.support.corpus import ROOT

NO_SIGNATURE = {"len", "str", "ll.Context"}


def snippets(page, column):
    """Return the code in one column of the tables whose second column is headed `llforge`."""
    text = (ROOT / "docs" / page).read_text()
    tables = re.findall(r"(?m)^\| [\w-]+ \| llforge \|\n((?:\|.*\n)+)", text)
    cells = [row.split("|")[1 + column] for table in tables for row in table.splitlines()]
    return [snippet for cell in cells for snippet in re.findall(r"`([^`]+)`", cell)]


def look_up(node, names):
    """Return what an expression names. A call stands for its result where `names` has that."""
    match node:
        case ast.Name(name):
            return names[name]
        case ast.Attribute(holder, name):
            return getattr(look_up(holder, names), name)
        case ast.Subscript(holder, ast.Constant(index)):
            return look_up(holder, names)[index]
        case ast.Call(callee):
            return names[ast.unparse(callee) + "()"]
    raise AssertionError(ast.dump(node))


def check(snippet, names):
    """Raise unless each attribute exists and each call fits its signature."""
    tree = ast.parse(snippet)
    assert not snippet.isidentifier(), f"{snippet} is a bare name, which would go unchecked"
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            look_up(node, names)
        elif isinstance(node, ast.Call) and ast.unparse(node.func) not in NO_SIGNATURE:
            signature = inspect.signature(look_up(node.func, names), follow_wrapped=False)
            signature.bind(*node.args, **{keyword.arg: None for keyword in node.keywords})


def faults(found, names):
    assert len(found) > 50
    result = []
    for snippet in found:
        try:
            check(snippet, names)
        except (AttributeError, KeyError, TypeError) as error:
            result.append(f"{snippet}: {error!r}")
    return result


@pytest.fixture(scope="module")
def ours():
    m = ll.parse("@g = global i32 0\ndefine void @f(i32 %x) { ret void }")
    f, target, jit = m.functions["f"], ll.Target(), ll.JIT()
    inst = f.instructions[0]
    b = ll.Builder.before(inst)
    return {
        "ll": ll,
        "d": ll.data,
        "passes": ll.passes,
        "target": target,
        "jit": jit,
        "m": m,
        "f": f,
        "g": m.globals["g"],
        "block": inst.block,
        "inst": inst,
        "b": b,
        "value": f.args[0],
        "unit": jit.add(m),
        "b.phi()": b.phi(ll.i32),
        "ll.Target()": target,
        "ll.Target.host()": target,
        "ll.Pipeline()": ll.Pipeline("dce"),
        "ll.analysis.control_flow()": ll.analysis.control_flow(f),
    }


@pytest.fixture(scope="module")
def llvmlites():
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    m, t = ir.Module(), ir.IntType(32)
    f = ir.Function(m, ir.FunctionType(t, [t]), "f")
    b = ir.IRBuilder(f.append_basic_block())
    inst = b.ret(f.args[0])
    parsed, target = llvm.parse_assembly(str(m)), llvm.Target.from_default_triple()
    engine = llvm.create_mcjit_compiler(parsed.clone(), target.create_target_machine())
    return {
        "ir": ir,
        "m": m,
        "t": t,
        "f": f,
        "g": ir.GlobalVariable(m, t, "g"),
        "b": b,
        "inst": inst,
        "llvm": llvm,
        "parsed": parsed,
        "engine": engine,
        "machine": target.create_target_machine(),
        "llvm.Target.from_triple()": target,
    }


@pytest.mark.parametrize("page", ["from-llvmlite.md", "from-ocaml.md", "from-haskell.md"])
def test_llforge_has_its_names(page, ours):
    assert faults(snippets(page, 1), ours) == []


def test_llvmlite_has_its_names(llvmlites):
    assert faults(snippets("from-llvmlite.md", 0), llvmlites) == []


def test_each_builder_method_of_llvmlite_is_listed_or_has_its_name_here():
    listed = re.findall(r"\bb\.(\w+)", " ".join(snippets("from-llvmlite.md", 0)))
    theirs = {name for name in dir(ir.IRBuilder) if not name.startswith("_")}
    assert theirs - {*listed, *dir(ll.Builder)} == set()


@pytest.mark.parametrize(
    "wrong", ["b.cbranch(c, x, y)", "b.load(p)", "b.add(x, y, flags=[])", "ll.Target().cpus", "q.x"]
)
def test_a_wrong_name_is_noticed(wrong, ours):
    with pytest.raises((AttributeError, KeyError, TypeError)):
        check(wrong, ours)
