"""Try the descriptions, cheapest first, and keep the lowest."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from fastknn.estimators.auto.chain import chain
from fastknn.estimators.auto.clusters import Mixture, clusters, find_mixture
from fastknn.estimators.auto.copula import copula
from fastknn.estimators.auto.description import Describe, Description, lowest
from fastknn.estimators.auto.linear import sources, whitened
from fastknn.estimators.auto.neighbors import joint, tree
from fastknn.estimators.auto.radial import radial
from fastknn.estimators.auto.sample import Sample
from fastknn.jit.compiling import Integers

_DEEPEST_CLUSTERS = 2
_ROWS_PER_COLUMN = 10  # with fewer, a fit beyond correlations mostly follows noise
_FEWEST_ROWS = 6
_LITTLE_LEFT = 0.05  # nats
_REFINING_GAIN = 5.0  # over √n: the most by which refining a rough fit is expected to lower it
_CLEARLY_APART = 0.005  # clusters that overlap less need no curves through them


class _Entry(NamedTuple):
    """A description of the pilot, and the steps that make it."""

    description: Description
    start: Describe
    finish: Callable[[Description, int], Description] | None = None

    @property
    def cost(self) -> float:
        return self.description.cost


def describe(sample: Sample, k: int, depth: int = 0) -> Description:
    """The best description of a sample, or of a part of one that lies `depth` splits down."""
    if sample.d == 1 or sample.n < _FEWEST_ROWS:
        return marginals(sample)
    winner = _contest(sample, k, depth)
    if sample.pilot is sample:
        return winner.description
    # All the rows may show structure that the pilot could not, so neighbours always get a look.
    whole = winner.start(sample)
    if whole.residual is not None:
        whole.residual = whole.residual.slim()  # the search needs the memory
    finish = winner.finish or joint
    best = lowest(whole, finish(whole, k))
    # Where a map left much to the neighbours, they may have done better without it.
    is_searched = finish is joint and whole.residual is not None
    if is_searched and (whole.name == "marginals" or whole.value - best.value < _LITTLE_LEFT):
        return best
    return lowest(best, joint(marginals(sample), k))


def marginals(sample: Sample) -> Description:
    """The columns as they stand."""
    return Description("marginals", sample.independent, sample)


def groups(sample: Sample, columns: list[Integers], describe: Describe) -> Description:
    """Sets of columns that are independent of each other, each described on its own."""
    local, doubt = np.zeros(sample.n), 0.0
    for group in columns:
        part = describe(sample.select(group))
        local += part.local
        doubt += part.handicap**2
    return Description("groups", local, None, doubt**0.5)


def _contest(sample: Sample, k: int, depth: int) -> _Entry:
    """Choose among descriptions of the sample's pilot."""
    pilot, screen = sample.pilot, sample.screen
    plain = _entry(marginals, pilot)
    if screen.quiet:
        return _finished(plain, k) if pilot is sample else plain
    several = sum(len(group) > 1 for group in screen.groups) > 1
    apart = partial(describe, k=k, depth=max(depth, int(several)))
    split = partial(groups, columns=screen.groups, describe=apart)
    if screen.separate:
        whole = _Entry(joint(plain.description, k), marginals, joint)
        return lowest(whole, _entry(split, pilot))

    baseline = _finished(plain, k)
    # Neighbours resolve a pair but for its edges, unless it is very thin. They are not trusted
    # so far with a part of a sample, since the small errors of many parts add up.
    lone_pair = sample.d == 2 and depth == 0
    resolved = lone_pair and plain.cost - baseline.cost < 0.5 * np.log(sample.n) - 2.3
    if pilot.n < pilot.d + 4 or (resolved and pilot is not sample):
        return baseline
    best, settled = _best_simple_map(pilot, plain, baseline.description, sample.frame.usable)
    if settled:
        return best
    if resolved:
        return lowest(baseline, best)
    if not _ample(pilot):
        return lowest(baseline, best if best is plain else _finished(best, k))

    def find(to_beat: float) -> Mixture | None:
        allowed = sample.frame.usable and depth < _DEEPEST_CLUSTERS
        return find_mixture(pilot, to_beat) if allowed else None

    def divided(mixture: Mixture) -> _Entry:
        within = partial(describe, k=k, depth=depth + 1)
        return _entry(partial(clusters, mixture=mixture, describe=within), pilot)

    # The chain costs less than a search for clusters only if it has a single link.
    mixture = find(lowest(baseline, best).cost) if sample.d > 2 else None
    if mixture and mixture.overlap < _CLEARLY_APART:
        parts, mixture = divided(mixture), None
        if parts.cost < lowest(baseline, best).cost:
            return parts
    best = lowest(best, _entry(chain, pilot))
    if _settled(best.description, baseline.description, edges_tried=True):
        return best
    best = lowest(baseline, best if best is plain else _finished(best, k))
    # Pairs across two groups are not separate evidence, so their sum raises false alarms.
    if screen.forest and len(screen.groups) > 1:
        best = lowest(best, _entry(split, pilot))
    if sample.d == 2:
        mixture = find(best.cost)
    return lowest(best, divided(mixture)) if mixture and mixture.promises(best.cost) else best


def _best_simple_map(
    pilot: Sample, plain: _Entry, baseline: Description, linear: bool
) -> tuple[_Entry, bool]:
    """The best description that needs no curves or clusters, and whether to look no further."""
    best = lowest(plain, _entry(copula, pilot))
    if linear:
        best = lowest(best, _entry(whitened, pilot))
    if _settled(best.description, baseline, edges_tried=False):
        return best, True
    if not linear or pilot.n <= 4 * pilot.d:
        return best, False
    for start in (sources, radial) if _ample(pilot) else (radial,):
        # Among more columns, a map that loses to the neighbours may yet win with their help.
        to_beat = min(best.cost, baseline.cost) if pilot.d == 2 else best.cost
        within_reach = to_beat + _REFINING_GAIN / pilot.n**0.5
        best = lowest(best, _Entry(start(pilot, within_reach), start))
    return best, _settled(best.description, baseline, edges_tried=True)


def _ample(pilot: Sample) -> bool:
    return pilot.n >= _ROWS_PER_COLUMN * max(pilot.d, 5)


def _entry(start: Describe, pilot: Sample) -> _Entry:
    return _Entry(start(pilot), start)


def _settled(description: Description, baseline: Description, edges_tried: bool) -> bool:
    """Whether nothing is left to explain, by the screen and by the neighbours."""
    residual = description.residual
    if residual is None or description.value > baseline.cost + 2 / residual.n**0.5:
        return False
    screen = residual.screen
    return not screen.forest and not screen.linked and (edges_tried or not screen.squeezed)


def _finished(entry: _Entry, k: int) -> _Entry:
    # Three columns are few enough for the neighbours to see at once all that the pairs would show.
    residual = entry.description.residual
    finishes = (joint, tree) if residual is not None and residual.d > 3 else (joint,)
    return lowest(entry, *(_Entry(f(entry.description, k), entry.start, f) for f in finishes))
