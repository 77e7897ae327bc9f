"""The default divergence: the density fitted to y, read at the rows of x, against x's own.

On a hard law each fit's bias exceeds a small divergence. Fits to equally many rows have about the
same bias, so those are compared; and a test on held-out rows shrinks a chance difference to 0.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import ndtri

from fastknn.estimators.adaptive.entropy import AutoDensity, AutoEntropy
from fastknn.jit.compiling import Floats, Integers

FitDensity = Callable[[Floats], AutoDensity]

_EASY = 0.05  # nats of error in both fits together
_CLEAR = 5  # times that error: a divergence that needs no second look
_CHANCE, _CERTAIN = 3.0, 6.0  # standard errors
_FEWEST_ROWS = 40  # that can be halved


def auto_divergence(
    fit: FitDensity, rows: Floats, x: Integers, y: Integers, seed: int
) -> AutoEntropy:
    """`x` and `y` number the distinct `rows` of each sample. One in both is a single draw."""
    own, other = fit(rows[x]), fit(rows[y])
    local = surprisals(other, rows, y, x) - own.entropy.local
    name, bias = other.entropy.name, own.entropy.bias + other.entropy.bias
    variance = max(own.entropy.variance, 0) + max(other.entropy.variance, 0)
    size = min(len(x), len(y))
    error = bias + 3 * rows.shape[1] / size  # even a column's own fit has a few parameters
    if error < _EASY or local.mean() > _CLEAR * error or size < _FEWEST_ROWS:
        return AutoEntropy(local, name, variance, bias)

    rng = np.random.default_rng(seed)
    some_x, some_y = rng.permutation(x), rng.permutation(y)
    if len(x) > 1.5 * size:
        own = fit(rows[some_x[:size]])
        local = surprisals(other, rows, y, x) - surprisals(own, rows, some_x[:size], x)
    elif len(y) > 1.5 * size:
        local = surprisals(fit(rows[some_y[:size]]), rows, some_y[:size], x) - own.entropy.local
    least, score = _held_out_separation(fit, rows, some_x, some_y, size // 2)
    trust = min(max((score - _CHANCE) / (_CERTAIN - _CHANCE), 0), 1)
    value = least + trust * max(local.mean() - least, 0)
    bias = min(bias / 2, abs(value) + _EASY)
    return AutoEntropy(local + (value - local.mean()), name, variance, bias)


def surprisals(density: AutoDensity, rows: Floats, fitted: Integers, asked: Integers) -> Floats:
    """−log density at the `asked` rows. One that was `fitted` must not be its own neighbour."""
    values = np.full(len(rows), np.nan)
    values[fitted] = density.entropy.local
    if len(new := asked[np.isnan(values[asked])]):
        found = density.surprisal(rows[new]).values
        # Winsorise, since far from its own rows a fitted density may be much too low.
        middle, high = np.quantile(found, [0.5, 1 - max(0.005, 1 / len(found))])
        values[new] = np.minimum(found, high + 2 * (high - middle) + 10)
    return values[asked]


def _held_out_separation(
    fit: FitDensity, rows: Floats, x: Integers, y: Integers, half: int
) -> tuple[float, float]:
    """Fit `half` rows of each sample, and rank the others by the ratio of the two densities.

    Gives the divergence of two normal laws that would separate as well, and Mann and Whitney's z.
    """
    fitted = np.r_[x[:half], y[:half]]
    rest_x, rest_y = np.setdiff1d(x, fitted), np.setdiff1d(y, fitted)
    if not len(rest_x) or not len(rest_y):
        return 0.0, 0.0
    held_out = rows[np.r_[rest_x, rest_y]]
    own, other = (fit(rows[some[:half]]).surprisal(held_out).values for some in (x, y))
    of_x, of_y = np.split(other - own, [len(rest_x)])
    n, m, ordered = len(of_x), len(of_y), np.sort(of_y)
    wins = (ordered.searchsorted(of_x) + ordered.searchsorted(of_x, "right")).sum() / 2
    area = (wins + 0.5) / (n * m + 1)  # under the ROC curve
    deviate = float(ndtri(area))
    return deviate * abs(deviate), (area - 0.5) * math.sqrt(12 * n * m / (n + m + 1))
