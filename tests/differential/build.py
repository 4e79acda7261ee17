"""Compiles a program's files and links them with the native tools, each at most once."""

import shlex
import subprocess
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tests.support.compilers import gcc
from tests.support.cross import lld
from tests.support.tools import path_of

SECONDS_PER_RUN = 60


class BuildError(Exception):
    """The native tools refuse the program, or it crashes, which is the generator's fault."""


class Outcome(NamedTuple):
    trace: str
    status: int
    errors: str


@cache
def gcc_has_cxx():
    found = subprocess.check_output([gcc(), "-print-prog-name=cc1plus"], text=True)
    return Path(found.strip()).is_absolute()


def driver(linker=None):
    """Return the command that links a program, with lld by default."""
    return [path_of("clang++"), f"--ld-path={linker or lld()}", "-pthread"]


def run_executable(path):
    try:
        done = subprocess.run(
            [path], capture_output=True, text=True, errors="replace", timeout=SECONDS_PER_RUN
        )
    except subprocess.TimeoutExpired as error:
        return Outcome("", -1, str(error))
    return Outcome(done.stdout, done.returncode, done.stderr)


class Build:
    """A program's files in `folder`, where `build.sh` records how they were made."""

    def __init__(self, program, folder):
        self.program = program
        self.folder = Path(folder).resolve()
        self._made = set()

    def bitcode(self, source):
        return self._make(f"{source.stem}.bc", self._clang(source), "-c", "-emit-llvm")

    def object(self, source, uses_ctors=False):
        """Return the object of the very IR that llforge gets, with no more optimisation."""
        name = source.stem + (".ctors.o" if uses_ctors else ".o")
        command = [path_of("clang"), *_flags(source), "-Xclang", "-disable-llvm-passes"]
        command += ["-fno-use-init-array"] if uses_ctors else []
        return self._make(name, command, "-c", self.bitcode(source))

    def object_at(self, level, source):
        """Return the object that clang makes of the source at `level`, whatever its own."""
        if level == source.optimization:
            return self.object(source)
        return self._make(f"{source.stem}{level}.o", self._clang(source), level, "-c")

    def gcc_object(self, source):
        # With -fPIE gcc counts on copy relocations for a library's data, C++'s type_info included.
        pic = ["-fPIC"] if source.is_cxx or source.uses_library_data else []
        command = [gcc(), *_flags(source), *pic, self._written(source)]
        return self._make(f"{source.stem}.gcc.o", command, "-c")

    def archive(self, name, members):
        return self._run_once(name, [path_of("llvm-ar"), "rcs", name, *members])

    def archives(self):
        return [
            self.archive(name, [self._make(f"{s.stem}.o", self._clang(s), "-c") for s in sources])
            for name, sources in self.program.archives.items()
        ]

    def libraries(self):
        return [self._library(library) for library in self.program.libraries]

    def executable(self, name, inputs, linker=None):
        """Link `inputs` in order, and then the program's archives and libraries."""
        inputs = [*inputs, *self.archives(), *self.libraries()]
        return self._make(name, driver(linker), *inputs, "-Wl,-rpath,$ORIGIN")

    def executable_by_lto(self, name, files, archives):
        """Have lld merge the bitcode among them. clang would compile a file that ends in .bc."""
        inputs = [*(f"-Wl,{file}" for file in files), *archives, *self.libraries()]
        return self._make(name, driver(), *inputs, "-Wl,-rpath,$ORIGIN")

    def _library(self, library):
        needed = [self._library(library.dependency)] if library.dependency else []
        flags = ["-shared", f"--ld-path={lld()}", f"-Wl,-soname,{library.name},-rpath,$ORIGIN"]
        return self._make(library.name, self._clang(library.source), *flags, *needed)

    def _clang(self, source):
        compiler = path_of("clang++" if source.is_cxx else "clang")
        return [compiler, *_flags(source), self._written(source)]

    def _written(self, source):
        if source.name not in self._made:
            (self.folder / source.name).write_text(source.text)
            self._made.add(source.name)
        return source.name

    def _make(self, name, command, *arguments):
        return self._run_once(name, [*command, *arguments, "-o", name])

    def _run_once(self, name, command):
        if name not in self._made:
            line = shlex.join(map(str, command))
            with open(self.folder / "build.sh", "a") as script:
                print(line, file=script)
            done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
            if done.returncode:
                raise BuildError(f"{line}\n{done.stderr}")
            self._made.add(name)
        return self.folder / name


def _flags(source):
    standard = "-std=gnu++17" if source.is_cxx else "-std=gnu17"
    chosen = [source.optimization, source.pic, f"-ftls-model={source.tls_model}", *source.flags]
    return ["-w", standard, *chosen]
