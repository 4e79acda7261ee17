"""Optimising a copy of a module on its way to machine code, in workers and on all cores.

A large module is cut into groups that lose nothing by being optimised apart, and each result into
parts for code generation. Both cuts depend on the module alone, and never on the machine.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from typing import NamedTuple, TypeAlias

from .. import _core, worker
from ..errors import CompileError, Diagnostic, OperandError
from ..ir import Module
from ..ir.transactions import Transaction
from ..ir.triples import parse_triple
from ..target import Target
from ..target.compiling import Product, compile_all
from ..target.parts import cut_into_parts, private_prefix, tag_of
from .checks import profile_step_of, require_harmless
from .pipeline import SIZE_ATTRIBUTES, Pipeline
from .plan import Plan, make_plan
from .running import copy_of, run
from .spec import PassLike
from .standard import Level, as_level
from .tree import walk

Optimization: TypeAlias = "Level | PassLike | Pipeline"


class Objects(NamedTuple):
    """The code of one module. Names that start with `private_prefix` are only for each other."""

    objects: tuple[bytes, ...]
    private_prefix: str | None


class Optimizer:
    """What `optimize=` asks for one module, which it reads once. Nothing here changes that.

    No pass relies on the body of a function that is `replaceable`. Each function gets `attributes`.
    """

    def __init__(
        self,
        module: Module,
        how: Optimization,
        target: Target,
        replaceable: Collection[str] = (),
        *,
        isolate: bool = True,
        timeout: float | None = None,
        attributes: tuple[str, ...] = (),
    ) -> None:
        if isinstance(how, bool):
            raise OperandError(f"optimize is a level, such as 2, or passes, not {how}")
        is_level = isinstance(how, int) or how in ("0", "1", "2", "3", "s", "z")
        self.level = as_level(how) if is_level else None
        """That of the standard pipeline, which keeps what a module offers as it is."""
        self._plan = _plan_for(module, how, self.level, target)
        self._plan = self._plan._replace(attributes=self._plan.attributes + attributes)
        self._name, self._target, self._replaceable = module.name, target, tuple(replaceable)
        self._isolate, self._timeout = isolate, timeout
        if not isolate:
            require_harmless(self._plan.schedule.nodes)
        self._groups: Sequence[_core.Group | None] = [None]
        # The order of uses can change what passes do, and so whether a profile fits.
        keep_use_order = any(map(profile_step_of, walk(self._plan.schedule.nodes)))
        with Transaction(module):
            self.bitcode = target._bitcode_of(module, keep_use_order)
            # Other passes may take their module for a whole, as a sanitizer does.
            if is_level and isolate:
                needs_comdats = parse_triple(target.triple).object_format == "coff"
                groups = _core.independent_groups(module, needs_comdats, self._replaceable)
                self._groups = groups or [None]

    @property
    def has_python_passes(self) -> bool:
        """Whether it runs in this process, with a result that no key describes."""
        return bool(self._plan.schedule.python_passes)

    @property
    def key(self) -> object:
        """All that decides the result, beside the bitcode and the target of the code."""
        plan = self._plan.for_core  # Its text names each profile by a hash of the content.
        settings = repr(plan.settings)
        return plan.text, settings, self._plan.attributes, self._replaceable, self._isolate

    def optimize_whole(self) -> tuple[bytes, list[Diagnostic]]:
        """Return the optimised module's bitcode, and LLVM's warnings."""
        if self.has_python_passes:
            return self._optimize_here()[0], []
        (done,) = self._run([self._job(None)])
        return done.bitcode, list(done.warnings)

    def _job(self, group: _core.Group | None) -> _core.OptimizeCopy:
        return _core.OptimizeCopy(
            bitcode=self.bitcode,
            name=self._name,
            group=group,
            plan=self._plan.for_core,
            attributes=self._plan.attributes,
            replaceable=self._replaceable,
        )

    def _run(self, jobs: Iterable[_core.OptimizeCopy]) -> list[_core.OptimizedCopy]:
        limits = worker.Limits(self._timeout)
        return worker.run_all(
            jobs, failure=CompileError, doing="optimising", isolate=self._isolate, limits=limits
        )

    def _optimize_here(self) -> tuple[bytes, _core.Outline]:
        with copy_of(self.bitcode, self._name) as copy:
            # Passes must see the layout that the code gets. Reading has warned of a conflict.
            copy.triple, copy.data_layout = self._target.triple, str(self._target.layout)
            self._relink(copy, "external", "weak")
            run(self._plan, copy)
            self._relink(copy, "weak", "external")
            return self._target._bitcode_of(copy, keep_use_order=False), _core.outline_of(copy)

    def _relink(self, module: Module, old: str, new: str) -> None:
        for value in map(module.get, self._replaceable):
            if value is not None and not value.is_declaration and value.linkage == old:
                value.linkage = new


def optimize_each(optimizers: Sequence[Optimizer]) -> tuple[list[bytes], list[Diagnostic]]:
    """Return the bitcode of each whole module, and LLVM's warnings. No pass may be in Python."""
    done = optimizers[0]._run(each._job(None) for each in optimizers) if optimizers else []
    return [each.bitcode for each in done], [warning for each in done for warning in each.warnings]


def compile_optimized(
    optimizers: Sequence[Optimizer], product: Product
) -> tuple[list[Objects], list[Diagnostic]]:
    """Return the code of each, and LLVM's warnings. All must have the same options."""
    first, warnings = optimizers[0], []
    if first.has_python_passes:
        optimized = [[each._optimize_here()] for each in optimizers]
    else:
        done = first._run(each._job(group) for each in optimizers for group in each._groups)
        warnings = [warning for each in done for warning in each.warnings]
        results = ((each.bitcode, each.outline) for each in done)
        optimized = [list(islice(results, len(each._groups))) for each in optimizers]

    cuts = [_cut(groups, number, first._isolate) for number, groups in enumerate(optimized)]
    jobs = (
        each._target._job(bitcode, product, part)
        for each, (pieces, _) in zip(optimizers, cuts, strict=True)
        for bitcode, part in pieces
    )
    code, more = compile_all(jobs, first._target.triple, first._isolate, first._timeout)
    objects = iter(code)
    compiled = [Objects(tuple(islice(objects, len(pieces))), prefix) for pieces, prefix in cuts]
    return compiled, list(dict.fromkeys([*warnings, *more]))


def _cut(
    groups: list[tuple[bytes, _core.Outline]], number: int, in_parts: bool
) -> tuple[list[tuple[bytes, _core.Part | None]], str | None]:
    """Return what to compile of one module, and the prefix of the names that those pieces share."""
    tag = tag_of(b"".join([b"%d" % number, *(bitcode for bitcode, _ in groups)]))
    parts = cut_into_parts([outline for _, outline in groups], tag)
    if not in_parts or sum(map(len, parts)) == 1:
        return [(groups[0][0], None)], None
    pairs = zip(groups, parts, strict=True)
    return [(bitcode, part) for (bitcode, _), own in pairs for part in own], private_prefix(tag)


def _plan_for(module: Module, how: Optimization, level: Level | None, target: Target) -> Plan:
    pipeline = Pipeline(f"default<O{level}>" if isinstance(how, int) or level is not None else how)
    return make_plan(
        module,
        pipeline.passes,
        pipeline.target or target,
        pipeline.library_info,
        SIZE_ATTRIBUTES.get(level, ()) if level else (),
        remarks=None,
        timings=False,
        changes=False,
    )
