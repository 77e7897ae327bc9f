"""Turn weighted rows into plain subsamples, by rejection sampling.

A row that is accepted with probability weight / cap is a draw from the weighted law, so that any
estimator applies as it stands. The cap leaves the few heaviest rows underdrawn. They still count in
full in the mean of local values, which leaves an error of second order.
"""

import numpy as np

from fastknn.jit.compiling import Floats, kernel, portable
from fastknn.jit.scalars import scramble
from fastknn.rows.copies import Flags
from fastknn.rows.rounding import random_stream

_BINS_PER_OCTAVE, _BINS = 8, 512
_TOLERANCE = 0.005  # nats; and beyond that, a third of a standard error
_MOST_DRAWS = 8  # more would hardly lower the variance


@kernel
def weight_histogram(weights: Floats, heaviest: float) -> Floats:
    """For bins that fall from `heaviest` by equal factors: the sums of 1, w and w log w."""
    sums = np.zeros((_BINS, 3))
    for weight in weights:
        logarithm = np.log(max(weight / heaviest, 1e-300))
        at = min(int(-logarithm / np.log(2) * _BINS_PER_OCTAVE), _BINS - 1)
        sums[at, 0] += 1
        sums[at, 1] += weight / heaviest
        sums[at, 2] += weight / heaviest * logarithm
    return sums


@kernel
def plan_draws(histogram: Floats, lightest: float, heaviest: float, most: int) -> tuple[float, int]:
    """The lowest harmless cap, and how many subsamples it takes to reach every row, up to `most`.

    The error is at most the divergence of the capped weights from the true ones.
    """
    total, cap = histogram[:, 1].sum(), 1.0
    rows = above = logs = 0.0
    for at in range(_BINS - 1):
        rows += histogram[at, 0]
        above += histogram[at, 1]
        logs += histogram[at, 2]
        lower = max(2 ** (-(at + 1) / _BINS_PER_OCTAVE), lightest / heaviest)
        capped = rows * lower + total - above
        divergence = (logs - above * np.log(lower)) / total + np.log(capped / total)
        if divergence > _TOLERANCE + 0.25 / np.sqrt(capped / lower) or lower == cap:
            break
        cap = lower
    # Once the subsamples together outnumber the rows, further ones mostly repeat them.
    needed = np.ceil(
        min(cap * heaviest / lightest, 1.5 * cap * histogram[:, 0].sum() / total) - 1e-9
    )
    return cap * heaviest, int(max(min(needed, most, _MOST_DRAWS), 1))


@portable
def acceptance_stream(seed: int, strand: int) -> int:
    """The streams from 0 up spread the ties of the columns."""
    return random_stream(seed, -1 - strand)


@kernel
def accept(weights: Floats, cap: float, draws: int, stream: int) -> Flags:
    """(draws, rows). The draws are systematic, so a row of weight cap / draws is in exactly one."""
    accepted = np.empty((draws, len(weights)), np.bool_)
    for draw in range(draws):
        for row in range(len(weights)):
            uniform = scramble(stream + row) * 2.0**-63 + draw / draws
            accepted[draw, row] = (uniform - np.floor(uniform)) * cap < weights[row]
    return accepted


@portable
def lightest_reached(cap: float, draws: int) -> float:
    return cap / draws * (1 - 1e-9)


@kernel
def pooled_totals(local: Floats, weights: Floats, least: float) -> Floats:
    """The sums that `pooled_mean` needs. A local value is NaN where the row was not used."""
    total = mass = light_total = light_rows = light_mass = 0.0
    for i in range(len(local)):
        is_known = not np.isnan(local[i])
        if weights[i] < least:
            light_total += local[i] if is_known else 0.0
            light_rows, light_mass = light_rows + is_known, light_mass + weights[i]
        elif is_known:
            total, mass = total + weights[i] * local[i], mass + weights[i]
    return np.array([total, mass, light_total, light_rows, light_mass])


@kernel
def pooled_mean(totals: Floats) -> tuple[float, float, float]:
    """The weighted mean; the mean of the light rows; and the whole weight.

    Light rows were drawn in proportion to their weights, so their plain mean stands for them all.
    """
    total, mass, light_total, light_rows, light_mass = totals
    light = light_total / light_rows if light_rows else total / mass
    value = (total + light_mass * light) / (mass + light_mass) if light_mass else total / mass
    return value, light, mass + light_mass


@kernel
def row_errors(local: Floats, weights: Floats, least: float, value: float, mass: float) -> Floats:
    """Each row's share in the error of the mean."""
    errors = np.empty(len(local))
    for i in range(len(local)):
        errors[i] = 0 if np.isnan(local[i]) else max(weights[i], least) * (local[i] - value) / mass
    return errors
