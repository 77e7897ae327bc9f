"""One call of a simulation loop, on one thread, against SciPy's search alone."""

from functools import partial
from itertools import product

import numba

import fastknn
from benchmarks.peers import Race, _scipy
from benchmarks.samples import draw


@numba.njit
def compiled(x):
    return fastknn.entropy(x, method="clipped")


@numba.njit
def compiled_fast(x):
    return fastknn.entropy(x, method="fast")


def races():
    for n, target in (100, 8), (1000, 14), (10_000, 14):
        x, box = draw("gaussian", n, 3), draw("uniform", n, 3)
        peer = {"SciPy": partial(_scipy.kth_distances, x, workers=1)}
        ours = partial(fastknn.entropy, method="clipped", workers=1)
        yield Race(f"Python, n={n}", partial(ours, x), peer, target)
        yield Race(f"@njit, n={n}", partial(compiled, x), peer, target)
        peer = {"SciPy": partial(_scipy.kth_distances, box, workers=1, boxsize=1)}
        yield Race(f"periodic, n={n}", partial(ours, box, period=1), peer, 8)
    for shape, d, n in product(("gaussian", "correlated"), (2, 3, 5, 10), (1000, 10_000)):
        x = draw(shape, n, d)
        peer = {"SciPy": partial(_scipy.kth_distances, x, workers=1)}
        ours = partial(fastknn.entropy, x, method="fast", workers=1)
        yield Race(f"fast, Python, {shape}, d={d}, n={n}", ours, peer, 5)
        yield Race(f"fast, @njit, {shape}, d={d}, n={n}", partial(compiled_fast, x), peer, 5)
