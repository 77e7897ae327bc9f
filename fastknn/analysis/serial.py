"""Whether the rows of a variable are a series, each depending on those before it."""

import math
from collections.abc import Sequence

import numpy as np

from fastknn.estimators.information.axes import Axis
from fastknn.estimators.information.regression import stratum_means
from fastknn.jit.compiling import Floats, Integers

# In standard errors. A false alarm costs little, as shifts are valid for independent rows too.
_PLAIN_ALARM, _OTHER_ALARM = 2.3, 4.0


def is_series(axes: Sequence[Axis], strata: Integers) -> bool:
    """Look at ranks and their squares, which also shows changing volatility and chaotic maps."""
    n, more = len(strata), 2 * math.log(max(len(axes), 1))
    for axis in axes:
        rank = np.empty(n)
        rank[axis.order] = np.linspace(-1, 1, n)
        features = np.array([f - stratum_means(f, strata) for f in (rank, rank**2)])
        squares = _lagged_correlations(features, max(1, n // 4)) ** 2 * n
        if squares[0, 0, 0] > _PLAIN_ALARM**2 + more or squares.max() > _OTHER_ALARM**2 + more:
            return True
    return False


def is_sorted(values: Floats) -> bool:
    """Whether an (n, d) table is sorted by one of its columns, which is no sign of a series."""
    steps = np.diff(values, axis=0)
    return bool(((steps > 0).any(axis=0) != (steps < 0).any(axis=0)).any())


def _lagged_correlations(features: Floats, lags: int) -> Floats:
    """Between every two features, at lags from 1 on."""
    lengths = np.sqrt(np.square(features).sum(axis=1, keepdims=True))
    size = 1 << (features.shape[1] + lags).bit_length()
    spectra = np.fft.rfft(features / lengths.clip(1e-300), size)
    return np.fft.irfft(spectra[:, None] * spectra.conj(), size)[..., 1 : lags + 1]
