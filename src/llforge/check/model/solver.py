"""Asking Z3, which is imported only here and only when needed."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from typing import Any

from ...errors import Error
from .terms import BOOLEAN, FALSE, Term, in_order

_HARD = frozenset({"bvmul", "bvudiv", "bvsdiv", "bvurem", "bvsrem"})
_MOST_MEGABYTES = 4096
_MOST_MILLISECONDS = (1 << 32) - 2


class Undecided(Exception):
    """The solver has given up, for the reason in the message."""


def require_z3() -> Any:
    """Return Z3's module, or raise an error that says how to get it."""
    try:
        return import_module("z3")
    except ImportError as error:
        message = 'proofs need the solver Z3; install it with: pip install "llforge[prove]"'
        raise Error(message) from error


class Solver:
    """Answers questions until `timeout` seconds have passed since it was made."""

    def __init__(self, timeout: float) -> None:
        self._z3 = require_z3()
        self._timeout, self._deadline = timeout, time.monotonic() + timeout

    @cached_property
    def _context(self) -> Any:
        return self._z3.Context()  # Threads cannot share one.

    def find(
        self, condition: Term, for_all: Sequence[Term] = (), share: float = 1
    ) -> dict[str, int] | None:
        """Return values of the variables that make `condition` true, or None if there are none.

        It must be true whatever the variables `for_all` are. A variable that does not matter may
        be left out. The search takes at most this `share` of the time that is left.
        """
        if condition is FALSE:
            return None
        terms = list(in_order(condition))
        if not for_all and any(map(_is_hard, terms)):
            # Most rewrites leave a product alone, and for those it may be any function at all.
            with suppress(Undecided):
                if self._solve("QF_UFBV", _script(terms, (), True), share / 4) is None:
                    return None
        return self._solve("BV" if for_all else "QF_BV", _script(terms, for_all, False), share)

    def _solve(self, logic: str, script: str, share: float) -> dict[str, int] | None:
        z3 = self._z3
        solver = z3.SolverFor(logic, ctx=self._context)
        milliseconds = min((self._deadline - time.monotonic()) * share * 1000, _MOST_MILLISECONDS)
        if milliseconds <= 0:
            raise self._undecided("timeout")
        solver.set(timeout=math.ceil(milliseconds), max_memory=_MOST_MEGABYTES)
        try:
            solver.from_string(script)
            answer = solver.check()
        except z3.Z3Exception as error:
            raise self._undecided(str(error)) from None
        if answer == z3.unknown:
            raise self._undecided(solver.reason_unknown())
        if answer == z3.unsat:
            return None
        model = solver.model()
        values = {name.name(): model[name] for name in model.decls() if not name.arity()}
        return {
            name: value.as_long() if z3.is_bv_value(value) else int(z3.is_true(value))
            for name, value in values.items()
        }

    def _undecided(self, reason: str) -> BaseException:
        if "keyboard" in reason:  # Z3 takes the signal while it works.
            return KeyboardInterrupt()
        if "timeout" in reason or "canceled" in reason:
            return Undecided(f"the solver ran out of time (timeout={self._timeout:g})")
        return Undecided(f"the solver gave up: {reason}")


def _is_hard(term: Term) -> bool:
    """Whether this multiplies or divides two unknowns, which makes a large circuit."""
    return term.operator in _HARD and all(each.number is None for each in term.operands)


def _script(terms: Sequence[Term], for_all: Sequence[Term], hides_hard: bool) -> str:
    """Write the last term in SMT-LIB, which Z3 reads much faster than its Python API builds it."""
    names: dict[Term, str] = {}
    free: dict[str, str] = {}
    bindings = []
    for term in terms:
        if term.number is not None:
            is_truth = term.width == BOOLEAN
            names[term] = ("false", "true")[term.number] if is_truth else _literal(term)
            continue
        if not term.operands:
            names[term], free[term.operator] = term.operator, f"() {_sort(term)}"
            continue
        operator, operands = term.operator, [names[operand] for operand in term.operands]
        if hides_hard and _is_hard(term):
            if operator == "bvmul":  # Putting the factors in order keeps it commutative.
                a, b = operands
                operands = [f"(ite (bvult {a} {b}) {x} {y})" for x, y in ((a, b), (b, a))]
            operator, sort = f"any_{operator}{term.width}", _sort(term)
            free[operator] = f"({sort} {sort}) {sort}"
        names[term] = f"t{len(names)}"
        bindings.append(f"(let (({names[term]} ({operator} {' '.join(operands)})))")
    formula = "\n".join([*bindings, names[terms[-1]], ")" * len(bindings)])
    if bound := [f"({v.operator} {_sort(v)})" for v in for_all if free.pop(v.operator, None)]:
        formula = f"(forall ({' '.join(bound)}) {formula})"
    declarations = [f"(declare-fun {name} {type})" for name, type in free.items()]
    return "\n".join([*declarations, f"(assert {formula})"])


def _literal(term: Term) -> str:
    return f"#b{term.number:0{term.width}b}"


def _sort(term: Term) -> str:
    return "Bool" if term.width == BOOLEAN else f"(_ BitVec {term.width})"
