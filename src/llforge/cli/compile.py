"""`llforge compile`: makes machine code of modules, as clang does."""

from __future__ import annotations

import argparse
import os
import re
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial

from ..errors import CompileError, LinkError
from ..ir import Module
from ..link import link_executable, link_shared
from ..target import Target
from ..target.instrumented import HOW_TO_LINK
from ..target.target import target_of
from . import lto, machine, optimizing
from .arguments import Parser, UsageError
from .inputs import name_of, read_module
from .outputs import is_plain_file, require_apart, write_binary, write_text
from .reports import blaming, show_warning

_FOR_THE_LINKER = re.compile(r".*\.(o|obj|a|lib|rlib|dylib|tbd|so(\.[0-9]+)*)", re.DOTALL)
_HOW_TO_LINK = "--driver clang -fprofile-generate"
_DRIVER_FLAGS = {
    "-nostdlib": "link neither start-up code nor the C library",
    "-nostartfiles": "link no start-up code",
    "-rdynamic": "export a program's symbols to the libraries that it loads",
    "-static": "link no shared libraries",
}
_SUFFIXES = {"object": ".o", "assembly": ".s"}


def add_arguments(parser: Parser) -> None:
    """Describe the command's arguments."""
    parser.add_input("modules, and .o, .a and .so files to link with them", many=True)
    parser.add_output(None, "a.out, or with -c and -S each input's name with .o or .s")
    products = {
        "object": ("-c", "write an object file for each module"),
        "assembly": ("-S", "write assembly for each module"),
        "shared": ("--shared", "link a shared library"),
    }
    parser.add_one_of("product", products)
    optimizing.add_arguments(parser)
    lto.add_arguments(parser)
    machine.add_arguments(parser)
    models = {
        "pic": ("-fPIC -fpic", "make position-independent code, the default on Linux"),
        "static": ("-fno-pic", "make code for a fixed address"),
    }
    parser.add_one_of("relocation", models)
    parser.add_argument(
        "--exception-model",
        metavar="MODEL",
        help="how exceptions unwind; WebAssembly has none without wasm or wasm-exnref",
    )
    for flag, dest, metavar, text in (
        ("-l", "libraries", "NAME", "link with a library"),
        ("-L", "directories", "DIRECTORY", "look for libraries there"),
        ("-W", "linker_flags", "l,OPTIONS", "pass options to the linker, as -Wl,--gc-sections"),
    ):
        parser.add_argument(
            flag, dest=dest, action="append", default=[], metavar=metavar, help=text
        )
    parser.add_argument(
        "--driver",
        type=shlex.split,
        metavar="COMMAND",
        help="the C compiler that links, or builtin; by default $CC or cc, and builtin without "
        "them or for WebAssembly",
    )
    parser.add_argument(
        "--fuse-ld",
        metavar="LINKER",
        help="the linker, as -fuse-ld=lld, which is the built-in one unless --driver is given",
    )
    parser.add_argument("--sysroot", metavar="DIRECTORY", help="the root of the target's libraries")
    for flag, text in _DRIVER_FLAGS.items():
        parser.add_argument(
            flag, dest="driver_flags", action="append_const", const=flag, default=[], help=text
        )


def execute(options: argparse.Namespace) -> None:
    """Compile, and link unless `-c` or `-S` is given."""
    for flag in options.linker_flags:
        if not flag.startswith("l,"):
            raise UsageError(f"unrecognized arguments: -W{flag}")
    machine.set_llvm_options(options)
    if options.product in _SUFFIXES:
        linking = {"-l": "libraries", "-L": "directories", "-Wl": "linker_flags"}
        linking |= {"-fuse-ld": "fuse_ld", "--sysroot": "sysroot"}
        linking[", ".join(options.driver_flags)] = "driver_flags"
        _warn_of_unused(options, {**linking, "--driver": "driver"}, "nothing is linked")
        _compile_each(options)
    else:
        _link(options)


def _warn_of_unused(options: argparse.Namespace, flags: dict[str, str], reason: str) -> None:
    """Like clang, go on: build systems pass the same flags to every step."""
    if unused := [flag for flag, dest in flags.items() if getattr(options, dest)]:
        show_warning(f"{reason}, so there is no use for {', '.join(unused)}")


@contextmanager
def _naming_flags() -> Iterator[None]:
    """Have the advice in an error name our flag, and not the argument of `Target`."""
    try:
        yield
    except CompileError as error:
        message = re.sub(r'exception_model="([a-z-]+)"', r"--exception-model \1", error.message)
        if message == error.message:
            raise
        raise CompileError(message) from None


def _relocation(options: argparse.Namespace) -> str | None:
    return options.relocation or ("pic" if options.product == "shared" else None)


def _prepared(
    path: str, options: argparse.Namespace, optimizer: optimizing.Optimizer
) -> tuple[Module, Target]:
    """Return the optimised module, and its target."""
    module = read_module(path)
    level = int(optimizer.level) if optimizer.level in ("0", "1", "3") else 2
    settings = {"relocation": _relocation(options), "exception_model": options.exception_model}
    with blaming(name_of(path)):
        target = target_of(module, machine.apply(module, options, level=level, **settings))
        if not module.triple:  # Passes must see the layout that the code gets.
            module.data_layout = ""
        optimizer.run(module, target)
    return module, target


def _compile_each(options: argparse.Namespace) -> None:
    sources = _sources_by_output(options)
    require_apart(sources, options.files)
    optimizer = optimizing.Optimizer(options)
    # Nothing is written until all have compiled.
    results: dict[str, str | bytes] = {}
    for output, path in sources.items():
        module, target = _prepared(path, options, optimizer)
        emit = target.emit_object if options.product == "object" else target.emit_assembly
        with module, blaming(name_of(path)), _naming_flags():
            if options.lto:
                results[output] = lto.emit(module, target, options.lto, options.product != "object")
            else:
                results[output] = emit(module)
    for output, result in results.items():
        if isinstance(result, str):
            write_text(output, result)
        else:
            write_binary(output, result)


def _sources_by_output(options: argparse.Namespace) -> dict[str, str]:
    if options.output is not None:
        if len(options.files) > 1:
            raise UsageError("-c and -S write a file for each input, so -o takes only one input")
        return {options.output: options.files[0]}
    sources: dict[str, str] = {}
    for path in options.files:
        stem = os.path.splitext(os.path.basename(path))[0]
        output = "-" if path == "-" else stem + _SUFFIXES[options.product]
        if sources.setdefault(output, path) != path:
            raise UsageError(f"{sources[output]} and {path} would both be written to {output}")
    return sources


def _link(options: argparse.Namespace) -> None:
    output = "a.out" if options.output is None else options.output
    require_apart([output], options.files)
    optimizer = optimizing.Optimizer(options, default_level="2" if options.lto else None)
    linked = [path for path in options.files if _FOR_THE_LINKER.fullmatch(path)]
    linked = [path for path in linked if options.lto or not lto.is_bitcode(path)]
    sources = [path for path in options.files if path not in linked]
    prepared = [_prepared(path, options, optimizer) for path in sources]
    for module, its_target in prepared:
        module.target = its_target
    modules = [module for module, _ in prepared]
    flags = [f"-L{path}" for path in options.directories] + [f"-W{f}" for f in options.linker_flags]
    if options.profile_generate is not None:
        flags.append("-fprofile-generate")  # So clang adds its runtime.
    driver = _driver(options, flags)
    link = link_shared if options.product == "shared" else link_executable
    target = None if sources else _target_of_objects(options)
    as_objects: AbstractContextManager[list[str]] = nullcontext([])
    if options.lto:
        as_objects, modules = lto.as_objects(sources, prepared, options.lto), []
        target = prepared[0][1] if prepared else target
        # The levels for size have left their marks on the functions, and are 2 from here on.
        level = optimizer.level if optimizer.level in ("0", "1", "3") else "2"
        link = partial(link, lto=options.lto, optimize=level)
    with _file_for(output) as file, as_objects as objects:
        try:
            files = [*objects, *linked]
            link(modules, file, files, options.libraries, driver, target=target, flags=flags)
        except CompileError:
            # One by one tells which file is at fault.
            for path, (module, own) in zip(sources, prepared, strict=True):
                with blaming(name_of(path)), _naming_flags():
                    own.emit_object(module)
            raise
        except LinkError as error:
            message = str(error).replace(file, output).replace(HOW_TO_LINK, _HOW_TO_LINK)
            message = message.replace("driver=", "--driver")
            raise LinkError(message) from None


def _driver(options: argparse.Namespace, flags: list[str]) -> list[str] | str | None:
    """Return the driver, and add what the options have for it to `flags`."""
    flags += options.driver_flags
    if options.sysroot:
        flags.append(f"--sysroot={options.sysroot}")
    if options.fuse_ld in ("lld", "builtin") and options.driver is None:
        return "builtin"
    if options.fuse_ld:
        flags.append(f"-fuse-ld={options.fuse_ld}")
    driver: list[str] | None = options.driver
    return driver


def _target_of_objects(options: argparse.Namespace) -> Target | None:
    """Return what the flags say of a link that has no modules."""
    if options.lto:
        if any(step.kind != "level" for step in options.steps):
            show_warning("there is no module to compile, so there is no use for passes")
        return lto.target_of_files(options, _relocation(options))
    compiling = {
        "-O or passes": "steps",
        "--cpu": "cpu",
        "--features": "features",
        "-mllvm": "mllvm",
        "--exception-model": "exception_model",
    }
    _warn_of_unused(options, compiling, "there is no module to compile")
    if options.target or options.relocation:
        return Target(options.target, relocation=_relocation(options))
    return None


@contextmanager
def _file_for(output: str) -> Iterator[str]:
    """Give the path to link to. A library records it, so it is the output's own if that can be."""
    if is_plain_file(output):
        yield output
        return
    with tempfile.TemporaryDirectory(prefix="llforge-") as folder:
        yield (draft := os.path.join(folder, "a.out"))
        with open(draft, "rb") as file:
            write_binary(output, file.read())
