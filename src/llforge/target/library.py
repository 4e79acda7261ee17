"""What LLVM may assume of the C library."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cache

from .. import _core
from ..data.arguments import as_pairs, as_tuple
from ..data.base import Data, set_field
from ..data.enums import Keyword
from ..errors import OperandError, describe, suggestion
from ..ir.triples import host_triple

__all__ = ["LibraryInfo", "VectorLibrary"]


class VectorLibrary(Keyword):
    """A library of maths functions on vectors, which lets loops that call `sin` be vectorised."""

    ACCELERATE = "accelerate"
    AMDLIBM = "amdlibm"
    ARMPL = "armpl"
    DARWIN_LIBSYSTEM_M = "darwin_libsystem_m"
    LIBMVEC = "libmvec"
    MASSV = "massv"
    SLEEF = "sleef"
    SVML = "svml"


def as_vector_library(name: object) -> VectorLibrary | None:
    """Accept a library's name in any case, as clang's spellings differ in that."""
    return None if name is None else VectorLibrary(str(name).lower())


class LibraryInfo(Data, frozen=True):
    """How a C library differs from the usual one of its triple.

    LLVM neither simplifies nor introduces calls of `disabled` functions, and `freestanding`
    disables them all. `renamed` maps a function to the name under which LLVM may introduce it.
    `Target.library_functions` tells what is left.
    """

    disabled: Iterable[str] = ()
    renamed: Mapping[str, str] | Iterable[tuple[str, str]] = ()
    vector_library: VectorLibrary | str | None = None
    freestanding: bool = False

    def __post_init__(self) -> None:
        disabled = as_tuple(self.disabled, "the disabled functions")
        renamed: tuple[tuple[str, str], ...] = as_pairs(self.renamed, "the renamed functions")
        for name in (*disabled, *(old for old, _ in renamed)):
            if not isinstance(name, str) or name not in _known_functions():
                near = suggestion(name, _known_functions())
                raise OperandError(f"unknown library function {describe(name)}{near}")
        for old, new in renamed:
            if old in disabled:
                raise OperandError(f"{old} cannot be both disabled and renamed")
            if not isinstance(new, str) or not new or "\0" in new:
                raise OperandError(f"{old} cannot be renamed to {describe(new)}")
        set_field(self, "disabled", tuple(sorted(set(disabled))))
        set_field(self, "renamed", tuple(sorted(dict(renamed).items())))
        set_field(self, "vector_library", as_vector_library(self.vector_library))
        set_field(self, "freestanding", bool(self.freestanding))

    @property
    def _settings(self) -> _core.LibrarySettings:
        return _core.LibrarySettings(
            freestanding=self.freestanding,
            disabled=tuple(self.disabled),
            renamed=tuple(dict(self.renamed).items()),
            vector_library=self.vector_library,
        )


@cache
def _known_functions() -> frozenset[str]:
    return frozenset(_core.library_functions(host_triple(), LibraryInfo()._settings))
