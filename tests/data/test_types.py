import pickle

import pytest

import llforge as ll
from llforge import f32, i8, i32, ptr
from tests.support.modules import refused, start

TYPES = {
    "i24": ll.IntType(24),
    "half": ll.f16,
    "bfloat": ll.bf16,
    "float": f32,
    "double": ll.f64,
    "x86_fp80": ll.x86_f80,
    "fp128": ll.f128,
    "ppc_fp128": ll.ppc_f128,
    "ptr addrspace(3)": ll.PointerType(3),
    "[0 x [2 x i8]]": ll.ArrayType(ll.ArrayType(i8, 2), 0),
    "<4 x float>": ll.VectorType(f32, 4),
    "<vscale x 2 x ptr>": ll.VectorType(ptr, 2, scalable=True),
    "{}": ll.StructType([]),
    "<{ i8, i32 }>": ll.StructType([i8, i32], packed=True),
    '%"a b"': ll.StructType([i8], name="a b"),
    "%0": ll.StructType([i8], name=0),
    "token": ll.token,
    "metadata": ll.metadata,
    "x86_amx": ll.x86_amx,
    'target("spirv.Image", float, 1, 0)': ll.TargetExtensionType("spirv.Image", [f32], [1, 0]),
}


@pytest.mark.parametrize(("text", "type"), TYPES.items(), ids=TYPES)
def test_type_goes_into_llvm_and_back(text, type):
    function = ll.Module().add_function("f", ll.FunctionType(ll.void, [type], vararg=True))
    assert str(type) == text
    assert f"void @f({text}, ...)" in str(function.module)
    assert function.args[0].type == type == pickle.loads(pickle.dumps(type))
    assert eval(repr(type), vars(ll)) == type


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: ll.IntType(0), "from 1 to"),
        (lambda: ll.IntType(2**30), "from 1 to"),
        (lambda: ll.IntType("8"), "must be an integer"),
        (lambda: ll.PointerType(i8), "no element type"),
        (lambda: ll.ArrayType(4, i8), "must be a type"),
        (lambda: ll.ArrayType(ll.void, 1), "cannot be of type void"),
        (lambda: ll.VectorType(i8, 0), "from 1 to"),
        (lambda: ll.VectorType(ll.StructType([]), 2), "integers, floats or pointers"),
        (lambda: ll.StructType([ll.label]), "cannot be of type label"),
        (lambda: ll.StructType(None), "needs a name"),
        (lambda: ll.StructType(i8), "must be a list"),
        (lambda: ll.FunctionType(i8, [ll.void]), "cannot be of type void"),
        (lambda: ll.FunctionType(ll.FunctionType(i8)), "use ptr"),
    ],
)
def test_arguments_are_checked(make, reason):
    with pytest.raises(ll.OperandError, match=reason):
        make()


def test_labels_and_functions_have_types():
    b, _ = start(i32, ptr)
    assert (b.block.type, str(ll.label)) == (ll.label, "label")
    assert b.function.value_type == ll.FunctionType(i32, (ptr,))
    assert str(ll.FunctionType(i32, [ptr], vararg=True)) == "i32 (ptr, ...)"


def test_measuring_an_opaque_struct_leaves_it_opaque():
    module = ll.parse("%S = type opaque\n@g = external global %S")
    b = ll.Builder(module.add_function("f", ll.FunctionType(ll.void)).append_block())
    for count in (1, 5):
        call = b.malloc(ll.StructType([ll.i64] * count, name="S"))
        assert call.args[0] == ll.const(ll.i64, 8 * count)
    assert "%S = type opaque" in str(module)


def test_opaque_struct_gets_its_body_later_but_only_one():
    module = ll.Module()
    node = module.add_global("node", ll.StructType(None, name="Node"))
    full = module.add_struct(ll.StructType([i32, ptr], name="Node"))
    assert node.value_type == full == module.get_struct("Node")
    assert module.structs == (full,)
    assert module.get_struct("Other") is None
    with refused(module, "already has the body { i32, ptr }"):
        module.add_global("other", ll.StructType([i8], name="Node"))
    with refused(module, "recursive"):
        module.add_struct(ll.StructType([ll.StructType(None, name="Loop")], name="Loop"))


def test_refused_call_takes_back_the_structs_that_it_defined():
    b, number = start(ll.void, i32)
    b.module.add_global("g", ll.StructType(None, name="Old"))
    for name in ("Old", "New"):
        with refused(b.module, "needs a pointer"):
            b.load(ll.StructType([i8], name=name), number)
        assert b.alloca(ll.StructType([i32], name=name)).data.type.fields == (i32,)


def test_numbered_structs_keep_the_numbers_that_they_print_with():
    module = ll.parse(
        "%0 = type { i8 }\n%1 = type { i8 }\n@a = external global %0\n@b = external global %1"
    )
    assert [g.value_type.name for g in reversed(module.globals)] == [1, 0]
    assert str(module.add_global("c", ll.StructType(None, name=1))).endswith("global %1")
