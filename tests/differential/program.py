"""A C and C++ program in several files, and the means by which a feature writes its part of one."""

import random
import re
import textwrap
from dataclasses import dataclass, field

# Flushed, so that a crash keeps the trace so far. Volatile, so that the optimiser cannot answer
# a question about addresses in the linker's place.
PRELUDE = r"""#include <stdio.h>
#define TRACE(format, ...) (printf(format "\n", ##__VA_ARGS__), fflush(0))
#define SHOW(value) TRACE("  %s = %ld", #value, (long)(value))
#define ADDRESS(pointer) ({ volatile unsigned long address = (unsigned long)(pointer); address; })
#define SAME(first, second) (ADDRESS(first) == ADDRESS(second))
#define ALIGNED(pointer, alignment) (ADDRESS(pointer) % (alignment) == 0)
"""

TLS_MODELS = ["global-dynamic", "initial-exec", "local-dynamic", "local-exec"]


@dataclass(eq=False)
class Source:
    stem: str
    is_cxx: bool
    position: float
    """Files are linked in the order of their positions."""
    optimization: str
    pic: str
    tls_model: str
    flags: list[str]
    headers: set[str] = field(default_factory=set)
    chunks: list[str] = field(default_factory=list)
    uses_ctors: bool = False
    """Whether its object has .ctors and .dtors in place of .init_array and .fini_array."""
    uses_library_data: bool = False
    has_step: bool = True
    """Whether main calls into it. If not, a JIT may leave it out, so it must have no initialiser."""

    @classmethod
    def with_random_flags(cls, rng, stem, is_cxx, position):
        flags = [f for f in ("-g", "-ffunction-sections", "-fdata-sections") if rng.random() < 0.4]
        optimization, pic = rng.choice(["-O0", "-O1", "-O2"]), rng.choice(["-fPIC", "-fPIE"])
        return cls(stem, is_cxx, position, optimization, pic, rng.choice(TLS_MODELS), flags)

    @property
    def name(self):
        return self.stem + (".cpp" if self.is_cxx else ".c")

    @property
    def text(self):
        includes = "".join(f"#include <{header}>\n" for header in sorted(self.headers))
        return "\n".join([includes + PRELUDE, *self.chunks])

    def add(self, code):
        """Add C code, which keeps its names in a C++ file."""
        self.chunks.append(f'extern "C" {{\n{code}}}\n' if self.is_cxx else code)

    def import_library_data(self):
        """Rule out the local TLS models, which cannot reach into a shared library."""
        self.uses_library_data = True
        general = {"local-dynamic": "global-dynamic", "local-exec": "initial-exec"}
        self.tls_model = general.get(self.tls_model, self.tls_model)

    def import_library_thread_local(self):
        """A library that is loaded late has no thread-locals at a fixed offset."""
        self.import_library_data()
        self.pic, self.tls_model = "-fPIC", "global-dynamic"


@dataclass
class Library:
    source: Source
    dependency: "Library | None"

    @property
    def name(self):
        return f"lib{self.source.stem}.so"


@dataclass
class Program:
    seed: int
    features: list[str]
    sources: list[Source]
    main: Source
    status: int
    archives: dict[str, list[Source]] = field(default_factory=dict)
    libraries: list[Library] = field(default_factory=list)
    """Those that the program names. The loader finds their dependencies."""
    steps: list[tuple[float, str]] = field(default_factory=list)
    """The functions that main calls, each with a key that orders them."""


class Writer:
    """Adds one feature's code to a program.

    In that code `@name` is a name that belongs to the feature, `$file` the stem of the file, `$any`
    a random number, and any other `$name` the keyword argument of that name.
    """

    def __init__(self, program, files, feature):
        # Its own random numbers keep a feature's code the same when others are left out.
        self.rng = random.Random(f"{program.seed} {feature}")
        self.files = files
        self.c_files = [file for file in files if not file.is_cxx]
        self.cxx_files = [file for file in files if file.is_cxx]
        self._program = program
        self._feature = feature
        self._step_count = 0
        self._step_key = 0

    def pick(self, *choices):
        return self.rng.choice(choices)

    def one(self, files=None):
        return self.rng.choice(files or self.files)

    def some(self, files=None, at_least=1):
        """Return some of the files, in a random order."""
        files = files or self.files
        return self.rng.sample(files, self.rng.randint(min(at_least, len(files)), len(files)))

    def c(self, files, code, headers=(), **values):
        """Add code that is valid as C and as C++ to one file, or to each of a list."""
        for file in _listed(files):
            file.headers.update(headers)
            file.add(self._expand(code, file, values))

    def cxx(self, files, code, headers=(), **values):
        for file in _listed(files):
            file.headers.update(headers)
            file.chunks.append(self._expand(code, file, values))

    def step(self, files, statements, **values):
        """Have main run the statements, after the feature's earlier steps."""
        for file in _listed(files):
            self._step_count += 1
            self._step_key += self.rng.random()
            name = f"{self._feature}_step{self._step_count}"
            body = f'TRACE("{self._feature} in {file.name}");\n'
            body += self._expand(statements, file, values)
            file.add(f"void {name}(void) {{\n{textwrap.indent(body, '  ')}}}\n")
            self._program.steps.append((self._step_key, name))

    def own_file(self):
        """Add a C file that no other feature writes to, anywhere in the link order."""
        source = self._source("file", position=self.rng.uniform(-1, len(self.files)))
        self._program.sources.append(source)
        return source

    def archive(self, name, *members):
        """Add a static library, and return the C files of its members."""
        sources = [self._source(member) for member in members]
        self._program.archives[f"lib{self._feature}_{name}.a"] = sources
        return sources

    def library(self, name, dependency=None, is_cxx=False):
        """Add a shared library, and return its file and, if it is to have one, its dependency's."""
        needed = Library(self._shared_source(dependency), None) if dependency else None
        library = Library(self._shared_source(name, is_cxx), needed)
        self._program.libraries.append(library)
        return (library.source, needed.source) if needed else library.source

    def _source(self, name, is_cxx=False, position=0):
        return Source.with_random_flags(self.rng, f"{self._feature}_{name}", is_cxx, position)

    def _shared_source(self, name, is_cxx=False):
        source = self._source(name, is_cxx)
        source.pic, source.tls_model = "-fPIC", self.pick("global-dynamic", "initial-exec")
        return source

    def _expand(self, code, file, values):
        def value_of(match):
            if match[1] == "any":
                return str(self.rng.randrange(1, 1000))
            return file.stem if match[1] == "file" else str(values[match[1]])

        code = re.sub(r"\$([a-z]+)", value_of, textwrap.dedent(code).strip())
        return code.replace("@", f"{self._feature}_") + "\n"


def _listed(files):
    return [files] if isinstance(files, Source) else files
