"""LLVM's interpreter."""

from __future__ import annotations

from collections.abc import Iterable

from .. import _core, worker
from ..data import FloatType, IntType, f32, f64, void
from ..data.arguments import as_tuple
from ..errors import Error, LinkError, OperandError, suggestion
from ..ir import Module
from ..target import Target
from . import slots

__all__ = ["interpret"]


def interpret(
    module: Module,
    name: str = "main",
    args: Iterable[int | float] = (),
    *,
    timeout: float | None = None,
) -> int | float | None:
    """Run a function of integers, floats and doubles in LLVM's interpreter, and return its result.

    Each call starts the program afresh in a worker process, where a crash is only an error. Of the
    C library there is little but `printf`, whose output goes to `sys.stdout` at the end.
    """
    target = Target()
    bitcode = target._bitcode_of(module)
    if (function := module.functions.get(name)) is None or function.is_declaration:
        near = suggestion(name, (each.name for each in module.functions if each.name != name))
        raise LinkError(f"the module defines no function @{name}{near}")
    params, result = function.function_type.params, function.function_type.result
    for type in (*params, result):
        if not isinstance(type, IntType) and type not in (f32, f64, void):
            raise OperandError(f"the interpreter cannot pass {type} to or from Python")
    if len(arguments := as_tuple(args, "the arguments")) != len(params):
        raise OperandError(f"@{name} takes {len(params)} arguments but got {len(arguments)}")

    digits = []
    for type, value in zip(params, arguments, strict=True):
        assert isinstance(type, IntType | FloatType)
        digits.append(f"{slots.bits_of(type, value):x}")
    job = _core.Interpret(
        bitcode=bitcode, layout=str(target.layout), name=name, arguments=tuple(digits)
    )
    done = worker.run(
        job, failure=Error, doing=f"interpreting @{name}", limits=worker.Limits(timeout)
    )
    print(done.output.decode(errors="replace"), end="")
    if not isinstance(result, IntType | FloatType):
        return None
    return slots.number_from(result, int(done.result, 16))
