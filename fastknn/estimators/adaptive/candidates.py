"""Which maps are worth fitting to a pilot, in which order, and whether one has explained it."""

import math
from collections.abc import Callable, Iterator

from fastknn.estimators.adaptive.fit import Fit, lowest
from fastknn.estimators.adaptive.maps.chain import chain
from fastknn.estimators.adaptive.maps.copula import copula
from fastknn.estimators.adaptive.maps.linear import sources, whitened
from fastknn.estimators.adaptive.maps.mixture import APART, Mixture
from fastknn.estimators.adaptive.maps.parts import FitPart, clusters
from fastknn.estimators.adaptive.maps.radial import radial
from fastknn.estimators.adaptive.neighbors import neighbors, tree
from fastknn.estimators.adaptive.sample import Sample
from fastknn.jit.lazy import cached_property

_MOST_SPLITS = 2  # into clusters, one within another
_SMALL_CLUSTER = 1000  # rows
_NONLINEAR = 0.2  # the `Screen.nonlinearity` from which curves are likelier than a linear map

Fits = Iterator[Fit | None]


class Candidates:
    """Each kind of map is a method, which takes the best fit so far.

    `plain` has no map, `baseline` is that with the help of the neighbours, and `splits` counts the
    splits into clusters that have led to the sample.
    """

    def __init__(
        self, sample: Sample, k: int, fit_cluster: FitPart, splits: int, plain: Fit
    ) -> None:
        self.sample, self.pilot, self.k, self.fit_cluster = sample, sample.pilot, k, fit_cluster
        self.splits, self.plain = splits, plain
        self.baseline = lowest(plain, neighbors(plain, k, pooled=sample.siblings > 0))
        d, n, seen = self.pilot.d, self.pilot.n, plain.cost - self.baseline.cost
        self.noise, self.is_unmixed = 2 / n**0.5, False
        self.slight = min(seen, 1.5) / 10  # a map that gains less changes nothing for neighbours
        # Neighbours alone suffice for two columns, unless the dependence is very strong, or these
        # are one of many groups in few rows, whose small errors would add up.
        self.is_resolved = (
            d == 2 and (not sample.siblings or sample.n > 50_000) and seen < math.log(n) / 2 - 2.3
        )
        # With fewer rows, a fit beyond correlations mostly follows noise. In a small cluster with
        # few columns, neighbours see as much as it would.
        self.is_ample = n >= 10 * max(d, 5) and (not splits or d > 4 or n > _SMALL_CLUSTER)

    def in_order(self) -> list[Callable[[Fit], Fits]]:
        if self.is_resolved:
            return [self.decorrelating, self.unmixing] if self.pilot is self.sample else []
        if self.pilot.screen.nonlinearity > _NONLINEAR:
            return [self.separating, self.regressing, self.decorrelating, self.unmixing]
        return [self.decorrelating, self.separating, self.unmixing, self.regressing]

    def explains(self, fit: Fit) -> bool:
        """Whether the screen finds nothing left, and neighbours without a map do no better."""
        if fit.value > self.baseline.cost + self.noise:
            return False
        if fit.ranks is None:
            return True
        if len(fit.screen.forest) or fit.screen.is_diffuse:
            return False
        may_be_mixed = fit.screen.has_tilted_edges and not self.is_unmixed
        return not may_be_mixed and fit.value < self.unmapped.cautious_cost + self.noise

    def decorrelating(self, best: Fit) -> Fits:
        yield self.linear

    def unmixing(self, best: Fit) -> Fits:
        self.is_unmixed = True
        if self.sample.scaling.usable and self.is_ample:
            # In more columns, a map that loses to the neighbours may yet win with their help.
            best = lowest(best, self.baseline) if self.pilot.d == 2 else best
            yield (unmixed := sources(self.pilot, best.cost))
            yield radial(self.pilot, lowest(best, unmixed).cost)

    def regressing(self, best: Fit) -> Fits:
        # Of a pair, the screen has seen all that a curve could explain.
        if self.is_ample and (
            self.pilot.d > 2 or self.pilot.screen.predictability.max() > self.slight
        ):
            yield chain(self.pilot, self.sample.scaling)

    def separating(self, best: Fit) -> Fits:
        """Clusters that stand clearly apart. In the plane, looking costs more than all the maps."""
        if self.pilot.d > 2 and (mixture := self.mixture):
            mixture.refine()
            if mixture.overlap < APART / 4 or (
                mixture.overlap < 3 * APART and mixture.cost < self.unmapped.cost + 2 * self.noise
            ):
                parts, self.mixture = clusters(self.pilot, mixture, self.fit_cluster), None
                yield parts if parts and self.explains(parts) else None

    def overlapping(self, best: Fit) -> Fits:
        if self.mixture:
            self.mixture.refine(best.cost)
            if self.mixture.overlap < APART or self.mixture.cost < best.cost:
                yield clusters(self.pilot, self.mixture, self.fit_cluster)

    @cached_property
    def linear(self) -> Fit:
        """The best that correlations alone give."""
        if not self.pilot.screen.is_correlated:
            return self.plain
        white = whitened(self.pilot) if self.sample.scaling.usable else None
        return lowest(self.plain, copula(self.pilot), white)

    @cached_property
    def unmapped(self) -> Fit:
        return lowest(self.baseline, tree(self.plain, self.k))

    @cached_property
    def mixture(self) -> Mixture | None:
        is_allowed = self.sample.scaling.usable and self.is_ample and self.splits < _MOST_SPLITS
        return Mixture(self.pilot) if is_allowed else None
