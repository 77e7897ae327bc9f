"""From the local values of a sample's subsamples to one mean and its standard error."""

import math
from typing import NamedTuple

import numpy as np

from fastknn.jit.compiling import Floats
from fastknn.numerics.averaging import mean_of
from fastknn.rows.strands import Strand, pool

_BATCHES = 12, 48  # into which a series is cut


class Mean(NamedTuple):
    value: float
    local: Floats  # for each row that was chosen, NaN if it was not used
    errors: Floats | None  # each row's share in the error of the value; None if all count alike

    @property
    def used(self) -> int:
        return len(self.local) - int(np.count_nonzero(np.isnan(self.local)))

    def shares(self) -> Floats:
        if self.errors is not None:
            return self.errors
        with np.errstate(invalid="ignore"):  # an infinite value has no standard error
            return np.where(np.isnan(self.local), 0, self.local - self.value) / self.used


class Pooling(NamedTuple):
    strands: list[Strand]  # none, if the rows were taken all at once
    n: int
    lag: int  # of a series, as in `Memory`

    def mean(self, values: list[Floats]) -> Mean:
        if not self.strands:
            return Mean(mean_of(values[0]), values[0], None)
        return Mean(*pool(self.strands, values, self.n))

    def log_ratios(self) -> list[Floats]:
        """For each subsample, the log importance ratios of the true weights to the capped ones."""
        ratios = []
        for strand in self.strands:
            weights = strand.weights
            capped = weights.clip(max=strand.least * len(strand.accepted))
            logs = np.log(weights / capped * (capped.sum() / weights.sum()))
            ratios += [logs[accepted] for accepted in strand.accepted]
        return ratios

    def standard_error(self, mean: Mean) -> float:
        """For a series, by batch means: stretches of a chain are about independent."""
        shares, used, lag = mean.shares(), mean.used, self.lag
        if used < 2 or not np.isfinite(shares).all():
            return math.nan
        variance = np.square(shares).sum() * used / (used - 1)
        for batches in _BATCHES if lag else ():
            times, stretches = np.arange(self.n), max(batches // lag, 1)
            sums = np.bincount(times * stretches // self.n * lag + times % lag, shares)
            variance = max(variance, np.square(sums).sum() * len(sums) / (len(sums) - 1))
        return math.sqrt(variance)
