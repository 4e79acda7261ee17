"""What a short script imports."""

import importlib

import pytest

from tests.support.tools import run_python


def test_a_plain_call_imports_neither_the_builder_nor_the_rarer_parts():
    done = run_python("""
        import sys, llforge as ll
        jit = ll.JIT()
        jit.add(ll.parse("define i32 @same(i32 %x) { ret i32 %x }"))
        print(jit["same"](-7), *sys.modules)
    """)
    result, *loaded = done.stdout.split()
    unused = ["builder", "jit.callbacks", "jit.ufuncs", "target.linking", "target.objects"]
    assert result == "-7"
    assert not {f"llforge.{name}" for name in unused}.intersection(loaded)


@pytest.mark.parametrize("is_enabled", [True, False])
def test_the_collector_is_left_as_it_was(is_enabled):
    done = run_python(f"""
        import gc
        gc.enable() if {is_enabled} else gc.disable()
        from llforge import *
        print(gc.isenabled())
    """)
    assert done.stdout == f"{is_enabled}\n"


@pytest.mark.parametrize("name", ["llforge", "llforge.jit", "llforge.target"])
def test_a_package_lists_and_gives_each_of_its_names(name):
    package = importlib.import_module(name)
    assert dir(package) == sorted(package.__all__)
    assert all(hasattr(package, each) for each in package.__all__)
    assert not hasattr(package, "unknown")
