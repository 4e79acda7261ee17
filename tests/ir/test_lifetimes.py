import copy
import gc
import threading

import pytest

import llforge as ll
from llforge import i32
from tests.support.modules import compiled, start

ENDINGS = {
    "erase": lambda inst: inst.block.instructions[0].erase(),
    "erase its block": lambda inst: inst.block.erase(),
    "erase its function": lambda inst: inst.function.erase(),
    "delete the body": lambda inst: inst.function.delete_body(),
    "a pass": lambda inst: ll.optimize(inst.module, "dce"),
    "close": lambda inst: inst.module.close(),
    "close the context": lambda inst: inst.module.context.close(),
    "a consuming link": lambda inst: ll.Module().link(inst.module, consume=True),
}


@pytest.mark.parametrize("end", ENDINGS.values(), ids=ENDINGS)
def test_handle_goes_stale(end):
    b, x = start(i32, i32)
    inst = b.add(x, 1)
    b.ret(x)
    beside, operands, before = ll.Builder.before(inst), inst.operands, hash(inst)
    end(inst)
    uses = [
        lambda: inst.name,
        lambda: str(inst),
        lambda: inst.data,
        lambda: operands[0],
        lambda: beside.add(x, 1),
        lambda: start(i32)[0].ret(inst),
        inst.erase,
    ]
    for use in uses:
        with pytest.raises(ll.StaleHandleError):
            use()
    assert (inst.is_alive, hash(inst), repr(inst)) == (False, before, "<Instruction (stale)>")


def test_closed_module_raises_and_can_be_closed_again():
    with ll.Module() as module:
        node, functions = module.add_metadata(["x"]), module.functions
    module.close()
    uses = [
        str,
        ll.optimize,
        ll.JIT().add,
        ll.Target().emit_object,
        ll.Module().link,
        ll.Module.clone,
    ]
    for use in [*uses, lambda _: node.data, lambda _: len(functions)]:
        with pytest.raises(ll.StaleHandleError, match="closed"):
            use(module)


def test_handle_keeps_its_module_alive():
    (b,) = start(i32)
    ret = b.ret(7)
    del b
    gc.collect()
    assert compiled(ret.module)["f"]() == 7


def test_new_value_at_an_old_address_is_not_the_old_one():
    b, x = start(i32, i32)
    old = b.add(x, 1)
    old.erase()
    assert all(b.add(x, 1) != old for _ in range(10))


def test_handles_cannot_be_forged():
    b, x = start(i32, i32)
    for forge in (
        ll.Instruction,
        ll.Metadata,
        lambda: copy.copy(x),
        lambda: copy.deepcopy(b.module),
    ):
        with pytest.raises(ll.OperandError):
            forge()


def test_shared_context_shares_structs_and_closes_its_modules():
    with ll.Context() as context:
        first = ll.parse("%T = type { i8 }\n@g = external global %T", context=context)
        second = ll.Module(context=context)
        assert second.get_struct("T") == first.globals["g"].value_type
        assert second.context is context
    assert (first.is_closed, second.is_closed) == (True, True)
    with pytest.raises(ll.StaleHandleError, match="context is closed"):
        ll.Module(context=context)


@pytest.mark.parametrize("shared", [False, True], ids=["separate contexts", "one module"])
def test_threads(shared):
    common, results = ll.Module(), {}

    def work(n):
        module = common if shared else ll.Module()
        b, x = start(i32, i32, name=f"f{n}", module=module)
        for step in range(300):
            b.mul(x, step).erase()
            x = b.emit(b.add(x, n).data)
        b.ret(x)
        results[n] = module

    threads = [threading.Thread(target=work, args=[n]) for n in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [compiled(results[n])[f"f{n}"](1) for n in range(4)] == [1, 301, 601, 901]
