"""`llforge extract`: takes functions and variables out of a module, as `llvm-extract` does."""

from __future__ import annotations

import argparse
import re
from collections.abc import Iterator
from itertools import count

from ..errors import Error
from ..ir import GlobalValue, Module, NamedView
from ..transform import extract
from .arguments import Parser, UsageError
from .inputs import name_of, read_module
from .outputs import write_module
from .reports import blaming

_KINDS = {"func": "function", "glob": "variable", "alias": "alias"}


def add_arguments(parser: Parser) -> None:
    """Describe the command's arguments."""
    parser.add_input()
    parser.add_ir_output()
    for flag, kind in _KINDS.items():
        parser.add_argument(
            f"--{flag}", action="append", default=[], metavar="NAME", help=f"take this {kind}"
        )
        parser.add_argument(
            f"--r{flag}",
            action="append",
            default=[],
            type=_pattern,
            metavar="REGEX",
            help=f"take each {kind} in whose name this is found",
        )
    parser.add_argument("--recursive", action="store_true", help="also take all that they reach")
    parser.add_argument(
        "--keep-const-init", action="store_true", help="also take the values of constants"
    )
    parser.add_argument("--delete", action="store_true", help="take all but those instead")


def execute(options: argparse.Namespace) -> None:
    """Write a module that defines what was asked for, and declares what that needs."""
    if not any(getattr(options, flag) or getattr(options, f"r{flag}") for flag in _KINDS):
        raise UsageError("name what to take, as with --func NAME")
    module = read_module(options.file)
    with blaming(name_of(options.file)):
        names = list(_chosen(module, options))
        if options.delete:
            result = _without(module, names, options.recursive)
        elif options.keep_const_init and not options.recursive:
            result = _with_constants(module, names)
        else:
            result = extract(module, names, options.recursive)
    write_module(result, options.output, options.form)


def _without(module: Module, names: list[str], recursive: bool) -> Module:
    _name_all(module)
    gone = set(_defined(extract(module, names, recursive=True)) if recursive else names)
    return extract(module, [name for name in _defined(module) if name not in gone])


def _with_constants(module: Module, names: list[str]) -> Module:
    _name_all(module)
    constants = {each.name for each in module.globals if each.is_constant} & {*_defined(module)}
    while True:
        result = extract(module, names)
        missing = [each.name for each in result.globals if each.is_declaration]
        if constants.isdisjoint(missing):
            return result
        names = [*names, *filter(constants.__contains__, missing)]


def _name_all(module: Module) -> None:
    """Only what has a name can be asked for."""
    free = (name for number in count() if not module.get(name := f"anon.{number}"))
    for symbol in _symbols(module):
        if not symbol.name:
            symbol.name = next(free)


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is not a regular expression: {error}") from None


def _chosen(module: Module, options: argparse.Namespace) -> Iterator[str]:
    views: list[NamedView[GlobalValue]] = [module.functions, module.globals, module.aliases]
    for (flag, kind), view in zip(_KINDS.items(), views, strict=True):
        yield from (view[name].name for name in getattr(options, flag))
        for pattern in getattr(options, f"r{flag}"):
            found = [each.name for each in view if each.name and pattern.search(each.name)]
            if not found:
                raise Error(f"no {kind} has a name that matches {pattern.pattern!r}")
            yield from found


def _symbols(module: Module) -> list[GlobalValue]:
    return [*module.functions, *module.globals, *module.aliases, *module.ifuncs]


def _defined(module: Module) -> list[str]:
    return [each.name for each in _symbols(module) if not each.is_declaration]
