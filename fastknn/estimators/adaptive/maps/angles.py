"""Turn periodic columns into ordinary bounded ones, by maps that keep the entropy."""

from typing import NamedTuple

import numpy as np

from fastknn.estimators.adaptive.degenerate import DependentColumns
from fastknn.jit.compiling import Floats, kernel, portable
from fastknn.numerics.algebra import moments

_WINDINGS = (1, -1, 2, -2, 3, -3)


class Unrolling(NamedTuple):
    """Subtracts from some angles a multiple of another, and then cuts each circle open."""

    period: Floats  # infinite for an open column
    leaders: dict[int, tuple[int, int]]  # for an angle: the one to subtract, and how many times
    cuts: dict[int, float]

    def apply(self, columns: Floats) -> Floats:
        """Angles must lie in [0, period)."""
        unrolled, period = columns.copy() if self.leaders or self.cuts else columns, self.period
        for j, (leader, winding) in self.leaders.items():
            lag = columns[j] / period[j] - winding * (columns[leader] / period[leader])
            unrolled[j] = lag % 1 * period[j]
        for j, cut in self.cuts.items():
            _turn_back(unrolled[j], cut, period[j])
        return unrolled

    def bounds(self, given: Floats) -> Floats:
        bounds = given.copy()
        for j, cut in self.cuts.items():
            bounds[j] = cut - self.period[j], cut
        return bounds


def unrollings(columns: Floats, period: Floats) -> list[Unrolling]:
    """Of the angles as they are; and of their differences, if some wind along with others."""
    angles = np.flatnonzero(np.isfinite(period)).tolist()
    found = _leaders(columns[angles] / period[angles, None]) if len(angles) > 1 else {}
    leaders = {angles[j]: (angles[leader], winding) for j, (leader, winding) in found.items()}
    choices = []
    for choice in ({}, leaders) if leaders else ({},):
        lags = Unrolling(period, choice, {}).apply(columns)
        for j, (leader, _) in choice.items():
            if np.ptp(((lags[j] - lags[j, 0]) / period[j] + 0.5) % 1) < 1e-12:
                raise DependentColumns((leader, j))
        cuts = {j: emptiest(np.sort(lags[j]), period[j]) for j in angles}
        choices.append(Unrolling(period, choice, cuts))
    return choices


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


@portable
def cut_open(x: Floats, period: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """The columns of x with each circle cut where it is emptiest, and their (d, 2) bounds."""
    columns, bounds = x.T.copy(), np.empty((len(low), 2))
    for j in range(len(low)):
        bounds[j, 0], bounds[j, 1] = low[j], high[j]
    for j in range(len(period)):
        if period[j] < np.inf:
            ordered = columns[j].copy()
            ordered.sort()
            cut = emptiest(ordered, period[j])
            _turn_back(columns[j], cut, period[j])
            if len(bounds):
                bounds[j, 0], bounds[j, 1] = cut - period[j], cut
    return columns, bounds


@kernel
def _turn_back(angles: Floats, cut: float, period: float) -> None:
    for i in range(len(angles)):
        angles[i] -= period if angles[i] > cut else 0.0


@kernel
def emptiest(ordered: Floats, period: float) -> float:
    """The middle of the widest gap within the sparsest stretch of the circle."""
    n, start, stop = len(ordered), 0, len(ordered)
    for reach in int(n**0.5), 1:
        widest = -1.0
        for i in range(start, stop):
            width = ordered[(i + reach) % n] - ordered[i % n] + period * ((i + reach) // n - i // n)
            if width > widest:
                widest, start = width, i
        stop = start + reach
    return (ordered[start % n] + widest / 2) % period
