"""Whether definitions of two modules are the same, with all that they refer to."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

from .listing import Key, Listing

Pair = tuple[Key, Key]


class Matcher:
    """Follows the references of two listings side by side, through any cycles.

    It looks at each pair of definitions once, however often it is asked.
    """

    def __init__(self, old: Listing, new: Listing) -> None:
        self.old, self.new = old, new
        self.partners: tuple[dict[Key, Key], dict[Key, Key]] = {}, {}
        """For each side, what its metadata nodes and globals are on the other."""
        self.shared_otherwise: set[Pair] = set()
        """Pairs that read the same, but of which one has another partner."""
        self._unlike: set[Pair] = set()
        self._children: dict[Pair, list[Pair]] = {}
        self._parents: defaultdict[Pair, list[Pair]] = defaultdict(list)
        self._different: set[Pair] = set()
        self._paired: set[Pair] = set()

    def differs(self, pair: Pair) -> bool:
        """Whether the two differ. If they do not, they and all they refer to become partners."""
        self._explore(pair)
        if pair not in self._different:
            self._pair_up(pair)
        return pair in self._different

    def is_cause(self, pair: Pair) -> bool:
        """Whether the two differ themselves, and not just in what they refer to."""
        return pair in self._unlike or pair in self.shared_otherwise

    def causes(self, pair: Pair, seen: set[Pair]) -> Iterator[Pair]:
        """Yield the pairs that make `pair` differ, but for those that `seen` has recorded."""
        pending = [pair]
        while pending:
            if (pair := pending.pop()) in self._different and pair not in seen:
                seen.add(pair)
                if self.is_cause(pair):
                    yield pair
                pending += reversed(self._children[pair])

    def _explore(self, root: Pair) -> None:
        pending, different = [root], []
        while pending:
            pair = pending.pop()
            if pair in self._children:
                if pair in self._different:
                    different.append(pair)
                continue
            if (children := self._references_if_alike(pair)) is None:
                children = []
                self._unlike.add(pair)
                different.append(pair)
            self._children[pair] = children
            for child in children:
                self._parents[child].append(pair)
            pending += children
        self._spread(different)

    def _references_if_alike(self, pair: Pair) -> list[Pair] | None:
        if (text := self.old.plain_text(pair[0])) and text == self.new.plain_text(pair[1]):
            return [(key, key) for key in self.old.references_in(text)]
        old = self.old.shape(self.old.text(pair[0]), numbered=True)
        new = self.new.shape(self.new.text(pair[1]), numbered=True)
        if old.text != new.text:
            return None
        return list(dict.fromkeys(zip(old.references, new.references, strict=True)))

    def _pair_up(self, root: Pair) -> None:
        """Two alias scopes that read the same are still two, so each node gets one partner."""
        pending, (of_old, of_new) = [root], self.partners
        while pending:
            if (pair := pending.pop()) in self._paired:
                continue
            self._paired.add(pair)
            old, new = pair
            if old[0] in "!@":
                if old in of_old or new in of_new:
                    self.shared_otherwise.add(pair)
                    self._spread([pair])
                    continue
                of_old[old], of_new[new] = new, old
            pending += reversed(self._children[pair])

    def _spread(self, different: Iterable[Pair]) -> None:
        pending = list(different)
        while pending:
            pair = pending.pop()
            self._different.add(pair)
            pending += self._parents.pop(pair, ())
