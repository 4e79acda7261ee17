import pickle
import re
from typing import NamedTuple

import pytest
from msgspec.structs import fields, replace

import llforge as ll
from llforge import passes as p
from tests.support.corpus import comparable
from tests.support.machine import IS_X86
from tests.support.passes import c_module, opt, optimised, sample
from tests.support.tools import run_tool


class Case(NamedTuple):
    """A spec, the sample that it changes, and what to tell `opt` where its text will not do."""

    spec: p.Pass
    stage: str
    text: str = ""
    flags: tuple = ()

    def __str__(self):
        return repr(self.spec)


def marked(spec):
    return Case(replace(spec, mark=False), f"marked {spec._attribute}")


PLAIN = [
    Case(p.ADCE(), "ssa"),
    Case(p.DCE(), "ssa"),
    Case(p.DSE(), "ssa"),
    Case(p.BreakCriticalEdges(), "ssa"),
    Case(p.CodeGenPrepare(), "ssa", "require<profile-summary>,function(codegenprepare)"),
    Case(p.CorrelatedPropagation(), "ssa"),
    Case(p.EarlyCSE(), "ssa"),
    Case(p.GVN(), "ssa"),
    Case(p.InstCombine(), "ssa"),
    Case(p.InstSimplify(), "ssa"),
    Case(p.JumpThreading(), "ssa"),
    Case(p.Mem2Reg(), "raw"),
    Case(p.Reg2Mem(), "ssa"),
    Case(p.MemCpyOpt(), "ssa"),
    Case(p.Reassociate(), "ssa"),
    Case(p.SROA(), "raw"),
    Case(p.SCCP(), "ssa"),
    Case(p.SimplifyCFG(), "ssa"),
    Case(p.Sink(), "ssa"),
    Case(p.TailCallElim(), "ssa"),
    Case(p.LowerAtomic(), "ssa"),
    Case(p.LowerInvoke(), "ir"),
    Case(p.LowerSwitch(), "ssa"),
    Case(p.LowerExpect(), "ssa"),
    Case(p.IndVars(), "tidy"),
    Case(p.LCSSA(), "ssa"),
    Case(p.LICM(), "tidy"),
    Case(p.LoopDeletion(), "tidy"),
    Case(p.LoopIdiom(), "rotated"),
    Case(p.LoopInstSimplify(), "ssa"),
    Case(p.LoopRotate(), "tidy"),
    Case(p.LoopReduce(), "rotated"),
    Case(p.LoopUnroll(), "rotated"),
    Case(p.SimpleLoopUnswitch(), "ir"),
    Case(p.LoopVectorize(), "rotated"),
    Case(p.SLPVectorizer(), "tidy"),
    Case(p.AlwaysInline(), "ir"),
    Case(p.Inline(), "tidy"),
    Case(p.ArgPromotion(), "tidy"),
    Case(p.ConstMerge(), "ir"),
    Case(p.FunctionAttrs(), "tidy"),
    Case(p.GlobalDCE(), "ir"),
    Case(p.Internalize(), "ir"),
    Case(p.IPSCCP(), "tidy"),
    Case(p.MergeFunctions(), "tidy"),
    Case(p.PartialInliner(), "ir"),
    Case(p.Strip(), "debug"),
    Case(p.StripNonDebug(), "debug"),
    Case(p.StripDeadDebugInfo(), "debug, dead"),
    Case(p.GCOV(), "debug"),
    marked(p.AddressSanitizer()),
    marked(p.MemorySanitizer()),
    marked(p.ThreadSanitizer()),
    Case(p.BoundsChecking(), "tidy"),
    Case(p.Debugify(), "ir"),
    Case(p.Default(), "raw"),
    Case(p.LTO(), "raw"),
]

O2 = "default<O2>"
AT_POINT = {
    "pipeline_start": ("pipeline-start", "function(reg2mem),debugify"),
    "early_simplification": ("pipeline-early-simplification", "debugify"),
    "cgscc_late": ("cgscc-optimizer-late", "function(lower-atomic)"),
    "peephole": ("peephole", "lower-atomic"),
    "loop_late": ("late-loop-optimizations", "loop-reduce"),
    "loop_end": ("loop-optimizer-end", "loop-reduce"),
    "scalar_late": ("scalar-optimizer-late", "lower-atomic"),
    "optimizer_early": ("optimizer-early", "debugify"),
    "vectorizer_start": ("vectorizer-start", "lower-atomic"),
    "vectorizer_end": ("vectorizer-end", "lower-atomic"),
    "optimizer_last": ("optimizer-last", "debugify"),
}
AT_LTO_POINT = {
    "lto_early": ("full-link-time-optimization-early", "debugify"),
    "lto_last": ("full-link-time-optimization-last", "debugify"),
}


def extended(spec, text, points):
    return {
        (type(spec), field): Case(
            replace(spec, **{field: passes}), "raw", text, (f"-passes-ep-{point}={passes}",)
        )
        for field, (point, passes) in points.items()
    }


def varied(spec, stage, text="", *flags, **parameter):
    (name,) = parameter
    return {(type(spec), name): Case(replace(spec, **parameter), stage, text, flags)}


ASAN, MSAN = p.AddressSanitizer(mark=False), p.MemorySanitizer(mark=False)

# Each differs from the spec with that one parameter at its default.
VARIED = {
    **varied(p.EarlyCSE(), "ssa", memory_ssa=True),
    **varied(p.GVN(), "ssa", loads=False),
    **varied(p.GVN(), "ssa", pre=False),
    **varied(p.GVN(), "ssa", load_pre=False),
    **varied(p.InstCombine(), "ir", max_iterations=2),
    **varied(p.SROA(), "ir", modify_cfg=False),
    **varied(p.SimplifyCFG(), "ssa", speculate_blocks=False),
    **varied(p.SimplifyCFG(), "ssa", hoist_common_insts=True),
    **varied(p.SimplifyCFG(), "ssa", sink_common_insts=True),
    **varied(p.SimplifyCFG(), "ssa", switch_range_to_icmp=True),
    **varied(p.SimplifyCFG(), "ssa", switch_to_lookup=True),
    **varied(p.SimplifyCFG(), "ssa", bonus_inst_threshold=8),
    **varied(p.LICM(), "tidy", speculation=False),
    **varied(p.LoopRotate(), "tidy", header_duplication=False),
    **varied(p.LoopUnroll(), "rotated", level=3),
    **varied(
        p.LoopUnroll(partial=False),
        "rotated",
        "loop-unroll<no-partial>",
        "-unroll-threshold=5",
        threshold=5,
    ),
    **varied(p.LoopUnroll(), "rotated", full_unroll_max=4),
    **varied(p.LoopUnroll(), "rotated", partial=False),
    **varied(p.LoopUnroll(), "rotated", runtime=False),
    **varied(p.LoopUnroll(), "rotated", peeling=False),
    **varied(p.SimpleLoopUnswitch(), "ir", trivial=False),
    **varied(p.SimpleLoopUnswitch(), "ir", nontrivial=True),
    **varied(p.LoopVectorize(), "rotated", vectorize_forced_only=True),
    **varied(p.LoopVectorize(), "rotated", interleave_forced_only=True),
    **varied(p.AlwaysInline(), "ir", "always-inline", lifetimes=False),
    **varied(p.Inline(), "tidy", "inline", "-inline-threshold=0", threshold=0),
    **varied(p.Inline(), "tidy", only_mandatory=True),
    **varied(p.Internalize(), "ir", exports=["invokes"]),
    **varied(p.IPSCCP(), "long", func_spec=False),
    **varied(p.Strip(), "debug", "verify", "-strip-debug", debug_info_only=True),
    **varied(
        p.GCOV(), "debug", "insert-gcov-profiling", "-default-gcov-version=B13*", version="B13*"
    ),
    **varied(p.GCOV(), "debug", "insert-gcov-profiling", "-gcov-atomic-counter", atomic=True),
    **varied(ASAN, "marked sanitize_address", kernel=True),
    **varied(ASAN, "marked sanitize_address", use_after_scope=True),
    **varied(MSAN, "marked sanitize_memory", track_origins=2),
    **varied(MSAN, "marked sanitize_memory", recover=True),
    **varied(MSAN, "marked sanitize_memory", eager_checks=True),
    **varied(p.Default(), "raw", level=3),
    **varied(p.Default(), "raw", O2, "-vectorize-loops=false", vectorize_loops=False),
    **varied(p.Default(), "raw", O2, "-vectorize-slp=false", vectorize_slp=False),
    **varied(p.Default(), "raw", O2, "-interleave-loops=false", interleave_loops=False),
    **varied(p.Default(), "raw", O2, "-disable-loop-unrolling", unroll_loops=False),
    **varied(p.Default(), "raw", O2, "-disable-simplify-libcalls", simplify_libcalls=False),
    **varied(p.Default(), "raw", O2, "-inline-threshold=0", inline_threshold=0),
    **extended(p.Default(), O2, AT_POINT),
    **varied(p.LTO(), "raw", thin=True),
    **varied(p.LTO(), "raw", pre_link=True),
    **extended(p.LTO(), "lto<O2>", AT_LTO_POINT),
}

# `opt` has no way to ask for these, so each has a test of its own below or in test_instrumentation.
WITHOUT_PEER = {"notes", "data", "red_zone", "mark"}
WITHOUT_PEER |= {"profile_generate", "profile_use"}  # test_profiles.py holds these to clang.

SPECS = [
    spec
    for spec in map(vars(p).get, p.__all__)
    if isinstance(spec, type) and issubclass(spec, p.Pass) and hasattr(spec, "_name")
]


@pytest.fixture(autouse=True)
def _in_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def long_function():
    """LLVM specialises only functions of some size."""
    steps = "k = k * k / 3 + 1;" * 200
    source = f"static int f(unsigned k, int x) {{ {steps} return k + x; }}"
    return opt(c_module(source + "int g(int x) { return f(5, f(9, x)); }").to_bitcode(), "mem2reg")


def source_of(stage):
    if stage == "long":
        return long_function()
    if not stage.startswith("marked"):
        return sample(stage)
    module = ll.parse(sample("tidy"))
    for function in module.functions:
        if not function.is_declaration:
            function.attributes.add(stage.split()[1])
    return module.to_bitcode()


def assert_like_opt(case, source):
    ours = optimised(source, case.spec)
    theirs = comparable(opt(source, case.text or case.spec, *case.flags))
    if case.spec == p.AlwaysInline(lifetimes=False):
        theirs = re.sub(
            r"(?ms)^  call void @llvm.lifetime.*?\n|^; Function Attrs: noc.*?\n\n", "", theirs
        )
        ours, theirs = (text.partition("declare void @uses")[0] for text in (ours, theirs))
    assert ours == theirs
    return ours


@pytest.mark.parametrize("case", PLAIN, ids=str)
def test_spec_changes_ir_as_opt_does(case):
    source = source_of(case.stage)
    is_loop_pass = str(ll.passes.Pipeline(case.spec)).startswith("function(loop")
    baseline = "loop(no-op-loop)" if is_loop_pass else "no-op-module"
    assert assert_like_opt(case, source) != optimised(source, baseline)


@pytest.mark.parametrize("key", VARIED, ids=lambda key: f"{key[0].__name__}.{key[1]}")
def test_parameter_makes_the_difference_that_it_makes_in_opt(key):
    case, name = VARIED[key], key[1]
    if key in {(p.LoopUnroll, "partial"), (p.LoopUnroll, "runtime")} and not IS_X86:
        pytest.skip("this architecture does without such unrolling anyway")
    source = source_of(case.stage)
    usual = replace(case.spec, **{name: getattr(key[0](), name)})
    assert assert_like_opt(case, source) != optimised(source, usual)


def test_every_spec_and_parameter_has_a_case():
    assert {type(case.spec) for case in PLAIN} | {p.StripDebugDeclare} == set(SPECS)
    inherited = {(p.LTO, field.name) for field in fields(p.Default)}
    wanted = {(spec, f.name) for spec in SPECS for f in fields(spec) if f.name not in WITHOUT_PEER}
    assert wanted - inherited == set(VARIED)


def test_specs_are_in_llvms_registry():
    listing = run_tool("opt", "--print-passes").decode()
    registry = {
        name: {each.partition("=")[0] for each in parameters.split(";")}
        for name, parameters in re.findall(r"(?m)^  ([\w-]+)(?:<(.*)>)?$", listing)
    }
    assert {spec._name for spec in SPECS} <= registry.keys()
    texts = " ".join(str(case.spec) for case in [*PLAIN, *VARIED.values()])
    written = re.findall(r"([\w-]+)<(.*?)>", texts)
    assert len(written) > 40
    for name, parameters in written:
        if not name.startswith("llforge-"):
            assert {each.partition("=")[0] for each in parameters.split(";")} <= registry[name]


def test_strip_debug_declare_drops_the_intrinsic():
    module = ll.Module()
    module.add_function("llvm.dbg.declare", ll.FunctionType(ll.void, [ll.data.metadata] * 3))
    assert ll.optimize(module, p.StripDebugDeclare()).changed
    assert not module.functions


@pytest.mark.parametrize("level", [0, 1, 2, 3, "s", "z"])
@pytest.mark.parametrize(
    "spec",
    [p.Default(), p.LTO(), p.LTO(pre_link=True), p.LTO(thin=True), p.LTO(thin=True, pre_link=True)],
    ids=repr,
)
def test_extended_pipeline_is_otherwise_the_standard_one(spec, level):
    plain = replace(spec, level=level)
    with_nothing_added = replace(plain, optimizer_last="no-op-module")
    assert optimised(sample("raw"), with_nothing_added) == comparable(opt(sample("raw"), plain))


def test_vectorisers_can_be_switched_on_at_o1():
    assert "x float>" not in optimised(sample("raw"), p.Default(1))
    assert "x float>" in optimised(sample("raw"), p.Default(1, vectorize_loops=True))
    assert "x float>" in optimised(sample("raw"), p.Default(1, vectorize_slp=True))


def test_threshold_does_not_outlast_its_pass():
    before = optimised(sample("tidy"), p.Inline(), p.LoopUnroll())
    optimised(sample("tidy"), p.Inline(threshold=0), p.LoopUnroll(threshold=0))
    optimised(sample("tidy"), p.Default(inline_threshold=0))
    assert optimised(sample("tidy"), p.Inline(), p.LoopUnroll()) == before


def test_unroll_count_comes_from_metadata():
    module = ll.parse(sample("rotated"))
    function = module.functions["many"]
    node = module.add_metadata([None, ["llvm.loop.unroll.count", ll.const(ll.i32, 5)]], True)
    node.operands[0] = node
    ll.analysis.loops(function)[0].latches[0].terminator.metadata["llvm.loop"] = node
    ll.optimize(function, p.LoopUnroll())
    assert len(function.find("store")) == 5


def test_unswitching_copies_no_loop_when_optimising_for_size():
    counts = []
    for attributes in ([], ["optsize"]):
        function = ll.parse(sample("ir")).functions["forks"]
        function.attributes.update(attributes)
        ll.optimize(function, p.SimpleLoopUnswitch(nontrivial=True))
        counts.append(len(ll.analysis.loops(function)))
    assert counts == [2, 1]


def test_exports_may_hold_the_punctuation_of_pipelines():
    module = ll.parse(sample("ir"))
    ll.optimize(module, p.Internalize(["odd,name(1)", "invokes"]))
    defined = [*module.globals, *(f for f in module.functions if not f.is_declaration)]
    assert {g.name for g in defined if g.linkage == "external"} == {"odd,name(1)", "invokes"}


@pytest.mark.parametrize("case", VARIED.values(), ids=str)
def test_spec_is_a_value_whose_text_does_the_same(case):
    assert pickle.loads(pickle.dumps(case.spec)) in {case.spec}
    assert str(p.Pipeline(str(case.spec))) == str(p.Pipeline(case.spec))
    with pytest.raises(AttributeError):
        setattr(case.spec, case.spec.__struct_fields__[0], None)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: p.LoopUnroll(treshold=3), "no parameter 'treshold'; did you mean 'threshold'"),
        (lambda: p.DCE(fast=True), "it has none"),
        (lambda: p.DCE(3), "cannot make DCE"),
        (lambda: p.LoopUnroll(threshold=-1), "-1 does not fit threshold"),
        (lambda: p.Inline(threshold=2**40), "does not fit threshold"),
        (lambda: p.GVN(pre="no"), "'no' does not fit pre"),
        (lambda: p.GCOV(version="12"), "does not fit version"),
        (lambda: p.Internalize("main"), "must be a list"),
        (lambda: p.Internalize([3]), "exports are names"),
        (lambda: p.Default(4), "level is 0"),
        (lambda: p.Default(peephole=p.GlobalDCE()), "globaldce is a module pass"),
        (lambda: p.Default(loop_end=p.LICM()), "licm needs MemorySSA"),
        (lambda: p.Default(peephole=[3]), "expected a pass, not 3"),
    ],
)
def test_bad_parameter_is_named(make, message):
    with pytest.raises(ll.OperandError, match=message):
        make()
