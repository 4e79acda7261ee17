"""Proving each change of a Python pass while it runs."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import TypeVar

from .. import data
from ..codec import from_data
from ..data.types import spell_name
from ..errors import Error, OperandError, describe
from ..ir import Function, Module
from ..passes import FunctionPass, ModulePass
from .model.snapshots import Snapshot, take_snapshot
from .model.solver import require_z3
from .pairs import as_seconds, without_names
from .proofs import Proof, prove_snapshots

__all__ = ["proving"]

P = TypeVar("P", FunctionPass, ModulePass)


def proving(
    python_pass: P,
    /,
    *,
    timeout: float = 10,
    report: Callable[[Function, Proof], object] | None = None,
) -> P:
    """Return the same pass, made to `prove` each function that it changes.

    A change that is refuted raises `Error`, which names the function and shows the counterexample
    and both versions. One that is `"unknown"` gives a `RuntimeWarning` with the reason. If there is
    a `report`, it is called with each changed function and its `Proof`, in place of that warning.
    `timeout` is in seconds for each function.

    Examples:
        >>> @ll.check.proving
        ... @ll.function_pass
        ... def never_wraps(function):
        ...     for inst in function.find("add"):
        ...         inst.update(nuw=True)
        >>> m = ll.parse("define i8 @next(i8 %x) { %y = add i8 %x, 1  ret i8 %y }")
        >>> try:
        ...     ll.optimize(m, never_wraps)
        ... except ll.Error as error:
        ...     print(*str(error).splitlines()[:2], sep="\\n")
        the pass 'never_wraps' has changed the meaning of @next:
        for %x = -1, before gives 0, but after gives poison
    """
    if not isinstance(python_pass, FunctionPass | ModulePass):
        raise OperandError(
            f"expected a pass that @ll.function_pass or @ll.module_pass has made, "
            f"not {describe(python_pass)}"
        )
    if not (report is None or callable(report)):
        raise OperandError(f"report must be a function, not {describe(report)}")
    seconds = as_seconds(timeout)
    require_z3()

    def check(before: Snapshot, function: Function, sees_callers: bool) -> None:
        function.verify()
        after = take_snapshot(function)
        if after == before:
            return
        proof = _prove_change(before, after, seconds)
        if proof.verdict == "refuted" and sees_callers:
            proof = Proof(
                "unknown", f"the change is right only if no caller meets this: {proof.reason}"
            )
        if report:
            report(function, proof)
        who, name = f"the pass {python_pass.name!r}", f"@{spell_name(function.name)}"
        if proof.verdict == "refuted":
            raise Error(
                f"{who} has changed the meaning of {name}:\n{proof.reason}\n\n"
                f"; before\n{_text_of(before)}\n\n; after\n{_text_of(after)}"
            )
        if proof.verdict == "unknown" and not report:
            message = f"what {who} did to {name} is not proved: {proof.reason}"
            warnings.warn(message, RuntimeWarning, stacklevel=1)

    def run(ir: Function | Module) -> object:
        is_module = isinstance(ir, Module)
        functions = list(ir.functions) if isinstance(ir, Module) else [ir]
        module = ir if isinstance(ir, Module) else ir.module
        saved = [(f, take_snapshot(f), _is_local(f)) for f in functions if not f.is_declaration]
        result = python_pass.body(ir)
        for old, before, was_local in saved:
            # A module pass may have put a new function in the place of the old one.
            name = str(before.function.name)
            new = module.functions.get(name) if is_module and name else None
            function = old if new is None else new
            if function.is_alive and not function.is_declaration:
                check(before, function, sees_callers=is_module and was_local)
        return result

    return python_pass.replace(body=run)


def _is_local(function: Function) -> bool:
    return function.linkage in ("internal", "private")


def _prove_change(before: Snapshot, after: Snapshot, timeout: float) -> Proof:
    old, new = before.function.function_type, after.function.function_type
    if without_names(old) != without_names(new):
        return Proof("unknown", f"its signature has changed from {old} to {new}")
    return prove_snapshots(before, after, timeout)


def _text_of(snapshot: Snapshot) -> str:
    """A function that is modelled refers to nothing but intrinsics, so it can stand alone."""
    with from_data(data.Module([snapshot.function, *snapshot.callees.values()])) as module:
        return str(module.functions[0]).strip()
