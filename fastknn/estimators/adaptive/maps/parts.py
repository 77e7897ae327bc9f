"""Split a sample into groups of columns or clusters of rows, and fit each part on its own."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import logsumexp

from fastknn.estimators.adaptive.fit import Fit, Surprisal, marginals, variance_of
from fastknn.estimators.adaptive.maps.mixture import (
    FEWEST_ROWS,
    Gaussians,
    Mixture,
    compress_tails,
    posterior,
)
from fastknn.estimators.adaptive.sample import Sample
from fastknn.jit.compiling import Floats, Integers
from fastknn.jit.parallel import parallel
from fastknn.jit.scalars import log

_AT_ONCE = 1024

FitPart = Callable[[Sample], Fit]


def groups(sample: Sample, columns: list[list[int]], fit_part: FitPart) -> Fit:
    """Sets of columns that are independent of each other."""
    joint, single = [g for g in columns if len(g) > 1], [g[0] for g in columns if len(g) == 1]
    parts = [fit_part(sample.select(group, len(joint) - 1)) for group in joint]
    if single:
        joint, parts = [*joint, single], [*parts, marginals(sample.select(single))]

    def join(parts: list[Fit]) -> Fit:
        def at(rows: Floats) -> Surprisal:
            each = [part.at(rows[group]) for part, group in zip(parts, joint, strict=True)]
            return Surprisal(np.sum([e.values for e in each], axis=0), sum(e.noise for e in each))

        local = sum((part.local for part in parts[1:]), parts[0].local)
        extend = partial(groups, columns=columns, fit_part=fit_part)
        variance, penalty = sum(p.variance for p in parts), math.hypot(*(p.penalty for p in parts))
        return Fit("groups", local, at, extend, variance, penalty, bias=sum(p.bias for p in parts))

    return joined(join, parts)


def clusters(sample: Sample, mixture: Mixture, fit_part: FitPart) -> Fit | None:
    """H(X) = H(C) + H(X | C) − H(C | X), for any labels C.

    They are drawn from the mixture's posterior, so the last term is known, and a poor mixture only
    fails to help.
    """
    n, standard = sample.n, sample.scaling.standardize(sample.columns)
    labels, log_posterior = np.empty(n, np.int8), np.empty(n)
    _draw_labels(0, n, standard, mixture.gaussians, sample.row_hash, labels, log_posterior)
    del standard
    members = [(labels == label).nonzero()[0] for label in range(len(mixture.gaussians[0]))]
    if min(map(len, members)) < FEWEST_ROWS / 2:
        return None
    shares, (overfit, penalty) = [len(rows) / n for rows in members], mixture.complexity(sample)

    def join(parts: list[Fit]) -> Fit:
        def at(rows: Floats) -> Surprisal:
            each = [part.at(rows) for part in parts]
            logs = logsumexp([-e.values for e in each], b=np.array(shares)[:, None], axis=0)
            return Surprisal(-logs - overfit, float(np.dot(shares, [e.noise for e in each])))

        local, bias = log_posterior + overfit, 0.0
        for rows, share, part in zip(members, shares, parts, strict=True):
            local[rows] += part.local - math.log(share)
            bias += share * part.bias
        extend = partial(clusters, mixture=mixture, fit_part=fit_part)
        return Fit("clusters", local, at, extend, variance_of(penalty), penalty, bias=bias)

    return joined(join, [fit_part(sample.take(rows)) for rows in members])


def joined(join: Callable[[list[Fit]], Fit], parts: list[Fit]) -> Fit:
    """Join the parts now, and again if their costly last steps are asked for."""
    whole = join(parts)
    if any(part.refine for part in parts):
        whole.refine = lambda: join([part.refined() for part in parts])
    return whole


@parallel(grain=_AT_ONCE)
def _draw_labels(
    start: int,
    stop: int,
    columns: Floats,
    gaussians: Gaussians,
    row_hash: Floats,
    labels: Integers,
    log_shares: Floats,
) -> None:
    for first in range(start, stop, _AT_ONCE):
        size = min(_AT_ONCE, stop - first)
        shares, _ = posterior(compress_tails(columns, first, first + size), gaussians)
        for i in range(size):
            # The hash's leading digits chose the pilot and the seeds.
            left, label = row_hash[first + i] * 2**16 - np.floor(row_hash[first + i] * 2**16), 0
            for cluster in range(len(shares) - 1):
                left -= shares[cluster, i]
                label += left > 0
            labels[first + i], log_shares[first + i] = label, log(shares[label, i])
