"""LLVM's standard pipelines."""

from __future__ import annotations

import os
from typing import Literal, TypeAlias

from msgspec.structs import FieldInfo

from ..errors import OperandError, describe
from ..ir.files import StrPath
from .profiles import Profile
from .registry import EXTENSION_POINTS, MODULE
from .spec import Count, Pass, PassLike, flatten, nodes_of
from .tree import Node, arrange

__all__ = ["LTO", "Default"]

Level: TypeAlias = Literal[0, 1, 2, 3, "s", "z"]


class _AtLevel(Pass, frozen=True):
    level: Level = 2


class _Standard(_AtLevel, frozen=True, kw_only=True):
    vectorize_loops: bool | None = None
    vectorize_slp: bool | None = None
    interleave_loops: bool = True
    unroll_loops: bool = True
    simplify_libcalls: bool = True
    inline_threshold: Count | None = None
    profile_generate: bool = False
    profile_use: Profile | StrPath | None = None

    pipeline_start: PassLike = ()
    early_simplification: PassLike = ()
    cgscc_late: PassLike = ()
    peephole: PassLike = ()
    loop_late: PassLike = ()
    loop_end: PassLike = ()
    scalar_late: PassLike = ()
    optimizer_early: PassLike = ()
    vectorizer_start: PassLike = ()
    vectorizer_end: PassLike = ()
    optimizer_last: PassLike = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.profile_generate and self.profile_use:
            raise OperandError("a pipeline takes profile_generate or profile_use, but not both")
        if (self.profile_generate or self.profile_use) and self._kind() in ("lto", "thinlto"):
            raise OperandError("a profile is made and used before linking, so give pre_link=True")
        arrange([self._nodes()], MODULE)  # Raises for a pass at a point where it cannot run.

    def _checked(self, field: FieldInfo, value: object) -> object:
        if field.encode_name in EXTENSION_POINTS:
            return tuple(flatten(value))
        if field.name == "profile_use":
            return _as_profile(value)
        return as_level(value) if field.name == "level" else super()._checked(field, value)

    def _kind(self) -> str:
        return self._name

    def _nodes(self) -> tuple[Node, ...]:
        fields = {point: point.replace("-", "_") for point in EXTENSION_POINTS}
        extensions = tuple(
            Node(point, inner)
            for point, scope in EXTENSION_POINTS.items()
            if (inner := arrange(map(nodes_of, getattr(self, fields[point], ())), scope))
        )
        kind, level = self._kind(), f"O{self.level}"
        implied = ("level", "thin", "pre_link", "profile_use", *fields.values())
        profile = _as_profile(self.profile_use)
        use = [f"profile-use={profile._digest}"] if profile else []
        text = self._written("llforge-standard", kind, level, *use, without=implied)
        if not extensions and text == f"llforge-standard<{kind};{level}>":
            return (Node(f"{kind}<{level}>"),)
        return (Node(text, extensions, profile=profile),)


class Default(_Standard, frozen=True):
    """The pipeline of `-O0` to `-O3`, `-Os` or `-Oz`.

    The vectorisers are on at the levels 2, 3 and `"s"` unless they are switched. Without
    `simplify_libcalls`, no function is taken for the C library's. Each parameter from
    `pipeline_start` on is an extension point, and takes passes to run there.

    With `profile_generate`, the code counts what it does, for `JIT.profile` to read. `profile_use`
    optimises by such a `Profile`, or by the file at a path, which is read at once. Both need the
    same IR and the same level; a function that the profile does not fit gets a `DiagnosticWarning`.
    """

    _name = "default"


class LTO(_Standard, frozen=True, kw_only=True):
    """The pipeline for a whole linked program, or with `pre_link` for a module before linking.

    `thin` gives those of ThinLTO. The other parameters are as for `Default`; `lto_early` and
    `lto_last` are the extension points at either end of the pipeline for a whole program.
    """

    _name = "lto"
    thin: bool = False
    pre_link: bool = False
    lto_early: PassLike = ()
    lto_last: PassLike = ()

    def _kind(self) -> str:
        return "thin" * self.thin + self._name + "-pre-link" * self.pre_link


def _as_profile(given: object) -> Profile | None:
    if isinstance(given, str | os.PathLike):
        return Profile.load(given)
    if not isinstance(given, Profile | None):
        raise OperandError(f"profile_use is a Profile or a path, not {describe(given)}")
    return given


def as_level(level: object) -> Level:
    """Return `level`, which must be one."""
    levels: tuple[Level, ...] = (0, 1, 2, 3, "s", "z")
    for known in levels:
        if isinstance(level, int | str) and level in (known, str(known)):
            return known
    raise OperandError(f'level is 0, 1, 2, 3, "s" or "z", not {describe(level)}')
