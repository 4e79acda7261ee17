"""Lua, built with link-time optimisation by llforge and by clang with lld."""

import tempfile
from pathlib import Path

import llforge as ll
from benchmarks import real_program
from benchmarks.harness import Figure, fastest, times
from tests.support.cross import lld
from tests.support.tools import path_of, run_tool


def measure():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # llforge gets the IR before any pass has run, so that all the optimising is its own.
        unoptimised = ["-O2", "-Xclang", "-disable-llvm-passes", "-emit-llvm"]
        paths = real_program.compile_each(folder / "ir", *unoptimised, suffix=".bc")
        modules = [ll.load(path) for path in paths]
        objects = real_program.compile_each(folder / "objects", "-O2", "-flto=thin")
        ours, theirs, relinked, plain = (folder / n for n in ("ours", "theirs", "again", "plain"))
        linker = f"--ld-path={lld()}"
        options = {"libraries": ["m"], "driver": [path_of("clang"), linker]}

        ll.link_executable(modules, ours, lto="thin", **options)
        ll.link_executable(modules, plain, optimize=2, **options)
        our_link, their_link = fastest(
            lambda: ll.link_executable([], relinked, objects, lto="thin", **options),
            lambda: run_tool("clang", "-O2", "-flto=thin", linker, *objects, "-lm", "-o", theirs),
            rounds=2,
        )
        with_lto, by_clang, without = real_program.best_times(ours, theirs, plain, rounds=15)

    work, detail = "Lua built with ThinLTO, against clang's", times(with_lto, by_clang)
    yield Figure(work, with_lto / by_clang, "times as long", detail, most=1.03)
    work, detail = "The same against Lua without LTO", times(with_lto, without)
    yield Figure(work, with_lto / without, "times as long", detail)
    work, detail = "Its link from clang's bitcode, against lld's", times(our_link, their_link)
    yield Figure(work, our_link / their_link, "times as long", detail)
