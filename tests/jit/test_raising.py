"""`raise_exception`."""

import json
import signal
import subprocess
import sys

import pytest

import llforge as ll
from llforge import i32, i64, ptr
from tests.support.jit import jit_of, start_function
from tests.support.tools import run_python, run_tool


def refusing(exception=ValueError, message="négatif: 100%s\0!"):
    """`main(n)` returns `check(n) + 1`, and that raises unless n is 5."""
    check, b = start_function("check", i32, [i32])
    with b.if_(b.icmp("ne", check.args[0], 5)):
        ll.raise_exception(b, exception, message)
        assert not b.is_reachable
        b.add(check.args[0], 1)
    b.return_(check.args[0])
    main, b = start_function("main", i32, [i32], check.module)
    b.return_(b.add(b.call(check, main.args), 1))
    return check.module


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"lazy": True},
        {"replaceable": True},
        {"private": True, "lazy": True},
        {"optimize": 3},
        {"optimize": ["internalize<preserve-gv=main>", "default<O3>"]},
    ],
)
def test_the_call_raises(options):
    main = ll.JIT().add(refusing(), **options)["main"]
    with pytest.raises(ValueError, match="gatif") as caught:
        main(1)
    assert caught.value.args == ("négatif: 100%s\0!",)
    assert main(5) == 6


def test_from_an_object_file_and_from_linked_modules():
    module = refusing()
    other, b = start_function("other", ll.void, [])
    ll.raise_exception(b, KeyError)
    module.link(other.module)
    with ll.JIT() as jit:
        jit.add_object(ll.Target.host().emit_object(module))
        with pytest.raises(ValueError, match="gatif"):
            jit.function("main", [i32], i32)(1)
        with pytest.raises(KeyError):
            jit.function("other", [])()


def test_classes_of_any_module_and_local_ones():
    def local():
        class Mine(Exception):
            pass

        return Mine

    classes = [subprocess.SubprocessError, KeyboardInterrupt, local(), local()]
    for exception, jit in [(each, jit_of(refusing(each))) for each in classes]:
        with pytest.raises(exception):
            jit["main"](1)
    with pytest.raises(TypeError, match="missing 2 required"):
        jit_of(refusing(json.JSONDecodeError))["main"](1)


def test_from_the_cache_in_another_process(tmp_path):
    class Local(Exception):
        pass

    for name, exception in [("known", subprocess.SubprocessError), ("local", Local)]:
        refusing(exception, "no").save(tmp_path / f"{name}.bc")
        ll.JIT(cache=tmp_path / "cache").add(ll.load(tmp_path / f"{name}.bc"))
    script = """
        import os, sys, llforge as ll
        os.chdir(sys.argv[1])
        for name in ("known.bc", "local.bc"):
            jit = ll.JIT(cache="cache")
            unit = jit.add(ll.load(f"{sys.argv[1]}/{name}"))
            print(jit.cache.misses)
            try: unit["main"](1)
            except Exception as error: print(type(error).__name__, str(error)[:19])"""
    lines = run_python(script, tmp_path).stdout.splitlines()
    assert lines == ["0", "SubprocessError no", "0", "Error no (raised as Local"]


def test_with_no_call_to_end(monkeypatch):
    reported = []
    monkeypatch.setattr(sys, "unraisablehook", lambda report: reported.append(report.exc_type))
    assert jit_of(refusing(), optimize=2)["main"].ctypes(1) == 1
    assert reported == [ValueError]


@pytest.mark.parametrize("compiler", ["llforge", "clang"])
def test_a_linked_program_prints_and_aborts(compiler, tmp_path):
    module, program = refusing(message="100% wrong"), tmp_path / "program"
    if compiler == "clang":
        run_tool("clang", "-w", "-O2", "-xir", "-", "-o", program, stdin=str(module))
    else:
        ll.link_executable(module, program)
    done = subprocess.run([program], capture_output=True, text=True, check=False)
    assert done.returncode == -signal.SIGABRT
    assert done.stderr.startswith("ValueError: 100% wrong\n")


@pytest.mark.parametrize("result", [ll.void, ptr, ll.f64, ll.StructType([i64, ptr])])
def test_in_a_function_of_any_result(result):
    _, b = start_function("f", result, [])
    b.module.add_function("abort", ll.FunctionType(i32, [], vararg=True))
    ll.raise_exception(b, OverflowError, "much")
    ll.raise_exception(b, KeyError, "never")
    with pytest.raises(OverflowError, match="much"):
        jit_of(b.module)["f"]()


@pytest.mark.parametrize(
    ("args", "reason"),
    [((ValueError("x"),), "class of exc"), ((int,), "class of exc"), ((ValueError, 3), "is a str")],
)
def test_mistakes_change_nothing(args, reason):
    _, b = start_function("f", ll.void, [])
    before = str(b.module)
    with pytest.raises(ll.OperandError, match=reason):
        ll.raise_exception(b, *args)
    assert str(b.module) == before
    b.ret_void()
    before = str(b.module)
    with pytest.raises(ll.OperandError, match="cannot follow the terminator"):
        ll.raise_exception(b, ValueError)
    assert str(b.module) == before
