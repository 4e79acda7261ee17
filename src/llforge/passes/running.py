"""Carrying out a plan: in this process, or on a copy in a worker."""

from __future__ import annotations

from collections.abc import Iterable

from .. import _core, errors, worker
from ..errors import CompileError, OperandError, VerifyError
from ..ir import Function, Module
from ..ir.transactions import Transaction
from ..target.layout import layout_conflict
from .checks import needs_triple, require_harmless
from .plan import Plan
from .results import Change, OptimizeResult, PassTime, Remark, RemarkKind, SourceLocation


def run(plan: Plan, ir: Module | Function) -> OptimizeResult:
    """Change the IR in place, so that handles survive and Python passes can run."""
    require_harmless(plan.schedule.nodes)
    module, only = _parts_of(ir)
    callables = [(each.name, each._run) for each in plan.schedule.python_passes]
    with Transaction(module):
        skipped = _core.check_optimizable(module, only, plan.for_core.settings)
        marked = _prepare(plan, module, only)
        outcome = _core.run_pipeline(module, only, plan.for_core, callables)
        warnings = _core.take_warnings(module)
        if not outcome.is_checked:
            _verify_outcome(ir)
    errors.warn(warnings)
    return _result(plan, outcome, marked, skipped)


def run_isolated(plan: Plan, ir: Module | Function, timeout: float | None) -> OptimizeResult:
    """Have a worker run the plan on a copy, which takes the module's place if all goes well."""
    if plan.schedule.python_passes:
        raise OperandError("a Python pass runs in this process, so it cannot have isolate=True")
    module, only = _parts_of(ir)
    with Transaction(module):
        skipped = _core.check_optimizable(module, only, plan.for_core.settings)
        position = None if only is None else module.functions.index(only)
        original = _Snapshot(module)
    copy = original.copy()
    marked = _prepare(plan, copy, None if position is None else copy.functions[position])
    job = _core.Optimize(
        bitcode=copy.to_bitcode(), name=module.name, only=position, plan=plan.for_core
    )
    done = worker.run(job, failure=CompileError, doing="optimising", limits=worker.Limits(timeout))
    errors.warn(done.warnings)  # First, since a filter may turn one into an exception.
    original.replace_with(done.bitcode)
    return _result(plan, done.outcome, marked, skipped)


def copy_of(bitcode: bytes, name: str) -> Module:
    """Unlike `clone`, this keeps the order of uses, on which passes' choices depend."""
    copy = Module._blank(name, None)
    _core.second_reading(copy, bitcode, False, True)
    return copy


class _Snapshot:
    """A module as it was when a worker began on it. Other threads can edit it meanwhile."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._bitcode = module.to_bitcode()
        self._edits = _core.edit_count(module)

    def copy(self) -> Module:
        """Return the module as it was."""
        return copy_of(self._bitcode, self._module.name)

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


def _parts_of(ir: Module | Function) -> tuple[Module, Function | None]:
    return (ir.module, ir) if isinstance(ir, Function) else (ir, None)


def _prepare(plan: Plan, module: Module, only: Function | None) -> bool:
    """Give the IR a target and the plan's attributes, and return whether it lacked an attribute."""
    # A layout of its own says what the IR means, and may show that it is for another target.
    if not module.triple and (
        needs_triple(plan.schedule.nodes) or not layout_conflict(module, plan.target.layout)
    ):
        module.triple = plan.target.triple
    if not module.data_layout:
        module.data_layout = str(plan.target.layout)
    return mark(module.functions if only is None else [only], plan.attributes)


def mark(functions: Iterable[Function], names: tuple[str, ...]) -> bool:
    """Give attributes to the functions that are optimised, and return whether one was lacking."""
    marked = False
    for function in functions if names else ():
        attributes = function.attributes
        if not (function.is_declaration or "optnone" in attributes or "optdebug" in attributes):
            marked |= any(name not in attributes for name in names)
            attributes.update(names)
    return marked


def _verify_outcome(ir: Module | Function) -> None:
    try:
        ir.verify()
    except VerifyError as error:
        raise VerifyError(f"LLVM's own passes left {error}") from None


def _as_remark(report: _core.RemarkReport) -> Remark:
    location = SourceLocation(report.file, report.line, report.column)
    return Remark(
        report.pass_name,
        RemarkKind(report.kind),
        report.name,
        report.function,
        report.message,
        location if location.file or location.line else None,
        report.arguments,
    )


def _result(
    plan: Plan, outcome: _core.PipelineOutcome, marked: bool, skipped: tuple[str, ...]
) -> OptimizeResult:
    remarks = (r for r in outcome.remarks if plan.remarks and plan.remarks.search(r.pass_name))
    timings = (PassTime(time.pass_name, time.seconds, time.runs) for time in outcome.timings)
    return OptimizeResult(
        outcome.changed or marked,
        skipped,
        tuple(map(_as_remark, remarks)),
        tuple(sorted(timings, key=lambda time: -time.seconds)),
        tuple(Change(c.pass_name, c.function or None, c.before, c.after) for c in outcome.changes),
    )
