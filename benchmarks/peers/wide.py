"""Euclidean neighbours of wide rows, against scikit-learn's brute force."""

from functools import partial

import fastknn
from benchmarks.peers import Race
from benchmarks.samples import draw


def races():
    from sklearn.neighbors import NearestNeighbors

    def brute_force(x, queries):
        return NearestNeighbors(n_neighbors=4, algorithm="brute").fit(x).kneighbors(queries)

    for d in 64, 256, 768:
        for n, m in (2000, 0), (10_000, 0), (10_000, 1000):
            x, queries = draw("gaussian", n, d), draw("gaussian", m, d) if m else None
            ours = partial(fastknn.nearest_neighbors, x, queries=queries, p=2)
            name = f"d={d}, n={n}" + (f", {m} queries" if m else "")
            yield Race(
                name, ours, {"scikit-learn": partial(brute_force, x, queries)}, 1 if m else 2
            )
