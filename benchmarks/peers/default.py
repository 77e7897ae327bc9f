"""The default `entropy(x)` against infomeasure's classical estimate."""

from functools import partial
from itertools import product

import numpy as np

import fastknn
from benchmarks.families import FAMILIES
from benchmarks.peers import Race
from benchmarks.random_laws import RANDOM

# From the least work to the most: the choice among maps ends as soon as nothing is left to explain.
SHAPES = ["gaussian", "uniform", "gaussian_correlated", "student_3", "bananas", "eight_clusters"]
SIZES = [
    *[(d, 1000, 1) for d in (1, 2, 3, 5, 10, 20)],
    *[(d, 10_000, 1) for d in (2, 5, 10)],
    *[(d, 100_000, 8) for d in (1, 2, 3, 5, 10)],
]
LEARNED = [(2000, 0), (20_000, 0), (200_000, 8)]  # samples that need the network


def races():
    import infomeasure

    for d, n, target in SIZES:
        for shape in SHAPES[: 2 if d == 1 else None]:
            x, _ = FAMILIES[shape](np.random.default_rng(0), n, d)
            peers = {"infomeasure": partial(infomeasure.entropy, x, approach="metric")}
            yield Race(f"{shape}, d={d}, n={n}", partial(fastknn.entropy, x), peers, target)
    for (n, target), kind in product(LEARNED, ("causal", "flow")):
        x, _ = RANDOM[kind](np.random.default_rng(0), n, 10)
        peers = {"infomeasure": partial(infomeasure.entropy, x, approach="metric")}
        yield Race(f"{kind}, d=10, n={n}", partial(fastknn.entropy, x), peers, target)
