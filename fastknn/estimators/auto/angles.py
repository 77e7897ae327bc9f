"""Turn periodic columns into ordinary bounded ones, by maps that keep the entropy."""

import numpy as np

from fastknn.estimators.algebra import moments
from fastknn.estimators.auto.degenerate import DependentColumns
from fastknn.jit.compiling import Floats

_WINDINGS = (1, -1, 2, -2, 3, -3)


def unroll(columns: Floats, bounds: Floats, period: Floats) -> None:
    """Rewrite the columns that have a finite period, and their bounds, in place."""
    angles = np.flatnonzero(np.isfinite(period))
    if len(angles) > 1:
        turns = columns[angles] / period[angles, None]
        for follower, (leader, winding) in _leaders(turns).items():
            lag = (turns[follower] - winding * turns[leader]) % 1
            if np.ptp((lag - lag[0] + 0.5) % 1) < 1e-12:
                raise DependentColumns(angles[[leader, follower]])
            columns[angles[follower]] = lag * period[angles[follower]]
    for j in angles:
        cut = _emptiest(np.sort(columns[j]), period[j])
        columns[j, columns[j] > cut] -= period[j]
        bounds[j] = cut - period[j], cut


def _leaders(turns: Floats) -> dict[int, tuple[int, int]]:
    """For each angle that winds along with another: that one, and how many times as fast.

    Any cut would tear such a pair's band apart, but their difference is compact. Subtracting
    whole multiples of one angle from another keeps volumes, as long as no loop forms.
    """
    d, n = turns.shape
    phases = _phases(turns)
    concentration = np.hypot(*phases.mean(axis=1).reshape(2, d))
    gains = np.empty((len(_WINDINGS), d, d))
    for gain, winding in zip(gains, _WINDINGS, strict=True):
        products = moments(_phases(winding * turns), phases, False)
        cosine, sine = products[:d, :d] + products[d:, d:], products[:d, d:] - products[d:, :d]
        gain[:] = np.hypot(cosine, sine) - concentration
    # An angle that keeps to one side of the circle is not torn by a cut on the other.
    gains[:, concentration > 0.8] = 0
    best = gains.max(axis=0)
    leaders: dict[int, tuple[int, int]] = {}
    for pair in np.argsort(-best, axis=None)[: np.count_nonzero(best > 3 / n**0.5)]:
        leader, follower = divmod(int(pair), d)
        root = leader
        while root in leaders:
            root = leaders[root][0]
        if follower not in leaders and root != follower:
            leaders[follower] = leader, _WINDINGS[gains[:, leader, follower].argmax()]
    return leaders


def _phases(turns: Floats) -> Floats:
    return np.concatenate((np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)))


def _emptiest(ordered: Floats, period: float) -> float:
    """The middle of the widest gap within the sparsest stretch of the circle."""
    reach = int(len(ordered) ** 0.5)
    around = np.concatenate((ordered, ordered[:reach] + period))
    start = int(np.argmax(around[reach:] - around[:-reach]))
    widest = start + int(np.argmax(np.diff(around[start : start + reach + 1])))
    return float((around[widest] + around[widest + 1]) / 2 % period)
