"""Print each entropy method's error, and the coverage of the default's intervals, as Markdown."""

import argparse

import numpy as np

from .families import FAMILIES
from .held_out import HELD_OUT
from .random_laws import RANDOM
from .trials import METHODS, run_trials

SETS = {"families": FAMILIES, "held-out": HELD_OUT, "random": RANDOM}
CELLS = [(200, 10), (2000, 2), (2000, 6), (2000, 10), (2000, 20), (20_000, 10)]


def report(families, cells, samples):
    def row(label, values, style=".3f"):
        print(f"| {label} |", " | ".join(format(value, style) for value in values), "|")

    def heading(title):
        print()
        row(title, [f"{n}, {d}" for n, d in cells], "")
        print("|---" * (len(cells) + 1) + "|")

    trials = {
        method: [
            [run_trials(method, family, *cell, samples) for cell in cells] for family in families
        ]
        for method in METHODS
    }

    def table(method, measure):
        return np.array([[getattr(cell, measure) for cell in line] for line in trials[method]])

    heading("mean absolute error at n, d")
    for method in METHODS:
        row(method, table(method, "mean_absolute_error").mean(axis=0))
    row("auto within bias + 2 stderr", table("auto", "truth_coverage").mean(axis=0), ".2f")

    heading("auto: RMSE (bias) at n, d")
    for family, line in zip(families, trials["auto"], strict=True):
        row(family, [f"{cell.rmse:.2f} ({cell.bias:+.2f})" for cell in line], "")

    if samples < 10:  # too few to show the spread
        return
    heading("auto: stderr at n, d")
    coverage, ratio = table("auto", "coverage"), table("auto", "stderr_over_spread")
    row("mean coverage", coverage.mean(axis=0), ".2f")
    row("least coverage", coverage.min(axis=0), ".2f")
    row("on", [families[at] for at in coverage.argmin(axis=0)], "")
    row("median stderr / spread", np.median(ratio, axis=0), ".2f")
    row("greatest stderr / spread", ratio.max(axis=0), ".2f")
    row("on", [families[at] for at in ratio.argmax(axis=0)], "")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("laws", nargs="?", choices=SETS, default="families")
    parser.add_argument("--samples", type=int, default=6, help="for each cell (default 6)")
    parser.add_argument(
        "--cell", nargs=2, type=int, action="append", metavar=("N", "D"), help="may be repeated"
    )
    arguments = parser.parse_args()
    cells = arguments.cell or CELLS
    if arguments.samples < 1 or any(n < 5 or d < 2 for n, d in cells):
        parser.error("it takes a sample of at least 5 rows and 2 columns")
    report(list(SETS[arguments.laws]), cells, arguments.samples)


if __name__ == "__main__":
    main()
