"""Descriptions that cut a sample into parts, and describe each part on its own."""

from functools import partial

import numpy as np

from fastknn.estimators.adaptive.description import Describe, Description, variance_of
from fastknn.estimators.adaptive.maps.mixture import (
    FEWEST_ROWS,
    Gaussians,
    Mixture,
    drawn_in,
    posterior,
)
from fastknn.estimators.adaptive.sample import Sample
from fastknn.jit.compiling import Floats, Integers
from fastknn.jit.parallel import parallel
from fastknn.jit.scalars import log

_AT_ONCE = 1024


def groups(sample: Sample, columns: list[list[int]], describe: Describe) -> Description:
    """Sets of columns that are independent of each other."""
    local, variance, doubt = np.zeros(sample.n), 0.0, 0.0
    for group in columns:
        if len(group) == 1:
            local += sample.marginals[group[0]]
        else:
            part = describe(sample.select(group))
            local += part.local
            variance, doubt = variance + part.variance, doubt + part.handicap**2
    extend = partial(groups, columns=columns, describe=describe)
    return Description("groups", local, None, extend, variance, doubt**0.5)


def clusters(sample: Sample, mixture: Mixture, describe: Describe) -> Description | None:
    """H(X) = H(C) + H(X | C) − H(C | X), for any labels C.

    They are drawn from the mixture's posterior, so the last term is known, and a poor mixture only
    fails to help.
    """
    n, count = sample.n, len(mixture.gaussians[0])
    labels, local = np.empty(n, np.int8), np.empty(n)
    _draw_labels(0, n, sample.frame.columns, mixture.gaussians, sample.lots, labels, local)
    members = [(labels == label).nonzero()[0] for label in range(count)]
    if min(map(len, members)) < FEWEST_ROWS / 2:
        return None
    for rows in members:
        part = describe(sample.take(rows))
        local[rows] += part.local - np.log(len(rows) / n)
    optimism, handicap = mixture.charges(sample)
    extend = partial(clusters, mixture=mixture, describe=describe)
    return Description("clusters", local + optimism, None, extend, variance_of(handicap), handicap)


@parallel(grain=_AT_ONCE)
def _draw_labels(
    start: int,
    stop: int,
    columns: Floats,
    gaussians: Gaussians,
    lots: Floats,
    labels: Integers,
    log_shares: Floats,
) -> None:
    for first in range(start, stop, _AT_ONCE):
        size = min(_AT_ONCE, stop - first)
        shares, _ = posterior(drawn_in(columns, first, first + size), gaussians)
        for i in range(size):
            # The lots' leading digits chose the pilot and the seeds.
            left, label = lots[first + i] * 2**16 - np.floor(lots[first + i] * 2**16), 0
            for cluster in range(len(shares) - 1):
                left -= shares[cluster, i]
                label += left > 0
            labels[first + i], log_shares[first + i] = label, log(shares[label, i])
