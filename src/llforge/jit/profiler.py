"""Reads the counters of instrumented units."""

from __future__ import annotations

import ctypes
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from .. import _core
from ..errors import Error
from ..passes.profiles import Profile
from .counters import SLOTS, CountedFunction, Counters
from .objects import COUNTER_TABLE
from .units import Unit

_UNKNOWN_FUNCTION = 0
_WORD = 8


class _Row(NamedTuple):
    """A function, with its addresses once its unit is linked."""

    function: CountedFunction
    version: int
    counters: int = 0
    sites: int = 0
    address: int = 0


class _Tally:
    """The counts of all copies of one function."""

    def __init__(self, function: CountedFunction) -> None:
        self.counters = [0] * function.counters
        self.sites = [Counter[int]() for _ in range(function.call_sites + function.size_sites)]

    def add(self, other: _Tally) -> None:
        self.counters = [a + b for a, b in zip(self.counters, other.counters, strict=True)]
        for site, more in zip(self.sites, other.sites, strict=True):
            site.update(more)


class _Tallies(dict[tuple[CountedFunction, int], _Tally]):
    """By function and version."""

    def __missing__(self, key: tuple[CountedFunction, int]) -> _Tally:
        return self.setdefault(key, _Tally(key[0]))

    def read(self, row: _Row, names: dict[int, int]) -> None:
        """Add what is in memory. `names` has the hash of the name of the function at an address."""
        function, tally = row.function, self[row.function, row.version]
        if not row.counters:
            return
        for index, count in enumerate(_words(row.counters, function.counters)):
            tally.counters[index] += count
        for site, _, value, count in _seen_values(row, len(tally.sites)):
            is_call = site < function.call_sites
            tally.sites[site][names.get(value, _UNKNOWN_FUNCTION) if is_call else value] += count


class Profiler:
    """The counts of one JIT. The caller holds its lock, so that no unit is freed meanwhile."""

    def __init__(self) -> None:
        self.units: dict[Unit, Counters] = {}
        self._past = _Tallies()

    def profile(self) -> Profile:
        """Return all that has been counted so far."""
        for unit, counters in self.units.items():
            if counters.functions is None:
                raise Error(
                    f"{unit.name} is instrumented in a way that only clang's runtime can read; "
                    "use profile_generate=True, or -fprofile-generate without further options"
                )
        rows, tallies = self._all_rows(), _Tallies()
        names = _names_by_address(rows)
        for key, tally in self._past.items():
            tallies[key].add(tally)
        for row in rows:
            tallies.read(row, names)
        try:
            return Profile._of_counts(_record(*key, tally) for key, tally in tallies.items())
        except Error as error:
            raise Error(f"the units of this JIT do not make one profile: {error.message}") from None

    def retire(self, unit: Unit) -> None:
        """Keep the counts of a unit that is about to be freed, and those of calls into it."""
        leaving = list(_rows_of(unit, self.units.pop(unit))) if unit in self.units else []
        if not unit.linked:
            return
        staying = self._all_rows()
        lasting = _names_by_address(staying)
        names = lasting | _names_by_address(leaving)
        for row in leaving:
            self._past.read(row, names)
        # Another function may come to lie at such an address.
        for row in staying:
            for site, counter, address, count in _seen_values(row, row.function.call_sites):
                if address not in lasting:
                    ctypes.c_uint64.from_address(counter).value = 0
                    past = self._past[row.function, row.version]
                    past.sites[site][names.get(address, _UNKNOWN_FUNCTION)] += count

    def _all_rows(self) -> list[_Row]:
        return [row for unit, counters in self.units.items() for row in _rows_of(unit, counters)]


def _rows_of(unit: Unit, counters: Counters) -> Iterator[_Row]:
    functions = counters.functions or ()
    table = unit.linked.image.find(COUNTER_TABLE) if unit.linked and functions else None
    addresses = _words(table.address, 3 * len(functions)) if table else []
    for index, function in enumerate(functions):
        yield _Row(function, counters.version, *addresses[3 * index : 3 * index + 3])


def _names_by_address(rows: list[_Row]) -> dict[int, int]:
    return {row.address: row.function.name_hash for row in rows if row.address}


def _seen_values(row: _Row, sites: int) -> Iterator[tuple[int, int, int, int]]:
    """Give the site, the counter's address, the value and the count of each slot that is in use."""
    words = _words(row.sites, sites * SLOTS * 2) if row.sites and sites else []
    for slot, (key, count) in enumerate(zip(words[::2], words[1::2], strict=True)):
        if key and count:
            yield slot // SLOTS, row.sites + (2 * slot + 1) * _WORD, key - 1, count


def _words(address: int, count: int) -> list[int]:
    return memoryview(ctypes.string_at(address, count * _WORD)).cast("Q").tolist()


def _record(function: CountedFunction, version: int, tally: _Tally) -> _core.FunctionCounts:
    # The format has room for 255 values at a site.
    sites = tuple(tuple(site.most_common(255)) for site in tally.sites)
    return _core.FunctionCounts(
        name=function.name,
        hash=function.hash,
        version=version,
        counters=tuple(tally.counters),
        call_targets=sites[: function.call_sites],
        sizes=sites[function.call_sites :],
    )
