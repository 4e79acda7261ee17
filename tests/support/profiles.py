"""Reading profiles through llvm-profdata, and a clang that has the profile runtime."""

import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest

from llforge import passes
from tests.support.tools import path_of, run_tool

GENERATE = passes.Default(2, profile_generate=True)


class Record(NamedTuple):
    counters: list[int]
    sites: list[dict[str, int]]
    """Those of indirect calls, and then those of sizes."""


def records_in(source):
    """Return a `Profile`, or a file, as llvm-profdata reads it: a record for each name and hash."""
    with tempfile.TemporaryDirectory() as folder:
        if not isinstance(source, str | Path):
            source.save(source := Path(folder, "saved.profdata"))
        text = run_tool("llvm-profdata", "merge", "--text", source, "-o", "-").decode()
    records = {}
    for paragraph in text.split("\n\n"):
        lines = iter([line for line in paragraph.splitlines() if not line.startswith(("#", ":"))])
        if name := next(lines, None):
            record = records[name, int(next(lines))] = Record([], [])
            record.counters.extend(int(next(lines)) for _ in range(int(next(lines))))
            for _ in range(int(next(lines, 0))):
                next(lines)
                for _ in range(int(next(lines))):
                    pairs = [next(lines).rpartition(":") for _ in range(int(next(lines)))]
                    record.sites.append({value: int(count) for value, _, count in pairs})
    return records


def by_name(source):
    records = records_in(source)
    named = {name: record for (name, _), record in records.items()}
    assert len(named) == len(records)
    return named


@cache
def find_profiling_clang():
    """Return a clang 22 that can link an instrumented program, or None."""
    with tempfile.TemporaryDirectory() as folder:
        for clang in filter(None, [shutil.which("clang-22"), path_of("clang")]):
            command = [clang, "-fprofile-generate", "-x", "c", "-", "-o", Path(folder, "a")]
            done = subprocess.run(command, input=b"int main() {}", capture_output=True, check=False)
            if done.returncode == 0:
                return str(clang)
    return None


def profiling_clang():
    return find_profiling_clang() or pytest.skip("needs clang 22 with its profile runtime")
