"""Try the descriptions, likeliest first, until one leaves nothing to explain. Keep the lowest."""

import math
from functools import cached_property, partial

from fastknn.estimators.adaptive.description import Description, lowest, marginals
from fastknn.estimators.adaptive.maps.chain import chain
from fastknn.estimators.adaptive.maps.copula import copula
from fastknn.estimators.adaptive.maps.linear import sources, whitened
from fastknn.estimators.adaptive.maps.mixture import APART, FEWEST_ROWS, Mixture
from fastknn.estimators.adaptive.maps.parts import clusters, groups
from fastknn.estimators.adaptive.maps.radial import radial
from fastknn.estimators.adaptive.neighbors import forecast, neighbors, tree
from fastknn.estimators.adaptive.sample import Sample

# What part of the sample is being described.
_WHOLE, _GROUP, _CLUSTER, _SUBCLUSTER = range(4)

_SMALL_CLUSTER, _LARGE_PART = 1000, 50_000  # rows
_CURVED = 0.2  # the `Screen.bend` from which curves are likelier than a linear map
_SLIGHT = 0.1  # of the dependence that neighbours see: a map that explains less changes nothing
_LITTLE_LEFT = 0.05  # nats


def describe(sample: Sample, k: int, depth: int = _WHOLE) -> Description:
    """The best description of a sample, or of a part of one that lies `depth` splits down."""
    if sample.d == 1 or sample.n < FEWEST_ROWS:
        return Description("marginals", sample.independent, None, marginals, -sample.surplus)
    winner = _choose(sample, k, depth)
    return winner if sample.pilot is sample else _extend(winner, sample, k)


def _extend(winner: Description, sample: Sample, k: int) -> Description:
    """Apply the pilot's winner. All the rows may show more, so neighbours always get a look."""
    plain = marginals(sample)
    whole = lowest(plain, winner.extend(sample))
    if whole is not plain and whole.ranks is not None:
        whole.screen = winner.screen
    if winner.finish is tree:
        return _searched(lowest(whole, tree(whole, k)), [plain], sample, k)
    if whole is plain and winner.finish:
        return lowest(plain, neighbors(plain, k))
    rivals = [plain] if whole is plain or whole.ranks is None else [whole, plain]
    return _searched(whole, rivals, sample, k)


def _searched(best: Description, rivals: list[Description], sample: Sample, k: int) -> Description:
    """Search all the rows once at most: under the rival for which a trial promises the least."""
    chosen, least = None, best.cost
    for rival in rivals:
        left = 0.96 * forecast(rival, sample.trial_rows)  # neighbours may overshoot by the rest
        if rival.cost - left < least:
            chosen, least = rival, rival.cost - left
        if left < _LITTLE_LEFT:  # only where a map leaves much may neighbours do better without it
            break
    return lowest(best, chosen and neighbors(chosen, k))


def _choose(sample: Sample, k: int, depth: int) -> Description:
    """The best description of the sample's pilot."""
    pilot, screen, plain = sample.pilot, sample.screen, marginals(sample.pilot)
    if screen.quiet and pilot is not sample:
        return plain
    baseline = lowest(plain, neighbors(plain, k))
    if screen.quiet:
        return baseline
    if screen.separate:
        best = lowest(baseline, _by_groups(pilot, k, depth))
        # Pairs hardly show a slight tilt, though it may cost much.
        may_be_mixed = screen.tilted and sample.frame.usable and _is_ample(pilot)
        return lowest(best, sources(pilot, best.cost)) if may_be_mixed else best
    return _Contest(sample, k, depth, plain, baseline).winner()


def _by_groups(pilot: Sample, k: int, depth: int) -> Description:
    columns = pilot.screen.groups
    if sum(len(group) > 1 for group in columns) > 1:
        depth = max(depth, _GROUP)
    return groups(pilot, columns, partial(describe, k=k, depth=depth))


def _is_ample(pilot: Sample) -> bool:
    """With fewer rows, a fit beyond correlations mostly follows noise."""
    return pilot.n >= 10 * max(pilot.d, 5)


class _Contest:
    """Among the maps of a pilot whose columns depend on each other.

    `plain` is no map at all, and `baseline` is that with the help of the neighbours.
    """

    def __init__(
        self, sample: Sample, k: int, depth: int, plain: Description, baseline: Description
    ) -> None:
        self.pilot, self.k, self.depth = sample.pilot, k, depth
        self.plain, self.baseline, self.best = plain, baseline, plain
        d, n, self.seen = self.pilot.d, self.pilot.n, plain.cost - baseline.cost
        # Neighbours resolve a pair but for its edges, unless it is very thin. With a part of a
        # sample they need many rows, since the small errors of many parts add up.
        is_trusted = d == 2 and (depth == _WHOLE or sample.n > _LARGE_PART)
        self.resolved = is_trusted and self.seen < math.log(n) / 2 - 2.3
        self.mappable = n >= d + 4 and not (self.resolved and self.pilot is not sample)
        self.frame = sample.frame
        # In a small cluster with few columns, they also see as much as a costly fit would.
        self.thorough = depth < _CLUSTER or d > 4 or n > _SMALL_CLUSTER
        self.ample = self.thorough and _is_ample(self.pilot)
        self.noise, self.is_unmixed = 2 / n**0.5, False

    def winner(self) -> Description:
        steps = self.decorrelate, self.separate, self.unmix, self.regress
        if self.pilot.screen.bend > _CURVED and not self.resolved:
            steps = self.separate, self.regress, self.decorrelate, self.unmix
        for step in steps if self.mappable else ():
            step()
            if self.explains(self.best):
                if self.best.ranks is not None and self.best.screen.squeezed:
                    self.unmix()
                return self.best
        return lowest(self.baseline, self.best) if self.resolved else self.finished()

    def explains(self, description: Description) -> bool:
        """Whether the screen finds nothing left, and the neighbours alone do no better."""
        if description.value > self.baseline.cost + self.noise:
            return False
        if description.ranks is None:
            return True
        screen = description.screen
        is_clean = not len(screen.forest) and not screen.linked
        return is_clean and description.value < self.unmapped.cost + self.noise

    def decorrelate(self) -> None:
        if self.pilot.screen.correlated:
            white = whitened(self.pilot) if self.frame.usable else None
            self.best = lowest(self.best, copula(self.pilot), white)

    def separate(self) -> None:
        """Clusters that stand clearly apart. In the plane, looking costs more than all the maps."""
        if self.pilot.d == 2 or not (mixture := self.mixture):
            return
        mixture.refine()
        if mixture.overlap < APART / 4 or (
            mixture.overlap < 3 * APART and mixture.cost < self.unmapped.cost + 2 * self.noise
        ):
            parts, self.mixture = self.divided(mixture), None
            if parts and self.explains(parts):
                self.best = lowest(self.best, parts)

    def unmix(self) -> None:
        d, n = self.pilot.d, self.pilot.n
        if self.frame.usable and self.thorough and n > 4 * d and not self.is_unmixed:
            for fit in (sources, radial) if self.ample else (radial,):
                # In more columns, a map that loses to the neighbours may yet win with their help.
                to_beat = (lowest(self.best, self.baseline) if d == 2 else self.best).cost
                self.best = lowest(self.best, fit(self.pilot, to_beat))
        self.is_unmixed = True

    def regress(self) -> None:
        # Of a pair, the screen has seen all that a curve could explain.
        told = self.pilot.screen.foretold.max()
        futile = self.pilot.d == 2 and told < _SLIGHT * min(self.seen, 1.5)
        if self.ample and not self.resolved and not futile:
            self.best = lowest(self.best, chain(self.pilot, self.frame))

    def finished(self) -> Description:
        """No map explained all: let neighbours finish the best one, and try the costly splits."""
        best, screen = self.unmapped, self.pilot.screen
        if self.plain.cost - self.best.cost > _SLIGHT * self.seen:
            best = lowest(best, self.best, neighbors(self.best, self.k), tree(self.best, self.k))
        # Pairs across two groups are not separate evidence, so their sum raises false alarms.
        if self.ample and 0 < len(screen.forest) < self.pilot.d - 1:
            best = lowest(best, _by_groups(self.pilot, self.k, self.depth))
        if self.mixture:
            self.mixture.refine(best.cost)
            if self.mixture.overlap < APART or self.mixture.cost < best.cost:
                best = lowest(best, self.divided(self.mixture))
        return best

    def divided(self, mixture: Mixture) -> Description | None:
        depth = max(self.depth, _GROUP) + 1
        return clusters(self.pilot, mixture, partial(describe, k=self.k, depth=depth))

    @cached_property
    def unmapped(self) -> Description:
        return lowest(self.baseline, tree(self.plain, self.k))

    @cached_property
    def mixture(self) -> Mixture | None:
        allowed = self.frame.usable and self.ample and self.depth < _SUBCLUSTER
        return Mixture(self.pilot) if allowed else None
