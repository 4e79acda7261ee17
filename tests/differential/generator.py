"""Makes a program from a seed.

A feature is a public function in `features/` that takes a `Writer`. Its code must be free of
undefined behaviour, print no address, and have one answer, whatever the optimiser does.
"""

import inspect
import random

from tests.differential.features import (
    aliases,
    comdats,
    data,
    initialisers,
    libraries,
    symbols,
    thread_locals,
)
from tests.differential.program import Program, Source, Writer

FEATURES = {
    name: function
    for module in (aliases, comdats, data, initialisers, libraries, symbols, thread_locals)
    for name, function in inspect.getmembers(module, inspect.isfunction)
    if not name.startswith("_")
}


def features_of(seed):
    rng = random.Random(f"{seed} features")
    share = rng.choice([0.1, 0.25, 0.5])
    return [name for name in FEATURES if rng.random() < share]


def generate(seed, features=None):
    """Return the program of `seed`, with the given features or else with the seed's own."""
    features = features_of(seed) if features is None else features
    rng = random.Random(seed)
    languages = [False, True] + [rng.random() < 0.5 for _ in range(rng.choice([0, 1, 2, 2, 3, 3]))]
    rng.shuffle(languages)
    files = [
        Source.with_random_flags(rng, "abcde"[position], is_cxx, position)
        for position, is_cxx in enumerate(languages)
    ]
    # Not the last, so that some file after it can come from an archive.
    program = Program(seed, list(features), list(files), rng.choice(files[:-1]), rng.randrange(100))
    calls_exit = rng.random() < 0.1

    for name in sorted(features, key=lambda name: random.Random(f"{seed} {name} order").random()):
        FEATURES[name](Writer(program, files, name))
    program.sources.sort(key=lambda source: source.position)
    # With a step in each file, main needs them all, even from an archive.
    Writer(program, files, "reached").step([s for s in program.sources if s.has_step], "")
    _write_main(program, calls_exit)
    return program


def _write_main(program, calls_exit):
    status = program.status
    steps = [name for _, name in sorted(program.steps)]
    program.main.add("".join(f"void {step}(void);\n" for step in steps))
    statements = [f"{step}();" for step in steps]
    statements += ['TRACE("main ends");', f"exit({status});" if calls_exit else f"return {status};"]
    program.main.headers.add("stdlib.h")
    program.main.chunks.append("int main(void) {\n  " + "\n  ".join(statements) + "\n}\n")
