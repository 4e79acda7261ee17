"""Graphs as DOT and as SVG."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from itertools import groupby
from typing import Any, NamedTuple

from ..errors import Error, OperandError, describe
from ..ir.files import StrPath, as_path, write_file

__all__ = ["Graph"]

MAX_DRAWN_IN_NOTEBOOK = 300
_FORMATS = ("dot", "svg", "png", "pdf")
_WIDEST_LINE = 100
_MOST_LINES = 200


class Box(NamedTuple):
    """A node: a heading, and lines of code under it. Those of one `group` share a frame."""

    key: Hashable
    heading: str
    lines: Iterable[str] = ()
    faint: bool = False
    group: str = ""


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

    @property
    @abstractmethod
    def edges(self) -> tuple[tuple[Any, Any], ...]:
        """Each edge once, as a pair of handles, which is what `networkx.DiGraph` takes."""

    def to_dot(self) -> str:
        """Return the graph in Graphviz's language."""
        title, boxes, arrows = self._picture()
        ids = {box.key: f"n{number}" for number, box in enumerate(boxes)}
        nodes = []
        for number, (group, members) in enumerate(groupby(boxes, lambda box: box.group)):
            own = [f"{ids[box.key]} [label=<{_table(box)}>]" for box in members]
            frame = f'subgraph cluster_{number} {{ label=<{_escaped(group)}>; color="#bbbbbb"'
            nodes += [frame, *own, "}"] if group else own
        statements = [
            f'graph [label=<{_escaped(title)}>, labelloc=t, fontname="Helvetica"]',
            'node [shape=plain, fontname="Courier", fontsize=10]',
            'edge [fontname="Helvetica", fontsize=9, color="#555555", arrowsize=0.7]',
            *nodes,
            *(
                f"{ids[tail]} -> {ids[head]}" + (f" [label=< {_escaped(label)} >]" if label else "")
                for tail, head, label in arrows
            ),
        ]
        return "digraph {\n" + "".join(f"  {statement};\n" for statement in statements) + "}\n"

    def to_svg(self) -> str:
        """Return a picture, as `render` does."""
        return self.render("svg").decode()

    def render(self, format: str) -> bytes:
        """Return `"dot"`, or have Graphviz's program `dot` draw `"svg"`, `"png"` or `"pdf"`."""
        import subprocess  # Slow to import.

        if format not in _FORMATS:
            raise OperandError(f"a graph is {', '.join(_FORMATS)}, not {describe(format)}")
        text = self.to_dot().encode()
        if format == "dot":
            return text
        try:
            done = subprocess.run(["dot", f"-T{format}"], input=text, capture_output=True)
        except OSError as error:
            raise Error(f"a picture needs Graphviz's program dot: {error.strerror}") from None
        if done.returncode:
            raise Error(f"Graphviz failed: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout

    def save(self, path: StrPath) -> None:
        """Write DOT, or a picture, as `path` ends in `.dot`, `.gv`, `.svg`, `.png` or `.pdf`."""
        suffix = as_path(path).rpartition(".")[2].lower()
        if suffix not in (*_FORMATS, "gv"):
            raise OperandError(f"{describe(path)} must end in .dot, .gv, .svg, .png or .pdf")
        write_file(path, self.render("dot" if suffix == "gv" else suffix))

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
