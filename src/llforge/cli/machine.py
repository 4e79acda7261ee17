"""The flags that choose a target, and what they do to a module."""

from __future__ import annotations

import argparse
from typing import Any

from ..data import StringAttribute
from ..errors import CompileError
from ..ir import Function, Module, set_llvm_option
from ..target import Target
from ..target.layout import layout_conflict
from .arguments import Parser
from .reports import show_warning


def add_arguments(parser: Parser) -> None:
    """Add `--target`, `--cpu`, `--features` and `-mllvm`."""
    parser.add_argument(
        "--target",
        "--mtriple",
        metavar="TRIPLE",
        help="the target, in place of the module's own; `llforge targets` lists them",
    )
    parser.add_argument(
        "--cpu", "--mcpu", "--march", default="", help="the CPU; native is this machine's"
    )
    parser.add_argument(
        "--features",
        "--mattr",
        action="append",
        default=[],
        metavar="+A,-B",
        help="features to turn on or off",
    )
    parser.add_argument(
        "--mllvm",
        action="append",
        default=[],
        metavar="OPTION[=VALUE]",
        help="set one of LLVM's own options",
    )


def set_llvm_options(options: argparse.Namespace) -> None:
    """Act on `-mllvm`."""
    for option in options.mllvm:
        name, has_value, value = option.partition("=")
        set_llvm_option(name, value if has_value else True)


def make_target(triple: str, cpu: str = "", **settings: Any) -> Target:
    """Return a target, for which the CPU may be `native`."""
    if cpu == "help":
        raise CompileError(f"`llforge targets {Target(triple).triple} --cpus` lists the CPUs")
    if cpu != "native":
        return Target(triple, cpu, **settings)
    triple = Target(triple).triple
    if triple.partition("-")[0] != Target().triple.partition("-")[0]:
        raise CompileError(f"the native CPU cannot run code for {triple}")
    return Target.host(triple=triple, **settings)


def apply(module: Module, options: argparse.Namespace, **settings: Any) -> Target:
    """Return the target that the flags and the module ask for, and make the module fit it."""
    if options.target:
        _change_triple(module, Target(options.target).triple)
    features = ",".join(options.features)
    # LLVM insists on the ABI that a module records, which needs the floats that it is named for.
    flag = module.flags.get("target-abi")
    abi = flag.value if flag and isinstance(flag.value, str) else ""
    floats = abi[-1] if abi.endswith(("32d", "32f", "64d", "64f")) else ""
    target = make_target(
        module.triple, options.cpu, features=f"{floats},{features}", abi=abi, **settings
    )
    if options.cpu or features:
        for function in module.functions:
            if not function.is_declaration:
                _mark(function, target, options.cpu)
    return target


def _change_triple(module: Module, triple: str) -> None:
    old = module.triple
    if old and _without_vendor(old) != _without_vendor(triple):
        show_warning(f"{module.name}: overriding the module's target {old} with {triple}")
    elif not old and (conflict := layout_conflict(module, Target(triple).layout)):
        show_warning(f"{module.name}: overriding the module's data layout: {conflict}")
    if old and old.partition("-")[0] != triple.partition("-")[0]:
        module.flags.pop("target-abi", None)
        for function in module.functions:
            for key in ("target-cpu", "target-features", "tune-cpu"):
                function.attributes.discard(key)
    module.target = triple


def _without_vendor(triple: str) -> list[str]:
    architecture, *rest = triple.split("-")
    return [architecture, *(rest if rest[:1] == ["linux"] else rest[1:])]


def _mark(function: Function, target: Target, cpu: str) -> None:
    """clang names a CPU on each function, and that would win over the flags."""
    attributes = function.attributes
    if cpu:
        attributes.discard("tune-cpu")
        attributes.add(StringAttribute("target-cpu", target.cpu))
    own = str(attributes.get("target-features", ""))
    chosen = tuple(target.features)[len(target._default_features) :]
    if features := ",".join(filter(None, [own, *chosen])):
        attributes.add(StringAttribute("target-features", features))
