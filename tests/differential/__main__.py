"""`python -m tests.differential [MINUTES]` compares generated programs with native ones for that long.

To narrow a difference down, run its seed alone and leave out features; the code of the others
stays the same: `python -m tests.differential 0 --seed 7 --modes lazy --features ifuncs,constructors`
"""

import argparse
import itertools
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from pathlib import Path

from tests.differential.build import Build, BuildError
from tests.differential.generator import FEATURES, features_of, generate
from tests.differential.modes import MODES, difference


def names_among(known):
    def parse(text):
        names = text.split(",")
        if unknown := [name for name in names if name not in known]:
            raise argparse.ArgumentTypeError(
                f"unknown: {', '.join(unknown)}; known: {', '.join(known)}"
            )
        return names

    return parse


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m tests.differential", description=__doc__)
    add = parser.add_argument
    add("minutes", type=float, nargs="?", default=30, help="0 runs one seed")
    add("--seed", type=int, default=random.randrange(10**9), help="the first seed")
    add("--jobs", type=int, default=1, help="how many seeds to run at a time")
    add("--modes", type=names_among(MODES), default=list(MODES), help="these modes only")
    add("--features", type=names_among(FEATURES), help="these features, whatever the seed")
    add("--without", type=names_among(FEATURES), default=[], help="never these features")
    add("--folder", type=Path, default=Path("build/differential"), help="where programs are kept")
    add("--keep", action="store_true", help="also keep the programs that show no difference")
    return parser.parse_args()


def check(seed, options):
    """Return the modes in which the seed's program differs, and a report of them."""
    features = [f for f in options.features or features_of(seed) if f not in options.without]
    folder = tempfile.mkdtemp(prefix=f"{seed}-", dir=options.folder)
    build = Build(generate(seed, features), folder)
    try:
        found = {mode: text for mode in options.modes if (text := difference(build, mode))}
    except BuildError as error:
        found = {"native": str(error)}
    if not found and not options.keep:
        shutil.rmtree(folder)
        return [], ""
    report = [f"seed {seed} is in {folder}, with --features {','.join(features)}"]
    report += [f"seed {seed}, mode {mode}:\n{text}" for mode, text in found.items()]
    return list(found), "\n".join(report) + "\n\n"


def results(options):
    """Yield what `check` returns for one seed after another, until the time is up."""
    deadline = time.monotonic() + 60 * options.minutes
    seeds = itertools.count(options.seed)
    with ProcessPoolExecutor(options.jobs) as pool:
        running = {pool.submit(check, next(seeds), options)}
        while running:
            while len(running) < options.jobs and time.monotonic() < deadline:
                running.add(pool.submit(check, next(seeds), options))
            done, running = wait(running, return_when=FIRST_COMPLETED)
            yield from (future.result() for future in done)
            if not running and time.monotonic() < deadline:
                running.add(pool.submit(check, next(seeds), options))


def main():
    options = parse_options()
    options.folder.mkdir(parents=True, exist_ok=True)
    print(f"starting at seed {options.seed}", flush=True)
    programs, differences = 0, Counter()
    for modes, report in results(options):
        programs += 1
        differences.update(modes)
        print(report, end="", flush=True)
    print(f"{programs} programs in {len(options.modes)} modes: {differences.total()} differences")
    for mode, count in differences.most_common():
        print(f"  {mode}: {count}")
    return 1 if differences else 0


if __name__ == "__main__":
    sys.exit(main())
