"""Which lines of two bodies are the same, if values may have other names and numbers."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence

from .alignment import Match, align
from .listing import Shape

_Votes = defaultdict[tuple[str, str], float]


def same_lines(old: Sequence[Shape], new: Sequence[Shape]) -> list[Match]:
    """Return the lines that are equal under one renaming of values, chosen to make them many."""
    votes: _Votes = defaultdict(float)
    _vote(votes, old, new, [line.text for line in old], [line.text for line in new])
    # Lines that look alike are told apart by their operands, once those have partners.
    _vote(votes, old, new, _keys(old, _renaming(votes), False), _keys(new, None, False))
    new_keys = _keys(new, None, True)
    as_they_are = align(_keys(old, None, True), new_keys)
    renamed = align(_keys(old, _renaming(votes), True), new_keys)
    return max(as_they_are, renamed, key=len)


def _defines(text: str) -> bool:
    return text.startswith(("  % =", "%:"))


def _keys(
    lines: Sequence[Shape], renaming: Mapping[str, str] | None, with_result: bool
) -> list[Hashable]:
    keys: list[Hashable] = []
    for text, values, _ in lines:
        names = values if with_result or not _defines(text) else values[1:]
        keys.append((text, *(names if renaming is None else map(renaming.get, names))))
    return keys


def _vote(
    votes: _Votes,
    old: Sequence[Shape],
    new: Sequence[Shape],
    old_keys: Sequence[Hashable],
    new_keys: Sequence[Hashable],
) -> None:
    """Lines that go together speak for pairing their values; the rarer a line, the more surely."""
    counts = Counter(old_keys) + Counter(new_keys)
    for i, j in align(old_keys, new_keys):
        count = counts[old_keys[i]]
        for place, pair in enumerate(zip(old[i].values, new[j].values, strict=True)):
            # Which of several equal lines defines a value, only its uses can tell.
            is_guess = count > 2 and place == 0 and _defines(old[i].text)
            votes[pair] += (0.001 if is_guess else 1) / count


def _renaming(votes: _Votes) -> dict[str, str]:
    renaming: dict[str, str] = {}
    taken = set()
    for old, new in sorted(votes, key=lambda pair: (-votes[pair], pair[0] != pair[1])):
        if old not in renaming and new not in taken:
            renaming[old] = new
            taken.add(new)
    return renaming
