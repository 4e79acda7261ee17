"""`diff` and its result."""

from __future__ import annotations

import os
import re
import sys
from collections import defaultdict, deque
from collections.abc import Iterator
from functools import cached_property
from itertools import islice, zip_longest
from typing import TextIO

from ...errors import OperandError, counted, describe
from ...ir import Function, Module
from ...ir.highlighting import highlighted
from .listing import Key, Listing
from .matching import Matcher, Pair
from .report import Entry, report

_ORIGIN = re.compile(r"(?:; ModuleID = .*\n)?(?:source_filename = .*\n)?")
_MOST_TRIES = 32


class Diff:
    """What `diff` has found. It is false if that is nothing, and `str` gives the text.

    It describes the IR as it was then, whatever happens to that later.
    """

    def __init__(self) -> None:
        self._matcher: Matcher | None = None
        self._entries: list[Entry] = []

    @cached_property
    def functions(self) -> tuple[str, ...]:
        """The names of the functions that differ, or that only one side has."""
        if self._matcher is None:
            return ()
        in_old, in_new = set(self._matcher.old.functions), set(self._matcher.new.functions)
        keys = (
            old if old in in_old else new if new in in_new else None for old, new in self._entries
        )
        return tuple(dict.fromkeys(_name_of(key) for key in keys if key))

    def show(self, file: TextIO | None = None) -> None:
        """Print the text, in colour on a terminal unless `NO_COLOR` is set."""
        file, text = file or sys.stdout, str(self)
        if file and file.isatty() and not os.getenv("NO_COLOR") and os.getenv("TERM") != "dumb":
            from pygments import highlight  # Slow to import.
            from pygments.formatters.terminal import TerminalFormatter
            from pygments.lexers.diff import DiffLexer

            text = text and highlight(text, DiffLexer(), TerminalFormatter())
        print(text, end="", file=file, flush=True)

    @cached_property
    def _text(self) -> str:
        lines = report(self._matcher, self._entries) if self._matcher else ()
        return "".join(f"{line}\n" for line in lines)

    def __bool__(self) -> bool:
        return bool(self._entries)

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        keys = [old or new or "" for old, new in self._entries]
        more = f" and {counted(len(keys) - 3, 'other')}" if len(keys) > 3 else ""
        return f"<Diff in {', '.join(keys[:3])}{more}>" if keys else "<Diff: none>"

    def _repr_html_(self) -> str | None:
        return highlighted(self, "diff") if self else None


def diff(a: Module | Function, b: Module | Function) -> Diff:
    """Compare two modules or two functions, of any contexts.

    The result is false if they differ only in the names and numbers of arguments, blocks,
    instructions and structs, in the numbers of metadata, attribute groups and unnamed globals, in
    the order of their definitions, or in the module's name and `source_filename`. Of two functions,
    their own names do not count either. A function differs also if a struct, attribute group or
    metadata node that it uses does.

    Raises `OperandError` for a module and a function.

    Examples:
        >>> a = ll.parse("define i32 @f(i32 %x) { %y = add i32 %x, 1  ret i32 %y }")
        >>> b = ll.parse("define i32 @f(i32 %0) { %2 = add i32 %0, 1  ret i32 %2 }")
        >>> bool(ll.check.diff(a, b))
        False
        >>> b.functions["f"].instructions[0].update(nsw=True)
        >>> found = ll.check.diff(a, b)
        >>> found.functions
        ('f',)
        >>> found.show()
        @@ @f @@
         define i32 @f(i32 %0) {
         1:
        -  %y = add i32 %x, 1
        +  %2 = add nsw i32 %0, 1
           ret i32 %2
         }
    """
    result = Diff()
    if isinstance(a, Module) and isinstance(b, Module):
        old, new = _text_of(a), _text_of(b)
        if old != new:
            result._matcher = Matcher(Listing(a, old), Listing(b, new))
            result._entries = list(_differences(result._matcher))
    elif isinstance(a, Function) and isinstance(b, Function):
        if found := _difference_of_functions(a, b):
            result._matcher, result._entries = found[0], [found[1]]
    else:
        raise OperandError(
            f"diff compares two modules or two functions, not {describe(a)} and {describe(b)}"
        )
    return result


def _text_of(module: Module) -> str:
    return _ORIGIN.sub("", str(module), count=1)


def _difference_of_functions(a: Function, b: Function) -> tuple[Matcher, Pair] | None:
    old, new = (Listing(each.module, _text_of(each.module)) for each in (a, b))
    pair = old.functions[a.module.functions.index(a)], new.functions[b.module.functions.index(b)]
    # Where one calls itself, the other may call itself too, or the first, as a clone does.
    for in_header_only in (False,) if pair[0] == pair[1] else (True, False):
        old.ignore_name(pair[0], in_header_only=in_header_only)
        new.ignore_name(pair[1], in_header_only=in_header_only)
        matcher = Matcher(old, new)
        if not matcher.differs(pair):
            return None
    return matcher, pair


def _differences(matcher: Matcher) -> Iterator[Entry]:
    in_old, in_new = set(matcher.old.named), set(matcher.new.named)
    for key in matcher.old.named:
        if key not in in_new:
            yield key, None
        elif matcher.differs((key, key)):
            yield key, key
    yield from ((None, key) for key in matcher.new.named if key not in in_old)
    yield from _differences_of_unnamed_globals(matcher)


def _differences_of_unnamed_globals(matcher: Matcher) -> Iterator[Entry]:
    """Those that no use has paired go with the next that reads the same, or else with the next."""
    old, new, (of_old, of_new) = matcher.old, matcher.new, matcher.partners
    alike: defaultdict[str, deque[Key]] = defaultdict(deque)
    for key in new.unnamed_globals:
        alike[new.shape(new.text(key), numbered=True).text].append(key)
    for key in old.unnamed_globals:
        others = alike[old.shape(old.text(key), numbered=True).text]
        while others and others[0] in of_new:
            others.popleft()
        for other in islice(others, _MOST_TRIES):
            if key not in of_old and other not in of_new:
                matcher.differs((key, other))
    pairs = [(key, of_old[key]) for key in old.unnamed_globals if key in of_old]
    yield from filter(matcher.differs, pairs)
    yield from zip_longest(
        [key for key in old.unnamed_globals if key not in of_old],
        [key for key in new.unnamed_globals if key not in of_new],
    )


def _name_of(key: Key) -> str:
    spelt = key[1:].strip('"').encode()
    name = re.sub(rb"\\(\\|..)", lambda e: e[1] if e[1] == b"\\" else bytes([int(e[1], 16)]), spelt)
    return name.decode(errors="surrogateescape")
