"""Declaring and defining functions with C signatures."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice

from ..builder import Builder
from ..errors import OperandError
from ..ir import Function, Module, Operand, Value
from .layout import CType
from .signature import Signature
from .transfer import checked, pack, unpack, write

_PASSING_ATTRIBUTES = frozenset({"signext", "zeroext", "byval", "sret", "alignstack"})


class CFunction:
    """A function that follows C's rules."""

    def __init__(self, function: Function, signature: Signature) -> None:
        self.function = function
        """The function in IR."""
        self.signature = signature
        """Its signature in C."""

    def call(
        self,
        builder: Builder,
        args: Iterable[object] = (),
        *,
        vararg_types: Iterable[CType] | None = None,
        into: Operand | None = None,
        name: str = "",
    ) -> Value:
        """Call it, from this module or another, as `Signature.call` does."""
        return self.signature.call(
            builder, self.function, args, vararg_types=vararg_types, into=into, name=name
        )

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.function!r}>"


class Definition(CFunction):
    """A C function whose body is being built."""

    def __init__(self, function: Function, signature: Signature, by_address: bool) -> None:
        super().__init__(function, signature)
        self.builder = Builder(function.append_block("entry"))
        """The builder, which stands in the body."""
        parts, args = iter(function.args[signature._has_hidden_result :]), list[Value]()
        for c_layout, passing in zip(signature._params, signature._passings, strict=True):
            own = list(islice(parts, len(passing.types)))
            if passing.mode == "as_is":
                args.append(own[0])
                continue
            address = unpack(self.builder, c_layout, passing, own)
            if by_address and c_layout.members:
                args.append(address)
            else:
                args.append(self.builder.load(c_layout.ir, address, align=c_layout.align))
        self.args: tuple[Value, ...] = tuple(args)
        """The arguments as in C."""

    def return_(self, value: object = None) -> None:
        """Return a C value, for which a struct's address may stand. More code may follow."""
        builder, c_layout, passing = self.builder, self.signature._result, self.signature._returning
        self.signature._check_builder(builder)
        if builder.function != self.function:
            raise OperandError(f"the builder has left @{self.function.name}")
        if (value is None) != (c_layout is None):
            needs = f"needs a value of type {c_layout.ir}" if c_layout else "takes no value"
            raise OperandError(f"return_ of @{self.function.name} {needs}")
        if c_layout is None:
            builder.return_()
            return
        result = checked(builder, c_layout, value, "the result")
        if passing.mode == "by_address":
            write(builder, c_layout, result, self.function.args[0])
            builder.return_()
        else:
            builder.return_(*pack(builder, c_layout, passing, result))


def declare(
    module: Module,
    name: str,
    result: CType | None,
    params: Iterable[CType] = (),
    *,
    vararg: bool = False,
) -> CFunction:
    """Get or add the function with this name and C signature; `result` is None for `void`."""
    signature = Signature(module, result, params, vararg=vararg)
    return CFunction(_declare(module, name, signature), signature)


def define(
    module: Module,
    name: str,
    result: CType | None,
    params: Iterable[CType] = (),
    *,
    by_address: bool = False,
) -> Definition:
    """Start the body of a function that C can call. It may have been declared before.

    With `by_address`, the `args` that are structs or unions are the addresses of its own copies.
    """
    signature = Signature(module, result, params)
    if (known := module.functions.get(name)) and not known.is_declaration:
        raise OperandError(f"@{name} is defined already")
    return Definition(_declare(module, name, signature), signature, by_address)


def _declare(module: Module, name: str, signature: Signature) -> Function:
    is_new = name not in module.functions
    function = module.declare_function(name, signature.function_type)
    places = [function.result_attributes, *(arg.attributes for arg in function.args)]
    wanted = signature._attributes(signature._passings)
    for place, attributes in zip(places, wanted, strict=True) if not is_new else ():
        present = {str(each) for each in place if each.name in _PASSING_ATTRIBUTES}
        if not present <= set(map(str, attributes)):
            raise OperandError(
                f"@{name} has another C signature already, with {', '.join(sorted(present))}"
            )
    for place, attributes in zip(places, wanted, strict=True):
        place.update(attributes)
    return function
