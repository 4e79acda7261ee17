"""Steps in which LLVM's passes do the work. They run in workers, as the module may crash them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from ...ir import Module, parse
from ...passes import PassLike, Strip, optimize
from .step import Edit, count_instructions

_SIMPLIFYING = ("sroa", "simplifycfg", "instsimplify", "early-cse", "instcombine", "gvn", "inline")
_TIMEOUT = 60


def debug_info(module: Module) -> Iterator[Edit]:
    """Remove all debug info."""
    if "llvm.dbg.cu" in module.named_metadata:
        yield partial(_run, module, Strip(debug_info_only=True))


def simplifications(module: Module) -> Iterator[Edit]:
    """Run a pass, if that leaves fewer instructions."""
    return (partial(_simplify, module, name) for name in reversed(_SIMPLIFYING))


def _run(module: Module, passes: PassLike) -> Module:
    copy = parse(module.to_bitcode(), name=module.name, isolate=False)
    optimize(copy, passes, isolate=True, timeout=_TIMEOUT)
    copy.triple, copy.data_layout = module.triple, module.data_layout
    return copy


def _simplify(module: Module, name: str) -> Module | None:
    copy = _run(module, name)
    if name == "inline":
        for function in copy.functions:
            if function.name and not function.uses and module.functions[function.name].uses:
                function.erase()
    return copy if count_instructions(copy) < count_instructions(module) else None
