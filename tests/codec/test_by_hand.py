import copy
import pickle

import pytest

import llforge as ll
from llforge import data as d
from llforge import i8, i32, i64, ptr
from llforge.data import Block, Function, Global, Local, Module, Parameter
from tests.support.modules import compiled

N, ACCUMULATED = Local("n"), Local("accumulated")

FACTORIAL = Function(
    "factorial",
    i64,
    [Parameter(i64, "n")],
    [
        Block("entry", [d.Br(Local("loop"))]),
        Block(
            "loop",
            [
                d.Phi(i64, [(N, Local("entry")), (Local("less"), Local("loop"))], name="i"),
                d.Phi(i64, [(1, Local("entry")), (Local("product"), Local("loop"))], name="so_far"),
                d.Mul(Local("so_far"), Local("i"), name="product"),
                d.Sub(Local("i"), 1, name="less"),
                d.Br(Local("loop"), d.ICmp("sgt", Local("less"), 0), Local("done")),
            ],
        ),
        Block("done", [d.Ret(Local("product"))]),
    ],
)


def run(module, name, *args):
    return compiled(ll.from_data(module))[name](*args)


def returning(result, *code, name="f"):
    return Function(name, result, [Parameter(i64, "n")], [Block("entry", code)])


def test_function_written_as_data_runs():
    assert run(Module([FACTORIAL]), "factorial", 10) == 3628800


def test_module_is_laid_out_for_the_host_or_its_triple():
    host, live = ll.Module(), ll.from_data(Module(name="m"))
    assert (live.triple, live.data_layout) == (host.triple, host.data_layout)
    assert (live.name, live.source_filename) == ("m", "m")
    wasm = ll.from_data(Module(triple="wasm32-unknown-unknown"))
    assert wasm.data_layout == ll.Module(target="wasm32-unknown-unknown").data_layout


def test_globals_are_found_by_name_in_any_order():
    point = ll.StructType([i8, i64], name="point")
    y = d.GetElementPtr(ll.StructType(None, name="point"), d.Load(ptr, Global("at")), [0, 1])
    module = Module(
        [returning(i64, d.Ret(d.Call(Global("factorial"), [d.Load(i64, y)]))), FACTORIAL],
        [d.GlobalVariable("at", ptr, Global("p")), d.GlobalVariable("p", point, [1, 5])],
    )
    assert run(module, "f", 0) == 120


def test_instruction_that_stands_twice_in_a_tree_is_built_once():
    tree = d.Neg(N)
    for _ in range(40):
        tree = d.Add(tree, tree)
    module = Module([returning(i64, d.Ret(tree))])
    for each in (module, ll.from_json(ll.to_json(module))):
        assert len(ll.from_data(each).functions["f"].instructions) == 42
        assert run(each, "f", 3) == -3 << 40


def test_metadata_may_be_written_in_place():
    loaded = d.Load(i64, Global("g"), metadata={"range": [ll.const(i64, 1), ll.const(i64, 9)]})
    flag = (ll.const(i32, 1), "answer", ll.const(i32, 42))
    module = Module(
        [returning(i64, d.Ret(loaded))],
        [d.GlobalVariable("g", i64, 3, metadata={"note": [d.MetadataRef(7)]})],
        metadata=[d.MetadataNode(7, ["self", d.MetadataRef(7)], distinct=True)],
        named_metadata={"llvm.module.flags": [flag]},
    )
    live = ll.from_data(module)
    assert "!{i64 1, i64 9}" in str(live)
    assert live.flags["answer"].value == ll.const(i32, 42)
    node = live.globals["g"].metadata["note"].operands[0]
    assert list(node.operands) == ["self", node]


def test_spellings_of_one_thing_are_equal():
    short = Function("f", params=[i32], attributes=["nounwind", "cold"], unnamed_addr=True)
    long = Function(
        name="f",
        result=ll.void,
        params=(Parameter(i32),),
        attributes=(ll.Attribute("cold"), ll.Attribute("nounwind")),
        unnamed_addr=ll.UnnamedAddr.GLOBAL,
        calling_convention=0,
    )
    assert (short, hash(short)) == (long, hash(long))
    assert short.function_type == ll.FunctionType(ll.void, [i32])
    assert short.is_declaration


def test_repr_is_short_and_evaluates_back():
    assert repr(Module([Function("f")])) == "Module(functions=(Function(name='f'),))"
    assert eval(repr(FACTORIAL), dict(vars(d))) == FACTORIAL


def test_data_is_immutable_and_replace_copies():
    with pytest.raises(AttributeError):
        FACTORIAL.name = "other"
    private = FACTORIAL.replace(linkage="private")
    assert (private.linkage, FACTORIAL.linkage) == (ll.Linkage.PRIVATE, "external")
    with pytest.raises(ll.OperandError, match="no field 'linkge'; did you mean 'linkage'"):
        FACTORIAL.replace(linkge="private")
    with pytest.raises(ll.OperandError, match="unknown linkage 'privat'"):
        FACTORIAL.replace(linkage="privat")


def test_map_instructions_replaces_expands_deletes_and_keeps():
    def rewrite(instruction):
        match instruction:
            case d.Mul(lhs, rhs, name=name):
                return d.Add(lhs, rhs, name=name)
            case d.Ret(value):
                return [d.Shl(value, 1, name="twice"), d.Fence(), d.Ret(Local("twice"))]

    summing = Module([FACTORIAL]).map_instructions(rewrite)
    assert run(summing, "factorial", 10) == 2 * (1 + 55)
    unfenced = summing.map_instructions(lambda each: [] if each.opcode == "fence" else None)
    opcodes = [instruction.opcode for instruction in unfenced["factorial"].instructions]
    assert opcodes == ["br", "phi", "phi", "add", "sub", "br", "shl", "ret"]


def test_map_instructions_leaves_debug_records_alone():
    record = d.DbgLabel(d.MetadataRef(0), d.MetadataRef(1))
    block = Block("b", [record, d.Unreachable()])
    assert block.map_instructions(lambda _: d.Ret()) == Block("b", [record, d.Ret()])


def test_module_looks_up_references():
    struct, node = ll.StructType([i32], name="factorial"), d.MetadataNode(3, ["x"])
    module = Module([FACTORIAL], structs=[struct], metadata=[node])
    assert module["factorial"] is module[Global("factorial")] is FACTORIAL
    assert module[ll.StructType(None, name="factorial")] is module[struct] is struct
    assert module[d.MetadataRef(3)] is node
    assert ("factorial" in module, Global("other") in module) == (True, False)
    with pytest.raises(ll.UnknownNameError, match="did you mean 'factorial'"):
        module["factorail"]


@pytest.mark.parametrize("part", [FACTORIAL, FACTORIAL.blocks[1], i32, ll.const(ll.f64, -0.0)])
def test_any_part_pickles_and_copies(part):
    assert pickle.loads(pickle.dumps(part)) == copy.deepcopy(part) == part
