"""Code generation for the JIT."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from .. import _core, errors, worker
from ..errors import CompileError, Diagnostic
from ..ir import Module
from ..target import Target
from ..target.compiling import Product, compile_all
from ..target.cpus import host_features
from .cache import CodeCache
from .signatures import Signature

T = TypeVar("T")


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

    def compile(
        self, bitcode: bytes, product: Product = "jit", part: _core.Part | None = None
    ) -> bytes:
        """Return the object, from the cache if it is there."""
        what = product, part
        return self.cached(bitcode, what, lambda: self.generate(bitcode, product, [part]))[0]

    def generate(
        self, bitcode: bytes, product: Product, parts: Iterable[_core.Part | None]
    ) -> tuple[list[bytes], list[Diagnostic]]:
        """Return a new object for each part, None being the whole module, and LLVM's warnings."""
        jobs = (self.target._job(bitcode, product, part) for part in parts)
        return compile_all(jobs, self.target.triple, self.isolate, self.timeout)

    def cached(
        self, bitcode: bytes, what: object, make: Callable[[], tuple[T, list[Diagnostic]]]
    ) -> T:
        """Return `what` is made of the bitcode, which is plain values, and issue its warnings."""
        cache = self.cache
        # The features that this CPU lacks are left out of a function's own.
        key = cache._key(bitcode, self.target._settings, host_features(), what) if cache else ""
        made: T
        if cache and (entry := cache._load(key)):
            made, warnings = entry[0], [Diagnostic(*fields) for fields in entry[1]]
        else:
            made, warnings = make()
            if cache:
                cache._store(key, (made, [tuple(warning) for warning in warnings]))
        errors.warn(warnings)
        return made

    def registers_for(self, signature: Signature) -> object:
        """Return something that is equal for two CPUs just if they pass these values alike."""
        from .adapters import PROBE, probe_module

        bitcode = self.bitcode_of(probe_module(signature))
        return worker.run(
            _core.FindRegisters(bitcode=bitcode, settings=self.target._settings, name=PROBE),
            failure=CompileError,
            doing=f"finding the registers for {signature.type}",
            isolate=self.isolate,
        )
