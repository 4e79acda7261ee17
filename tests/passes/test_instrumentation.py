"""Instrumented programs are linked by clang, and run."""

import os
import re
import subprocess
from pathlib import Path

import pytest

import llforge as ll
from llforge import passes as p
from tests.support.machine import not_emulated
from tests.support.passes import optimised, sample
from tests.support.tools import run_tool

needs_runtime = not_emulated("clang lacks the runtimes for sanitizers and coverage")

OUT_OF_BOUNDS = """
#include <stdlib.h>
int main(int argc, char **argv) {
  int *p = malloc(4 * sizeof(int));
  p[argc + 2] = 1;
  free(p);
}
"""

COUNTED = """\
int odd(int x) {
  return x & 1;
}
int main(void) {
  int n = 0;
  for (int i = 0; i < 7; i++)
    n += odd(i);
  return n - 3;
}
"""


@pytest.fixture(autouse=True)
def _in_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def build(source, spec, *link_flags):
    Path("program.c").write_text(source)
    module = ll.parse(
        run_tool(
            "clang",
            "-O0",
            "-Xclang",
            "-disable-O0-optnone",
            "-g",
            "-c",
            "-emit-llvm",
            "program.c",
            "-o-",
        )
    )
    ll.optimize(module, spec)
    ll.Target().emit_object(module, "program.o")
    run_tool("clang", "program.o", *link_flags, "-o", "program")


def run(*arguments):
    # The leak checker traces the process, which containers often forbid.
    environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}
    command = ["./program", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False, env=environment)


@needs_runtime
def test_address_sanitizer_reports_a_write_out_of_bounds():
    build(OUT_OF_BOUNDS, p.AddressSanitizer(), "-fsanitize=address")
    assert run().returncode == 0
    report = run("one further").stderr
    assert "heap-buffer-overflow" in report
    assert "WRITE of size 4" in report


def test_bounds_checking_traps():
    build(OUT_OF_BOUNDS, [p.SROA(), p.BoundsChecking()])
    assert run().returncode == 0
    assert run("one further").returncode < 0


@pytest.mark.parametrize(
    ("spec", "check"),
    [
        (p.AddressSanitizer, "@__asan_report_"),
        (p.MemorySanitizer, "@__msan_warning"),
        (p.ThreadSanitizer, "@__tsan_write"),
    ],
)
def test_sanitizers_mark_all_functions_unless_some_are_marked(spec, check):
    def checked(*marked, **parameters):
        module = ll.parse(sample("tidy"))
        for name in marked:
            module.functions[name].attributes.add(spec._attribute)
        ll.optimize(module, spec(**parameters))
        return [name for name in ("stores", "cleared") if check in str(module.functions[name])]

    assert checked() == ["stores", "cleared"]
    assert checked("cleared") == ["cleared"]
    assert checked(mark=False) == []


@pytest.mark.parametrize("spec", [p.GCOV(), p.GCOV(version="B13*", atomic=True)], ids=repr)
@needs_runtime
def test_llvm_cov_reads_the_counts(spec):
    build(COUNTED, spec, "--coverage")
    assert run().returncode == 0
    listing = run_tool("llvm-cov", "gcov", "--stdout", "program.gcda").decode()
    counts = {int(line): int(n) for n, line in re.findall(r"(?m)^ *(\d+): *(\d+):", listing)}
    assert counts.items() >= {2: 7, 5: 1, 6: 8, 7: 7, 8: 1}.items()


@pytest.mark.parametrize("notes", [True, False])
def test_gcov_writes_notes_if_asked(notes):
    assert "llvm_gcda_emit_arcs" in optimised(sample("debug"), p.GCOV(notes=notes))
    assert len(list(Path().glob("*.gcno"))) == notes


@pytest.mark.parametrize("data", [True, False])
def test_gcov_adds_counters_if_asked(data):
    assert ("@__llvm_gcov_ctr" in optimised(sample("debug"), p.GCOV(data=data))) == data


@pytest.mark.parametrize("red_zone", [True, False])
def test_gcov_can_keep_off_the_red_zone(red_zone):
    assert ("noredzone" in optimised(sample("debug"), p.GCOV(red_zone=red_zone))) != red_zone


@pytest.mark.parametrize("isolate", [False, True])
@pytest.mark.parametrize("passes", [ll.passes.Debugify(), "debugify,instcombine"])
def test_debugify_takes_a_module_without_a_name(passes, isolate):
    module = ll.parse("define void @f() { ret void }", name="")
    ll.optimize(module, passes, isolate=isolate)
    assert module.name == ""
    assert ll.parse(str(module)).functions["f"].instructions[0].location.line == 1
