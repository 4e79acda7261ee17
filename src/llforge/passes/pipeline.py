"""Pipelines, and running them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from .. import _core, errors, worker
from ..errors import CompileError, OperandError, VerifyError, describe
from ..ir import Function, Module
from ..ir.transactions import Transaction
from ..target import LibraryInfo, Target
from ..target.target import target_of
from .checks import require_harmless, require_known, with_prerequisites
from .python import PythonPass
from .registry import FUNCTION, MODULE
from .results import Change, OptimizeResult, PassTime, Remark, RemarkKind, SourceLocation
from .spec import Pass, PassLike, flatten, nodes_of
from .standard import Level, as_level
from .tree import Node, arrange, function_passes, parse, render, walk

__all__ = ["Pipeline", "optimize"]

_SIZE_ATTRIBUTES: dict[Level, tuple[str, ...]] = {"s": ("optsize",), "z": ("optsize", "minsize")}


class Pipeline:
    """Passes with a target, checked once and run any number of times. `str` gives the text.

    Passes of all scopes mix, and get the adaptors that they need. Without a `target`, each module's
    own is used; `library_info` takes the place of the target's.
    """

    __slots__ = ("_library_info", "_passes", "_target")

    def __init__(
        self,
        *passes: PassLike | Pipeline,
        target: Target | str | None = None,
        library_info: LibraryInfo | None = None,
    ) -> None:
        self._passes, self._target, self._library_info = _gather(passes, target, library_info)
        _plan(self._passes, self._machine(), on_function=False)

    @property
    def passes(self) -> tuple[Pass | str, ...]:
        """The passes, in order."""
        return self._passes

    @property
    def target(self) -> Target | str | None:
        """The target that it was given."""
        return self._target

    @property
    def library_info(self) -> LibraryInfo | None:
        """The library info that it was given."""
        return self._library_info

    def run(
        self,
        ir: Module | Function,
        /,
        *,
        remarks: bool | str | re.Pattern[str] | None = None,
        timings: bool = False,
        changes: bool = False,
        isolate: bool = False,
        timeout: float | None = None,
    ) -> OptimizeResult:
        """Run the passes on a module or on one function, as `optimize` does."""
        reports: dict[str, Any] = {"remarks": remarks, "timings": timings, "changes": changes}
        return optimize(ir, self, **reports, isolate=isolate, timeout=timeout)

    def expand(self) -> str:
        """Return the text with the standard pipelines spelt out, pass by pass."""
        settings = self._machine()._settings
        return ",".join(
            render([node])
            if any(each.python or each.name.startswith("llforge-") for each in walk([node]))
            else _core.expand_pipeline(render([node]), settings)
            for node in arrange(map(nodes_of, self._passes), MODULE)
        )

    def _machine(self) -> Target:
        return _with_library(_as_target(self._target or ""), self._library_info)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._passes, self._target, self._library_info)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pipeline) and self.__reduce__() == other.__reduce__()

    def __hash__(self) -> int:
        return hash(self.__reduce__())

    def __str__(self) -> str:
        return render(arrange(map(nodes_of, self._passes), MODULE))

    def __repr__(self) -> str:
        return f"<Pipeline {self}>"


def _restore(
    passes: PassLike, target: Target | str | None, library_info: LibraryInfo | None
) -> Pipeline:
    return Pipeline(passes, target=target, library_info=library_info)


def optimize(
    ir: Module | Function,
    /,
    *passes: PassLike | Pipeline,
    level: Level = 2,
    target: Target | str | None = None,
    library_info: LibraryInfo | None = None,
    remarks: bool | str | re.Pattern[str] | None = None,
    timings: bool = False,
    changes: bool = False,
    isolate: bool = False,
    timeout: float | None = None,
) -> OptimizeResult:
    """Run `passes` on a module or on one function, or else the standard pipeline of `level`.

    Each pass is a spec, a Python pass, a `Pipeline`, text as for `opt -passes`, or a list of these.
    The IR is verified first. `target` defaults to the module's own; a module without a triple or
    layout is given the target's, since passes rely on them.

    `remarks` is True or a regular expression for the names of passes; it, `timings` and `changes`
    fill those parts of the result. With `isolate`, a worker process does the work and is given up
    after `timeout` seconds: the module is then unchanged on any failure, and on success all handles
    into it go stale.
    """
    if not isinstance(ir, Module | Function):
        raise OperandError(f"expected a Module or a Function, not {describe(ir)}")
    module, only = (ir.module, ir) if isinstance(ir, Function) else (ir, None)
    level, wanted_remarks = as_level(level), _as_pattern(remarks)
    listed, given, library_info = _gather(passes or (f"default<O{level}>",), target, library_info)
    machine = _with_library(target_of(module, given), library_info)
    plan = _plan(listed, machine, on_function=only is not None)
    if isolate and plan.python_passes:
        raise OperandError("a Python pass runs in this process, so it cannot have isolate=True")
    if timeout is not None and not isolate:
        raise OperandError("a timeout needs isolate=True")
    if not isolate:
        require_harmless(plan.nodes)
    if only is not None and only.is_declaration:
        raise OperandError(f"@{only.name} is a declaration, so it has no body to optimise")
    settings = machine._settings
    if machine.cpu == "x86-64" and not isinstance(given or module.target, Target):
        settings = settings | {"cpu": ""}  # A triple alone means to us what it means to `opt`.
    size_attributes = () if passes else _SIZE_ATTRIBUTES.get(level, ())
    job = (plan.text, settings, (wanted_remarks is not None, bool(timings), bool(changes)))

    if isolate:
        with Transaction(module):
            skipped = _core.check_optimizable(module, only, settings)
            position = None if only is None else module.functions.index(only)
            original = _Snapshot(module)
        # The copy is what gets prepared, so that the module is unchanged if the worker fails.
        copy = original.copy()
        only = None if position is None else copy.functions[position]
        marked = _prepare(copy, only, machine, size_attributes)
        bitcode, warnings, (changed, reports) = worker.run(
            "run_pipeline_on_bitcode",
            copy.to_bitcode(),
            module.name,
            position,
            *job,
            failure=CompileError,
            doing="optimising",
            timeout=timeout,
        )
        errors.warn(warnings)  # First, since a filter may turn one into an exception.
        original.replace_with(bitcode)
    else:
        callables = [(each.name, each._run) for each in plan.python_passes]
        with Transaction(module):
            skipped = _core.check_optimizable(module, only, settings)
            marked = _prepare(module, only, machine, size_attributes)
            changed, reports = _core.run_pipeline(module, only, *job, callables)
            warnings = _core.take_warnings(module)
            _verify_outcome(ir)
        errors.warn(warnings)
    return _result(changed or marked, skipped, wanted_remarks, *reports)


class _Snapshot:
    """A module as it was when a worker began on it. Other threads can edit it meanwhile."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._bitcode = module.to_bitcode()
        self._edits = _core.edit_count(module)

    def copy(self) -> Module:
        """Unlike `clone`, this keeps the order of uses, on which passes' choices depend."""
        copy = Module._blank(self._module.name, None)
        _core.second_reading(copy, self._bitcode, False, True)
        return copy

    def replace_with(self, bitcode: bytes) -> None:
        """Give the module new contents, unless that would lose an edit."""
        module = self._module
        with Transaction(module):
            # The count also moves with the other modules of the context.
            if _core.edit_count(module) != self._edits and module.to_bitcode() != self._bitcode:
                raise CompileError(
                    "the module was edited while a worker optimised it; it keeps that edit, and "
                    "is not optimised"
                )
            _core.replace_module(module, bitcode)


class _Plan(NamedTuple):
    nodes: tuple[Node, ...]
    text: str
    python_passes: list[PythonPass]


def _gather(
    passes: Iterable[PassLike | Pipeline],
    target: Target | str | None,
    library_info: LibraryInfo | None,
) -> tuple[tuple[Pass | str, ...], Target | str | None, LibraryInfo | None]:
    """Return the passes in one list, with the settings that they and their pipelines agree on."""
    if not isinstance(target, Target | str | None):
        raise OperandError(f"expected a Target or a triple, not {describe(target)}")
    if not isinstance(library_info, LibraryInfo | None):
        raise OperandError(f"expected a LibraryInfo, not {describe(library_info)}")
    targets, infos = [target], [library_info]

    def opened(item: object) -> object:
        if not isinstance(item, Pipeline):
            return item
        targets.append(item.target)
        infos.append(item.library_info)
        return item.passes

    listed = tuple(flatten(tuple(passes), opened))
    if len({_as_target(each) for each in targets if each}) > 1 or len({*filter(None, infos)}) > 1:
        raise OperandError("these passes have different targets or library info; run them apart")
    return listed, next(filter(None, targets), None), next(filter(None, infos), None)


def _as_target(target: Target | str) -> Target:
    return Target(target) if isinstance(target, str) else target


def _with_library(target: Target, library_info: LibraryInfo | None) -> Target:
    if library_info is None:
        return target
    vector_library = library_info.vector_library or target.vector_library
    return replace(target, library_info=library_info, vector_library=vector_library)


def _plan(passes: Iterable[Pass | str], target: Target, *, on_function: bool) -> _Plan:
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
    return _Plan(nodes, text, python_passes)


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
        raise OperandError(f"{describe(remarks)} is no regular expression: {error}") from None


def _prepare(
    module: Module, only: Function | None, target: Target, size_attributes: tuple[str, ...]
) -> bool:
    """Give the IR a target and the size attributes, and return whether it lacked an attribute."""
    if not module.triple:
        module.triple, module.data_layout = target.triple, str(target.layout)
    elif not module.data_layout:
        module.data_layout = str(target.layout)
    marked = False
    functions = module.functions if only is None else [only]
    for function in functions if size_attributes else ():
        attributes = function.attributes
        if not (function.is_declaration or "optnone" in attributes or "optdebug" in attributes):
            marked |= any(name not in attributes for name in size_attributes)
            attributes.update(size_attributes)
    return marked


def _verify_outcome(ir: Module | Function) -> None:
    try:
        ir.verify()
    except VerifyError as error:
        raise VerifyError(f"LLVM's own passes left {error}") from None


def _location(file: str, line: int, column: int) -> SourceLocation | None:
    return SourceLocation(file, line, column) if file or line else None


def _result(
    changed: bool,
    skipped: tuple[str, ...],
    wanted_remarks: re.Pattern[str] | None,
    *reports: Iterable[tuple[Any, ...]],
) -> OptimizeResult:
    remark_rows, timing_rows, change_rows = reports
    remarks = tuple(
        Remark(name, RemarkKind(kind), key, function, message, _location(*at), arguments)
        for name, kind, key, function, message, at, arguments in remark_rows
        if wanted_remarks and wanted_remarks.search(name)
    )
    timings = sorted((PassTime(*row) for row in timing_rows), key=lambda time: -time.seconds)
    changes = (Change(name, function or None, *texts) for name, function, *texts in change_rows)
    return OptimizeResult(changed, skipped, remarks, tuple(timings), tuple(changes))
