"""Which lines of two texts go together, in time that grows with their length.

`difflib` takes quadratic time or worse on lines that repeat, as instructions without names do.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import TypeAlias

Match = tuple[int, int]
"""The positions of two equal lines."""

_Trail: TypeAlias = "tuple[int, int, int, _Trail] | None"
"""Where a run of equal lines ends on each side, its length, and the runs before it."""

_MOST_EDITS = 64


def align(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Match]:
    """Return the positions of equal lines, rising on both sides."""
    matches: list[Match] = []
    anchors = [(-1, -1), *_anchors(old, new), (len(old), len(new))]
    for (i, j), (next_i, next_j) in pairwise(anchors):
        if next_i - i > 1 and next_j - j > 1:
            between = _fewest_edits(old[i + 1 : next_i], new[j + 1 : next_j])
            matches += [(i + 1 + x, j + 1 + y) for x, y in between]
        matches.append((next_i, next_j))
    return matches[:-1]


def _anchors(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Match]:
    """The longest rising series of lines that each side has once, as in patience diff."""
    in_old, in_new = Counter(old), Counter(new)
    places = {line: j for j, line in enumerate(new) if in_new[line] == 1 == in_old[line]}
    ends: list[int] = []
    trails: list[_Trail] = [None]
    for i, line in enumerate(old):
        if (j := places.get(line)) is not None:
            length = bisect_left(ends, j)
            ends[length : length + 1] = [j]
            trails[length + 1 : length + 2] = [(i + 1, j + 1, 1, trails[length])]
    return _unwound(trails[-1])


def _fewest_edits(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Match]:
    """Myers's search, which after `_MOST_EDITS` settles for the path that has come furthest."""
    shared = set(old) & set(new)
    old_places = [i for i, line in enumerate(old) if line in shared]
    new_places = [j for j, line in enumerate(new) if line in shared]
    old, new = [old[i] for i in old_places], [new[j] for j in new_places]

    def slide(i: int, j: int, trail: _Trail) -> tuple[int, int, _Trail]:
        start = i
        while i < len(old) and j < len(new) and old[i] == new[j]:
            i, j = i + 1, j + 1
        return i, j, (i, j, i - start, trail) if i > start else trail

    i, j, trail = slide(0, 0, None)
    while i < len(old) and j < len(new):
        paths = {i - j: (i, j, trail)}
        for _ in range(_MOST_EDITS):
            steps: dict[int, tuple[int, int, _Trail]] = {}
            for diagonal, (i, j, trail) in paths.items():
                if i < len(old) and steps.get(diagonal + 1, (-1,))[0] <= i:
                    steps[diagonal + 1] = i + 1, j, trail
                if j < len(new) and steps.get(diagonal - 1, (-1,))[0] < i:
                    steps[diagonal - 1] = i, j + 1, trail
            paths = {diagonal: slide(*step) for diagonal, step in steps.items()}
            if paths.get(len(old) - len(new), (-1,))[0] == len(old):
                break
        i, j, trail = max(paths.values(), key=lambda path: path[0] + path[1])
    return [(old_places[i], new_places[j]) for i, j in _unwound(trail)]


def _unwound(trail: _Trail) -> list[Match]:
    matches: list[Match] = []
    while trail:
        i, j, length, trail = trail
        matches += [(i - back, j - back) for back in range(1, length + 1)]
    return matches[::-1]
