"""The flags that ask for passes, and running those."""

from __future__ import annotations

import argparse
import re
from typing import Any, NamedTuple

from msgspec.structs import asdict

from ..ir import Module
from ..passes import OptimizeResult, optimize
from ..passes.pipeline import SIZE_ATTRIBUTES
from ..passes.running import mark
from ..passes.standard import LTO, Default, as_level
from ..target import Target
from . import profiling
from .arguments import Parser, seconds
from .python_passes import PythonPasses
from .reports import show, show_warning


class Step(NamedTuple):
    """One flag's part of the work: a `"level"`, `"passes"` as text, or a `"python"` file."""

    kind: str
    value: str


def add_arguments(parser: Parser) -> None:
    """Add the flags for `steps`, which run in the order given, and for reports on them."""
    step: dict[str, Any] = {"dest": "steps", "action": "append", "default": []}
    parser.add_argument(
        "-O", **step, type=_level, metavar="{0,1,2,3,s,z}", help="run a standard pipeline, as -O2"
    )
    parser.add_argument(
        "--passes",
        **step,
        type=lambda text: Step("passes", text),
        metavar="PIPELINE",
        help="run passes, written as for LLVM's opt",
    )
    parser.add_argument(
        "--python-pass",
        **step,
        type=lambda text: Step("python", text),
        metavar="FILE[:NAME]",
        help="run the passes that a Python file defines, or one of them",
    )
    profiling.add_arguments(parser)
    parser.add_argument(
        "--remarks",
        nargs="?",
        const=True,
        type=_pattern,
        metavar="REGEX",
        help="show what passes did and missed: all, or those whose names match",
    )
    parser.add_argument("--time-passes", action="store_true", help="show the time of each pass")
    parser.add_argument("--print-changed", action="store_true", help="show each change as a diff")
    parser.add_argument(
        "--timeout", type=seconds, metavar="SECONDS", help="give up on passes that take longer"
    )


class Optimizer:
    """The passes that the flags ask for, ready to run on any number of modules."""

    def __init__(self, options: argparse.Namespace, default_level: str | None = None) -> None:
        if default_level and all(step.kind != "level" for step in options.steps):
            options.steps = [*options.steps, Step("level", default_level)]
        self._lto: str | None = getattr(options, "lto", None)
        levels = [step for step in options.steps if step.kind == "level"]
        self.level: str | None = levels[-1].value if levels else None
        # As with clang, the last -O counts.
        self._steps = [s for s in options.steps if s.kind != "level" or s is levels[-1]]
        self._profiling = profiling.standard_pipeline(self.level, options)
        self._profile_directory = options.profile_generate
        if self._profiling and not levels:
            self._steps.insert(0, Step("level", "0"))
        self._files = {s: PythonPasses(s.value) for s in self._steps if s.kind == "python"}
        self._timeout = options.timeout
        self._reports = {
            "remarks": options.remarks,
            "timings": options.time_passes,
            "changes": options.print_changed,
        }
        if any(self._reports.values()) and not self._steps:
            show_warning("no pass runs, so there is nothing to report; add -O2 or --passes")

    def run(self, module: Module, target: Target | None) -> None:
        """Run each step and show its reports."""
        for step in self._steps:
            result = self._run_step(step, module, target)
            show(*(change.diff for change in result.changes), *result.remarks, *result.timings)
            if result.skipped and step.kind == "level" and step.value != "0":
                _warn_if_all_skipped(module, result)

    def _run_step(self, step: Step, module: Module, target: Target | None) -> OptimizeResult:
        settings: dict[str, Any] = {"target": target, **self._reports}
        if step.kind == "python":
            with self._files[step].running() as passes:
                return optimize(module, passes, **settings)
        # LLVM's own passes run in a worker, where a crash is only an error.
        settings |= {"isolate": True, "timeout": self._timeout}
        if step.kind == "level" and (self._lto or self._profiling):
            standard = self._profiling or Default(as_level(step.value))
            before_link = LTO(**asdict(standard), thin=self._lto == "thin", pre_link=True)
            mark(module.functions, SIZE_ATTRIBUTES.get(standard.level, ()))
            result = optimize(module, before_link if self._lto else standard, **settings)
            if self._profile_directory:
                profiling.set_directory(module, self._profile_directory)
            return result
        if step.kind == "level":
            settings["level"] = step.value
            return optimize(module, **settings)
        return optimize(module, step.value.strip() or "no-op-module", **settings)


def _warn_if_all_skipped(module: Module, result: OptimizeResult) -> None:
    if len(result.skipped) >= sum(not function.is_declaration for function in module.functions):
        show_warning(
            f"{module.name}: every function is marked optnone, and so stays as it is; "
            "give clang -O1, or -Xclang -disable-O0-optnone"
        )


def _level(text: str) -> Step:
    if text not in ("0", "1", "2", "3", "s", "z"):
        raise argparse.ArgumentTypeError(f"the level is 0, 1, 2, 3, s or z, not {text!r}")
    return Step("level", text)


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is not a regular expression: {error}") from None
