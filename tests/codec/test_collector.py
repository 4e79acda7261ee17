import gc
import os

import pytest

import llforge as ll
from llforge import data as d
from llforge.codec.collector import collector_paused


@pytest.fixture(params=[True, False], ids=["on", "off"])
def is_on(request):
    (gc.enable if request.param else gc.disable)()
    yield request.param
    gc.enable()


def test_conversions_leave_the_collector_as_it_was(is_on):
    value = ll.parse("define void @f() { ret void }")
    for convert in (ll.to_data, ll.to_json, ll.from_json, ll.from_data):
        value = convert(value)
        assert gc.isenabled() == is_on


def test_failures_leave_the_collector_as_it_was(is_on):
    faulty = d.Module(metadata=[d.MetadataNode(0, [object()])])
    for convert, value in ((ll.to_json, faulty), (ll.from_data, faulty), (ll.from_json, "{")):
        with pytest.raises(ll.Error):
            convert(value)
        assert gc.isenabled() == is_on


def test_inner_pause_does_not_end_the_outer_one():
    with collector_paused():
        ll.to_json(d.Module())
        assert not gc.isenabled()
    assert gc.isenabled()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_child_that_is_forked_during_a_pause_collects(is_on):
    with collector_paused():
        if (child := os.fork()) == 0:
            os._exit(gc.isenabled())
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == is_on
