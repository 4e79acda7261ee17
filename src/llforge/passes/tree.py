"""Pipelines as trees: read from text, given the adaptors that they need, and written as text."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from ..errors import OperandError, describe, suggestion
from .registry import (
    CGSCC,
    EXTENSION_POINTS,
    FUNCTION,
    LOOP,
    MODULE,
    Entry,
    Scope,
    name_of,
    registry,
    split_parameters,
)

if TYPE_CHECKING:
    from .profiles import Profile
    from .python import PythonPass

MAX_NESTING = 64

# LLVM exits if the first run without MemorySSA, or if the second run with it.
_NEED_MEMORY_SSA = frozenset({"licm", "lnicm"})
_BREAK_MEMORY_SSA = frozenset(
    {"loop-unroll-full", "loop-unroll-and-jam", "loop-interchange", "loop-bound-split"}
    | {"loop-versioning-licm", "loop-idiom-vectorize", "canon-freeze", "invalidate<all>"}
)


class Node(NamedTuple):
    """A pass as it is written, with the passes in its parentheses."""

    text: str
    inner: tuple[Node, ...] = ()
    python: PythonPass | None = None
    profile: Profile | None = None

    @property
    def name(self) -> str:
        """The text without parameters."""
        return name_of(self.text)

    @property
    def entry(self) -> Entry | None:
        """What is known of the pass; None for a target's own pass, or a mistake."""
        return Entry((self.python._scope,)) if self.python else registry().get(self.name)

    def scope_within(self, outer: Scope) -> Scope | None:
        """Return the outermost scope in `outer` that the pass can stand in, if there is one."""
        entry = self.entry
        return min((s for s in entry.scopes if s >= outer), default=None) if entry else outer


def parse(text: str) -> tuple[Node, ...]:
    """Read pipeline text, in which space around names does not count."""

    def malformed(reason: str) -> OperandError:
        return OperandError(f"the pipeline {describe(text)} {reason}")

    stack: list[list[Node]] = [[]]
    pieces = re.split(r"([(),])", text)
    for name, before, after in zip(
        map(str.strip, pieces[::2]), ["", *pieces[1::2]], [*pieces[1::2], ""], strict=True
    ):
        if before == ")" and (name or after == "("):
            raise malformed("lacks a comma after a ')'")
        if before != ")":
            if not name:
                raise malformed("has an empty place where a pass should be")
            stack[-1].append(Node(name))
        if after == "(":
            if len(stack) > MAX_NESTING:
                raise malformed(f"is nested more than {MAX_NESTING} deep")
            stack.append([])
        elif after == ")":
            if len(stack) == 1:
                raise malformed("has a ')' too many")
            inner = tuple(stack.pop())
            stack[-1][-1] = stack[-1][-1]._replace(inner=inner)
    if len(stack) > 1:
        raise malformed("lacks a ')'")
    return tuple(stack[0])


def render(nodes: Iterable[Node], label: Callable[[Node], str] = lambda node: node.text) -> str:
    """Write pipeline text."""
    return ",".join(
        f"{label(node)}({render(node.inner, label)})" if node.inner else label(node)
        for node in nodes
    )


def walk(nodes: Iterable[Node]) -> Iterator[Node]:
    """Yield all nodes, outer ones first."""
    for node in nodes:
        yield node
        yield from walk(node.inner)


def arrange(items: Iterable[Sequence[Node]], outer: Scope) -> tuple[Node, ...]:
    """Join the items of a list of passes into a pipeline for `outer`.

    As in `opt`, an item's first pass decides what the whole item runs on. Neighbours that run on
    the same share an adaptor, but for loop passes: each item of those sees all loops in turn.
    """
    placed: list[tuple[Scope, Sequence[Node]]] = []
    for item in filter(None, items):
        scope = item[0].scope_within(outer)
        if scope is None or any(node.scope_within(scope) is None for node in item):
            placed += [(node.scope_within(outer) or outer, [node]) for node in item]
        else:
            placed.append((scope, item))
    nodes: list[Node] = []
    for scope, group in groupby(
        placed, key=lambda pair: FUNCTION if pair[0] is LOOP and outer is not LOOP else pair[0]
    ):
        inner = [
            node
            for own, item in group
            for node in ([Node("loop", tuple(item))] if own > scope else item)
        ]
        nodes += inner if scope is outer else [Node(scope.name, tuple(inner))]
    return _fit(nodes, outer)


def _fit(nodes: Iterable[Node], outer: Scope) -> tuple[Node, ...]:
    return tuple(fitted for node in nodes for fitted in _fit_one(node, outer))


def _fit_one(node: Node, outer: Scope) -> Sequence[Node]:
    entry, scope = node.entry, node.scope_within(outer)
    if entry is None:
        return [node]
    if scope is None:
        kind = "CGSCC" if entry.scopes[-1] is CGSCC else entry.scopes[-1].name
        raise OperandError(f"{node.text} is a {kind} pass, so it cannot run on one {outer.name}")
    if scope > outer:
        adaptor = FUNCTION if scope is LOOP and outer < FUNCTION else scope
        return _fit_one(Node(adaptor.name, (node,)), outer)
    if node.name == "llforge-standard":
        return [node._replace(inner=tuple(map(_fit_extension, node.inner)))]
    if entry.inner is None:
        return [_without_fixpoint_check(node) if node.name == "instcombine" else node]
    if not node.inner:
        raise OperandError(f"{node.text} needs passes to run, as in {node.text}(...)")
    inner = _fit(node.inner, entry.inner)
    if node.name in ("loop", "loop-mssa") and outer is not LOOP:
        return _loop_adaptors(node.text, inner)
    return [node._replace(inner=inner)]


def _fit_extension(point: Node) -> Node:
    if point.text not in EXTENSION_POINTS or not point.inner:
        near = suggestion(point.text, EXTENSION_POINTS)
        raise OperandError(f"expected an extension point and its passes, not {point.text!r}{near}")
    scope = EXTENSION_POINTS[point.text]
    inner = _fit(point.inner, scope)
    # The adaptor around these belongs to LLVM's pipeline, and has no MemorySSA.
    if scope is LOOP and (needy := _among(inner, _NEED_MEMORY_SSA)):
        raise OperandError(f"{needy} needs MemorySSA, which there is none of at {point.text}")
    return point._replace(inner=inner)


def _among(nodes: Iterable[Node], names: frozenset[str]) -> str:
    return next((node.name for node in walk(nodes) if node.name in names), "")


def _loop_adaptors(adaptor: str, inner: tuple[Node, ...]) -> list[Node]:
    if adaptor != "loop-mssa" and not _among(inner, _NEED_MEMORY_SSA):
        return [Node(adaptor, inner)]
    flat = [node for node in walk(inner) if node.text != "loop"]
    passes = flat if any(node.text == "loop" for node in inner) else inner
    runs = groupby(passes, key=lambda node: bool(_among([node], _BREAK_MEMORY_SSA)))
    return [Node("loop" if breaks else "loop-mssa", tuple(run)) for breaks, run in runs]


def _without_fixpoint_check(node: Node) -> Node:
    """Plain `instcombine` is meant for LLVM's tests, and exits if a second round would do more."""
    parameters = split_parameters(node.text)[1]
    if any(each.endswith("verify-fixpoint") for each in parameters):
        return node
    return node._replace(text=f"instcombine<{';'.join([*parameters, 'no-verify-fixpoint'])}>")


def function_passes(nodes: Iterable[Node]) -> Iterator[Node]:
    """Yield the function passes of a module pipeline, in order."""
    for node in nodes:
        if node.name == "function":
            yield from node.inner
        elif node.scope_within(MODULE) in (MODULE, CGSCC):
            yield from function_passes(node.inner)
