"""A C signature, lowered for a target."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from .. import data
from ..builder import Builder
from ..data import ArrayType, Attribute, FunctionType, IntType, Type, f32, f64, i32, ptr, void
from ..data.arguments import as_tuple
from ..errors import OperandError, counted, describe
from ..ir import Function, Module, Operand, Value
from .layout import CType, Layout
from .passing import NO_RESULT, CLayout, Passing
from .platforms import convention_of, record_convention
from .steps import Steps
from .transfer import checked, new_slot, pack, read, unpack, write

# Only its type matters, and that it fits a register.
_POINTER = CLayout(ptr, 8, 8)


class Signature:
    """The result and parameters of a C function, as the target of `module` passes them.

    `result` is None for `void`. An array as a parameter is a pointer, as in C.
    """

    def __init__(
        self,
        module: Module,
        result: CType | None,
        params: Iterable[CType] = (),
        *,
        vararg: bool = False,
    ) -> None:
        self._convention = convention_of(module)
        layout = Layout(self._convention)
        self._result = None if result is None or result == void else layout.c_layout_of(result)
        if self._result and isinstance(self._result.ir, ArrayType):
            raise OperandError("a C function cannot return an array; put it into a struct")
        self._params = [_decayed(layout.c_layout_of(each)) for each in as_tuple(params, "params")]
        self._returning, self._passings = self._lower(self._params)
        self._has_hidden_result = self._returning.mode == "by_address"
        self._type = FunctionType(
            void if self._has_hidden_result else self._returning.carrier,
            [type for passing in self._travelling(self._passings) for type in passing.types],
            vararg,
        )

    @property
    def function_type(self) -> FunctionType:
        """The type of the function in IR."""
        return self._type

    def _lower(self, c_layouts: Sequence[CLayout]) -> tuple[Passing, list[Passing]]:
        rules = self._convention()
        returning = rules.result(self._result) if self._result else NO_RESULT
        fixed = len(self._params)
        passings = [rules.argument(c_layout) for c_layout in c_layouts[:fixed]]
        return returning, passings + [rules.variadic_argument(each) for each in c_layouts[fixed:]]

    def _travelling(self, passings: list[Passing]) -> list[Passing]:
        return [self._returning, *passings] if self._has_hidden_result else passings

    def _attributes(self, passings: list[Passing]) -> list[tuple[Attribute, ...]]:
        """Return the attributes of the result in IR, and then those of each argument."""
        each = [passing.attributes for passing in self._travelling(passings) for _ in passing.types]
        return [() if self._has_hidden_result else self._returning.attributes, *each]

    def call(
        self,
        builder: Builder,
        callee: Operand,
        args: Iterable[object] = (),
        *,
        vararg_types: Iterable[CType] | None = None,
        into: Operand | None = None,
        name: str = "",
    ) -> Value:
        """Call a function or a pointer to one, and give the result as a value of its `ir_type`.

        A struct or union is passed as such a value, or by its address; either way the callee gets
        a copy. With `into`, the result is stored at that address and the call itself is returned.
        Variadic arguments are promoted as in C; `vararg_types` gives their C types where their IR
        types do not tell, as for a `short` or a union.
        """
        self._check_builder(builder)
        if not isinstance(name, str) or "\0" in name:
            raise OperandError(f"{describe(name)} cannot be the name of a value")
        given = as_tuple(args, "args")
        c_layouts = self._params + self._vararg_c_layouts(given, vararg_types)
        values = [
            checked(builder, c_layout, value, f"argument {index + 1}")
            for index, (c_layout, value) in enumerate(zip(c_layouts, given, strict=True))
        ]
        if isinstance(callee, Function):
            self._check_callee(builder.module, callee)
        else:
            callee = checked(builder, _POINTER, callee, "the callee")
        if into is not None:
            into = checked(builder, _POINTER, into, "into")
            if self._result is None:
                raise OperandError("into needs a result to store, but the function returns void")

        with Steps(builder) as steps:
            call, hidden = self._build_call(steps, callee, c_layouts, values)
            result = self._receive(steps, call, hidden, into)
            if self._result and into is None:
                result.name = name
            record_convention(builder.module, self._convention)
        return result

    def _build_call(
        self, steps: Steps, callee: Operand, c_layouts: list[CLayout], values: list[Operand]
    ) -> tuple[Value, list[Value]]:
        """Return the call, and the slot that it writes its result to, if any."""
        for index in range(len(self._params), len(c_layouts)):
            c_layouts[index], values[index] = _promoted(steps, c_layouts[index], values[index])
        passings = self._lower(c_layouts)[1]
        hidden: list[Value] = []
        if self._result and self._has_hidden_result:
            hidden.append(new_slot(steps, self._result))
        parts: list[Operand] = [*hidden]
        for c_layout, passing, value in zip(c_layouts, passings, values, strict=True):
            parts += pack(steps, c_layout, passing, value)
        of_result, *of_args = self._attributes(passings)
        if isinstance(callee, Function) and callee.module != steps.builder.module:
            steps.may_declare(callee.name)
        # The builder's own call would take the small pieces of a struct for unpromoted arguments.
        call = data.Call(
            callee, parts, self._type, result_attributes=of_result, arg_attributes=of_args
        )
        return steps.add(steps.builder.emit(call)), hidden

    def _receive(
        self, steps: Steps, call: Value, hidden: list[Value], into: Operand | None
    ) -> Value:
        if self._result is None:
            return call
        result = call
        if self._returning.mode != "as_is":
            result = unpack(steps, self._result, self._returning, hidden or [call])
            if into is None or not self._result.members:
                result = read(steps, self._result, result)
        if into is None:
            return result
        write(steps, self._result, result, into)
        return call

    def _check_builder(self, builder: Builder) -> None:
        if not isinstance(builder, Builder):
            raise OperandError(f"expected a Builder, not {describe(builder)}")
        if (own := convention_of(builder.module)) is not self._convention:
            raise OperandError(
                f"the signature is for {self._convention.name}, but the builder for {own.name}"
            )
        if builder.is_terminated:
            raise OperandError("nothing can follow the block's terminator; go on in another block")

    def _check_callee(self, module: Module, callee: Function) -> None:
        """Refuse now what the call would refuse only after its arguments have been built."""
        is_foreign = callee.module != module
        for function in [callee, module.get(callee.name) or callee] if is_foreign else [callee]:
            if not isinstance(function, Function) or str(function.value_type) != str(self._type):
                raise OperandError(f"{describe(function)} does not have the type {self._type}")
            if is_foreign and function.linkage in ("private", "internal"):
                raise OperandError(f"{describe(function)} is private to its module")

    def _vararg_c_layouts(
        self, args: Sequence[object], c_types: Iterable[CType] | None
    ) -> list[CLayout]:
        fixed, layout = len(self._params), Layout(self._convention)
        if len(args) < fixed or (len(args) > fixed and not self._type.vararg):
            needed = "at least " * self._type.vararg + counted(fixed, "argument")
            raise OperandError(f"the call needs {needed} but got {len(args)}")
        if c_types is None:
            return [layout.c_layout_of(_c_type_of(arg)) for arg in args[fixed:]]
        c_layouts = [
            _decayed(layout.c_layout_of(each)) for each in as_tuple(c_types, "vararg_types")
        ]
        if len(c_layouts) != len(args) - fixed:
            raise OperandError(
                f"there are {len(args) - fixed} variadic arguments, "
                f"but {len(c_layouts)} vararg_types"
            )
        return c_layouts

    def __repr__(self) -> str:
        return f"<Signature {self._type} for {self._convention.name}>"


def _decayed(c_layout: CLayout) -> CLayout:
    return _POINTER if isinstance(c_layout.ir, ArrayType) else c_layout


def _c_type_of(argument: object) -> Type:
    """Return the type of a variadic argument, if that says all that C needs to know."""
    type = getattr(argument, "type", None)
    if not isinstance(type, Type):
        raise OperandError(
            f"nothing tells the type of the variadic argument {describe(argument)}; "
            "write ll.const(type, value), or pass vararg_types"
        )
    if isinstance(type, IntType) and 1 < type.bits < i32.bits:
        raise OperandError(
            f"C promotes the variadic argument {describe(argument)} to int, by a sign that {type} "
            "does not tell; convert it with sext or zext, or pass vararg_types"
        )
    if isinstance(type, ArrayType):
        raise OperandError(f"C passes no array by value; pass the address of {describe(argument)}")
    return type


def _promoted(steps: Steps, c_layout: CLayout, value: Operand) -> tuple[CLayout, Operand]:
    builder = steps.builder
    if c_layout.ir == f32:
        return CLayout(f64, 8, 8), steps.add(builder.fpext(value, f64))
    if isinstance(c_layout.ir, IntType) and c_layout.ir.bits < i32.bits:
        extend = builder.sext if c_layout.signed else builder.zext
        return CLayout(i32, 4, 4), steps.add(extend(value, i32))
    return c_layout, value
