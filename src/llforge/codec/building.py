"""From data to a live module."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cache
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any

from msgspec.structs import fields

from .. import data, ir
from ..data import Null, PointerType, StructType, i8
from ..data.types import spell_name
from ..errors import Error, OperandError, VerifyError, describe
from ..ir.transactions import Transaction
from .bodies import Body, define, verify_body
from .collector import collector_paused
from .references import References, placed
from .walking import data_within, post_order, settings_of

# These may refer to other globals, so they wait until all are there.
_CONSTANT_SETTINGS = ("initializer", "aliasee", "resolver", "personality", "prefix", "prologue")


def from_data(
    module: data.Module, *, verify: bool = True, context: ir.Context | None = None
) -> ir.Module:
    """Build a live module from data.

    Data that is not valid IR raises an `OperandError` or `VerifyError` that names the place. With
    `verify=False` only what LLVM cannot hold at all is refused.
    """
    if not isinstance(module, data.Module):
        hint = "; wrap it as data.Module([function])" if isinstance(module, data.Function) else ""
        raise OperandError(f"expected a llforge.data.Module, not {describe(module)}{hint}")
    live = ir.Module(module.name, context=context)
    references = References(live)
    try:
        # Other modules of a shared context would see the structs that a failure left behind.
        with collector_paused(), nullcontext() if context is None else Transaction(live):
            _build(module, live, references)
            if verify:
                _verify(module, live)
    except BaseException:
        live.close()
        raise
    finally:
        references.resolve.release()
    return live


def _build(module: data.Module, live: ir.Module, references: References) -> None:
    _set_target(module, live)
    _add_structs(module, live)
    _order_metadata_kinds(module, live)

    symbols = []
    for symbol in module.symbols:
        with _within(_spell(symbol)):
            symbols.append((symbol, _declare(symbol, live, references)))

    references.add_table(module.metadata)
    for name, nodes in module.named_metadata:  # type: ignore[str-unpack]
        with _within(f"the named metadata {describe(name)}"):
            if name in live.named_metadata:
                raise OperandError("it is defined twice")
            live.named_metadata[name] = references.resolve(nodes)

    for symbol, handle in symbols:
        with _within(_spell(symbol)):
            for setting in _CONSTANT_SETTINGS:
                if (value := getattr(symbol, setting, None)) is not None:
                    setattr(handle, setting, references.resolve(value))
            for kind, node in getattr(symbol, "metadata", ()):
                handle.metadata.add(kind, references.resolve(node))
    for symbol, handle in symbols:
        if isinstance(symbol, data.Function) and symbol.blocks:
            Body(symbol, handle, references).build()


def _text(name: str | int) -> str:
    """A number only tells unnamed values apart within the data."""
    return name if isinstance(name, str) else ""


def _spell(symbol: data.GlobalValue) -> str:
    return f"@{spell_name(symbol.name)}"


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise placed(error, place) from None


def _set_target(module: data.Module, live: ir.Module) -> None:
    if module.triple and module.data_layout is None:
        live.target = module.triple
    elif module.triple is not None:
        live.triple, live.data_layout = module.triple, ""
    for setting in ("data_layout", "source_filename", "asm"):
        if (value := getattr(module, setting)) is not None:
            setattr(live, setting, value)


def _add_structs(module: data.Module, live: ir.Module) -> None:
    """Add each struct after those in it, so that the limit of nesting sees its whole depth."""
    by_name = {}
    for struct in module.structs:
        if struct.name in by_name:
            raise OperandError(f"the struct {struct} is defined twice")
        by_name[struct.name] = struct

    def parts(whole: Any) -> Iterable[Any]:
        for part in data_within(whole):
            if isinstance(part, StructType) and part.fields is None:
                part = by_name.get(part.name, part)
            yield part

    for each in post_order(module.structs, parts):
        if isinstance(each, StructType) and each.name is not None:
            with _within(f"the struct {each}"):
                live.add_struct(each)


def _order_metadata_kinds(module: data.Module, live: ir.Module) -> None:
    """LLVM lists attachments in the order in which it first met their kinds, so meet them so."""
    blocks = (block for function in module.functions for block in function.blocks)
    holders = (*module.symbols, *(item for block in blocks for item in block.instructions))
    lists = (getattr(holder, "metadata", ()) for holder in holders)
    order = TopologicalSorter[str]()
    for kinds in dict.fromkeys(tuple(dict(pairs)) for pairs in lists if len(pairs) > 1):
        for earlier, later in pairwise(kinds):
            order.add(later, earlier)
    scratch = live.add_global("", i8)
    # Data that is written by hand need not agree on any order.
    with suppress(CycleError):
        for kind in order.static_order():
            # A kind that refuses the empty node is one of LLVM's own, which it knows already.
            with suppress(OperandError):
                scratch.metadata[kind] = ()
    scratch.erase()


def _declare(symbol: data.GlobalValue, live: ir.Module, references: References) -> Any:
    """Add a global with all the settings that refer to nothing else."""
    if symbol.name in references.globals:
        raise OperandError("this name is defined twice")
    name, space = _text(symbol.name), symbol.address_space
    handle: ir.GlobalValue
    match symbol:
        case data.Function():
            handle = _declare_function(symbol, name, live, references)
        case data.GlobalVariable():
            handle = live.add_global(name, symbol.value_type, address_space=space)
        case data.Alias():
            handle = live.add_alias(name, symbol.value_type, Null(PointerType(space)))
        case data.IFunc(value_type=data.FunctionType() as signature):
            handle = live.add_ifunc(name, signature, Null(PointerType(space)))
        case _:
            raise OperandError("an ifunc needs a FunctionType")
    for setting, default in _early_settings(type(symbol)):
        if (value := getattr(symbol, setting)) != default:
            setattr(handle, setting, value)
    if isinstance(symbol, data.GlobalObject) and isinstance(handle, ir.GlobalObject):
        _set_attributes(handle.attributes, symbol.attributes)
    if symbol.name != "":
        references.globals[symbol.name] = handle
    return handle


def _declare_function(
    function: data.Function, name: str, live: ir.Module, references: References
) -> ir.Function:
    """Add a function with its empty blocks, since constants may hold their addresses."""
    # Named afterwards, or LLVM would give an intrinsic attributes that the data does not have.
    handle = live.add_function("", function.function_type, address_space=function.address_space)
    handle.name = name
    _set_attributes(handle.result_attributes, function.result_attributes)
    scope = references.scopes[handle] = {}
    for argument, param in zip(handle.args, function.params, strict=True):
        assert isinstance(param, data.Parameter)
        define(scope, param.name, argument)
        argument.name = _text(param.name)
        if param.attributes:
            argument.attributes.update(param.attributes)
    for block in function.blocks:
        define(scope, block.name, handle.append_block(_text(block.name)))
    return handle


def _set_attributes(live: ir.Attributes, attributes: Any) -> None:
    if attributes:
        live.update(attributes)


@cache
def _early_settings(kind: type[data.GlobalValue]) -> list[tuple[str, Any]]:
    """Each with its default. The linkage comes before the settings that depend on it."""
    wanted = set(settings_of(kind)).difference(_CONSTANT_SETTINGS)
    return [(field.name, field.default) for field in fields(kind) if field.name in wanted]


def _verify(module: data.Module, live: ir.Module) -> None:
    try:
        live.verify()
    except VerifyError:
        for function, handle in zip(module.functions, live.functions, strict=True):
            if function.blocks:
                verify_body(function, handle)
        raise
