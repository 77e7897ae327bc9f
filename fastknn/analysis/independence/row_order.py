"""Orders of rows that look like a series and are none: sorted, repeating, or in groups."""

import math

import numpy as np

from fastknn.analysis.autocorrelation import is_series
from fastknn.estimators.adaptive.information.residuals import stratum_means
from fastknn.jit.compiling import Floats, Integers

_CRITICAL_Z = 4.0  # standard errors
_LEAST_CYCLES = 3
_LEAST_GROUPS = 10
_LARGEST_GROUP = 1000
_JUMP = 5.0  # in median steps: one normal step in 1300 is larger


def sorted_columns(values: Floats) -> Integers:
    """The monotone columns of an (n, d) table."""
    steps = np.diff(values, axis=0)
    return np.flatnonzero((steps > 0).any(axis=0) != (steps < 0).any(axis=0))


def has_serial_residuals(column: Floats, key: Floats) -> bool:
    """Whether a column is more than a curve of the sorted `key` with independent noise.

    Interpolate each row from those 1, 2 and 4 away. With noise the errors are all alike, with a
    curve their squares grow as the fourth power of the distance, and with memory more slowly.
    """
    levels = np.r_[0, np.cumsum(key[1:] != key[:-1])]
    if 4 * levels[-1] < len(key):
        return is_series((column - stratum_means(column, levels))[None])
    if len(key) < 20:
        return False
    at, errors = np.arange(4, len(key) - 4), []
    column = column / max(np.abs(column).max(), 1e-300)
    for h in (1, 2, 4):
        span = key[at + h] - key[at - h]
        w = np.divide(key[at + h] - key[at], span, out=np.full(len(at), 0.5), where=span != 0)
        miss = column[at] - w * column[at - h] - (1 - w) * column[at + h]
        errors.append(np.abs(miss) / np.sqrt(1 + w**2 + (1 - w) ** 2))
    first, second, fourth = (float(np.square(error).mean()) for error in errors)
    is_rough = first > 1e-24 and fourth - second < 5 * (second - first)
    growth = errors[1] - errors[0]
    return is_rough and bool(growth.mean() * math.sqrt(len(at)) > _CRITICAL_Z * growth.std())


def cycle_length(values: Floats) -> int:
    """After how many rows an (n, d) table repeats itself, or 0."""
    n, tolerance = len(values), 1e-9 * np.ptp(values, axis=0)
    lengths = np.arange(2, n // _LEAST_CYCLES + 1)
    while len(lengths):
        differs = (np.abs(values[lengths[0] :] - values[: -lengths[0]]) > tolerance).any(axis=1)
        if not differs.any():
            return int(lengths[0])
        row, lengths = differs.argmax(), lengths[1:]  # that row rules out most other lengths too
        lengths = lengths[
            (row + lengths >= n)
            | (np.abs(values[(row + lengths) % n] - values[row]) <= tolerance).all(axis=1)
        ]
    return 0


def one_row_per_group(x: Floats, y: Floats) -> Integers | None:
    """If two (n, d) tables jump at the same rows and share nothing in between: the middle rows."""
    n = len(x)
    steps = [_step_sizes(side) for side in (x, y)]
    ranks = [_standard_ranks(step) for step in steps]
    sizes = range(2, min(n // _LEAST_GROUPS, _LARGEST_GROUP) + 1)
    scores = [min(r[g - 1 :: g].sum() for r in ranks) / math.sqrt((n - 1) // g) for g in sizes]
    is_border = np.maximum(*steps) > _JUMP
    if scores and max(scores) > _CRITICAL_Z - 1:  # on both sides, so chance is no explanation
        size = sizes[int(np.argmax(scores))]
        regular = np.arange(1, n) % size == 0
        if not _coincide(*(step[~regular] > _JUMP for step in steps)):
            is_border = regular
    elif not _coincide(*(step > _JUMP for step in steps)):
        return None
    edges = np.r_[0, 1 + np.flatnonzero(is_border), n]
    if len(edges) <= _LEAST_GROUPS or _move_together(x, y, ~is_border):
        return None
    return (edges[:-1] + edges[1:]) // 2


def _step_sizes(values: Floats) -> Floats:
    """The largest step of any column from row to row, in units of that column's median step."""
    steps = np.abs(np.diff(values, axis=0))
    usual = np.maximum(np.median(steps, axis=0), 1e-9 * steps.max(axis=0)).clip(1e-300)
    return (steps / usual).max(axis=1)


def _standard_ranks(values: Floats) -> Floats:
    ordered = np.sort(values)
    ranks = ordered.searchsorted(values) + ordered.searchsorted(values, "right") - len(values)
    return ranks / max(ranks.std(), 1e-300)


def _coincide(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether many events of two kinds fall together, and far more than by chance."""
    both, chance = (one & other).sum(), one.sum() * other.mean()
    return bool(
        both > max(chance + _CRITICAL_Z * math.sqrt(chance + 1), min(one.sum(), other.sum()) / 3)
    )


def _move_together(x: Floats, y: Floats, inside: np.ndarray) -> bool:
    """Whether the steps within groups, or their sizes, are correlated."""
    features = []
    for side in x, y:
        steps = np.diff(side, axis=0)[inside].T
        features.append(np.array([_standard_ranks(step) for step in (*steps, *np.abs(steps))]))
    return bool(
        np.abs(features[0] @ features[1].T).max() > _CRITICAL_Z * math.sqrt(1.5 * inside.sum())
    )
