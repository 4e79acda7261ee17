"""Passes written in Python."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any, ClassVar, overload

from ..errors import OperandError, describe
from ..ir import Function, Module
from .registry import FUNCTION, MODULE, Scope
from .spec import Pass
from .tree import Node

__all__ = ["FunctionPass", "ModulePass", "function_pass", "module_pass"]


class PythonPass(Pass, frozen=True):
    """A callable that LLVM's pass manager runs. `name` stands for it in messages and reports."""

    _scope: ClassVar[Scope]
    body: Callable[[Any], object]
    name: str = ""

    def __post_init__(self) -> None:
        if not callable(self.body) or not isinstance(self.name, str):
            raise OperandError(
                f"a pass needs a function and a name, not {describe((self.body, self.name))}"
            )

    def _nodes(self) -> tuple[Node, ...]:
        return (Node(f"python<{self.name}>", python=self),)

    def _run(self, ir: Any) -> None:
        where = f" on @{ir.name}" if isinstance(ir, Function) else ""
        try:
            result = self.body(ir)
        except Exception as error:
            error.add_note(f"in the pass {self.name!r}{where}")
            raise
        if isinstance(result, GeneratorType | CoroutineType | AsyncGeneratorType):
            raise OperandError(f"the pass {self.name!r} yields or is async, so it would never run")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"


class FunctionPass(PythonPass, frozen=True):
    """A pass that is called with each function that has a body. See `function_pass`."""

    _scope = FUNCTION
    skip_optnone: bool = False

    def __call__(self, function: Function) -> object:
        """Call the Python function directly."""
        return self.body(function)

    def _run(self, ir: Function) -> None:
        if not (self.skip_optnone and "optnone" in ir.attributes):
            super()._run(ir)


class ModulePass(PythonPass, frozen=True):
    """A pass that is called with the module. See `module_pass`."""

    _scope = MODULE

    def __call__(self, module: Module) -> object:
        """Call the Python function directly."""
        return self.body(module)


@overload
def function_pass(
    body: Callable[[Function], object], /, *, name: str = "", skip_optnone: bool = False
) -> FunctionPass: ...
@overload
def function_pass(
    *, name: str = "", skip_optnone: bool = False
) -> Callable[[Callable[[Function], object]], FunctionPass]: ...
def function_pass(
    body: Callable[[Function], object] | None = None,
    /,
    *,
    name: str = "",
    skip_optnone: bool = False,
) -> FunctionPass | Callable[[Callable[[Function], object]], FunctionPass]:
    """Make a pass of a callable that takes a `Function`.

    It need not say whether it changed anything. If it did, the function is verified and LLVM's
    analyses are dropped. Unlike LLVM's optimisations it also runs on functions that are marked
    `optnone`, unless `skip_optnone`.
    """
    if body is None:
        return partial(function_pass, name=name, skip_optnone=skip_optnone)
    return FunctionPass(body, name or _name_of(body), skip_optnone)


@overload
def module_pass(body: Callable[[Module], object], /, *, name: str = "") -> ModulePass: ...
@overload
def module_pass(*, name: str = "") -> Callable[[Callable[[Module], object]], ModulePass]: ...
def module_pass(
    body: Callable[[Module], object] | None = None, /, *, name: str = ""
) -> ModulePass | Callable[[Callable[[Module], object]], ModulePass]:
    """Make a pass of a callable that takes a `Module`, in the way of `function_pass`."""
    if body is None:
        return partial(module_pass, name=name)
    return ModulePass(body, name or _name_of(body))


def _name_of(body: object) -> str:
    return getattr(body, "__name__", type(body).__name__)
