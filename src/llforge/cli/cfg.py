"""`llforge cfg`: draws the control-flow graphs of functions."""

from __future__ import annotations

import argparse
import difflib
import os

from ..analysis import control_flow
from ..errors import Error
from ..ir import Function, Module
from .arguments import Parser
from .inputs import name_of, read_module
from .outputs import require_apart, write_binary, write_text
from .reports import blaming

_FORMATS = ("dot", "svg", "png", "pdf")


def add_arguments(parser: Parser) -> None:
    """Describe the command's arguments."""
    parser.add_input()
    parser.add_output()
    parser.add_argument(
        "-f",
        "--function",
        dest="functions",
        action="append",
        metavar="NAME",
        help="a function to draw; by default all that have a body",
    )
    parser.add_argument(
        "-T",
        "--format",
        choices=_FORMATS,
        help="by default the output's suffix, or else dot; pictures need Graphviz",
    )
    parser.add_argument("--no-instructions", action="store_true", help="show only block names")


def execute(options: argparse.Namespace) -> None:
    """Write one graph that holds all the chosen functions."""
    require_apart([options.output], [options.file])
    module = read_module(options.file)
    with blaming(name_of(options.file)):
        functions = _chosen(module, options.functions)
    graph = control_flow(functions, instructions=not options.no_instructions)
    match options.format or os.path.splitext(options.output)[1][1:].lower():
        case "svg":
            write_text(options.output, graph.to_svg())
        case "png" | "pdf" as kind:
            write_binary(options.output, graph.render(kind))
        case _:
            write_text(options.output, graph.to_dot())


def _chosen(module: Module, names: list[str] | None) -> list[Function]:
    defined = [function for function in module.functions if not function.is_declaration]
    if not defined:
        raise Error("no function has a body, so there is nothing to draw")
    return [*dict.fromkeys(_named(defined, name) for name in names)] if names else defined


def _named(defined: list[Function], name: str) -> Function:
    by_name = {function.name: function for function in defined}
    for spelling in (name, name.removeprefix("@")):
        if spelling in by_name:
            return by_name[spelling]
    # A mangled name holds the plain one.
    near = difflib.get_close_matches(name, by_name, n=1) or [n for n in by_name if name in n]
    hint = f"; did you mean {near[0]!r}?" if near else ""
    raise Error(f"no function {name!r} is defined{hint}")
