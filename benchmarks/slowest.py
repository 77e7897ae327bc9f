"""Time the default entropy beside infomeasure on every family, and name the slowest.

Arguments, if any, choose the numbers of rows.
"""

import sys
import time
from functools import partial

import numpy as np

import fastknn

from .families import FAMILIES
from .held_out import HELD_OUT
from .peers import best_time

# Rows, columns, samples of each family, and the least ratio wanted.
CELLS = [(1000, d, 5, 1) for d in (2, 3, 4, 5, 10, 20)]
CELLS += [(100_000, d, 1, 8) for d in (2, 3, 4, 5, 10)]


def ratio(family, n, d, samples):
    """The median over some samples."""
    import infomeasure

    drawn = [family(np.random.default_rng([n, d, seed]), n, d)[0] for seed in range(samples)]
    time.sleep(0.1)  # BLAS threads spin for a while after a family's matrix products
    ratios = []
    for x in drawn:
        fastknn.entropy(x)  # it may have to load a kernel
        ours = best_time(partial(fastknn.entropy, x), n / 500_000 + 0.01)
        ratios.append(best_time(partial(infomeasure.entropy, x, approach="metric"), 0.01) / ours)
    return np.median(ratios)


def main(sizes):
    print("| n, d | median of the 27 | slowest of the 27 | held-out families under the target |")
    print("|---|--:|---|---|")
    for n, d, samples, target in (cell for cell in CELLS if not sizes or cell[0] in sizes):
        known, held_out = (
            {name: ratio(family, n, d, samples) for name, family in families.items()}
            for families in (FAMILIES, HELD_OUT)
        )
        slowest, median = min(known, key=known.get), np.median(list(known.values()))
        under = ", ".join(f"`{name}` {r:.2f}×" for name, r in held_out.items() if r < target)
        print(f"| {n}, {d} | {median:.1f}× | `{slowest}` {known[slowest]:.1f}× | {under} |")


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]])
