"""Working out what `optimize` is to do. Nothing here changes IR."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from .. import _core
from ..errors import OperandError, describe
from ..ir import Function, Module
from ..target import LibraryInfo, Target
from ..target.target import settings_for_analyses, target_of
from .checks import require_known, require_profile_steps_possible, with_prerequisites
from .python import PythonPass
from .registry import FUNCTION, MODULE
from .spec import Pass, nodes_of
from .tree import Node, arrange, function_passes, parse, render, walk


class Schedule(NamedTuple):
    """Passes inside their adaptors. `text` names each Python pass by its position."""

    nodes: tuple[Node, ...]
    text: str
    python_passes: list[PythonPass]


class Plan(NamedTuple):
    """All that a run needs beside the IR."""

    schedule: Schedule
    target: Target
    attributes: tuple[str, ...]
    """What each function gets first, as clang gives it `optsize` for `-Os`."""
    remarks: re.Pattern[str] | None
    for_core: _core.PipelinePlan


def make_plan(
    ir: Module | Function,
    passes: Iterable[Pass | str],
    given_target: Target | str | None,
    library_info: LibraryInfo | None,
    attributes: tuple[str, ...],
    *,
    remarks: object,
    timings: bool,
    changes: bool,
) -> Plan:
    """Raise for all that is wrong with the arguments of `optimize`."""
    module = ir.module if isinstance(ir, Function) else ir
    pattern = _as_pattern(remarks)
    target = with_library(target_of(module, given_target), library_info)
    scheduled = schedule(passes, target, on_function=isinstance(ir, Function))
    if isinstance(ir, Function) and ir.is_declaration:
        raise OperandError(f"@{ir.name} is a declaration, so it has no body to optimise")
    require_profile_steps_possible(scheduled.nodes, module)
    profiles = dict.fromkeys(node.profile for node in walk(scheduled.nodes))
    for_core = _core.PipelinePlan(
        text=scheduled.text,
        settings=settings_for_analyses(target, module, given_target),
        wanted=_core.WantedReports(remarks=pattern is not None, timings=timings, changes=changes),
        profiles=tuple((each._digest, each._content) for each in profiles if each),
    )
    return Plan(scheduled, target, attributes, pattern, for_core)


def with_library(target: Target, library_info: LibraryInfo | None) -> Target:
    """Return `target` with `library_info`, if that is given, in place of its own."""
    if library_info is None:
        return target
    vector_library = library_info.vector_library or target.vector_library
    return replace(target, library_info=library_info, vector_library=vector_library)


def schedule(passes: Iterable[Pass | str], target: Target, *, on_function: bool) -> Schedule:
    """Put passes in their adaptors. Raise for one that LLVM does not know."""
    items: Iterable[tuple[Node, ...]] = map(nodes_of, passes)
    outermost: tuple[Node, ...]
    if on_function:
        nodes = arrange((tuple(_for_function(item, target)) for item in items), FUNCTION)
        outermost = (Node("llforge-only", nodes),) if nodes else ()
    else:
        nodes = outermost = arrange(items, MODULE)
    python_passes: list[PythonPass] = []

    def label(node: Node) -> str:
        if node.python is None:
            return node.text
        python_passes.append(node.python)
        return f"llforge-python-{node.python._scope.name}<index={len(python_passes) - 1}>"

    text = f"module({render(with_prerequisites(outermost), label) or 'no-op-module'})"
    require_known(nodes, text, target)
    return Schedule(nodes, text, python_passes)


def _for_function(nodes: Iterable[Node], target: Target) -> Iterator[Node]:
    """Of a standard pipeline, a single function gets the function passes."""
    for node in nodes:
        if node.name == "default":
            require_known([node], render([node]), target)
            yield from function_passes(parse(_core.expand_pipeline(node.text, target._settings)))
        else:
            yield node


def _as_pattern(remarks: object) -> re.Pattern[str] | None:
    if remarks is None or isinstance(remarks, bool):
        return re.compile("") if remarks else None
    if not isinstance(getattr(remarks, "pattern", remarks), str):
        raise OperandError(f"remarks is True or a regular expression, not {describe(remarks)}")
    try:
        return remarks if isinstance(remarks, re.Pattern) else re.compile(str(remarks))
    except re.error as error:
        raise OperandError(f"{describe(remarks)} is not a regular expression: {error}") from None
