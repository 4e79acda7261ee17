"""NumPy's universal functions, made of scalar functions in IR."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from .. import _core
from ..data import IntType, StructType, Type, f16, f32, f64, i1
from ..errors import Error, OperandError, describe
from ..ir import Attributes, Function, Module
from .buffers import LONG_DOUBLE
from .jit import JIT
from .ufunc_loops import add_loops

if TYPE_CHECKING:
    import numpy

__all__ = ["ufunc"]

_CODES: dict[Type, str] = {i1: "?", f16: "e", f32: "f", f64: "d", LONG_DOUBLE: "g"}
_MOST_OPERANDS = 32


class _Dtypes(NamedTuple):
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


def ufunc(*functions: Function, identity: object = None) -> numpy.ufunc:
    """Make a `numpy.ufunc` that has a loop for each of `functions`, and the name of the first.

    Each takes numbers, and returns one or a struct of several. An integer is signed, unless it is
    `zeroext`. Where no loop fits the arrays exactly, NumPy takes the first that they can safely be
    cast to. `identity` is where `reduce` starts, and lets that take the elements in any order.

    A copy of each function's module is optimised and compiled at once. Raises `OperandError` for a
    type that NumPy lacks, and `LinkError` for a symbol that neither the module nor the process has.

    Examples:
        >>> m = ll.parse("define i64 @plus(i64 %x, i64 %y) { %z = add i64 %x, %y  ret i64 %z }")
        >>> plus = ll.ufunc(m.functions["plus"], identity=0)
        >>> plus([1, 2, 3], 10).tolist(), int(plus.reduce([1, 2, 3]))
        ([11, 12, 13], 6)
    """
    dtypes = _dtypes_of_all(functions)
    try:
        from .ufunc_objects import make_ufunc
    except ModuleNotFoundError as error:
        raise Error(f"ufunc needs NumPy, which cannot be imported: {error}") from None

    by_module: dict[Module, list[Function]] = {}
    for function in functions:
        by_module.setdefault(function.module, []).append(function)
    jit, loops = JIT(), {}
    for module, scalars in by_module.items():
        jit.target._check_fits(module)
        module.verify()
        with module.clone() as copy:
            names = add_loops(copy, [module.functions.index(each) for each in scalars])
            unit = jit.add(copy, optimize=3, private=True)
        for scalar, name in zip(scalars, names, strict=True):
            symbol = jit._look_up(name, unit._unit)
            loops[scalar] = _core.UfuncLoop(
                scalar.name, symbol.address, symbol.needs_gil, symbol.tracker.may_print
            )
    return make_ufunc(
        functions[0].name or "unnamed",
        [loops[function] for function in functions],
        [code for each in dtypes for code in (*each.inputs, *each.outputs)],
        len(dtypes[0].inputs),
        identity,
        jit,
    )


def _dtypes_of_all(functions: Sequence[Function]) -> list[_Dtypes]:
    if not functions:
        raise OperandError("a ufunc needs at least one function")
    dtypes = [_dtypes_of(function) for function in functions]
    takers: dict[tuple[str, ...], Function] = {}
    for function, each in zip(functions, dtypes, strict=True):
        if list(map(len, each)) != list(map(len, dtypes[0])):
            raise OperandError(
                f"@{function.name} and @{functions[0].name} differ in their number of parameters "
                "or results, so they cannot be one ufunc"
            )
        if each.inputs in takers:
            other = takers[each.inputs].name
            raise OperandError(f"@{other} and @{function.name} take the same types; leave one out")
        takers[each.inputs] = function
    return dtypes


def _dtypes_of(function: Any) -> _Dtypes:
    if not isinstance(function, Function):
        raise OperandError(f"expected a Function of a module, not {describe(function)}")
    type, name = function.function_type, function.name
    results = type.result.fields or () if isinstance(type.result, StructType) else [type.result]
    if type.vararg or not type.params or not results:
        raise OperandError(f"@{name} is {type}; a ufunc needs fixed parameters and a result")
    if len(type.params) + len(results) > _MOST_OPERANDS:
        raise OperandError(f"@{name} has more than {_MOST_OPERANDS} parameters and results")

    def code(type: Type, attributes: Attributes) -> str:
        if isinstance(type, IntType) and type.bits in (8, 16, 32, 64):
            return f"{'u' if 'zeroext' in attributes else 'i'}{type.bits // 8}"
        if type not in _CODES:
            raise OperandError(f"@{name} takes or returns {type}, for which NumPy has no type")
        return _CODES[type]

    return _Dtypes(
        tuple(code(arg.type, arg.attributes) for arg in function.args),
        tuple(code(result, function.result_attributes) for result in results),
    )
