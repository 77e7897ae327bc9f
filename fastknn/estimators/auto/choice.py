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
    pilot, rows = sample.pilot, sample.n
    d, n = pilot.d, pilot.n
    plain = _Entry(marginals(pilot), marginals)
    if pilot.screen.quiet:
        return plain if rows > n else _finished(plain, k)
    if len(pilot.screen.groups) > 1:
        inner = partial(describe, k=k, depth=max(depth, 1))
        split = partial(groups, columns=pilot.screen.groups, describe=inner)
        whole = _Entry(joint(plain.description, k), marginals, joint)
        return lowest(whole, _Entry(split(pilot), split))

    baseline = _finished(plain, k)
    # Neighbours resolve a lone pair but for its edges, unless it is very thin. They are not
    # trusted so far with a part of a sample, since the small errors of many parts add up.
    resolved = d == 2 and depth == 0 and plain.cost - baseline.cost < 0.5 * np.log(rows) - 2.3
    if n < d + _FEWEST_ROWS or (resolved and rows > n):
        return baseline
    stages: list[list[Describe]] = [[copula, whitened], [radial, sources], [chain]]
    if not sample.frame.usable:
        stages = [[copula], [], [chain]]
    ample = n >= _ROWS_PER_COLUMN * max(d, 5)
    best = plain
    for stage in stages[: 1 if not ample else 2 if resolved else 3]:
        best = lowest(best, *(_Entry(start(pilot), start) for start in stage))
        if _settled(best.description, baseline.description):
            return best
    if resolved:
        return lowest(baseline, best)
    best = baseline if best is plain else lowest(baseline, _finished(best, k))

    if ample and sample.frame.usable and depth < _DEEPEST_CLUSTERS:
        inner = partial(describe, k=k, depth=depth + 1)
        if mixture := clusters(pilot, inner, best.cost):
            fallback = best.start
            best = lowest(best, _Entry(mixture, lambda s: clusters(s, inner) or fallback(s)))
    return best


def _settled(description: Description, baseline: Description) -> bool:
    """Whether nothing is left to explain, by the screen and by the neighbours."""
    residual = description.residual
    return (
        residual is not None
        and description.value < baseline.cost + 2 / residual.n**0.5
        and residual.screen.quiet
    )


def _finished(entry: _Entry, k: int) -> _Entry:
    finishes = (
        _Entry(finish(entry.description, k), entry.start, finish) for finish in (joint, tree)
    )
    return lowest(entry, *finishes)
