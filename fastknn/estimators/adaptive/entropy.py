"""The default entropy estimator: describe the sample in a few ways, and keep the lowest.

Spacings estimate the entropy of one column well. Neighbours estimate the dependence among columns
well only when it is weak, and otherwise too low. So each description removes one kind of
dependence by a map whose change of volume is known, and gives an upper bound on the entropy;
`neighbors` then subtracts what dependence is left. `choice` holds the contest.
"""

import math
from typing import NamedTuple

import numpy as np

from fastknn.estimators.adaptive.choice import describe
from fastknn.estimators.adaptive.degenerate import refuse_dependent
from fastknn.estimators.adaptive.maps.angles import unroll
from fastknn.estimators.adaptive.sample import Sample
from fastknn.jit.compiling import Floats
from fastknn.numerics.algebra import total


class AutoEntropy(NamedTuple):
    local: Floats  # in nats, in the order of the rows
    name: str  # of the description that won
    variance: float  # of the mean, beyond what the spread of `local` shows; it may be negative


def auto_entropy(
    x: Floats, k: int, low: Floats, high: Floats, period: Floats, *, detect_ties: bool
) -> AutoEntropy:
    """Estimate the entropy of a finite, tie-free sample of shape (n, d), with n at least 2.

    `low`, `high` and any `period` have one value per column, infinite where it is open. Periodic
    columns lie in [0, period). Raises `DependentColumns` if some columns determine each other.
    With `detect_ties`, a sample whose ties matter gets no local values.
    """
    columns, bounds = x.T.copy(), np.array((low, high)).T.copy()
    if len(period):
        unroll(columns, bounds, period)
    sample = Sample.of(columns, bounds)
    # Windows widen with n, so a large sample may keep its fine rounding, as of float32.
    harmless = len(x) * min(0.1, len(x) / 1e7)
    if detect_ties and sample.ties > harmless or not math.isfinite(total(sample.independent)):
        return AutoEntropy(np.empty(0), "", 0.0)
    refuse_dependent(sample)
    best = describe(sample, k)
    return AutoEntropy(best.local, best.name, best.variance)
