"""Try the maps, cheapest first, until one leaves nothing to explain. Keep the lowest cost."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from fastknn.estimators.adaptive.fit import Fit, lowest, marginals
from fastknn.estimators.adaptive.learned import can_learn, learn
from fastknn.estimators.adaptive.maps.chain import chain
from fastknn.estimators.adaptive.maps.copula import copula
from fastknn.estimators.adaptive.maps.linear import reweighted, sources, whitened
from fastknn.estimators.adaptive.maps.mixture import APART, FEWEST_ROWS, Mixture
from fastknn.estimators.adaptive.maps.parts import clusters, groups
from fastknn.estimators.adaptive.maps.radial import radial
from fastknn.estimators.adaptive.neighbors import forecast, neighbors, tree
from fastknn.estimators.adaptive.sample import Sample
from fastknn.jit.lazy import cached_property

_MOST_SPLITS = 2  # into clusters, one within another
_SMALL_CLUSTER = 1000  # rows
_LITTLE_LEFT = 0.05  # nats
_NONLINEAR = 0.2  # the `Screen.nonlinearity` from which curves are likelier than a linear map


def choose(sample: Sample, k: int, splits: int = 0) -> Fit:
    """The best fit of a sample, or of a cluster that so many `splits` have cut from one."""
    if sample.d == 1 or sample.n < FEWEST_ROWS:
        return marginals(sample)
    winner, unresolved, nonlinear = _select(sample, k, splits)
    best = winner if sample.pilot is sample else _extend(winner, sample, k)
    mapped = best.base or best
    best.bias = max(best.bias, 2 * mapped.penalty * bool(mapped.map), _blurred(sample, nonlinear))
    if unresolved and can_learn(sample):
        return replace(best, refine=partial(learn, sample, best, winner, unresolved))
    return best


class _Choice(NamedTuple):
    winner: Fit
    unresolved: Fit | None = None  # the best map, if it leaves dependence
    nonlinear: float = 0.0  # the dependence found beyond correlations, if there may be more


def _blurred(sample: Sample, nonlinear: float) -> float:
    """How much dependence may be finer than the neighbours' cubes, given how much was found.

    It grows with the side of those cubes. benchmarks/accuracy.py sets the factors.
    """
    d, n = sample.d, sample.n
    side, clear = (4 / n) ** (1 / d), min(max(nonlinear - 6 * d / n, 0), d)
    return float((1.7 * side**3 + 0.04) * (d * clear) ** 0.5)


def _select(sample: Sample, k: int, splits: int) -> _Choice:
    """The best fit of the sample's pilot."""
    pilot, screen, plain = sample.pilot, sample.screen, marginals(sample.pilot)
    if screen.is_independent and pilot is not sample:
        return _Choice(plain)
    baseline = lowest(plain, neighbors(plain, k))
    if screen.is_independent:  # unless neighbours have found what no pair shows
        return _Choice(baseline, baseline.base, plain.cost - baseline.cost)
    maps = _Candidates(sample, k, splits, plain, baseline)
    if screen.has_groups:
        best = lowest(baseline, groups(pilot, screen.groups, partial(choose, k=k, splits=splits)))
        # Pairs hardly show a slight rotation of sharp edges, though it may cost much.
        best = lowest(best, *maps.unmixing(best.cost) if screen.has_tilted_edges else ())
        return _Choice(best, plain, plain.cost - best.cost) if best.base else _Choice(best)

    best, order = plain, [maps.decorrelating, maps.separating, maps.unmixing, maps.regressing]
    # Neighbours resolve a pair but for its edges, unless it is very thin.
    is_resolved = pilot.d == 2 and plain.cost - baseline.cost < math.log(pilot.n) / 2 - 2.3
    if is_resolved:
        order = [maps.decorrelating, maps.unmixing] if pilot is sample else []
    elif screen.nonlinearity > _NONLINEAR:
        order = [maps.separating, maps.regressing, maps.decorrelating, maps.unmixing]
    for candidates in order:
        best = lowest(best, *candidates((lowest(best, baseline) if pilot.d == 2 else best).cost))
        if maps.explains(best):
            # With few rows a column, the screen misses much.
            is_sure = pilot.n > 40 * pilot.d
            return _Choice(best, None, 0.0 if is_sure else (maps.linear.cost - best.cost) / 6)
    if is_resolved:
        return _Choice(lowest(baseline, best))
    best = reweighted(pilot, best) if pilot.d > 2 else best
    finished = lowest(maps.unmapped, best)
    if best is not plain:
        finished = lowest(finished, neighbors(best, k), tree(best, k))
    finished = lowest(finished, *maps.overlapping(finished.cost))
    return _Choice(finished, best, maps.linear.cost - finished.cost)


@dataclass
class _Candidates:
    """The fits of a pilot, a kind at a time. Each kind is told the cost to beat.

    `plain` has no map at all, and `baseline` is that with the help of the neighbours.
    """

    sample: Sample
    k: int
    splits: int
    plain: Fit
    baseline: Fit

    def __post_init__(self) -> None:
        self.pilot, self.usable = self.sample.pilot, self.sample.scaling.usable
        self.noise = 2 / self.pilot.n**0.5
        # With fewer rows, a fit beyond correlations mostly follows noise. In a small cluster with
        # few columns, neighbours see as much as it would.
        d, n = self.pilot.d, self.pilot.n
        self.is_ample = n >= 10 * max(d, 5) and (not self.splits or d > 4 or n > _SMALL_CLUSTER)

    def explains(self, fit: Fit) -> bool:
        """Whether the screen finds nothing left, and neighbours without a map do no better."""
        if fit.value > self.baseline.cost + self.noise:
            return False
        if fit.ranks is None:
            return True
        return fit.screen.is_independent and fit.value < self.unmapped.cost + self.noise

    def decorrelating(self, to_beat: float) -> Iterator[Fit | None]:
        yield self.linear

    def unmixing(self, to_beat: float) -> Iterator[Fit | None]:
        if self.usable and self.is_ample:
            yield (unmixed := sources(self.pilot, to_beat))
            yield radial(self.pilot, min(to_beat, unmixed.cost) if unmixed else to_beat)

    def regressing(self, to_beat: float) -> Iterator[Fit | None]:
        if self.is_ample:
            yield chain(self.pilot, self.sample.scaling)

    def separating(self, to_beat: float) -> Iterator[Fit | None]:
        """Clusters that stand clearly apart. In the plane, looking costs more than all the maps."""
        if self.pilot.d > 2 and (mixture := self.mixture):
            mixture.refine()
            if mixture.overlap < APART / 4 or (
                mixture.overlap < 3 * APART and mixture.cost < self.unmapped.cost + 2 * self.noise
            ):
                parts, self.mixture = self._split(mixture), None
                yield parts if parts and self.explains(parts) else None

    def overlapping(self, to_beat: float) -> Iterator[Fit | None]:
        if self.mixture:
            self.mixture.refine(to_beat)
            if self.mixture.overlap < APART or self.mixture.cost < to_beat:
                yield self._split(self.mixture)

    def _split(self, mixture: Mixture) -> Fit | None:
        return clusters(self.pilot, mixture, partial(choose, k=self.k, splits=self.splits + 1))

    @cached_property
    def linear(self) -> Fit:
        if not self.pilot.screen.is_correlated or self.pilot.n < self.pilot.d + 4:
            return self.plain
        return lowest(self.plain, copula(self.pilot), whitened(self.pilot) if self.usable else None)

    @cached_property
    def unmapped(self) -> Fit:
        return lowest(self.baseline, tree(self.plain, self.k))

    @cached_property
    def mixture(self) -> Mixture | None:
        is_allowed = self.usable and self.is_ample and self.splits < _MOST_SPLITS
        return Mixture(self.pilot) if is_allowed else None


def _extend(winner: Fit, sample: Sample, k: int) -> Fit:
    """Apply the pilot's winner. All the rows may show more, so neighbours always get a look."""
    plain, mapped = marginals(sample), winner.base or winner
    whole = plain if mapped.unmapped else lowest(plain, winner.extend(sample))
    if whole is not plain and whole.ranks is not None and mapped.ranks is not None:
        whole.screen = mapped.screen
    if winner.name.endswith("tree"):
        return _searched(lowest(whole, tree(whole, k)), [plain], sample, k)
    if whole is plain and winner.base:
        return lowest(plain, neighbors(plain, k))
    rivals = [plain] if whole is plain or whole.ranks is None else [whole, plain]
    return _searched(whole, rivals, sample, k)


def _searched(best: Fit, rivals: list[Fit], sample: Sample, k: int) -> Fit:
    """Search all the rows once at most: under the rival for which a trial promises the least."""
    chosen, least = None, best.cost
    for rival in rivals:
        left = 0.96 * forecast(rival, sample.trial_rows)  # neighbours may overshoot by the rest
        if rival.cost - left < least:
            chosen, least = rival, rival.cost - left
        if left < _LITTLE_LEFT:  # only where a map leaves much may neighbours do better without it
            break
    return lowest(best, chosen and neighbors(chosen, k))
