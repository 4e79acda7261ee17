"""Options, passes and code generation."""

import llforge as ll

from .harness import GOOD, case, cases, compiled, raises

LOOP = """
define void @f(ptr %p, i32 %n) {
  br label %loop
loop:
  %twice = add i32 %n, %n
  store volatile i32 %twice, ptr %p
  br label %loop
}"""


def with_attribute(attribute):
    return ll.parse(GOOD.replace("{", attribute + " {"))


def option(mistake, error, reason):
    with raises(error, reason):
        mistake()


cases(
    {
        "pipeline_text": [lambda: ll.optimize(ll.parse(GOOD), "function(("), ll.OperandError, "pipeline|bracket|paren"],
        "unknown_pass": [lambda: ll.optimize(ll.parse(GOOD), "instcombin"), ll.OperandError, "instcombine"],
        "layout": [lambda: setattr(ll.Module(), "data_layout", "p:0:0"), ll.OperandError, "data layout"],
        "triple": [lambda: ll.Target("x87_64-linux"), ll.CompileError, "x86_64"],
        "unfitting_triple": [lambda: ll.JIT().add(ll.Module(target="wasm32")), ll.CompileError, "wasm32"],
        "cpu": [lambda: ll.Target("x86_64-linux", cpu="haswel"), ll.CompileError, "haswell"],
        "unfitting_cpu": [lambda: ll.Target("x86_64-linux", cpu="i686").emit_object(ll.parse(GOOD)), ll.CompileError, "i686|64-bit"],
        "feature": [lambda: ll.Target("x86_64-linux", features="+avx3"), ll.CompileError, "avx"],
        "cpu_attribute": [lambda: ll.optimize(with_attribute('"target-cpu"="i686"'), target="x86_64-linux"), ll.Error, "i686"],
        "cpu_attribute_compiled": [lambda: ll.Target("x86_64-linux").emit_object(with_attribute('"target-cpu"="i686"')), ll.CompileError, "i686|64-bit"],
        "unknown_to_llvm": [lambda: ll.set_llvm_option("no-such-option"), ll.OperandError, "no option"],
        "badly_valued": [lambda: ll.set_llvm_option("inline-threshold", "many"), ll.OperandError, "not a value"],
    },
    option,
)  # fmt: skip


@case
def option_repeated():
    for threshold in (1, 2):
        ll.set_llvm_option("inline-threshold", threshold)
    assert ll.optimize(ll.parse(GOOD)).changed


@case
def licm_without_memory_ssa():
    module = ll.parse(LOOP)
    try:
        ll.optimize(module, "loop(licm)")
    except ll.OperandError as error:
        assert "loop-mssa" in str(error)  # noqa: PT017
    else:
        assert module.functions["f"].instructions["twice"].block.name != "loop"


@case
def lint_that_aborts():
    module = ll.parse("define void @f() {\n  store i8 0, ptr null\n  ret void\n}")
    with raises(ll.Error, "(?i)lint"):
        ll.optimize(module, "lint<abort-on-error>")


def code(body, reason, attributes=""):
    module = ll.parse(f"define void @f(ptr %p) {attributes} {{\n{body}\nret void\n}}")
    with raises(ll.CompileError, reason):
        ll.Target("x86_64-linux").emit_object(module, timeout=60)


cases(
    {
        "foreign_intrinsic": ["call void @llvm.aarch64.hint(i32 1)", "aarch64"],
        "missing_feature": ["%x = call i32 @llvm.x86.bmi.pdep.32(i32 1, i32 2)\nstore i32 %x, ptr %p", "pdep|PDEP|bmi"],
        "asm_constraint": ['call void asm "", "{nosuch}"(i32 0)', "constraint"],
        "asm_mnemonic": ['call void asm "mvo %eax, %ebx", ""()', "mnemonic"],
        "unknown_gc": ["", "nosuch", 'gc "nosuch"'],
        "coroutine": ["%x = call i8 @llvm.coro.suspend(token none, i1 false)\nstore i8 %x, ptr %p", "coro|crashed"],
        "scalable_vector": ["store <vscale x 4 x i32> zeroinitializer, ptr %p", "LLVM|scalable"],
        "huge_aggregate": ["%x = load [100000 x i32], ptr @f\nstore [100000 x i32] %x, ptr %p", "LLVM"],
    },
    code,
)  # fmt: skip


@case
def undefined_symbol():
    jit = compiled("declare void @nosuch()\ndefine void @f() {\ncall void @nosuch()\nret void\n}")
    with raises(ll.LinkError, "@nosuch"):
        jit["f"]


@case
def duplicate_symbol():
    jit = compiled(GOOD)
    with raises(ll.LinkError, "duplicate symbol @good"):
        jit.add(ll.parse(GOOD))
    assert jit["good"](1) == 2
