"""Target triples, and the host's."""

from __future__ import annotations

from functools import cache, lru_cache
from typing import NamedTuple, Protocol

from .. import _core

UNSET_TRIPLES = ("", "unknown-unknown-unknown")
"""The second is what llvmlite writes when it has none."""

# The words of an environment that change C's types, how they are passed, or which objects link.
_ABI_MARKS = {
    "x32": "x32",
    "ilp32": "ilp32",
    "abin32": "n32",
    "eabihf": "hard-float",
    "f32": "single-float",
    "sf": "soft-float",
    "android": "android",
    "ohos": "ohos",
    "simulator": "simulator",
    "macabi": "catalyst",
    "code16": "16-bit",
    "pauthtest": "signed-pointers",
}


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

    @property
    def environment(self) -> str:
        """The fourth part as it is written, such as `gnueabihf` or `android28`."""
        return "".join(self.text.split("-")[3:4])

    @property
    def abi_variant(self) -> str:
        """Which of its system's incompatible ABIs the triple names; the usual one is `""`."""
        if (spelling := self.text.partition("-")[0]) in ("arm64e", "arm64ec"):
            return spelling
        if self.system == "windows":
            return "gnu" if self.environment.startswith(("gnu", "cygnus")) else ""
        return next((abi for mark, abi in _ABI_MARKS.items() if mark in self.environment), "")

    def fits(self, other: Triple) -> bool:
        """Whether code for one is code for the other.

        Vendors, versions and C libraries make no difference, as long as the ABI is the same.
        """
        return self == other or (self[1:] == other[1:] and self.abi_variant == other.abi_variant)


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
