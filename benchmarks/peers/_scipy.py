"""SciPy's bare search at its best: an unbalanced tree, queried in its own order."""

import numba
import numpy as np
from scipy.spatial import cKDTree


def kth_distances(x, k=4, p=np.inf, workers=None, boxsize=None):
    tree = cKDTree(x, balanced_tree=False, boxsize=boxsize)
    found = tree.query(x[tree.indices], [k + 1], p=p, workers=workers or numba.get_num_threads())
    radii = np.empty(len(x))
    radii[tree.indices] = found[0][:, 0]
    return radii


def counts(x, radii):
    tree = cKDTree(x, balanced_tree=False)
    order, found = tree.indices, np.empty(len(x), int)
    found[order] = tree.query_ball_point(
        x[order], radii[order], p=np.inf, return_length=True, workers=numba.get_num_threads()
    )
    return found


def nearest(x, k, queries):
    tree = cKDTree(x, balanced_tree=False)
    return tree.query(queries, k, p=np.inf, workers=numba.get_num_threads())
