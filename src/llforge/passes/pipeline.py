"""`Pipeline` and `optimize`, which make a plan and run it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from .. import _core
from ..errors import OperandError, describe
from ..ir import Function, Module
from ..target import LibraryInfo, Target
from .plan import make_plan, schedule, with_library
from .registry import MODULE
from .results import OptimizeResult
from .running import run, run_isolated
from .spec import Pass, PassLike, flatten, nodes_of
from .standard import Level, as_level
from .tree import arrange, render, walk

__all__ = ["Pipeline", "optimize"]

SIZE_ATTRIBUTES: dict[Level, tuple[str, ...]] = {"s": ("optsize",), "z": ("optsize", "minsize")}


class Pipeline:
    """Passes with a target, checked once and run any number of times. `str` gives the text.

    Passes of all scopes mix, and get the adaptors that they need. Without a `target`, each module's
    own is used; `library_info` takes the place of the target's.
    """

    __slots__ = ("_library_info", "_passes", "_target")

    def __init__(
        self,
        *passes: PassLike | Pipeline,
        target: Target | str | None = None,
        library_info: LibraryInfo | None = None,
    ) -> None:
        self._passes, self._target, self._library_info = _gather(passes, target, library_info)
        schedule(self._passes, self._machine(), on_function=False)

    @property
    def passes(self) -> tuple[Pass | str, ...]:
        """The passes, in order."""
        return self._passes

    @property
    def target(self) -> Target | str | None:
        """The target that it was given."""
        return self._target

    @property
    def library_info(self) -> LibraryInfo | None:
        """The library info that it was given."""
        return self._library_info

    def run(
        self,
        ir: Module | Function,
        /,
        *,
        remarks: bool | str | re.Pattern[str] | None = None,
        timings: bool = False,
        changes: bool = False,
        isolate: bool = False,
        timeout: float | None = None,
    ) -> OptimizeResult:
        """Run the passes on a module or on one function, as `optimize` does."""
        reports: dict[str, Any] = {"remarks": remarks, "timings": timings, "changes": changes}
        return optimize(ir, self, **reports, isolate=isolate, timeout=timeout)

    def expand(self) -> str:
        """Return the text with the standard pipelines spelt out, pass by pass."""
        settings = self._machine()._settings
        return ",".join(
            render([node])
            if any(each.python or each.name.startswith("llforge-") for each in walk([node]))
            else _core.expand_pipeline(render([node]), settings)
            for node in arrange(map(nodes_of, self._passes), MODULE)
        )

    def _machine(self) -> Target:
        return with_library(_as_target(self._target or ""), self._library_info)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._passes, self._target, self._library_info)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pipeline) and self.__reduce__() == other.__reduce__()

    def __hash__(self) -> int:
        return hash(self.__reduce__())

    def __str__(self) -> str:
        return render(arrange(map(nodes_of, self._passes), MODULE))

    def __repr__(self) -> str:
        return f"<Pipeline {self}>"


def _restore(
    passes: PassLike, target: Target | str | None, library_info: LibraryInfo | None
) -> Pipeline:
    return Pipeline(passes, target=target, library_info=library_info)


def optimize(
    ir: Module | Function,
    /,
    *passes: PassLike | Pipeline,
    level: Level = 2,
    target: Target | str | None = None,
    library_info: LibraryInfo | None = None,
    remarks: bool | str | re.Pattern[str] | None = None,
    timings: bool = False,
    changes: bool = False,
    isolate: bool = False,
    timeout: float | None = None,
) -> OptimizeResult:
    """Run `passes` on a module or on one function, or else the standard pipeline of `level`.

    Each pass is a spec, a Python pass, a `Pipeline`, text as for `opt -passes`, or a list of these.
    The IR is verified first. `target` defaults to the module's own; a module without a layout
    is given the target's, and one without a triple too, unless its layout contradicts that.

    `remarks` is True or a regular expression for the names of passes; it, `timings` and `changes`
    fill those parts of the result. With `isolate`, a worker process does the work and is given up
    after `timeout` seconds: the module is then unchanged on any failure, and on success all handles
    into it go stale.

    Raises `VerifyError` for invalid IR, `OperandError` for a pass or argument that is wrong, and
    `CompileError` if LLVM fails.

    Examples:
        >>> m = ll.parse("define i32 @f() { %sum = add i32 3, 4  ret i32 %sum }")
        >>> result = ll.optimize(m, "instcombine")
        >>> [str(inst).strip() for inst in m.functions["f"].instructions]
        ['ret i32 7']
    """
    if not isinstance(ir, Module | Function):
        raise OperandError(f"expected a Module or a Function, not {describe(ir)}")
    level = as_level(level)
    listed, target, library_info = _gather(passes or (f"default<O{level}>",), target, library_info)
    plan = make_plan(
        ir,
        listed,
        target,
        library_info,
        () if passes else SIZE_ATTRIBUTES.get(level, ()),
        remarks=remarks,
        timings=bool(timings),
        changes=bool(changes),
    )
    if timeout is not None and not isolate:
        raise OperandError("a timeout needs isolate=True")
    return run_isolated(plan, ir, timeout) if isolate else run(plan, ir)


def _gather(
    passes: Iterable[PassLike | Pipeline],
    target: Target | str | None,
    library_info: LibraryInfo | None,
) -> tuple[tuple[Pass | str, ...], Target | str | None, LibraryInfo | None]:
    """Return the passes in one list, with the settings that they and their pipelines agree on."""
    if not isinstance(target, Target | str | None):
        raise OperandError(f"expected a Target or a triple, not {describe(target)}")
    if not isinstance(library_info, LibraryInfo | None):
        raise OperandError(f"expected a LibraryInfo, not {describe(library_info)}")
    targets, infos = [target], [library_info]

    def opened(item: object) -> object:
        if not isinstance(item, Pipeline):
            return item
        targets.append(item.target)
        infos.append(item.library_info)
        return item.passes

    listed = tuple(flatten(tuple(passes), opened))
    if len({_as_target(each) for each in targets if each}) > 1 or len({*filter(None, infos)}) > 1:
        raise OperandError("these passes have different targets or library info; run them apart")
    return listed, next(filter(None, targets), None), next(filter(None, infos), None)


def _as_target(target: Target | str) -> Target:
    return Target(target) if isinstance(target, str) else target
