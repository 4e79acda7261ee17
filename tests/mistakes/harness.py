"""A case makes a mistake, and checks the error or the right result."""

import os
import resource
import threading
from contextlib import contextmanager
from re import search

import llforge as ll
from llforge import FunctionType, i32

CASES = {}
MEMORY_CAP = 6 << 30
DEEP = 100_000
GOOD = "define i32 @good(i32 %x) {\n  %y = add i32 %x, 1\n  ret i32 %y\n}\n"
DEBUG_FLAG = '!llvm.module.flags = !{!99}\n!99 = !{i32 2, !"Debug Info Version", i32 3}\n'


def case(function):
    CASES[function.__name__] = function
    return function


def cases(table, check):
    """Make a case of each row of `table`, which holds the arguments of `check`."""
    for name, row in table.items():
        CASES[f"{check.__name__}_{name}"] = lambda row=row: check(*row)


@contextmanager
def raises(error, reason):
    try:
        yield
    except error as caught:
        message = str(caught)
    else:
        raise AssertionError(f"no {error} was raised")
    assert search(reason, message), message


def start(result=i32, params=(i32,), module=None, name="f"):
    function = (module or ll.Module()).add_function(name, FunctionType(result, params))
    return ll.Builder(function.append_block("entry")), *function.args


def compiled(module):
    jit = ll.JIT()
    jit.add(ll.parse(module) if isinstance(module, str) else module)
    return jit


def on_small_stack(work):
    failures = []
    threading.excepthook = failures.append
    threading.stack_size(128 << 10)
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    assert not failures, failures[0].exc_value


def run(name):
    if "ASAN_OPTIONS" not in os.environ:  # It reserves terabytes.
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    CASES[name]()
    assert compiled(GOOD)["good"](41) == 42
    print("went on")
