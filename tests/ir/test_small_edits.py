"""`entry`, `set_incoming`, `remove_case`, and cloning into another context."""

import random
from collections import Counter

import pytest

import llforge as ll
from llforge import i32
from tests.codec.test_round_trip import EVERYTHING
from tests.support.modules import compiled, refused, start

SWITCH = """
define i32 @f(i32 %x) {
entry:
  switch i32 %x, label %end [ i32 1, label %one  i32 2, label %end  i32 3, label %end
                              i32 -4, label %four ], !prof !0
one:
  %only = phi i32 [ 10, %entry ]
  br label %end
four:
  br label %end
end:
  %r = phi i32 [ 0, %entry ], [ 0, %entry ], [ %only, %one ], [ 0, %entry ], [ 40, %four ]
  ret i32 %r
}
!0 = !{!"branch_weights", LABEL i32 100, i32 1, i32 2, i32 3, i32 4}
"""


def sample(label=""):
    f = ll.parse(SWITCH.replace("LABEL", label)).functions["f"]
    return f, f.entry.terminator, f.instructions["r"]


def test_entry_is_the_first_block():
    f, *_ = sample()
    assert f.entry == f.blocks["entry"]
    assert f.insert_block(f.entry) == f.entry
    f.delete_body()
    with pytest.raises(ll.OperandError, match="@f is a declaration"):
        f.entry  # noqa: B018


def test_set_incoming_changes_every_entry_of_the_block():
    f, _, phi = sample()
    phi.set_incoming(f.entry, f.args[0])
    phi.set_incoming(f.blocks["four"], 41)
    f.verify()
    assert [*map(compiled(f.module)["f"], (1, 2, 3, -4, 9))] == [10, 2, 3, 41, 9]


def test_set_incoming_refuses():
    f, _, phi = sample()
    for block, value, reason in [
        (f.blocks["end"], 1, "no value for the block %end; add_incoming"),
        (f.entry, ll.const(ll.i8, 1), "i32"),
        (1, f.entry, "block"),
        (sample()[0].entry, 1, "another module"),
    ]:
        with refused(f.module, reason):
            phi.set_incoming(block, value)


@pytest.mark.parametrize("label", ["", '!"expected",'])
@pytest.mark.parametrize("order", [(1, 2, 3, -4), (-4, 3, 2, 1), (2, -4, 1, 3)])
def test_remove_case_keeps_phis_and_weights_right(order, label):
    f, switch, _ = sample(label)
    left = set(order)
    for value in order:
        switch.remove_case(value)
        left.remove(value)
        f.module.verify()
        assert {case.value for case, _ in switch.cases} == left
        weights = [w.value for w in switch.metadata["prof"].operands if not isinstance(w, str)]
        assert weights == [100, *(abs(case.value) for case, _ in switch.cases)]
        assert ("expected" in str(f.module)) == bool(label)
    assert [*map(compiled(str(f.module))["f"], order)] == [0] * 4


@pytest.mark.parametrize("label", ["", '!"expected",'])
def test_add_case_gives_the_case_a_weight_of_zero(label):
    f, switch, _ = sample(label)
    for value in (5, 6):
        switch.add_case(value, f.blocks["four"])
        f.module.verify()
    with refused(f.module, "already"):
        switch.add_case(6, f.blocks["four"])
    switch.remove_case(1)
    weights = [w.value for w in switch.metadata["prof"].operands if not isinstance(w, str)]
    assert weights == [100, 0, 2, 3, 4, 0]
    assert ("expected" in str(f.module)) == bool(label)


def test_remove_case_takes_constants_and_refuses_what_is_not_there():
    f, switch, _ = sample()
    switch.remove_case(switch.cases[0][0])
    switch.remove_case(2**32 - 4)
    for value, reason in [(1, "has no case"), (f.args[0], "constant"), (2**40, "fit"), (None, "")]:
        with refused(f.module, reason or None):
            switch.remove_case(value)


def test_a_phi_keeps_the_entries_that_other_edges_need():
    f, switch, _ = sample()
    del switch.metadata["prof"]
    switch.add_case(5, f.blocks["one"])
    switch.remove_case(5)
    assert f.instructions["only"].incoming == ((ll.const(i32, 10), f.entry),)
    f.verify()


@pytest.mark.parametrize("node", [[], [None], ["branch_weights"], ["unknown", "pass"]])
def test_other_profile_data_stays(node):
    _, switch, _ = sample()
    switch.metadata["prof"] = node
    switch.add_case(5, switch.cases[0][1])
    switch.detach()
    switch.remove_case(2)
    assert list(switch.metadata["prof"].operands) == node


@pytest.mark.parametrize("seed", range(8))
def test_a_switch_and_its_phi_follow_a_run_of_edits(seed):
    """It grows and shrinks across the size at which the core starts to keep an index."""
    chance = random.Random(seed)
    b, x = start(i32, i32)
    f, cases = b.function, {}
    end, side = f.append_block(), f.append_block()
    switch, values = b.switch(x, end), {f.entry: 0, side: 1}
    ll.Builder(side).br(end)
    phi = ll.Builder(end).phi(i32, [(0, f.entry), (1, side)])
    ll.Builder(end).ret(phi)
    for step in range(600):
        key = chance.randrange(60)
        if chance.random() < 0.1:
            values[block := chance.choice([*values])] = step
            phi.set_incoming(block, step)
        elif chance.random() < (0.85, 0.1)[step // 150 % 2]:
            target = chance.choice([end, end, side])
            if key in cases:
                with pytest.raises(ll.OperandError, match="already"):
                    switch.add_case(key, target)
                continue
            switch.add_case(key, cases.setdefault(key, target))
            if target == end:
                phi.add_incoming(values[f.entry], f.entry)
        elif cases.pop(key, None):
            switch.remove_case(key)
        else:
            with pytest.raises(ll.OperandError, match="no case"):
                switch.remove_case(key)
        assert {case.value: block for case, block in switch.cases} == cases
        edges = Counter((values[block], block) for block in end.predecessors)
        assert Counter((value.value, block) for value, block in phi.incoming) == edges
    f.verify()


def test_clone_into_another_context():
    m = ll.load(EVERYTHING)
    m.target = target = ll.Target(m.triple or "aarch64-linux-gnu")
    text, context = str(m), ll.Context()
    copy = m.clone(context=context)
    m.context.close()
    assert (copy.context, copy.target, str(copy)) == (context, target, text)


def test_clone_keeps_debug_info_that_has_no_version():
    m = ll.parse("define void @f() { ret void }")
    ll.debuginfo.DebugInfo(m, "a.c")
    del m.flags["Debug Info Version"]
    assert str(m.clone(context=ll.Context())) == str(m)


def test_a_struct_whose_name_is_taken_gets_a_suffix():
    other = ll.parse("%T = type { i8 }\n@g = global %T zeroinitializer")
    copy = ll.parse("%T = type { i32 }\n@g = global %T { i32 1 }").clone(context=other.context)
    assert copy.globals["g"].value_type == ll.StructType([i32], name="T.0")
    assert other.globals["g"].value_type == ll.StructType([ll.i8], name="T")


def test_only_its_own_context_takes_an_unfinished_module():
    (b,) = start()
    m = b.module
    assert str(m.clone(context=m.context)) == str(m)
    with refused(m, "terminator", ll.VerifyError):
        m.clone(context=ll.Context())


def test_clone_refuses_what_is_not_an_open_context():
    m = ll.Module()
    with ll.Context() as closed:
        pass
    with pytest.raises(ll.StaleHandleError):
        m.clone(context=closed)
    with pytest.raises(ll.OperandError, match=r"(?i)context"):
        m.clone(context=m)
