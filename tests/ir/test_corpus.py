import os
import re
import subprocess

import pytest
from msgspec.structs import replace

import llforge as ll
from tests.support.corpus import comparable, each_file, load_quietly
from tests.support.tools import path_of, run_tool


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
        for instruction in function.instructions:
            expected = bare(instruction)
            scratch = function.append_block()
            copy = ll.Builder(scratch).emit(instruction.data)
            assert copy.operands == instruction.operands
            assert replace(copy.data, name="") in {replace(instruction.data, name="")}
            assert bare(copy) == expected
            scratch.erase()


@each_file("invalid")
def test_invalid_file_is_refused_with_llvms_reason(path):
    tool = "opt" if path.suffix == ".bc" else "llvm-as"
    theirs = subprocess.run(
        [path_of(tool), path, "-o", os.devnull], capture_output=True, check=False
    )
    with pytest.raises((ll.ParseError, ll.VerifyError)) as caught:
        ll.load(path)
    error = caught.value
    reason = re.sub(r"^invalid (IR( in @\S+)?|bitcode): ", "", error.message).splitlines()[0]
    place = f"{error.line}:{error.column}: error: " if getattr(error, "line", None) else ""
    assert place + reason in theirs.stderr.decode(errors="backslashreplace")
