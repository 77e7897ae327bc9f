"""Queries of a kept `Index`, against a kept `cKDTree` at its best number of threads."""

from functools import partial

import numba
import numpy as np
from scipy.spatial import cKDTree

import fastknn
from benchmarks.peers import Race
from benchmarks.samples import draw


def races():
    for d, n in (1, 10**6), (3, 10**6), (8, 10**5), (20, 20_000):
        x = draw("gaussian", n, d)
        index, tree = fastknn.Index(x), cKDTree(x, balanced_tree=False)
        for m, target in (1, 1), (1000, 3):
            queries = draw("gaussian", m, d)
            radii = index.neighbor_distances(queries, 30)
            count = partial(tree.query_ball_point, queries, radii, np.inf, return_length=True)
            calls = {"count_within": (partial(index.count_within, radii, queries), count)}
            for p in np.inf, 2:
                ours = partial(index.nearest_neighbors, queries, 4, p)
                calls[f"p={p}"] = ours, partial(tree.query, queries, 4, p=p)
            for name, (ours, theirs) in calls.items():
                peers = {
                    f"SciPy, workers={workers}": partial(theirs, workers=workers)
                    for workers in {1, numba.get_num_threads()}
                }
                yield Race(f"{name}, d={d}, n={n}, m={m}", ours, peers, target)
