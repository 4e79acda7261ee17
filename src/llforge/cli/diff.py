"""`llforge diff`: shows how two modules differ, as `llvm-diff` does."""

from __future__ import annotations

import argparse

from ..check import diff
from .arguments import Parser, UsageError
from .inputs import name_of, read_module
from .outputs import write_text
from .reports import blaming, is_styled


def add_arguments(parser: Parser) -> None:
    """Describe the command's arguments."""
    parser.usage = "%(prog)s [OPTION ...] OLD NEW"
    parser.add_argument(
        "files", nargs="*", metavar="FILE", help="the two modules; - is standard input"
    )
    parser.add_argument(
        "-f",
        "--function",
        action="append",
        default=[],
        metavar="NAME",
        help="compare only this function; may be given several times",
    )
    parser.add_argument(
        "--name-only", action="store_true", help="list only the functions that differ"
    )


def execute(options: argparse.Namespace) -> int:
    """Show the differences, and return 1 if there are any."""
    if len(options.files) != 2:
        raise UsageError("name two files")
    old, new = modules = [*map(read_module, options.files)]
    picked = []
    for path, module in zip(options.files, modules, strict=True):
        with blaming(name_of(path)):
            picked.append([module.functions[name] for name in options.function])
    results = [*map(diff, *picked)] or [diff(old, new)]
    for found in results:
        if options.name_only:
            write_text("-", "".join(f"{name}\n" for name in found.functions))
        elif is_styled(1):
            found.show()
        else:
            write_text("-", str(found))
    return int(any(results))
