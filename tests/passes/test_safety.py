"""No pipeline ends the process: known exits are refused or avoided, and a worker takes the rest."""

import re

import pytest

import llforge as ll
from llforge import passes as p
from tests.support.corpus import comparable
from tests.support.modules import compiled, refused
from tests.support.passes import c_module, sample
from tests.support.tools import run_python, run_tool

UNKNOWN_COLLECTOR = 'define void @f() gc "unknown" { ret void }'


def listed_passes(*sections):
    listing = run_tool("opt", "--print-passes").decode()
    for heading, lines in re.findall(r"(?m)^(\w.*):\n((?:  .*\n)*)", listing):
        if heading.split()[0] in sections:
            for line in lines.split():
                if heading.endswith("analyses"):
                    yield f"require<{line}>"
                elif not heading.endswith("params"):
                    yield line
                else:
                    name, parameters = re.fullmatch(r"(print<.*?>|[^<]*)<(.*)>", line).groups()
                    yield name
                    yield from (f"{name}<{x}>" for x in parameters.split(";") if x and "=" not in x)


def assert_each_works_or_raises(pipelines, directory, stages):
    for stage in stages:
        (directory / f"{stage}.bc").write_bytes(sample(stage))
    script = """
        import glob, os, sys, warnings
        import llforge as ll
        warnings.simplefilter("ignore")
        os.chdir(sys.argv[1])
        report = os.fdopen(os.dup(1), "w", buffering=1)
        for fd in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), fd)
        for pipeline in sys.argv[2:]:
            for path in glob.glob("*.bc"):
                print("running", pipeline, file=report)
                module = ll.load(path, isolate=False)
                try:
                    ll.optimize(module, pipeline)
                    print("worked", file=report)
                except ll.Error:
                    print("lost" if module.is_closed else "raised", pipeline, file=report)
    """
    done = run_python(script, directory, *pipelines, timeout=600)
    assert done.returncode == 0, done.stdout.splitlines()[-1]
    assert re.findall("lost (.*)", done.stdout) == []
    assert done.stdout.count("worked") > 0.85 * len(pipelines) * len(stages)


def test_each_of_llvms_passes_alone_works_or_raises(tmp_path):
    passes = list(listed_passes("Module", "CGSCC", "Function", "Loop", "LoopNest"))
    assert len(passes) > 400
    assert_each_works_or_raises(passes, tmp_path, ["rotated", "ir"])


def test_each_loop_pass_works_beside_one_that_needs_memory_ssa(tmp_path):
    passes = [f"loop({each},licm)" for each in listed_passes("Loop", "LoopNest")]
    assert_each_works_or_raises(passes, tmp_path, ["rotated"])


@pytest.mark.parametrize("text", ["loop(licm)", "function(licm)", "dce,licm", "loop(loop(licm))"])
def test_licm_gets_memory_ssa(text):
    assert "loop-mssa(licm)" in str(p.Pipeline(text))
    assert ll.optimize(ll.parse(sample("tidy")), text).changed


def test_instcombine_need_not_reach_a_fixpoint():
    module = ll.parse(sample("ir"))
    with refused(module, "did not reach a fixpoint", ll.CompileError):
        ll.optimize(module, "instcombine<verify-fixpoint>", isolate=True)
    assert ll.optimize(module, "instcombine").changed


@pytest.mark.parametrize("text", ["lint<abort-on-error>", "trigger-crash-function"])
def test_pass_that_exits_runs_only_in_a_worker(text):
    module = ll.parse("define void @f() { store i32 0, ptr null\nret void }")
    with refused(module, "runs only with isolate=True"):
        ll.optimize(module, text)
    with refused(module, "while optimising, LLVM (gave up|crashed)", ll.CompileError):
        ll.optimize(module, text, isolate=True)


@pytest.mark.parametrize("text", ["print<ir2vec-vocab>", "require<dxil-metadata>"])
def test_pass_that_only_asserts_what_it_needs_is_refused(text):
    module = ll.Module()
    with refused(module, "can crash .* runs only with isolate=True"):
        ll.optimize(module, text)


@pytest.mark.parametrize(
    ("triple", "attribute"),
    [
        ("x86_64-linux-gnu", '"target-cpu"="i686"'),
        ("x86_64-linux-gnu", '"target-cpu"="cortex-a72"'),
        ("x86_64-linux-gnu", '"target-features"="-64bit"'),
        ("riscv64-linux-gnu", '"target-cpu"="sifive-e31"'),
    ],
)
def test_processor_that_does_not_fit_is_refused(triple, attribute):
    module = ll.parse(f'target triple = "{triple}"\ndefine void @f() {attribute} {{ ret void }}')
    for unit in (module, module.functions["f"]):
        with refused(module, f"@f {attribute} does not fit", ll.CompileError):
            ll.optimize(unit)


def test_processor_that_a_python_pass_sets_is_checked():
    unfit = ll.function_pass(
        lambda f: f.attributes.add(ll.data.StringAttribute("target-cpu", "i686"))
    )
    module = ll.parse('target triple = "x86_64-linux-gnu"\ndefine void @f() { ret void }')
    with pytest.raises(ll.CompileError, match="does not fit"):
        ll.optimize(module, unfit, "instcombine")
    assert not module.is_closed


def test_coroutine_with_two_final_suspends_is_refused():
    module = ll.parse("""
        define void @f() presplitcoroutine {
          %id = call token @llvm.coro.id(i32 0, ptr null, ptr null, ptr null)
          %frame = call ptr @llvm.coro.begin(token %id, ptr null)
          %first = call i8 @llvm.coro.suspend(token none, i1 true)
          %second = call i8 @llvm.coro.suspend(token none, i1 true)
          ret void
        }
    """)
    with refused(module, "more than one final suspend", ll.CompileError):
        ll.optimize(module)


def test_fatal_error_costs_the_module_and_not_the_process():
    for _ in range(3):
        module = ll.parse(UNKNOWN_COLLECTOR)
        function = module.functions["f"]
        with pytest.raises(ll.CompileError, match=r"unsupported GC: unknown.*isolate=True"):
            ll.optimize(module, "rewrite-statepoints-for-gc", remarks=True)
        assert module.is_closed
        with pytest.raises(ll.StaleHandleError):
            str(function)
    assert ll.optimize(ll.parse(sample("raw"))).changed


def test_fatal_error_in_a_run_inside_a_pass():
    @ll.function_pass
    def tries(function):
        with pytest.raises(ll.CompileError):
            ll.optimize(function.module.clone(), "rewrite-statepoints-for-gc")

    with pytest.raises(ll.StaleHandleError, match="lost during the pass 'tries'"):
        ll.optimize(ll.parse(UNKNOWN_COLLECTOR), p.Default(peephole=tries))


def test_error_that_a_pass_reports_is_raised_once():
    module = ll.parse(sample("ir"))
    with pytest.raises(ll.CompileError, match="Could not open profile"):
        ll.optimize(module, "sample-profile")
    assert ll.optimize(module).changed


@pytest.mark.parametrize("passes", [(), (p.Default(3, inline_threshold=0, peephole="gvn"),)])
def test_worker_gives_the_same_module(passes):
    here, there = (ll.parse(sample("debug")) for _ in range(2))
    assert ll.optimize(here, *passes) == ll.optimize(there, *passes, isolate=True)
    # Reading bitcode resets the attributes of intrinsics.
    assert comparable(ll.parse(here.to_bitcode())) == comparable(there)


def test_worker_keeps_the_module_object_and_outdates_its_handles():
    module = c_module("struct s { int a, b; }; struct s g; int f(int x) { g.b = x; return x * 8; }")
    module.target, before = ll.Target.host(), module.functions["f"]
    result = ll.optimize(before, level="s", isolate=True, timings=True, changes=True)
    assert (result.changed, bool(result.timings), bool(result.changes)) == (True, True, True)
    assert not before.is_alive
    assert "optsize" in module.functions["f"].attributes
    assert [struct.name for struct in module.structs] == ["struct.s"]
    assert (module.target, compiled(module)["f"](2)) == (ll.Target.host(), 16)


def test_worker_is_given_up_at_the_timeout():
    module = c_module("void g(int); void f() { for (int i = 0; i < 900000; i++) g(i); }")
    endless = [p.SROA(), p.LoopRotate(), p.LoopUnroll(threshold=2**31 - 1)]
    before = comparable(module)
    with pytest.raises(ll.CompileError, match="time limit"):
        ll.optimize(module, endless, isolate=True, timeout=0.05)
    assert comparable(module) == before


def test_signal_interrupts_a_run_and_leaves_valid_ir(tmp_path):
    (tmp_path / "sample.bc").write_bytes(sample("raw"))
    script = """
        import signal, sys
        import llforge as ll
        module = ll.load(sys.argv[1])
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        ll.optimize(module, "no-op-module")
        start = ll.module_pass(lambda module: signal.setitimer(signal.ITIMER_REAL, 0.05))
        try:
            ll.optimize(module, start, ["default<O3>"] * 500, ll.module_pass(id), "debugify")
        except KeyboardInterrupt:
            module.verify()
            print("interrupted", "llvm.debugify" in module.named_metadata)
    """
    assert run_python(script, tmp_path / "sample.bc").stdout == "interrupted False\n"
