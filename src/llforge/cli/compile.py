"""`llforge compile`: makes machine code of modules, as clang does."""

from __future__ import annotations

import argparse
import os
import re
import shlex
import tempfile

from ..errors import CompileError, LinkError
from ..ir import Module
from ..target import Target, link_executable, link_shared
from . import machine, optimizing
from .arguments import Parser, UsageError
from .inputs import name_of, read_module
from .outputs import require_apart, write_binary, write_text
from .reports import blaming

_FOR_THE_LINKER = re.compile(r".*\.(o|obj|a|so(\.[0-9]+)*)", re.DOTALL)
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
    machine.add_arguments(parser)
    models = {
        "pic": ("-fPIC -fpic", "make position-independent code, the default on Linux"),
        "static": ("-fno-pic", "make code for a fixed address"),
    }
    parser.add_one_of("relocation", models)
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
        help="the C compiler that links, by default $CC or cc; another target needs its own",
    )


def execute(options: argparse.Namespace) -> None:
    """Compile, and link unless `-c` or `-S` is given."""
    for flag in options.linker_flags:
        if not flag.startswith("l,"):
            raise UsageError(f"unrecognized arguments: -W{flag}")
    machine.set_llvm_options(options)
    if options.product in _SUFFIXES:
        _compile_each(options)
    else:
        _link(options)


def _prepared(
    path: str, options: argparse.Namespace, optimizer: optimizing.Optimizer
) -> tuple[Module, Target]:
    """Return the optimised module, and its target."""
    module = read_module(path)
    level = int(optimizer.level) if optimizer.level in ("0", "1", "3") else 2
    relocation = options.relocation or ("pic" if options.product == "shared" else None)
    with blaming(name_of(path)):
        target = machine.apply(module, options, level=level, relocation=relocation)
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
        with module, blaming(name_of(path)):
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
    optimizer = optimizing.Optimizer(options)
    linked = [path for path in options.files if _FOR_THE_LINKER.fullmatch(path)]
    sources = [path for path in options.files if not _FOR_THE_LINKER.fullmatch(path)]
    prepared = [_prepared(path, options, optimizer) for path in sources]
    for module, target in prepared:
        module.target = target
    modules = [module for module, _ in prepared]
    flags = [f"-L{path}" for path in options.directories] + [f"-W{f}" for f in options.linker_flags]
    link = link_shared if options.product == "shared" else link_executable
    # A linker seeks in its output, and so cannot write to a pipe.
    with tempfile.TemporaryDirectory(prefix="llforge-") as folder:
        draft = os.path.join(folder, "linked")
        try:
            link(modules, draft, linked, options.libraries, options.driver, flags=flags)
        except CompileError:
            # One by one tells which file is at fault.
            for path, (module, target) in zip(sources, prepared, strict=True):
                with blaming(name_of(path)):
                    target.emit_object(module)
            raise
        except LinkError as error:
            message = error.message.replace(draft, output).replace("driver=", "--driver")
            raise LinkError(message) from None
        with open(draft, "rb") as file:
            write_binary(output, file.read(), executable=True)
