"""llvmlite's names raise an AttributeError that gives ours."""

import re

import llvmlite.ir
import pytest

import llforge as ll
from llforge import hints
from tests.support.modules import start


def holders():
    b, x = start(ll.i32, ll.i32)
    variable = b.module.add_global("g", ll.i8)
    return {
        "PACKAGE": ll, "TYPE": ll.i32, "MODULE": b.module, "FUNCTION": b.function, "VARIABLE": variable,
        "ARGUMENT": x, "BLOCK": b.block, "BUILDER": b, "TARGET": ll.Target(), "JIT": ll.JIT(),
    }  # fmt: skip


@pytest.mark.parametrize("table", [name for name in vars(hints) if name.isupper()])
def test_each_name_gives_ours_and_a_typo_gives_none(table):
    holder = holders()[table]
    for name, ours in getattr(hints, table).items():
        with pytest.raises(AttributeError, match=f"no attribute '{name}'.* has {re.escape(ours)}"):
            getattr(holder, name)
        assert name not in {*dir(holder), *dir(type(holder))}
    with pytest.raises(AttributeError, match=r"has no attribute 'tpyo'$"):
        holder.tpyo  # noqa: B018


def test_all_of_llvmlites_builder_is_there_or_has_a_hint():
    theirs = {name for name in dir(llvmlite.ir.IRBuilder(None)) if name[0] != "_"}
    assert hints.BUILDER.keys() <= theirs
    assert theirs - {*dir(ll.Builder), *hints.BUILDER} == set()


def test_a_subclass_can_have_such_a_name():
    class Mine(ll.Builder):
        cbranch = ll.Builder.cond_br

    builder = Mine()
    builder.branch = "mine"
    assert {"cbranch", "branch"} <= set(dir(builder))
    assert (Mine.cbranch, builder.branch) == (ll.Builder.cond_br, "mine")
