"""Declaring and defining functions with C signatures."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice

from ..builder import Builder
from ..data import Attribute, StringAttribute
from ..errors import OperandError
from ..ir import Attributes, Function, Module, Operand, Value
from .layout import CType
from .platforms import record_convention
from .signature import Signature
from .steps import Steps
from .transfer import checked, pack, read, unpack, write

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
        entry = function.append_block("entry")
        self.builder = Builder(entry)
        """The builder, which stands in the body."""
        with ExitStack() as undo:
            undo.callback(entry.erase)
            with Steps(self.builder) as steps:
                self.args: tuple[Value, ...] = tuple(self._receive(steps, by_address))
                """The arguments as in C."""
            undo.pop_all()

    def _receive(self, steps: Steps, by_address: bool) -> Iterator[Value]:
        signature = self.signature
        parts = iter(self.function.args[signature._has_hidden_result :])
        for c_layout, passing in zip(signature._params, signature._passings, strict=True):
            own = list(islice(parts, len(passing.types)))
            if passing.mode == "as_is":
                yield own[0]
                continue
            address = unpack(steps, c_layout, passing, own)
            yield address if by_address and c_layout.members else read(steps, c_layout, address)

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
        with Steps(builder) as steps:
            if passing.mode == "by_address":
                write(steps, c_layout, result, self.function.args[0])
                builder.return_()
            else:
                builder.return_(*pack(steps, c_layout, passing, result))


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
    with _declaring(module, name, signature) as function:
        return CFunction(function, signature)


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
    with _declaring(module, name, signature) as function:
        return Definition(function, signature, by_address)


@contextmanager
def _declaring(module: Module, name: str, signature: Signature) -> Iterator[Function]:
    """Get or add the function. If the `with` block raises, the module is left as it was."""
    is_new = name not in module.functions
    function = module.declare_function(name, signature.function_type)
    places = [function.result_attributes, *(arg.attributes for arg in function.args)]
    wanted = signature._attributes(signature._passings)
    with ExitStack() as undo:
        if is_new:
            undo.callback(function.erase)
        for place, attributes in zip(places, wanted, strict=True):
            if not is_new:
                _check_attributes(name, place, attributes)
                undo.callback(_restore, place, tuple(place))
            place.update(attributes)
        yield function
        record_convention(module, signature._convention)
        undo.pop_all()


def _check_attributes(name: str, place: Attributes, wanted: Iterable[Attribute]) -> None:
    present = {str(each) for each in place if each.name in _PASSING_ATTRIBUTES}
    if not present <= set(map(str, wanted)):
        raise OperandError(
            f"@{name} has another C signature already, with {', '.join(sorted(present))}"
        )


def _restore(place: Attributes, attributes: Iterable[Attribute | StringAttribute]) -> None:
    place.clear()
    place.update(attributes)
