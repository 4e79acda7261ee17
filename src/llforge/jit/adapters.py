"""Compiled code that moves arguments and results between slots and their registers."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count, islice

from ..builder import Builder
from ..data import (
    ArrayType,
    FloatType,
    FunctionType,
    IntType,
    PointerType,
    Poison,
    Type,
    VectorType,
    f32,
    f64,
    i1,
    i8,
    i64,
    ptr,
    void,
)
from ..ir import Function, Module, Operand, Value
from .signatures import Signature
from .slots import members_of, slot_kinds, word_count
from .traps import TRAMPOLINE

PROBE = "llforge.probe"
DISPATCHER = "llforge.dispatcher"
CALLBACK = "llforge.callback"

_TWO_POINTERS = FunctionType(void, [ptr, ptr])


def trampoline_module(signature: Signature) -> Module:
    """Define `TRAMPOLINE(function, slots)`, which calls a function with `signature`."""
    entry = _start(TRAMPOLINE, _TWO_POINTERS, signature)
    function, slots = entry.args
    b = Builder(entry.append_block())
    incoming = _each_slot(b, slots)
    result = b.call(
        function,
        [_load(b, type, incoming) for type in signature.type.params],
        type=signature.type,
        calling_convention=signature.calling_convention,
        arg_attributes=signature.arg_attributes,
        result_attributes=signature.result_attributes,
    )
    if result.type != void:
        _store(b, result, _each_slot(b, slots))
    b.ret_void()
    return entry.module


def callback_module(name: str, signature: Signature) -> Module:
    """Define a function with `signature` that calls `DISPATCHER(CALLBACK, slots)`."""
    params, result = signature.type.params, signature.type.result
    entry = _start(name, signature.type, signature)
    entry.calling_convention = signature.calling_convention
    entry.result_attributes.update(signature.result_attributes)
    for argument, attributes in zip(entry.args, signature.arg_attributes, strict=False):
        argument.attributes.update(attributes)
    b = Builder(entry.append_block())
    slots = b.alloca(ArrayType(i64, max(len(slot_kinds(params)), len(slot_kinds([result])), 1)))
    outgoing = _each_slot(b, slots)
    for argument in entry.args:
        _store(b, argument, outgoing)
    dispatcher = entry.module.add_function(DISPATCHER, _TWO_POINTERS)
    b.call(dispatcher, [entry.module.add_global(CALLBACK, i8), slots])
    if result == void:
        b.ret_void()
    else:
        b.ret(_load(b, result, _each_slot(b, slots)))
    return entry.module


def probe_module(signature: Signature) -> Module:
    """Define `PROBE`, an empty function with the type, convention and CPU of `signature`."""
    probe = _start(PROBE, signature.type, signature)
    probe.calling_convention = signature.calling_convention
    Builder(probe.append_block()).unreachable()
    return probe.module


def _start(name: str, type: FunctionType, signature: Signature) -> Function:
    function = Module("adapter").add_function(name, type)
    function.attributes.update(["uwtable", *signature.cpu_attributes])
    return function


def _each_slot(b: Builder, slots: Value) -> Iterator[Value]:
    return (b.gep(i64, slots, [index]) for index in count())


def _load(b: Builder, type: Type, slots: Iterator[Value]) -> Operand:
    if (members := members_of(type)) is not None:
        whole: Operand = Poison(type)
        insert = b.insertelement if isinstance(type, VectorType) else b.insertvalue
        for index, member in enumerate(members):
            whole = insert(whole, _load(b, member, slots), index)
        return whole
    if isinstance(type, PointerType):
        return b.pointer_cast(b.load(ptr, next(slots)), type)
    if type in (f32, f64):  # Not converted here, where the CPU may have no float registers.
        return b.load(type, next(slots))
    assert isinstance(type, IntType | FloatType)
    first, *_ = islice(slots, word_count(type))
    words = b.load(IntType(64 * word_count(type)), first, align=8)
    return b.trunc_or_bitcast(b.int_cast(words, IntType(type.bits), signed=False), type)


def _store(b: Builder, value: Value, slots: Iterator[Value]) -> None:
    type = value.type
    if (members := members_of(type)) is not None:
        extract = b.extractelement if isinstance(type, VectorType) else b.extractvalue
        for index in range(len(members)):
            _store(b, extract(value, index), slots)
    elif isinstance(type, PointerType):
        b.store(b.ptrtoint(value, i64), next(slots))
    elif type in (f32, f64):
        b.store(value, next(slots))
    else:
        assert isinstance(type, IntType | FloatType)
        first, *_ = islice(slots, word_count(type))
        bits = b.trunc_or_bitcast(value, IntType(type.bits))
        words = b.int_cast(bits, IntType(64 * word_count(type)), signed=type != i1)
        b.store(words, first, align=8)
