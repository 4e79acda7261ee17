import csv
import re
from functools import cache

import pytest

import llforge as ll
from tests.support.corpus import CORPUS, comparable, each_file, load_quietly
from tests.support.tools import run_tool


@each_file("valid")
def test_prints_as_llvm_does(path):
    bitcode = path.read_bytes() if path.suffix == ".bc" else run_tool("llvm-as", path, "-o", "-")
    expected = run_tool("llvm-dis", "-o", "-", stdin=bitcode).decode()
    module = load_quietly(path)
    assert comparable(module) == comparable(expected)
    assert comparable(load_quietly(path, isolate=False)) == comparable(expected)
    assert comparable(module.clone()) == comparable(expected)


def bare(instruction):
    """The text of an instruction without its name and metadata."""
    text = re.sub(r'^%([-\w$.]+|"[^"]*") = ', "", str(instruction))
    return re.sub(r"(, ![-\w$.\\]+ !(\d+|DIExpression\(.*\)))+$", "", text)


@each_file("valid")
def test_each_instruction_emits_again_from_its_data(path):
    module = load_quietly(path, isolate=False)
    for function in module.functions:
        pairs = []
        for instruction in function.instructions:
            copy = ll.Builder(function.append_block()).emit(instruction.data)
            assert list(copy.operands) == list(instruction.operands)
            assert hash(instruction.data) == hash(instruction.data)
            pairs.append((instruction, copy))
        for instruction, copy in pairs:
            assert bare(copy) == bare(instruction)


@cache
def reasons():
    with (CORPUS / "NOTES.tsv").open(errors="replace") as notes:
        return {
            row[0]: row[1:] for row in csv.reader(notes, delimiter="\t", quoting=csv.QUOTE_NONE)
        }


@each_file("invalid")
def test_invalid_file_is_refused_with_llvms_reason(path):
    stage, reason = reasons()[f"invalid/{path.name}"]
    with pytest.raises(ll.ParseError if stage == "parse" else ll.VerifyError) as caught:
        ll.load(path)
    assert reason.replace("error: ", "").strip() in str(caught.value)
