"""What passes between `compare` and the process that runs its calls."""

from __future__ import annotations

from typing import NamedTuple

from ...errors import TrapError, TrapKind


class Memory(NamedTuple):
    """What a pointer argument points to."""

    content: bytes
    alignment: int
    owner: int
    """The position of the first argument that is this very buffer."""


Input = tuple[tuple[int, ...] | Memory | None, ...]
"""For each parameter: the bits of its scalars, a buffer, or None for a null pointer."""


class Program(NamedTuple):
    """One of the two functions."""

    bitcode: bytes
    name: str
    position: int
    """Among the module's functions."""


class Outcome(NamedTuple):
    """What came of one call."""

    result: tuple[int | str | None, ...] = ()
    """The bits of each scalar. A pointer is None, `ELSEWHERE` or such as "argument 1 + 8"."""
    written: dict[int | str, bytes] | None = None
    """The contents of the buffers, by position, and of the variables, by name, that it changed."""
    printed: bytes = b""
    error: Exception | None = None
    seconds: float = 0

    @property
    def has_timed_out(self) -> bool:
        """Whether the call was given up."""
        return isinstance(self.error, TrapError) and self.error.kind == "timeout"


ELSEWHERE = "a pointer into none of the buffers"


def trap(kind: TrapKind, message: str) -> TrapError:
    """Return the error for a fault that the JIT has not seen itself."""
    error = TrapError(message)
    error.kind = kind
    return error
