"""Ordinary tables of independent rows, and how often a rule misreads one.

`python -m benchmarks.tables` prints the false alarms of each rule that changes how rows are read.
"""

import argparse
import warnings
from collections import Counter

import numpy as np
from scipy.special import ndtr

import fastknn


def _one_hot(z, rng):
    levels = rng.integers(3, 12)
    return np.eye(levels)[(ndtr(z) * levels).astype(int)]


# Each turns a standard normal column into one or more of another kind.
KINDS = {
    "continuous": lambda z, rng: z * 10 ** rng.uniform(-3, 3),
    "skewed": lambda z, rng: np.exp(z * rng.uniform(0.5, 2)),
    "heavy-tailed": lambda z, rng: np.tan(np.pi * (ndtr(z) - 0.5)),
    "rounded": lambda z, rng: (z * rng.uniform(1, 3)).round(rng.integers(3)),
    "counts": lambda z, rng: np.floor(np.exp(z + rng.uniform(-1, 2))),
    "sparse": lambda z, rng: 1.0 * (ndtr(z) > rng.uniform(0.5, 0.98)),
    "one-hot": _one_hot,
    "zero-heavy": lambda z, rng: np.where(ndtr(z) > rng.uniform(0.3, 0.95), np.exp(z), 0),
    "zero-heavy, rounded": lambda z, rng: (np.exp(z) * (ndtr(z) > rng.uniform(0.5, 0.9))).round(1),
    "censored": lambda z, rng: z.clip(rng.uniform(-1.5, 0), rng.uniform(0.5, 3)),
}
POINT_MASSES = {"zero-heavy", "zero-heavy, rounded", "censored"}


def variable(rng, n):
    """The columns of up to four correlated measurements, and their kinds."""
    kinds = rng.choice(list(KINDS), rng.integers(1, 5))
    if rng.random() < 0.3:
        kinds[:] = kinds[0]
    shared = rng.choice([0, 0.5, 0.9])
    z = shared * rng.normal(size=n) + np.sqrt(1 - shared**2) * rng.normal(size=(len(kinds), n))
    return np.column_stack([KINDS[k](own, rng) for k, own in zip(kinds, z, strict=True)]), set(
        kinds
    )


def table(seed, sizes=(200, 500, 2000, 5000)):
    """Two independent variables and their kinds. One table in three is sorted by some columns."""
    rng = np.random.default_rng(seed)
    n = rng.choice(sizes)
    (x, of_x), (y, of_y) = variable(rng, n), variable(rng, n)
    rows = np.arange(n)
    if rng.random() < 1 / 3:
        rows = np.lexsort(rng.permutation(np.c_[x, y].T)[: rng.integers(1, 4)])
    return x[rows], y[rows], of_x | of_y


def alarms(seed):
    """What was wrongly said of one table, and the information that it was found to hold."""
    x, y, kinds = table(seed)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = fastknn.mutual_information(x, y, full_output=True)
        said = " ".join(found.notes)
        raised = {
            "a warning": bool(caught),
            "copies": "copied" in said,
            "a series": "series" in said,
        }
        raised["a design"] = fastknn.sensitivity(x, y[:, 0], order=1).n < len(x)
        if not kinds & POINT_MASSES and np.ptp(x, axis=0).all():
            try:
                fastknn.entropy(x, method="clipped")
            except ValueError:
                raised["a point mass"] = True
    raised["information"] = abs(found.value) > 0.03 + 3 / np.sqrt(len(x))
    return [name for name, is_raised in raised.items() if is_raised], found.value


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=3000)
    parser.add_argument("--first", type=int, default=0, help="seed")
    arguments = parser.parse_args()
    counts, values = Counter(), []
    for seed in range(arguments.first, arguments.first + arguments.tables):
        names, value = alarms(seed)
        counts.update(names)
        values.append(value)
        if names:
            print(f"seed {seed}: {', '.join(names)}; {value:.3f} nats", flush=True)
    print({name: count / len(values) for name, count in counts.items()})
    print(f"information: mean {np.mean(values):.4f}, spread {np.std(values):.4f}")
