"""`python -m tests.transform [FILE...]` sweeps each file, or the corpus, and prints the counts."""

import sys
import traceback
import warnings
from collections import Counter, defaultdict

import llforge as ll
from tests.support.corpus import corpus_files
from tests.transform.sweep import PLACES, sweep


def sweep_all(module):
    results = {}
    warnings.simplefilter("ignore", ll.DiagnosticWarning)
    for name in PLACES:
        with module.clone() as copy:
            try:
                results[name] = sweep(copy, name)
            except (ll.Error, AssertionError):
                results[name] = traceback.format_exc(limit=-2)
    return results


if __name__ == "__main__":
    totals, failures = defaultdict(Counter), 0
    paths = sys.argv[1:] or corpus_files("valid") + corpus_files("runnable")
    for result in ll.batch.map(sweep_all, paths, timeout=1800 if sys.argv[1:] else 300):
        outcomes = {"all": str(result.error)} if result.error else result.value
        for name, outcome in outcomes.items():
            if isinstance(outcome, str):
                print(f"FAILED {name} in {result.path}: {outcome[-600:]}", flush=True)
                failures += 1
            else:
                totals[name] += outcome
    for name, counts in totals.items():
        print(f"{name:28} applied {counts['applied']:>7}  refused {counts['refused']:>7}")
    sys.exit(bool(failures))
