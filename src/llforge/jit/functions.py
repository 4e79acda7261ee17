"""Compiled functions as Python callables."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from .. import _core
from ..data import ArrayType, FunctionType, IntType, PointerType, StructType, f32, f64, i1, void
from ..errors import OperandError
from ..target import Target
from . import slots
from .interfaces import PointerDemands
from .signatures import Signature, lacks_float_registers
from .usages import Array, Buffer, PythonObject, Unsigned, Usage, type_of

__all__ = ["JITFunction"]

JITFunction = _core.JITFunction


class Conversions(NamedTuple):
    """How the core converts a call's values, with Python's help for those of several slots."""

    parameters: list[slots.SlotKind]
    results: list[slots.SlotKind]
    flatten: Callable[..., list[object]] | None
    assemble: Callable[[tuple[object, ...]], object] | None


@lru_cache(maxsize=1024)
def conversions(
    name: str, params: tuple[Usage, ...], result: Usage, demands: PointerDemands
) -> Conversions:
    """Raise if the types cannot pass between Python and compiled code."""

    def flatten(*arguments: object) -> list[object]:
        if len(arguments) != len(params):
            raise OperandError(f"@{name} takes {len(params)} arguments but got {len(arguments)}")
        flat: list[object] = []
        for number, (usage, value) in enumerate(zip(params, arguments, strict=True), 1):
            try:
                flat += slots.flatten(type_of(usage), value, isinstance(usage, Unsigned))
            except OperandError as error:
                raise OperandError(f"argument {number} of @{name}: {error}") from None
        return flat

    def assemble(flat: tuple[object, ...]) -> object:
        return slots.assemble(type_of(result), iter(flat), isinstance(result, Unsigned))

    kinds = slots.slot_kinds(params)
    for index, alignment, is_written, array in demands:
        if array or isinstance(params[index], Array):  # The demands are those on its descriptor.
            continue
        place = len(slots.slot_kinds(params[:index]))
        kinds[place] = kinds[place]._replace(
            alignment=max(kinds[place].alignment, alignment),
            writable=kinds[place].writable or is_written,
        )
    return Conversions(
        kinds,
        slots.slot_kinds([result]),
        None if all(map(slots.takes_one_slot, params)) else flatten,
        None if result == void or slots.takes_one_slot(result) else assemble,
    )


class Details(NamedTuple):
    """What a `JITFunction` tells about itself. `owner` is whatever keeps its code in memory."""

    name: str
    signature: Signature
    address: int
    params: tuple[Usage, ...]
    result: Usage
    demands: PointerDemands
    target: Target
    tracker: _core.CallTracker
    owner: object
    gil: bool | None
    """Whether calls keep the GIL; with None, the tracker and the arguments decide."""
    is_brief: bool
    timeout: float | None

    @property
    def function_type(self) -> FunctionType:
        """The function's signature in the IR."""
        return self.signature.type

    @property
    def ctypes(self) -> Any:
        """The function as a ctypes function pointer."""
        signature, target = self.signature, self.target
        is_soft = target.soft_float or lacks_float_registers(target.features)
        params = tuple(_as_widened(signature, n, usage) for n, usage in enumerate(self.params))
        if self.timeout is not None:
            raise OperandError(f"a call of @{self.name} through ctypes cannot have a timeout")
        keeps_gil = self.tracker.needs_gil if self.gil is None else self.gil
        prototype = _prototype(self.result, params, keeps_gil)
        if not signature.is_c or (is_soft and signature.holds_float and not signature.is_assumed):
            raise OperandError(f"@{self.name} is not called as a C function is")
        pointer = prototype(self.address)
        pointer._details = self
        return pointer

    def __repr__(self) -> str:
        return f"<JITFunction @{self.name}: {self.function_type} at {self.address:#x}>"


def _as_widened(signature: Signature, index: int, usage: Usage) -> Usage:
    """ctypes widens an integer by the sign of its own type, so that must be what the IR asks."""
    extension, type = signature.extension_of(index), type_of(usage)
    if extension is None or type == i1:
        return usage
    return Unsigned(type) if extension == "zeroext" else type


@lru_cache(maxsize=256)
def _prototype(result: Usage, params: tuple[Usage, ...], keeps_gil: bool) -> Any:
    import ctypes

    plain: Any = (ctypes.PYFUNCTYPE if keeps_gil else ctypes.CFUNCTYPE)(
        *map(_c_type, (result, *params))
    )

    def call(self: Any, *arguments: object) -> object:
        details = self._details
        if not keeps_gil and details.gil is None and details.tracker.needs_gil:
            return details.ctypes(*arguments)  # A function has been replaced since.
        for index, _, is_written, _ in details.demands:
            if is_written and index < len(arguments) and isinstance(arguments[index], bytes | str):
                raise OperandError(f"argument {index + 1} of @{details.name} must be writable")
        serial = details.tracker.begin_call(details.name)
        try:
            return plain.__call__(self, *arguments)
        finally:
            _core.end_call(serial)

    # ctypes looks for these in the class itself.
    members = {name: getattr(plain, name) for name in ("_argtypes_", "_restype_", "_flags_")}
    return type(plain)("JITFunctionPointer", (plain,), {**members, "__call__": call})


def _c_type(usage: Usage) -> Any:
    import ctypes

    type = type_of(usage)
    if isinstance(usage, Buffer) and usage.element and slots.takes_one_slot(usage.element):
        return ctypes.POINTER(_c_type(usage.element))
    if isinstance(usage, PythonObject):
        return ctypes.py_object
    if isinstance(usage, Array):
        raise OperandError("ctypes has no type for an Array; give ptr, and pass its descriptor")
    if isinstance(type, PointerType):
        return ctypes.c_void_p
    if isinstance(type, IntType) and type.bits in (8, 16, 32, 64):
        return getattr(ctypes, f"c_{'u' * isinstance(usage, Unsigned)}int{type.bits}")
    simple = {void: None, i1: ctypes.c_bool, f32: ctypes.c_float, f64: ctypes.c_double}
    if type in simple:
        return simple[type]
    is_aggregate = isinstance(type, StructType | ArrayType)
    why = "; IR passes aggregates differently from C" if is_aggregate else ""
    raise OperandError(f"ctypes has no type for {type}{why}")
