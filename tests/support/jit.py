"""Small modules for the JIT's tests."""

import llforge as ll
from tests.support.tools import clang_ir, run_tool


def returning(name, value):
    """Return a module whose one function returns an i32."""
    return ll.parse(f"define i32 @{name}() {{ ret i32 {value} }}")


def calling(name, callee):
    """Return a module whose one function returns the i32 that `callee` does."""
    return ll.parse(f"""
        declare i32 @{callee}()
        define i32 @{name}() {{
          %result = call i32 @{callee}()
          ret i32 %result
        }}""")


def c_module(source, *flags):
    """Return what clang makes of C."""
    return ll.parse(clang_ir(source, *flags))


def cxx_module(source, *flags):
    """Return what clang makes of C++."""
    return ll.parse(clang_ir(source, *flags, language="c++"))


def c_object(source, *flags, language="c"):
    """Return clang's object for `source`."""
    return run_tool("clang", "-x", language, "-c", *flags, "-", "-o", "-", stdin=source)


def jit_of(module, **options):
    """Return a JIT with one module, which may be text."""
    jit = ll.JIT()
    jit.add(ll.parse(module) if isinstance(module, str) else module, **options)
    return jit


def start_function(name, result, params, module=None):
    """Return a new function, and a builder at its start."""
    function = (module or ll.Module()).add_function(name, ll.FunctionType(result, params))
    return function, ll.Builder(function.append_block())
