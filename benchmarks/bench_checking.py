"""`diff` against printing, and `llforge reduce` against `llvm-reduce`."""

import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import llforge as ll
from benchmarks.harness import Figure, fastest, large_bitcode, times
from llforge.batch import usable_cores
from tests.support.corpus import ROOT
from tests.support.tools import clang_ir, path_of

_C = (ROOT / "tests" / "passes" / "sample.c").read_text()

_CXX = """
#include <algorithm>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>
int most_common(const std::vector<std::string> &words) {
  if (words.empty())
    throw std::invalid_argument("no words");
  std::map<std::string, int> counts;
  for (const std::string &word : words)
    ++counts[word];
  std::vector<int> sorted;
  for (auto &[word, count] : counts)
    sorted.push_back(count);
  std::sort(sorted.begin(), sorted.end());
  return sorted.back();
}
"""

_UNOPTIMISED = ("-O2", "-Xclang", "-disable-llvm-passes")


class Case(NamedTuple):
    title: str
    source: str
    flags: tuple[str, ...]
    test: str
    """A line of shell, with the module's path as $1."""


CASES = [
    Case(
        "instcombine finds no fixpoint",
        _CXX,
        _UNOPTIMISED,
        "opt -passes='instcombine<verify-fixpoint>' -disable-output $1 2>&1 | grep -q 'a fixpoint'",
    ),
    Case(
        "GlobalISel gives up",
        _C,
        ("-O2",),
        "llc -O0 -global-isel -global-isel-abort=1 $1 -o - 2>&1 | grep -q 'legalize.*VECTOR_ELT'",
    ),
    Case(
        "llc crashes for MSP430",
        _CXX,
        ("-O2",),
        "llc -disable-symbolication -mtriple=msp430 $1 -o /dev/null; test $? = 139",
    ),
    Case(
        "a loop is vectorised",
        _C,
        (*_UNOPTIMISED, "-g"),
        "opt -O2 -pass-remarks=loop-vectorize -disable-output $1 2>&1 | grep -q 'vectorized loop'",
    ),
    Case(
        "a recursion becomes a loop",
        _C,
        _UNOPTIMISED,
        "opt -O2 -pass-remarks=tailcallelim -disable-output $1 2>&1 | grep -q 'into loop'",
    ),
]


def _instructions(path):
    return sum(len(function.instructions) for function in ll.load(path).functions)


def _reduce(command, directory):
    """Return the instructions that are left, and the seconds that it took."""
    arguments = ["--test", "./test.sh", "-j", str(usable_cores()), "input.ll", "-o", "output.ll"]
    start = time.perf_counter()
    subprocess.run([*command, *arguments], cwd=directory, capture_output=True, check=True)
    seconds = time.perf_counter() - start
    subprocess.run(["./test.sh", "output.ll"], cwd=directory, capture_output=True, check=True)
    return _instructions(Path(directory, "output.ll")), seconds


def _prepare(case, directory):
    language = "c++" if case.source is _CXX else "c"
    Path(directory, "input.ll").write_text(clang_ir(case.source, *case.flags, language=language))
    tools = shlex.quote(str(path_of("opt").parent))
    Path(directory, "test.sh").write_text(
        f"#!/bin/sh\nulimit -c 0\nPATH={tools}:$PATH\n{case.test}\n"
    )
    Path(directory, "test.sh").chmod(0o755)
    return _instructions(Path(directory, "input.ll"))


def _measure_reduce(case):
    with tempfile.TemporaryDirectory() as directory:
        size = _prepare(case, directory)
        our_size, our_time = _reduce([sys.executable, "-m", "llforge", "reduce"], directory)
        their_size, their_time = _reduce([path_of("llvm-reduce")], directory)
    yield Figure(
        f"Reduce {size:,} instructions: {case.title}",
        our_size / their_size,
        "times llvm-reduce's instructions",
        f"{our_size} against {their_size}",
        most=1.5,
    )
    yield Figure(
        "The time of that",
        our_time / their_time,
        "times llvm-reduce's",
        f"{our_time:.1f} s against {their_time:.1f} s",
        most=2,
    )


def _measure_diff():
    module, copy, renamed = (ll.parse(large_bitcode()) for _ in range(3))
    for function in renamed.functions:
        for value in [*function.args, *function.blocks, *function.instructions]:
            value.name = "v"
    assert not ll.check.diff(module, renamed)
    printing, same, other = fastest(
        lambda: str(module),
        lambda: ll.check.diff(module, copy),
        lambda: ll.check.diff(module, renamed),
    )
    work = "Diff the large module against"
    yield Figure(f"{work} its copy", same / printing, "times str", times(same, printing), most=5)
    yield Figure(
        f"{work} a copy with other names", other / printing, "times str", times(other, printing)
    )


def measure():
    yield from _measure_diff()
    for case in CASES:
        yield from _measure_reduce(case)
