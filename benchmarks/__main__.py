"""Run `python -m benchmarks` from the checkout. It prints a table in Markdown."""

import argparse
import compileall
import importlib
from pathlib import Path

import llforge

TOPICS = sorted(
    path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")
)

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("topics", nargs="*", metavar="TOPIC", help=f"any of {', '.join(TOPICS)}")
parser.add_argument("--chart", type=Path, help="also draw the comparison of the libraries")
options = parser.parse_args()

# As after an install, even where Python is told to write no bytecode.
for folder in Path(llforge.__file__).parent, Path(__file__).parent:
    compileall.compile_dir(folder, quiet=1)

figures = []
print("| Work | Result | Goal | Detail |\n|---|---|---|---|")
for topic in options.topics or TOPICS:
    for figure in importlib.import_module(f"benchmarks.bench_{topic}").measure():
        bounds = {"at least": figure.least, "at most": figure.most}
        goal = ", ".join(f"{words} {bound:.3g}" for words, bound in bounds.items() if bound)
        goal += "" if figure.meets_goal else " (missed)"
        result = f"{figure.value:.3g} {figure.unit}"
        print(f"| {figure.work} | {result} | {goal} | {figure.detail} |", flush=True)
        figures.append(figure)
if options.chart:
    from benchmarks.chart import draw

    draw(figures, options.chart)
