"""JIT code as gdb, perf and the disassembler see it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import llforge as ll
from tests.support.gdb import needs_gdb
from tests.support.jit import returning
from tests.support.tools import run_tool

SOURCE = """int inner(int n) {
  int doubled = n * 2;
  return doubled;
}
int outer(int n) { return inner(n + 1); }
long spin(long n) { volatile long sum = 0; while (n--) sum += n; return sum; }
"""


@pytest.fixture
def bitcode(tmp_path):
    (tmp_path / "demo.c").write_text(SOURCE)
    run_tool("clang", "-g", "-c", "-emit-llvm", tmp_path / "demo.c", "-o", tmp_path / "demo.bc")
    return tmp_path / "demo.bc"


def python(options, lazy, call, bitcode):
    setup = f"jit = ll.JIT({options}); jit.add(ll.load({str(bitcode)!r}), lazy={lazy})"
    return [sys.executable, "-c", f"import llforge as ll; {setup}; {call}"]


@needs_gdb
@pytest.mark.parametrize("lazy", [False, True])
def test_gdb_stops_in_jit_code_and_forgets_it_afterwards(bitcode, lazy):
    steps = [
        "set breakpoint pending on",
        "break inner",
        "run",
        "next",
        "print doubled",
        "backtrace 2",
    ]
    steps += ["continue", "info address outer"]
    call = "jit['outer'](20); jit.close(); import signal; signal.raise_signal(signal.SIGTRAP)"
    command = ["gdb", "-batch", "-nx", "-iex", "set auto-load off"]
    command += [word for step in steps for word in ("-ex", step)]
    command += ["--args", *python("", lazy, call, bitcode)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert "$1 = 42" in done.stdout, done.stdout + done.stderr
    assert "outer (n=20)" in done.stdout
    assert 'No symbol "outer"' in done.stderr


def test_perf_map_names_the_code():
    map_file = Path(f"/tmp/perf-{os.getpid()}.map")
    jit = ll.JIT(perf=True)
    jit.add(returning("seen_by_perf", 1))
    address = jit.address("seen_by_perf")
    start, size, name = map_file.read_text().splitlines()[-1].split()
    map_file.unlink()
    assert (int(start, 16), name) == (address, "seen_by_perf")
    assert 0 < int(size, 16) < 16


@pytest.mark.parametrize("options", [{}, {"lazy": True}, {"replaceable": True}])
def test_disassembly_shows_the_body(options):
    jit = ll.JIT()
    jit.add(returning("f", 77), **options)
    first, last = jit.disassemble("f").splitlines()
    assert ("77" in first, "ret" in last) == (True, True)
    with pytest.raises(ll.OperandError, match="not a function whose code"):
        jit.disassemble("puts")
