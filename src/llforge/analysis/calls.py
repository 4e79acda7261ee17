"""The call graph."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property

from .. import _core
from ..data import FunctionType
from ..errors import OperandError, describe
from ..ir import Function, Instruction, Module
from .drawing import Arrow, Box, Graph
from .subject import Current

__all__ = ["CallGraph", "call_graph"]


class _Calls:
    def __init__(self, module: Module) -> None:
        self.module = module
        components = _core.call_components(module)
        self.components = tuple(tuple(function for function, _ in rows) for rows in components)
        self.in_cycle = {f for component in self.components if component[1:] for f in component}
        self.callees = {f: dict.fromkeys(callees) for rows in components for f, callees in rows}
        self.callers: dict[Function | None, list[Function]] = {}
        for caller in module.functions:
            for callee in self.callees[caller]:
                self.callers.setdefault(callee, []).append(caller)

    @cached_property
    def addressable(self) -> dict[FunctionType, tuple[Function, ...]]:
        by_type: dict[FunctionType, list[Function]] = {}
        for function in _core.addressable_functions(self.module):
            by_type.setdefault(function.function_type, []).append(function)
        return {type: tuple(functions) for type, functions in by_type.items()}


class CallGraph(Graph):
    """Which function calls which by name, that of an alias included.

    It follows edits, and iterates over callees first.
    """

    __slots__ = ("_calls", "_module")

    def __init__(self, module: Module) -> None:
        if not isinstance(module, Module):
            raise OperandError(f"expected a module, not {describe(module)}")
        self._module = module
        self._calls = Current(module, lambda: _Calls(module))

    def callees(self, function: Function) -> tuple[Function, ...]:
        """Return the functions that it calls, intrinsics among them, once each."""
        return tuple(f for f in self._calls.get().callees[self._own(function)] if f is not None)

    def callers(self, function: Function) -> tuple[Function, ...]:
        """Return the functions that call it, once each."""
        return tuple(self._calls.get().callers.get(self._own(function), ()))

    def calls_unknown(self, function: Function) -> bool:
        """Whether it may call more: through a pointer, or as a declaration without `nocallback`."""
        return None in self._calls.get().callees[self._own(function)]

    def possible_callees(self, call: Instruction) -> tuple[Function, ...]:
        """Return the functions of this module that a `call`, `invoke` or `callbr` may run.

        For a call through a pointer, these are all functions of the call's type whose address is
        taken, or can be since other modules see them. The pointer may also lead out of the module.
        Inline assembly has none.
        """
        calls = self._calls.get()
        if not isinstance(call, Instruction) or call.module is not self._module:
            raise OperandError(f"expected a call in this module, not {describe(call)}")
        known, type = _core.known_callees(call)
        others = () if type is None else calls.addressable.get(type, ())
        return tuple(dict.fromkeys(known + others)) if known else others

    def is_recursive(self, function: Function) -> bool:
        """Whether a chain of calls by name leads from it back to it."""
        calls = self._calls.get()
        return self._own(function) in calls.in_cycle or function in calls.callees[function]

    @property
    def components(self) -> tuple[tuple[Function, ...], ...]:
        """The strongly connected components, each after all that it calls."""
        return self._calls.get().components

    @property
    def edges(self) -> tuple[tuple[Function, Function], ...]:
        """Each pair of a function and one of its `callees`."""
        callees = self._calls.get().callees
        return tuple((f, to) for f in self._module.functions for to in callees[f] if to is not None)

    def __iter__(self) -> Iterator[Function]:
        return (function for component in self.components for function in component)

    def _own(self, function: Function) -> Function:
        if not isinstance(function, Function) or function.module is not self._module:
            raise OperandError(f"expected a function of this module, not {describe(function)}")
        return function

    def _picture(self) -> tuple[str, list[Box], Iterable[Arrow]]:
        shown = [f for f in self._module.functions if not f.name.startswith("llvm.")]
        boxes = [Box(f, _core.print_reference(f), faint=f.is_declaration) for f in shown]
        keys, callees = {None, *shown}, self._calls.get().callees
        arrows = [
            Arrow(caller, callee)
            for caller in shown
            for callee in callees[caller]
            if callee in keys and not caller.is_declaration
        ]
        if any(arrow.head is None for arrow in arrows):
            boxes.append(Box(None, "(indirect)", faint=True))
        return f"calls in {self._module.name or 'the module'}", boxes, arrows

    def __repr__(self) -> str:
        return f"<CallGraph of {self._module!r}>"


def call_graph(module: Module) -> CallGraph:
    """Return the call graph of a module, which must be valid."""
    return CallGraph(module)
