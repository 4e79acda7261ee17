"""A real program that is built with ThinLTO and a profile, by llforge and by clang."""

import ctypes
import os
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import llforge as ll
from benchmarks import real_program
from benchmarks.harness import Figure, times
from llforge import passes
from tests.support.cross import lld
from tests.support.profiles import find_profiling_clang
from tests.support.tools import path_of, run_tool

TRAINING_SCALE = 0.2


@contextmanager
def silence():
    kept = os.dup(1)
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
    try:
        yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


def train_in_jit(modules):
    words = [b"lua", bytes(real_program.WORKLOAD), str(TRAINING_SCALE).encode()]
    with ll.JIT() as jit, ThreadPoolExecutor(os.cpu_count()) as pool:
        instrument = passes.Default(2, profile_generate=True)
        list(pool.map(lambda module: jit.add(module, optimize=instrument), modules))
        with silence():
            status = jit["main"](len(words), (ctypes.c_char_p * (len(words) + 1))(*words))
        assert status == 0
        return jit.profile()


def compile_each(clang, folder, *flags):
    folder.mkdir()

    def compile(source):
        output = folder / f"{source.stem}.o"
        subprocess.check_call(
            [clang, "-O2", *real_program.C_FLAGS, *flags, "-c", source, "-o", output]
        )
        return output

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(compile, real_program.sources()))


def build(clang, folder, *flags):
    objects, program = compile_each(clang, folder, *flags), folder / "lua"
    linker = f"--ld-path={lld()}"
    subprocess.check_call([clang, "-O2", linker, *flags, *objects, "-lm", "-o", program])
    return program


def train_with_runtime(clang, folder, path):
    real_program.run(build(clang, folder, f"-fprofile-generate={folder}"), TRAINING_SCALE)
    run_tool("llvm-profdata", "merge", *folder.glob("*.profraw"), "-o", path)


def measure():
    with_runtime = find_profiling_clang()
    clang = with_runtime or path_of("clang")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files = compile_each(clang, folder / "ir", "-emit-llvm", "-Xclang", "-disable-llvm-passes")
        modules = [ll.load(file) for file in files]
        profile = train_in_jit(modules)
        ours, plain, theirs_profile = folder / "ours", folder / "plain", folder / "lua.profdata"
        link = {"driver": [clang, f"--ld-path={lld()}"], "libraries": ["m"], "lto": "thin"}
        ll.link_executable(modules, ours, **link, optimize=passes.Default(2, profile_use=profile))
        ll.link_executable(modules, plain, **link)

        if with_runtime:
            train_with_runtime(clang, folder / "training", theirs_profile)
        else:
            profile.save(theirs_profile)
        theirs = build(clang, folder / "clang", "-flto=thin", f"-fprofile-use={theirs_profile}")
        guided, unguided, clangs = real_program.best_times(ours, plain, theirs, rounds=15)

    work = "Lua with ThinLTO and a profile from the JIT, against clang's"
    detail = times(guided, clangs) + ("" if with_runtime else "; clang used our profile")
    yield Figure(work, guided / clangs, "times as long", detail, most=1.03)
    work = "The same against ThinLTO without a profile"
    yield Figure(work, unguided / guided, "times as fast", times(guided, unguided), least=1)
