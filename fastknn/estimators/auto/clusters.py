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
_APART = 0.02  # clusters that overlap less are worth describing, whatever their shape
_REACH = 5.0  # values beyond so many central ranges are drawn in, so that outliers lead no cluster


class _Mixture(NamedTuple):
    log_peaks: Floats
    means: Floats
    whitening: Floats


def clusters(sample: Sample, describe: Describe, to_beat: float = np.inf) -> Description | None:
    """None unless the clusters stand apart, or the mixture itself gives less than `to_beat`."""
    d, n, frame = sample.d, sample.n, sample.frame
    pilot = np.arcsinh(frame.pilot / _REACH)
    mixture = _find(pilot, sample.pilot.lots)
    if mixture is None:
        return None
    columns = pilot if sample.pilot is sample else np.arcsinh(frame.columns / _REACH)
    labels, local, doubt, surprise = _draw_labels(columns, mixture, sample.lots)
    count = len(mixture.means)
    shares = np.bincount(labels, minlength=count) / n
    if shares.min() * n < _FEWEST_ROWS / 2:
        return None
    overlap = doubt / (1 - np.square(shares).sum())
    parameters = (d + 1) * (d + 2) / 2
    stretch = frame.log_volume + d * np.log(_REACH * np.cosh(pilot)).mean()
    if overlap > _APART and surprise + stretch + sample.optimism(count * parameters) > to_beat:
        return None
    for label, share in enumerate(shares):
        rows = np.flatnonzero(labels == label)
        local[rows] += describe(Sample.of(sample.columns.take(rows, axis=1))).local - np.log(share)
    # Where clusters overlap, the labels themselves were fitted to the sample.
    optimism = sample.optimism((count - 1) * (1 + parameters * min(1, 3 * overlap)))
    return Description("clusters", local + optimism, None, abs(optimism) / 2 + 0.5 / n**0.5)


def _find(columns: Floats, lots: Floats) -> _Mixture | None:
    """Start from Ward's clusters of a few rows, cut where merging costs most; refine by EM."""
    from scipy.cluster.hierarchy import linkage  # slow to import, and seldom needed

    seeds = columns.take(lots.argsort()[: min(48 * len(columns), 256)], axis=1)
    size = seeds.shape[1]
    merges = linkage(seeds.T, "ward")
    heights = merges[::-1, 2][: min(_MOST_CLUSTERS, size // 8) + 1]
    count = 2 + int(np.argmax(heights[:-1] / (heights[1:] + 1e-300)))
    roots = list(range(2 * size - count))
    for merged, (a, b) in reversed(list(enumerate(merges[: size - count, :2].tolist(), size))):
        roots[int(a)] = roots[int(b)] = roots[merged]
    # Ordered by their first seed, which the order of the rows does not change.
    members = np.array(roots[:size]) == np.array(list(dict.fromkeys(roots[:size])))[:, None]
    mixture = _fit(seeds, members.astype(np.float64))
    for _ in range(_ROUNDS):
        posterior, _ = _posterior(columns, mixture)
        posterior = posterior[posterior.sum(axis=1) >= _FEWEST_ROWS]
        if len(posterior) < 2:
            return None
        mixture = _fit(columns, posterior)
        if np.square(posterior).sum() > 0.999 * len(lots):
            break
    return mixture


def _fit(columns: Floats, posterior: Floats) -> _Mixture:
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
    return _Mixture(log_peaks, means, whitening)


def _posterior(columns: Floats, mixture: _Mixture) -> tuple[Floats, Floats]:
    """Each cluster's probability at each row, and the mixture's log-density there."""
    d, n = columns.shape
    logs = np.empty((len(mixture.means), n))
    for cluster, (log_peak, mean, matrix) in enumerate(zip(*mixture, strict=True)):
        distances = squared_lengths(combine(matrix, columns - mean))
        logs[cluster] = log_peak - normal_surprise(distances, d)
    top = logs.max(axis=0)
    odds = np.exp(np.maximum(logs - top, -200))
    total = odds.sum(axis=0)
    return odds / total, top + np.log(total)


def _draw_labels(
    columns: Floats, mixture: _Mixture, lots: Floats
) -> tuple[np.ndarray, Floats, float, float]:
    """Labels, their log posterior, the chance that two draws differ, and mean −log density."""
    n = len(lots)
    labels, log_posterior, doubt, surprise = np.empty(n, np.int8), np.empty(n), 1.0, 0.0
    for start in range(0, n, 8192):
        rows = slice(start, start + 8192)
        posterior, log_density = _posterior(columns[:, rows], mixture)
        # The lots' leading digits chose the pilot and the seeds.
        drawn = (posterior.cumsum(axis=0)[:-1] < np.modf(lots[rows] * 2**16)[0]).sum(axis=0)
        labels[rows] = drawn
        log_posterior[rows] = np.log(posterior[drawn, np.arange(len(drawn))])
        doubt -= np.square(posterior).sum() / n
        surprise -= log_density.sum() / n
    return labels, log_posterior, doubt, surprise
