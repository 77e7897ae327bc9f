"""Mutual information against scikit-learn, ennemi and infomeasure, where each can do the work."""

from functools import partial

import numpy as np

import fastknn
from benchmarks.peers import Race

# Rows, columns in each variable, and given columns.
SHAPES = [(10**power, 1, 0) for power in (3, 4, 5, 6)]
SHAPES += [(30_000, 3, 0), (30_000, 5, 0), (30_000, 1, 3)]
TARGETS = {"ksg": 15, "auto": 5}


def peers_for(x, y, given):
    import ennemi
    import infomeasure
    from sklearn.feature_selection import mutual_info_regression

    # Without its jitter, which takes quadratic time given a third variable.
    options = {"approach": "ksg", "k": 4, "noise_level": 0}
    options |= {} if given is None else {"cond": given}
    peers = {"infomeasure": partial(infomeasure.mutual_information, x, y, **options)}
    if x.shape[1] == 1:
        peers["ennemi"] = partial(ennemi.estimate_mi, y[:, 0], x[:, 0], cond=given, k=4)
    if x.shape[1] == 1 and given is None:
        peers["scikit-learn"] = partial(mutual_info_regression, x, y[:, 0], n_neighbors=4)
    return peers


def races():
    for n, d, width in SHAPES:
        rng = np.random.default_rng([n, d, width])
        x = rng.normal(size=(n, d))
        y = 0.6 * x + 0.8 * rng.normal(size=(n, d))
        given = x + rng.normal(size=(n, width)) if width else None
        for method, target in TARGETS.items():
            name = f"{method}, {d}+{d}{f' given {width}' if width else ''}, n={n}"
            ours = partial(fastknn.mutual_information, x, y, given=given, method=method)
            yield Race(name, ours, peers_for(x, y, given), target)
