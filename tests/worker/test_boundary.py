"""The stub of the core, which mypy believes, against the core itself."""

import ast
import inspect
from pathlib import Path

import pytest

import llforge as ll
from llforge import _core

STUB = ast.parse((Path(ll.__file__).parent / "_core.pyi").read_text())
CLASSES = {node.name: node for node in STUB.body if isinstance(node, ast.ClassDef)}
FUNCTIONS = {node.name: node for node in STUB.body if isinstance(node, ast.FunctionDef)}
RECORDS = [name for name, each in vars(_core).items() if hasattr(each, "_annotations")]


def public(names):
    return {name for name in names if not name.startswith("_")}


def names_in(body):
    return public(
        n.target.id if isinstance(n, ast.AnnAssign) else getattr(n, "name", "_") for n in body
    )


def test_the_stub_lists_just_what_the_core_has():
    assert names_in(STUB.body) == public(vars(_core))


@pytest.mark.parametrize("name", sorted(public(CLASSES) - set(RECORDS)))
def test_a_class_has_its_members(name):
    # Python gives JITFunction its properties.
    import llforge.jit  # noqa: F401

    assert names_in(CLASSES[name].body) == public(dir(getattr(_core, name)))


@pytest.mark.parametrize("name", RECORDS)
def test_a_record_has_its_fields_and_a_job_its_result(name):
    record, node = getattr(_core, name), CLASSES[name]
    assert {f.target.id: ast.unparse(f.annotation) for f in node.body} == record._annotations()
    is_job = hasattr(record, "run_here")
    bases = [f"_Job[{record._result_annotation()}]"] if is_job else []
    assert [ast.unparse(base) for base in node.bases] == bases


def test_each_function_has_its_number_of_parameters():
    def built(name):
        function = getattr(_core, name)
        if inspect.isbuiltin(function):
            return len(inspect.signature(function).parameters)
        signature = function.__nb_signature__[0][0]
        return len(ast.parse(signature + ": ...").body[0].args.posonlyargs)

    plain = {name: node.args for name, node in FUNCTIONS.items() if not node.args.vararg}
    assert {name: len(each.args) for name, each in plain.items()} == {n: built(n) for n in plain}


def test_a_record_refuses_a_misspelt_field_and_a_wrong_type():
    with pytest.raises(ll.OperandError, match="just these fields: content"):
        _core.DescribeObject(contents=b"")
    with pytest.raises(ll.OperandError, match="expected bytes"):
        _core.DescribeObject(content="text")


def test_a_reply_that_is_cut_short_is_an_error():
    with pytest.raises(ll.Error, match="damaged"):
        _core.Compile.result_in(b"\0" + b"\xff" * 8)
