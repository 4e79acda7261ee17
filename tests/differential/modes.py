"""The ways to run a program, each compared with the same files linked by clang and lld."""

import difflib
import random
import re
from functools import partial

import llforge as ll
from tests.differential.build import (
    SECONDS_PER_RUN,
    BuildError,
    Outcome,
    driver,
    gcc_has_cxx,
    run_executable,
)
from tests.differential.jit_process import run_in_jit
from tests.support.programs import padded_in_halves
from tests.support.tools import path_of

MODULE_WAYS = ["eager", "lazy", "replaceable", "lazy-replaceable", "split"]
JIT_MODES = [*MODULE_WAYS, "cached", "objects", "gcc", "archived", "mixed", "grouped"]


def _ways(program, mode):
    """Return how each of the program's files gets into the JIT."""
    rng = random.Random(f"{program.seed} {mode}")

    def way_of(source):
        gcc = "gcc" if not source.uses_ctors and (not source.is_cxx or gcc_has_cxx()) else "object"
        match mode:
            case "cached":
                return rng.choice(["eager", *MODULE_WAYS])
            case "objects":
                return "object"
            case "gcc":
                return rng.choice([gcc, gcc, "object"])
            case "archived":
                is_member = source.position > program.main.position
                return "member" if is_member else rng.choice(["eager", "lazy", "object"])
            case "mixed":
                return rng.choice([*MODULE_WAYS, "object", "object", gcc])
        return mode

    return {source: way_of(source) for source in program.sources}


def _native(build, ways):
    """Return the reference. gcc orders things within a file in its own way, so its objects count.

    lld leaves .ctors where nothing runs them, so it gets the same IR compiled for .init_array.
    """
    by_gcc = [source for source, way in ways.items() if way == "gcc"]
    objects = [build.gcc_object(s) if s in by_gcc else build.object(s) for s in ways]
    name = "-gcc-".join(["native", *(source.stem for source in by_gcc)])
    return run_executable(build.executable(name, objects))


def _all_objects(build):
    return dict.fromkeys(build.program.sources, "object")


def _inputs(build, ways):
    inputs, members = [], []
    for source, way in ways.items():
        if way == "member":
            members.append(build.object(source, source.uses_ctors))
        elif way == "object":
            inputs.append(("object", build.object(source, source.uses_ctors)))
        elif way == "gcc":
            inputs.append(("object", build.gcc_object(source)))
        elif way == "grouped":
            padded = build.folder / f"{source.stem}.grouped.ll"
            padded.write_text(padded_in_halves(ll.load(build.bitcode(source))))
            inputs.append((way, padded))
        else:
            inputs.append((way, build.bitcode(source)))
    return inputs + ([("archive", build.archive("libprogram.a", members))] if members else [])


def _in_jit(mode, closes, build):
    ways = _ways(build.program, mode)
    inputs = _inputs(build, ways)
    inputs += [("archive", path) for path in build.archives()]
    inputs += [("library", path) for path in build.libraries()]
    run = partial(run_in_jit, build.folder, inputs, closes=closes, seconds=SECONDS_PER_RUN)
    if mode == "cached" and not (build.folder / "cache").exists():
        run(caching="fill")
    return _native(build, ways), Outcome(*run(caching="hit" if mode == "cached" else None))


def _link_executable(has_objects, build, is_builtin=False):
    sources = build.program.sources
    # Modules are linked before objects, so they are the first files.
    count = (
        random.Random(build.program.seed).randrange(1, len(sources))
        if has_objects
        else len(sources)
    )
    expected = _native(build, _all_objects(build))
    modules = [ll.load(build.bitcode(source), isolate=False) for source in sources[:count]]
    objects = [*map(build.object, sources[count:]), *build.archives()]
    path = build.folder / f"linked-{count}{'-builtin' * is_builtin}"
    try:
        libraries = [*build.libraries(), *["stdc++"] * is_builtin]
        ll.link_executable(modules, path, objects, libraries, "builtin" if is_builtin else driver())
    except ll.Error as error:
        return expected, Outcome("", -1, f"{type(error).__name__}: {error}")
    return expected, run_executable(path)


def _linked_with_lto(lto, build, module_count, files, archives):
    modules = [ll.load(path, isolate=False) for path in files[:module_count]]
    objects, path = [*files[module_count:], *archives], build.folder / f"linked-{lto}"
    try:
        ll.link_executable(modules, path, objects, build.libraries(), driver(), lto=lto)
    except ll.Error as error:
        return Outcome("", -1, f"{type(error).__name__}: {error}")
    return run_executable(path)


def _thin(build):
    """Each file is a module, bitcode, machine code or a member of an archive that mixes both."""
    program, rng = build.program, random.Random(f"{build.program.seed} thin")

    def file_of(source):
        return build.object(source) if rng.random() < 0.25 else build.bitcode(source)

    count = rng.randrange(len(program.sources))
    files = [*map(build.bitcode, program.sources[:count]), *map(file_of, program.sources[count:])]
    archives = [build.archive(f"thin-{n}", [*map(file_of, s)]) for n, s in program.archives.items()]
    actual = _linked_with_lto("thin", build, count, files, archives)
    return _native(build, _all_objects(build)), actual


def _full(build):
    """Merging modules reorders their constructors, so the reference is lld's own LTO.

    Machine code comes first, since the two put the merged module in different places.
    """
    program, rng = build.program, random.Random(f"{build.program.seed} full")
    natives = rng.choice([0, rng.randrange(len(program.sources))])
    files = [
        *map(build.object, program.sources[:natives]),
        *map(build.bitcode, program.sources[natives:]),
    ]
    archives = [
        build.archive(f"full-{name}", [*map(build.bitcode, sources)])
        for name, sources in program.archives.items()
    ]
    expected = run_executable(build.executable_by_lto("native-lto", files, archives))
    count = 0 if natives else rng.randrange(len(files))
    return expected, _linked_with_lto("full", build, count, files, archives)


def _gnu_ld(build):
    """Check the generator: a program on which two linkers disagree is no fair test of a third.

    This links the very objects and archive that the JIT gets, so it also vouches for .ctors.
    """
    ways = {
        s: "member" if s.position > build.program.main.position else "object"
        for s in build.program.sources
    }
    inputs = [path for _, path in _inputs(build, ways)]
    linker = path_of("clang").with_name("ld.bfd")
    outcomes = _native(build, ways), run_executable(build.executable("gnu-ld", inputs, linker))
    # C promises a function one address, and lld keeps that promise for an ifunc. GNU ld does not.
    return [o._replace(trace=re.sub(r".*SAME\(ifunc_addresses.*\n", "", o.trace)) for o in outcomes]


def _optimised(level, build):
    """Check the generator: a program whose answer depends on the optimiser has no right one."""
    objects = [build.object_at(level, source) for source in build.program.sources]
    actual = run_executable(build.executable(f"native{level}", objects))
    return _native(build, _all_objects(build)), actual


MODES = {
    "gnu-ld": _gnu_ld,
    "O0": partial(_optimised, "-O0"),
    "O2": partial(_optimised, "-O2"),
    "executable": partial(_link_executable, False),
    "executable-mixed": partial(_link_executable, True),
    "builtin": partial(_link_executable, False, is_builtin=True),
    "builtin-mixed": partial(_link_executable, True, is_builtin=True),
    "thin": _thin,
    "full": _full,
    **{mode: partial(_in_jit, mode, False) for mode in JIT_MODES},
    **{f"{mode}+close": partial(_in_jit, mode, True) for mode in JIT_MODES},
}


def difference(build, mode):
    """Return how the program differs in `mode` from the native one, or "" if it does not."""
    expected, actual = MODES[mode](build)
    # Two programs that crash alike would otherwise agree.
    if expected.status != build.program.status:
        raise BuildError(f"the native program ended with {expected.status}: {expected.errors}")
    if (actual.trace, actual.status) == (expected.trace, expected.status):
        return ""
    (build.folder / f"{mode}.expected").write_text(expected.trace)
    (build.folder / f"{mode}.actual").write_text(actual.trace + actual.errors)
    before, after = ([*o.trace.splitlines(), f"status {o.status}"] for o in (expected, actual))
    lines = list(difflib.unified_diff(before, after, "native", mode, lineterm="", n=2))
    if len(lines) > 20:
        lines[14:-3] = ["..."]
    return "\n".join([*lines, *actual.errors.splitlines()[-4:]])
