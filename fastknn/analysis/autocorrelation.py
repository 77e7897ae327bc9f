"""Autocorrelation for tests: even too little to bias an estimate can spoil a p-value."""

import math

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from fastknn.jit.compiling import Floats
from fastknn.rows.series import serial_lag

_CRITICAL_Z = 2.3  # low, since a false positive costs little power and no validity


def is_series(features: Floats) -> bool:
    """Whether one of (d, n) features depends on the row before, or clearly on an earlier one."""
    d, n = features.shape
    unit = _unit_length(features)
    strongest = np.abs((unit[:, 1:] * unit[:, :-1]).sum(axis=1)).max(initial=0)
    if strongest**2 * n > _CRITICAL_Z**2 + 2 * math.log(max(d, 1)):
        return True
    return d > 0 and serial_lag(np.ascontiguousarray(unit.T)) > 0


def redundancy(one: Floats, other: Floats) -> float:
    """The largest variance inflation of a correlation between two sets of (d, n) features.

    That is Bartlett's formula: the sum, over all lags, of the product of their autocorrelations.
    """
    first, second = _autocorrelations(one), _autocorrelations(other)
    return 1 + 2 * float(np.einsum("il,jl->ij", first, second).max(initial=0))


def _autocorrelations(features: Floats) -> Floats:
    """From lag 1 to an eighth of the rows."""
    n = features.shape[1]
    size = next_fast_len(n + n // 8, True)
    power = np.abs(rfft(_unit_length(features), size)) ** 2
    return np.asarray(irfft(power, size)[:, 1 : 1 + n // 8])


def _unit_length(features: Floats) -> Floats:
    centred = features - features.mean(axis=1, keepdims=True)
    return centred / np.sqrt(np.square(centred).sum(axis=1, keepdims=True)).clip(1e-300)
