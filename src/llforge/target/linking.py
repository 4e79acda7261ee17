"""Executables and shared libraries, linked by the system's C compiler."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from .. import _core, errors
from ..data.arguments import as_tuple
from ..errors import FileError, LinkError, OperandError, describe
from ..ir import Module
from ..ir.files import StrPath, as_path, replacing, write_file
from ..ir.triples import host_triple, parse_triple
from .parts import on_all_cores
from .runtime_libraries import runtime_library_of
from .target import Target, target_of

__all__ = ["link_executable", "link_shared"]

Driver: TypeAlias = StrPath | Sequence[StrPath]


def link_executable(
    modules: Module | Iterable[Module],
    path: StrPath,
    objects: Iterable[StrPath] = (),
    libraries: Iterable[StrPath] = (),
    driver: Driver | None = None,
    *,
    target: Target | str | None = None,
    flags: Iterable[str] = (),
) -> None:
    """Compile `modules` and link them into a program. If that fails, `path` stays as it was.

    `objects` are object files and archives. Each of `libraries` is a name such as `"z"`, or a
    path. `driver` is a C compiler, alone or in a list with its arguments; it defaults to `$CC` or
    `cc`, and gets `flags` last. `target` defaults to each module's own.
    """
    _link("executable", modules, path, objects, libraries, driver, target, flags)


def link_shared(
    modules: Module | Iterable[Module],
    path: StrPath,
    objects: Iterable[StrPath] = (),
    libraries: Iterable[StrPath] = (),
    driver: Driver | None = None,
    *,
    target: Target | str | None = None,
    flags: Iterable[str] = (),
) -> None:
    """Do as `link_executable` does, but make a shared library."""
    _link("shared", modules, path, objects, libraries, driver, target, flags)


def _link(
    product: str,
    modules: Module | Iterable[Module],
    path: StrPath,
    objects: Iterable[StrPath],
    libraries: Iterable[StrPath],
    driver: Driver | None,
    target: Target | str | None,
    flags: Iterable[str],
) -> None:
    import tempfile  # Slow to import.

    if os.path.isdir(as_path(path)) or not os.path.isdir(os.path.dirname(os.path.abspath(path))):
        raise FileError(f"cannot write {as_path(path)}: it is a directory, or lies in none")
    given = (modules,) if isinstance(modules, Module) else as_tuple(modules, "the modules")
    targets = [target_of(module, target) for module in given]
    inputs = [_existing(file) for file in as_tuple(objects, "the objects")]
    if not given and not inputs:
        raise OperandError("there is nothing to link")
    inputs += [word for each in as_tuple(libraries, "the libraries") for word in _library(each)]
    extra = [as_path(flag) for flag in as_tuple(flags, "the flags")]
    command = [*_driver(driver, targets), *_output_kind(product, targets)]

    jobs = [(each, each._bitcode_of(module)) for each, module in zip(targets, given, strict=True)]
    compiled = on_all_cores(lambda job: job[0]._compile(job[1], product), jobs)
    errors.warn(row for _, warnings in compiled for row in warnings)
    if all(parse_triple(each.triple).system == "linux" for each in targets):
        inputs += _runtime_libraries([code for code, _ in compiled], has_others=bool(inputs))

    with tempfile.TemporaryDirectory(prefix="llforge-") as folder, replacing(path) as draft:
        for index, (code, _) in enumerate(compiled):
            command.append(os.path.join(folder, f"module{index}.o"))
            write_file(command[-1], code)
        _run([*command, *inputs, *extra, "-o", draft], folder, as_path(path))


def _existing(file: StrPath) -> str:
    """Return an absolute path, which no driver takes for an option."""
    if not os.path.isfile(as_path(file)):
        raise LinkError(f"cannot link {as_path(file)}: there is no such file")
    return os.path.abspath(file)


def _library(library: StrPath) -> list[str]:
    name = as_path(library)
    if isinstance(library, str) and os.sep not in name:
        is_file_name = name.endswith((".a", ".so")) or ".so." in name
        if not (is_file_name and os.path.isfile(name)):
            return [f"-l:{name}" if is_file_name else f"-l{name}"]
    file = _existing(library)
    run_path = ["-Xlinker", "-rpath", "-Xlinker", os.path.dirname(file)]
    return [file] if file.endswith(".a") else [file, *run_path]


def _runtime_libraries(objects: list[bytes], has_others: bool) -> list[str]:
    symbols = [symbol for code in objects for symbol in _core.object_symbols(code)]
    defined = {name for name, _, _, section, _, _ in symbols if section is not None}
    needed = {runtime_library_of(name) for name, *_ in symbols if name not in defined}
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
        if is_foreign:
            raise LinkError(f"to link for {targets[0].triple}, give its C compiler as driver=")
        driver = shlex.split(os.environ.get("CC", "")) or ["cc"]
    words = [driver] if isinstance(driver, str | os.PathLike) else as_tuple(driver, "the driver")
    command = [as_path(word) for word in words]
    if not command or not shutil.which(command[0]):
        raise LinkError(
            f"linking needs a C compiler, and {describe(' '.join(command[:1]))} was not found; "
            "install gcc or clang, or name one with driver= or $CC"
        )
    return command


def _output_kind(product: str, targets: list[Target]) -> list[str]:
    is_pic = all(target.relocation == "pic" for target in targets)
    if product == "shared":
        if not is_pic or any(target.pie for target in targets):
            raise LinkError('a shared library needs a target with relocation="pic" and no pie')
        return ["-shared"]
    if targets and all(parse_triple(target.triple).system == "linux" for target in targets):
        return ["-pie" if is_pic else "-no-pie"]
    return []


def _run(command: list[str], folder: str, output: str) -> None:
    import subprocess

    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except OSError as error:
        raise LinkError(f"cannot run the C compiler {command[0]}: {error.strerror}") from None
    said = (done.stdout + done.stderr).decode(errors="replace").replace(folder + os.sep, "").strip()
    if done.returncode:
        raise LinkError(f"{command[0]} could not link {output}:\n{said[:4000]}")
    if said:
        errors.warn([("warning", said)])
