import re
from itertools import count
from pathlib import Path

import pytest
from msgspec.structs import asdict, fields

import llforge as ll
from llforge import data as d
from llforge.data.debug_nodes import M
from tests.support.corpus import corpus_files, load_quietly
from tests.support.tools import llvm_header

EVERYTHING = Path(__file__).parents[1] / "codec" / "fixtures" / "everything.ll"
KINDS = d.DebugNode.__subclasses__()
ALWAYS_DISTINCT = (d.DICompileUnit, d.DIAssignID)
ALWAYS_SCOPED = (d.DILexicalBlock, d.DILexicalBlockFile, d.DILocalVariable, d.DILabel)

# Values for the fields that take more than any number, string or node.
SPECIAL = {
    "tag": "DW_TAG_variable",
    "encoding": "DW_ATE_float",
    "language": "DW_LANG_Rust",
    "runtime_lang": "DW_LANG_Swift",
    "enum_kind": "DW_APPLE_ENUM_KIND_Open",
    "cc": "DW_CC_nocall",
    "macinfo": "DW_MACINFO_undef",
    "flags": ("DIFlagProtected", "DIFlagArtificial"),
    "sp_flags": ("DISPFlagPureVirtual", "DISPFlagOptimized"),
    "emission_kind": "LineTablesOnly",
    "name_table_kind": "GNU",
    "kind": "Rational",
    "checksum": ("CSK_SHA1", "ab" * 20),
    "ptr_auth": None,
    "atom_rank": 5,
    "numerator": ll.const(ll.i128, -1 << 100),
    "denominator": ll.const(ll.i8, 3),
    "operations": ("DW_OP_plus_uconst", 2**64 - 1, "DW_OP_deref"),
    "operands": ("text", None),
}
NAMES_IN_TEXT = {
    "command_line": "flags",
    "num_extra_inhabitants": "num_extra_inhabitants",
}


def filled(kind, module):
    """Return a node in which no field has its default, and no two have the same value."""
    numbers = count(11)

    def value_for(field):
        if kind is d.DIEnumerator and field.name == "value":
            return ll.const(ll.IntType(70), -5)
        if field.name in SPECIAL:
            return SPECIAL[field.name]
        if M in getattr(field.type, "__args__", ()):
            return module.add_metadata(d.DIExpression(["DW_OP_constu", next(numbers)]))
        if field.type is bool:
            return not field.default
        return f"text {next(numbers)}" if field.type in (str, str | None) else next(numbers)

    return kind(**{field.name: value_for(field) for field in fields(kind)})


def test_kinds_are_llvms_own():
    pattern = r"(?m)^HANDLE_SPECIALIZED_MDNODE_LEAF(?:_UNIQUABLE)?\((\w+)\)"
    theirs = re.findall(pattern, llvm_header("IR/Metadata.def"))
    assert sorted(kind.__name__ for kind in KINDS) == sorted(theirs)
    assert set(theirs) <= set(d.__all__)


def test_fixture_of_the_round_trip_has_each_kind():
    assert {type(node.data) for node in ll.to_data(ll.load(EVERYTHING)).metadata} > set(KINDS)


@pytest.mark.parametrize("kind", KINDS)
def test_each_field_is_read_as_it_was_written(kind):
    module = ll.Module()
    full = filled(kind, module)
    bare = kind(**{f.name: getattr(full, f.name) for f in fields(kind) if f.required})
    if kind in ALWAYS_SCOPED:
        with pytest.raises(ll.OperandError, match=f"{kind.__name__}.scope: it cannot be None"):
            module.add_metadata(bare)
        bare = bare.replace(scope=full.scope)
    handle = module.add_metadata(full)
    assert (handle.data, handle.is_distinct) == (full, kind in ALWAYS_DISTINCT)
    # One at a time as well, or two booleans could change places unseen.
    for node in (bare, *(bare.replace(**{name: value}) for name, value in asdict(full).items())):
        assert module.add_metadata(node, distinct=True).data == node


def test_pointer_authentication_takes_the_place_of_the_alignment():
    node = d.DIDerivedType("DW_TAG_LLVM_ptrauth_type", ptr_auth=(3, True, 65535, False, True))
    handle = ll.Module().add_metadata(node)
    assert handle.data == node
    assert "ptrAuthKey: 3, ptrAuthIsAddressDiscriminated: true" in str(handle)
    for change in ({"align": 8}, {"tag": "DW_TAG_pointer_type"}):
        with pytest.raises(ll.OperandError, match="ptr_auth needs the tag"):
            node.replace(**change)


@pytest.mark.parametrize("kind", KINDS)
def test_fields_are_named_as_llvm_prints_them(kind):
    module = ll.Module()
    node = filled(kind, module)
    text = str(module.add_metadata(node))
    for name, value in asdict(node).items():
        # A rational has no factor to print, and the others are not printed as they are given.
        if name in SPECIAL or name == "factor" or isinstance(value, ll.Constant):
            continue
        label = NAMES_IN_TEXT.get(name) or re.sub(r"_(.)", lambda m: m[1].upper(), name)
        if isinstance(value, ll.Metadata):
            assert f"{label}: !DIExpression(DW_OP_constu, {value.data.operations[1]})" in text
        else:
            assert f"{label}: {repr(value).lower()}".replace("'", '"') in text


def nodes_of(module):
    holders = [*module.globals, *module.functions]
    instructions = [each for function in module.functions for each in function.instructions]
    pending = [node for holder in holders + instructions for _, node in holder.metadata.pairs()]
    pending += [node for nodes in module.named_metadata.values() for node in nodes]
    for instruction in instructions:
        pending += [x for record in instruction.debug_records for x in asdict(record).values()]
    seen = set()
    while pending:
        if isinstance(node := pending.pop(), ll.Metadata) and node not in seen:
            seen.add(node)
            pending += node.operands
    return seen


def assert_nodes_are_found_again(path):
    """LLVM looks a uniqued node up by all its fields, also those that it does not print."""
    module = load_quietly(path, isolate=False)
    for node in nodes_of(module):
        if node.is_distinct:
            assert list(module.add_metadata(node.data, True).operands) == list(node.operands), path
        else:
            assert module.add_metadata(node.data) == node, path


def test_node_written_back_is_the_same_node():
    with_debug_info = [path for path in corpus_files("valid") if has_debug_info(path)]
    for path in [EVERYTHING, *with_debug_info]:
        assert_nodes_are_found_again(path)


def has_debug_info(path):
    return path.suffix == ".bc" or b"!DI" in path.read_bytes()


def test_null_differs_from_zero_and_from_the_empty_string():
    module = ll.Module()
    label = d.DILabel(scope=module.add_metadata(()))
    for absent, present in (
        (d.DISubrange(), d.DISubrange(lower_bound=0)),
        (d.DIFile(), d.DIFile(source="")),
        (label, label.replace(coro_suspend_idx=0)),
    ):
        assert module.add_metadata(absent) != module.add_metadata(present)
        assert module.add_metadata(present).data == present


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (d.DIBasicType(encoding="DW_TAG_member"), "DIBasicType.encoding: 'DW_TAG_member' is no"),
        (d.DIBasicType(flags=["DIFlagPubic"]), "DIBasicType.flags: 'DIFlagPubic' is not a flag"),
        (d.DILabel(scope=(), line=2**32), "DILabel.line: "),
        (d.DILabel(scope=(), name=5), "DILabel.name: "),
        (d.DIEnumerator(value=5), "DIEnumerator.value: expected an integer constant"),
        (d.DIExpression(["DW_OP_nothing"]), "DIExpression.operations: 'DW_OP_nothing' is no"),
        (d.DILocation(atom_group=2**61), "DILocation.atom_group: "),
        (d.DILocation(atom_rank=8), "DILocation.atom_rank: "),
    ],
)
def test_bad_field_is_named(node, message):
    with pytest.raises(ll.OperandError, match=re.escape(message)):
        ll.Module().add_metadata(node)
