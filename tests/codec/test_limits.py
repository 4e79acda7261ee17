import gc
import pickle
import weakref

import pytest

import llforge as ll
from llforge import data as d
from llforge import i8, i64, ptr
from llforge.data import Block, Function, Global, GlobalVariable, Local, MetadataRef, Module
from llforge.data.base import MAX_NESTING
from tests.support.round_trip import assert_survives

CHAIN = 10_000


def repeated(step, value, times):
    for _ in range(times):
        value = step(value)
    return value


def stored(module):
    return pickle.loads(pickle.dumps(ll.from_json(ll.to_json(module, indent=1))))


@pytest.mark.parametrize("distinct", [False, True])
@pytest.mark.parametrize("end", [None, MetadataRef(0)], ids=["open", "cycle"])
def test_long_chain_of_metadata(distinct, end):
    links = [*map(MetadataRef, range(1, CHAIN)), end]
    table = [d.MetadataNode(id, [link], distinct) for id, link in enumerate(links)]
    module = Module(metadata=table, named_metadata={"chain": [MetadataRef(0)]})
    assert assert_survives(ll.from_data(module)).metadata == module.metadata


def test_long_chain_of_forward_references():
    labels = [Local(f"b{index}") for index in range(CHAIN + 1)]
    blocks = [
        Block(labels[index].name, [d.Add(Local(index), 1, name=index + 1), d.Br(labels[index + 1])])
        for index in reversed(range(CHAIN))
    ]
    ends = [Block("entry", [d.Br(labels[0])]), Block(labels[-1].name, [d.Ret(Local(CHAIN))])]
    assert_survives(
        ll.from_data(Module([Function("f", i64, [d.Parameter(i64, 0)], ends + blocks)]))
    )


def test_deep_tree_of_instructions():
    tree = repeated(lambda inner: d.Add(inner, 1), ll.const(i64, 0), CHAIN)
    module = Module([Function("f", i64, blocks=[Block("entry", [d.Ret(tree)])])])
    assert len(ll.from_data(stored(module)).functions["f"].instructions) == CHAIN + 1


def test_deepest_type_and_constant():
    def wrap(inner):
        return d.ConstantAggregate(ll.StructType([getattr(inner, "type", ptr)]), [inner])

    for core in (Global("g"), ll.const(ll.IntType(3), 1)):
        value = repeated(wrap, core, MAX_NESTING - 1)
        module = Module(globals=[GlobalVariable("g", value.type, value)])
        text = str(ll.from_data(module))
        assert str(ll.from_data(stored(ll.to_data(ll.from_data(stored(module)))))) == text


def test_deepest_constant_expression():
    def wrap(inner):
        address = ll.const(ptr, d.GetElementPtr(i8, Global("g"), [inner]))
        return ll.const(i64, d.PtrToInt(address, i64))

    value = repeated(wrap, ll.const(i64, 1), MAX_NESTING // 2)
    assert_survives(ll.from_data(stored(Module(globals=[GlobalVariable("g", i64, value)]))))


@pytest.mark.parametrize("wrap", [lambda inner: (inner,), lambda inner: d.DINamespace("n", inner)])
def test_deepest_metadata_written_in_place(wrap):
    module = Module(named_metadata={"deep": [repeated(wrap, None, MAX_NESTING - 1)]})
    assert len(ll.to_data(ll.from_data(stored(module))).metadata) == MAX_NESTING - 1


def test_structs_that_nest_too_deep_by_name_are_refused():
    structs = [ll.StructType([ll.StructType(None, name=n + 1)], name=n) for n in range(CHAIN)]
    with pytest.raises(ll.OperandError, match=f"nested more than {MAX_NESTING} deep"):
        ll.from_data(Module(structs=structs))


def test_named_structs_that_double_stay_small():
    doubled = i8
    for level in range(100):
        doubled = ll.StructType([doubled, doubled], name=f"s{level}")
    module = ll.Module()
    module.add_function("f", ll.FunctionType(ll.void, [doubled]))
    read = ll.to_data(module)
    assert len(repr(read)) + len(ll.to_json(read)) + len(pickle.dumps(read)) < 100_000
    assert ll.to_data(ll.from_data(stored(read), verify=False)) == read


def test_literal_structs_that_double_stay_small():
    doubled = repeated(lambda inner: ll.StructType([inner, inner]), i8, 100)
    module = Module([Function("f", params=[doubled])])
    text = ll.to_json(module)
    assert len(text) < 10_000
    assert ll.to_json(ll.to_data(ll.from_data(stored(module), verify=False))).count("Struct") == 100


def test_module_is_freed_without_the_collector():
    class Watched(ll.Context):
        pass

    gc.disable()
    try:
        function = Function("f", blocks=[Block("entry", [d.Ret()])])
        context = Watched()
        watch = weakref.ref(context)
        ll.to_data(ll.from_data(Module([function]), context=context))
        del context
        assert watch() is None
    finally:
        gc.enable()
