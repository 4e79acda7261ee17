"""The two halves of link-time optimisation: each module alone, and then all together."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Literal, TypeAlias

from msgspec.structs import asdict, replace

from .. import _core, errors, worker
from ..errors import CompileError, LinkError, OperandError, describe
from ..ir import Module
from ..ir.triples import parse_triple
from ..passes.compiling import Optimization, Optimizer, optimize_each
from ..passes.pipeline import SIZE_ATTRIBUTES, Pipeline
from ..passes.registry import EXTENSION_POINTS
from ..passes.standard import LTO, Default, as_level
from ..target import Target
from ..target.compiling import Product, compile_all
from ..target.parts import cut_into_parts, tag_of
from ..worker.pool import usable_cores
from .inputs import Object
from .resolution import Visibility

Mode: TypeAlias = Literal["thin", "full"]

# LLVM's LTO builds the pipeline after the link itself, and has no place for these.
_ONLY_WITHOUT_LTO = ("inline_threshold", *(point.replace("-", "_") for point in EXTENSION_POINTS))


class Plan:
    """What `lto` and `optimize` ask for. Making one raises for what cannot be honoured."""

    def __init__(self, mode: object, optimize: Optimization | None, target: Target) -> None:
        if mode not in ("thin", "full"):
            raise OperandError(f'lto is "thin", "full" or None, not {describe(mode)}')
        self.is_thin, self._target = mode == "thin", target
        self._standard = standard = _as_default(optimize)
        for name in _ONLY_WITHOUT_LTO:
            if getattr(standard, name, None) not in (None, ()):
                raise OperandError(f"lto cannot honour {name}; run such passes before the link")
        library = target.library_info
        if library and (library.disabled or library.renamed):
            raise OperandError("lto cannot honour a LibraryInfo that disables or renames functions")
        level = 2 if isinstance(standard.level, str) else standard.level
        vectorizes = standard.level in (2, 3, "s")
        self._tuning = _core.LTOTuning(
            level=level,
            vectorize_loops=_chosen(standard.vectorize_loops, vectorizes),
            vectorize_slp=_chosen(standard.vectorize_slp, vectorizes),
            interleave_loops=standard.interleave_loops,
            unroll_loops=standard.unroll_loops,
            freestanding=not standard.simplify_libcalls or bool(library and library.freestanding),
        )

    def first_half(self, module: Module, has_summary: bool) -> Optimizer | bytes:
        """Read the module, and return what optimises it, or its bitcode if that is done.

        What has a summary comes from a compiler's `-flto`, and needs no more unless there is more
        to ask than a level for speed.
        """
        standard = self._standard
        if has_summary and standard == Default(as_level(self._tuning.level)):
            return self._target._bitcode_of(module)
        pipeline = LTO(**asdict(standard), thin=self.is_thin, pre_link=True)
        attributes = SIZE_ATTRIBUTES.get(standard.level, ())
        return Optimizer(module, pipeline, self._target, attributes=attributes)

    def alone(self, module: Module) -> Optimizer:
        """Read a module that can take no part, and return what optimises it as without LTO."""
        attributes = SIZE_ATTRIBUTES.get(self._standard.level, ())
        return Optimizer(module, self._standard, self._target, attributes=attributes)

    def write(self, modules: Sequence[Optimizer | bytes], product: Product) -> list[bytes]:
        """Finish the first half, and return the bitcode as the second takes it."""
        done, warnings = optimize_each([each for each in modules if isinstance(each, Optimizer)])
        errors.warn(warnings)
        optimized, target = iter(done), self._target
        jobs = (
            _core.WriteForLTO(
                bitcode=each if isinstance(each, bytes) else next(optimized),
                triple=target.triple,
                layout=str(target.layout),
                is_thin=self.is_thin,
                product=product,
            )
            for each in modules
        )
        return worker.run_all(jobs, failure=CompileError, doing="preparing a module for LTO")

    def second_half(
        self, objects: Sequence[tuple[Object, Collection[str]]], visibility: Visibility
    ) -> list[tuple[Object | None, bytes]]:
        """Optimise the objects, each with its definitions that count, and compile the result.

        Return machine code, each with the object that it stands for; None for merged modules.
        """
        target = self._target
        by_name = {f"{index}: {each.name}": each for index, (each, _) in enumerate(objects)}
        job = _core.RunLTO(
            inputs=tuple(
                _core.LTOInput(name=name, bitcode=each.content, prevailing=tuple(prevailing))
                for name, (each, prevailing) in zip(by_name, objects, strict=True)
            ),
            **visibility._asdict(),
            settings=target._settings,
            tuning=self._tuning,
            threads=usable_cores(),
        )
        result = worker.run(job, failure=LinkError, doing="optimising the whole program")
        pieces: list[tuple[Object | None, bytes, _core.Part | None]] = []
        for number, output in enumerate(result.outputs):
            source, bitcode = by_name.get(output.name or ""), output.bitcode
            (parts,) = cut_into_parts([output.outline], tag_of(b"%d" % number + bitcode))
            pieces += [(source, bitcode, part if parts[1:] else None) for part in parts]
        if parse_triple(target.triple).object_format == "elf":
            # As with lld, `--gc-sections` can then drop a function that was inlined everywhere.
            target = replace(target, function_sections=True, data_sections=True)
        # The symbols that are near have been marked, and must stay so.
        jobs = (target._job(bitcode, "object", part) for _, bitcode, part in pieces)
        compiled, warnings = compile_all(jobs, target.triple)
        errors.warn(list(dict.fromkeys([*result.warnings, *warnings])))
        return [(source, code) for (source, _, _), code in zip(pieces, compiled, strict=True)]


def _chosen(switch: bool | None, usual: bool) -> bool:
    return usual if switch is None else switch


def _as_default(optimize: Optimization | None) -> Default:
    if optimize is None:
        return Default()
    if isinstance(optimize, bool):
        raise OperandError(f"optimize is a level, such as 2, or passes, not {optimize}")
    if isinstance(optimize, int) or optimize in ("0", "1", "2", "3", "s", "z"):
        return Default(as_level(optimize))
    pipeline = Pipeline(optimize)
    if pipeline.target is not None or pipeline.library_info is not None:
        raise OperandError(
            "with lto, a target or library info is given as target=, not in optimize"
        )
    match pipeline.passes:
        case (Default() as only,):
            return only
    raise OperandError(
        f"with lto, optimize is a level or passes.Default, not {describe(optimize)}; "
        "run other passes before the link, with ll.optimize"
    )
