"""Find clusters: a mixture of Gaussians, started by Ward's method and refined by EM."""

import numpy as np

from fastknn.estimators.adaptive.maps.ward import ward
from fastknn.estimators.adaptive.sample import Sample
from fastknn.jit.compiling import Floats, kernel
from fastknn.jit.scalars import exp, log, unsigned
from fastknn.numerics.algebra import affine, dot, eliminate, moments, scaled, squared_lengths, total
from fastknn.numerics.scores import NORMAL_ENTROPY

FEWEST_ROWS = 6
_ROUNDS = 5
_CONVERGED = 0.02  # nats gained by a round
APART = 0.02  # clusters that overlap less are worth fitting apart, whatever their shape
_REACH = 5.0  # values beyond so many central ranges are drawn in, so that outliers lead no cluster

# For each cluster: the log of its density's peak, and the matrix and offset that whiten it.
Gaussians = tuple[Floats, Floats, Floats]


class Mixture:
    """Gaussians for a pilot's columns after `compress_tails`, at first fitted to a few rows."""

    gaussians: Gaussians
    overlap: float  # the chance that two draws of a row's label differ, over that for any two rows
    cost: float  # of splitting the sample this way, were the clusters Gaussian

    def __init__(self, pilot: Sample) -> None:
        self._pilot, self._columns = pilot, compress_tails(pilot.standard, 0, pilot.n)
        stretch = total(np.log(_REACH * np.cosh(self._columns.ravel()))) / pilot.n
        self._log_volume = pilot.scaling.log_volume + stretch
        size = max(min(48 * pilot.d, 256), min(pilot.n // 12, 768))
        seeds = self._columns.take(pilot.row_hash.argsort()[:size], axis=1)
        self._rounds_left = _ROUNDS
        self._adopt(_fit(seeds, ward(seeds), 0))
        # What is left to gain is mostly the error of having fitted the seeds alone.
        self._possible_gain = 0.2 + len(self._shares) * _parameters(pilot.d) / seeds.shape[1]

    def refine(self, to_beat: float = -np.inf) -> None:
        """Go on while the clusters may yet come to stand apart, or give less than `to_beat`."""
        while self._rounds_left and (
            self.overlap < 3 * APART or self.cost - self._possible_gain < to_beat
        ):
            before, self._possible_gain = self.cost, self._possible_gain / 3
            self._rounds_left -= 1
            self._adopt(_fit(self._columns, self._shares, FEWEST_ROWS))
            if self.overlap < APART / 10 or before - self.cost < _CONVERGED:
                self._rounds_left = 0

    def complexity(self, sample: Sample) -> tuple[float, float]:
        """The overfit and the penalty of splitting the sample this way, as in `Complexity`."""
        # Where clusters overlap, the labels themselves were fitted to the sample.
        fitted = 1 + _parameters(sample.d) * min(1, 3 * self.overlap)
        overfit = sample.overfit((len(self._shares) - 1) * fitted)
        return overfit, abs(overfit) / 2 + 0.5 / sample.n**0.5

    def _adopt(self, gaussians: Gaussians) -> None:
        self.gaussians, (self._shares, entropy) = gaussians, posterior(self._columns, gaussians)
        self.overlap, large = _overlap(self._shares)
        overfit = self._pilot.overfit(len(self._shares) * _parameters(self._pilot.d))
        self.cost = self._log_volume + entropy + overfit + self.complexity(self._pilot)[1]
        if large < 2:
            self.overlap, self.cost = 1.0, np.inf


@kernel
def compress_tails(standard: Floats, start: int, stop: int) -> Floats:
    """``arcsinh(standard[:, start:stop] / _REACH)``."""
    columns = np.empty((len(standard), stop - start))
    for j in range(len(standard)):
        for i in range(stop - start):
            value = standard[j, unsigned(start + i)] * (1 / _REACH)
            columns[j, i] = np.copysign(log(abs(value) + np.sqrt(1 + value * value)), value)
    return columns


def _parameters(d: int) -> float:
    """Of one cluster."""
    return (d + 1) * (d + 2) / 2


@kernel
def posterior(columns: Floats, gaussians: Gaussians) -> tuple[Floats, float]:
    """Each cluster's probability at each row, and the mean of the mixture's −log density."""
    (log_peaks, matrices, offsets), n = gaussians, columns.shape[1]
    shares, top, sums = np.empty((len(log_peaks), n)), np.empty(n), np.zeros(n)
    for cluster, log_peak in enumerate(log_peaks):
        squares = squared_lengths(affine(matrices[cluster], offsets[cluster], columns))
        for i in range(n):
            shares[cluster, i] = log_peak - 0.5 * squares[i]
            top[i] = max(top[i], shares[cluster, i]) if cluster else shares[cluster, i]
    for cluster in range(len(shares)):
        for i in range(n):
            shares[cluster, i] = exp(shares[cluster, i] - top[i])
            sums[i] += shares[cluster, i]
    for i in range(n):
        top[i], sums[i] = top[i] + log(sums[i]), 1 / sums[i]
    return scaled(shares, np.zeros(len(shares)), sums), -total(top) / n


@kernel
def _overlap(shares: Floats) -> tuple[float, int]:
    """`Mixture.overlap`, and how many clusters are large enough to keep."""
    n, same_row, any_rows, large = shares.shape[1], 0.0, 0.0, 0
    for cluster in range(len(shares)):
        size = total(shares[cluster])
        same_row += dot(shares[cluster], shares[cluster])
        any_rows, large = any_rows + size * size / n, large + (size >= FEWEST_ROWS)
    return (n - same_row) / (n - any_rows + 1e-9), large


@kernel
def _fit(columns: Floats, shares: Floats, fewest: int) -> Gaussians:
    """The weighted moments of each cluster that has at least `fewest` rows."""
    (d, n), most, kept = columns.shape, len(shares), 0
    log_peaks, matrices, offsets = np.empty(most), np.empty((most, d, d)), np.empty((most, d))
    mean, roots = np.empty(d), np.empty(n)
    for cluster in range(most):
        size = total(shares[cluster])
        if size < fewest:
            continue
        for j in range(d):
            mean[j] = dot(shares[cluster], columns[j]) / size
        for i in range(n):
            roots[i] = np.sqrt(shares[cluster, i] * (n / size))
        deviations = scaled(columns, mean, roots)
        covariance = moments(deviations, deviations, True)
        # A small cluster's correlations are mostly noise, and its variances may be 0.
        for i in range(d):
            for j in range(d):
                covariance[i, j] *= 1 if i == j else size / (size + d)
            covariance[i, i] += 1e-20
        rows, variances = eliminate(covariance)
        log_peaks[kept] = np.log(size / n) - d * (NORMAL_ENTROPY - 0.5)
        for i in range(d):
            for j in range(d):
                matrices[kept, i, j] = rows[i, j] / np.sqrt(variances[i])
            offsets[kept, i] = dot(matrices[kept, i], mean)
            log_peaks[kept] += np.log(matrices[kept, i, i])
        kept += 1
    return log_peaks[:kept], matrices[:kept], offsets[:kept]
