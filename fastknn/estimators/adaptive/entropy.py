"""The default entropy estimator: map the sample so that its columns are nearly independent.

Spacings estimate the entropy of one column well. Neighbours estimate the dependence among columns
well only when it is weak, and otherwise too low. So each `Map` removes one kind of dependence with
a known Jacobian, `neighbors` subtracts what is left, and `choice` keeps the lowest cost. Where all
that leaves dependence unresolved, `learned` fits a network.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastknn.estimators.adaptive.choice import choose
from fastknn.estimators.adaptive.degenerate import refuse_dependent
from fastknn.estimators.adaptive.fast import harmless_ties
from fastknn.estimators.adaptive.fit import Fit, Surprisal
from fastknn.estimators.adaptive.maps.angles import Unrolling, unrollings
from fastknn.estimators.adaptive.maps.parts import groups
from fastknn.estimators.adaptive.sample import Sample
from fastknn.jit.compiling import Floats
from fastknn.numerics.algebra import total

_WIDEST = 512  # columns of a short sample that are examined together, in memory that grows as d²


class AutoEntropy(NamedTuple):
    local: Floats  # in nats, in the order of the rows
    name: str  # of the fit that won
    variance: float  # of the mean, beyond what the spread of `local` shows; it may be negative
    bias: float = 0.0  # a rough size of the systematic error; when large, the estimate is too high


class AutoDensity(NamedTuple):
    entropy: AutoEntropy
    # The −log density at any rows of shape (m, d), read as the sample was. On new rows from the
    # same law, its mean estimates the entropy too.
    surprisal: Callable[[Floats], Surprisal]


def auto_entropy(
    x: Floats, k: int, low: Floats, high: Floats, period: Floats, *, detect_ties: bool
) -> AutoEntropy:
    """The entropy part of `auto_density`; without local values, if that finds ties."""
    density = auto_density(x, k, low, high, period, detect_ties=detect_ties)
    return density.entropy if density else AutoEntropy(np.empty(0), "", 0.0)


def auto_density(
    x: Floats, k: int, low: Floats, high: Floats, period: Floats, *, detect_ties: bool
) -> AutoDensity | None:
    """Fit a finite, tie-free sample of shape (n, d), with n at least 2.

    `low`, `high` and any `period` have one value per column, infinite where it is open. Periodic
    columns lie in [0, period). Raises `DependentColumns` if some columns determine each other.
    With `detect_ties`, a sample whose ties matter gives None.
    """
    columns, bounds, fits = x.T.copy(), np.array((low, high)).T.copy(), []
    for unrolling in unrollings(columns, period) if len(period) else [Unrolling(period, {}, {})]:
        sample = Sample.of(unrolling.apply(columns), unrolling.bounds(bounds))
        harmless = harmless_ties(len(x))
        if detect_ties and sample.ties > harmless or not math.isfinite(total(sample.independent)):
            return None
        fits.append((_fit(sample, k), unrolling, sample))
    fit, unrolling, sample = min(fits, key=lambda entry: entry[0].cautious_cost)
    fit = fit.refined()
    return AutoDensity(
        AutoEntropy(fit.local, fit.name, fit.variance, fit.bias),
        lambda rows: fit.at(sample.scaling.clip(unrolling.apply(rows.T.copy()))),
    )


def _fit(sample: Sample, k: int) -> Fit:
    if sample.d <= max(sample.n, _WIDEST):
        refuse_dependent(sample)
        return choose(sample, k)
    blocks = [block.tolist() for block in np.array_split(range(sample.d), -(-sample.d // _WIDEST))]

    def fit_block(block: Sample) -> Fit:
        fit = choose(block, k)
        vars(block).pop("screen", None)  # the fit keeps its block, but need not keep these pairs
        return fit

    return groups(sample, blocks, fit_block)
