"""Repeated entropy estimates on samples whose entropy is known."""

from typing import NamedTuple

import numpy as np

from fastknn import entropy

from .families import FAMILIES
from .held_out import HELD_OUT

# The correction is used with k=1, as in its paper, which is also where it does best.
METHODS = {"kl": {"method": "kl"}, "clipped": {"method": "clipped", "k": 1}, "auto": {}}


class Trials(NamedTuple):
    errors: np.ndarray
    stderrs: np.ndarray

    @property
    def bias(self):
        return float(self.errors.mean())

    @property
    def rmse(self):
        return float(np.sqrt(np.mean(self.errors**2)))

    @property
    def coverage(self):
        """The share of 95% intervals that hold the estimator's own mean."""
        return float(np.mean(np.abs(self.errors - self.bias) < 1.96 * self.stderrs))

    @property
    def stderr_over_spread(self):
        return float(self.stderrs.mean() / self.errors.std(ddof=1))


def run_trials(method, family, n, d, samples):
    """Every method sees the same samples."""
    rng = np.random.default_rng([n, d, *family.encode()])
    results = []
    for _ in range(samples):
        x, truth = (FAMILIES | HELD_OUT)[family](rng, n, d)
        estimate = entropy(x, full_output=True, **METHODS[method])
        results.append((estimate.value - truth, estimate.stderr))
    return Trials(*np.transpose(results))
