"""Tell numbers that only name their levels from measurements that were rounded."""

import math
from collections.abc import Iterable

import numpy as np

from fastknn.estimators.classical.strata import Levels
from fastknn.jit.compiling import Floats, Integers
from fastknn.numerics.columns import Columns

_BEYOND_CHANCE = 4  # standard deviations
_LEAST_EFFECT = 0.1  # of the variance within levels: less is worth under 0.05 nats


def acts_as_codes(levels: Levels, axis: Columns, others: Iterable[Columns]) -> bool:
    """Whether the place or spread of another column jumps from each level to the next."""
    if levels.size < 4:
        return False
    n, in_order = len(axis.order), levels.codes[axis.order]
    place_of_level = np.bincount(in_order, np.arange(n)) / np.bincount(in_order)
    places = place_of_level.argsort().argsort()[levels.codes]
    for other in others:
        ranks = other.centred_ranks()
        if _jumps(places, ranks) or _jumps(places, np.abs(ranks)):
            return True
    return False


def _jumps(places: Integers, values: Floats) -> bool:
    """Compare second differences of the levels' means, which a trend leaves alone, with noise."""
    counts = np.bincount(places)
    means, freedom = np.bincount(places, values) / counts, len(values) - len(counts)
    within = np.square(values - means[places]).sum() / freedom
    noise = np.convolve(1 / counts, [1, 4, 1], "valid")
    observed = np.mean(np.diff(means, 2) ** 2 / noise)
    # Second differences overlap, which about doubles the variance of their mean square.
    chance = math.exp(_BEYOND_CHANCE * math.sqrt(4 / len(noise) + 2 / freedom))
    return bool(observed > within * max(chance, 1 + _LEAST_EFFECT * np.mean(6 / noise)))
