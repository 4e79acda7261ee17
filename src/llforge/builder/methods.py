"""Has the builder's methods explain a wrong call, at no cost to a right one."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from types import CodeType, FunctionType

from .. import _core
from .wrong_calls import LLVMLITE_PARAMETERS, explain


def explain_wrong_calls(builder: type) -> None:
    """Wrap each method that llvmlite has in another form."""
    for name in LLVMLITE_PARAMETERS:
        setattr(builder, name, _wrap(getattr(builder, name)))


def _wrap(function: FunctionType) -> Callable[..., object]:
    code = function.__code__
    count = code.co_argcount + code.co_kwonlyargcount
    names = code.co_varnames[:count]
    last_defaults = reversed(function.__defaults__ or ())
    defaults = dict(zip(reversed(names[: code.co_argcount]), last_defaults, strict=False))
    defaults |= function.__kwdefaults__ or {}
    if _only_forwards(code, count):
        target, attribute = getattr(_core, code.co_names[1]), code.co_names[2]
    else:
        by_position = code.replace(co_argcount=count, co_kwonlyargcount=0)
        target = FunctionType(by_position, function.__globals__, closure=function.__closure__)
        attribute = None
    return _core.builder_method(
        function, target, attribute, partial(explain, function), names, code.co_argcount, defaults
    )


def _only_forwards(code: CodeType, count: int) -> bool:
    """Whether the body just hands its parameters to the core, which can then be called at once."""
    return code.co_names[:1] == ("_core",) and code.co_code == _forwarding_bytecode(count)


@cache
def _forwarding_bytecode(count: int) -> bytes:
    others = ", ".join(f"p{index}" for index in range(1, count))
    source = f"import _core\ndef method(self, {others}): return _core.build(self._cursor, {others})"
    constants = compile(source, "<forwarding>", "exec").co_consts
    return next(each.co_code for each in constants if isinstance(each, CodeType))
