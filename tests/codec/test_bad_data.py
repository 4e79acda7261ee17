import re

import pytest

import llforge as ll
from llforge import data as d
from llforge import i32, i64, ptr
from llforge.data import Block, Function, Global, Local, MetadataNode, MetadataRef, Module

N, DONE = Local("n"), d.Ret()
RECORD = d.DbgLabel(d.DILabel("l", scope=()), d.DILocation(1))


def with_code(*code):
    blocks = [Block("entry", [d.Br(Local("body"))]), Block("body", code)]
    return Module([Function("f", params=[d.Parameter(i64, "n")], blocks=blocks)])


def assert_refused(module, message, error=ll.OperandError):
    with pytest.raises(error, match=".*".join(map(re.escape, message.split("...")))):
        ll.from_data(module)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ([d.Fence(), d.Load(i32, N, name="v")], "1 (%v = load): load needs a pointer...%n is i64"),
        ([d.Add(N, ll.const(i32, 1))], "0 (add): add needs operands of one type"),
        ([d.Add(N, Local("nn"))], "0 (add): there is no value or block %nn; did you mean 'n'?"),
        ([d.Add(N, Local(4))], "0 (add): there is no value or block %4"),
        ([d.Add(N, Local([]))], "0 (add): there is no value or block %[]"),
        ([d.Br(Local("away"))], "0 (br): there is no value or block %away"),
        ([d.Br(Block("b"))], "0 (br): a Block is a definition; refer to it as Local('b')"),
        ([d.Call(Function("g"), [])], "0 (call): a Function is a definition; ...Global('g')"),
        ([d.Br(N)], "0 (br): br needs a block"),
        ([d.Call(Global("g"), [])], "0 (call): there is no global @g"),
        ([d.Phi(i64, [(Local("x"), Local("entry"))])], "0 (phi): there is no value or block %x"),
        ([d.Phi(i32, [(N, Local("entry"))])], "0 (phi): phi needs i32"),
        ([d.Phi(i64, [(d.Neg(N), Local("entry"))])], "0 (phi): an instruction cannot be computed"),
        ([d.Neg(N, name="x"), d.Neg(N, name="x")], "1 (%x = Neg): %x is defined twice"),
        ([d.Freeze(N, name="n")], "0 (%n = freeze): %n is defined twice"),
        ([d.Freeze(N, name="entry")], "0 (%entry = freeze): %entry is defined twice"),
        ([d.Freeze(N, name=1), d.Freeze(N, name=1)], "1 (%1 = freeze): %1 is defined twice"),
        ([d.Freeze(Local("x"), name="x")], "0 (%x = freeze): %x is computed from itself"),
        ([d.Freeze(Local("x")), d.Load(i32, N, name="x")], "1 (%x = load): load needs a pointer"),
        ([d.Freeze(Local("x", i32)), d.Freeze(N, name="x")], "0 (freeze): %x is i64, not i32"),
        ([d.Fence(metadata={"a": MetadataRef(9)})], "0 (fence): there is no metadata !9"),
        ([d.Ret(N)], "0 (ret): ret takes no value"),
        ([d.Unreachable()], "1 (ret): ret cannot follow the unreachable"),
        ([RECORD.replace(label=()), RECORD], "0 (DbgLabel): expected a DILabel"),
        (
            [d.Freeze(ll.BlockAddress(Global("f"), Local("no")))],
            "0 (freeze): there is no block %no",
        ),
        ([d.Freeze(ll.const(ptr, d.IntToPtr(N, ptr)))], "0 (freeze): expected a constant"),
    ],
)
def test_bad_instruction_is_named_with_its_block_and_function(code, message):
    assert_refused(with_code(*code, DONE), f"in @f, block %body, instruction {message}")


def test_debug_record_cannot_end_a_block():
    assert_refused(with_code(DONE, RECORD), "instruction 1 (DbgLabel): a debug record must stand")


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ([], ": it must end with a terminator"),
        ([d.Phi(i64, name="p"), DONE], ", instruction 0 (%p = phi): PHINode should have one entry"),
        (
            [d.Freeze(d.Not(N)), d.Freeze(Local("x"), name="y"), d.Freeze(N, name="x"), DONE],
            ", instruction 1 (%y = freeze): Instruction does not dominate all uses",
        ),
    ],
)
def test_verifiers_finding_is_placed(code, message):
    module = with_code(*code)
    assert_refused(module, f"in @f, block %body{message}", ll.VerifyError)
    assert "body:" in str(ll.from_data(module, verify=False))


def struct(name, *fields):
    return ll.StructType([ll.StructType(None, name=field) for field in fields], name=name)


TWICE = [d.Parameter(i32, "x")] * 2
PRIVATE = d.GlobalVariable("g", i32, 0, linkage="private")


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (Module([Function("g")], [PRIVATE]), "in @g: this name is defined twice"),
        (Module(globals=[PRIVATE, PRIVATE]), "in @g: this name is defined twice"),
        (Module([Function(0), Function(0)]), "in @0: this name is defined twice"),
        (Module([Function("f", params=TWICE)]), "in @f: %x is defined twice"),
        (Module([Function("f", blocks=[Block("b"), Block("b")])]), "in @f: %b is defined twice"),
        (Module([Function("f", attributes=["nonnull"])]), "in @f: nonnull is not an attribute of"),
        (Module([Function("f", align=3)]), "in @f: ...power of two"),
        (Module([Function("f", 5)]), "in @f: a function's result must be a type"),
        (Module(globals=[d.GlobalVariable("p", ptr, Global("q"))]), "in @p: there is no global @q"),
        (Module(globals=[PRIVATE.replace(value_type=i64)]), "in @g: expected a constant of type"),
        (Module(aliases=[d.Alias("a", i32, ll.const(i32, 0))]), "in @a: expected a constant of"),
        (Module(ifuncs=[d.IFunc("i", i32, Global("i"))]), "in @i: an ifunc needs a FunctionType"),
        (Module(structs=[struct("s"), struct("s")]), "the struct %s is defined twice"),
        (Module(structs=[struct("s", "t"), struct("t", "s")]), "in the struct %s: ...recursive"),
        (Module(metadata=[MetadataNode(1, [MetadataRef(2)])]), "in metadata !1: there is no ...!2"),
        (Module(metadata=[MetadataNode(1, [])] * 2), "in metadata !1: this id is defined twice"),
        (Module(metadata=[MetadataNode(4, d.DIMacro(line=-1))]), "in metadata !4: DIMacro.line"),
        (Module(named_metadata={"n": ["text"]}), "in the named metadata 'n': expected a metadata"),
        (Module(named_metadata=[("n", [])] * 2), "in the named metadata 'n': it is defined twice"),
        (Module(data_layout="nonsense"), "invalid data layout"),
        (Function("f"), "wrap it as data.Module([function])"),
    ],
)
def test_bad_member_is_named(module, message):
    assert_refused(module, message)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Module([Block("b")]), "each of a module's functions must be a data.Function"),
        (lambda: Module("name"), "a module's functions must be a list"),
        (lambda: Module(structs=[ll.StructType([])]), "a module's structs have names"),
        (lambda: Function("f", blocks=[DONE]), "each of a function's blocks must be a data.Block"),
        (lambda: Function(None), "a name is a string or a number"),
        (lambda: Block("b", ["ret"]), "must be a data.Instruction or data.DebugRecord, not 'ret'"),
        (lambda: MetadataNode(0, "text"), "a metadata node's operands must be a list"),
        (lambda: ll.to_data("define"), "expected a live Module"),
        (lambda: ll.to_json(ll.Module()), "call to_data first"),
    ],
)
def test_wrong_argument_is_refused_at_once(make, message):
    with pytest.raises(ll.OperandError, match=message):
        make()


def test_closed_module_has_no_data():
    with ll.Module() as module:
        pass
    with pytest.raises(ll.StaleHandleError):
        ll.to_data(module)


def test_use_of_a_detached_instruction_has_no_data():
    module = ll.from_data(with_code(d.Freeze(N, name="x"), d.Freeze(Local("x")), DONE))
    module.functions["f"].instructions["x"].detach()
    with pytest.raises(ll.OperandError, match=r"%x = freeze.*stands in no block"):
        ll.to_data(module)
