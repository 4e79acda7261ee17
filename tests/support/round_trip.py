"""The check that a module loses nothing as data."""

import pickle

import llforge as ll
from tests.support.corpus import comparable


def assert_survives(module):
    """Take a module to data, through JSON and pickle, and back. Returns the data."""
    data = ll.to_data(module)
    stored = pickle.loads(pickle.dumps(ll.from_json(ll.to_json(data))))
    assert_same(stored, data)
    assert hash(stored) == hash(data)
    back = ll.from_data(stored)
    assert (back.name, back.source_filename) == (module.name, module.source_filename)
    assert comparable(back).splitlines() == comparable(module).splitlines()
    assert_same(ll.to_data(back), data)
    return data


def assert_same(actual, expected):
    """Compare two modules' data member by member, so that a failure is short."""
    if actual != expected:
        for field in expected.__struct_fields__:
            ours, theirs = getattr(actual, field), getattr(expected, field)
            for pair in zip(ours, theirs, strict=False) if isinstance(ours, tuple) else ():
                assert pair[0] == pair[1]
            assert ours == theirs
