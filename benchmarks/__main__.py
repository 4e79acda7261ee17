"""Run `python -m benchmarks [TOPIC...]` from the checkout; a topic is a bench_<topic>.py."""

import importlib
import sys
from pathlib import Path

topics = sys.argv[1:] or sorted(
    path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")
)
print("| Work | Result | Goal | Detail |\n|---|---|---|---|")
for topic in topics:
    for figure in importlib.import_module(f"benchmarks.bench_{topic}").measure():
        bounds = {"at least": figure.least, "at most": figure.most}
        goal = ", ".join(f"{words} {bound:g}" for words, bound in bounds.items() if bound)
        goal += "" if figure.meets_goal else " (missed)"
        result = f"{figure.value:.3g} {figure.unit}"
        print(f"| {figure.work} | {result} | {goal} | {figure.detail} |", flush=True)
