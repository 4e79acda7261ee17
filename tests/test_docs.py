import doctest
import importlib
import re

import pytest

import llforge as ll
from tests.support.corpus import ROOT
from tests.support.tools import run_python

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
TUTORIAL = ROOT / "docs" / "tutorial.md"


def blocks(text, language="python"):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", text)


def python_blocks(page):
    return blocks(page.read_text())


@pytest.mark.parametrize("page", [*filter(python_blocks, PAGES)], ids=lambda page: page.name)
def test_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "page.py").write_text("\n".join(python_blocks(page)))
    done = run_python("import runpy; runpy.run_path('page.py', run_name='__main__')")
    assert done.returncode == 0, done.stderr


def test_the_tutorial_prints_what_it_shows_with_nothing_but_llforge(tmp_path, monkeypatch):
    text = TUTORIAL.read_text().partition("## Link an executable")[0]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("CC", raising=False)
    no_extras = "import sys; sys.modules.update(numpy=None, graphviz=None, distributed=None)"
    done = run_python("\n".join([no_extras, *blocks(text)]))
    assert done.returncode == 0, done.stderr
    assert done.stdout.split() == "".join(blocks(text, "(?:llvm|text)")).split()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?ms)^```.*?^```|`[^`\n]*`", "", page.read_text())
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", prose):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize(
    "name",
    [
        ".".join(path.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__")
        for path in sorted((ROOT / "src").rglob("*.py"))
        if ">>> " in path.read_text()
    ],
)
def test_the_examples_in_docstrings_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testmod(importlib.import_module(name), globs={"ll": ll})
    assert attempted
    assert not failed
