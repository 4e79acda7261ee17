"""`llforge targets`: lists what `--target`, `--cpu` and `--features` take."""

from __future__ import annotations

import argparse
import json
import textwrap
from collections.abc import Mapping, Sequence

from ..target import Target
from .arguments import Parser
from .machine import make_target
from .outputs import write_text

_WIDTH = 100


def add_arguments(parser: Parser) -> None:
    """Describe the command's arguments."""
    parser.add_argument(
        "triple", nargs="?", metavar="TRIPLE", help="a target to describe; native is this machine"
    )
    parser.add_argument("--cpu", "--mcpu", default="", help="describe the target with this CPU")
    lists = {
        "cpus": ("--cpus", "list only the target's CPUs, one on each line"),
        "features": ("--features", "list only its features"),
    }
    parser.add_one_of("only", lists)
    parser.add_argument("--json", action="store_true", help="write JSON")


def execute(options: argparse.Namespace) -> None:
    """List the architectures, or describe one target."""
    facts: Mapping[str, str | Sequence[str]]
    if options.triple == "native":
        facts = _facts_of(make_target("", options.cpu or "native"))
    elif options.triple or options.cpu or options.only:
        facts = _facts_of(make_target(options.triple or "", options.cpu))
    else:
        facts = Target.architectures()
    if options.json:
        lines = [json.dumps(facts[options.only] if options.only else facts, indent=2)]
    else:
        lines = list(facts[options.only]) if options.only else _in_two_columns(facts)
    write_text("-", "".join(f"{line}\n" for line in lines))


def _facts_of(target: Target) -> dict[str, str | Sequence[str]]:
    return {
        "triple": target.triple,
        "layout": str(target.layout),
        "cpu": target.cpu,
        "abi": target.abi,
        "enabled": sorted(target.enabled_features),
        "cpus": target.known_cpus,
        "features": target.known_features,
    }


def _in_two_columns(facts: Mapping[str, str | Sequence[str]]) -> list[str]:
    margin = max(map(len, facts)) + 2
    return [
        textwrap.fill(
            value if isinstance(value, str) else " ".join(value),
            _WIDTH,
            initial_indent=name.ljust(margin),
            subsequent_indent=" " * margin,
            break_long_words=False,
            break_on_hyphens=False,
        )
        for name, value in facts.items()
        if value
    ]
