"""Short ways to make and run small modules."""

from contextlib import contextmanager

import pytest

import llforge as ll


def start(result=ll.void, *params, name="f", module=None):
    """Return a builder in a new function, and then its arguments, which are named a, b, c..."""
    function = (module or ll.Module()).add_function(name, ll.FunctionType(result, params))
    for argument, letter in zip(function.args, "abcdefghijklmnop", strict=False):
        argument.name = letter
    return ll.Builder(function.append_block("entry")), *function.args


def compiled(*modules, **options):
    """Return a JIT that holds the modules, each of which may be text."""
    jit = ll.JIT(**options)
    for module in modules:
        jit.add(ll.parse(module) if isinstance(module, str) else module)
    return jit


@contextmanager
def refused(module, match, error=ll.OperandError):
    """Expect the error, and that the module prints as it did before."""
    before = str(module)
    with pytest.raises(error, match=match):
        yield
    assert str(module) == before
