"""`llforge link`: joins modules, as `llvm-link` does."""

from __future__ import annotations

import argparse

from ..errors import LinkError
from .arguments import Parser
from .inputs import name_of, read_module
from .outputs import write_module
from .reports import blaming


def add_arguments(parser: Parser) -> None:
    """Describe the command's arguments."""
    parser.add_input("the modules", many=True)
    parser.add_ir_output()
    parser.add_argument(
        "--only-needed",
        action="store_true",
        help="of the later modules, take only what the earlier ones refer to",
    )


def execute(options: argparse.Namespace) -> None:
    """Link the later modules into the first."""
    first, *others = map(read_module, options.files)
    try:
        first.link(*others, only_needed=options.only_needed)
    except LinkError:
        # Nothing has changed. One by one is slower, but tells which file is at fault.
        for path, other in zip(options.files[1:], others, strict=True):
            with blaming(name_of(path)):
                first.link(other, only_needed=options.only_needed)
    write_module(first, options.output, options.form)
