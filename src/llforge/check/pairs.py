"""What `prove` and `compare` demand of their two functions and their time limit."""

from __future__ import annotations

from numbers import Real

from ..data import ArrayType, FunctionType, StructType, Type
from ..errors import OperandError, describe
from ..ir import Function, Module


def require_pair(before: Function, after: Function) -> None:
    """Raise unless both are valid functions with bodies and one signature."""
    for role, function in ("before", before), ("after", after):
        if not isinstance(function, Function):
            hint = "; pick one with .functions[name]" if isinstance(function, Module) else ""
            raise OperandError(f"{role} must be a function, not {describe(function)}{hint}")
        if function.is_declaration:
            raise OperandError(f"{role} must have a body, but @{function.name} is only declared")
        function.verify()
    if without_names(before.function_type) != without_names(after.function_type):
        raise OperandError(
            f"the functions have different signatures: @{before.name} is {before.function_type} "
            f"before, but @{after.name} is {after.function_type} after"
        )


def without_names(type: Type) -> Type:
    """Return the type with literal structs, since two modules may name one struct differently."""
    match type:
        case FunctionType(result, params, vararg):
            return FunctionType(without_names(result), [*map(without_names, params)], vararg)
        case StructType(fields, packed) if fields is not None:
            return StructType([*map(without_names, fields)], packed)
        case ArrayType(element, count):
            return ArrayType(without_names(element), count)
    return type


def as_seconds(timeout: object) -> float:
    """Return a time limit as a float."""
    if not isinstance(timeout, Real) or not float(timeout) > 0:
        raise OperandError(f"timeout must be a positive number of seconds, not {describe(timeout)}")
    return float(timeout)
