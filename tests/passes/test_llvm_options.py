"""LLVM's options against what `opt` and `llc` make of them, in this process and in workers."""

import re
import subprocess

import pytest

import llforge as ll
from tests.support.tools import path_of, run_python

IR = """
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"
define internal i32 @scale(i32 %x) {
  %y = mul i32 %x, 8
  %unused = add i32 %x, 1
  %also_unused = add i32 %x, 2
  ret i32 %y
}
define i32 @sum(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %total = phi i32 [ 0, %entry ], [ %more, %loop ]
  %scaled = call i32 @scale(i32 %i)
  %more = add i32 %total, %scaled
  %next = add i32 %i, 1
  %again = icmp slt i32 %next, %n
  br i1 %again, label %loop, label %done
done:
  ret i32 %more
}"""
MIXED = "function(dce,instcombine<no-verify-fixpoint>),cgscc(inline),function(loop(indvars))"
BOTH_PLACES = pytest.mark.parametrize("isolate", [False, True])


@pytest.fixture
def set_options():
    """Sets options as a command line spells them, until the test ends."""
    names = []

    def set_all(line):
        for option in line.split():
            name, has_value, value = option.partition("=")
            ll.set_llvm_option(name, value if has_value else True)
            names.append(name)

    yield set_all
    for name in names:
        ll.set_llvm_option(name, None)


def by_opt(passes, line):
    """Return the functions that `opt` leaves, and what it says."""
    command = [path_of("opt"), "-S", "-disable-verify", f"-passes={passes}", *line.split()]
    done = subprocess.run(command, input=IR, capture_output=True, text=True, check=True)
    # It prints its output with one pass more.
    said = re.sub(r".*PrintModulePass.*\n", "", done.stderr)
    return functions_of(ll.parse(done.stdout)), unordered(said)


def functions_of(module):
    return unordered("".join(map(str, module.functions)))


def unordered(text):
    """Predecessors are listed in the order of uses, which reading a file does not keep."""
    # Whether a pass's name has namespaces depends on the compiler that built LLVM.
    return re.sub(r" *; preds = .*|llvm::", "", text)


@BOTH_PLACES
@pytest.mark.parametrize(
    ("passes", "line"),
    [
        ("default<O2>", "-opt-bisect-limit=0"),
        ("default<O2>", "-opt-bisect-limit=40"),
        ("default<O2>", "-opt-bisect-limit=-1"),
        (MIXED, "-opt-bisect=2-3,5"),
        (MIXED, "-opt-disable=dce,inline"),
        ("dce", "-debug-counter=dce-transform=1"),
        (MIXED, "-print-after-all"),
        (MIXED, "-print-before-all"),
        (MIXED, "-print-after=instcombine -print-module-scope"),
        (MIXED, "-print-before=indvars -print-loop-func-scope"),
        (MIXED, "-print-changed=quiet"),
        (MIXED, "-print-pass-numbers"),
        (MIXED, "-print-after-pass-number=3"),
        (MIXED, "-print-before-pass-number=2"),
    ],
)
def test_option_does_what_it_does_in_opt_at_each_run(passes, line, isolate, set_options, capfd):
    wanted = by_opt(passes, line)
    assert wanted != by_opt(passes, "")
    set_options(line)
    for _ in range(2):
        module = ll.parse(IR, name="<stdin>")
        ll.optimize(module, passes, isolate=isolate)
        assert (functions_of(module), unordered(capfd.readouterr().err)) == wanted


@pytest.mark.parametrize("line", ["-opt-bisect-limit=0", "-opt-disable=dce", "-print-after-all"])
def test_none_brings_back_the_default(line, set_options, capfd):
    set_options(line)
    module = ll.parse(IR)
    ll.optimize(module, "dce")
    assert (functions_of(module), capfd.readouterr().err) != by_opt("dce", "")
    ll.set_llvm_option(line.partition("=")[0], None)
    module = ll.parse(IR)
    ll.optimize(module, "dce")
    assert (functions_of(module), capfd.readouterr().err) == by_opt("dce", "")


@BOTH_PLACES
def test_times_are_reported_after_each_run_and_each_compilation(isolate, set_options, capfd):
    set_options("-time-passes")
    module = ll.parse(IR)
    ll.optimize(module, "dce", isolate=isolate)
    assert "DCEPass" in capfd.readouterr().err
    ll.Target("x86_64-linux").emit_object(module, isolate=isolate)
    report = capfd.readouterr().err
    assert "Instruction Selection" in report
    assert "DCEPass" not in report


@BOTH_PLACES
def test_code_generation_is_bisected_from_one_each_time(isolate, set_options, capfd):
    set_options("-opt-bisect-limit=2")
    for _ in range(2):
        ll.Target("x86_64-linux").emit_object(ll.parse(IR), isolate=isolate)
        assert re.findall(r"BISECT: running pass \((\d+)\)", capfd.readouterr().err) == ["1", "2"]


@BOTH_PLACES
def test_remarks_come_as_warnings(isolate, set_options):
    set_options("-pass-remarks=inline")
    with pytest.warns(ll.DiagnosticWarning, match="'scale' inlined into 'sum'"):
        ll.optimize(ll.parse(IR), MIXED, isolate=isolate)


def test_options_reach_tuned_pipelines_and_single_functions(set_options):
    set_options("-opt-bisect-limit=0")
    module = ll.parse(IR)
    ll.optimize(module, ll.passes.Default(2, unroll_loops=False), ll.passes.Inline(threshold=500))
    ll.optimize(module.functions["scale"], "dce")
    assert functions_of(module) == functions_of(ll.parse(IR))


def test_batch_has_the_options_and_shows_what_they_print(tmp_path, set_options, capfd):
    (tmp_path / "a.ll").write_text(IR)
    set_options("-opt-bisect-limit=0")
    (result,) = ll.batch.map(lambda m: ll.optimize(m, "dce").changed, [tmp_path / "a.ll"])
    assert result.value is False
    assert "NOT running pass" in capfd.readouterr().err


def test_filter_that_llvm_would_not_read_again_is_refused():
    done = run_python(
        """
        import sys, llforge as ll
        ll.set_llvm_option("print-after-all")
        ll.set_llvm_option("filter-print-funcs", "sum")
        ll.optimize(ll.parse(sys.argv[1]), "dce")
        ll.set_llvm_option("filter-print-funcs", "scale")
        """,
        IR,
    )
    assert "DCEPass on sum" in done.stderr
    assert "DCEPass on scale" not in done.stderr
    assert "OperandError: LLVM reads 'filter-print-funcs' once" in done.stderr


@pytest.mark.parametrize(
    "line",
    [
        "-stats",
        "-verify-each",
        "-debug-pass-manager",
        "-debugify-each",
        "-time-trace",
        "-print-pipeline-passes",
        "-print-on-crash",
        "-pass-remarks-output=remarks.yaml",
        "-aa-pipeline=basic-aa",
        "-pgo-kind=pgo-instr-gen-pipeline",
        "-opt-bisect-limit=-2",
        "-opt-bisect=first",
        "-debug-counter=no-such-counter=1",
        "-pass-remarks=(",
        "-opt-disable=dce -opt-bisect-limit=1",
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(line, set_options):
    with pytest.raises(ll.OperandError, match=line.split()[-1][1:].partition("=")[0]):
        set_options(line)


def test_refused_value_leaves_the_option_as_it_was(set_options):
    set_options("-opt-bisect-limit=0")
    with pytest.raises(ll.OperandError):
        ll.set_llvm_option("opt-bisect-limit", "many")
    assert not ll.optimize(ll.parse(IR), "dce").changed
