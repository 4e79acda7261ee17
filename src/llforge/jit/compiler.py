"""Code generation for the JIT."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias, TypeVar

from .. import _core, errors, worker
from ..errors import CompileError, DiagnosticRows
from ..ir import Module
from ..target import Target
from ..target.cpus import host_features
from ..target.parts import Part
from .adapters import PROBE, probe_module
from .cache import CodeCache
from .signatures import Signature

T = TypeVar("T")

Product: TypeAlias = Literal["jit", "jit with stubs"]
"""In the second, code reaches its own functions by their symbols, so that stubs can stand in."""


class Compiler(NamedTuple):
    """How one JIT makes code."""

    target: Target
    isolate: bool
    timeout: float | None
    cache: CodeCache | None
    for_perf: bool

    def bitcode_of(self, module: Module) -> bytes:
        """Raise unless the module is valid and fits the target."""
        return self.target._bitcode_of(module, keep_use_order=False)

    def compile(self, bitcode: bytes, product: Product = "jit", part: Part | None = None) -> bytes:
        """Return the object, from the cache if it is there."""
        return self.cached(bitcode, (product, part), lambda: self.generate(bitcode, product, part))

    def generate(
        self, bitcode: bytes, product: Product, part: Part | None
    ) -> tuple[bytes, DiagnosticRows]:
        """Return a new object, and LLVM's warnings."""
        return self.target._compile(bitcode, product, part, self.isolate, self.timeout)

    def cached(
        self, bitcode: bytes, what: object, make: Callable[[], tuple[T, DiagnosticRows]]
    ) -> T:
        """Return `what` is made of the bitcode, which is plain values, and issue its warnings."""
        cache = self.cache
        # The features that this CPU lacks are left out of a function's own.
        key = cache._key(bitcode, self.target._settings, host_features(), what) if cache else ""
        entry: tuple[T, DiagnosticRows] | None = cache._load(key) if cache else None
        if entry is None:
            entry = make()
            if cache:
                cache._store(key, entry)
        errors.warn(entry[1])
        return entry[0]

    def registers_for(self, signature: Signature) -> object:
        """Return something that is equal for two CPUs just if they pass these values alike."""
        ask = worker.job(
            _core.passing_registers,
            failure=CompileError,
            doing=f"finding the registers for {signature.type}",
            isolate=self.isolate,
        )
        return ask(self.bitcode_of(probe_module(signature)), self.target._settings, PROBE)
