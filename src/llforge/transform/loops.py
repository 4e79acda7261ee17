"""Copying a loop's iterations."""

from __future__ import annotations

from .. import _core
from ..analysis import Loop
from ..errors import OperandError, StaleHandleError, TransformError, describe
from ..ir import Block
from .checks import expect, needs_valid_ir

# LLVM counts in 32 bits, and no count near that passes the limit on size.
_LARGEST_COUNT = 2**32 - 1


class StaleLoopError(TransformError, StaleHandleError):
    """A transformation is not possible, because its loop is gone."""


@needs_valid_ir
def unroll(loop: Loop, count: int) -> None:
    """Give a loop `count` copies of its body for each trip round it.

    Each copy keeps the test for leaving, unless that is known to fail. A loop that makes no more
    than `count` trips is no longer one afterwards, and its `Loop` goes stale.

    Examples:
        >>> m = ll.parse('''define void @f(ptr %p) { entry: br label %loop
        ...   loop: %i = phi i8 [0, %entry], [%next, %loop]
        ...     store volatile i8 %i, ptr %p
        ...     %next = add i8 %i, 1
        ...     %more = icmp ult i8 %next, 12
        ...     br i1 %more, label %loop, label %end
        ...   end: ret void }''')
        >>> [loop] = ll.analysis.loops(m.functions["f"])
        >>> ll.transform.unroll(loop, 4)
        >>> loop.trip_count
        3
    """
    _core.unroll_loop(_header_of(loop), _checked_count(count, least=1))


@needs_valid_ir
def peel(loop: Loop, count: int) -> None:
    """Put copies of a loop's first `count` iterations in front of it."""
    header, count = _header_of(loop), _checked_count(count, least=0)
    if count:
        _core.peel_loop(header, count)


def _header_of(loop: Loop) -> Block:
    try:
        return expect(loop, Loop, "a loop from ll.analysis.loops").header
    except StaleHandleError as error:
        raise StaleLoopError(error.message) from None


def _checked_count(count: int, least: int) -> int:
    if not isinstance(count, int) or isinstance(count, bool) or count < least:
        raise OperandError(f"count must be an integer of at least {least}, not {describe(count)}")
    return min(count, _LARGEST_COUNT)
