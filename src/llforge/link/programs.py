"""Executables and shared libraries, linked by a C compiler or by the built-in linker."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from typing import Literal, TypeAlias

from .. import _core, errors
from ..data.arguments import as_tuple
from ..errors import Diagnostic, FileError, LinkError, OperandError, describe
from ..ir import Module
from ..ir.files import StrPath, as_path, replacing, write_file
from ..ir.triples import host_triple, parse_triple
from ..passes.compiling import Optimization, Optimizer, compile_optimized
from ..target.compiling import Product, compile_all
from ..target.file_kinds import is_macho, is_shared_library, is_wasm_object
from ..target.instrumented import advice_on_runtime
from ..target.runtime_libraries import runtime_library_of
from ..target.target import Target, as_target, target_of
from .search import has_bitcode

__all__ = ["link_executable", "link_shared"]

Driver: TypeAlias = StrPath | Sequence[StrPath]
_BUILTIN = "builtin"


def link_executable(
    modules: Module | Iterable[Module],
    path: StrPath,
    objects: Iterable[StrPath] = (),
    libraries: Iterable[StrPath] = (),
    driver: Driver | None = None,
    *,
    target: Target | str | None = None,
    flags: Iterable[str] = (),
    optimize: Optimization | None = None,
    lto: Literal["thin", "full"] | None = None,
) -> None:
    """Compile `modules` and link them into a program. If that fails, `path` stays as it was.

    `objects` are object files, archives and shared libraries. Each of `libraries` is a name such
    as `"z"`, or a path. `driver` is a C compiler, alone or in a list with its arguments, or
    `"builtin"` for the linker inside llforge; it gets `flags` last. It defaults to `$CC`, else to
    `cc`, and to `"builtin"` for WebAssembly or without `cc`. `target` defaults to each module's
    own. `optimize` is a level, passes or a `Pipeline`, for a copy of each module.

    Objects and archives may be of bitcode. `lto` optimises all bitcode and `modules` as a whole:
    `"thin"` on all cores, `"full"` as one module. `optimize` is then a level, by default 2, or a
    `passes.Default`.

    Raises `LinkError`, with what the linker said, if a symbol is missing or defined twice.

    Examples:
        >>> import subprocess
        >>> ll.link_executable(ll.parse("define i32 @main() { ret i32 7 }"), "seven")
        >>> subprocess.call("./seven")
        7
    """
    _link("executable", modules, path, objects, libraries, driver, target, flags, optimize, lto)


def link_shared(
    modules: Module | Iterable[Module],
    path: StrPath,
    objects: Iterable[StrPath] = (),
    libraries: Iterable[StrPath] = (),
    driver: Driver | None = None,
    *,
    target: Target | str | None = None,
    flags: Iterable[str] = (),
    optimize: Optimization | None = None,
    lto: Literal["thin", "full"] | None = None,
) -> None:
    """Do as `link_executable` does, but make a shared library.

    For WebAssembly, the built-in linker makes a standalone module that has its own memory and no
    entry. It exports the external functions, and imports those that nothing defines.
    """
    _link("shared", modules, path, objects, libraries, driver, target, flags, optimize, lto)


def _link(
    product: Product,
    modules: Module | Iterable[Module],
    path: StrPath,
    objects: Iterable[StrPath],
    libraries: Iterable[StrPath],
    driver: Driver | None,
    target: Target | str | None,
    flags: Iterable[str],
    optimize: Optimization | None,
    lto: str | None,
) -> None:
    import tempfile  # Slow to import.

    output = as_path(path)
    if os.path.isdir(output) or not os.path.isdir(os.path.dirname(os.path.abspath(output))):
        raise FileError(f"cannot write {output}: it is a directory, or lies in none")
    given = (modules,) if isinstance(modules, Module) else as_tuple(modules, "the modules")
    targets = [target_of(module, target) for module in given]
    files = [_existing(file) for file in as_tuple(objects, "the objects")]
    if not given and not files:
        raise OperandError("there is nothing to link")
    sources = list(zip(given, targets, strict=True))
    if not given and target is not None:
        targets = [as_target(target)]
    elif not given and driver in (None, _BUILTIN, [_BUILTIN]) and is_wasm_object(files[0]):
        targets = [Target("wasm32")]
    inputs = [word for file in files for word in _with_run_path(file)]
    inputs += [word for each in as_tuple(libraries, "the libraries") for word in _library(each)]
    extra, bitcode = _flags(flags), None
    if lto is not None or has_bitcode(inputs, extra):
        from .bitcode import BitcodeLink

        bitcode = BitcodeLink(product, sources, inputs, extra, target, optimize, lto)
        targets = targets if given or bitcode.target is None else [bitcode.target]
    else:
        compile = _prepare(sources, product, optimize)
    command = _driver(driver, targets)
    command += _output_kind(product, targets, is_builtin=command[0] == _BUILTIN)
    if product == "shared" and _is_for_macho(targets, files):
        # A dylib records its own path, unless the flags give it an install name.
        command += ["-Xlinker", "-final_output", "-Xlinker", output]

    explaining = bitcode.explaining() if bitcode else nullcontext()
    with tempfile.TemporaryDirectory(prefix="llforge-") as folder, explaining:
        has_others = bool(inputs)
        if bitcode:
            compiled, inputs = bitcode.compile(command, folder)
            has_others = len(inputs) > len(compiled)
        else:
            compiled, warnings = compile() if given else ([], [])
            errors.warn(warnings)
            for index, code in enumerate(compiled):
                command.append(os.path.join(folder, f"module{index}.o"))
                write_file(command[-1], code)
        if all(parse_triple(each.triple).system == "linux" for each in targets):
            inputs += _runtime_libraries(compiled, has_others)
        # The draft has the output's name, which DLLs and WebAssembly modules record.
        draft = os.path.join(folder, "output", os.path.basename(output))
        os.mkdir(os.path.dirname(draft))
        command += [*inputs, *extra, "-o", draft]
        if command[0] == _BUILTIN:
            from . import builtin  # It needs the builder, which is slow to import.

            names = [module.name for module in given if optimize is None and not bitcode]
            said = builtin.run(command, targets, compiled, names, folder, output)
        else:
            said = _run(command, folder, output)
        # Drivers for Windows add the suffix to a name that lacks one.
        if not any(map(os.path.isfile, (draft, f"{draft}.exe"))):
            raise LinkError(f"{command[0]} succeeded, but did not write {output}; check its flags")
        said = bitcode.with_own_names(said) if bitcode else said
        errors.warn([Diagnostic("warning", said)] if said else [])
        _install(draft, output)


def _prepare(
    modules: list[tuple[Module, Target]], product: Product, optimize: Optimization | None
) -> Callable[[], tuple[list[bytes], list[Diagnostic]]]:
    """Check and read the modules now, and return what compiles them."""
    if optimize is None:
        jobs = [target._job(target._bitcode_of(module), product) for module, target in modules]
        return lambda: compile_all(jobs, modules[0][1].triple)
    optimizers = [Optimizer(module, optimize, target) for module, target in modules]

    def compile() -> tuple[list[bytes], list[Diagnostic]]:
        compiled, warnings = compile_optimized(optimizers, product)
        return [code for each in compiled for code in each.objects], warnings

    return compile


def _existing(file: StrPath) -> str:
    """Return an absolute path, which no driver takes for an option."""
    if not os.path.isfile(as_path(file)):
        raise LinkError(f"cannot link {as_path(file)}: there is no such file")
    return os.path.abspath(file)


def _library(library: StrPath) -> list[str]:
    if not (name := as_path(library)):
        raise OperandError("the name of a library cannot be empty")
    if isinstance(library, str) and os.sep not in name:
        is_file_name = name.endswith((".a", ".so")) or ".so." in name
        if not ((is_file_name or name.endswith(".dylib")) and os.path.isfile(name)):
            return [f"-l:{name}" if is_file_name else f"-l{name}"]
    return _with_run_path(_existing(library))


def _with_run_path(file: str) -> list[str]:
    """Return the arguments for a file, so that the loader finds it if it is a shared library."""
    if not is_shared_library(file):
        return [file]
    folder = os.path.dirname(file)
    if ":" in folder:
        problem = f"the loader will not search {folder}, as a run path cannot hold a colon"
        errors.warn([Diagnostic("warning", problem)])
        return [file]
    return [file, "-Xlinker", "-rpath", "-Xlinker", folder]


def _flags(flags: Iterable[str]) -> list[str]:
    words = [as_path(flag) for flag in as_tuple(flags, "the flags")]
    if "-o" in words:
        raise OperandError("the flags cannot hold -o; the output is given as path")
    return words


def _is_for_macho(targets: list[Target], files: list[str]) -> bool:
    if targets:
        return parse_triple(targets[0].triple).object_format == "macho"
    return any(map(is_macho, files))


def _is_for_wasm(targets: list[Target]) -> bool:
    return bool(targets) and parse_triple(targets[0].triple).object_format == "wasm"


def _runtime_libraries(objects: list[bytes], has_others: bool) -> list[str]:
    symbols = [symbol for code in objects for symbol in _core.ListSymbols(content=code).run_here()]
    defined = {symbol.name for symbol in symbols if symbol.section is not None}
    needed = {runtime_library_of(symbol.name) for symbol in symbols if symbol.name not in defined}
    sonames = [f"-l:{soname}" for soname in sorted(filter(None, needed))]
    cautiously = ["-Wl,--as-needed", *sonames, "-Wl,--no-as-needed"] if sonames else []
    # Code that stands alone may be meant for a system that has no libraries.
    return [*cautiously, "-lm"] if needed or has_others else []


def _driver(driver: Driver | None, targets: list[Target]) -> list[str]:
    import shlex
    import shutil

    for other in targets[1:]:
        if not parse_triple(other.triple).fits(parse_triple(targets[0].triple)):
            raise LinkError(f"code for {targets[0].triple} cannot be linked with {other.triple}")
    if driver is None:
        is_foreign = targets and not parse_triple(targets[0].triple).fits(
            parse_triple(host_triple())
        )
        driver = shlex.split(os.environ.get("CC", ""))
        if not driver and (_is_for_wasm(targets) or not shutil.which("cc")):
            driver = [_BUILTIN]
        if is_foreign and driver[:1] != [_BUILTIN]:
            raise LinkError(
                f"to link for {targets[0].triple}, give its C compiler as driver=, "
                f"or else {_BUILTIN!r} for Linux and WebAssembly"
            )
        driver = driver or ["cc"]
    words = [driver] if isinstance(driver, str | os.PathLike) else as_tuple(driver, "the driver")
    command = [as_path(word) for word in words]
    if not command or not (command[0] == _BUILTIN or shutil.which(command[0])):
        raise LinkError(
            f"linking needs a C compiler, and {describe(' '.join(command[:1]))} was not found; "
            f"install gcc or clang, or name one or {_BUILTIN!r} with driver= or $CC"
        )
    return command


def _output_kind(product: Product, targets: list[Target], is_builtin: bool) -> list[str]:
    if is_builtin and _is_for_wasm(targets):  # Its modules stand alone, so any code will do.
        return ["-shared"] if product == "shared" else []
    is_pic = all(target.relocation == "pic" for target in targets)
    if product == "shared":
        if not is_pic or any(target.pie for target in targets):
            raise LinkError('a shared library needs a target with relocation="pic" and no pie')
        return ["-shared"]
    if targets and all(parse_triple(target.triple).system == "linux" for target in targets):
        return ["-pie" if is_pic else "-no-pie"]
    wants_pie = any(t.pie and parse_triple(t.triple).object_format == "elf" for t in targets)
    return ["-pie"] if wants_pie else []


def _run(command: list[str], folder: str, output: str) -> str:
    """Return what the driver has printed."""
    import subprocess

    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except OSError as error:
        raise LinkError(f"cannot run the C compiler {command[0]}: {error.strerror}") from None
    said = (done.stdout + done.stderr).decode(errors="replace").strip()
    said = said.replace(command[-1], output).replace(folder + os.sep, "")
    if done.returncode:
        raise LinkError(
            f"{command[0]} could not link {output}:\n{said[:4000]}{advice_on_runtime(said)}"
        )
    return said


def _install(draft: str, output: str) -> None:
    """Put the linked file in its place, after any that came with it, such as an import library."""
    import shutil

    folder, name = os.path.split(draft)
    for each in sorted(os.listdir(folder), key=name.__eq__):
        source, place = os.path.join(folder, each), os.path.join(os.path.dirname(output), each)
        if os.path.isdir(source):
            shutil.copytree(source, place, dirs_exist_ok=True)
            continue
        with replacing(place) as copy:
            with open(source, "rb") as linked, open(copy, "wb") as file:
                shutil.copyfileobj(linked, file)
            if copy != place:  # A device or a pipe is written to directly.
                shutil.copymode(source, copy)
