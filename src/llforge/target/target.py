"""A machine to compile for."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache, cached_property, lru_cache
from typing import Any, Self

from msgspec.structs import asdict

from .. import _core, errors, worker
from ..data._checks import Data, as_int, as_tuple, set_field
from ..errors import CompileError, OperandError, describe, suggestion
from ..ir import Module
from ..ir.files import StrPath, write_file
from ..ir.triples import UNSET_TRIPLES, host_triple, parse_triple
from .layout import DataLayout

__all__ = ["Target"]


class Target(Data, frozen=True, dict=True):
    """A triple, a CPU and the options of code generation, all of which can be read back.

    By default it is this machine's triple with a CPU that any such machine has. `features` are
    written as in `"+avx2,-fma"`, or as a list. `level` is the effort of code generation, 0 to 3.
    """

    triple: str = ""
    cpu: str = ""
    features: str | Iterable[str] = ()
    level: int = 2
    relocation: str = "pic"
    emulated_tls: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.triple or "", str) or not isinstance(self.cpu or "", str):
            raise OperandError(f"a triple and a CPU must be strings: {describe(self)}")
        set_field(self, "triple", parse_triple(self.triple or host_triple()).text)
        set_field(self, "cpu", _checked_cpu(self.triple, self.cpu or ""))
        set_field(self, "features", _checked_features(self.triple, self.features or ()))
        set_field(self, "level", as_int(self.level, 0, 3, "the level of code generation"))

    @classmethod
    def host(cls, **options: Any) -> Self:
        """Return the target of this very CPU, whose code may not run on others."""
        return cls(**{"cpu": _core.host_cpu(), "features": _host_features(), **options})

    @cached_property
    def layout(self) -> DataLayout:
        """How the target lays out values."""
        return DataLayout(_core.machine_layout(self._settings))

    @cached_property
    def _settings(self) -> dict[str, Any]:
        """The target in plain values, as the core takes it."""
        return asdict(self) | {"features": ",".join(self.features)}

    def emit_object(
        self,
        module: Module,
        path: StrPath | None = None,
        *,
        isolate: bool = True,
        timeout: float | None = None,
    ) -> bytes:
        """Compile `module` to an object file, return that, and write it to `path` if given.

        The work is done in a worker process unless `isolate` is False, and given up after `timeout`
        seconds. The module does not change.
        """
        return self._emit(module, "object", path, isolate, timeout)

    def emit_assembly(
        self,
        module: Module,
        path: StrPath | None = None,
        *,
        isolate: bool = True,
        timeout: float | None = None,
    ) -> str:
        """Do as `emit_object` does, but give assembly."""
        return self._emit(module, "assembly", path, isolate, timeout).decode(
            errors="surrogateescape"
        )

    def _emit(
        self,
        module: Module,
        product: str,
        path: StrPath | None,
        isolate: bool,
        timeout: float | None,
    ) -> bytes:
        self._check_fits(module)
        code, warnings = worker.run(
            "compile",
            _core.write_bitcode(module, True),
            self._settings,
            product,
            failure=CompileError,
            doing=f"compiling for {self.triple}",
            isolate=isolate,
            timeout=timeout,
        )
        errors.warn(warnings)
        if path is not None:
            write_file(path, code)
        return bytes(code)

    def _check_fits(self, module: Module) -> None:
        triple = _core.get_triple(module)
        if triple not in UNSET_TRIPLES and not parse_triple(triple).fits(parse_triple(self.triple)):
            raise CompileError(
                f"the module is for {triple}, but the target is {self.triple}; "
                "make it with Module(target=...), or set its target"
            )


def target_of(module: Module, given: Target | str | None = None) -> Target:
    """Return the target that is given, else the module's own, else one for its triple."""
    triple = _core.get_triple(module)
    if given is None and isinstance(module.target, Target):
        return module.target
    if given is None:
        return _portable("" if triple in UNSET_TRIPLES else triple)
    if not isinstance(given, Target | str):
        raise OperandError(f"expected a Target or a triple, not {describe(given)}")
    target = _portable(given) if isinstance(given, str) else given
    target._check_fits(module)
    return target


_portable = lru_cache(maxsize=64)(Target)


@cache
def _host_features() -> tuple[str, ...]:
    return tuple(sorted(_core.host_features()))


@lru_cache(maxsize=64)
def _catalogue(triple: str) -> tuple[frozenset[str], frozenset[str]]:
    cpus, features = _core.processors_and_features(triple)
    return frozenset(cpus), frozenset(features)


def _checked_cpu(triple: str, cpu: str) -> str:
    if cpu and cpu not in (known := _catalogue(triple)[0]):
        raise CompileError(f"{triple} has no CPU {cpu!r}{suggestion(cpu, known)}")
    return cpu


def _checked_features(triple: str, features: str | Iterable[str]) -> tuple[str, ...]:
    given = features.split(",") if isinstance(features, str) else as_tuple(features, "features")
    signed = tuple(f if f[:1] in "+-" else f"+{f}" for f in (str(f).strip() for f in given) if f)
    for feature in signed:
        if feature[1:] not in (known := _catalogue(triple)[1]):
            near = suggestion(feature[1:], known)
            raise CompileError(f"{triple} has no feature {feature[1:]!r}{near}")
    return signed
