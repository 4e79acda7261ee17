"""What `compare` learns of each parameter, and how a value for it becomes bits and back."""

from __future__ import annotations

from array import array
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ... import ir
from ...data import (
    ConstantFloat,
    ConstantInt,
    FloatType,
    IntType,
    PointerType,
    Range,
    Type,
    VectorType,
    bf16,
    const,
    f16,
    f32,
    f64,
    i8,
    i16,
    i32,
    i64,
    ptr,
)
from ...data.arguments import as_tuple
from ...errors import OperandError, counted, describe
from ..values import assemble, count_scalars, from_bits, members_of, scalars_of
from .calls import Input, Memory

Number = IntType | FloatType

_MOST_SCALARS = 1024
_ARRAY_CODES: dict[Type, str] = {i8: "b", i16: "h", i32: "i", i64: "q", f32: "f", f64: "d"}
_FLOAT_CODES = {"e": f16, "f": f32, "d": f64}


class Parameter(NamedTuple):
    """A parameter of `before`. All but the first two fields are for pointers."""

    type: Type
    range: Range | None = None
    element: Number = i8
    alignment: int = 1
    least_size: int = 0

    @property
    def is_pointer(self) -> bool:
        """Whether it takes a buffer."""
        return self.type == ptr


def describe_parameters(before: ir.Function, after: ir.Function) -> list[Parameter]:
    """Return the parameters, or raise if values of some type in the signature cannot be passed."""
    signature = before.function_type
    returned = signature.result, Number | PointerType
    for type, allowed in (returned, *((param, Number) for param in signature.params)):
        if type != ptr and not (
            count_scalars(type) <= _MOST_SCALARS
            and all(isinstance(scalar, allowed) for scalar in scalars_of(type))
        ):
            raise OperandError(
                f"compare cannot pass the type {type} of @{before.name}; it passes pointers, and "
                f"numbers alone or in fixed vectors and aggregates of up to {_MOST_SCALARS}"
            )
    return [*map(_describe, before.args, after.args)]


def _describe(arg: ir.Argument, twin: ir.Argument) -> Parameter:
    attributes: Any = arg.attributes
    if arg.type != ptr:
        return Parameter(arg.type, attributes.get("range"))
    if "llforge-array" in attributes:
        which = f"argument {arg.index + 1} of @{arg.function.name}"
        raise OperandError(f"{which} is an Array, but compare passes only plain buffers")
    accessed = _accessed_through(arg) or _accessed_through(twin)
    element: Any = accessed.pop() if len(accessed) == 1 else i8
    return Parameter(
        ptr,
        element=element if element in (*_ARRAY_CODES, f16, bf16) else i8,
        alignment=attributes.get("align", 1),
        least_size=attributes.get("dereferenceable", 0),
    )


def _accessed_through(pointer: ir.Value) -> set[Type]:
    """Return the scalar types that are loaded and stored, as far as the IR plainly shows."""
    types: set[Type] = set()
    seen, pending = {pointer}, [pointer]
    while pending:
        for user, index in pending.pop().uses:
            if not isinstance(user, ir.Instruction):
                continue
            derived: Sequence[Any] = ()
            match user.opcode, index:
                case "load", _:
                    types.add(user.type)
                case "store", 1:
                    types.add(user.operands[0].type)
                case "store", 0:  # Unoptimised code keeps its parameters in variables.
                    users = getattr(user.operands[1], "users", ())
                    derived = [each for each in users if getattr(each, "opcode", "") == "load"]
                case "getelementptr" | "phi" | "select", _:
                    derived = [user]
                case "call" | "invoke", _:
                    callee = user.operands[-1]
                    derived = (
                        callee.args[index : index + 1] if isinstance(callee, ir.Function) else ()
                    )
            pending += [each for each in derived if each not in seen]
            seen.update(derived)
    return {type.element if isinstance(type, VectorType) else type for type in types}


def as_input(params: Sequence[Parameter], given: Any) -> tuple[Input, list[Parameter]]:
    """Convert a user's arguments. The parameters come back with those buffers' element types."""
    values = as_tuple(given, "each input, with one value for each parameter,")
    if len(values) != len(params):
        raise OperandError(
            f"the input {describe(given)} has {counted(len(values), 'value')}, "
            f"but the functions take {len(params)}"
        )
    args: list[tuple[int, ...] | Memory | None] = []
    typed = list(params)
    for position, (param, value) in enumerate(zip(params, values, strict=True)):
        try:
            if not param.is_pointer:
                args.append(tuple(_bits_of(param.type, value)))
            elif value is None:
                args.append(None)
            else:
                same = [
                    n for n, other in enumerate(values) if other is value and params[n].is_pointer
                ]
                shared = [position] if isinstance(value, bytes) else same
                content, element = _read_buffer(param, value)
                args.append(Memory(content, max(params[n].alignment for n in shared), shared[0]))
                typed[position] = param._replace(element=element)
        except OperandError as error:
            raise OperandError(
                f"argument {position + 1} of the input {describe(given)}: {error}"
            ) from None
    return tuple(args), typed


def _bits_of(type: Type, value: Any) -> Iterator[int]:
    members = members_of(type)
    if members is not None:
        items = as_tuple(value, f"a value of type {type}")
        if len(items) != len(members):
            raise OperandError(f"{type} has {len(members)} elements, but {len(items)} were given")
        for member, item in zip(members, items, strict=True):
            yield from _bits_of(member, item)
        return
    match None if value is None else const(type, value):
        case ConstantInt(unsigned=bits) | ConstantFloat(bits=bits):
            yield bits
        case _:
            raise OperandError(f"{type} needs a number, not {describe(value)}")


def _read_buffer(param: Parameter, value: Any) -> tuple[bytes, Number]:
    try:
        view = memoryview(value)
    except TypeError:
        raise OperandError(
            f"a pointer needs None or a buffer, such as bytes or an array, not {describe(value)}"
        ) from None
    if view.nbytes < param.least_size:
        raise OperandError(f"it must have {param.least_size} bytes, but has {view.nbytes}")
    code = view.format.lstrip("@=<")
    if code in _FLOAT_CODES:
        return view.tobytes(), _FLOAT_CODES[code]
    if code in tuple("hHiIlLqQnN") and param.element.bits != 8 * view.itemsize:
        return view.tobytes(), IntType(8 * view.itemsize)
    return view.tobytes(), i8 if view.nbytes % (param.element.bits // 8) else param.element


def as_values(params: Sequence[Parameter], args: Input) -> tuple[Any, ...]:
    """Return arguments in a form that `as_input` takes."""
    values: list[Any] = []
    for position, (param, arg) in enumerate(zip(params, args, strict=True)):
        if isinstance(arg, Memory):
            code = _ARRAY_CODES.get(param.element, "H")
            values.append(array(code, arg.content) if arg.owner == position else values[arg.owner])
        elif arg is None:
            values.append(None)
        else:
            values.append(assemble(param.type, map(from_bits, scalars_of(param.type), arg)))
    return tuple(values)
