"""Having the core generate code."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, TypeAlias

from .. import _core, worker
from ..errors import CompileError, Diagnostic, OperandError

Product: TypeAlias = Literal["assembly", "object", "executable", "shared", "jit", "jit with stubs"]
"""What the code is for. With stubs, code reaches its own functions by their symbols."""


def compile_all(
    jobs: Iterable[_core.Compile], triple: str, isolate: bool = True, timeout: float | None = None
) -> tuple[list[bytes], list[Diagnostic]]:
    """Return the code of each job, and LLVM's warnings without repeats. Workers use all cores."""
    # That back end keeps state from one module to the next, and then loses instructions.
    works_once = triple.startswith("spirv")
    if works_once and not isolate:
        raise OperandError("LLVM compiles SPIR-V only once in a process; pass isolate=True")
    compiled = worker.run_all(
        jobs,
        failure=CompileError,
        doing=f"compiling for {triple}",
        isolate=isolate,
        limits=worker.Limits(timeout),
        reuse_worker=not works_once,
    )
    warnings = dict.fromkeys(warning for each in compiled for warning in each.warnings)
    return [each.code for each in compiled], list(warnings)
