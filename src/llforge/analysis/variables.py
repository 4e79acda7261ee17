"""The variables of the source that a value stands for."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from .. import _core, data
from ..data.base import Data
from ..errors import OperandError, describe
from ..ir import Instruction, Operand, Value
from ..ir.transactions import Transaction
from .debug_types import Shape, fields_of, type_name
from .members import Access, Offset, Search

__all__ = ["SourceVariable", "source_variables"]


class SourceVariable(Data, frozen=True):
    """A variable, and where it is declared. `str` gives its name and `part`."""

    name: str
    type_name: str
    """As the source spells it, such as `"const struct point *"`."""
    file: str
    line: int
    part: str = ""
    """The member, such as `".at.y"`, if the optimiser has split the variable; else empty."""
    is_address: bool = False
    """Whether the value is the variable's address, and not its contents."""

    def __str__(self) -> str:
        return self.name + self.part


class Binding(NamedTuple):
    """A debug record's tie between a value and a variable, or a fragment of it."""

    variable: Any
    syntax: str
    fragment: tuple[int, int] | None
    """Its offset and size, in bits."""
    offsets: tuple[int, ...]
    """Empty if the value is the variable's. `(a,)` if the variable lies `a` bytes after the value,
    and `(a, b)` if it lies `b` bytes after a pointer that is stored there."""

    @property
    def shape(self) -> Shape:
        """The type of the whole variable."""
        return Shape(self.variable.type)

    @property
    def bits(self) -> int | None:
        """The size of the fragment, or else of the variable."""
        return self.fragment[1] if self.fragment else self.shape.bits


def bindings(value: object, point: Instruction | None) -> list[Binding]:
    """Return those that hold at `point`, the best first; without a point, all that ever do."""
    rows = _core.variable_bindings(value, point) if isinstance(value, Value) else ()
    found = (Binding(row[0].data, *row[1:]) for row in rows)
    return [binding for binding in found if binding.variable.name]


def variables_at(pointer: object, point: Instruction | None) -> Iterator[Binding]:
    """Yield the variables that lie at a fixed distance from a pointer, each with one offset."""
    if not isinstance(pointer, Value):
        return
    own = bindings(pointer, point)
    if not own and point is not None and opcode_of(pointer) == "alloca":
        own = bindings(pointer, None)  # A slot is its variable's, whatever code uses it.
    yield from (binding for binding in own if len(binding.offsets) == 1)

    holders = [store.operands[1] for store in _core.variable_stores(pointer)]
    holders += [pointer.operands[0]] if opcode_of(pointer) == "load" else []
    for holder in holders:
        step = _core.address_step(holder) if isinstance(holder, Value) else None
        base, offset = step[:2] if step and not step[2] else (holder, 0)
        for binding in bindings(base, point):
            if len(binding.offsets) == 2 and binding.offsets[0] == offset:
                yield binding._replace(offsets=binding.offsets[1:])


def opcode_of(value: object) -> str:
    """Return the opcode of an instruction, and nothing for any other value."""
    return value.opcode if isinstance(value, Instruction) else ""


def as_handle(value: object) -> Value | None:
    """Return `value` if it is a handle, and None for a constant, which debug info cannot name."""
    if not isinstance(value, Value | data.Constant | data.InlineAsm | data.MetadataValue):
        raise OperandError(f"expected a value, not {describe(value)}")
    return value if isinstance(value, Value) else None


def source_variables(value: Operand) -> tuple[SourceVariable, ...]:
    """Return the variables of the source that hold a value at some time, or lie at that address.

    In optimised code the debug records say so. A variable that stays in memory is also given for
    its `alloca` or global, for a load of all of it, and for a value that is stored as all of it.
    The function's own variables come before those of inlined calls. The result is empty without
    debug info, and for constants. For a field or an element, see `describe_address`.

    Raises `VerifyError` if the value's function is not valid.

    Examples:
        >>> m = ll.Module()
        >>> info = ll.debuginfo.DebugInfo(m, "same.c")
        >>> f = m.add_function("same", ll.FunctionType(ll.i32, [ll.i32]))
        >>> b = ll.Builder(f.append_block())
        >>> _ = info.function(b, line=3)
        >>> slot = info.parameter(b, "n", info.basic_type("int", ll.i32), f.args[0])
        >>> _ = b.ret(b.load(ll.i32, slot))
        >>> ll.analysis.source_variables(f.args[0])
        (SourceVariable(name='n', type_name='int', file='same.c', line=3),)
    """
    if (handle := as_handle(value)) is None:
        return ()
    with Transaction(handle.module):
        found = [_described(each, False) for each in bindings(handle, None) if not each.offsets]
        found += [_described(each, True) for each in _starting_at(handle)]
        loads = [handle] if opcode_of(handle) == "load" else []
        for access in (*loads, *_core.variable_stores(handle)):
            pointer, bits, _, _ = _core.memory_access(access) or (None,) * 4
            whole = (each for each in _starting_at(pointer) if bits and each.bits == bits)
            found += [_described(each, False) for each in whole]
    return tuple(dict.fromkeys(each for each in found if each is not None))


def _starting_at(pointer: object) -> list[Binding]:
    if opcode_of(pointer) == "call" and (step := _core.address_step(pointer)):
        pointer = step[0]  # A thread-local variable.
    return [binding for binding in variables_at(pointer, None) if binding.offsets == (0,)]


def _described(binding: Binding, is_address: bool) -> SourceVariable | None:
    variable, part = binding.variable, ""
    if binding.fragment:
        start, bits = binding.fragment
        path = Search(Access(bits), binding.syntax).within(binding.shape, Offset(start))
        if path is None or not path.is_exact:
            return None
        part = path.text
    file = getattr(fields_of(variable.file), "filename", "")
    spelt = type_name(variable.type, binding.syntax)
    return SourceVariable(variable.name, spelt, file, variable.line, part, is_address)
