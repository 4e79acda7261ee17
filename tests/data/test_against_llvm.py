"""Our lists against LLVM's own, so that neither drifts."""

import re

import llforge as ll
from llforge.data.instructions.base import INSTRUCTION_CLASSES
from tests.support.tools import llvm_header, run_tool


def enumerators(header, enum):
    body = re.search(rf"(?s)enum {enum}\b[^{{]*{{(.*?)}};", llvm_header(header))[1]
    return re.findall(r"(?m)^\s*(\w+)\s*(?:=[^,\n]*)?,?\s*$", re.sub(r"//.*", "", body))


def plain(names):
    return {name.lower().replace("_", "") for name in names}


def test_opcodes():
    rows = re.findall(
        r"(?m)^HANDLE_(?!USER)\w+_INST *\( *\d+, *(\w+)", llvm_header("IR/Instruction.def")
    )
    assert plain(ll.Opcode) == plain(name.replace("AtomicCmpXchg", "cmpxchg") for name in rows)
    assert set(INSTRUCTION_CLASSES) == set(ll.Opcode)


def test_core_builds_each_opcode():
    assert [op for op in ll.Opcode if not hasattr(ll._core, f"build_{op}")] == []


def test_builder_has_a_method_for_each_opcode():
    special = {"and": "and_", "or": "or_", "getelementptr": "gep"}
    assert [op for op in ll.Opcode if not hasattr(ll.Builder, special.get(op, op))] == []


def test_attributes():
    kinds = "Enum|Int|Type|ConstantRange|ConstantRangeList"
    names = re.findall(
        rf'def \w+\s*:\s*(?:{kinds})Attr<\s*"(\w+)"', llvm_header("IR/Attributes.td")
    )
    assert set(ll.AttributeName) == set(names)


def test_predicates():
    names = enumerators("IR/InstrTypes.h", "Predicate")
    for prefix, ours in (("ICMP_", ll.IntPredicate), ("FCMP_", ll.FloatPredicate)):
        assert set(ours) == {n.removeprefix(prefix).lower() for n in names if n.startswith(prefix)}


def test_atomic_operations():
    names = [name for name in enumerators("IR/Instructions.h", "BinOp") if "BINOP" not in name]
    assert plain(ll.AtomicOperation) == plain(names)


def test_linkages():
    names = enumerators("IR/GlobalValue.h", "LinkageTypes")
    short = (
        re.sub("(Any)?Linkage", "", name).replace("ExternalWeak", "externweak") for name in names
    )
    assert plain(ll.Linkage) == plain(short)


def test_calling_conventions():
    numbers = {int(n) for n in re.findall(r"(?m)^\s*\w+ = (\d+),", llvm_header("IR/CallingConv.h"))}
    text = "\n".join(f"declare cc{number} void @f{number}()" for number in numbers)
    printed = run_tool("opt", "-disable-verify", "-S", stdin=text).decode()
    theirs = {
        int(n): word or "ccc" for word, n in re.findall(r"declare (.*?) *void @f(\d+)", printed)
    }
    assert set(theirs) == numbers

    function = ll.Module().add_function("f", ll.FunctionType(ll.void))
    for number, word in theirs.items():
        function.calling_convention = number
        assert function.calling_convention == (number if re.fullmatch(r"cc ?\d+", word) else word)
    assert {convention.number for convention in ll.CallingConvention} <= numbers
