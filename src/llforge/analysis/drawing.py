"""Graphs as DOT and as SVG."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

from .. import _core
from ..data import Br, Invoke, Switch
from ..errors import Error, OperandError, describe
from ..ir import Block, Function
from ..ir.files import StrPath, as_path, write_file

__all__ = ["ControlFlowGraph", "Graph", "control_flow"]

MAX_DRAWN_IN_NOTEBOOK = 300
_WIDEST_LINE = 100
_MOST_LINES = 200


class Box(NamedTuple):
    """A node: a heading, and lines of code under it."""

    key: Hashable
    heading: str
    lines: Iterable[str] = ()
    faint: bool = False


class Arrow(NamedTuple):
    """An edge between the boxes with these keys."""

    tail: Hashable
    head: Hashable
    label: str = ""


class Graph(ABC):
    """What can be drawn. It shows the IR as it is now, and draws itself in a notebook."""

    __slots__ = ()

    @abstractmethod
    def _picture(self) -> tuple[str, list[Box], Iterable[Arrow]]:
        """Return a title, the nodes and the edges."""

    def to_dot(self) -> str:
        """Return the graph in Graphviz's language."""
        title, boxes, arrows = self._picture()
        ids = {box.key: f"n{number}" for number, box in enumerate(boxes)}
        statements = [
            f'graph [label=<{_escaped(title)}>, labelloc=t, fontname="Helvetica"]',
            'node [shape=plain, fontname="Courier", fontsize=10]',
            'edge [fontname="Helvetica", fontsize=9, color="#555555", arrowsize=0.7]',
            *(f"{ids[box.key]} [label=<{_table(box)}>]" for box in boxes),
            *(
                f"{ids[tail]} -> {ids[head]}" + (f" [label=< {_escaped(label)} >]" if label else "")
                for tail, head, label in arrows
            ),
        ]
        return "digraph {\n" + "".join(f"  {statement};\n" for statement in statements) + "}\n"

    def to_svg(self) -> str:
        """Return a picture. This needs `llforge[graphviz]`, and Graphviz's program `dot`."""
        return self._render("svg").decode()

    def save(self, path: StrPath) -> None:
        """Write DOT, or a picture, as `path` ends in `.dot`, `.gv`, `.svg`, `.png` or `.pdf`."""
        kind = as_path(path).rpartition(".")[2]
        if kind not in ("dot", "gv", "svg", "png", "pdf"):
            raise OperandError(f"{describe(path)} must end in .dot, .gv, .svg, .png or .pdf")
        write_file(path, self.to_dot().encode() if kind in ("dot", "gv") else self._render(kind))

    def _render(self, kind: str) -> bytes:
        try:
            import graphviz  # type: ignore[import-untyped]
        except ImportError:
            raise Error("drawing needs the extra: pip install 'llforge[graphviz]'") from None
        try:
            return bytes(graphviz.pipe("dot", kind, self.to_dot().encode(), quiet=True))
        except graphviz.ExecutableNotFound:
            raise Error("drawing needs Graphviz's program dot, which is not on the PATH") from None
        except graphviz.CalledProcessError as error:
            raise Error(f"Graphviz failed: {error.stderr.decode(errors='replace')}") from None

    def _repr_svg_(self) -> str | None:
        # None has the notebook show text instead.
        try:
            return self.to_svg() if len(self._picture()[1]) <= MAX_DRAWN_IN_NOTEBOOK else None
        except Error:
            return None


def _escaped(text: str) -> str:
    """Make text safe in an HTML-like label, where Graphviz also acts on backslashes."""
    shown = text if len(text) <= _WIDEST_LINE else text[: _WIDEST_LINE - 3] + "..."
    entities = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\\": "\\\\", "]": "&#93;"}
    return "".join(entities.get(c, c if c.isprintable() else "?") for c in shown) or " "


def _table(box: Box) -> str:
    lines = list(box.lines)
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES - 2 : -1] = [f"... {len(lines) - _MOST_LINES + 1} more"]
    shade = "#f4f4f4" if box.faint else "#dce8f5"
    rows = f'<tr><td bgcolor="{shade}">{_escaped(box.heading)}</td></tr>'
    if lines:
        code = "".join(f"{_escaped(line)}<br/>" for line in lines)
        rows += f'<tr><td align="left" balign="left" bgcolor="white">{code}</td></tr>'
    return f'<table border="0" cellborder="1" cellspacing="0" cellpadding="4">{rows}</table>'


def as_function(function: object) -> Function:
    """Return `function`, which must be one with a body."""
    if not isinstance(function, Function):
        raise OperandError(f"expected a function, not {describe(function)}")
    if function.is_declaration:
        raise OperandError(f"@{function.name} is a declaration, so it has no body to analyse")
    return function


class ControlFlowGraph(Graph):
    """A function's blocks and branches. It need not be valid, so one can draw it half built."""

    __slots__ = ("_function", "_instructions")

    def __init__(self, function: Function, *, instructions: bool = True) -> None:
        self._function = as_function(function)
        self._instructions = instructions

    def _picture(self) -> tuple[str, list[Box], Iterable[Arrow]]:
        blocks = list(self._function.blocks)
        boxes = [Box(block, _core.print_reference(block), self._code(block)) for block in blocks]
        arrows = (
            Arrow(block, successor, label)
            for block in blocks
            for successor, label in zip(block.successors, _edge_labels(block), strict=False)
        )
        return _core.print_reference(self._function), boxes, arrows

    def _code(self, block: Block) -> Iterator[str]:
        for instruction in block.instructions if self._instructions else ():
            for line in str(instruction).splitlines():
                yield line.strip().partition(", !dbg !")[0]

    def __repr__(self) -> str:
        return f"<ControlFlowGraph of {self._function!r}>"


def _edge_labels(block: Block) -> list[str]:
    count = len(block.successors)
    match block.terminator and block.terminator.data:
        case Br() if count == 2:
            return ["true", "false"]
        case Switch(cases=cases):
            return ["default", *(str(value.signed) for value, _ in cases)]
        case Invoke():
            return ["", "unwind"]
    return [""] * count


def control_flow(function: Function, *, instructions: bool = True) -> ControlFlowGraph:
    """Return the control-flow graph, for drawing: with the `instructions`, or names alone."""
    return ControlFlowGraph(function, instructions=instructions)
