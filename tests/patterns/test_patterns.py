import pytest

import llforge as ll
from llforge import data, i8, i32, patterns, ptr
from llforge.data.instructions.base import INSTRUCTION_CLASSES
from llforge.patterns import (
    Add,
    Alloca,
    BinaryOperation,
    Br,
    Call,
    CallBase,
    Cast,
    GetElementPtr,
    ICmp,
    Int,
    Load,
    Mul,
    Phi,
    Ret,
    Store,
    Switch,
)
from tests.support.modules import start
from tests.support.opcodes import one_of_each_opcode

NAMES = sorted(set(patterns.__all__) - {"Int"})


def test_each_opcode_has_a_pattern_with_the_fields_of_its_data_class():
    assert {each.__name__ for each in INSTRUCTION_CLASSES.values()} <= set(NAMES)
    assert {name: getattr(patterns, name).__match_args__ for name in NAMES} == {
        name: getattr(data, name).__match_args__ for name in NAMES
    }


def test_a_pattern_matches_just_the_handles_whose_data_is_its_namesake():
    for inst in one_of_each_opcode():
        matching = [name for name in NAMES if isinstance(inst, getattr(patterns, name))]
        assert matching == [name for name in NAMES if isinstance(inst.data, getattr(data, name))]
        pattern = getattr(patterns, type(inst.data).__name__)
        assert issubclass(pattern, type(inst))  # What type checkers take it for.
        assert all(hasattr(inst, field) for field in pattern.__match_args__)


def test_nothing_but_an_instruction_matches_an_opcode():
    b, x = start(i32, i32)
    g = b.module.add_global("g", i32)
    expression = b.freeze(ll.const(ptr, data.GetElementPtr(i8, g, [1]))).operand
    others = [x, g, b.block, b.function, expression, expression.data, data.Add(x, x), None, 1, Add]
    assert not any(isinstance(each, (Add, GetElementPtr, Int)) for each in others)


def test_patterns_nest_and_bind_handles():
    b, x, y = start(i32, i32, i32)
    product = b.mul(x, 2)
    plain, flagged = b.add(product, y), b.add(b.add(product, y), y, nsw=True, name="top")

    def parts(inst):
        match inst:
            case Add(Mul(a, Int(3)), _):
                return "three"
            case Add(Mul(a, Int(2)) as inner, c):
                return a, inner, c
            case Add(Add(Mul(a, Int(n))), nsw=True, nuw=False, name=name):
                return a, n, name

    assert [parts(each) for each in (plain, flagged, product)] == [
        (x, product, y),
        (x, 2, "top"),
        None,
    ]


def test_fields_of_each_shape():
    f = ll.parse("""
        declare i64 @g(ptr)
        define void @f(i32 %x) {
        entry:
          %slot = alloca [4 x i32]
          %at = getelementptr [4 x i32], ptr %slot, i64 0, i64 2
          store i32 %x, ptr %at
          %v = load i32, ptr %at
          %w = zext i32 %v to i64
          %r = call i64 @g(ptr %at)
          %c = icmp ult i64 %w, %r
          br i1 %c, label %next, label %end
        next:
          switch i32 %x, label %end [i32 7, label %last]
        last:
          br label %end
        end:
          %p = phi i32 [1, %entry], [2, %next], [3, %last]
          ret void
        }""").functions["f"]
    row = ll.ArrayType(i32, 4)

    def parts(inst):
        match inst:
            case Alloca(type, None, allocated_type=allocated):
                return type, allocated
            case GetElementPtr(type, Alloca(), [Int(0), Int(k)], source_type=source):
                return type, source, k
            case Store(ll.Argument(index=k), GetElementPtr(), volatile=False):
                return k
            case Load(ll.i32, pointer, ordering=None):
                return pointer.name
            case Cast(Load(), type, opcode=opcode):
                return opcode, type
            case Call(ll.Function(name=name), [_], type, function_type=signature):
                return name, type, signature.params
            case ICmp("ult", _, CallBase()):
                return "less"
            case Br(target, None):
                return target.name
            case Br(target, ICmp(), otherwise):
                return target.name, otherwise.name
            case Switch(_, default, [(Int(k), block)]):
                return default.name, k, block.name
            case Phi(_, [(Int(k), block), *_]):
                return k, block.name
            case Ret(None):
                return "void"

    assert [parts(inst) for inst in f.instructions] == [
        *[(ptr, row), (ptr, row, 2), 0, "at", ("zext", ll.i64), ("g", ll.i64, (ptr,)), "less"],
        *[("next", "end"), ("end", 7, "last"), "end", (1, "entry"), "void"],
    ]


@pytest.mark.parametrize(
    ("constant", "signed", "unsigned"),
    [
        ("i8 200", -56, 200),
        ("i32 0", 0, 0),
        ("i1 true", -1, 1),
        ("i128 -1", -1, 2**128 - 1),
        ("<2 x i8> splat (i8 -2)", -2, 254),
        ("<1 x i32> <i32 5>", 5, 5),
        ("<2 x i32> zeroinitializer", 0, 0),
        ("<2 x i1> <i1 true, i1 true>", -1, 1),
        ("<2 x i7> <i7 3, i7 3>", 3, 3),
        ("<vscale x 2 x i16> splat (i16 9)", 9, 9),
        ("<vscale x 2 x i16> zeroinitializer", 0, 0),
        *[
            (other, None, None)
            for other in (
                *("<2 x i8> <i8 1, i8 2>", "<2 x i7> <i7 1, i7 2>", "<2 x i8> <i8 1, i8 poison>"),
                *("[2 x i8] [i8 1, i8 1]", "[2 x i7] [i7 1, i7 1]", "[2 x i8] zeroinitializer"),
                *("{i8, i8} {i8 1, i8 1}", "<2 x float> splat (float 1.0)", "float 0.0"),
                *("<2 x float> zeroinitializer", "<vscale x 2 x float> splat (float 1.0)"),
                *("ptr null", "<2 x ptr> zeroinitializer", "i8 undef", "<2 x i8> poison"),
                "i64 ptrtoint (ptr @f to i64)",
            )
        ],
    ],
)
def test_int_is_an_integer_or_a_splat(constant, signed, unsigned):
    m = ll.parse(f"define void @f() {{\n freeze {constant}\n ret void\n}}")
    operand = m.functions["f"].instructions[0].operand
    match operand:
        case Int(first, unsigned=second, value=value):
            assert (first, second) == (signed, unsigned)
            assert value == (1 if "i1 true" in constant else signed)
        case _:
            assert signed is None
            assert not isinstance(operand, Int)
            assert not hasattr(operand, "signed")


def test_a_match_sees_edits_and_refuses_an_erased_instruction():
    b, x = start(i32, i32)
    inst = b.add(x, 1)
    inst.operands[1] = 2
    inst.detach()
    assert isinstance(inst, BinaryOperation)
    assert inst.rhs == ll.const(i32, 2)
    inst.erase()
    with pytest.raises(ll.StaleHandleError):
        isinstance(inst, Mul)


@pytest.mark.parametrize("pattern", [Add, Int])
def test_a_pattern_is_not_for_building(pattern):
    with pytest.raises(ll.OperandError, match=r"is for match.*llforge\.data"):
        pattern(1, 2)


def test_data_classes_still_do_not_match_handles():
    b, x = start(i32, i32)
    inst = b.add(b.mul(x, x), x)
    assert not isinstance(inst, data.Add)
    assert not isinstance(inst.data.lhs, data.Mul)
    assert type(inst) is ll.Instruction
