import inspect
import pickle
from pathlib import Path

import pytest

import llforge as ll
from llforge.patterns.base import PatternClass
from tests.api.surface import broken_promises, exports, keeps, read_record, surface


def test_nothing_recorded_has_gone_or_changed():
    assert broken_promises() == []


def test_all_that_is_public_is_recorded():
    """If this fails and the additions are meant to stay for good, run `python -m tests.api`."""
    assert surface(brief=True).items() - read_record().items() == set()


@pytest.mark.parametrize(
    ("old", "new", "is_kept"),
    [
        ("(a, b=1)", "(a, b=1, c=2, *, d=3)", True),
        ("(a, *, b=1)", "(a, b=1)", True),
        ("(a, /)", "(renamed, /)", True),
        ("(a)", "(a=0)", True),
        ("can be read", "can be read and set", True),
        ("(a, b)", "(b, a)", False),
        ("(a)", "(renamed)", False),
        ("(a)", "(a, /)", False),
        ("(a, b=1)", "(a, *, b=1)", False),
        ("(a, b=1)", "(a, b=2)", False),
        ("(a, b=1)", "(a, b)", False),
        ("(a)", "(a, *, b)", False),
        ("(a, *rest)", "(a, b=1, *rest)", False),
        ("(a, *rest)", "(a)", False),
        ("(**settings)", "()", False),
        ("can be read and set", "can be read", False),
        ("can be read", "(self)", False),
        ("is 'add'", "is 'added'", False),
        ("exists", None, False),
    ],
)
def test_what_counts_as_a_break(old, new, is_kept):
    assert keeps(new, old) == is_kept


def test_every_public_name_has_a_docstring_and_every_class_a_repr():
    lacking = []
    for path, value in exports():
        if inspect.isclass(value):
            lacking += [f"{path}.__repr__"] * (
                value.__repr__ is object.__repr__
                and not (inspect.isabstract(value) or isinstance(value, PatternClass))
            )
            members = inspect.getmembers(
                value, lambda it: inspect.isfunction(it) or isinstance(it, property)
            )
            lacking += [
                f"{path}.{name}"
                for name, it in members
                if name[0] != "_"
                and not inspect.getdoc(it)
                and "llforge" in getattr(it, "__module__", "llforge")
            ]
        if (
            callable(value)
            and inspect.getmodule(value).__name__.startswith("llforge")
            and not value.__doc__
        ):
            lacking.append(path)
    assert lacking == []


def stored_values():
    """One of each kind that is pickled by its class's name, and not as a JSON document."""
    passes, diagnostic = ll.passes, ll.Diagnostic("error", "no", "a.ll", 1, 2, "source")
    place = passes.SourceLocation("a.c", 1, 2)
    remark = passes.Remark("inline", passes.RemarkKind.PASSED, "Inlined", "f", "done", place)
    reports = (remark,), (passes.PassTime("dce", 0.5, 1),), (passes.Change("dce", "f", "a", "b"),)
    specs = [
        passes.GVN(pre=False),
        passes.LoopUnroll(threshold=9),
        passes.Inline(threshold=1),
        passes.GCOV(),
        passes.Default(3, peephole="dce"),
    ]
    return [
        ll.Target(
            "riscv64-linux-gnu", library_info=ll.LibraryInfo(["sin"], vector_library="sleef")
        ),
        ll.DataLayout("E"),
        ll.ObjectSymbol("f", "function", "global", ".text", 0, 8),
        ll.Pipeline(specs, "mem2reg"),
        ll.OptimizeResult(True, ("g",), *reports),
        ll.Buffer(ll.Unsigned(ll.i8), writable=True),
        ll.analysis.KnownBits(8, 1, 2),
        ll.analysis.AliasResult.MAY,
        ll.batch.Result("a.ll", diagnostic),
        [ll.Opcode.ADD, ll.AttributeName.COLD, ll.CallingConvention.FAST],
    ]


def test_pickles_of_the_first_release_open():
    """The file is never written again. A class that moves must stay importable where it was."""
    *values, error = pickle.loads(Path(__file__).with_name("version-1.pickle").read_bytes())
    assert values == stored_values()
    assert (type(error), error.line, str(error).splitlines()[0]) == (
        ll.ParseError,
        1,
        "<string>:1:1: expected top-level entity",
    )
