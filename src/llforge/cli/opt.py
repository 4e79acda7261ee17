"""`llforge opt`: runs passes on a module, as LLVM's `opt` does."""

from __future__ import annotations

import argparse

from . import machine, optimizing
from .arguments import Parser
from .inputs import name_of, read_module
from .outputs import write_module
from .reports import blaming


def add_arguments(parser: Parser) -> None:
    """Describe the command's arguments."""
    parser.add_input()
    parser.add_ir_output()
    parser.add_argument("--disable-output", action="store_true", help="write no IR")
    optimizing.add_arguments(parser)
    machine.add_arguments(parser)


def execute(options: argparse.Namespace) -> None:
    """Read, optimise and write."""
    machine.set_llvm_options(options)
    optimizer = optimizing.Optimizer(options)
    module = read_module(options.file)
    with blaming(name_of(options.file)):
        names_cpu = options.cpu or options.features
        target = machine.apply(module, options) if names_cpu or options.target else None
        # A triple alone means LLVM's generic CPU, as it does to `opt`.
        optimizer.run(module, target if names_cpu else None)
    if not options.disable_output:
        write_module(module, options.output, options.form)
