"""Passes that look across functions."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec.structs import FieldInfo

from ..data.arguments import as_tuple
from ..errors import OperandError, describe
from .spec import Count, Pass
from .tree import Node

__all__ = [
    "IPSCCP",
    "AlwaysInline",
    "ArgPromotion",
    "ConstMerge",
    "FunctionAttrs",
    "GlobalDCE",
    "Inline",
    "Internalize",
    "MergeFunctions",
    "PartialInliner",
    "Strip",
    "StripDeadDebugInfo",
    "StripDebugDeclare",
    "StripNonDebug",
]


class ArgPromotion(Pass, frozen=True):
    """Have internal functions take by value what they only load through a pointer."""

    _name = "argpromotion"


class ConstMerge(Pass, frozen=True):
    """Merge equal constants whose addresses do not matter."""

    _name = "constmerge"


class FunctionAttrs(Pass, frozen=True):
    """Infer attributes such as `memory(none)` and `nounwind` from functions' bodies."""

    _name = "function-attrs"


class GlobalDCE(Pass, frozen=True):
    """Delete functions and variables that nothing can reach."""

    _name = "globaldce"


class MergeFunctions(Pass, frozen=True):
    """Merge functions that have equal bodies."""

    _name = "mergefunc"


class PartialInliner(Pass, frozen=True):
    """Inline a function's early exit, and leave the rest a call."""

    _name = "partial-inliner"


class StripNonDebug(Pass, frozen=True):
    """Drop the names that linking does not need, and keep debug info."""

    _name = "strip-nondebug"


class StripDebugDeclare(Pass, frozen=True):
    """Drop calls to `llvm.dbg.declare`, and that function's declaration."""

    _name = "strip-debug-declare"


class StripDeadDebugInfo(Pass, frozen=True):
    """Drop the debug info of globals that are gone."""

    _name = "strip-dead-debug-info"


class AlwaysInline(Pass, frozen=True, kw_only=True):
    """Inline what is marked `alwaysinline`; with `lifetimes`, its stack slots get markers."""

    _name = "always-inline"
    lifetimes: bool = True

    def _nodes(self) -> tuple[Node, ...]:
        return (Node(self._written(self._name if self.lifetimes else "llforge-always-inline")),)


class Inline(Pass, frozen=True, kw_only=True):
    """Inline calls that cost less than `threshold`, or with `only_mandatory` just forced ones."""

    _name = "inline"
    threshold: Count | None = None
    only_mandatory: bool = False

    def _nodes(self) -> tuple[Node, ...]:
        node = Node(self._written(self._name, without=("threshold",)))
        if self.threshold is None:
            return (node,)
        return (Node(f"llforge-inline<threshold={self.threshold}>", (node,)),)


class Internalize(Pass, frozen=True):
    """Give internal linkage to all definitions but those named in `exports`."""

    _name = "internalize"
    exports: Iterable[str] = ()

    def _checked(self, field: FieldInfo, value: object) -> object:
        names = as_tuple(self.exports, "exports")
        if not all(isinstance(name, str) and name for name in names):
            raise OperandError(f"exports are names, unlike {describe(names)}")
        return tuple(sorted(set(names)))

    def _nodes(self) -> tuple[Node, ...]:
        if all(name.isprintable() and set(name).isdisjoint("(),;<>") for name in self.exports):
            name, parameters = self._name, [f"preserve-gv={name}" for name in self.exports]
        else:
            name = "llforge-internalize"
            parameters = [name.encode(errors="surrogateescape").hex() for name in self.exports]
        return (Node(self._written(name, *parameters, without=("exports",))),)


class IPSCCP(Pass, frozen=True, kw_only=True):
    """Propagate constants across calls; with `func_spec`, into specialised copies too."""

    _name = "ipsccp"
    func_spec: bool = True

    def _nodes(self) -> tuple[Node, ...]:
        return (Node("ipsccp<func-spec>" if self.func_spec else "ipsccp<no-func-spec>"),)


class Strip(Pass, frozen=True, kw_only=True):
    """Drop debug info and, unless `debug_info_only`, the names that linking does not need."""

    _name = "strip"
    debug_info_only: bool = False

    def _nodes(self) -> tuple[Node, ...]:
        return (Node("llforge-strip-debug-info" if self.debug_info_only else self._name),)
