"""LLVM's standard pipelines."""

from __future__ import annotations

from typing import Literal, TypeAlias

from msgspec.structs import FieldInfo

from ..errors import OperandError, describe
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
        arrange([self._nodes()], MODULE)  # Raises for a pass at a point where it cannot run.

    def _checked(self, field: FieldInfo, value: object) -> object:
        if field.encode_name in EXTENSION_POINTS:
            return tuple(flatten(value))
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
        implied = ("level", "thin", "pre_link", *fields.values())
        text = self._written("llforge-standard", kind, level, without=implied)
        if not extensions and text == f"llforge-standard<{kind};{level}>":
            return (Node(f"{kind}<{level}>"),)
        return (Node(text, extensions),)


class Default(_Standard, frozen=True):
    """The pipeline of `-O0` to `-O3`, `-Os` or `-Oz`.

    The vectorisers are on at the levels 2, 3 and `"s"` unless they are switched. Without
    `simplify_libcalls`, no function is taken for the C library's. Each parameter from
    `pipeline_start` on is an extension point, and takes passes to run there.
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


def as_level(level: object) -> Level:
    """Return `level`, which must be one."""
    levels: tuple[Level, ...] = (0, 1, 2, 3, "s", "z")
    for known in levels:
        if isinstance(level, int | str) and level in (known, str(known)):
            return known
    raise OperandError(f'level is 0, 1, 2, 3, "s" or "z", not {describe(level)}')
