"""Fits an instrumented module to the JIT, which has no profile runtime.

LLVM's instrumentation leaves its counters in sections, for a linker to join and a runtime to walk.
Here each unit keeps its own, with one table that leads to them. So they work in every mode, and
tie no unit to another.
"""

from __future__ import annotations

import hashlib
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from ..data import ArrayType, ConstantData, ConstantInt, Linkage, Null, Visibility, i64, ptr
from ..errors import OperandError
from ..ir import Alias, Function, GlobalValue, GlobalVariable, Module, Value, parse
from ..target.instrumented import FILE_NAME, RUNTIME_HOOK, VERSION
from .objects import COUNTER_TABLE

SLOTS = 24
"""How many values a site keeps apart, as in clang's runtime. Each has a key and a count."""

# The upper half of the version has flags. These are known: counters at the entries of loops,
# on IR, after inlining, and at the entries of functions.
_KNOWN_FLAGS = 0b1111 << 55
_ON_IR = 1 << 56

# A key is the value plus 1, so that 0 means a free slot. Once all are taken, a new value wears down
# the rarest and then takes its place; only there can threads lose a count.
_VALUE_PROFILER = f"""
define void @__llvm_profile_instrument_target(i64 %value, ptr %sites, i32 %number) nounwind {{
start:
  %key = add i64 %value, 1
  %site = getelementptr [{SLOTS} x [2 x i64]], ptr %sites, i32 %number
  %end = getelementptr [{SLOTS} x [2 x i64]], ptr %site, i32 1
  br label %search
search:
  %slot = phi ptr [%site, %start], [%following, %other]
  %rarest = phi ptr [%site, %start], [%rarest.now, %other]
  %least = phi i64 [-1, %start], [%least.now, %other]
  %counter = getelementptr i64, ptr %slot, i32 1
  %held = load atomic i64, ptr %slot monotonic, align 8
  %is.free = icmp eq i64 %held, 0
  br i1 %is.free, label %claim, label %compare
claim:
  %exchange = cmpxchg ptr %slot, i64 0, i64 %key monotonic monotonic
  %winner = extractvalue {{i64, i1}} %exchange, 0
  %has.won = extractvalue {{i64, i1}} %exchange, 1
  br i1 %has.won, label %found, label %compare
compare:
  %owner = phi i64 [%held, %search], [%winner, %claim]
  %is.same = icmp eq i64 %owner, %key
  br i1 %is.same, label %found, label %other
found:
  atomicrmw add ptr %counter, i64 1 monotonic
  ret void
other:
  %count = load atomic i64, ptr %counter monotonic, align 8
  %is.rarer = icmp ult i64 %count, %least
  %rarest.now = select i1 %is.rarer, ptr %slot, ptr %rarest
  %least.now = select i1 %is.rarer, i64 %count, i64 %least
  %following = getelementptr [2 x i64], ptr %slot, i32 1
  %is.last = icmp eq ptr %following, %end
  br i1 %is.last, label %full, label %search
full:
  %its.counter = getelementptr i64, ptr %rarest.now, i32 1
  %is.worn = icmp ule i64 %least.now, 1
  br i1 %is.worn, label %replace, label %wear
wear:
  %less = sub i64 %least.now, 1
  store atomic i64 %less, ptr %its.counter monotonic, align 8
  ret void
replace:
  store atomic i64 %key, ptr %rarest.now monotonic, align 8
  store atomic i64 1, ptr %its.counter monotonic, align 8
  ret void
}}

; Sizes up to 8 and powers of two up to 512 count as they are, and others as the least of a range.
define void @__llvm_profile_instrument_memop(i64 %size, ptr %sites, i32 %number) nounwind {{
  %capped = call i64 @llvm.umin.i64(i64 %size, i64 513)
  %zeros = call i64 @llvm.ctlz.i64(i64 %capped, i1 false)
  %shift = sub i64 63, %zeros
  %power = shl i64 1, %shift
  %least = add i64 %power, 1
  %rounded = call i64 @llvm.umin.i64(i64 %capped, i64 %least)
  %is.small = icmp ule i64 %size, 8
  %value = select i1 %is.small, i64 %size, i64 %rounded
  tail call void @__llvm_profile_instrument_target(i64 %value, ptr %sites, i32 %number)
  ret void
}}
"""
_HELPERS = ("__llvm_profile_instrument_target", "__llvm_profile_instrument_memop")


class CountedFunction(NamedTuple):
    """A row of the table, which holds the addresses of its counters, its sites and itself."""

    name: str
    name_hash: int
    hash: int
    counters: int
    call_sites: int
    size_sites: int


class Counters(NamedTuple):
    """What a unit counts. `functions` is None for a kind of instrumentation that cannot be read."""

    version: int
    functions: tuple[CountedFunction, ...] | None


def gather_counters(module: Module) -> Counters:
    """Change the module so that it needs no runtime, and describe its table."""
    version = _number(getattr(module.get(VERSION), "initializer", None))
    for mark in map(module.get, (VERSION, FILE_NAME, RUNTIME_HOOK)):
        if isinstance(mark, GlobalVariable):
            _make_private(mark)
    if isinstance(user := module.get(f"{RUNTIME_HOOK}_user"), Function):  # LLVM's, for Mach-O.
        user.visibility, user.linkage = Visibility.DEFAULT, Linkage.INTERNAL
    if (version & ~_KNOWN_FLAGS) >> 32 or not version & _ON_IR:
        return Counters(version, None)
    own = {variable: None for variable in module.globals if "__llvm_prf_" in variable.section}
    names = {
        int.from_bytes(hashlib.md5(name, usedforsecurity=False).digest()[:8], "little"): name
        for variable in own
        if "__llvm_prf_names" in variable.section
        for name in _names_in(variable)
    }
    records = [variable for variable in own if "__llvm_prf_data" in variable.section]
    _stop_keeping(module, own)
    for variable in own:
        _make_private(variable)

    rows = [_take_record(module, record, names) for record in records]
    addresses = [address for _, row in rows for address in row]
    module.add_global(COUNTER_TABLE, ArrayType(ptr, len(addresses)), addresses, constant=True)
    if any(map(module.get, _HELPERS)):
        for name, helper in zip(_HELPERS, map(module.get, _HELPERS), strict=True):
            if helper is not None and not helper.is_declaration:
                raise OperandError(f"the module defines @{name}, but the JIT needs no such runtime")
        module.link(parse(_VALUE_PROFILER, isolate=False), consume=True)
        for name in _HELPERS:
            module.functions[name].linkage = Linkage.INTERNAL
    return Counters(version, tuple(function for function, _ in rows))


def _take_record(
    module: Module, record: GlobalVariable, names: dict[int, bytes]
) -> tuple[CountedFunction, tuple[object, ...]]:
    """Erase LLVM's record of a function, and return our own with its row of the table."""
    fields = _elements_of(record.initializer)
    if len(fields) != 9 or _number(fields[0]) not in names:
        raise _malformed(record)
    name_hash, hash, offset, _, target, _, _, site_counts, _ = fields
    counters = offset
    while isinstance(counters, Value) and not isinstance(counters, GlobalValue):
        counters = counters.operands[0]
    if not isinstance(counters, GlobalVariable):
        raise _malformed(record)
    if not isinstance(array := counters.value_type, ArrayType) or array.element != i64:
        raise _malformed(record)
    counts = [_number(count) for count in _elements_of(site_counts)] or [0, 0]

    room = ArrayType(i64, sum(counts) * SLOTS * 2)
    sites = module.add_global("sites", room, Null(room), linkage=Linkage.PRIVATE)
    sites.align = 8
    record.initializer = Null(record.value_type)
    record.replace_all_uses_with(sites)
    record.erase()
    name = names[_number(name_hash)].decode(errors="surrogateescape")
    function = CountedFunction(name, _number(name_hash), _number(hash), array.count, *counts[:2])
    return function, (counters, sites, _address_in_code(target))


def _address_in_code(target: object) -> object:
    """Return what a pointer to the function holds, which may be a stub or another unit's copy."""
    if isinstance(target, Alias):
        alias, target = target, target.aliasee
        if alias.name.endswith(".local") and not alias.uses:
            alias.erase()
    if not isinstance(target, Function) or target.is_declaration:
        return Null(ptr)
    return Null(ptr) if target.linkage == Linkage.AVAILABLE_EXTERNALLY else target


def _stop_keeping(module: Module, own: dict[GlobalVariable, None]) -> None:
    """Take them out of the lists of what is used, each of which would be rebuilt for each one."""
    for name in ("llvm.used", "llvm.compiler.used"):
        if isinstance(old := module.get(name), GlobalVariable):
            others = [each for each in _elements_of(old.initializer) if each not in own]
            old.erase()
            if others:
                array = ArrayType(ptr, len(others))
                new = module.add_global(name, array, others, linkage=Linkage.APPENDING)
                new.section = "llvm.metadata"


def _make_private(variable: GlobalVariable) -> None:
    if variable.is_declaration:
        variable.initializer = Null(variable.value_type)
    variable.comdat, variable.section = None, ""
    variable.visibility = Visibility.DEFAULT
    variable.linkage = Linkage.PRIVATE


def _names_in(variable: GlobalVariable) -> Iterator[bytes]:
    """The names follow their size, and their size when compressed, which is 0 if they are not."""
    if not isinstance(content := variable.initializer, ConstantData):
        raise _malformed(variable)
    rest = iter(content.data)
    _read_leb128(rest)
    is_compressed = _read_leb128(rest) > 0
    try:
        yield from (zlib.decompress(bytes(rest)) if is_compressed else bytes(rest)).split(b"\1")
    except zlib.error:
        raise _malformed(variable) from None


def _read_leb128(content: Iterator[int]) -> int:
    number = 0
    for position, byte in enumerate(content):
        number |= (byte & 0x7F) << 7 * position
        if byte < 0x80:
            break
    return number


def _elements_of(constant: object) -> list[object]:
    if isinstance(constant, Value):
        return list(constant.operands)
    return list(getattr(constant, "elements", ()))


def _number(constant: object) -> int:
    return constant.unsigned if isinstance(constant, ConstantInt) else 0


def _malformed(variable: GlobalVariable) -> OperandError:
    return OperandError(f"@{variable.name} is not as the instrumentation of LLVM 22 leaves it")
