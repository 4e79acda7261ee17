"""What the JIT remembers of a module, which may change or go once it is added."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import NamedTuple, TypeAlias

from .. import _core
from ..data import FunctionType
from ..errors import OperandError
from ..ir import Function, GlobalValue, Module
from ..target import Target
from .c_library import ARITHMETIC
from .signatures import ABI_ATTRIBUTES, CPU_ATTRIBUTES, Signature, Storage, cpu_attributes_for
from .usages import ARRAY_ATTRIBUTE

PointerDemands: TypeAlias = tuple[tuple[int, int, bool, str], ...]
"""For pointer parameters: the position, the alignment, whether the code writes through it, and the
array that it is viewed as, if any."""


class Reach(NamedTuple):
    """Where calls of a unit's functions can lead."""

    brief: Collection[str] = ()
    """The functions that have no loop, and call nothing but the C library's arithmetic."""
    to_python: Collection[str] = ()
    """Those that lead to a name of CPython's API."""
    calls_pointers: bool = False

    @classmethod
    def of(cls, module: Module) -> Reach:
        """Read it from the IR."""
        brief, to_python, calls_pointers = _core.function_reach(module, ARITHMETIC)
        return cls(brief and frozenset(brief), to_python and frozenset(to_python), calls_pointers)


class Interface(NamedTuple):
    """The symbols of a module that others can see."""

    defined: dict[str, Signature | Storage]
    declared: Mapping[str, Signature | Storage] = {}
    pointer_demands: Mapping[str, PointerDemands] = {}
    briefly_used_results: Collection[str] = ()
    """The declared functions whose returned pointer no caller uses beyond its own return."""
    lacking_features: Mapping[str, tuple[str, ...]] = {}
    """The functions that may hold instructions which this CPU does not have."""
    reach: Reach = Reach()

    @classmethod
    def of(cls, module: Module, target: Target) -> Interface:
        """Read it from the IR."""
        defined: dict[str, Signature | Storage] = {}
        declared: dict[str, Signature | Storage] = {}
        groups = _core.group_symbols(module, ABI_ATTRIBUTES, CPU_ATTRIBUTES)
        for example, behind, cpu_example, names in groups:
            # A type too deep to be data only keeps Python from using the symbol.
            with suppress(OperandError):
                summary = _summary(example, behind, cpu_example)
                table = declared if example.is_declaration else defined
                table.update(dict.fromkeys(names, summary))
        return cls(
            defined,
            declared,
            _core.pointer_demands(module, ARRAY_ATTRIBUTE),
            _core.briefly_used_results(module) if declared else (),
            _core.unrunnable_functions(module, target._settings),
            Reach.of(module),
        )


def _summary(
    value: GlobalValue, behind: GlobalValue | None, cpu_example: Function | None
) -> Signature | Storage:
    if isinstance(behind, Function):
        return Signature.of(behind, cpu_example)
    if isinstance(type := value.value_type, FunctionType):  # An ifunc has no attributes.
        signature = Signature.of_c(type.params, type.result, type.vararg)
        return signature._replace(cpu_attributes=cpu_attributes_for(type, cpu_example))
    return Storage(type, getattr(behind, "is_constant", True))
