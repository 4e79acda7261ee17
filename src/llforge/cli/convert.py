"""`llforge convert`: does the work of `llvm-as` and `llvm-dis`, and the same for JSON."""

from __future__ import annotations

import argparse

from .arguments import Parser
from .inputs import read_module
from .outputs import write_module


def add_arguments(parser: Parser) -> None:
    """Describe the command's arguments."""
    parser.add_input()
    parser.add_ir_output()


def execute(options: argparse.Namespace) -> None:
    """Read one form and write another."""
    write_module(read_module(options.file), options.output, options.form)
