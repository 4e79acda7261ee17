"""The error for a call that a fault or a time limit has ended."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from ..errors import SourceLocation, TrapError, TrapKind

TRAMPOLINE = "llforge_trampoline"
UFUNC_LOOP = "llforge.loop"
UFUNC_BODY = "llforge.ufunc"
"""A loop that stands for the function inlined in it, whose name follows."""

# That, or what the parts of a module put before the name of a local function.
_PREFIX = re.compile(rf"\A(llforge\.[0-9a-f]{{16}}(\.g\d+)?|{re.escape(UFUNC_BODY)})\.\d+\.")
_MOST_LINES = 20
_CAUSES: dict[str, tuple[TrapKind, str]] = {
    "division": ("division", "division by zero, or of the least integer by -1,"),
    "floating point": ("division", "a floating-point exception"),
    "memory": ("memory", "an invalid memory access"),
    "trap": ("trap", "a trap, or unreachable code,"),
    "stack": ("stack", "a stack overflow"),
    "instruction": ("instruction", "an instruction that this CPU cannot run"),
    "timeout": ("timeout", "the timeout of a call around this one ran out"),
}


class _Frame(NamedTuple):
    function: str
    location: SourceLocation | None

    def __str__(self) -> str:
        place = f" at {self.location.file}:{self.location.line}" if self.location else ""
        return f"@{self.function}{place}"


def trap_error(
    cause: str,
    called: str,
    rows: Sequence[tuple[str, str, int, int]],
    signal: int,
    address: int | None,
    timeout: float,
) -> TrapError:
    """Make the error. `rows` are each frame's symbol, file, line and column, innermost first."""
    frames = [
        _Frame(_PREFIX.sub("", symbol), SourceLocation(file, line, column) if line else None)
        for symbol, file, line, column in rows
        if not symbol.startswith((TRAMPOLINE, UFUNC_LOOP))
    ] or [_Frame(called, None)]
    kind, what = _CAUSES[cause]
    if kind == "timeout" and timeout:
        what = f"the timeout of {timeout:g} s ran out"
    elif address is not None:
        what += f" to {address:#x}"
    error = TrapError("\n".join([f"{what} in {frames[0]}", *_callers(frames[1:])]))
    error.kind, error.frames = kind, tuple(frame.function for frame in frames)
    error.location, error._signal = frames[0].location, signal
    return error


def _callers(frames: list[_Frame]) -> Iterator[str]:
    runs = [(frame, len(list(same))) for frame, same in groupby(frames)]
    for frame, count in runs[:_MOST_LINES]:
        yield f"  called from {frame}" + (f" ({count} frames)" if count > 1 else "")
    if len(runs) > _MOST_LINES:
        yield "  ..."
