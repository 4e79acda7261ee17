"""A call that is refused after some of its steps takes those back."""

import ctypes as c

import pytest

import llforge as ll
from llforge import cabi, f32, f64, i8, i32, i64, ptr
from tests.support.modules import refused, start

TRIPLES = [
    "x86_64-linux-gnu",
    "x86_64-windows-msvc",
    "aarch64-linux-gnu",
    "riscv64-linux-gnu",
    "wasm32",
]
on_each_target = pytest.mark.parametrize("triple", TRIPLES)

PAIR, LARGE = ll.StructType([f64, i32]), ll.StructType([i64] * 5)
NAMED = ll.StructType([i64] * 5, name="T")


def with_another_struct_named_t(module):
    module.add_global("other", ll.StructType([i8], name="T"))
    return module


def before_a_phi(b, value):
    head, loop = b.block, b.function.append_block("loop")
    b.br(loop)
    b.position_at_end(loop)
    b.position_before(b.phi(value.type, [(value, head)]))


@on_each_target
@pytest.mark.parametrize("result", [None, PAIR, LARGE])
def test_a_call_before_a_phi(triple, result):
    b, p = start(ll.void, ptr, module=ll.Module(target=triple))
    before_a_phi(b, p)
    with refused(b.module, "phi"):
        cabi.Signature(b.module, result, [PAIR, LARGE]).call(b, p, [p, p])


@on_each_target
@pytest.mark.parametrize("result", [PAIR, LARGE])
def test_a_return_before_a_phi(triple, result):
    f = cabi.define(ll.Module(target=triple), "f", result, [ptr])
    before_a_phi(f.builder, f.args[0])
    with refused(f.function.module, "phi"):
        f.return_(f.args[0])


@on_each_target
@pytest.mark.parametrize("place", ["end", "start", "before", "after"])
def test_the_builder_goes_on_where_it_was(triple, place):
    def built(with_mistake):
        b, p, x = start(ll.void, ptr, f32, module=ll.Module(target=triple))
        first, second = b.freeze(x, name="first"), b.freeze(x, name="second")
        moves = {
            "end": lambda: b.position_at_end(b.block),
            "start": lambda: b.position_at_start(b.block),
            "before": lambda: b.position_before(second),
            "after": lambda: b.position_after(first),
        }
        moves[place]()
        params = [PAIR, LARGE, LARGE]
        g = cabi.declare(ll.Module(target=triple), "g", PAIR, params, vararg=True)
        args = [p, p, ll.Null(LARGE), x]
        if with_mistake:
            [elsewhere] = start()
            # Only the last step, the store of the result, finds that this is of another module.
            foreign = ll.BlockAddress(elsewhere.function, elsewhere.function.append_block())
            with refused(b.module, "module"):
                g.call(b, args, into=foreign)
        g.call(b, args, into=p)
        return str(b.module)

    assert built(with_mistake=True) == built(with_mistake=False)


@on_each_target
@pytest.mark.parametrize("start_function", [cabi.declare, cabi.define])
def test_a_function_whose_struct_has_a_name_that_is_taken(triple, start_function):
    module = with_another_struct_named_t(ll.Module(target=triple))
    with refused(module, "already has the body"):
        start_function(module, "g", NAMED, [c.c_short, NAMED])


@on_each_target
def test_a_declaration_stays_as_it_was_when_its_definition_is_refused(triple):
    module = with_another_struct_named_t(ll.Module(target=triple))
    params = [c.c_short, PAIR, NAMED]
    g = module.add_function("g", cabi.Signature(module, None, params).function_type)
    g.args[0].attributes.add("noundef")
    with refused(module, "already has the body"):
        cabi.define(module, "g", None, params)
