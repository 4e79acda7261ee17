"""Running LLVM's passes."""

from __future__ import annotations

from typing import Literal, TypeAlias

from .. import _core, errors
from ..data._checks import Data
from ..errors import OperandError, describe
from ..ir import Module
from ..target import Target
from ..target.target import target_of

__all__ = ["OptimizeResult", "optimize"]

Level: TypeAlias = Literal[0, 1, 2, 3, "s", "z"]

_SIZE_ATTRIBUTES = {"s": ("optsize",), "z": ("optsize", "minsize")}


class OptimizeResult(Data, frozen=True):
    """What `optimize` did. `skipped` names the functions that are marked `optnone`."""

    changed: bool
    skipped: tuple[str, ...]


def optimize(
    module: Module, *passes: str, level: Level = 2, target: Target | str | None = None
) -> OptimizeResult:
    """Run `passes`, each written as for `opt -passes`, or else the standard pipeline of `level`.

    The module is verified first. `target` defaults to the module's own; a module without a triple
    or layout is given the target's, since passes rely on them.
    """
    if str(level) not in ("0", "1", "2", "3", "s", "z"):
        raise OperandError(f'level is 0, 1, 2, 3, "s" or "z", not {describe(level)}')
    for each in passes:
        if not isinstance(each, str):
            raise OperandError(f"expected a pass, not {describe(each)}")
    machine = target_of(module, target)
    pipelines = passes or (f"default<O{level}>",)
    _core.check_pipelines(pipelines, machine._settings)
    module.verify()

    if not module.triple or not module.data_layout:
        module.triple, module.data_layout = machine.triple, str(machine.layout)
    definitions = [function for function in module.functions if not function.is_declaration]
    skipped = tuple(function.name for function in definitions if "optnone" in function.attributes)
    if not passes and isinstance(level, str) and level in _SIZE_ATTRIBUTES:
        for function in definitions:
            if function.name not in skipped:
                function.attributes.update(_SIZE_ATTRIBUTES[level])

    changed = _core.run_pipelines(module, pipelines, machine._settings)
    errors.warn(_core.take_warnings(module))
    return OptimizeResult(changed, skipped)
