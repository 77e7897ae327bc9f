"""Try the descriptions, cheapest first, and keep the lowest."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from fastknn.estimators.auto.chain import chain
from fastknn.estimators.auto.clusters import clusters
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
_STAGES: list[list[Describe]] = [[copula, whitened], [radial, sources], [chain]]
_STAGES_ON_RANKS: list[list[Describe]] = [[copula], [], [chain]]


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
    best = lowest(whole, (winner.finish or joint)(whole, k))
    explained = best is whole and whole.residual is not None and whole.residual.screen.quiet
    if explained or (winner.start is marginals and winner.finish is not tree):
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
    plain = _Entry(marginals(pilot), marginals)
    if screen.quiet:
        return _finished(plain, k) if pilot is sample else plain
    several = sum(len(group) > 1 for group in screen.groups) > 1
    apart = partial(describe, k=k, depth=max(depth, int(several)))
    split = partial(groups, columns=screen.groups, describe=apart)
    if screen.separate:
        whole = _Entry(joint(plain.description, k), marginals, joint)
        return lowest(whole, _Entry(split(pilot), split))

    best, final = _best_map(sample, plain, k, lone_pair=sample.d == 2 and depth == 0)
    if final:
        return best
    # Pairs across two groups are not separate evidence, so their sum raises false alarms.
    if screen.forest and len(screen.groups) > 1:
        best = lowest(best, _Entry(split(pilot), split))
    if sample.frame.usable and depth < _DEEPEST_CLUSTERS:
        within, otherwise = partial(describe, k=k, depth=depth + 1), best.start
        if mixture := clusters(pilot, within, best.cost):
            best = lowest(best, _Entry(mixture, lambda s: clusters(s, within) or otherwise(s)))
    return best


def _best_map(sample: Sample, plain: _Entry, k: int, lone_pair: bool) -> tuple[_Entry, bool]:
    """The best description of all rows and columns at once, and whether to look no further."""
    pilot = sample.pilot
    baseline = _finished(plain, k)
    # Neighbours resolve a pair but for its edges, unless it is very thin. They are not trusted
    # so far with a part of a sample, since the small errors of many parts add up.
    resolved = lone_pair and plain.cost - baseline.cost < 0.5 * np.log(sample.n) - 2.3
    if pilot.n < pilot.d + 4 or (resolved and pilot is not sample):
        return baseline, True
    ample = pilot.n >= _ROWS_PER_COLUMN * max(pilot.d, 5)
    stages = _STAGES if sample.frame.usable else _STAGES_ON_RANKS
    if not ample:
        stages = (
            [stages[0], [radial]] if stages is _STAGES and pilot.n > 4 * pilot.d else stages[:1]
        )
    best = plain
    for stage in stages[: 2 if resolved else 3]:
        best = lowest(best, *(_Entry(start(pilot), start) for start in stage))
        if _settled(best.description, baseline.description, stage is not stages[0]):
            return best, True
    if not resolved and best is not plain:
        best = _finished(best, k)
    return lowest(baseline, best), resolved or not ample


def _settled(description: Description, baseline: Description, edges_tried: bool) -> bool:
    """Whether nothing is left to explain, by the screen and by the neighbours."""
    residual = description.residual
    if residual is None or description.value > baseline.cost + 2 / residual.n**0.5:
        return False
    screen = residual.screen
    return not screen.forest and not screen.linked and (edges_tried or not screen.squeezed)


def _finished(entry: _Entry, k: int) -> _Entry:
    finishes = (
        _Entry(finish(entry.description, k), entry.start, finish) for finish in (joint, tree)
    )
    return lowest(entry, *finishes)
