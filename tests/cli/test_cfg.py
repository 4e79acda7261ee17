"""Pictures are drawn by Graphviz, and read back from its SVG."""

from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.command import MAIN, SCALE, error_of, output_of, run, shell

pytestmark = pytest.mark.usefixtures("with_dot")

MODULE = (
    SCALE
    + """
declare void @elsewhere()
define void @"<b>[n0] -> n1"(i32 %n0) {
n1:
  br label %n2
n2:
  br label %n2
}
"""
)


def drawn(svg):
    """Return all text of a picture, and its edges between the headings of blocks."""
    root = ElementTree.fromstring(svg)
    groups = root.findall(".//{*}g[@class='node']")
    headings = {group.findtext("{*}title"): group.findtext("{*}text") for group in groups}
    titles = root.findall(".//{*}g[@class='edge']/{*}title")
    edges = {tuple(headings[end] for end in title.text.split("->")) for title in titles}
    return [text.text for text in root.findall(".//{*}text")], edges


def test_all_functions_are_in_one_graph():
    Path("in.ll").write_text(MODULE)
    status, svg = shell("llforge cfg in.ll | dot -Tsvg")
    texts, edges = drawn(svg)
    assert edges == {("%entry", "%zero"), ("%entry", "%twice"), ("%n1", "%n2"), ("%n2", "%n2")}
    assert {"@scale", '@"<b>[n0] -> n1"', "ret i32 0", "true"} <= {text.strip() for text in texts}
    assert output_of("cfg in.ll -o out.svg") == ""
    assert (status, Path("out.svg").read_text()) == (0, svg)


def test_one_function_without_its_instructions():
    texts, _ = drawn(output_of("cfg -f @scale --no-instructions -Tsvg", MODULE))
    assert {text.strip() for text in texts} == {
        "@scale",
        "%entry",
        "%zero",
        "%twice",
        "true",
        "false",
    }


def test_other_pictures():
    assert run("cfg --format png", MODULE).stdout.startswith(b"\x89PNG")
    assert output_of("cfg -o out.PDF", MODULE) == ""
    assert Path("out.PDF").read_bytes().startswith(b"%PDF")


def test_mistakes(monkeypatch):
    assert "no function 'scal' is defined; did you mean 'scale'?" in error_of("cfg -f scal", MODULE)
    assert "nothing to draw" in error_of("cfg", "declare void @f()")
    monkeypatch.setenv("PATH", "")
    assert "needs Graphviz's program dot" in error_of("cfg -o out.svg", MAIN)
