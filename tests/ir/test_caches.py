"""Whatever is kept between calls must give, after any edit, what a fresh copy gives."""

import pickle
import random
from contextlib import suppress

import pytest

import llforge as ll
from llforge import analysis, i32, ptr, void
from tests.support.modules import compiled, refused, start
from tests.support.tools import run_python

PROCEDURE = ll.FunctionType(void)
SAMPLE = """
%0 = type { i32, i8 }
@0 = global i32 1
@limit = constant i32 7, !note !3
declare i32 @source() nounwind
define i32 @first(i32) {
  %2 = add i32 %0, 1, !note !0
  %3 = call i32 @source() cold
  ret i32 %2
}
define i32 @f(i32, i1 %c) noinline {
  %2 = alloca %0
  %3 = load i32, ptr @0, !note !1
  %got = call i32 @source() "a#1"="#2"
  %4 = and i32 %got, 255
  %spare = mul i32 %0, 3, !note !2
  switch i32 %0, label %5 [ i32 1, label %end ], !prof !5
5:
  %6 = phi i32 [ 0, %1 ], [ %7, %5 ]
  %7 = add i32 %6, 1
  %8 = icmp ult i32 %7, 10
  call i32 @source() cold
  br i1 %8, label %5, label %end
dead:
  br label %end
end:
  %result = phi i32 [ %4, %1 ], [ %7, %5 ], [ 0, %dead ]
  ret i32 %result
}
define void @last() {
  ret void, !note !4
}
!0 = !{i32 0}
!1 = !{i32 1}
!2 = distinct !{!0}
!3 = !{i32 3}
!4 = !{i32 4}
!5 = !{!"branch_weights", i32 1, i32 2}
"""


def fail_halfway(m, f):
    with pytest.raises(ll.OperandError):
        ll.Builder.before(f.instructions["spare"]).malloc(i32, name="\0")


def append_code(m, f):
    b = ll.Builder(f.append_block())
    b.ret(b.add(f.args[0], 1))


def import_intrinsic(m, f):
    foreign = ll.parse("declare void @llvm.trap()").functions[0]
    ll.Builder.before(first(m)).call(foreign)


def first(m):
    return m.functions["first"].instructions[0]


def put_back(m, f):
    inst = f.instructions[1]
    inst.detach()
    ll.Builder.before(f.blocks[0].terminator).insert(inst)


EDITS = {
    "set an incoming value": lambda m, f: f.find("phi")[0].set_incoming(f.entry, 4),
    "remove a case": lambda m, f: f.find("switch")[0].remove_case(1),
    "append": append_code,
    "insert": lambda m, f: ll.Builder.before(f.instructions[0]).add(f.args[0], 2),
    "insert a call": lambda m, f: ll.Builder.before(first(m)).call(
        m.functions["source"], attributes=["hot"]
    ),
    "insert a block": lambda m, f: ll.Builder(f.insert_block(f.blocks[1])).unreachable(),
    "erase": lambda m, f: f.instructions["spare"].erase(),
    "erase a block": lambda m, f: f.blocks["dead"].erase(),
    "move": lambda m, f: f.instructions["spare"].move_before(f.instructions[0]),
    "move a block": lambda m, f: f.blocks[1].move_after(f.blocks["end"]),
    "detach": put_back,
    "split": lambda m, f: f.blocks[0].split(f.instructions["got"]),
    "name": lambda m, f: setattr(f.args[0], "name", "x"),
    "unname": lambda m, f: setattr(f.instructions["got"], "name", ""),
    "unname a block": lambda m, f: setattr(f.blocks["dead"], "name", ""),
    "unname a global": lambda m, f: setattr(m.globals["limit"], "name", ""),
    "name a global": lambda m, f: setattr(m.globals[0], "name", "g"),
    "set the bound": lambda m, f: f.find("icmp")[0].operands.__setitem__(1, 20),
    "update": lambda m, f: f.find("icmp")[0].update(predicate="ule"),
    "replace": lambda m, f: f.instructions["got"].replace_all_uses_with(3),
    "attach": lambda m, f: first(m).metadata.update(other=["new"]),
    "drop metadata": lambda m, f: first(m).metadata.clear(),
    "attach to a function": lambda m, f: m.functions["first"].metadata.add("note", ["new"]),
    "edit a node": lambda m, f: (
        f.instructions["spare"].metadata["note"].operands.__setitem__(0, ["new"])
    ),
    "named metadata": lambda m, f: m.named_metadata.add("rows", ["new"]),
    "call attribute": lambda m, f: f.instructions["got"].attributes.add("hot"),
    "unused function's attribute": lambda m, f: m.functions["last"].attributes.add("cold"),
    "callee's attribute": lambda m, f: m.functions["source"].result_attributes.add(
        "range", ll.data.Range(i32, 0, 4)
    ),
    "add a function": lambda m, f: m.add_function("", PROCEDURE).attributes.add("hot"),
    "add a global": lambda m, f: m.add_global("", i32, 1),
    "import": import_intrinsic,
    "constructor": lambda m, f: [m.add_constructor(m.functions["last"]) for _ in range(3)],
    "clone": lambda m, f: f.clone("copy"),
    "erase a function": lambda m, f: m.functions["first"].erase(),
    "delete a body": lambda m, f: m.functions["first"].delete_body(),
    "layout": lambda m, f: setattr(m, "data_layout", "P1"),
    "link": lambda m, f: m.link(ll.parse("define i32 @source() {\n ret i32 1, !a !{}\n}")),
    "optimize": lambda m, f: ll.optimize(m, "instcombine,simplifycfg"),
    "failure": fail_halfway,
}


def texts(f):
    """Begins and ends with `f`, so that what was kept last is what is asked first."""
    m = f.module
    values = [*f.instructions, *f.args, *f.blocks, *m.globals, *m.functions, *f.instructions]
    nodes = [node for inst in f.instructions for node in inst.metadata.values()]
    return [str(each) for each in nodes + values] + [repr(block) for block in f.blocks]


def facts(f, tree, loops):
    blocks = list(f.blocks)
    return (
        [[tree.dominates(a, b) for a in blocks] for b in blocks],
        [[blocks.index(child) for child in tree.children(block)] for block in blocks],
        [(blocks.index(loop.header), loop.trip_count) for loop in loops],
        [analysis.value_range(inst) for inst in f.instructions if inst.type == i32],
        [repr(analysis.evolution(inst)) for inst in f.instructions if inst.type == i32],
        [analysis.cost(inst) for inst in f.instructions],
        list(analysis.block_frequency(f).values()),
    )


@pytest.mark.parametrize("edit", EDITS)
def test_answers_follow_an_edit(edit):
    f, fresh = (ll.parse(SAMPLE).functions["f"] for _ in range(2))
    tree, loops = analysis.dominators(f), analysis.loops(f)
    texts(f), facts(f, tree, loops)
    for each in (f, fresh):
        EDITS[edit](each.module, each)
    assert texts(f) == texts(fresh)
    assert facts(f, tree, loops) == facts(fresh, analysis.dominators(fresh), analysis.loops(fresh))
    # The whole module is printed by LLVM alone. It numbers the attributes of calls its own way.
    whole = str(f.module)
    assert all(str(inst).partition(" #")[0] in whole for inst in f.instructions)


@pytest.mark.parametrize("edit", EDITS)
def test_lengths_and_positions_follow_an_edit(edit):
    f = ll.parse(SAMPLE).functions["f"]
    m = f.module
    views = [m.functions, m.globals, f.blocks, f.instructions, f.blocks[0].instructions]
    views.append(f.find("add", "mul"))
    before = [item for view in views for item in view]
    for view in views:
        len(view), view[len(view) - 1], view[-2]
    EDITS[edit](m, f)
    for view in views:
        members = list(view)
        assert (len(view), bool(view)) == (len(members), bool(members))
        assert [view[k] for k in reversed(range(len(members)))] == members[::-1]
        assert [view[k] for k in range(-len(members), 0)] == members
        assert [item in view for item in before] == [item in members for item in before]


@pytest.mark.parametrize("seed", range(5))
def test_numbers_of_locals_follow_a_run_of_edits(seed):
    chance = random.Random(seed)
    f = ll.parse(SAMPLE).functions["f"]
    ll.Builder(f.insert_block(f.blocks[1])).freeze(f.args[0])

    def at_start(block):
        b = ll.Builder()
        b.position_at_start(block)
        return b

    edits = [
        lambda inst: ll.Builder.before(inst).freeze(f.args[0]),
        lambda inst: ll.Builder.after(inst).freeze(f.args[0]),
        lambda inst: ll.Builder(inst.block).freeze(f.args[0]),
        lambda inst: at_start(inst.block).freeze(f.args[0]),
        lambda inst: inst.opcode == "freeze" and inst.next and inst.erase(),
        lambda inst: (
            inst.move_before(chance.choice(f.find("alloca")))
            if inst.opcode == "freeze" and inst.next
            else None
        ),
        lambda inst: setattr(
            chance.choice([inst, inst.block, f.args[0]]), "name", chance.choice(["", "v"])
        ),
    ]
    for _ in range(300):
        for edit in chance.choices(edits, k=chance.randint(1, 2)):
            with suppress(ll.OperandError):
                edit(chance.choice(f.instructions))
        inst = chance.choice(f.instructions)
        assert f"\n  {inst}".partition(" #")[0] in str(f.module)


def test_block_at_the_address_of_an_erased_one_has_its_own_length():
    m = ll.Module()
    for k in range(20):
        old = m.add_function(f"old{k}", PROCEDURE).append_block()
        function = m.add_function(f"new{k}", PROCEDURE)
        b = ll.Builder(old)
        b.alloca(i32), b.alloca(i32)
        assert len(old.instructions) == 2
        old.erase()
        new = function.append_block()
        ll.Builder(new).ret_void()
        assert len(new.instructions) == 1


def test_function_numbers_the_attributes_of_its_calls_by_itself():
    m = ll.parse(SAMPLE)
    str(m.functions["first"])
    text = str(m.functions["f"])
    assert "noinline\ndefine i32 @f(i32 %0, i1 %c) #1 {" in text
    assert "%got = call i32 @source() #2\n" in text
    assert "%9 = call i32 @source() #3\n" in text


@pytest.mark.parametrize("name", ["llforge.unnamed.5", "a #1", '%"type 0x1"', "<badref>"])
def test_text_that_looks_like_a_number_is_kept(name):
    (b,) = start()
    callee = b.module.add_function(name, ll.FunctionType(i32))
    code = ll.InlineAsm(ll.FunctionType(i32), name, "=r")
    calls = [b.call(each, attributes=given) for each in (callee, code) for given in ([], ["cold"])]
    assert [f"  {call}" for call in calls] == str(b.module).split("entry:\n")[1].splitlines()[:4]


def test_printing_changes_no_bitcode():
    m = ll.parse(SAMPLE)
    before = m.to_bitcode()
    texts(m.functions["f"])
    assert m.to_bitcode() == before


def test_invalid_edit_is_noticed_by_analyses_of_that_function_only():
    m = ll.parse(SAMPLE)
    f, other = m.functions["f"], m.functions["first"]
    tree, other_tree = analysis.dominators(f), analysis.dominators(other)
    f.append_block()
    assert other_tree.roots == (other.blocks[0],)
    with pytest.raises(ll.VerifyError):
        tree.dominates(f.blocks[0], f.blocks[0])


@pytest.mark.parametrize("seed", range(10))
def test_erased_block_leaves_every_phi_whatever_came_before(seed):
    chance = random.Random(seed)
    (b,) = start()
    join = b.function.append_block()
    phis, blocks = [ll.Builder(join).phi(i32, [])], []

    def grow():
        blocks.append(block := b.function.append_block())
        ll.Builder(block).br(join)
        for phi in phis:
            for _ in range(chance.randrange(3)):
                phi.add_incoming(chance.randrange(99), block)

    def take_out(block, holders, action):
        wanted = [
            {*phi.incoming} - {(v, at) for v, at in phi.incoming if at == block} for phi in holders
        ]
        action()
        assert [set(phi.incoming) for phi in holders] == wanted

    for _ in range(40):
        grow()
    for _ in range(150):
        block, phi = chance.choice(blocks), chance.choice(phis)
        match chance.randrange(8):
            case 0:
                blocks.append(block.split(block.terminator))
                block.terminator.erase()
                ll.Builder(block).br(join)
            case 1:
                block.replace_all_uses_with(chance.choice(blocks))
            case 2 if len(phis) < 4:
                phis.append(phi.clone() if seed % 2 else ll.Builder(join).phi(i32, phi.incoming))
            case 3 if any(at == block for _, at in phi.incoming):
                take_out(block, [phi], lambda: phi.remove_incoming(block))  # noqa: B023
            case 4 | 5:
                blocks.remove(block)
                take_out(block, phis, block.erase)
            case _:
                grow()


def test_case_is_refused_twice_however_the_switch_got_it():
    b, x = start(void, i32)
    end = b.function.append_block()
    ll.Builder(end).ret_void()
    for offset in (0, 1000):  # The second switch may take the first one's address.
        switch = b.switch(x, end, {offset + k: end for k in range(30)})
        for k in range(30, 60):
            switch.add_case(offset + k, end)
        for k in (0, 30, 59):
            with refused(b.module, "already"):
                switch.add_case(offset + k, end)
        switch.erase()
    switch = b.switch(x, end, dict.fromkeys(range(60), end))
    switch.add_case(1000, end)
    assert len(switch.cases) == 61


def test_cases_that_a_pass_has_changed_are_known():
    b, x = start(i32, i32)
    other, end = b.function.append_block(), b.function.append_block()
    ll.Builder(other).ret(0), ll.Builder(end).ret(1)
    switch = b.switch(b.add(x, 100), other, {})
    for k in range(40):
        switch.add_case(k, end)
    ll.optimize(b.module, "instcombine")
    switch.add_case(0, end)
    with refused(b.module, "already"):
        switch.add_case(-100, end)


def with_constructors():
    m = ll.parse("".join(f"define void @f{k}() {{\n ret void\n}}\n" for k in range(4)))
    functions = list(m.functions)
    for k, function in enumerate(functions):
        m.add_constructor(function, k)
        m.add_destructor(function, k)
    return m, functions[-1]


def linked(m):
    whole = ll.Module()
    whole.link(m)
    return whole


@pytest.mark.parametrize(
    "sees_the_last",
    [
        lambda m, f: str(m).count("ptr @f3") == 2,
        lambda m, f: len(f.users[0].users) == 1,
        lambda m, f: len(m.globals["llvm.global_dtors"].initializer.operands) == 4,
        lambda m, f: "ptr @f3" in str(m.clone()),
        lambda m, f: "ptr @f3" in str(ll.parse(m.to_bitcode())),
        lambda m, f: "ptr @f3" in str(linked(m)),
        lambda m, f: m.close() is None and not f.is_alive,
    ],
)
def test_every_constructor_is_there_for_whoever_looks(sees_the_last):
    assert sees_the_last(*with_constructors())


def test_last_constructor_cannot_be_erased():
    _, f = with_constructors()
    with pytest.raises(ll.OperandError, match="still uses"):
        f.erase()


def test_constructors_that_are_built_in_turn_all_run():
    m = ll.Module()
    total = m.add_global("total", i32, 0)
    for k in range(1, 5):
        (b,) = start(name=f"f{k}", module=m)
        b.store(b.add(b.mul(b.load(i32, total), 10), k), total)
        b.ret_void()
        m.add_constructor(b.function, k)
    (b,) = start(i32, module=m)
    b.ret(b.load(i32, total))
    assert compiled(m)["f"]() == 1234


def test_list_of_another_type_takes_no_constructor():
    m, f = with_constructors()
    m.globals["llvm.global_ctors"].erase()
    m.add_global("llvm.global_ctors", ptr, f)
    with refused(m, "cannot take an entry"):
        m.add_constructor(f)


@pytest.mark.parametrize(
    "read",
    [
        str,
        repr,
        lambda e: e.message,
        lambda e: e.args[0],
        lambda e: str(pickle.loads(pickle.dumps(e))),
    ],
)
def test_missing_name_has_its_hint_however_it_is_read(read):
    with pytest.raises(KeyError) as caught:
        ll.parse(SAMPLE).functions["frist"]
    assert [read(caught.value).count("did you mean 'first'?") for _ in range(2)] == [1, 1]


def test_missing_name_of_a_closed_module_has_no_hint():
    with pytest.raises(KeyError) as caught, ll.parse(SAMPLE) as m:
        m.functions["frist"]
    assert str(caught.value) == "there is no function named 'frist'"


def test_a_cloned_indirectbr_can_grow(monkeypatch):
    # This has glibc fill new memory with a large number.
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0:glibc.malloc.perturb=165")
    done = run_python("""
        import llforge as ll
        m = ll.parse("define void @f(ptr %p) { indirectbr ptr %p, [label %a]  a: ret void }").clone()
        entry, target = m.functions["f"].blocks
        for _ in range(2000):
            entry.terminator.add_destination(target)
        m.verify()
        print(len(entry.successors))
    """)
    assert (done.returncode, done.stdout) == (0, "2001\n")
