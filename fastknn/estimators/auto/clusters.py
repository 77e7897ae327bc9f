"""Clusters, each described on its own.

H(X) = H(C) + H(X | C) − H(C | X) for any labels C. They are drawn from a Gaussian mixture's
posterior, so the last term is known, and a poor mixture only fails to help.
"""

from typing import NamedTuple

import numpy as np

from fastknn.estimators.auto.algebra import combine, moments, squared_lengths
from fastknn.estimators.auto.description import Describe, Description
from fastknn.estimators.auto.sample import Sample, normal_surprise
from fastknn.jit.compiling import Floats

_MOST_CLUSTERS = 32
_FEWEST_ROWS = 6
_ROUNDS = 5
_CONVERGED = 0.02  # nats gained by a round
_APART = 0.02  # clusters that overlap less are worth describing, whatever their shape
_REACH = 5.0  # values beyond so many central ranges are drawn in, so that outliers lead no cluster


class _Gaussians(NamedTuple):
    log_peaks: Floats
    means: Floats
    whitening: Floats


class Mixture(NamedTuple):
    gaussians: _Gaussians
    overlap: float  # the chance that two draws of a row's label differ, over that for any two rows
    cost: float  # the entropy, were the clusters Gaussian

    def promises(self, to_beat: float) -> bool:
        return self.overlap < _APART or self.cost < to_beat


def find_mixture(pilot: Sample, to_beat: float) -> Mixture | None:
    """Refine Ward's clusters by EM, while they may yet stand apart or give less than `to_beat`."""
    d, n = pilot.d, pilot.n
    columns = np.arcsinh(pilot.frame.pilot / _REACH)
    stretch = pilot.frame.log_volume + d * np.log(_REACH * np.cosh(columns)).mean()
    seeds = columns.take(pilot.lots.argsort()[: min(48 * d, 256)], axis=1)
    gaussians, before = _fit(seeds, _ward(seeds)), np.inf
    for done in range(_ROUNDS + 1):
        posterior, log_density = _posterior(columns, gaussians)
        sizes, parameters = posterior.sum(axis=1), len(posterior) * _parameters(d)
        overlap = (n - np.square(posterior).sum()) / (n - np.square(sizes).sum() / n + 1e-9)
        cost = stretch - log_density.mean() + pilot.optimism(parameters)
        # What is left to gain is mostly the error of having fitted the seeds alone.
        hope = (0.2 + parameters / seeds.shape[1]) / 3**done
        kept = sizes >= _FEWEST_ROWS
        if np.count_nonzero(kept) < 2 or (overlap > 3 * _APART and cost - hope > to_beat):
            return None
        if done == _ROUNDS or (done and overlap < 0.002) or before - cost < _CONVERGED:
            break
        gaussians, before = _fit(columns, posterior[kept]), cost
    return Mixture(gaussians, overlap, cost)


def clusters(sample: Sample, mixture: Mixture, describe: Describe) -> Description:
    """Split a sample by its pilot's mixture."""
    n, count = sample.n, len(mixture.gaussians.means)
    columns = np.arcsinh(sample.frame.columns / _REACH)
    labels, local = _draw_labels(columns, mixture.gaussians, sample.lots)
    shares = np.bincount(labels, minlength=count) / n
    if shares.min() * n < _FEWEST_ROWS / 2:
        return Description("marginals", sample.independent, sample)
    for label, share in enumerate(shares):
        rows = np.flatnonzero(labels == label)
        local[rows] += describe(Sample.of(sample.columns.take(rows, axis=1))).local - np.log(share)
    # Where clusters overlap, the labels themselves were fitted to the sample.
    fitted = 1 + _parameters(sample.d) * min(1, 3 * mixture.overlap)
    optimism = sample.optimism((count - 1) * fitted)
    return Description("clusters", local + optimism, None, abs(optimism) / 2 + 0.5 / n**0.5)


def _parameters(d: int) -> float:
    return (d + 1) * (d + 2) / 2


def _ward(seeds: Floats) -> Floats:
    """1 for the members of each of Ward's clusters, cut where merging costs most."""
    from scipy.cluster.hierarchy import linkage  # slow to import, and seldom needed

    size = seeds.shape[1]
    merges = linkage(seeds.T, "ward")
    heights = merges[::-1, 2][: min(_MOST_CLUSTERS, size // 8) + 1]
    count = 2 + int(np.argmax(heights[:-1] / (heights[1:] + 1e-300)))
    roots = list(range(2 * size - count))
    for merged, (a, b) in reversed(list(enumerate(merges[: size - count, :2].tolist(), size))):
        roots[int(a)] = roots[int(b)] = roots[merged]
    # Ordered by their first seed, which the order of the rows does not change.
    members = np.array(roots[:size]) == np.array(list(dict.fromkeys(roots[:size])))[:, None]
    return np.asarray(members, np.float64)


def _fit(columns: Floats, posterior: Floats) -> _Gaussians:
    d, n = columns.shape
    sizes = posterior.sum(axis=1)
    weights = posterior * (n / sizes[:, None])
    means = moments(weights, columns)[:, :, None]
    covariances = np.empty((len(sizes), d, d))
    for cluster, root in enumerate(np.sqrt(weights)):
        deviations = (columns - means[cluster]) * root
        covariances[cluster] = moments(deviations, deviations)
    # A small cluster's correlations are mostly noise, and its variances may be 0.
    trust, identity = (sizes / (sizes + d))[:, None, None], np.eye(d)
    covariances *= trust + (1 - trust) * identity
    whitening = np.linalg.inv(np.linalg.cholesky(covariances + 1e-20 * identity))
    log_peaks = np.log(sizes / n) + np.log(whitening.diagonal(axis1=1, axis2=2)).sum(axis=1)
    return _Gaussians(log_peaks, means, whitening)


def _posterior(columns: Floats, gaussians: _Gaussians) -> tuple[Floats, Floats]:
    """Each cluster's probability at each row, and the mixture's log-density there."""
    d, n = columns.shape
    logs = np.empty((len(gaussians.means), n))
    for cluster, (log_peak, mean, matrix) in enumerate(zip(*gaussians, strict=True)):
        distances = squared_lengths(combine(matrix, columns - mean))
        logs[cluster] = log_peak - normal_surprise(distances, d)
    top = logs.max(axis=0)
    odds = np.exp(np.maximum(logs - top, -200))
    total = odds.sum(axis=0)
    return odds / total, top + np.log(total)


def _draw_labels(columns: Floats, gaussians: _Gaussians, lots: Floats) -> tuple[np.ndarray, Floats]:
    """Labels, and their log posterior."""
    n = len(lots)
    labels, log_posterior = np.empty(n, np.int8), np.empty(n)
    for start in range(0, n, 8192):
        rows = slice(start, start + 8192)
        posterior, _ = _posterior(columns[:, rows], gaussians)
        # The lots' leading digits chose the pilot and the seeds.
        drawn = (posterior.cumsum(axis=0)[:-1] < np.modf(lots[rows] * 2**16)[0]).sum(axis=0)
        labels[rows] = drawn
        log_posterior[rows] = np.log(posterior[drawn, np.arange(len(drawn))])
    return labels, log_posterior
