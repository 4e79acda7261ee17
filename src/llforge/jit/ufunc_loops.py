"""The loops of a ufunc, in IR."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

from ..builder import Builder
from ..data import (
    DILocation,
    DISubprogram,
    DISubroutineType,
    FunctionType,
    StructType,
    Type,
    const,
    i1,
    i8,
    i64,
    ptr,
    void,
)
from ..ir import Function, Module, Operand, Value
from ..target import Target
from .c_library import RAISE
from .traps import UFUNC_BODY, UFUNC_LOOP

_LOOP = FunctionType(void, [ptr, ptr])
_CPU = ("target-cpu", "tune-cpu", "target-features")


def add_loops(module: Module, positions: Sequence[int]) -> list[str]:
    """Leave a loop over each function at `positions` as all that `module` offers, and name them."""
    scalars = [module.functions[position] for position in positions]
    for value in (*module.functions, *module.globals, *module.aliases):
        is_outside = value.is_declaration or value.linkage == "available_externally"
        if not (is_outside or value.name.startswith(("llvm.", RAISE))):
            value.linkage = "internal"
    usual_cpus = {_cpu_of(scalar) for scalar in scalars}
    for function in module.functions:
        if _cpu_of(function) in usual_cpus:  # It is inlined only into code for a CPU that fits.
            for name in _CPU:
                function.attributes.discard(name)
        if "optnone" in function.attributes:  # As clang leaves it without -O.
            function.attributes.discard("optnone")
            function.attributes.discard("noinline")
    return [_add_loop(scalar, number) for number, scalar in enumerate(scalars)]


def _cpu_of(function: Function) -> object:
    return tuple(map(function.attributes.get, _CPU))


def _add_loop(scalar: Function, number: int) -> str:
    if not scalar.is_declaration:
        scalar.attributes.discard("noinline")
        scalar.attributes.add("alwaysinline")
    # Without debug info, a trap can name only the function into which this one is inlined.
    is_described = not scalar.is_declaration and "dbg" in scalar.metadata
    name = f"{UFUNC_LOOP if is_described else UFUNC_BODY}.{number}.{scalar.name}"
    _Loop(scalar, name).build()
    return name


class _Loop:
    """`void (arguments, unused)`, where `arguments` are NumPy's pointers, count and steps."""

    def __init__(self, scalar: Function, name: str) -> None:
        self._scalar = scalar
        function = scalar.module.add_function(name, _LOOP)
        self._b = b = Builder(function.append_block())
        _describe(b, scalar)
        result, self._inputs = scalar.function_type.result, scalar.function_type.params
        results = result.fields or () if isinstance(result, StructType) else (result,)
        self._types = [*self._inputs, *results]
        pointers, count, steps = self._items(function.args[0], ptr, 3)
        self._count = b.load(i64, count)
        self._starts = self._items(pointers, ptr, len(self._types))
        self._steps = self._items(steps, i64, len(self._types))

    def build(self) -> None:
        """Give LLVM a copy of the loop for each common layout, in which the steps are known."""
        b, layout = self._b, Target().layout
        dense = [layout.size_of(type) for type in self._types]
        layouts = [dense]
        if len(self._inputs) > 1:  # One input may be a single number.
            layouts += ([*dense[:n], 0, *dense[n + 1 :]] for n in range(min(len(self._inputs), 3)))
        for steps in layouts:
            equal = [b.icmp("eq", x, y) for x, y in zip(self._steps, steps, strict=True)]
            with b.if_(reduce(b.and_, equal)):
                self._map([const(i64, step) for step in steps])
        if len(self._inputs) == 2 and self._types[2:] == [self._types[0]]:
            is_still = b.icmp("eq", b.or_(self._steps[0], self._steps[2]), 0)
            with b.if_(b.and_(is_still, b.icmp("eq", self._starts[0], self._starts[2]))):
                self._fold()
        self._map(self._steps)

    def _map(self, steps: Sequence[Operand]) -> None:
        b, input_count = self._b, len(self._inputs)
        with b.for_range(0, self._count) as index:
            places = [self._place(n, index, step) for n, step in enumerate(steps)]
            result = self._call(list(map(self._load, self._inputs, places)))
            for n, place in enumerate(places[input_count:]):
                is_struct = isinstance(result.type, StructType)
                self._store(b.extractvalue(result, n) if is_struct else result, place)
        b.return_()

    def _fold(self) -> None:
        """`reduce` passes one place as the first input and as the output."""
        b, (total_type, item_type) = self._b, self._inputs
        total = b.variable(total_type, self._load(total_type, self._starts[0]))
        with b.for_range(0, self._count) as index:
            item = self._load(item_type, self._place(1, index, self._steps[1]))
            result = self._call([b.load(total_type, total), item])
            b.store(b.extractvalue(result, 0) if result.type != total_type else result, total)
        self._store(b.load(total_type, total), self._starts[2])
        b.return_()

    def _call(self, args: list[Value]) -> Value:
        scalar = self._scalar
        return self._b.call(
            scalar,
            args,
            calling_convention=scalar.calling_convention,
            arg_attributes=[tuple(arg.attributes) for arg in scalar.args],
        )

    def _items(self, array: Value, type: Type, count: int) -> list[Value]:
        return [self._b.load(type, self._b.gep(type, array, [n])) for n in range(count)]

    def _place(self, operand: int, index: Value, step: Operand) -> Value:
        offset = self._b.mul(index, step, nsw=True)
        return self._b.gep(i8, self._starts[operand], [offset], inbounds=True)

    def _load(self, type: Type, place: Value) -> Value:
        b = self._b
        return b.icmp("ne", b.load(i8, place), 0) if type == i1 else b.load(type, place)

    def _store(self, value: Value, place: Value) -> None:
        self._b.store(self._b.zext(value, i8) if value.type == i1 else value, place)


def _describe(b: Builder, scalar: Function) -> None:
    """Give the loop debug info if the function has any, whose lines would be lost otherwise."""
    if scalar.is_declaration or (described := scalar.metadata.get("dbg")) is None:
        return
    own: Any = described.data
    loop = DISubprogram[Any](
        UFUNC_LOOP,
        scope=own.file,
        file=own.file,
        type=DISubroutineType[Any]([None]),
        flags=["DIFlagArtificial"],
        sp_flags=["DISPFlagDefinition"],
        unit=own.unit,
    )
    b.function.metadata["dbg"] = subprogram = b.module.add_metadata(loop, distinct=True)
    b.location = DILocation(0, 0, subprogram)
