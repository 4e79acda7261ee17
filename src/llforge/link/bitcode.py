"""A link with LTO, or with files of bitcode. It makes native objects, so any driver will do."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from .. import _core, errors
from ..errors import CompileError, LinkError, OperandError, ParseError, VerifyError
from ..ir import Module, parse
from ..ir.containers import Piece
from ..ir.files import write_file
from ..ir.llvm import demangle
from ..ir.triples import host_triple, parse_triple
from ..passes.compiling import Optimization, Optimizer, compile_optimized
from ..target.compiling import Product, compile_all
from ..target.target import Target, as_target, target_of
from .flags import LinkFlags
from .inputs import Archive, Input, Library, Object, Reader, hides_its_symbols
from .lto import Plan
from .resolution import (
    Definition,
    Selection,
    Surroundings,
    is_underaligned,
    prevailing_definitions,
    visibility_of,
)
from .search import find_file, find_library, system_directories

# A driver adds these unasked. A program can define what they use, such as `malloc`.
_C_LIBRARIES = ("libc.so.6", "libc.so", "libc.a")
_RUNTIME_LIBRARIES = ("libm.so.6", "libstdc++.so.6", "libc++.so.1", "libgcc_s.so.1")
_MAIN = {"macho": ["_main"], "wasm": ["main", "__main_argc_argv", "__main_void"]}


class BitcodeLink:
    """`words` are the driver's arguments for the objects and libraries."""

    def __init__(
        self,
        product: Product,
        modules: Sequence[tuple[Module, Target]],
        words: Sequence[str],
        flags: Sequence[str],
        target: Target | str | None,
        optimize: Optimization | None,
        lto: object,
    ) -> None:
        self._product, self._words, self._flags, self._optimize = product, words, flags, optimize
        known = modules[0][1] if modules else None if target is None else as_target(target)
        self._reader = Reader(known.triple if known else host_triple(), lto is not None)
        self._given = target
        self.target = known if modules or isinstance(target, Target) else self._target_of_files()
        """What the files are compiled for, unless it is left to the driver."""
        self._target = self.target or as_target("")
        self._plan = None if lto is None else Plan(lto, optimize, self._target)
        if self._plan:
            _require_one_target([own for _, own in modules])
        pieces = [
            Piece(_name_of(module, index), _core.write_bitcode(module, False))
            for index, (module, _) in enumerate(modules)
        ]
        self._modules = dict(zip(self._reader.objects(pieces), modules, strict=True))
        self._prepared: dict[Object, Object] = {}
        self._compiled: dict[Object, Sequence[bytes]] = {}
        self._names: dict[str, str] = {}
        self._users: dict[str, Object] = {}

    def _target_of_files(self) -> Target | None:
        flags = LinkFlags(self._flags)
        for _, each in self._inputs(flags, flags.directories, with_libraries=False):
            for found in each.members if isinstance(each, Archive) else [each]:
                if isinstance(found, Object) and found.table.triple:
                    with _blaming(found.name):
                        return as_target(self._given or found.table.triple, found.table.abi)
        return None if self._given is None else as_target(self._given)

    def _inputs(
        self, flags: LinkFlags, directories: Sequence[str], with_libraries: bool = True
    ) -> Iterator[tuple[str, Input | None]]:
        """Yield each word with what it stands for, if it is a file."""
        for before, word in zip(["", *self._words], self._words, strict=False):
            if "-Xlinker" in (before, word):
                yield word, None
                continue
            is_name = word.startswith("-l")
            path = find_library(word, directories, flags.is_static) if is_name else word
            if path is None:
                yield word, Library(is_opaque=True)
            elif with_libraries or not re.search(r"\.so(\.[0-9]+)*\Z", path):
                yield word, self._reader.read(path, word, directories)

    def compile(self, driver: Sequence[str], folder: str) -> tuple[list[bytes], list[str]]:
        """Return the new machine code, and the words that link it. Files go into `folder`."""
        flags = LinkFlags([*driver[1:], *self._flags])
        takes_all = "whole-archive" in LinkFlags(driver[1:]).names
        usual = system_directories(driver, self._target.triple, flags.sysroot)
        directories = [*flags.directories, *usual]
        inputs = list(self._inputs(flags, directories))
        files = [*self._modules, *(each for _, each in inputs if each)]
        roots = [*flags.roots, *self._entries(flags)]
        selection = Selection(files, roots, takes_all)
        outside = self._surroundings(files, roots, flags, directories)
        if "exclude-libs" in flags.names and not set(selection.objects) <= set(files):
            raise OperandError("--exclude-libs cannot be honoured in a link with bitcode or lto")

        # Code generation may call for more, such as a member that has `memcpy`.
        while True:
            objects = selection.objects
            made = (
                self._optimized(self._plan, objects, flags, outside)
                if self._plan
                else self._plain(objects, flags)
            )
            compiled = [code for each in made.values() for code in each]
            if not any(isinstance(each, Archive) for each in files):
                break
            if not selection.require(_required_by(compiled)):
                break
        self._note_users(objects, outside)

        words: list[str] = []
        for each in objects:
            codes = made.get(each, ()) if each.is_bitcode else () if each.path else [each.content]
            words += [each.path] if each.path else []
            words += [self._written(folder, self._label(each, made), code) for code in codes]
        for word, found in inputs:
            if isinstance(found, Archive):
                words += [] if takes_all else self._rest_of(found, folder)
            elif not isinstance(found, Object):
                words.append(word)
        return compiled, words

    def _entries(self, flags: LinkFlags) -> list[str]:
        """Return what the start files call, or else the loader."""
        if self._product == "shared":
            return []
        if flags.names & {"nostartfiles", "nostdlib"}:
            return [] if flags.names & {"e", "entry"} else ["_start"]
        return _MAIN.get(parse_triple(self._target.triple).object_format, ["main"])

    def _surroundings(
        self, files: Sequence[Input], roots: list[str], flags: LinkFlags, directories: list[str]
    ) -> Surroundings:
        libraries = [each for each in files if isinstance(each, Library)]
        # In other formats, the linker and the loader have more ways to reach a symbol.
        is_elf = parse_triple(self._target.triple).object_format == "elf"
        is_opaque = flags.is_opaque or not is_elf
        if self._plan and is_elf:
            c_library = next(filter(None, (find_file(n, directories) for n in _C_LIBRARIES)), None)
            needed = [c_library, *(find_library(w, directories) for w in flags.libraries)]
            optional = (find_file(name, directories) for name in _RUNTIME_LIBRARIES)
            is_opaque |= None in needed
            paths = filter(None, (*needed, *optional))
            libraries += [self._reader.library(path, directories) for path in paths]
        is_opaque |= any(each.is_opaque for each in libraries)
        is_shared = self._product == "shared"
        exports_all = is_shared or flags.exports_all
        return Surroundings(libraries, roots, is_shared, exports_all, is_opaque)

    @contextmanager
    def _opened(self, source: Object) -> Iterator[tuple[Module, Target]]:
        if source in self._modules:
            yield self._modules[source]
            return
        with _blaming(source.name):
            module = parse(source.content, name=source.name)
            target = target_of(module, self._target)
        with module:
            yield module, target

    def _plain(self, objects: Sequence[Object], flags: LinkFlags) -> dict[Object, Sequence[bytes]]:
        """Compile each module alone."""
        prevailing_definitions(objects, flags.allows_duplicates)
        sources = [each for each in objects if each.is_bitcode and each not in self._compiled]
        jobs, optimizers = [], []
        for source in sources:
            with self._opened(source) as (module, target):
                if self._optimize is None:
                    jobs.append(target._job(target._bitcode_of(module), self._product))
                else:
                    optimizers.append(Optimizer(module, self._optimize, target))
        if optimizers:
            results, warnings = compile_optimized(optimizers, self._product)
            self._compiled.update(zip(sources, (each.objects for each in results), strict=True))
        else:
            codes, warnings = compile_all(jobs, self._target.triple)
            self._compiled.update(zip(sources, ([code] for code in codes), strict=True))
        errors.warn(warnings)
        return self._compiled

    def _prepare(self, objects: Sequence[Object], plan: Plan) -> None:
        sources = [each for each in objects if each.is_bitcode and each not in self._prepared]
        halves = []
        for source in sources:
            with self._opened(source) as (module, _):
                halves.append(plan.first_half(module, source.table.has_summary))
        written = plan.write(halves, self._product)
        # Passes add symbols and drop some.
        pieces = [Piece(each.name, code) for each, code in zip(sources, written, strict=True)]
        self._prepared.update(zip(sources, self._reader.objects(pieces), strict=True))

    def _optimized(
        self, plan: Plan, sources: Sequence[Object], flags: LinkFlags, outside: Surroundings
    ) -> dict[Object, Sequence[bytes]]:
        """Compile the modules together. Merged ones take the place of the first."""
        self._prepare(sources, plan)
        objects = [self._prepared.get(each, each) for each in sources]
        winners = prevailing_definitions(objects, flags.allows_duplicates)
        if any(hides_its_symbols(each) for each in objects if not each.is_bitcode):
            outside = outside._replace(is_opaque=True)

        made: dict[Object, list[bytes]] = {}
        source_of = dict(zip(objects, sources, strict=True))
        natives = {
            each: self._compiled_alone(source_of[each], plan)
            for each in objects
            if each.is_bitcode and _must_stay_apart(each, winners, flags, plan)
        }
        if natives:
            made = {source_of[each]: [n.content for n in own] for each, own in natives.items()}
            objects = [native for each in objects for native in natives.get(each, [each])]
            winners = prevailing_definitions(objects, flags.allows_duplicates)

        together: dict[Object, list[str]] = {each: [] for each in objects if each.is_bitcode}
        for name, winner in winners.items():
            if winner.home in together:
                together[winner.home].append(name)
        if together:
            visibility = visibility_of(together, objects, winners, outside)
            for home, code in plan.second_half(list(together.items()), visibility):
                made.setdefault(source_of[home or next(iter(together))], []).append(code)
        return dict(made)

    def _compiled_alone(self, source: Object, plan: Plan) -> list[Object]:
        with self._opened(source) as (module, _):
            optimizer = plan.alone(module)
        [(codes, _)], warnings = compile_optimized([optimizer], self._product)
        errors.warn(warnings)
        return self._reader.objects([Piece(source.name, code) for code in codes])

    def _label(self, source: Object, made: dict[Object, Sequence[bytes]]) -> str:
        stands_for_others = source.is_bitcode and len(made) < len(self._prepared)
        return "<result of LTO>" if stands_for_others else source.name

    def _written(self, folder: str, name: str, content: bytes, suffix: str = ".o") -> str:
        file = f"llforge-input{len(self._names)}{suffix}"
        self._names[file] = name
        write_file(path := os.path.join(folder, file), content)
        return path

    def _rest_of(self, archive: Archive, folder: str) -> list[str]:
        """Its native members stay on offer, for what the driver adds."""
        natives = [member.content for member in archive.members if not member.is_bitcode]
        if len(natives) == len(archive.members):
            return [archive.word]
        if not natives:
            return []
        content = _core.write_archive([f"member{n}.o" for n in range(len(natives))], natives)
        return [self._written(folder, archive.word, content, ".a")]

    def _note_users(self, objects: Sequence[Object], outside: Surroundings) -> None:
        defined = {s.name for each in objects for s in each.symbols if s.is_defined}
        defined = defined.union(*(each.defined for each in outside.libraries))
        for each in objects if self._plan else ():
            for symbol in each.symbols if each.is_bitcode else ():
                if not symbol.is_weak and symbol.name not in defined:
                    self._users.setdefault(symbol.name, each)

    def with_own_names(self, said: str) -> str:
        """Put the user's files into what the linker has said of ours."""
        return re.sub(r"llforge-input[0-9]+\.[oa]", lambda m: self._names.get(m[0], m[0]), said)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Have the linker's errors name the user's files."""
        try:
            yield
        except LinkError as error:
            if not self._names:
                raise
            raise LinkError(self._with_users(self.with_own_names(error.message))) from None

    def _with_users(self, said: str) -> str:
        # After LTO, the object that refers to a symbol need not be the one that did at first.
        words = set(re.findall(r"[\w.$]+", said)) if "undefined" in said.lower() else set()
        notes = [
            f"{demangle(name)} is needed by {user.name}"
            for name, user in self._users.items()
            if name in words or (words and (spelt := demangle(name)) != name and spelt in said)
        ]
        return "\n".join([said, *notes[:20]])


def _must_stay_apart(
    bitcode: Object, winners: dict[str, Definition], flags: LinkFlags, plan: Plan
) -> bool:
    """Only the linker can redirect a symbol, or merge the alignments of a common one."""
    if plan.is_thin and not bitcode.table.has_summary:  # It cannot have one.
        return True
    defined = (symbol for symbol in bitcode.symbols if symbol.is_defined)
    return any(s.name in flags.redefined or is_underaligned(s, winners) for s in defined)


def _name_of(module: Module, index: int) -> str:
    has_name = module.name and not module.name.startswith("<")
    return module.name if has_name else f"module {index + 1}"


def _required_by(compiled: Sequence[bytes]) -> list[str]:
    tables = (
        _core.ReadLinkSymbols(content=code, default_triple="").run_here() for code in compiled
    )
    return [s.name for table in tables for s in table.symbols if not (s.is_defined or s.is_weak)]


def _require_one_target(targets: Sequence[Target]) -> None:
    for other in targets[1:]:
        if not parse_triple(other.triple).fits(parse_triple(targets[0].triple)):
            raise LinkError(f"code for {targets[0].triple} cannot be linked with {other.triple}")
        if other != targets[0] and replace(other, triple=targets[0].triple) != targets[0]:
            raise LinkError(
                "lto needs one target for all modules, but theirs differ in CPU or options; "
                "give it as target="
            )


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except (ParseError, VerifyError, CompileError) as error:
        raise LinkError(f"cannot link {name}: {error.message}") from None
