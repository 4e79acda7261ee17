import importlib.metadata

import llforge as ll
from tests.support.tools import run_python, run_tool


def test_version_is_that_of_the_toolchain():
    assert run_tool("llvm-config", "--version").startswith(b"%d.%d.%d" % ll.LLVM_VERSION)
    assert ll.LLVM_HAS_THREADS is True


def test_options_reach_workers_and_can_be_set_again():
    done = run_python("""
        import llforge as ll
        m = ll.parse("define i32 @f() { ret i32 1 }")
        for syntax in ("intel", "att", "intel"):
            ll.set_llvm_option("x86-asm-syntax", syntax)
            for isolate in (True, False):
                print("%eax" in ll.Target("x86_64-linux").emit_assembly(m, isolate=isolate))
        for name, value in [("x86-asm-sintax", "att"), ("x86-asm-syntax", "roman"), ("help", True)]:
            try:
                ll.set_llvm_option(name, value)
            except ll.OperandError as error:
                print(error)
        print("%eax" in ll.Target("x86_64-linux").emit_assembly(m, isolate=False))
    """)
    *uses_percent, unknown, bad_value, exits, kept = done.stdout.splitlines()
    assert uses_percent == ["False", "False", "True", "True", "False", "False"], done.stderr
    assert "did you mean 'x86-asm-syntax'" in unknown
    assert "'roman' is not a value" in bad_value
    assert "no option 'help'" in exits
    assert kept == "False"


def test_own_version_is_that_of_the_installed_package():
    assert ll.__version__ == importlib.metadata.version("llforge")
