"""Calls of intrinsics."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache

from .. import _core
from ..data import (
    Constant,
    FloatType,
    FunctionType,
    IntType,
    Poison,
    Type,
    Undef,
    VectorType,
    const,
    ptr,
    void,
)
from ..data.arguments import as_tuple
from ..data.attributes import AttributeLike
from ..data.enums import FastMathFlags
from ..data.instructions.calls import Bundles
from ..errors import OperandError, VerifyError, describe
from ..ir import CallInstruction, Function, Module, Operand
from .calls import call_settings
from .helpers import Helpers
from .overloads import find_intrinsic, resolve, unknown_intrinsic

_TYPE_SUFFIX = r"(\.((nx)?v\d|[ifpa]\d|bf16|ppcf128|x86amx|sl?_|t\w+\.).*)?"


class Intrinsics(Helpers):
    """The part of `Builder` for intrinsics."""

    def intrinsic(
        self,
        intrinsic: str,
        args: Iterable[object] = (),
        *,
        result: Type | None = None,
        attributes: Iterable[AttributeLike] = (),
        arg_attributes: Iterable[Iterable[AttributeLike]] = (),
        bundles: Bundles[Operand] = (),
        fast_math: FastMathFlags = False,
        name: str = "",
    ) -> CallInstruction:
        """Declare and call an intrinsic, named with or without `llvm.`.

        The overload follows from the types of `args`. Where they leave the result open, as for
        `fptosi.sat`, `result` gives its type.
        """
        if not isinstance(intrinsic, str):
            raise OperandError(f"an intrinsic is given by its name, not by {describe(intrinsic)}")
        if not isinstance(result, Type | None):
            raise OperandError(f"result must be a type, not {describe(result)}")
        given, operands = "llvm." + intrinsic.removeprefix("llvm."), as_tuple(args, "args")
        base = find_intrinsic(given).name
        # LLVM takes whatever follows an overloaded name for types, so it would pass a misspelling.
        if not re.fullmatch(_TYPE_SUFFIX, given[len(base) :]):
            raise unknown_intrinsic(given)
        type = resolve(base, tuple(map(_own_type, operands)), result)
        settings = call_settings(attributes, (), arg_attributes, bundles)
        with self._transaction():
            module = self.module
            overload = _core.intrinsic_overload(module, base, type)
            if overload is None:
                raise OperandError(f"{base} has no overload of type {type}")
            if given not in (base, overload):
                raise OperandError(f"the arguments select {overload}, not {given}")

            immediates, is_arithmetic = _traits(base, type)
            known = tuple((i, _immediate(base, i, type.params[i], operands[i])) for i in immediates)
            if is_arithmetic and (fault := _fault(base, type, known)):
                raise OperandError(f"{overload} cannot be called so: {fault}")
            callee = module.declare_function(overload, type)
            return _core.build_call(
                self._cursor, callee, operands, None, None, *settings, None, fast_math, name
            )


def _own_type(operand: object) -> Type | None:
    own = getattr(operand, "type", None)
    return own if isinstance(own, Type) else ptr if operand is None else None


def _immediate(name: str, index: int, type: Type, operand: object) -> Constant:
    value = operand if _own_type(operand) else const(type, operand)
    if not isinstance(value, Constant) or isinstance(value, Poison | Undef):
        raise OperandError(
            f"{name} needs a constant as argument {index + 1}, not {describe(value)}"
        )
    return value


def _declare_apart(name: str, type: FunctionType) -> Function:
    module = Module()
    return module.add_function(_core.intrinsic_overload(module, name, type) or "", type)


@lru_cache(maxsize=4096)
def _traits(name: str, type: FunctionType) -> tuple[tuple[int, ...], bool]:
    """Return which arguments must be constants, and whether it only computes with numbers."""
    function = _declare_apart(name, type)
    scalars = [t.element if isinstance(t, VectorType) else t for t in type.params]
    return (
        tuple(arg.index for arg in function.args if "immarg" in arg.attributes),
        bool(scalars)
        and not type.vararg
        and all(isinstance(scalar, IntType | FloatType) for scalar in scalars)
        and function.attributes.get("memory") == "none"
        and "convergent" not in function.attributes,
    )


@lru_cache(maxsize=4096)
def _fault(name: str, type: FunctionType, immediates: tuple[tuple[int, Constant], ...]) -> str:
    """Ask the verifier, which knows rules that the table lacks: there is no `bswap` of an `i8`."""
    callee = _declare_apart(name, type)
    caller = callee.module.add_function("caller", FunctionType(void, type.params))
    builder = Helpers(caller.append_block())
    builder.call(callee, [dict(immediates).get(arg.index, arg) for arg in caller.args])
    builder.ret_void()
    try:
        caller.verify()
    except VerifyError as error:
        return str(error)
    return ""
