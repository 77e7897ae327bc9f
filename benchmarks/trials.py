"""Repeated entropy estimates on samples whose entropy is known."""

import warnings
from functools import partial
from typing import NamedTuple

import numpy as np

from fastknn import entropy

from .families import FAMILIES
from .held_out import HELD_OUT
from .random_laws import RANDOM

# The correction is used with k=1, as in its paper, which is also where it does best.
METHODS = {
    "kl": partial(entropy, method="kl", full_output=True),
    "clipped": partial(entropy, method="clipped", k=1, full_output=True),
    "fast": partial(entropy, method="fast", full_output=True),
    "auto": partial(entropy, full_output=True),
}


class Trials(NamedTuple):
    errors: np.ndarray
    stderrs: np.ndarray
    stated_biases: np.ndarray

    @property
    def bias(self):
        return float(self.errors.mean())

    @property
    def rmse(self):
        return float(np.sqrt(np.mean(self.errors**2)))

    @property
    def mean_absolute_error(self):
        return float(np.abs(self.errors).mean())

    @property
    def truth_coverage(self):
        """The share of estimates that lie within `bias` + 2 `stderr` of the truth."""
        return float(np.mean(np.abs(self.errors) < self.stated_biases + 2 * self.stderrs))

    @property
    def coverage(self):
        """The share of 95% intervals that hold the estimator's own mean."""
        return float(np.mean(np.abs(self.errors - self.bias) < 1.96 * self.stderrs))

    @property
    def stderr_over_spread(self):
        return float(self.stderrs.mean() / self.errors.std(ddof=1))


def run_trials(method, family, n, d, samples):
    """Every method sees the same samples. It is a name in METHODS, or any function of the rows."""
    rng = np.random.default_rng([n, d, *family.encode()])
    results = []
    for _ in range(samples):
        x, truth = (FAMILIES | HELD_OUT | RANDOM)[family](rng, n, d)
        with warnings.catch_warnings(action="ignore"):  # of a large bias, which is recorded
            estimate = METHODS.get(method, method)(x)
        stated = (getattr(estimate, field, np.nan) for field in ("stderr", "bias"))
        results.append((float(estimate) - truth, *stated))
    return Trials(*np.transpose(results))


def compare(n, d, samples=10, families=FAMILIES, **estimators):
    """Print, as Markdown, the RMSE of our methods and of `estimators`, and return it by name."""
    errors = {
        name: [run_trials(method, family, n, d, samples).rmse for family in families]
        for name, method in (METHODS | estimators).items()
    }
    table = np.transpose(list(errors.values()))
    print(f"| RMSE at n={n}, d={d} |", " | ".join(errors), "|\n|---" + "|--:" * len(errors) + "|")
    for label, row in [*zip(families, table, strict=True), ("mean", table.mean(axis=0))]:
        print(f"| {label} |", " | ".join(f"{error:.3f}" for error in row), "|")
    return errors
