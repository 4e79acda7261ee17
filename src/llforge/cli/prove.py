"""`llforge prove`: shows that the functions of one module may replace those of another."""

from __future__ import annotations

import argparse
from collections.abc import Iterator

from ..check import Proof, prove
from ..data.types import spell_name
from ..errors import Error, OperandError, suggestion
from ..ir import Function, Module
from .arguments import Parser, UsageError
from .inputs import name_of, read_module
from .outputs import write_text
from .reports import error_in, styled

_STYLES = {"proved": "green", "refuted": "bold red", "unknown": "yellow"}
_SOME_UNKNOWN = 3


def add_arguments(parser: Parser) -> None:
    """Describe the command's arguments."""
    parser.add_input("the module before and the one after, or one with @src and @tgt", many=True)
    parser.usage = "%(prog)s [OPTION ...] BEFORE [AFTER]"
    parser.add_argument(
        "-f",
        "--function",
        dest="functions",
        action="append",
        metavar="NAME",
        help="a function to prove; by default all that BEFORE defines",
    )
    parser.add_argument(
        "--timeout",
        type=float,
        default=10,
        metavar="SECONDS",
        help="the most time for each function, by default 10",
    )


def execute(options: argparse.Namespace) -> int:
    """Print each verdict. Return 1 if one is refuted, or else 3 if one is unknown."""
    if len(options.files) > 2:
        raise UsageError("name two files, or one that defines @src and @tgt")
    if len(options.files) == 1 and options.functions:
        raise UsageError("--function needs two files")
    if not options.timeout > 0:
        raise UsageError("--timeout must be a positive number of seconds")
    verdicts = set()
    for before, after in list(_pairs(options.files, options.functions)):
        proof = _prove(before, after, options.timeout)
        verdicts.add(proof.verdict)
        verdict = styled(proof.verdict, _STYLES[proof.verdict], 1)
        reason = f": {proof.reason}" if proof.reason else ""
        write_text("-", f"@{spell_name(before.name)}: {verdict}{reason}\n")
    return 1 if "refuted" in verdicts else _SOME_UNKNOWN if "unknown" in verdicts else 0


def _prove(before: Function, after: Function | None, timeout: float) -> Proof:
    if after is None:
        return Proof("unknown", "the second module does not define it")
    try:
        return prove(before, after, timeout)
    except OperandError as error:  # A pass may change the signature of an internal function.
        return Proof("unknown", str(error))


def _pairs(paths: list[str], names: list[str] | None) -> Iterator[tuple[Function, Function | None]]:
    first, *others = (_definitions(read_module(path)) for path in paths)
    if not others:
        if not {"src", "tgt"} <= first.keys():
            raise error_in(name_of(paths[0]), "one file must define @src and @tgt; or name two")
        yield first["src"], first["tgt"]
        return
    if not (names or first.keys() & others[0].keys()):
        raise Error(f"{name_of(paths[0])} and {name_of(paths[1])} define no function of one name")
    for name in dict.fromkeys(names or first):
        name = name if name in first else name.removeprefix("@")
        if name not in first:
            message = f"no function {name!r} is defined{suggestion(name, map(str, first))}"
            raise error_in(name_of(paths[0]), message)
        yield first[name], others[0].get(name)


def _definitions(module: Module) -> dict[str, Function]:
    """Return the functions with bodies by name. Those without one go by their place."""
    unnamed = (str(number) for number in range(len(module.functions)))
    return {f.name or f"#{next(unnamed)}": f for f in module.functions if not f.is_declaration}
