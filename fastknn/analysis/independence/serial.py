"""Whether the rows of a variable are a series, each depending on those before it."""

import math
from collections.abc import Sequence

import numpy as np

from fastknn.estimators.adaptive.information.regression import stratum_means
from fastknn.jit.compiling import Floats, Integers
from fastknn.numerics.columns import Columns

# In standard errors. A false alarm costs little, as shifts are valid for independent rows too.
_PLAIN_ALARM, _OTHER_ALARM = 2.3, 4.0


def is_series(axes: Sequence[Columns], strata: Integers) -> bool:
    """Look at ranks and their squares, which also shows changing volatility and chaotic maps."""
    n, more = len(strata), 2 * math.log(max(len(axes), 1))
    for axis in axes:
        rank = axis.centred_ranks()
        features = np.array([f - stratum_means(f, strata) for f in (rank, rank**2)])
        squares = _lagged_correlations(features, max(1, n // 4)) ** 2 * n
        if squares[0, 0, 0] > _PLAIN_ALARM**2 + more or squares.max() > _OTHER_ALARM**2 + more:
            return True
    return False


def is_series_of_values(values: Floats, strata: Integers) -> bool:
    """Whether rows follow the row before them, beyond doubt, once each stratum is centred."""
    inside = strata[1:] == strata[:-1]
    centred = np.sign(values) - stratum_means(np.sign(values), strata)
    products = (centred[1:] * centred[:-1])[inside]
    return bool(products.sum() > _OTHER_ALARM * math.sqrt(products @ products))


def _lagged_correlations(features: Floats, lags: int) -> Floats:
    """Between every two features, at lags from 1 on."""
    lengths = np.sqrt(np.square(features).sum(axis=1, keepdims=True))
    size = 1 << (features.shape[1] + lags).bit_length()
    spectra = np.fft.rfft(features / lengths.clip(1e-300), size)
    return np.fft.irfft(spectra[:, None] * spectra.conj(), size)[..., 1 : lags + 1]
