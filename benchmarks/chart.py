"""Draws the figures that compare several libraries."""

from matplotlib.figure import Figure as Canvas

SERIES = {
    "llforge": "llforge",
    "nanobind": "llvm-nanobind",
    "C++": "LLVM itself",
    "opt and llc": "LLVM itself",
}
STYLES = {
    "llforge": ("o", "#0b62a4"),
    "llvm-nanobind": ("s", "#d17a00"),
    "LLVM itself": ("D", "#777777"),
}


def draw(figures, path):
    rows = [figure for figure in figures if figure.speeds]
    canvas = Canvas(figsize=(8, 0.42 * len(rows) + 1.2), layout="constrained")
    axes = canvas.subplots()
    axes.axvline(1, color="black", linewidth=1, label="llvmlite")
    for label, (marker, colour) in reversed(STYLES.items()):
        points = [
            (speed, row)
            for row, figure in enumerate(rows)
            for name, speed in figure.speeds.items()
            if SERIES.get(name) == label
        ]
        if points:
            axes.scatter(
                *zip(*points, strict=True), marker=marker, color=colour, label=label, zorder=3
            )
    axes.set_yticks(range(len(rows)), [figure.work.replace("`", "") for figure in rows])
    axes.invert_yaxis()
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlabel("times llvmlite's speed (further right is faster)")
    axes.grid(color="#e4e4e4")
    axes.legend(loc="lower right")
    canvas.savefig(path, metadata={"Date": None})
