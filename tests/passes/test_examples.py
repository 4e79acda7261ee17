import re
import runpy
import subprocess
import sys

import pytest

import llforge as ll
from tests.support.corpus import ROOT
from tests.support.modules import compiled
from tests.support.tools import run_tool

PROGRAM = """\
#include <stdio.h>
__attribute__((noinline)) int square(int x) {
  return x * x;
}
int main(int argc, char **argv) {
  int sum = 0;
  for (int i = 0; i < 10 * argc; i++)
    sum += square(i);
  if (sum < 0)
    puts("never");
  printf("%d\\n", sum);
}
"""


def run_example(name, *arguments):
    command = [sys.executable, ROOT / "examples" / name, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_peephole_keeps_the_meaning():
    example = runpy.run_path(str(ROOT / "examples" / "peephole.py"))
    module = ll.parse(example["SAMPLE"])
    before = compiled(module)["f"]
    ll.optimize(module, "mem2reg", example["peephole"], "dce")
    assert [inst.opcode for inst in module.functions["f"].instructions] == ["shl", "and", "ret"]
    after = compiled(module)["f"]
    assert all(before(x, y) == after(x, y) for x in range(-9, 9) for y in (-1, 2**31 - 1))
    assert "+++ after peephole on @f" in run_example("peephole.py")


def test_peephole_proves_each_of_its_rules(capsys):
    example = runpy.run_path(str(ROOT / "examples" / "peephole.py"))
    example["prove_rules"]()
    assert capsys.readouterr().out.splitlines() == [f"{rule}: proved" for rule in example["RULES"]]


@pytest.mark.parametrize("level", ["-O0", "-O1"])
def test_profiler_prints_counts_by_line(tmp_path, level):
    source, bitcode = tmp_path / "program.c", tmp_path / "program.bc"
    source.write_text(PROGRAM)
    run_tool("clang", level, "-g", "-c", "-emit-llvm", source, "-o", bitcode)
    output = run_example("profiler.py", bitcode)
    counts = {int(line): int(n) for n, line in re.findall(r"(?m)^ +(\d+) +(\d+)  ", output)}
    assert output.startswith("285\n")
    assert counts.items() >= {3: 10, 8: 10, 9: 1, 10: 0, 11: 1}.items()
