"""A learned density of some columns, or of a label, given others.

Each target column gets a mixture of logistics whose parameters a masked network computes from the
conditions and the earlier targets. A few such networks, the members, take the targets in different
orders, and their densities are averaged. Arrays hold one column per row, as (columns, rows).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from fastknn.estimators.adaptive.network.likelihoods import BATCH, Singles
from fastknn.estimators.adaptive.network.passes import Wiring, evaluate, train
from fastknn.estimators.adaptive.network.wiring import Layers
from fastknn.jit.compiling import Floats
from fastknn.jit.progress import Progress
from fastknn.numerics.algebra import moments

Targets = NDArray[Any]  # (columns, rows) of floats; or (rows,) of labels from 0 on
_REACH = 5.0  # standard deviations, beyond which values are drawn in logarithmically
_PENALTY = 1.7  # the group penalty, over what a useless condition's gradient would be
_WEIGHT_STEPS_PER_CHUNK = 8_000_000  # about 0.1 s, so that Ctrl-C is answered


@dataclass
class Network:
    """See `fit_network`."""

    wiring: Wiring
    centre: Floats  # of the conditions and the targets
    scale: Floats
    weights: Singles  # of each member
    log_jacobians: Floats  # of each member's whitening
    # By how much the mean log density of the fitted rows exceeds that of new rows. The truth is
    # about midway, as in AIC; nearer the new rows' where there was nothing to learn.
    overfit: float = 0.0

    def log_density(self, targets: Targets, given: Floats | None = None) -> Floats:
        """At any rows, under the average of the members. For labels, the log probability."""
        inputs, log_jacobian = self._inputs(targets, given)
        each = np.array([self._evaluate(m, inputs, 0)[0] for m in range(len(self.weights))])
        return np.asarray(logsumexp(each + log_jacobian, axis=0) - np.log(len(each)))

    def transform(self, targets: Floats, given: Floats | None = None) -> tuple[Floats, Floats]:
        """The first member's map of the targets into the unit cube, and its log-Jacobian.

        Where the fit is right, the mapped columns are uniform, and independent of each other and
        of the conditions. They have float32's precision, so far tails may tie.
        """
        inputs, log_jacobian = self._inputs(targets, given)
        log_density, quantiles = self._evaluate(0, inputs, len(targets))
        return quantiles, log_density + log_jacobian

    def _inputs(self, targets: Targets, given: Floats | None) -> tuple[Singles, Floats]:
        """Standardised columns and a row of ones, and the log-Jacobian of the targets'."""
        columns, count = _columns(targets, given), self.wiring.projection[0]
        inputs = np.ones((len(columns) + 1, len(columns[0])), np.float32)
        log_jacobian = np.zeros(inputs.shape[1])
        for j, column in enumerate(columns):
            if j == count and self.wiring.is_categorical:
                inputs[j] = column
                break
            inputs[j], log_slopes = _log_tails((column - self.centre[j]) / self.scale[j])
            if j >= count:
                log_jacobian += log_slopes - np.log(self.scale[j])
        return inputs, log_jacobian

    def _evaluate(self, member: int, inputs: Singles, mapped: int) -> tuple[Floats, Floats]:
        n = inputs.shape[1]
        padded = np.pad(inputs, ((0, 0), (0, -n % BATCH)))
        size = padded.shape[1]
        log_density, quantiles = np.full(size, self.log_jacobians[member]), np.empty((mapped, size))
        evaluate(
            0, size // BATCH, self.wiring, self.weights[member], padded, log_density, quantiles
        )
        return log_density[:n], quantiles[:, :n].copy()


def fit_network(
    targets: Targets,
    given: Floats | None = None,
    *,
    classes: int = 0,
    members: int = 0,
    effort: float = 1.0,
    seed: int = 0,
) -> Network:
    """Fit the density of `targets` given the conditions, on at least 16 rows in any order.

    With `classes`, the target is one label in range(classes). A label among the conditions should
    be one-hot. Skewed or heavy-tailed columns fit better as normal scores. `effort` scales the
    number of steps, and `members` is 2 or more; by default it follows the number of rows.
    """
    columns, rng = _columns(targets, given), np.random.default_rng(seed)
    n, conditions = len(columns[0]), 0 if given is None else len(given)
    d = len(columns) - conditions
    width, steps, usual = _budget(n, d + min(conditions, 8))
    steps, members = max(round(effort * steps), 1), members or usual
    layers = Layers(conditions, d, classes, width)
    wiring = layers.wiring(decay=_weight_decay(n, d))
    centre, scale = np.transpose([_location_and_scale(column) for column in columns])
    network = Network(wiring, centre, scale, np.empty(0, np.float32), np.empty(0))
    inputs = network._inputs(targets, given)[0].take(rng.permutation(n), axis=1)

    some = inputs[conditions:-1, :20_000].astype(np.float64)
    some -= some.mean(axis=1, keepdims=True)
    covariance = moments(some, some, True) + 1e-8 * np.eye(d)
    weights = network.weights = np.empty((members, layers.size, layers.size), np.float32)
    network.log_jacobians = np.empty(members)
    averages = np.zeros((members, 3, len(wiring.rates)), np.float32)
    order = np.arange(d)
    for member in range(members):
        order = order[::-1] if member % 2 else rng.permutation(d)
        weights[member], network.log_jacobians[member] = layers.first_weights(
            covariance, order, rng
        )

    # Each member leaves out its own stretch of the rows, and cycles through the others.
    held = max(min(n // max(8, members), 4000), 1)
    rows = [(held * (m + 1) + np.arange(n - held + BATCH) % (n - held)) % n for m in range(members)]
    cycles = inputs.take(np.concatenate(rows), axis=1)
    windows = np.array([(member * len(rows[0]), n - held) for member in range(members)])
    # A useless condition's gradient is about √(BATCH / n) of the batches' noise, in each direction.
    penalty = _PENALTY * layers.rate * (layers.directions * min(BATCH / n, 1)) ** 0.5
    chunk = max(1, _WEIGHT_STEPS_PER_CHUNK // (members * len(wiring.rates)))
    with Progress(steps, "fit network") as progress:
        for step in range(0, steps, chunk):
            stop = min(step + chunk, steps)
            train(
                0, members, wiring, weights, averages, cycles, windows, (step, stop, steps), penalty
            )
            progress.advance(stop - step)

    # Compare, at the same rows, the member that left them out with those that did not.
    checked = inputs[:, : held * members]
    each = np.array([network._evaluate(m, checked, 0)[0] for m in range(members)])
    own = each[np.arange(members).repeat(held), np.arange(held * members)]
    gaps = (each.sum(axis=0) - own) / (members - 1) - own
    network.overfit = max(float(gaps.mean()), 0.0) * (1 - held / n)
    return network


def _weight_decay(n: int, d: int) -> float:
    """Stronger with few rows and many targets. Tuned on benchmarks/random_laws.py."""
    return float(min((25 * max(d, 8) ** 1.7 / n) ** 1.5, 4))


def _budget(n: int, columns: int) -> tuple[int, int, int]:
    """The width, the steps and the members that so many rows and columns repay."""
    width = 16 * min(max(round(min(n, 100_000) ** 0.25 * (columns + 4) / 44), 1), 8)
    return width, round(min(n / 3 + 50, 22 * n**0.5, 8000)), 4 if n < 10_000 else 2


def _columns(targets: Targets, given: Floats | None) -> list[Floats]:
    return [*(() if given is None else given), *np.atleast_2d(targets)]


def _location_and_scale(column: Floats) -> tuple[float, float]:
    """The mean and standard deviation, with the outer hundredths winsorised unless that is all."""
    ordered, outer = np.sort(column).astype(np.float64), len(column) // 100
    low, high = ordered[outer], ordered[-1 - outer]
    inner = ordered.clip(low, high) if low < high else ordered
    unit = max(-inner[0], inner[-1], 1e-300)  # squares must not overflow
    return unit * (inner / unit).mean(), unit * (inner / unit).std() or 1.0


def _log_tails(standard: Floats) -> tuple[Floats, Floats]:
    """The values with logarithmic tails, and the log of that map's slope."""
    log_excess = np.log1p(np.maximum(np.abs(standard) - _REACH, 0))
    return standard.clip(-_REACH, _REACH) + np.copysign(log_excess, standard), -log_excess
