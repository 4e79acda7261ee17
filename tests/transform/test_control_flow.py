import pytest

import llforge as ll
from llforge import i32, transform
from tests.support.modules import compiled, refused

DIAMOND = """
define i32 @f(i32 %x) {
entry:
  switch i32 %x, label %other [ i32 1, label %join  i32 2, label %join ]
other:
  %doubled = mul i32 %x, 2
  br label %join
join:
  %p = phi i32 [ 7, %entry ], [ 7, %entry ], [ %doubled, %other ]
  %next = add i32 %p, 1
  br label %end
end:
  ret i32 %next
}"""
PADS = """
declare void @may_throw()
declare i32 @personality(...)
define i32 @f() personality ptr @personality {
entry:
  invoke void @may_throw() to label %second unwind label %pad
second:
  invoke void @may_throw() to label %end unwind label %pad
pad:
  %which = phi i32 [ 1, %entry ], [ 2, %second ]
  %caught = landingpad { ptr, i32 } cleanup
  ret i32 %which
end:
  ret i32 0
}"""
GOTO = """
define void @f(ptr %to) {
entry:
  store ptr blockaddress(@f, %far), ptr %to
  indirectbr ptr %to, [label %far]
far:
  ret void
}"""


def parsed(text):
    m = ll.parse(text)
    return m, m.functions["f"], m.functions["f"].blocks


def results(m):
    return [*map(compiled(m)["f"], range(4))]


def test_one_block_takes_all_the_cases_of_an_edge():
    m, f, blocks = parsed(DIAMOND)
    before = results(m)
    new = transform.split_edge(blocks["entry"], blocks["join"])
    assert (new.predecessors, new.successors) == ((f.entry,) * 2, (blocks["join"],))
    assert len(new.instructions) == 1
    assert results(m) == before


def test_an_edge_that_is_not_critical_gets_an_empty_block_too():
    _, f, blocks = parsed(DIAMOND)
    new = transform.split_edge(blocks["join"], blocks["end"])
    assert [inst.opcode for inst in new.instructions] == ["br"]
    assert f.instructions["next"].block == blocks["join"]


def test_an_unwind_edge_gets_a_pad_of_its_own():
    m, _, blocks = parsed(PADS)
    new = transform.split_edge(blocks["second"], blocks["pad"])
    m.verify()
    assert (new.predecessors, new.successors) == ((blocks["second"],), (blocks["pad"],))
    assert new.instructions[0].opcode == "landingpad"


def test_splitting_goes_on_while_the_function_is_unfinished_elsewhere():
    m, f, blocks = parsed(DIAMOND)
    spare = f.append_block()
    transform.split_edge(blocks["other"], blocks["join"])
    spare.erase()
    m.verify()


@pytest.mark.parametrize(
    ("text", "source", "target", "reason"),
    [
        (DIAMOND, "entry", "end", "no such edge"),
        (GOTO, "entry", "far", "indirectbr"),
        (PADS.replace("{ ptr, i32 }", "token"), "entry", "pad", "token"),
        (PADS.replace("landingpad { ptr, i32 } cleanup", "cleanuppad within none []"), "entry", "pad", "cleanuppad"),
    ],
)  # fmt: skip
def test_edges_that_cannot_be_split(text, source, target, reason):
    m, _, blocks = parsed(text)
    with refused(m, reason, ll.TransformError):
        transform.split_edge(blocks[source], blocks[target])


def test_invalid_ir_is_both_kinds_of_error():
    m, f, blocks = parsed(DIAMOND)
    f.instructions["p"].remove_incoming(blocks["other"])
    for error in ll.TransformError, ll.VerifyError:
        for change in (
            lambda: transform.split_edge(blocks["other"], blocks["join"]),
            lambda: transform.merge_into_predecessor(blocks["end"]),
            lambda: transform.simplify(f.instructions["next"]),
            lambda: transform.demote(f.instructions["p"]),
            lambda: transform.outline([blocks["end"]], "g"),
            lambda: transform.extract(m, "f"),
        ):
            with refused(m, "PHINode should have one entry", error):
                change()


def test_an_edit_after_a_transformation_is_checked_again():
    m, f, blocks = parsed(DIAMOND)
    transform.demote(f.instructions["doubled"])
    blocks["end"].terminator.erase()
    with refused(m, "terminator", ll.VerifyError):
        transform.promote(f)


def test_merging():
    m, f, blocks = parsed(DIAMOND)
    before, end, last = results(m), blocks["end"], blocks["end"].terminator
    assert transform.merge_into_predecessor(end) == blocks["join"] == last.block
    assert not end.is_alive
    assert results(m) == before
    for name, reason in ("entry", "none"), ("join", "several"), ("other", "other successors"):
        with refused(m, reason, ll.TransformError):
            transform.merge_into_predecessor(f.blocks[name])


def test_removing_unreachable_blocks_changes_nothing_else():
    m, f, blocks = parsed(DIAMOND)
    phi = f.instructions["p"]
    assert transform.remove_unreachable_blocks(f) == 0
    f.entry.terminator.operands[1] = blocks["join"]
    phi.add_incoming(7, f.entry)
    assert transform.remove_unreachable_blocks(f) == 1
    assert [block for _, block in phi.incoming] == [f.entry] * 3
    assert results(m) == [8] * 4


def test_clones_are_wired_like_their_originals():
    m, f, blocks = parsed(DIAMOND)
    before = results(m)
    copies = transform.clone_blocks([blocks["other"]])
    assert (copies[f.instructions["doubled"]], copies[blocks["other"]]) in f.instructions[
        "p"
    ].incoming
    assert results(m) == before

    copies = transform.clone_blocks([blocks["other"], blocks["join"]])
    assert [block for _, block in copies[f.instructions["p"]].incoming] == [copies[blocks["other"]]]
    m.verify()


def test_a_block_whose_address_is_taken_is_not_cloned():
    m, _, blocks = parsed(GOTO)
    with refused(m, "address of %far is taken", ll.TransformError):
        transform.clone_blocks([blocks["far"]])


@pytest.mark.parametrize("wrong", [[], [None], 3, None, "entry"])
def test_blocks_must_be_blocks(wrong):
    with pytest.raises(ll.OperandError, match="block"):
        transform.clone_blocks(wrong)


LOOP = """
define i32 @f(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret i32 0
}"""


def test_the_updater_carries_a_variable_round_a_loop():
    m, f, blocks = parsed(LOOP)
    step = ll.Builder.before(f.instructions["more"]).add(ll.Poison(i32), f.instructions["next"])
    total = transform.SSAUpdater(i32)
    total.define(f.entry, 100)
    total.define(blocks["loop"], step)
    step.operands[0] = total.value_at(step)
    assert total.value_at(f.instructions["more"]) == step
    blocks["end"].terminator.operands[0] = total.value_at(blocks["end"].terminator)
    assert results(m) == [101, 101, 103, 106]


def test_the_updater_takes_a_phis_use_at_the_end_of_its_edge():
    _, f, blocks = parsed(DIAMOND)
    variable = transform.SSAUpdater(i32)
    variable.define(f.entry, 1)
    variable.define(blocks["other"], 2)
    [use] = f.instructions["doubled"].uses
    assert variable.value_at(use) == ll.const(i32, 2)
    assert variable.value_at(f.instructions["doubled"]) == ll.const(i32, 1)


def test_the_updater_follows_new_edges_and_erased_phis():
    _, f, blocks = parsed(DIAMOND)
    variable, last = transform.SSAUpdater(i32), blocks["end"].terminator
    variable.define(f.entry, 1)
    variable.define(blocks["other"], 2)
    variable.value_at(last).erase()
    assert variable.value_at(last).block == blocks["join"]
    blocks["other"].terminator.operands[0] = blocks["end"]
    assert {block for _, block in variable.value_at(last).incoming} == {
        blocks["join"],
        blocks["other"],
    }


def test_the_updater_is_not_misled_by_unfinished_phis():
    _, f, blocks = parsed(DIAMOND)
    empty = ll.Builder.before(f.instructions["p"]).phi(ll.f64)
    variable = transform.SSAUpdater(i32)
    variable.define(f.entry, 1)
    variable.define(blocks["other"], 2)
    assert sorted(
        value.value for value, _ in variable.value_at(f.instructions["next"]).incoming
    ) == [1, 1, 2]
    assert empty.next == f.instructions["p"]


def test_the_updater_refuses_what_does_not_fit():
    m, f, _ = parsed(DIAMOND)
    variable, (_, other, _) = transform.SSAUpdater(i32), parsed(LOOP)
    assert variable.value_at(f.entry.terminator) == ll.Poison(i32)
    variable.define(f.entry, 1)
    with refused(m, "the variable is i32"):
        variable.define(f.entry, ll.const(ll.i8, 1))
    with refused(m, "defined in @f"):
        variable.value_at(other.entry.terminator)
    with refused(m, "token", ll.TransformError):
        transform.SSAUpdater(ll.token).value_at(f.entry.terminator)
