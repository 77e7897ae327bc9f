"""The whole call `entropy(x, method="clipped")` against SciPy's search alone."""

from functools import partial

import fastknn
from benchmarks.peers import Race, _scipy
from benchmarks.samples import draw

PLAIN = [
    (1, 10**6, 30),
    *[(d, n, 14 if n < 10**5 else 20) for d in (2, 3, 4, 5) for n in (10**3, 10**4, 10**5)],
    (3, 10**6, 20),
    (8, 10**5, 45),
    (12, 20_000, 80),
    (20, 20_000, 200),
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
    for d, n in OTHER:
        for shape in "cauchy", "clusters", "correlated", "scaled", "rounded", "walk":
            yield race(shape, d, n, 10)
        for options in {"k": 1}, {"k": 50}, {"p": 2}:
            yield race("gaussian", d, n, 10, **options)
        x = draw("gaussian", n, d)
        radii = fastknn.neighbor_distances(x, 30)
        ours, theirs = partial(fastknn.count_within, x, radii), partial(_scipy.counts, x, radii)
        yield Race(f"count_within, d={d}, n={n}", ours, {"SciPy": theirs}, 10)
    for d, n in (3, 1500), (3, 50_000), (8, 10_000):
        for options in {"p": 3}, {"k": 300}:
            yield race("gaussian", d, n, 5, **options)
