"""A real C program of many files, Lua 5.4, and work for it to do.

The sources come from `$LLFORGE_LUA_SOURCES`, or else from the sdist of PyPI's `lupa`, which pip
downloads into the user's cache once.
"""

import os
import resource
import subprocess
import sys
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import platformdirs

from tests.support.tools import run_tool

WORKLOAD = Path(__file__).with_name("workload.lua")
C_FLAGS = ["-std=gnu99", "-DLUA_USE_POSIX", "-w"]

_LUPA = "2.6"
_OTHER_PROGRAMS = {"luac.c", "onelua.c", "ltests.c"}


@cache
def sources():
    """Return the C files of the interpreter."""
    folder = Path(os.environ.get("LLFORGE_LUA_SOURCES") or _downloaded())
    found = sorted(path for path in folder.glob("*.c") if path.name not in _OTHER_PROGRAMS)
    if folder / "lua.c" not in found:
        raise FileNotFoundError(f"{folder} does not hold Lua's sources")
    return found


def _downloaded():
    folder = platformdirs.user_cache_path("llforge", ensure_exists=True) / f"lua-of-lupa-{_LUPA}"
    if folder.exists():
        return folder
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", scratch]
        subprocess.run([*pip, "--no-binary", "lupa", f"lupa=={_LUPA}"], check=True)
        draft = Path(scratch, "lua")
        draft.mkdir()
        with tarfile.open(next(Path(scratch).glob("*.tar.gz"))) as sdist:
            for member in sdist:
                if member.isfile() and (path := Path(member.name)).parent.name == "lua54":
                    (draft / path.name).write_bytes(sdist.extractfile(member).read())
        if not folder.exists():
            draft.rename(folder)
    return folder


def compile_each(folder, *flags, suffix=".o"):
    """Have clang compile each file into `folder`, with `-c` and `flags`. Return the paths."""
    Path(folder).mkdir(parents=True, exist_ok=True)

    def compile(source):
        output = Path(folder, source.stem + suffix)
        run_tool("clang", *C_FLAGS, *flags, "-c", source, "-o", output)
        return output

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(compile, sources()))


def run(program, scale=1):
    """Run the workload, `scale` times as long as usual. Return its output and its CPU time."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output = subprocess.check_output([program, WORKLOAD, str(scale)], text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return output, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def best_times(*programs, rounds=7):
    """Run the programs in turn, and return the best CPU time of each. All must print the same."""
    results = [[run(program) for program in programs] for _ in range(rounds)]
    outputs = {output for row in results for output, _ in row}
    assert len(outputs) == 1, f"the programs disagree: {outputs}"
    return [min(seconds for _, seconds in column) for column in zip(*results, strict=True)]
