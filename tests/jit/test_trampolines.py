"""The trampolines that are written as text, against those that the builder makes."""

import pytest

import llforge as ll
from llforge.jit import trampolines
from llforge.jit.adapters import trampoline_module
from llforge.jit.signatures import Signature

PARAMS = [ll.i32, ll.f32, ll.i64, ll.f64, ll.ptr] * 5  # More than fit in registers.


@pytest.mark.parametrize("params", [[], PARAMS], ids=["none", "many"])
@pytest.mark.parametrize("result", sorted(trampolines._PLAIN_TYPES, key=str), ids=str)
def test_both_forms_compile_to_the_same_code(result, params):
    signature, target = Signature(ll.FunctionType(result, params)), ll.Target()
    assert trampolines._is_plain(signature)
    written, built = trampolines._module_for(signature), trampoline_module(signature)
    assert target.emit_assembly(written) == target.emit_assembly(built)
