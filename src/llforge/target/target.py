"""A machine to compile for."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from itertools import takewhile
from typing import TYPE_CHECKING, Any, Literal, Self

from msgspec.structs import replace

from .. import _core, errors, hints, worker
from ..data.arguments import as_int
from ..data.base import Data, set_field
from ..errors import CompileError, Diagnostic, OperandError, describe, suggestion, warn
from ..ir import Module
from ..ir.files import StrPath, as_path, write_file
from ..ir.triples import UNSET_TRIPLES, Triple, host_triple, parse_triple
from . import arm, cpus, defaults, support
from .compiling import Product, compile_all
from .layout import DataLayout, layout_conflict
from .library import LibraryInfo, VectorLibrary, as_vector_library
from .parts import archive_parts
from .platform import Platform, platform_of

if TYPE_CHECKING:
    from ..passes.compiling import Optimization

__all__ = ["Target"]

_CHOICES = {
    "relocation": ("static", "pic", "dynamic-no-pic", "ropi", "rwpi", "ropi-rwpi"),
    "code_model": (None, "tiny", "small", "kernel", "medium", "large"),
    "float_abi": (None, "soft", "hard"),
    "fp_fusion": ("fast", "on", "off"),
    "frame_pointer": (None, "all", "non-leaf", "reserved", "none"),
    "compress_debug_sections": (None, "zlib", "zstd"),
    "exception_model": (None, "dwarf", "sjlj", "arm", "wineh", "wasm", "wasm-exnref"),
}
_FOR_WASM_EXCEPTIONS = ("+exception-handling", "+multivalue", "+reference-types")


class _KeywordOptions(Data, frozen=True, kw_only=True):
    """The options that have no position. msgspec puts them after the others."""

    exception_model: Literal["dwarf", "sjlj", "arm", "wineh", "wasm", "wasm-exnref"] | None = None


@hints.hinting(hints.TARGET)
class Target(_KeywordOptions, frozen=True, dict=True):
    """A triple, a CPU and the options of code generation, all of which can be read back.

    By default it is this machine's triple. The CPU, features, ABI and relocation model default to
    clang's for the triple, so that the code runs on any such machine. `features` are written as in
    `"+avx2,-fma"`, or as a list. `level` is the effort of code generation, 0 to 3. The manual's
    page on targets describes each further option. One that the triple's back end would ignore
    raises `CompileError`. `exception_model` can only be given by keyword.

    Examples:
        >>> target = ll.Target("x86_64-linux-gnu", features="+avx2")
        >>> target.cpu
        'x86-64'
    """

    triple: str = ""
    cpu: str = ""
    features: str | Iterable[str] = ()
    vector_library: VectorLibrary | str | None = None
    library_info: LibraryInfo | None = None
    level: int = 2
    relocation: str | None = None
    pie: bool = False
    code_model: str | None = None
    abi: str = ""
    float_abi: Literal["soft", "hard"] | None = None
    soft_float: bool = False
    fp_fusion: Literal["fast", "on", "off"] = "on"
    no_infs: bool = False
    no_nans: bool = False
    no_signed_zeros: bool = False
    no_trapping_math: bool = False
    sign_dependent_rounding: bool = False
    frame_pointer: Literal["all", "non-leaf", "reserved", "none"] | None = None
    stack_alignment: int | None = None
    tail_calls: bool = True
    guaranteed_tail_calls: bool = False
    fast_isel: bool = False
    trap_unreachable: bool = False
    trap_function: str = ""
    init_array: bool = True
    zeros_in_bss: bool = True
    function_sections: bool = False
    data_sections: bool = False
    emulated_tls: bool = False
    integrated_assembler: bool = True
    assembly_comments: bool = True
    compress_debug_sections: Literal["zlib", "zstd"] | None = None

    def __post_init__(self) -> None:
        self._check_kinds()
        triple = parse_triple(self.triple or host_triple())
        cpus.check_system(triple)
        set_field(self, "triple", triple.text)
        platform = platform_of(triple.text)
        set_field(self, "relocation", self.relocation or defaults.relocation_for(platform))
        self._check_options()
        self._settle_library()
        usual = self._settle_cpu(triple, platform)
        self._settle_runtime(platform)
        support.check_options(self, platform, usual.float_abi)
        if not self._is_known_to_work(platform, usual):
            _try_machine(self)

    def _check_kinds(self) -> None:
        for name, default in zip(self.__struct_fields__, self.__struct_defaults__, strict=True):
            value = getattr(self, name)
            if isinstance(default, bool) and not isinstance(value, bool):
                raise OperandError(f"{name} is True or False, not {describe(value)}")
            if default == "" and (not isinstance(value, str | None) or "\0" in (value or "")):
                raise OperandError(f"{name} is a string, not {describe(value)}")
            if default == "":
                set_field(self, name, str(value or ""))

    def _check_options(self) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                words = [choice for choice in choices if choice]
                raise OperandError(
                    f"{name} is one of {', '.join(words)}, not {describe(value)}"
                    + suggestion(value, words)
                )
            set_field(self, name, value and str(value))
        set_field(self, "level", as_int(self.level, 0, 3, "the level of code generation"))
        if self.stack_alignment is not None:
            alignment = as_int(self.stack_alignment, 1, 1 << 30, "stack_alignment")
            if alignment.bit_count() != 1:
                raise OperandError(f"stack_alignment is a power of two, not {alignment}")
            set_field(self, "stack_alignment", alignment)
        if self.pie and self.relocation != "pic":
            raise OperandError(f'pie needs relocation="pic", not {self.relocation!r}')

    def _settle_library(self) -> None:
        if not isinstance(info := self.library_info, LibraryInfo | None):
            raise OperandError(f"library_info is a LibraryInfo, not {describe(info)}")
        chosen = as_vector_library(self.vector_library) or (info and info.vector_library)
        set_field(self, "vector_library", chosen)
        if info:
            set_field(self, "library_info", replace(info, vector_library=chosen))

    def _settle_cpu(self, triple: Triple, platform: Platform) -> defaults.Defaults:
        """Fill in the CPU, the features and the ABIs, and return what is usual for that CPU."""
        given = cpus.parse_features(triple, self.features or ())
        if self.cpu and self.cpu != defaults.defaults_for(platform).cpu:
            cpus.check_cpu(triple, self.cpu)
        if platform.family == "wasm" and "+exception-handling" in given:
            set_field(self, "exception_model", self.exception_model or "wasm")
        usual = self._usual(given)
        named = {feature[1:] for feature in given}
        implied = [feature for feature in usual.features if feature[1:] not in named]
        set_field(self, "cpu", usual.cpu)
        set_field(self, "features", (*implied, *given))
        set_field(self, "float_abi", self.float_abi or usual.float_abi)
        if platform.family in ("riscv", "loongarch"):
            usual = usual._replace(abi=defaults.abi_for_features(platform, self.enabled_features))
        set_field(self, "abi", self.abi or usual.abi)
        support.check_abi(platform, self.abi, usual.abi)
        return usual

    def _usual(self, features: Iterable[str]) -> defaults.Defaults:
        """Return what clang would choose, given the options that bear on its choice."""
        platform = platform_of(self.triple)
        wants_fpu = platform.family == "arm" and (
            self.float_abi == "hard" or arm.asks_for_fpu(features)
        )
        usual = defaults.defaults_for(platform, self.cpu, wants_fpu)
        if platform.family == "wasm" and self.exception_model:
            return usual._replace(features=(*usual.features, *_FOR_WASM_EXCEPTIONS))
        return usual

    def _settle_runtime(self, platform: Platform) -> None:
        """Follow the system where it has only one way to do a thing."""
        if platform.emulates_tls:
            set_field(self, "emulated_tls", True)
        if platform.object_format == "elf" and not defaults.runs_init_array(platform):
            set_field(self, "init_array", False)
        for name in defaults.separate_sections_for(platform):
            set_field(self, name, True)
        model = self.exception_model or defaults.exception_model_for(platform)
        set_field(self, "exception_model", model)

    def _is_known_to_work(self, platform: Platform, usual: defaults.Defaults) -> bool:
        is_plain = (
            self.cpu == defaults.defaults_for(platform).cpu and self.features == usual.features
        )
        return (
            (is_plain or (self.triple, self.cpu, self.features) == _this_machine())
            and (self.abi, self.float_abi, self.code_model) == (usual.abi, usual.float_abi, None)
            and self.relocation == defaults.relocation_for(platform)
        )

    @classmethod
    def host(cls, **options: Any) -> Self:
        """Return the target of this very CPU, whose code may not run on others.

        It takes the options of `Target`, but `features` come on top of the CPU's own.
        """
        more = cpus.parse_features(parse_triple(host_triple()), options.pop("features", None) or ())
        return cls(**{"cpu": _core.host_cpu(), **options}, features=(*cpus.host_features(), *more))

    @staticmethod
    def architectures() -> dict[str, str]:
        """Return all architectures that LLVM compiles for, each with a description."""
        return dict(sorted(_core.architectures()))

    @property
    def known_cpus(self) -> tuple[str, ...]:
        """The CPUs that LLVM knows for the triple."""
        return cpus.catalogue(self.triple)[0]

    @property
    def known_features(self) -> tuple[str, ...]:
        """The features that LLVM knows for the triple."""
        return cpus.catalogue(self.triple)[1]

    @property
    def enabled_features(self) -> frozenset[str]:
        """The features that are on, with those that the CPU and other features imply."""
        return cpus.enabled_features(self.triple, self.cpu, tuple(self.features))

    @property
    def library_functions(self) -> dict[str, str]:
        """The C library functions that LLVM takes to exist, each with its name on this target."""
        names = _core.library_functions(self.triple, self._settings.library)
        return {name: own for name, own in names.items() if own}

    @cached_property
    def layout(self) -> DataLayout:
        """How the target lays out values."""
        return DataLayout(_core.machine_layout(self._settings))

    @cached_property
    def _default_features(self) -> tuple[str, ...]:
        """The first of `features`, which nobody asked for, and which a function's own override."""
        usual = self._usual(self.features).features
        return tuple(takewhile(usual.__contains__, self.features))

    @cached_property
    def _settings(self) -> _core.TargetSettings:
        return self._settings_for(self.cpu)

    @cached_property
    def _generic_settings(self) -> _core.TargetSettings:
        return self._settings_for("")

    def _settings_for(self, cpu: str) -> _core.TargetSettings:
        switches = {
            "no-infs-fp-math": self.no_infs,
            "no-nans-fp-math": self.no_nans,
            "no-signed-zeros-fp-math": self.no_signed_zeros,
            "no-trapping-math": self.no_trapping_math,
            "use-soft-float": self.soft_float,
            "disable-tail-calls": not self.tail_calls,
        }
        attributes = [(name, "true") for name, is_on in switches.items() if is_on]
        attributes += [("frame-pointer", self.frame_pointer)] if self.frame_pointer else []
        library = self.library_info or LibraryInfo(vector_library=self.vector_library)
        return _core.TargetSettings(
            triple=self.triple,
            cpu=cpu,
            features=",".join(self.features),
            default_features=",".join(self._default_features),
            stack_alignment=self.stack_alignment or 0,
            function_attributes=tuple(attributes),
            library=library._settings,
            abi=self.abi,
            fp_fusion=self.fp_fusion,
            trap_function=self.trap_function,
            relocation=self.relocation,
            code_model=self.code_model,
            float_abi=self.float_abi,
            exception_model=self.exception_model,
            compress_debug_sections=self.compress_debug_sections,
            level=self.level,
            pie=self.pie,
            no_infs=self.no_infs,
            no_nans=self.no_nans,
            no_signed_zeros=self.no_signed_zeros,
            no_trapping_math=self.no_trapping_math,
            sign_dependent_rounding=self.sign_dependent_rounding,
            guaranteed_tail_calls=self.guaranteed_tail_calls,
            fast_isel=self.fast_isel,
            trap_unreachable=self.trap_unreachable,
            init_array=self.init_array,
            zeros_in_bss=self.zeros_in_bss,
            function_sections=self.function_sections,
            data_sections=self.data_sections,
            emulated_tls=self.emulated_tls,
            integrated_assembler=self.integrated_assembler,
            assembly_comments=self.assembly_comments,
        )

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

        Raises `VerifyError` for invalid IR, and `CompileError` for what the target cannot compile.

        Examples:
            >>> m = ll.parse("define i32 @seven() { ret i32 7 }")
            >>> ll.Target("riscv64-linux-gnu").emit_object(m)[1:4]
            b'ELF'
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

    def emit_archive(
        self,
        module: Module,
        path: StrPath,
        *,
        timeout: float | None = None,
        optimize: Optimization | None = None,
    ) -> None:
        """Compile `module` in parts on all cores, and write them to `path` as a static library.

        A linker that takes one part takes all. `timeout` holds for each part. `optimize` is a
        level, passes or a `Pipeline`, for a copy of the module.
        """
        as_path(path)
        objects: Sequence[bytes]
        if optimize is None:
            bitcode = self._bitcode_of(module)
            jobs = (self._job(bitcode, "object", part) for part in archive_parts(module, bitcode))
            objects, warnings = compile_all(jobs, self.triple, timeout=timeout)
        else:
            from ..passes.compiling import Optimizer, compile_optimized

            optimizer = Optimizer(module, optimize, self, timeout=timeout)
            [(objects, _)], warnings = compile_optimized([optimizer], "object")
        errors.warn(warnings)
        names = [f"part{index}.o" for index in range(len(objects))]
        write_file(path, _core.write_archive(names, objects))

    def _emit(
        self,
        module: Module,
        product: Product,
        path: StrPath | None,
        isolate: bool,
        timeout: float | None,
    ) -> bytes:
        job = self._job(self._bitcode_of(module), product)
        (code,), warnings = compile_all([job], self.triple, isolate, timeout)
        errors.warn(warnings)
        if path is not None:
            write_file(path, code)
        return code

    def _job(
        self, bitcode: bytes, product: Product, part: _core.Part | None = None
    ) -> _core.Compile:
        return _core.Compile(bitcode=bitcode, settings=self._settings, product=product, part=part)

    def _bitcode_of(self, module: Module, keep_use_order: bool = True) -> bytes:
        self._check_fits(module)
        return _core.write_bitcode(module, keep_use_order)

    def _check_fits(self, module: Module, check_layout: bool = True) -> None:
        triple = _core.get_triple(module)
        if triple not in UNSET_TRIPLES and not parse_triple(triple).fits(parse_triple(self.triple)):
            raise CompileError(
                f"the module is for {triple}, but the target is {self.triple}; "
                "make it with Module(target=...), or set its target"
            )
        if (abi := _abi_of(module)) not in ("", self.abi) and self.abi:
            raise CompileError(
                f"the module is for the ABI {abi!r}, but the target has {self.abi!r}"
            )
        if check_layout and (conflict := layout_conflict(module, self.layout)):
            # As with llc, the code gets the target's layout, which is right unless the IR relies
            # on the other.
            message = (
                f"the module's data layout {module.data_layout!r} does not fit {self.triple}: "
                f"{conflict}; make it with Module(target=...), or set its target"
            )
            warn([Diagnostic("warning", message)])


def _abi_of(module: Module) -> str:
    """Only RISC-V and LoongArch record it, but then LLVM insists on it."""
    flag = module.flags.get("target-abi") if module.triple.startswith(("riscv", "loong")) else None
    return flag.value if flag and isinstance(flag.value, str) else ""


@lru_cache(maxsize=256)
def _try_machine(target: Target) -> None:
    doing = f"setting up {target.triple} with these options"
    kept = worker.run(
        _core.TryMachine(settings=target._settings), failure=CompileError, doing=doing
    )
    is_usual = target.relocation == defaults.relocation_for(platform_of(target.triple))
    if not kept.relocation and not is_usual:
        support.refuse(target, "relocation", "its back end insists on another model")
    if not kept.code_model:
        support.refuse(target, "code_model", "its back end insists on another model")


def _this_machine() -> tuple[str, str, tuple[str, ...]]:
    return host_triple(), _core.host_cpu(), cpus.host_features()


def target_of(
    module: Module, given: Target | str | None = None, *, check_layout: bool = True
) -> Target:
    """Return the target that is given, else the module's own, else one for its triple."""
    triple = _core.get_triple(module)
    if given is None and isinstance(module.target, Target):
        return module.target
    if given is None:
        return _portable("" if triple in UNSET_TRIPLES else triple, _abi_of(module))
    target = as_target(given, _abi_of(module))
    target._check_fits(module, check_layout)
    return target


def settings_for_analyses(
    target: Target, module: Module, given: Target | str | None
) -> _core.TargetSettings:
    """Return the settings behind the cost model. A triple alone means what it means to `opt`."""
    is_generic = target.cpu == "x86-64" and not isinstance(given or module.target, Target)
    return target._generic_settings if is_generic else target._settings


def as_target(given: Target | str, abi: str = "") -> Target:
    """Return the target itself, or one for a triple and `abi`."""
    if not isinstance(given, Target | str):
        raise OperandError(f"expected a Target or a triple, not {describe(given)}")
    return _portable(given, abi) if isinstance(given, str) else given


@lru_cache(maxsize=64)
def _portable(triple: str, abi: str) -> Target:
    return Target(triple, features=abi[-1:] if abi.endswith(("d", "f")) else (), abi=abi)
