import pytest

import llforge as ll
from llforge import const, data, i32
from tests.support.corpus import comparable
from tests.support.modules import refused, start
from tests.support.tools import clang_ir

SOURCE = """
#line 5 "a.c"
volatile int sink;
static inline void note(int x) {
  sink = x;
}
void run(int n) { note(n + 1); }
"""


@pytest.fixture
def run():
    return ll.parse(clang_ir(SOURCE, "-O1", "-g")).functions["run"]


def test_location_with_its_inlined_at_chain(run):
    location = run.find("store")[0].location
    assert (location.file, location.line, location.column) == ("a.c", 7, 8)
    assert (location.scope.data.name, location.inlined_at.scope.data.name) == ("note", "run")
    assert (location.inlined_at.line, location.inlined_at.inlined_at) == (9, None)


def test_builder_inherits_and_sets_locations(run):
    store, n = run.find("store")[0], run.args[0]
    b = ll.Builder.before(store)
    assert b.freeze(n).location == store.location == b.location
    assert ll.Builder.after(store).freeze(n).location == store.location
    b.location = data.DILocation(20, 2, run.metadata["dbg"])
    placed = b.freeze(n)
    assert (placed.location.line, placed.location.file) == (20, "a.c")
    run.module.verify()
    placed.location = None
    b.position_at_end(start(name="other", module=run.module)[0].block)
    assert (placed.location, b.ret_void().location) == (None, None)


def test_line_zero_serves_a_call_that_has_no_place_in_the_source():
    f, g = ll.parse(clang_ir("void f(int x) {} void g(void) {}", "-g")).functions
    b = ll.Builder.before(f.find("alloca")[0])
    b.location = data.DILocation(0, 0, f.metadata["dbg"])
    assert b.call(g).location.line == 0
    f.module.verify()


def test_debug_records_can_be_read_moved_and_emitted(run):
    holder = next(instruction for instruction in run.instructions if instruction.debug_records)
    record = holder.debug_records[0]
    assert (record.value, record.variable.data.name) == (run.args[0], "n")
    holder.debug_records = []
    ret = run.blocks[0].terminator
    ll.Builder.before(ret).emit(record)
    assert (holder.debug_records, ret.debug_records[-1]) == ((), record)
    run.module.verify()


def test_loop_node_that_is_its_own_first_operand():
    (b,) = start()
    b.br(loop := b.function.append_block("loop"))
    node = b.module.add_metadata([None, ["llvm.loop.unroll.count", const(i32, 4)]], distinct=True)
    node.operands[0] = node
    ll.Builder(loop).br(loop).metadata["llvm.loop"] = node
    again = ll.parse(str(b.module))
    found = again.functions["f"].blocks["loop"].terminator.metadata["llvm.loop"]
    assert (found.is_distinct, found.operands[0]) == (True, found)
    assert found.data[1].data == ("llvm.loop.unroll.count", const(i32, 4))
    assert comparable(again) == comparable(b.module)


def test_equal_nodes_are_one_unless_distinct():
    module = ll.Module()
    assert len({module.add_metadata(["a"]), module.add_metadata(("a",))}) == 1
    assert module.add_metadata([], distinct=True) != module.add_metadata([], distinct=True)


def test_attachments_named_metadata_and_flags():
    (b,) = start()
    module, ret, g = b.module, b.ret_void(), b.module.add_global("g", i32, 0)
    ret.metadata["mine"] = [g, "text", None]
    for name in ("A", "B"):
        g.metadata.add("type", [const(ll.i64, 0), name])
    module.named_metadata.add("llvm.ident", ["llforge"])
    module.flags["PIC Level"] = ll.ModuleFlag("min", 1)
    module.flags["PIC Level"] = ll.ModuleFlag("min", 2)

    again = ll.parse(module.to_bitcode())
    assert ret.metadata["mine"].data == (g, "text", None)
    assert [node.operands[1] for node in again.globals["g"].metadata.get_all("type")] == ["A", "B"]
    assert again.named_metadata["llvm.ident"][0].data == ("llforge",)
    assert dict(again.flags) == {"PIC Level": ll.ModuleFlag("min", const(i32, 2))}

    del ret.metadata["mine"], g.metadata["type"], module.flags["PIC Level"]
    del module.named_metadata["llvm.ident"]
    assert "!" not in str(module)


def test_each_behaviour_of_a_flag_has_llvms_number():
    module = ll.Module()
    values = {"require": ["error", const(i32, 1)], "append": ["a"], "append_unique": ["a"]}
    order = ["error", "warning", "require", "override", "append", "append_unique", "max", "min"]
    assert set(order) == set(ll.FlagBehavior)
    for number, behavior in enumerate(order, 1):
        module.flags[behavior] = ll.ModuleFlag(behavior, values.get(behavior, 1))
        assert f'!{{i32 {number}, !"{behavior}", ' in str(module)
    assert [flag.behavior for flag in ll.parse(str(module)).flags.values()] == order


def test_update_closes_a_cycle_of_debug_nodes():
    module = ll.Module()
    node = module.add_metadata(data.DICompositeType("DW_TAG_structure_type", "List"), distinct=True)
    node.update(elements=[data.DIDerivedType("DW_TAG_member", "next", scope=node)])
    assert node.data.elements.operands[0].data.scope == node
    with pytest.raises(ll.OperandError, match="in place"):
        node.update(name="Other", line=3)
    assert node.data.name == "List"


def test_wrong_metadata_is_refused(run):
    module, store = run.module, run.find("store")[0]
    wrong = {
        "expected a DILocation": lambda: store.metadata.update(dbg=[]),
        "expected a DISubprogram": lambda: run.metadata.update(dbg=[]),
        "expected a metadata node": lambda: store.metadata.update(x="text"),
        "ll.const": lambda: module.add_metadata([1]),
        "is computed in @run": lambda: module.add_metadata([run.args[0]]),
        "another module": lambda: store.metadata.update(x=ll.Module().add_metadata([])),
        "set by name": lambda: store.location.operands.__setitem__(0, None),
        "a module flag is": lambda: module.named_metadata.add("llvm.module.flags", []),
    }
    for reason, mistake in wrong.items():
        with refused(module, reason):
            mistake()


def test_function_with_a_scope_that_leads_nowhere_is_not_cloned(run):
    run.find("store")[0].location = data.DILocation(1, 1, data.DILexicalBlock(()))
    with refused(run.module, "lies in no function", ll.VerifyError):
        run.clone("copy")
