"""Public IR files, read in place from $LLFORGE_CORPUS or ../shared/corpus if either exists."""

import os
import re
import warnings
from pathlib import Path

import pytest

import llforge as ll

ROOT = Path(__file__).parents[2]
CORPUS = Path(os.environ.get("LLFORGE_CORPUS", ROOT.parent / "shared" / "corpus"))


def corpus_files(folder):
    return sorted(path for path in (CORPUS / folder).glob("*") if path.suffix in (".ll", ".bc"))


def each_file(folder, slow=()):
    """Parametrise a test by `path`. Without the corpus, it is skipped."""
    cases = [
        pytest.param(
            path, id=path.name, marks=[pytest.mark.slow] * any(s in path.name for s in slow)
        )
        for path in corpus_files(folder)
    ]
    return pytest.mark.parametrize("path", cases)


def load_quietly(path, **options):
    with warnings.catch_warnings(action="ignore", category=ll.DiagnosticWarning):
        return ll.load(path, **options)


def comparable(text):
    """Drop what says where a module came from, and the order of predecessors in comments."""
    text = re.sub(r"(?m)^(; ModuleID|source_filename|\^\d+ =).*\n", "", str(text))
    ordered = re.sub(r"(?m)(?<=; preds = ).*$", lambda m: ", ".join(sorted(m[0].split(", "))), text)
    return ordered.strip()
