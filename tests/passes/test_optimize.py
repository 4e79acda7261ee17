import pickle
import re

import pytest

import llforge as ll
from llforge import passes as p
from tests.support.corpus import comparable
from tests.support.modules import compiled, refused, start
from tests.support.passes import c_module, opt, optimised, sample
from tests.support.tools import clang_ir, run_tool

X86 = "x86_64-linux-gnu"
TIMES_EIGHT = """
define i32 @{}(i32 %x) {{
  %slot = alloca i32
  store i32 %x, ptr %slot
  %v = load i32, ptr %slot
  %product = mul i32 %v, 8
  ret i32 %product
}}
"""


def times_eight(*names):
    return ll.parse("".join(TIMES_EIGHT.format(name) for name in names or "f"))


def opcodes(function):
    return [inst.opcode for inst in function.instructions]


def test_store_load_and_multiply_become_a_shift():
    module = times_eight()
    assert ll.optimize(module, "function(mem2reg,instcombine)").changed
    shift, _ = module.functions["f"].instructions
    assert (shift.opcode, shift.operands[1]) == ("shl", ll.const(ll.i32, 3))


@pytest.mark.parametrize("passes", [(), ("mem2reg,instcombine",), (p.SROA(), p.InstCombine())])
def test_one_function_of_two(passes):
    f, g = times_eight("f", "g").functions
    before = str(g)
    assert ll.optimize(f, *passes).changed
    assert (opcodes(f), str(g)) == (["shl", "ret"], before)
    assert not ll.optimize(f, *passes).changed


@pytest.mark.parametrize("level", [0, 1, 2, 3, "s", "z"])
def test_one_function_at_each_level(level):
    function = ll.parse(sample("raw")).functions["scaled"]
    ll.optimize(function, level=level)
    assert ("alloca" in opcodes(function)) == (level == 0)
    assert ("x float>" in str(function)) == (level in (2, 3))


def test_one_function_while_another_is_half_built():
    module = times_eight()
    start(name="open", module=module)
    assert ll.optimize(module.functions["f"]).changed


def test_one_function_refuses_module_passes_and_declarations():
    module = ll.parse(sample("ir"))
    with refused(module, "globaldce is a module pass, so it cannot run on one function"):
        ll.optimize(module.functions["selects"], p.SROA(), p.GlobalDCE())
    with refused(module, "@work is a declaration"):
        ll.optimize(module.functions["work"])


def test_changed_is_false_at_a_fixed_point():
    module = times_eight()
    assert [ll.optimize(module).changed for _ in range(2)] == [True, False]
    assert not ll.optimize(module, []).changed
    assert not ll.optimize(module, "reg2mem,mem2reg,simplifycfg,instnamer").remarks


def test_handles_survive_or_go_stale():
    function = times_eight().functions["f"]
    slot, *_, ret = function.instructions
    ll.optimize(function.module, "mem2reg")
    assert ret.operands[0].name == "product"
    with pytest.raises(ll.StaleHandleError):
        str(slot)


def test_optnone_functions_are_skipped_and_named():
    module = ll.parse(clang_ir("int g(void); int f(int x) { return x + g(); }", "-O0"))
    assert ll.optimize(module, level="z").skipped == ("f",)
    assert "alloca" in opcodes(module.functions["f"])


@pytest.mark.parametrize(("level", "wanted"), [(2, ""), ("s", "optsize"), ("z", "minsize optsize")])
def test_level_sets_the_attributes_of_its_size_goal(level, wanted):
    module = times_eight()
    ll.optimize(module, level=level)
    found = [name for name in ("minsize", "optsize") if name in module.functions["f"].attributes]
    assert found == wanted.split()


def test_module_without_a_layout_gets_the_targets():
    module = ll.parse("""
        define i64 @f(ptr %p) {
          %field = getelementptr {i32, i64}, ptr %p, i64 0, i32 1
          %value = load i64, ptr %field
          ret i64 %value
        }
    """)
    ll.optimize(module)
    assert (module.triple, module.data_layout) == (ll.Target().triple, str(ll.Target().layout))
    assert compiled(module)["f"](bytes(8) + (7).to_bytes(8, "little")) == 7


BIG_ENDIAN = """
target datalayout = "E"
define i8 @f() {
  %both = bitcast <2 x i8> <i8 1, i8 2> to i16
  %low = trunc i16 %both to i8
  ret i8 %low
}
"""


@pytest.mark.parametrize("isolate", [False, True])
def test_module_without_a_triple_keeps_its_layout(isolate):
    assert b"ret i8 2" in run_tool("opt", "-O2", "-S", stdin=BIG_ENDIAN)
    module = ll.parse(BIG_ENDIAN)
    ll.optimize(module, isolate=isolate)
    assert "ret i8 2" in str(module)
    assert (module.triple, module.data_layout) == ("", "E")
    with pytest.warns(ll.DiagnosticWarning, match="the order of bytes differs"):
        ll.JIT().add(module)


def test_instrumenting_needs_the_triple_whatever_the_layout():
    module = ll.parse('target datalayout = "e"  define i8 @f() { ret i8 3 }')
    ll.optimize(module, p.Default(2, profile_generate=True))
    assert (module.triple, module.data_layout) == (ll.Target().triple, "e")


def test_module_whose_layout_fits_gets_the_triple():
    module = ll.parse('target datalayout = "e-i64:64"')
    ll.optimize(module)
    assert (module.triple, module.data_layout) == (ll.Target().triple, "e-i64:64")


@pytest.mark.parametrize("how", [None, 2, ["instcombine", ll.module_pass(lambda module: None)]])
def test_code_for_a_contradicting_layout_is_warned_of_and_does_not_depend_on_passes(how):
    jit = ll.JIT()
    with pytest.warns(ll.DiagnosticWarning, match="the order of bytes differs"):
        jit.add(ll.parse(BIG_ENDIAN), optimize=how)
    assert jit["f"]() == 1


def test_target_decides_the_width_of_vectors():
    source = clang_ir(
        "void f(float *p) { for (int i = 0; i < 999; i++) p[i] *= 2; }",
        "-O2",
        "-Xclang",
        "-disable-llvm-passes",
        f"--target={X86}",
    )
    bare = re.sub(
        r'"(target-cpu|target-features|tune-cpu|min-legal-vector-width)"="[^"]*"', "", source
    )
    assert "<8 x float>" not in optimised(bare)
    assert "<8 x float>" in optimised(bare, target=ll.Target(X86, "haswell"))


def test_target_that_a_module_remembers_is_the_default():
    def doubled(target):
        module = ll.Module(target=target)
        b, data = start(ll.void, ll.ptr, module=module)
        with b.for_range(0, 1000) as i:
            place = b.gep(ll.f32, data, [i])
            b.store(b.fmul(b.load(ll.f32, place), 2), place)
        b.ret_void()
        ll.optimize(module)
        return str(module)

    assert "<8 x float>" not in doubled("x86_64-linux-gnu")
    assert "<8 x float>" in doubled(ll.Target("x86_64-linux-gnu", "haswell"))


def test_passes_of_all_scopes_get_their_adaptors():
    passes = [p.SROA(), "dce", p.LoopRotate(), p.LICM(), p.Inline(), p.GlobalDCE(), p.IndVars()]
    text = (
        "function(sroa<modify-cfg>,dce,loop(loop-rotate),loop-mssa(licm)),cgscc(inline),"
        "globaldce,function(loop(indvars))"
    )
    assert str(p.Pipeline(passes)) == text
    assert optimised(sample("raw"), passes) == comparable(opt(sample("raw"), text))


@pytest.mark.parametrize(
    "text",
    [
        "sroa,loop-rotate,indvars",
        "inline,sroa,function-attrs",
        "globaldce,sroa,inline,loop-rotate",
        "function(sroa),cgscc(devirt<2>(inline,function<eager-inv>(gvn)))",
        "licm,loop-rotate",
        "require<globals-aa>,function(sroa,require<domtree>,invalidate<all>,gvn)",
    ],
)
def test_text_means_what_it_means_to_opt(text):
    assert optimised(sample("raw"), text) == comparable(opt(sample("raw"), text))


def test_text_may_mix_scopes_and_hold_spaces():
    assert str(p.Pipeline(" sroa ,\n globaldce, function( dce ) ")) == (
        "function(sroa),globaldce,function(dce)"
    )


def test_pass_of_one_target():
    module = ll.parse('target triple = "nvptx64-nvidia-cuda"\n' + TIMES_EIGHT.format("f"))
    assert ll.optimize(module, "function(nvptx-lower-args),nvvm-reflect", "sroa").changed


def test_pipeline_is_a_reusable_value():
    pipeline = p.Pipeline(p.Mem2Reg(), "instcombine", target=ll.Target.host())
    assert pickle.loads(pickle.dumps(pipeline)) in {pipeline}
    first, second = times_eight(), times_eight()
    assert pipeline.run(first).changed
    assert ll.optimize(second.functions["f"], [pipeline, p.DCE()]).changed
    assert not pipeline.run(first).changed
    assert str(first) == str(second)
    with refused(first, "different targets"):
        ll.optimize(first, pipeline, target=ll.Target())


def test_expansion_is_what_opt_prints():
    printed = opt(
        "",
        "default<O1>",
        "-print-pipeline-passes",
        "-disable-output",
        "-disable-verify",
        f"-mtriple={ll.Target().triple}",
    )
    assert p.Pipeline(p.Default(1)).expand() == printed.strip()


def test_library_info_says_which_calls_are_understood():
    def calls_strlen(*passes, **options):
        module = c_module('#include <string.h>\nlong f() { char *s = "ab"; return strlen(s); }')
        ll.optimize(module, *passes, **options)
        return "call" in opcodes(module.functions["f"])

    info = ll.LibraryInfo(disabled=["strlen"])
    assert not calls_strlen()
    assert calls_strlen(library_info=info)
    assert calls_strlen(target=ll.Target(library_info=info))
    assert calls_strlen(p.Pipeline(p.Default(unroll_loops=False), library_info=info))
    assert calls_strlen(library_info=info, isolate=True)


def test_renamed_library_function_is_called_by_its_new_name():
    module = c_module('int printf(const char *, ...); void f() { printf("line\\n"); }')
    ll.optimize(module, library_info=ll.LibraryInfo(renamed={"puts": "my_puts"}))
    assert [call.callee.name for call in module.functions["f"].find("call")] == ["my_puts"]


def test_sine_is_vectorised_once_it_cannot_set_errno():
    target = ll.Target(X86, vector_library="libmvec")
    source = (
        "double sin(double); void f(double *p) { for (int i = 0; i < 999; i++) p[i] = sin(p[i]); }"
    )
    module = c_module(source, "-fmath-errno", f"--target={X86}")
    ll.optimize(as_in_c := module.clone(), target=target)
    module.functions["sin"].attributes.add("memory(none)")
    ll.optimize(module, target=target)
    assert ["_ZGV" in str(each.functions["f"]) for each in (as_in_c, module)] == [False, True]


def test_vector_library_is_called():
    source = (
        "double sin(double); void f(double *p) { for (int i = 0; i < 999; i++) p[i] = sin(p[i]); }"
    )
    module = c_module(source, "-fno-math-errno", f"--target={X86}")
    ll.optimize(module, level=3, library_info=ll.LibraryInfo(vector_library="libmvec"))
    assert "call <2 x double> @_ZGVbN2v_sin" in str(module)


@pytest.mark.parametrize(
    ("passes", "message"),
    [
        ("instcombin", "no pass 'instcombin'; did you mean 'instcombine'"),
        ("function(sroa,loop(lcm))", "no pass 'lcm'; did you mean 'licm'"),
        ("constprop", "no longer has the pass 'constprop'; use instsimplify or sccp"),
        ("require<domtre>", "did you mean 'require<domtree>'"),
        ("print<domtre>", "did you mean 'print<domtree>'"),
        ("gvn<no-laod-pre>", "gvn has no parameter 'no-laod-pre'; did you mean 'no-load-pre'"),
        ("dce<fast>", "dce has no parameter 'fast'; it has none"),
        ("default<O4>", "O4"),
        ("default", "optimization level"),
        ("loop-unroll<full-unroll-max=x>", "invalid LoopUnrollPass parameter"),
        ("llforge-gcov<no-note>", "did you mean 'no-notes'"),
        ("llforge-inline<threshold=x>(inline)", "needs a number"),
        ("llforge-standard<O2>(peeple(dce))", "did you mean 'peephole'"),
        ("llforge-standard<O2>(peephole(dcee))", "did you mean 'dce'"),
        ("llforge-python-module<index=0>", "there is no pass"),
        ("llforge-only(dce)", "there is no pass"),
        ("function(globaldce)", "globaldce is a module pass"),
        ("function", "needs passes to run"),
        ("dce(dce)", "invalid use of 'dce'"),
        ("function(machine-function(machine-cse))", "code generation"),
        ("", "empty place"),
        ("dce,,dce", "empty place"),
        ("function(dce", "lacks a '\\)'"),
        ("dce)", "too many"),
        ("function(dce)dce", "lacks a comma"),
        pytest.param("function(" * 100_000, "nested more than 64", id="deep"),
        (p.DCE, "write DCE\\(\\)"),
        (len, "put it under @function_pass"),
        (None, "expected a pass"),
    ],
)
def test_bad_pass_is_refused_before_anything_changes(passes, message):
    module = times_eight()
    with refused(module, message):
        ll.optimize(module, "mem2reg", passes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"level": 4}, "level is 0"),
        ({"target": 3}, "expected a Target"),
        ({"library_info": "libmvec"}, "expected a LibraryInfo"),
        ({"remarks": "("}, "not a regular expression"),
        ({"remarks": 3}, "remarks is True"),
        ({"timeout": 3}, "needs isolate=True"),
        ({"timeout": -1, "isolate": True}, "positive number"),
    ],
)
def test_bad_option_is_refused(options, message):
    module = times_eight()
    with refused(module, message):
        ll.optimize(module, **options)


def test_invalid_ir_is_refused():
    (b,) = start()
    b.module.triple = ""
    for unit in (b.module, b.function):
        with refused(b.module, "terminator", ll.VerifyError):
            ll.optimize(unit, level="z")


def test_only_modules_and_functions_are_optimised():
    with pytest.raises(ll.OperandError, match="expected a Module or a Function"):
        ll.optimize("file.ll")
