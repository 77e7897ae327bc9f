"""Linear algebra on a few long columns, each held as a row of its array, for kernels to call.

BLAS would use threads of its own, which spin against Numba's and change the last bits. And on
matrices this small, a call to LAPACK costs more than its arithmetic.
"""

import numpy as np

from fastknn.jit.compiling import Floats, kernel, summing
from fastknn.jit.memory import load, load_rows, store
from fastknn.jit.scalars import bits_to_float, unsigned
from fastknn.jit.vectors import LANES, full_tile, full_vector

_BLOCK = 1024  # values of each column at a time, to stay in cache
_MOST_ITERATIONS = 60  # enough for variances that differ by 1e14


@summing
def total(values: Floats) -> float:
    result = 0.0
    for i in range(len(values)):
        result += values[i]
    return result


@summing
def dot(a: Floats, b: Floats) -> float:
    result = 0.0
    for i in range(len(a)):
        result += a[i] * b[i]
    return result


@kernel
def add_multiple(target: Floats, factor: float, values: Floats) -> None:
    for i in range(len(target)):
        target[i] += factor * values[i]


@kernel
def shift(values: Floats, offset: float) -> None:
    for i in range(len(values)):
        values[i] += offset


@kernel
def order_statistic(sizes: Floats, rank: int) -> float:
    """``np.sort(sizes)[rank]`` of values that are not negative, found one bit at a time."""
    found = 0
    for bit in range(62, -1, -1):
        trial, below = bits_to_float(found | 1 << bit), 0
        for i in range(len(sizes)):
            below += not sizes[i] >= trial
        found |= (below <= rank) << bit
    return bits_to_float(found)


@kernel
def identity(d: int) -> Floats:
    matrix = np.zeros((d, d))
    for i in range(d):
        matrix[i, i] = 1.0
    return matrix


@kernel
def squared_lengths(columns: Floats) -> Floats:
    lengths = np.zeros(columns.shape[1])
    for j in range(len(columns)):
        for i in range(len(lengths)):
            lengths[i] += columns[j, i] * columns[j, i]
    return lengths


@kernel
def scaled(columns: Floats, origin: Floats, factors: Floats) -> Floats:
    """``(columns - origin[:, None]) * factors``, with a factor for each row of the sample."""
    out = np.empty(columns.shape)
    for j in range(len(columns)):
        centre = origin[j]
        for i in range(len(factors)):
            out[j, i] = (columns[j, i] - centre) * factors[i]
    return out


@kernel
def product(matrix: Floats, columns: Floats) -> Floats:
    """``matrix @ columns``, where the matrix may be too narrow to reach the last columns."""
    return affine(matrix, np.zeros(len(matrix)), columns)


@kernel
def affine(matrix: Floats, offset: Floats, columns: Floats) -> Floats:
    """``matrix @ columns - offset[:, None]``."""
    (height, width), n = matrix.shape, columns.shape[1]
    out, at = np.empty((height, n)), 0
    while at + LANES * LANES <= n:
        for i in range(height):
            tile = full_tile(-offset[i])
            for j in range(width):
                tile = tile + matrix[i, j] * load_rows(columns, j * n + at)
            store(out, i * n + at, tile)
        at += LANES * LANES
    while at < n and n >= LANES:
        at = min(at, n - LANES)  # the last vector overlaps the one before it
        for i in range(height):
            vector = full_vector(-offset[i])
            for j in range(width):
                vector = vector + matrix[i, j] * load(columns, j * n + at)
            store(out, i * n + at, vector)
        at += LANES
    for row in range(at, n):
        for i in range(height):
            value = -offset[i]
            for j in range(width):
                value += matrix[i, j] * columns[j, row]
            out[i, row] = value
    return out


@summing
def moments(a: Floats, b: Floats, symmetric: bool) -> Floats:
    """``a @ b.T / n``. If the result is known to be `symmetric`, half of it is copied."""
    n, last_a, last_b = a.shape[1], len(a) - 1, len(b) - 1
    sums = np.zeros((len(a) + 1, len(b) + 2))
    for start in range(0, n, _BLOCK):
        # Six products for five loads, where one at a time would take twelve.
        for i in range(0, len(a), 2):
            for j in range(0, min(i + 2, len(b)) if symmetric else len(b), 3):
                p, q, r = min(i + 1, last_a), min(j + 1, last_b), min(j + 2, last_b)
                ij = iq = ir = pj = pq = pr = 0.0
                for row in range(unsigned(start), unsigned(min(start + _BLOCK, n))):
                    ij, pj = ij + a[i, row] * b[j, row], pj + a[p, row] * b[j, row]
                    iq, pq = iq + a[i, row] * b[q, row], pq + a[p, row] * b[q, row]
                    ir, pr = ir + a[i, row] * b[r, row], pr + a[p, row] * b[r, row]
                for place, value in enumerate((ij, iq, ir, pj, pq, pr)):
                    sums[i + place // 3, j + place % 3] += value
    means = np.empty((len(a), len(b)))
    for i in range(len(a)):
        for j in range(len(b)):
            means[i, j] = (sums[j, i] if symmetric and j > i else sums[i, j]) / n
    return means


@kernel
def eliminate(covariance: Floats) -> tuple[Floats, Floats]:
    """Take from each variable its least-squares fit on those before it.

    Gives the triangular matrix that does so, and the variances that are left.
    """
    d = len(covariance)
    left, rows, variances = np.zeros((d, d)), identity(d), np.empty(d)
    for i in range(d):
        variances[i] = max(covariance[i, i] + left[i, i], 1e-12 * covariance[i, i], 1e-300)
        for j in range(unsigned(i + 1), unsigned(d)):
            left[i, j] += covariance[i, j]
        for j in range(i + 1, d):
            slope = left[i, j] / variances[i]
            for column in range(unsigned(j), unsigned(d)):
                left[j, column] -= slope * left[i, column]
            for column in range(i + 1):
                rows[j, column] -= slope * rows[i, column]
    return rows, variances


@kernel
def inverse_root(covariance: Floats) -> Floats:
    """The symmetric matrix that whitens, by the coupled iteration of Newton and Schulz."""
    d, size = len(covariance), 1e-100
    for i in range(d):
        row = 0.0
        for j in range(d):
            row += abs(covariance[i, j])
        size = max(size, row)
    root, inverse = np.empty((d, d)), np.zeros((d, d))
    for i in range(d):
        inverse[i, i] = 1 / np.sqrt(size)
        for j in range(d):
            root[i, j] = (covariance[i, j] + (i == j) * 1e-14 * size) * inverse[i, i]
    for _ in range(_MOST_ITERATIONS):
        step, error = product(inverse, root), 0.0
        for i in range(d):
            error = max(error, abs(step[i, i] - 1))
            for j in range(d):
                step[i, j] = 1.5 * (i == j) - 0.5 * step[i, j]
        root, inverse = product(root, step), product(step, inverse)
        if error < 1e-6:
            break
    return inverse


@kernel
def log_determinant(matrix: Floats) -> float:
    """Of its size, by Gram and Schmidt's method."""
    rows, result = matrix.copy(), 0.0
    for i in range(len(rows)):
        square = dot(rows[i], rows[i])
        for j in range(i + 1, len(rows)):
            add_multiple(rows[j], -dot(rows[i], rows[j]) / square, rows[i])
        result += np.log(square) / 2
    return result
