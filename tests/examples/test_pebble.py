"""The example language: in the JIT, as an executable, in its REPL and under gdb."""

import re
import subprocess
import sys

import pytest

from tests.support.corpus import ROOT
from tests.support.gdb import debug, needs_gdb
from tests.support.tools import run_tool
from tests.support.wasm import needs_node

EXAMPLES = ROOT / "examples"
PEBBLE = [sys.executable, EXAMPLES / "pebble.py"]
PRIMES = EXAMPLES / "primes.pebble"


def output_of(command, stdin=""):
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=True)
    return done.stdout.splitlines(), done.stderr.splitlines()


@pytest.mark.parametrize("name", ["pebble.py", "numeric.py"])
def test_the_examples_are_short_and_use_the_public_api(name):
    source = (EXAMPLES / name).read_text()
    assert source.count("\n") < 400
    assert not re.search(r"\._[a-z]", source)


@pytest.mark.parametrize("flags", [[], ["-O"]])
def test_a_program_runs_in_the_jit_and_as_an_executable(flags, tmp_path):
    expected = ["168", "Gap(887, 20)", "144"], []
    assert output_of([*PEBBLE, PRIMES, *flags]) == expected
    output_of([*PEBBLE, PRIMES, *flags, "-o", tmp_path / "primes"])
    assert output_of([tmp_path / "primes"]) == expected
    assert b"No errors" in run_tool("llvm-dwarfdump", "--verify", tmp_path / "primes")


@needs_node
@pytest.mark.parametrize("flags", [[], ["-O"]])
def test_a_program_prints_the_same_as_webassembly(flags, tmp_path):
    source = tmp_path / "more.pebble"
    more = "struct All { on: bool, n: int, x: float } print All(true, -3, 1.0 / 3000000.0);"
    source.write_text(PRIMES.read_text() + more + "print true; print 7.5 % 2.0;")
    output_of([*PEBBLE, source, *flags, "-o", tmp_path / "more.wasm"])
    printed = output_of(["node", EXAMPLES / "pebble.mjs", tmp_path / "more.wasm"])
    assert printed == output_of([*PEBBLE, source])


def test_the_repl_remembers_and_goes_on_after_mistakes():
    session = """
        1 + 2 * 3
        struct P { x: float, on: bool }
        let p = P(1.5, 1 < 2)
        fn fib(n: int) -> int {
            if n < 2 { return n; }
            return fib(n - 1) + fib(n - 2);
        }
        fib(true)
        break
        fn broken() -> int { if true { return 1; } }
        fn nowhere(); nowhere()
        p.x = p.x * float(fib(10))
        p
        for i in 0..9 { if i == 2 { break; } else if i > 0 { print -7 / i; } }
        7 / 0
    """
    printed, errors = output_of(PEBBLE, session)
    assert printed == ["7", "P(82.5, true)", "-7", "0"]
    causes = ["expected int, not bool", "outside a loop", "without returning", "nowhere"]
    assert all(cause in error for cause, error in zip(causes, errors, strict=True))


@needs_gdb
@pytest.mark.parametrize("where", ["executable", "jit"])
def test_gdb_breaks_on_a_line_and_prints_locals(where, tmp_path):
    command = [*PEBBLE, PRIMES]
    if where == "executable":
        output_of([*command, "-o", tmp_path / "primes"])
        command = [tmp_path / "primes"]
    steps = [
        "break primes.pebble:21 if prime > 10",
        "run",
        "print gap",
        "print prime",
        "print best",
    ]
    output = debug(command, *steps, "backtrace", "up", "print n", "print count")
    values = ["{after = 7, width = 4}", "11", "{after = 3, width = 2}", "11", "4"]
    assert re.findall(r"\$\d+ = (.*)", output) == values
    assert "21\t        return gap;" in output
    assert re.search(r"#0  wider .*pebble:21\n#1 .* in main \(\) at .*pebble:34", output)
