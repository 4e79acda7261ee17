import pytest

import llforge as ll
from llforge import const, i32, i64
from tests.support.modules import compiled, refused, start

DIAMOND = """
define i32 @f(i32 %x) {
entry:
  %test = icmp sgt i32 %x, 0
  br i1 %test, label %then, label %join
then:
  %one = add i32 %x, 1
  %twice = mul i32 %one, %one
  br label %join
join:
  %result = phi i32 [ %twice, %then ], [ %x, %entry ]
  ret i32 %result
}"""


@pytest.fixture
def f():
    return ll.parse(DIAMOND, isolate=False).functions["f"]


def names(values):
    return [value.name for value in values]


def test_walking(f):
    entry, then, join = f.blocks
    one, twice = f.instructions["one"], f.instructions["twice"]
    assert (entry.successors, set(join.predecessors)) == ((then, join), {entry, then})
    assert (then.previous, then.next, join.next) == (entry, join, None)
    assert (one.previous, one.next, one.block, one.function) == (None, twice, then, f)
    assert (one.opcode, one.kind, one.type, one.operands) == (
        "add",
        "instruction",
        i32,
        [f.args[0], const(i32, 1)],
    )
    assert (one.users, set(one.uses)) == ((twice,), {(twice, 0), (twice, 1)})
    assert (len(f.instructions), f.instructions[-1], f.blocks[1:]) == (
        7,
        join.terminator,
        [then, join],
    )
    assert names(f.find("mul", "add")) == ["one", "twice"]
    assert (len(f.find("br")), f.find("phi")[0].name) == (2, "result")
    assert (f.args[0].index, f.args[0].function, f.is_declaration) == (0, f, False)
    assert {one, then.instructions[0]} == {one}
    assert ("then" in f.blocks, "one" in f.blocks, one in f.instructions) == (True, False, True)
    assert repr(one) == "<Instruction %one = add i32 %x, 1>"


def test_what_is_not_there_raises_as_python_and_as_llforge(f):
    for look_up in (
        lambda: f.blocks[3],
        lambda: f.blocks[-4],
        lambda: f.find("load")[0],
        lambda: f.args[0].operands[0],
    ):
        with pytest.raises(IndexError) as caught:
            look_up()
        assert isinstance(caught.value, ll.Error)
    with pytest.raises(KeyError, match="did you mean 'join'"):
        f.blocks["jion"]
    with pytest.raises(ll.OperandError, match="did you mean 'load'"):
        f.find("laod")


def test_set_a_constant_and_run():
    module = ll.parse("define i32 @f(i32 %x) {\n  %y = add i32 %x, 1\n  ret i32 %y\n}")
    module.functions["f"].find("add")[0].operands[1] = 5
    assert compiled(module)["f"](2) == 7


def test_walk_survives_edits_and_skips_what_is_new(f):
    seen = []
    for instruction in f.instructions:
        seen.append(instruction.opcode)
        if instruction.name == "one":
            doomed = instruction.next
            doomed.replace_all_uses_with(ll.Builder.after(instruction).shl(instruction, 3))
            doomed.erase()
    assert seen == ["icmp", "br", "add", "br", "phi", "ret"]
    assert compiled(f.module)["f"](2) == 24


def test_walks_over_blocks_and_globals_skip_what_is_new(f):
    module = f.module
    module.add_global("g", i32)
    assert len([f.append_block() for _ in f.blocks]) == 3
    assert len([each.clone(f"{each.name}.copy") for each in module.functions]) == 1
    assert len([module.add_global(f"{each.name}.copy", i32) for each in module.globals]) == 1


def test_calls_are_found_from_their_callee_and_redirected(f):
    b, x = start(i32, i32, name="g", module=f.module)
    b.ret(call := b.call(f, [x]))
    assert (f.users, call.callee, call.args) == ((call,), f, (x,))
    assert (call.has_side_effects, f.instructions["one"].has_side_effects) == (True, False)
    call.callee = f.module.declare_function("abs", f.function_type)
    assert (f.users, compiled(f.module)["g"](-3)) == ((), 3)
    call.callee.replace_all_uses_with(f)
    assert compiled(f.module)["g"](2) == 9


def test_operands_stand_in_llvms_order(f):
    entry, then, join = f.blocks
    assert entry.terminator.operands == [f.instructions["test"], join, then]
    assert f.instructions["result"].operands == [f.instructions["twice"], f.args[0]]


def test_blocks_are_reordered_and_renamed(f):
    _, then, join = f.blocks
    join.move_before(then)
    then.name = "positive"
    assert (names(f.blocks), f.blocks["positive"]) == (["entry", "join", "positive"], then)
    assert compiled(f.module)["f"](2) == 9


def test_replacement_keeps_its_own_use_of_the_old_value(f):
    one = f.instructions["one"]
    one.replace_all_uses_with(ll.Builder.after(one).add(one, 10))
    assert compiled(f.module)["f"](1) == 144


def test_update_changes_settings_in_place(f):
    one, test = f.instructions["one"], f.instructions["test"]
    one.update(nsw=True, nuw=True)
    one.update(nuw=False)
    test.update(predicate="ule")
    load = ll.Builder.before(one).load(i32, f, name="l")
    load.update(align=32, ordering="acquire", sync_scope="s", volatile=True)
    assert (str(one), test.data.predicate) == ("%one = add nsw i32 %x, 1", "ule")
    assert str(load) == '%l = load atomic volatile i32, ptr @f syncscope("s") acquire, align 32'
    with refused(f.module, "add has no setting 'exact'; it has nsw, nuw"):
        one.update(exact=True)
    with refused(f.module, "ordering release"):
        load.update(volatile=False, ordering="release")


def test_clone_detach_insert_and_move(f):
    one, twice, test = (f.instructions[name] for name in ("one", "twice", "test"))
    copy = one.clone()
    assert copy.is_detached
    with pytest.raises(ll.VerifyError, match="detached"):
        f.module.verify()
    twice.operands[1] = ll.Builder.before(twice).insert(copy)
    copy.operands[1] = 2
    one.detach()
    one.move_before(test)
    copy.move_after(one)
    f.blocks["then"].move_after(f.blocks["join"])
    assert names(f.blocks["entry"].instructions) == ["one", copy.name, "test", ""]
    assert names(f.blocks) == ["entry", "join", "then"]
    assert compiled(f.module)["f"](1) == 6


def test_forgotten_clone_does_no_harm(f):
    f.instructions["one"].clone()
    assert compiled(f.module)["f"](2) == 9


def test_split_updates_phis(f):
    tail = f.blocks["then"].split(f.instructions["twice"], "tail")
    assert f.instructions["result"].incoming[0][1] == tail
    assert f.insert_block(tail, "new").next == tail
    f.blocks["new"].erase()
    assert compiled(f.module)["f"](2) == 9


def test_unfinished_block_splits_and_stays_unfinished(f):
    f.blocks["then"].terminator.erase()
    tail = f.blocks["then"].split(f.instructions["twice"])
    assert [inst.name for inst in tail.instructions] == ["twice"]


def test_erasing_a_block_drops_it_from_phis(f):
    entry, then, join = f.blocks
    ll.Builder.before(entry.terminator).br(join).next.erase()
    then.erase()
    assert f.instructions["result"].incoming == ((f.args[0], entry),)
    assert compiled(f.module)["f"](2) == 2


def test_harmful_edits_are_refused(f):
    one, result = f.instructions["one"], f.instructions["result"]
    b, other = start(i32, i32, name="g", module=f.module)
    call = b.call(f, [other])
    field = b.struct_gep(ll.StructType([i32, i64]), f, 0)
    edits = {
        "cannot erase %one: %twice still uses it": one.erase,
        "cannot erase %then: the br still uses it": f.blocks["then"].erase,
        "cannot erase @f: .* still uses it": f.erase,
        "%one is i32 and 1 is i64": lambda: one.replace_all_uses_with(const(i64, 1)),
        "%a belongs to @g": lambda: one.operands.__setitem__(0, other),
        "to one of another type": lambda: field.operands.__setitem__(2, 1),
        "expected a constant": lambda: f.replace_all_uses_with(field),
        "cannot move beside": lambda: one.move_before(call),
        "cannot come before the phi": lambda: one.move_before(result),
        "in a block already": lambda: b.insert(call),
        "split before its phi": lambda: result.block.split(result),
        "already has a function named @g": lambda: setattr(f, "name", "g"),
    }
    for reason, edit in edits.items():
        with refused(f.module, reason):
            edit()


def test_clone_of_a_recursive_function_with_a_bound_argument():
    power = ll.parse("""
        define i32 @power(i32 %base, i32 %n) {
          %done = icmp eq i32 %n, 0
          br i1 %done, label %end, label %again
        again:
          %less = sub i32 %n, 1
          %rest = call i32 @power(i32 %base, i32 %less)
          %all = mul i32 %rest, %base
          ret i32 %all
        end:
          ret i32 1
        }""").functions["power"]
    cube = power.clone("cube", bind={power.args[1]: 3})
    assert cube.function_type.params == (i32,)
    assert compiled(power.module)["cube"](2) == 8
    with refused(power.module, "already has"):
        power.clone("cube")


def test_unfinished_code_can_be_cloned():
    b, x = start(i32, i32)
    b.add(x, 1)
    before = str(b.module)
    assert str(b.module.clone()) == before == str(b.module)
    assert len(b.function.clone("g").instructions) == 1


def test_recursive_function_can_be_erased_and_a_body_deleted(f):
    ll.Builder.before(f.instructions["one"]).call(f, [1])
    copy = f.clone("copy")
    copy.delete_body()
    f.erase()
    assert names(copy.module.functions) == ["copy"]
    assert copy.is_declaration


def test_erasing_blocks_one_after_another_keeps_all_phis_right():
    """Whatever gives a phi another block between two erasures must be seen by the second."""
    b, x = start(i32, i32)
    f = b.function
    first, second, third, fourth, fifth, join = (f.append_block() for _ in range(6))
    b.position_at_end(join)
    phi = b.phi(i32, [(1, first), (2, second)])
    first.erase()
    phi.add_incoming(3, third)
    third.erase()
    copy = b.insert(phi.clone())
    ll.Builder(fourth).br(join)
    phi.add_incoming(x, fourth)
    second.erase()
    assert (phi.incoming, copy.incoming) == (((x, fourth),), ())
    fourth.split(fourth.terminator).replace_all_uses_with(fifth)
    fourth.erase()
    phi.incoming[0][1].erase()
    assert phi.incoming == ()


def test_indexing_in_any_order_agrees_with_a_list(f):
    for index in [0, 1, 2, -1, -2, 5, 3, -6, 0, -1, 4, 4, -5]:
        for view in (f.instructions, f.blocks[0].instructions, f.blocks):
            if -len(view) <= index < len(view):
                assert view[index] == list(view)[index]
            else:
                with pytest.raises(IndexError):
                    view[index]
    second = f.instructions[1]
    ll.Builder.before(second).freeze(f.args[0])
    assert f.instructions[2] == second


def test_builder_knows_its_function_after_a_pass_has_merged_its_block():
    b, x = start(i32, i32)
    function = b.function
    with b.if_(True):
        pass
    b.ret(x)
    ll.optimize(b.module)
    assert (b.function, b.module) == (function, function.module)
    with pytest.raises(ll.StaleHandleError, match="erased"):
        b.ret(x)


def test_call_between_described_functions_gets_a_location():
    module, described = ll.Module(), []
    info = ll.debuginfo.DebugInfo(module, "a.c")
    for name in ("caller", "callee"):
        (b,) = start(name=name, module=module)
        info.function(b, 1)
        b.location = None
        described.append(b.ret())
    call = ll.Builder.before(described[0]).call(described[1].function)
    module.verify()
    assert (call.location.line, call.location.scope) == (0, call.function.metadata["dbg"])
