"""clang's flags for link-time optimisation."""

from __future__ import annotations

import argparse
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ..errors import LinkError
from ..ir import Module
from ..ir.containers import BITCODE
from ..ir.files import write_file
from ..ir.summaries import bitcode_with_summary
from ..target import Target
from . import machine
from .arguments import Parser
from .inputs import name_of, read_bytes
from .reports import blaming


def add_arguments(parser: Parser) -> None:
    """Add the flags for `lto`, of which the last counts."""
    for flags, mode, text in (
        (["-flto", "-flto=full"], "full", "optimise the whole program as one; -c writes bitcode"),
        (["-flto=thin"], "thin", "the same with ThinLTO, on all cores"),
        (["-fno-lto"], None, "compile each module alone, which is the default"),
    ):
        parser.add_argument(*flags, dest="lto", action="store_const", const=mode, help=text)


def emit(module: Module, target: Target, mode: str, as_text: bool = False) -> str | bytes:
    """Return what `-c` or `-S` makes of a module for LTO."""
    if not module.triple:
        module.triple, module.data_layout = target.triple, str(target.layout)
    return str(module) if as_text else bitcode_with_summary(module, is_thin=mode == "thin")


def is_bitcode(path: str) -> bool:
    """Whether this file, which has the name of an object, is a module."""
    return os.path.isfile(path) and os.access(path, os.R_OK) and read_bytes(path, 4) in BITCODE


def target_of_files(options: argparse.Namespace, relocation: str | None) -> Target | None:
    """Return the target that the flags ask for, if they say anything of it."""
    features, model = ",".join(options.features), options.exception_model
    if not (options.target or options.cpu or features or model or relocation == "static"):
        return None
    settings = {"features": features, "relocation": relocation, "exception_model": model}
    return machine.make_target(options.target or "", options.cpu, **settings)


@contextmanager
def as_objects(
    paths: Sequence[str], prepared: Sequence[tuple[Module, Target]], mode: str
) -> Iterator[list[str]]:
    """Give files such as `-c` writes, so that the link does not run the first passes again."""
    with tempfile.TemporaryDirectory(prefix="llforge-") as folder:
        files = [os.path.join(folder, f"{index}.o") for index in range(len(paths))]
        for path, file, (module, target) in zip(paths, files, prepared, strict=True):
            with blaming(name_of(path)):
                content = emit(module, target, mode)
            assert isinstance(content, bytes)
            write_file(file, content)
        try:
            yield files
        except LinkError as error:
            message = str(error)
            for path, file in zip(paths, files, strict=True):
                message = message.replace(file, name_of(path))
            raise LinkError(message) from None
