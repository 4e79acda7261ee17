"""Making a module that holds one function, and a way to call that with nothing but bits."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any

from ...builder import Builder
from ...data import (
    FunctionType,
    IntType,
    PointerType,
    Poison,
    StringAttribute,
    StructType,
    Type,
    VectorType,
    i64,
    ptr,
)
from ...ir import Function, GlobalObject, GlobalVariable, Module, Operand
from ...passes import optimize
from ..values import members_of, scalars_of

ENTRY = "llforge.compare"
"""Takes the bits of each scalar of the arguments, and returns those of the result as a struct."""


def address_function(index: int) -> str:
    """Return the name of the function that gives the address of one of the variables."""
    return f"{ENTRY}.variable.{index}"


def add_harness(function: Function, kept: Collection[str]) -> list[GlobalVariable]:
    """Add `ENTRY`, and drop all that it does not need but the variables that are to be `kept`.

    Returns the variables that the code can write.
    """
    module = function.module
    _drop_all_but(module, {_add_entry(function).name, *kept})
    variables = [
        each
        for each in module.globals
        if not (each.is_declaration or each.is_constant or each.name.startswith("llvm."))
    ]
    for index, each in enumerate(variables):
        getter = module.add_function(address_function(index), FunctionType(ptr))
        Builder(getter.append_block()).ret(each)
    return variables


def _as_integer(scalar: Any) -> IntType:
    return i64 if isinstance(scalar, PointerType) else IntType(scalar.bits)


def _add_entry(function: Function) -> Function:
    signature = function.function_type
    params = [_as_integer(scalar) for param in signature.params for scalar in scalars_of(param)]
    result = StructType([*map(_as_integer, scalars_of(signature.result))])
    entry = function.module.add_function(ENTRY, FunctionType(result, params))
    # Such attributes as the CPU's features decide how vectors are passed.
    entry.attributes.update(a for a in function.attributes if isinstance(a, StringAttribute))
    b, bits = Builder(entry.append_block()), iter(entry.args)
    call = b.call(function, [_join(b, param, bits) for param in signature.params])
    call.result_attributes.update(function.result_attributes)
    for passed, param in zip(call.arg_attributes, function.args, strict=True):
        passed.update(param.attributes)
    b.ret(_join(b, result, _split(b, signature.result, call)))
    return entry


def _join(b: Builder, type: Type, bits: Iterator[Operand]) -> Operand:
    members = members_of(type)
    if members is None:
        cast = b.inttoptr if isinstance(type, PointerType) else b.bitcast
        return cast(next(bits), type)
    whole: Operand = Poison(type)
    insert: Any = b.insertelement if isinstance(type, VectorType) else b.insertvalue
    for index, member in enumerate(members):
        whole = insert(whole, _join(b, member, bits), index)
    return whole


def _split(b: Builder, type: Type, value: Operand) -> Iterator[Operand]:
    members = members_of(type)
    if members is None:
        cast = b.ptrtoint if isinstance(type, PointerType) else b.bitcast
        yield from (cast(value, _as_integer(scalar)) for scalar in scalars_of(type))
        return
    extract: Any = b.extractelement if isinstance(type, VectorType) else b.extractvalue
    for index, member in enumerate(members):
        yield from _split(b, member, extract(value, index))


def _drop_all_but(module: Module, names: Collection[str]) -> None:
    """The rest of a module may need symbols that are not there, and takes time to compile."""
    for name in "llvm.used", "llvm.compiler.used":
        if (roots := module.globals.get(name)) is not None:
            roots.erase()
    for each in (*module.functions, *module.globals, *module.aliases, *module.ifuncs):
        if not (each.is_declaration or each.name.startswith("llvm.")):
            each.dll_storage = None
            each.linkage = "external" if each.name in names else "internal"
            if isinstance(each, GlobalObject):
                each.comdat = None
    optimize(module, "globaldce")
