import json
import pickle
import random
import re
from functools import cache
from pathlib import Path

import jsonschema
import pytest

import llforge as ll
from llforge import data as d
from llforge import f64, i32
from tests.support.corpus import ROOT, comparable

FIXTURES = Path(__file__).with_name("fixtures")
SCHEMA = ROOT / "docs" / "module.schema.json"

ADD = d.Add(d.Local("x"), 1, nsw=True, name="y")
BLOCK = d.Block("entry", [ADD, d.Ret(d.Local("y"))])
SMALL = d.Module([d.Function("f", i32, [d.Parameter(i32, "x")], [BLOCK])])
AT_ADD = "$.data.functions[0].blocks[0].instructions[0]"


@cache
def validator():
    return jsonschema.Draft202012Validator(json.loads(SCHEMA.read_text()))


def holding(value):
    return d.Module(metadata=[d.MetadataNode(0, [value])])


# The two files of version 1 are never written again: every later release must open them.
@pytest.mark.parametrize(
    ("name", "read"), [("version-1.json", ll.from_json), ("version-1.pickle", pickle.loads)]
)
def test_version_1_opens(name, read):
    module = ll.from_data(read((FIXTURES / name).read_bytes()))
    assert comparable(module) == comparable(ll.load(FIXTURES / "everything.ll"))


def test_published_schema_is_the_one_that_the_classes_give():
    """After a change that old documents can bear, run `python -m tests.api`."""
    jsonschema.Draft202012Validator.check_schema(ll.json_schema())
    assert json.loads(SCHEMA.read_text()) == ll.json_schema()


def test_documents_satisfy_the_schema():
    for module in (SMALL, ll.to_data(ll.load(FIXTURES / "everything.ll")), holding((1.5, 2**64))):
        validator().validate(json.loads(ll.to_json(module)))


def test_document_is_as_the_manual_says():
    document = json.loads(ll.to_json(SMALL, indent=2))
    assert (document["format"], document["version"]) == ("llforge", 1)
    assert document["shared"] == [{"class": "IntType", "bits": 32}]
    local = {"class": "Local", "name": "x"}
    add = {"class": "Add", "lhs": local, "rhs": 1, "nsw": True, "name": "y"}
    assert document["data"]["functions"][0]["blocks"][0]["instructions"][0] == add


@pytest.mark.parametrize(
    ("value", "written"),
    [
        ("é\udcff\0", "é\\FF\0"),
        ("\\FF", "\\5CFF"),
        (2**53 - 1, 2**53 - 1),
        (-(2**53), {"int": "-0x20000000000000"}),
        (float("-inf"), {"float": "fff0000000000000"}),
    ],
)
def test_values_that_json_lacks_have_one_form(value, written):
    text = ll.to_json(holding(value))
    assert json.loads(text)["data"]["metadata"][0]["data"] == [written]
    assert ll.from_json(text) == ll.from_json(text.encode()) == holding(value)


def test_widest_integer_and_nan_payload_are_kept():
    module = holding((ll.const(ll.IntType(100_000), 1 << 99_990), d.ConstantFloat(f64, 2**64 - 5)))
    assert ll.from_json(ll.to_json(module)) == module


def test_equal_data_gives_the_same_text():
    assert ll.to_json(eval(repr(SMALL).replace("i32", "IntType(32)"), vars(d))) == ll.to_json(SMALL)


@pytest.mark.parametrize(
    ("old", "new", "message", "path"),
    [
        ('"nsw"', '"nws"', "Add has no field 'nws'", f"{AT_ADD}.nws"),
        ("true", '"yes"', "expected a boolean, not 'yes'", f"{AT_ADD}.nsw"),
        ('"rhs":1', '"rhs":[1]', "expected an Operand or", f"{AT_ADD}.rhs"),
        ('"rhs":1,', "", "Add needs the field 'rhs'", AT_ADD),
        ('"Add"', '"Addd"', "no class 'Addd'; did you mean 'Add'?", f"{AT_ADD}.class"),
        ('"Add"', '"Instruction"', "no class 'Instruction'", f"{AT_ADD}.class"),
        ('"class":"Add",', "", 'needs the field "class"', AT_ADD),
        ('"rhs":1', '"rhs":{"int":"z"}', "'z' does not spell int", f"{AT_ADD}.rhs.int"),
        ('"name":"y"}', r'"name":"\\y"}', "two hex digits", f"{AT_ADD}.name"),
        ('"bits":32', '"bits":true', "expected an integer, not True", "$.shared[0].bits"),
        (
            '"name":"f"',
            '"linkage":"privat","name":"f"',
            "'private'?",
            "$.data.functions[0].linkage",
        ),
        ('"version":1', '"version":2', "version 2 of the format", "$.version"),
        ('"version":1', '"version":"1"', "expected the version", "$.version"),
        ('"llforge"', '"other"', "not a document of llforge", "$.format"),
        ('"shared"', '"common"', "has no field 'common'", "$.common"),
    ],
)
def test_fault_has_its_path_and_fails_the_schema_too(old, new, message, path):
    text = ll.to_json(SMALL).replace(old, new, 1)
    with pytest.raises(ll.ParseError, match=rf"{re.escape(message)}.* \(at {re.escape(path)}\)$"):
        ll.from_json(text)
    assert not validator().is_valid(json.loads(text))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"bits":32', '"bits":0', "width must be from 1 to 8388608, not 0 (at $.shared[0]"),
        ('"ref":0', '"ref":1', 'no earlier entry of "shared" has the index 1 (at $.data.functions'),
        ('"ref":0', '"ref":-1', "has the index -1"),
        (
            '"IntType","bits":32',
            '"Ret"',
            "expected a Type, not a Ret (at $.data.functions[0].result",
        ),
    ],
)
def test_fault_that_a_schema_cannot_see_has_its_path(old, new, message):
    with pytest.raises(ll.ParseError, match=re.escape(message)):
        ll.from_json(ll.to_json(SMALL).replace(old, new, 1))


@pytest.mark.parametrize(
    ("text", "message", "place"),
    [
        ("", "ends too early", (1, 1)),
        ('{"format":\n "llforge"', "ends too early", (2, 11)),
        ('{\n  "format" 1}', "expected ':'", (2, 12)),
        (b'{"format": "\xff"}', "not UTF-8", (1, 13)),
    ],
)
def test_malformed_json_has_its_line_and_column(text, message, place):
    with pytest.raises(ll.ParseError, match=message) as caught:
        ll.from_json(text)
    assert (caught.value.line, caught.value.column) == place


@pytest.mark.parametrize("depth", [500, 100_000])
def test_json_that_is_nested_too_deep_is_refused(depth):
    with pytest.raises(ll.ParseError, match="nested more than"):
        ll.from_json(ll.to_json(holding("x")).replace('"x"', "[" * depth + "]" * depth))


def test_pickle_of_a_newer_format_is_refused():
    with pytest.raises(ll.ParseError, match="upgrade llforge"):
        pickle.loads(pickle.dumps(SMALL).replace(b'"version":1', b'"version":2'))


def test_what_could_not_be_read_again_is_not_written():
    handle = ll.Module().add_global("g", i32)
    for value, message in ((handle, "not <GlobalVariable"), ("\ud800", "stands for no byte")):
        with pytest.raises(
            ll.OperandError, match=rf"{message}.*at \$.data.metadata\[0\].data\[0\]"
        ):
            ll.to_json(holding(value))


def places_in(node):
    for key in node.keys() if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places_in(node[key])


@pytest.mark.parametrize("seed", range(5))
def test_damaged_document_raises_an_error_or_gives_a_valid_module(seed):
    text, chance, refused = (FIXTURES / "version-1.json").read_text(), random.Random(seed), 0
    for _ in range(40):
        document = json.loads(text)
        places = list(places_in(document))
        (holder, key), (other, other_key) = chance.sample(places, 2)
        holder[key] = chance.choice([None, -1, "", [], json.loads(json.dumps(other[other_key]))])
        try:
            ll.from_data(ll.from_json(json.dumps(document))).verify()
        except ll.Error:
            refused += 1
    assert refused > 20
