"""Target triples, and the host's."""

from __future__ import annotations

from functools import cache, lru_cache
from typing import NamedTuple, Protocol

from .. import _core

UNSET_TRIPLES = ("", "unknown-unknown-unknown")
"""The second is what llvmlite writes when it has none."""


class TargetLike(Protocol):
    """Anything with a triple and a layout, such as a `Target`."""

    @property
    def triple(self) -> str:
        """The target triple."""

    @property
    def layout(self) -> object:
        """The data layout, or something whose `str` is that."""


class Triple(NamedTuple):
    """A normalised triple, and the parts of it that make code fit or not."""

    text: str
    architecture: str
    system: str
    object_format: str

    def fits(self, other: Triple) -> bool:
        """Whether code for one is code for the other; vendors make no difference."""
        return self[1:] == other[1:]


@lru_cache(maxsize=256)
def parse_triple(text: str) -> Triple:
    """Raise `CompileError` unless LLVM has a target for `text`."""
    return Triple(*_core.describe_triple(text))


@cache
def host_triple() -> str:
    """Return the triple of this process."""
    return _core.host_triple()


@lru_cache(maxsize=256)
def triple_and_layout(triple: str | None) -> tuple[str, str]:
    """Return a normalised triple, by default the host's, and its usual data layout."""
    text = parse_triple(triple or host_triple()).text
    return text, _core.default_layout(text)
