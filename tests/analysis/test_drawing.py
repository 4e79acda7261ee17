"""Pictures are drawn by Graphviz, and read back from its SVG."""

import os
from xml.etree import ElementTree

import pytest

import llforge as ll
from build_backend import conda
from llforge import analysis
from tests.support.modules import start

SOURCE = """
declare void @g()
define void @f(i32 %x, i1 %c, ptr %p) {
entry:
  switch i32 %x, label %done [ i32 -7, label %fork ]
fork:
  call void @g()
  call void %p()
  br i1 %c, label %fork, label %done
done:
  ret void
}
"""


@pytest.fixture(autouse=True)
def _dot_on_path(monkeypatch):
    prefix = conda.install("test-graphviz", ["graphviz"])
    monkeypatch.setenv("PATH", str(prefix / "bin"), prepend=os.pathsep)


@pytest.fixture
def f():
    return ll.parse(SOURCE).functions["f"]


def drawn(graph):
    """Return the lines of each node by its heading, and the edges with their labels."""
    nodes, edges = {}, []
    for group in ElementTree.fromstring(graph.to_svg()).findall(".//{*}g[@class]"):
        texts = [text.text.replace("\xa0", " ").strip() for text in group.findall("{*}text")]
        if group.get("class") == "node":
            nodes[group.findtext("{*}title")] = texts
        elif group.get("class") == "edge":
            edges.append((*group.findtext("{*}title").split("->"), *texts))
    named = {(nodes[tail][0], nodes[head][0], *label) for tail, head, *label in edges}
    return {texts[0]: texts[1:] for texts in nodes.values()}, named


def test_control_flow(f):
    nodes, edges = drawn(analysis.control_flow(f))
    assert nodes["%done"] == ["ret void"]
    assert edges == {
        ("%entry", "%done", "default"),
        ("%entry", "%fork", "-7"),
        ("%fork", "%fork", "true"),
        ("%fork", "%done", "false"),
    }
    assert drawn(analysis.control_flow(f, instructions=False))[0]["%done"] == []


def test_dominator_trees(f):
    assert drawn(analysis.dominators(f))[1] == {("%entry", "%fork"), ("%entry", "%done")}
    assert drawn(analysis.post_dominators(f))[1] == {("%done", "%fork"), ("%done", "%entry")}


def test_call_graph(f):
    assert drawn(analysis.call_graph(f.module))[1] == {("@f", "@g"), ("@f", "(indirect)")}


@pytest.mark.parametrize("name", ['<b>&amp;"]>; x -> y', "a\\N\\G\\", "line\nbreak", "é\udcff"])
def test_names_stay_text(f, name):
    f.name = f.blocks["done"].name = f.module.name = name
    heading = str(f.blocks[-1]).strip().partition(":  ")[0]
    assert list(drawn(analysis.control_flow(f))[0]) == ["%entry", "%fork", f"%{heading}"]
    assert len(drawn(analysis.call_graph(f.module))[0]) == 3


def test_half_built_and_long_blocks_are_drawn():
    b, x = start(ll.i32, ll.i32)
    for _ in range(5000):
        x = b.add(x, 1)
    b.function.append_block("empty")
    nodes, _ = drawn(analysis.control_flow(b.function))
    assert (len(nodes["%entry"]), nodes["%entry"][-2], nodes["%empty"]) == (
        200,
        "... 4801 more",
        [],
    )


@pytest.mark.parametrize(
    ("name", "start"), [("f.dot", b"digraph"), ("f.svg", b"<?xml"), ("f.png", b"\x89PNG")]
)
def test_saving(f, tmp_path, name, start):
    analysis.control_flow(f).save(tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)
    with pytest.raises(ll.OperandError, match="must end in"):
        analysis.control_flow(f).save(tmp_path / "f.txt")


def test_notebook_gets_a_picture_or_nothing(f, monkeypatch):
    graph = analysis.control_flow(f)
    assert "<svg" in graph._repr_svg_()
    monkeypatch.setenv("PATH", "")
    assert graph._repr_svg_() is None
    with pytest.raises(ll.Error, match="needs Graphviz's program dot"):
        graph.to_svg()


def test_function_draws_itself_in_a_notebook(f):
    assert "%fork" in f._repr_svg_()
    assert f.module.functions["g"]._repr_svg_() is None
