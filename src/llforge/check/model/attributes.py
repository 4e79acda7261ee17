"""Which attributes the model knows, and what they do. Any other makes a function unmodelled."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any

from ...data import Attribute, Range, StringAttribute
from .lanes import Lanes, Unmodelled
from .terms import FALSE, Term, any_of

PASSING = frozenset({"signext", "zeroext", "noext", "inreg"})
"""These say how a value gets to the function or back, and not what it is."""

ON_VALUES = PASSING | {"noundef", "range", "immarg"}

# All that the model covers keeps these promises: it has no loops, memory or exceptions.
_PROMISES = "memory mustprogress nocallback nofree norecurse nosync nounwind willreturn"
_HINTS = """
    alignstack alwaysinline builtin cold convergent disable_sanitizer_instrumentation
    fn_ret_thunk_extern hot inlinehint jumptable minsize nobuiltin nocf_check noduplicate
    noimplicitfloat noinline nomerge nonlazybind noprofile noredzone nosanitize_bounds
    nosanitize_coverage null_pointer_is_valid optdebug optforfuzzing optnone optsize safestack
    sanitize_address sanitize_hwaddress sanitize_memory sanitize_memtag sanitize_thread
    shadowcallstack skipprofile speculative_load_hardening ssp sspreq sspstrong strictfp uwtable
    vscale_range
"""
ON_CODE = frozenset(f"{_PROMISES} {_HINTS}".split())
"""What a function or a call may have without a change to its result."""

ON_INTRINSICS = ON_CODE | {"speculatable", "nocreateundeforpoison"}
"""LLVM itself gives these to the declarations for which they are true."""


def names_of(attributes: Iterable[Any]) -> set[str]:
    """Return the names of those that are LLVM's own."""
    return {str(each.name) for each in attributes if isinstance(each, Attribute)}


def require_known(attributes: Iterable[Any], known: Collection[str]) -> None:
    """Raise for one that is not `known`. Free-form ones are for back ends, and do not count."""
    for attribute in attributes:
        if not isinstance(attribute, StringAttribute) and attribute.name not in known:
            raise Unmodelled(f"the attribute {attribute}")


def restrict(lanes: Lanes, ranges: Collection[Range]) -> Lanes:
    """Make poison of the lanes that lie in none of the ranges."""
    return [
        lane.poisoned_if(~any_of((lane.bits - r.lower).is_less(r.upper - r.lower) for r in ranges))
        for lane in lanes
    ]


def apply_attributes(lanes: Lanes, attributes: Collection[Any]) -> tuple[Lanes, Term]:
    """Return a value after `range` has acted on it, and whether `noundef` is then violated."""
    for attribute in attributes:
        if isinstance(attribute.value, Range):
            lanes = restrict(lanes, [attribute.value])
    is_checked = "noundef" in names_of(attributes)
    return lanes, any_of(lane.poison for lane in lanes) if is_checked else FALSE
