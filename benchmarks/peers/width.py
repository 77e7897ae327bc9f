"""Every function, through every way in, on a small and a large sample of an unremarkable shape."""

from functools import partial

import numba
import numpy as np

import fastknn
from benchmarks.peers import Race, _scipy


def skewed(n, seed=0):
    rng = np.random.default_rng(seed)
    return rng.gamma(2.5, size=(n, 3)) @ np.array([[1, 0.4, 0], [0, 1, 0.7], [0.2, 0, 1]])


@numba.njit
def compiled_entropy(x):
    return fastknn.entropy(x, method="kl")


@numba.njit
def compiled_information(x, y):
    return fastknn.mutual_information(x, y, method="ksg")


@numba.njit
def compiled_distances(x):
    return fastknn.neighbor_distances(x)


def entropies(x, other):
    import infomeasure
    import pandas as pd
    import polars as pl

    theirs = partial(infomeasure.entropy, approach="metric")
    peer, gaps = {"infomeasure": partial(theirs, x)}, x.copy()
    gaps[::50, 1] = np.nan
    for method in "auto", "fast", "clipped":
        ours = partial(fastknn.entropy, method=method)
        yield f"entropy, {method}", partial(ours, x), peer
        yield f"entropy, {method}, pandas", partial(ours, pd.DataFrame(x)), peer
        yield f"entropy, {method}, rounded", partial(ours, x.round(1)), peer
        yield f"entropy, {method}, period", partial(ours, x, period=30), peer
        yield f"entropy, {method}, weights", partial(ours, x, weights=1 / (1 + x[:, 0])), peer
        yield f"entropy, {method}, thin", partial(ours, x, thin=5), peer
    yield "entropy, clipped, polars", partial(ours, pl.DataFrame(x)), peer
    yield "entropy, clipped, omit", partial(ours, gaps, nan_policy="omit"), peer
    options = {"bounds": (0, None), "rescale": True, "full_output": True}
    yield "entropy, clipped, bounds, rescale, full_output", partial(ours, x, **options), peer
    yield "entropy, kl, @njit", partial(compiled_entropy, x), peer
    frames = x.reshape(-1, 100, 3)
    each = {"infomeasure": lambda: [theirs(frame) for frame in frames]}
    for method in "auto", "fast", "clipped":
        yield f"entropy, {method}, batch", partial(ours, frames, method=method), each
    yield "infomeasure.entropy", partial(fastknn.infomeasure.entropy, x, approach="metric"), peer
    both = {"infomeasure": lambda: theirs(x) - theirs(x[:, 1:])}
    yield "conditional_entropy", partial(fastknn.conditional_entropy, x[:, 0], x[:, 1:]), both
    for name, ours, call in [
        ("cross_entropy", (other,), partial(theirs, x, other)),
        ("kl_divergence", (other,), partial(infomeasure.kld, x, other, approach="metric")),
        ("renyi_entropy", (2,), partial(infomeasure.entropy, x, approach="renyi", alpha=2)),
        ("tsallis_entropy", (2,), partial(infomeasure.entropy, x, approach="tsallis", q=2)),
    ]:
        yield name, partial(getattr(fastknn, name), x, *ours), {"infomeasure": call}


def informations(x):
    import infomeasure
    import pandas as pd

    theirs = partial(infomeasure.mutual_information, approach="ksg", noise_level=0)
    a, b, c = x.T.copy()
    peer, frame = {"infomeasure": partial(theirs, a, b)}, pd.DataFrame(x)
    ours = fastknn.mutual_information
    for method in "auto", "fast", "ksg", "ksg2", "clipped":
        yield f"mutual_information, {method}", partial(ours, a, b, method=method), peer
    yield "mutual_information, auto, pandas", partial(ours, frame[0], frame[1]), peer
    yield "mutual_information, auto, labels", partial(ours, a, np.where(b > 3, "y", "n")), peer
    yield "mutual_information, auto, weights", partial(ours, a, b, weights=1 / (1 + c)), peer
    yield "mutual_information, ksg, theiler", partial(ours, a, b, method="ksg", theiler=5), peer
    yield "mutual_information, ksg, @njit", partial(compiled_information, a, b), peer
    frames = a.reshape(-1, 100, 1), b.reshape(-1, 100, 1)
    each = {"infomeasure": lambda: list(map(theirs, *frames))}
    yield "mutual_information, ksg, batch", partial(ours, *frames, method="ksg"), each
    total = {"infomeasure": partial(theirs, a, b, c)}
    yield "total_correlation", partial(fastknn.total_correlation, x), total
    three = {"infomeasure": lambda: theirs(a, c) + theirs(b, c) - theirs(x[:, :2], c)}
    yield "interaction_information", partial(fastknn.interaction_information, a, b, c), three
    flow = partial(infomeasure.transfer_entropy, a, b, approach="ksg", noise_level=0)
    yield "transfer_entropy", partial(fastknn.transfer_entropy, a, b), {"infomeasure": flow}


def searches(x, other):
    peer = {"SciPy": partial(_scipy.kth_distances, x)}
    yield "neighbor_distances", partial(fastknn.neighbor_distances, x), peer
    yield "neighbor_distances, @njit", partial(compiled_distances, x), peer
    for options in {"p": 1}, {"p": 3}, {"k": 300}:
        name = "neighbor_distances, {}={}".format(*next(iter(options.items())))
        ours = partial(fastknn.neighbor_distances, x, **options)
        yield name, ours, {"SciPy": partial(_scipy.kth_distances, x, **options)}
    ours = fastknn.nearest_neighbors
    yield "nearest_neighbors", partial(ours, x), {"SciPy": partial(_scipy.nearest, x, 5, x)}
    peer = {"SciPy": partial(_scipy.nearest, x, 4, other)}
    yield "nearest_neighbors, queries", partial(ours, x, queries=other), peer
    peer = {"SciPy": partial(_scipy.counts, x, np.full(len(x), 0.3))}
    yield "count_within", partial(fastknn.count_within, x, 0.3), peer


def races():
    sizes = 1500, 150_000
    samples = [(skewed(n), skewed(n, 1) * 1.1) for n in sizes]
    entries = [[*entropies(x, y), *informations(x), *searches(x, y)] for x, y in samples]
    for both in zip(*entries, strict=True):
        for n, (name, ours, peers) in zip(sizes, both, strict=True):
            yield Race(f"{name}, n={n}", ours, peers, 1)
