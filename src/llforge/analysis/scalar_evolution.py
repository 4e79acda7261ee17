"""Scalar evolution: an integer or a pointer as a formula over the loops around it."""

from __future__ import annotations

from typing import TypeAlias, cast

from .. import _core
from ..data import Constant, ConstantInt, IntType, PointerType
from ..errors import OperandError, StaleHandleError, describe
from ..ir import Block, Operand, Value
from .loop_forest import Loop

__all__ = ["Evolution", "Formula", "Recurrence", "evolution"]

_MOST_SHOWN = 100


class _Node:
    """A row of the core's table. Its parts are made when they are asked for."""

    __slots__ = ("_bits", "_operator", "_position", "_rows", "_table", "_value")

    _table: _core.Formulas
    _position: int
    _operator: str
    _bits: int
    _value: object
    _rows: tuple[int, ...]

    def __init__(self) -> None:
        raise OperandError(f"a {type(self).__name__} is made by evolution(value)")

    @property
    def bits(self) -> int:
        """The width at which its arithmetic wraps around."""
        return self._bits

    def _parts(self) -> tuple[Evolution, ...]:
        return tuple(_read(self._table, row) for row in self._rows)

    def _head(self) -> tuple[object, ...]:
        return self._operator, self._bits, self._value, len(self._rows)

    def __eq__(self, other: object) -> bool:
        # Without recursion, and once for each pair, since formulas are deep and share their parts.
        pending: list[tuple[object, object]] = [(self, other)]
        seen = set()
        while pending:
            left, right = pending.pop()
            if not isinstance(left, _Node) or not isinstance(right, _Node):
                if isinstance(left, _Node) or isinstance(right, _Node) or left != right:
                    return False
            elif left._table is right._table and left._position == right._position:
                continue
            elif left._head() != right._head():
                return False
            elif (pair := (left._position, right._position)) not in seen:
                seen.add(pair)
                pending += zip(left._parts(), right._parts(), strict=True)
        return True

    def __hash__(self) -> int:
        return _core.formula_hash(self._table, self._position)

    def __repr__(self) -> str:
        budget = iter(range(_MOST_SHOWN))

        def show(node: object) -> str:
            if not isinstance(node, _Node):
                return _core.print_reference(node) if isinstance(node, Value) else str(node)
            if next(budget, None) is None:
                return "..."
            parts = ", ".join(map(show, node._parts()))
            if isinstance(node, Recurrence):
                return f"Recurrence({parts}, {show(node._value)})"
            return f"Formula({node._operator!r}, ({parts}{',' * (len(node._rows) == 1)}))"

        try:
            return show(self)
        except StaleHandleError:
            return f"<{type(self).__name__} (stale)>"


class Recurrence(_Node):
    """A value that is `start` when `loop` is entered, and grows by `step` on each trip.

    It matches as `Recurrence(start, step, loop)`.
    """

    __slots__ = ()
    __match_args__ = ("start", "step", "loop")

    @property
    def start(self) -> Evolution:
        """The first value, which may be a recurrence of an outer loop."""
        return _read(self._table, self._rows[0])

    @property
    def step(self) -> Evolution:
        """What is added, in bytes for a pointer. It may be a recurrence of the same loop."""
        return _read(self._table, self._rows[1])

    @property
    def loop(self) -> Loop:
        """The loop whose trips it counts."""
        return Loop(cast("Block", self._value))


class Formula(_Node):
    """An operation on other formulas. It matches as `Formula("add", (1, x))`."""

    __slots__ = ()
    __match_args__ = ("operator", "operands")

    @property
    def operator(self) -> str:
        """Its name, as LLVM has it.

        `"add"`, `"mul"`, `"smax"`, `"smin"`, `"umax"`, `"umin"` and `"umin_seq"` have two or more
        operands, `"udiv"` has two, `"zext"`, `"sext"`, `"trunc"` and `"ptrtoint"` have one, and
        `"vscale"` has none.
        """
        return self._operator

    @property
    def operands(self) -> tuple[Evolution, ...]:
        """What it is made of. The constant of a sum or a product comes first."""
        return self._parts()


Evolution: TypeAlias = int | Value | Constant | Recurrence | Formula
"""A formula. Its leaves are signed ints, handles, and constants such as a null pointer."""


def _read(table: _core.Formulas, position: int) -> Evolution:
    operator, bits, value, rows = _core.formula_row(table, position)
    if operator in ("constant", "value"):
        return cast("Evolution", value)
    node = object.__new__(Recurrence) if operator == "recurrence" else object.__new__(Formula)
    node._table, node._position = table, position
    node._operator, node._bits, node._value, node._rows = operator, bits, value, rows
    return node


def evolution(value: Operand) -> Evolution:
    """Return an integer or a pointer as a formula; the value itself if LLVM finds none.

    The formula is for the IR as it is now. It needs SSA form, so run `mem2reg` on a front end's
    output first. Raises `OperandError` for a value of another type, and `VerifyError` if its
    function is not valid.

    Examples:
        >>> m = ll.parse('''
        ... define void @f(i64 %n) {
        ... entry:
        ...   br label %loop
        ... loop:
        ...   %i = phi i64 [ 0, %entry ], [ %next, %loop ]
        ...   %next = add i64 %i, 2
        ...   %more = icmp slt i64 %next, %n
        ...   br i1 %more, label %loop, label %done
        ... done:
        ...   ret void
        ... }''')
        >>> match ll.analysis.evolution(m.functions["f"].instructions["next"]):
        ...     case ll.analysis.Recurrence(start, step, loop):
        ...         print(start, step, loop.header.name)
        2 2 loop
    """
    if isinstance(value, ConstantInt):
        return value.signed
    if isinstance(value, Constant) and isinstance(value.type, IntType | PointerType):
        return value
    if not isinstance(value, Value):
        raise OperandError(f"expected an integer or a pointer, not {describe(value)}")
    found = _core.evolution_of(value)
    return value if found is None else _read(*found)
