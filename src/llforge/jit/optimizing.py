"""Optimising the JIT's copy of a module."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias

from ..errors import OperandError
from ..ir import Module
from .compiler import Compiler

if TYPE_CHECKING:
    from ..passes import Pipeline
    from ..passes.spec import PassLike
    from ..passes.standard import Level

Optimization: TypeAlias = "Level | PassLike | Pipeline"


def optimized(
    module: Module, how: Optimization, compiler: Compiler, is_replaceable: Callable[[str], bool]
) -> Module:
    """Return an optimised copy, in which no caller relies on a body that may be replaced."""
    from ..passes import Pipeline, optimize  # A script that does not optimise need not load these.
    from ..passes.running import copy_of
    from ..passes.standard import as_level

    if isinstance(how, bool):
        raise OperandError(f"optimize is a level, such as 2, or passes, not {how}")
    is_level = isinstance(how, int) or how in ("0", "1", "2", "3", "s", "z")
    level = as_level(how) if is_level else 2
    passes = [] if isinstance(how, int) or is_level else [Pipeline(how)]
    own_target = passes[0].target if passes else None

    copy = copy_of(compiler.target._bitcode_of(module), module.name)
    copy.triple, copy.data_layout = compiler.target.triple, str(compiler.target.layout)
    open_ended = [
        value
        for value in (*copy.functions, *copy.aliases)
        if value.linkage == "external" and not value.is_declaration and is_replaceable(value.name)
    ]
    for value in open_ended:
        value.linkage = "weak"
    optimize(copy, *passes, level=level, target=own_target or compiler.target)
    for value in open_ended:
        if value.is_alive and value.linkage == "weak":
            value.linkage = "external"
    return copy
