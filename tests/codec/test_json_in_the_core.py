"""The core's hot paths for JSON must agree with the Python that defines the format."""

import json
import random
from pathlib import Path

import pytest

import llforge as ll
from llforge import data as d
from llforge import i32
from llforge.codec import json_reading, json_writing

FIXTURES = Path(__file__).with_name("fixtures")

EXPRESSION = d.DIExpression(["DW_OP_deref"])
ADD = d.Add(d.Local("x"), 1)
VALUES = [
    *["", "plain", 'a"b', "a\\b", "\n", "\x7f", "é", "\udcff", ll.Linkage.PRIVATE],
    *[0, -1, 2**53 - 1, 2**53, 1 - 2**53, -(2**53), 2**64, True, False, None, 1.5, ()],
    *[d.MetadataRef(2**60), d.Local("a\\b", i32), d.Global(0), ll.const(i32, 7)],
    (EXPRESSION, EXPRESSION, d.DIExpression(["DW_OP_deref"]), ADD, ADD),
    d.DILocation(line=1, is_implicit_code=1),
]


def holding(*values):
    return d.Module(metadata=[d.MetadataNode(0, values)])


def nested(value, depth):
    for _ in range(depth):
        value = (value,)
    return value


def outcome(read):
    """By `repr`, since `==` takes True for 1."""
    try:
        return repr(read())
    except ll.ParseError as error:
        return f"refused: {error}"


def read_without_core(text):
    return json_reading._read_parts(json.loads(text), d.Module, use_core=False)


def assert_both_ways_agree(module):
    text = json_writing._write_without_core(module)
    assert json_writing._write_with_core(module) == text
    by_core = json_reading._read_parts(json.loads(text), d.Module, use_core=True)
    assert repr(by_core) == repr(read_without_core(text))
    assert by_core == module


def test_every_construct():
    assert_both_ways_agree(ll.to_data(ll.load(FIXTURES / "everything.ll")))


@pytest.mark.parametrize("value", VALUES, ids=ascii)
def test_each_kind_of_value(value):
    assert_both_ways_agree(holding(value, value))


def test_object_that_stands_both_at_home_and_elsewhere():
    function = d.Function("f", i32, [], [d.Block("entry", [d.Ret(ADD), ADD, d.Ret(ADD)])])
    table = [d.MetadataNode(0, EXPRESSION), d.MetadataNode(1, [EXPRESSION])]
    assert_both_ways_agree(d.Module([function], metadata=table))


@pytest.mark.parametrize("depth", range(16, 36))
def test_depth_at_which_python_takes_over(depth):
    name, reference = d.Local("x", i32), d.MetadataRef(0)
    module = holding(name, nested((name, reference, "text"), depth), reference)
    text = ll.to_json(module)
    assert text.encode() == json_writing._write_without_core(module)
    assert ll.from_json(text) == module


@pytest.mark.parametrize("seed", range(3))
def test_damaged_document_has_the_same_outcome(seed):
    text, chance = (FIXTURES / "version-1.json").read_text(), random.Random(seed)
    wrong = [None, True, -1, 1.5, "", "\\", [], [0], {}, {"ref": 0}, {"ref": True}, {"ref": 2**64}]
    wrong += [{"ref": 0, "id": 0}, {"class": []}, {"class": "Local"}, {"class": "Ret", "x": 1}]
    for replacement in wrong:
        document = json.loads(text)
        holder, key = document, "data"
        while isinstance(inner := holder[key], dict | list) and inner and chance.random() < 0.95:
            holder = inner
            key = chance.choice(list(inner) if isinstance(inner, dict) else range(len(inner)))
        holder[key] = replacement
        damaged = json.dumps(document)
        expected = outcome(lambda: read_without_core(damaged))  # noqa: B023
        assert outcome(lambda: ll.from_json(damaged)) == expected  # noqa: B023
