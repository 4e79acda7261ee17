"""The text of a diff."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise

from .listing import Key, Listing
from .matching import Matcher, Pair
from .renaming import same_lines

Entry = tuple[Key | None, Key | None]
"""A definition that differs, on each side that has it."""

_CONTEXT = 3


def report(matcher: Matcher, entries: Iterable[Entry]) -> Iterator[str]:
    """Yield the lines of the diff. A struct, group or node that many use is shown once."""
    seen: set[Pair] = set()
    for old, new in entries:
        yield f"@@ {' and '.join(dict.fromkeys(filter(None, (old, new))))} @@"
        if old and new:
            yield from _changed(matcher, (old, new), seen)
        elif old:
            yield from _whole("-", matcher.old, old)
        elif new:
            yield from _whole("+", matcher.new, new)


def _whole(sign: str, listing: Listing, key: Key) -> list[str]:
    return [sign + listing.shown(line) for line in listing.text(key).split("\n")]


def _changed(matcher: Matcher, pair: Pair, seen: set[Pair]) -> Iterator[str]:
    seen.add(pair)
    old, new = matcher.old, matcher.new
    old_lines, new_lines = old.text(pair[0]).split("\n"), new.text(pair[1]).split("\n")
    old_shapes = [old.shape(line, numbered=False) for line in old_lines]
    new_shapes = [new.shape(line, numbered=False) for line in new_lines]

    unchanged, causes = [(-1, -1)], []
    for i, j in same_lines(old_shapes, new_shapes):
        references = zip(old_shapes[i].references, new_shapes[j].references, strict=True)
        different = [each for each in references if each != pair and matcher.differs(each)]
        found = [cause for each in different for cause in matcher.causes(each, seen)]
        causes += found
        if not found and not any(map(matcher.is_cause, different)):
            unchanged.append((i, j))
    unchanged.append((len(old_lines), len(new_lines)))

    lines: list[str] = []
    for (i, j), (next_i, next_j) in pairwise(unchanged):
        lines += [f"-{old.shown(line)}" for line in old_lines[i + 1 : next_i]]
        lines += [f"+{new.shown(line)}" for line in new_lines[j + 1 : next_j]]
        lines += [f" {new.shown(line)}" for line in new_lines[next_j : next_j + 1]]
    if all(line[0] == " " for line in lines):
        yield " ; differs only in what it refers to, which is shown above"
        return
    yield from _without_far_context(lines)
    for cause in causes:
        if cause in matcher.shared_otherwise:
            yield " ; these read the same, but other things share them"
        yield from _whole("-", old, cause[0])
        yield from _whole("+", new, cause[1])


def _without_far_context(lines: list[str]) -> Iterator[str]:
    runs = [list(run) for _, run in groupby(lines, key=lambda line: line[0] == " ")]
    for index, run in enumerate(runs):
        # The first line says which function this is.
        head = run[: _CONTEXT if index else 1]
        tail = run[-_CONTEXT:] if index < len(runs) - 1 else []
        is_long = run[0][0] == " " and len(run) > len(head) + len(tail) + 1
        yield from [*head, "   ...", *tail] if is_long else run
