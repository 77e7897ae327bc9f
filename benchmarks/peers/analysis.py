"""Pairwise tables, independence tests and sensitivity indices. The peers take minutes in all."""

from functools import partial
from itertools import combinations

import numpy as np

import fastknn
from benchmarks.analysis import factor_table, model_runs
from benchmarks.peers import Race

RESAMPLES = 999


def infomeasure_test(x, y):
    import infomeasure

    estimator = infomeasure.estimator(x, y, measure="mi", approach="ksg", k=4)
    return estimator.statistical_test(n_tests=RESAMPLES, method="permutation_test")


def tigramite_test(x, y, z):
    """With our k. Its own default, a fifth of the rows, is several times slower."""
    from tigramite.independence_tests.cmiknn import CMIknn

    return CMIknn(knn=4, sig_samples=RESAMPLES).run_test_raw(x[:, None], y[:, None], z)


def infomeasure_loop(inputs, outputs):
    import infomeasure

    columns = range(inputs.shape[1])
    for members in [*combinations(columns, 1), *combinations(columns, 2)]:
        infomeasure.mutual_information(inputs[:, members], outputs, approach="ksg", k=4)


def races():
    # ASV imports this module even where no peer is installed. Loading them here keeps it untimed.
    import ennemi
    import infomeasure  # noqa: F401
    import tigramite.independence_tests.cmiknn  # noqa: F401

    table = factor_table(5000, 50)
    peers = {"ennemi": partial(ennemi.pairwise_mi, table, k=4)}
    yield Race("pairwise_mi, 50 columns, n=5000", partial(fastknn.pairwise_mi, table), peers, 10)

    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 1000))
    ours, peers = partial(fastknn.independence_test, x, y), partial(infomeasure_test, x, y)
    yield Race("independence_test, n=1000", ours, {"infomeasure": peers}, 30)
    for d in 1, 3:
        z = rng.normal(size=(1000, d))
        a, b = x + z.sum(axis=1), y + z.sum(axis=1)
        ours = partial(fastknn.independence_test, a, b, given=z)
        peers = {"tigramite": partial(tigramite_test, a, b, z)}
        yield Race(f"independence_test, n=1000, given {d}", ours, peers, 30)

    inputs, outputs = model_runs(10_000, 20)
    for method, target in ("auto", 20), ("ksg", 20):
        ours = partial(fastknn.sensitivity, inputs, outputs, method=method)
        peers = {"infomeasure": partial(infomeasure_loop, inputs, outputs)}
        yield Race(f"sensitivity, {method}, 20 inputs, 3 outputs, n=10000", ours, peers, target)
