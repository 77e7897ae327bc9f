"""Turn periodic columns into ordinary bounded ones, by maps that keep the entropy."""

import numpy as np

from fastknn.estimators.adaptive.degenerate import DependentColumns
from fastknn.jit.compiling import Floats
from fastknn.numerics.algebra import moments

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
    for at, winding in enumerate(_WINDINGS[::2]):
        products = moments(_phases(winding * turns), phases, False).reshape(2, d, 2, d)
        (cc, cs), (sc, ss) = products.transpose(0, 2, 1, 3)
        gains[2 * at], gains[2 * at + 1] = np.hypot(cc + ss, cs - sc), np.hypot(cc - ss, cs + sc)
    gains -= concentration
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
    angles = (2 * np.pi * turns).astype(np.float32)  # for which NumPy vectorises these
    return np.concatenate((np.cos(angles), np.sin(angles)), dtype=np.float64)


def _emptiest(ordered: Floats, period: float) -> float:
    """The middle of the widest gap within the sparsest stretch of the circle."""
    reach = int(len(ordered) ** 0.5)
    around = np.concatenate((ordered, ordered[:reach] + period))
    start = int(np.argmax(around[reach:] - around[:-reach]))
    widest = start + int(np.argmax(np.diff(around[start : start + reach + 1])))
    return float((around[widest] + around[widest + 1]) / 2 % period)
