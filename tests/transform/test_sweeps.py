"""Each transformation at every place: the IR stays valid, and programs print what they did."""

import subprocess
from functools import cache
from pathlib import Path

import pytest

import llforge as ll
from tests.support.corpus import corpus_files, load_quietly
from tests.support.machine import not_emulated
from tests.support.programs import expected_of, run_in_fork
from tests.support.tools import clang_ir, path_of
from tests.transform.sweep import PLACES, READ_ONLY, sweep

pytestmark = pytest.mark.filterwarnings("ignore::llforge.DiagnosticWarning")

TESTS = Path(__file__).parents[1]
REWRITES = [name for name in PLACES if name not in READ_ONLY]
# Each of these has crashed or hung LLVM, or made it write invalid IR.
ALWAYS = """compatibility.ll DISubprogram-v4 dbg-intrinsics-autoupgrade gc.relocate marker-funclet
non-token-test Verifier-statepoint"""


def sampled(folder, period):
    """All files, of which most are marked slow."""

    def is_sampled(index, path):
        is_quick = path.stat().st_size < 30_000 and "SampleProfile" not in path.name
        return (is_quick and index % period == 0) or any(s in path.name for s in ALWAYS.split())

    cases = [
        pytest.param(path, id=path.name, marks=[] if is_sampled(index, path) else pytest.mark.slow)
        for index, path in enumerate(corpus_files(folder))
    ]
    return pytest.mark.parametrize("path", cases)


def sweep_each(module):
    for name in PLACES:
        with module.clone() as copy:
            sweep(copy, name)


@sampled("valid", 20)
def test_the_corpus_stays_valid(path):
    sweep_each(load_quietly(path))


@pytest.mark.parametrize(
    "path", ["fuzz/sample.ll", "passes/sample.ll", "codec/fixtures/everything.ll"]
)
def test_our_samples_stay_valid(path):
    sweep_each(ll.load(TESTS / path))


@sampled("runnable", 12)
def test_the_corpus_runs_as_before(path, tmp_path):
    if "CompatibleAttributes" in path.name or "SCCP-pr27712" in path.name:
        pytest.skip("it returns undef, or branches on poison")
    module = load_quietly(path)
    for name in REWRITES:
        sweep(module, name, thorough=False)
    module.save(tmp_path / "changed.bc")
    assert run_in_fork(tmp_path / "changed.bc", tmp_path, "plain", path) == expected_of(path)


@cache
def program(level):
    source = (TESTS / "transform" / "program.cpp").read_text()
    return ll.parse(clang_ir(source, "-std=c++17", "-g", level, language="c++"))


def output_of(module, folder):
    ll.Target(level=0).emit_object(module, folder / "program.o")
    subprocess.run([path_of("clang++"), "program.o", "-o", "program"], cwd=folder, check=True)
    return subprocess.check_output([folder / "program"], timeout=60)


@not_emulated("clang's programs are for another machine")
@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("name", REWRITES)
def test_a_program_with_debug_info_runs_as_before(name, level, tmp_path):
    changed = program(level).clone()
    sweep(changed, name, thorough=False)
    assert output_of(changed, tmp_path) == expected_output(level, tmp_path)


_outputs = {}


def expected_output(level, folder):
    if level not in _outputs:
        _outputs[level] = output_of(program(level), folder)
        assert b"threw 4" in _outputs[level]
    return _outputs[level]


@not_emulated("clang's programs are for another machine")
def test_a_program_can_be_taken_apart_and_put_together(tmp_path):
    whole = program("-O0")
    part = ll.transform.extract(whole, ["main"], recursive=True)
    assert output_of(part, tmp_path) == expected_output("-O0", tmp_path)

    rebuilt = whole.clone(context=ll.Context())
    own = [f.name for f in whole.functions if f.linkage == "internal" and "interpret" not in f.name]
    for name in own:
        rebuilt.functions[name].delete_body()
    for name in own:
        ll.transform.copy_function(whole.functions[name], rebuilt)
    assert output_of(rebuilt, tmp_path) == expected_output("-O0", tmp_path)


@pytest.mark.parametrize("target", ["x86_64-windows-msvc", "wasm32"])
def test_funclets_stay_valid(target):
    source = """
    struct Guard { ~Guard(); }; int work(int);
    static int inner(int n) { Guard g; try { return work(n); } catch (int e) { return work(e); } }
    int outer(int n) {
      int sum = 0;
      for (int i = 0; i < n; ++i) try { Guard g; sum += inner(i); sum += work(sum); }
      catch (long) { while (work(sum)) sum += inner(sum); } catch (...) { return sum; }
      return sum;
    }"""
    flags = [f"--target={target}", "-g", "-O1", "-fno-inline"]
    flags += ["-fwasm-exceptions"] * (target == "wasm32")
    module = ll.parse(clang_ir(source, *flags, language="c++"))
    assert module.functions[0].personality
    sweep_each(module)
