"""Products of long, thin arrays.

BLAS would do these on threads of its own, which spin against Numba's and change the last bits.
"""

import numpy as np

from fastknn.jit.compiling import Floats, kernel

_BLOCK = 512  # rows at a time, to stay in cache


def moments(a: Floats, b: Floats) -> Floats:
    """``a @ b.T / n`` for arrays of n columns."""
    out = np.zeros((len(a), len(b)))
    _add_moments(a, b, a is b, out)
    return out


def combine(matrix: Floats, columns: Floats) -> Floats:
    """``matrix @ columns``."""
    out = np.zeros((len(matrix), columns.shape[1]))
    _add_combinations(np.ascontiguousarray(matrix), columns, out)
    return out


def squared_lengths(columns: Floats) -> Floats:
    return np.asarray(np.einsum("ji,ji->i", columns, columns))


def log_determinant(matrix: Floats) -> float:
    return float(np.linalg.slogdet(matrix).logabsdet)


def inverse_root(covariance: Floats) -> tuple[Floats, float]:
    """The symmetric matrix that whitens, and the ratio of the extreme variances."""
    variances, axes = np.linalg.eigh(covariance)
    variances = np.maximum(variances, 1e-14 * variances[-1] + 1e-100)
    return (axes / np.sqrt(variances)) @ axes.T, variances[-1] / variances[0]


def _add_moments(a: Floats, b: Floats, symmetric: bool, out: Floats) -> None:
    n = a.shape[1]
    for start in range(0, n, _BLOCK):
        for i in range(len(a)):
            left = a[i, start : start + _BLOCK]
            for j in range(i + 1 if symmetric else len(b)):
                right = b[j, start : start + _BLOCK]
                total = 0.0
                for row in range(len(left)):
                    total += left[row] * right[row]
                out[i, j] += total / n
                if symmetric:
                    out[j, i] = out[i, j]


# The sum is vectorised, in an order that is fixed at compile time.
_add_moments = kernel(_add_moments, fastmath={"reassoc", "contract"})


@kernel
def _add_combinations(matrix: Floats, columns: Floats, out: Floats) -> None:
    for start in range(0, columns.shape[1], _BLOCK):
        for i in range(len(matrix)):
            target = out[i, start : start + _BLOCK]
            for j in range(len(columns)):
                source, factor = columns[j, start : start + _BLOCK], matrix[i, j]
                if factor != 0:
                    for row in range(len(target)):
                        target[row] += factor * source[row]
