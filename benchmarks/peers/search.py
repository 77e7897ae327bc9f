"""The whole call `entropy(x, method="clipped")` against SciPy's search alone."""

from functools import partial

import fastknn
from benchmarks.peers import Race, _scipy
from benchmarks.samples import draw

PLAIN = [
    (1, 10**6, 30),
    *[(d, n, 10) for d in (2, 3, 5) for n in (10**3, 10**4, 10**5, 10**6)],
    (4, 10**3, 10),
    (4, 10**5, 10),
    (8, 10**5, 25),
    (12, 20_000, 60),
    (20, 20_000, 60),
]
OTHER = [(2, 10**5), (3, 10**5), (5, 10**5), (8, 20_000), (20, 20_000)]


def race(shape, d, n, target, **options):
    x = draw(shape, n, d)
    method = "kl" if "p" in options else "clipped"
    name = ", ".join(
        [shape, *(f"{key}={value}" for key, value in dict(d=d, n=n, **options).items())]
    )
    ours = partial(fastknn.entropy, x, method=method, **options)
    return Race(name, ours, {"SciPy": partial(_scipy.kth_distances, x, **options)}, target)


def races():
    for shape in "gaussian", "uniform":
        for d, n, target in PLAIN:
            yield race(shape, d, n, target)
    for shape in "cauchy", "clusters", "correlated", "scaled", "rounded":
        for d, n in OTHER:
            yield race(shape, d, n, 5)
    for d, n in OTHER:
        for options in {"k": 1}, {"k": 10}, {"k": 50}, {"p": 2}:
            yield race("gaussian", d, n, 5, **options)
        x = draw("gaussian", n, d)
        radii = fastknn.neighbor_distances(x, 30)
        ours, theirs = partial(fastknn.count_within, x, radii), partial(_scipy.counts, x, radii)
        yield Race(f"count_within, d={d}, n={n}", ours, {"SciPy": theirs}, 5)
