"""The default cross entropy and divergence, of samples whose columns may be of any kind.

Ties are spread over cells that both samples share, which leaves their divergence as it is.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.special import digamma

from fastknn.estimators.adaptive.degenerate import DependentColumns, refuse_dependent
from fastknn.estimators.adaptive.divergence import auto_divergence, surprisals
from fastknn.estimators.adaptive.entropy import AutoEntropy
from fastknn.estimators.adaptive.sample import Sample
from fastknn.estimators.mixed import fit_density, fully_spread
from fastknn.inputs.options import Options
from fastknn.jit.compiling import Floats, Integers
from fastknn.numerics.arrays import deviations
from fastknn.rows.diagnosis import Diagnosis, diagnose
from fastknn.rows.grouping import group_rows
from fastknn.rows.rounding import FEW_VALUES, point_mass
from fastknn.rows.tallies import tally
from fastknn.search.index import OPEN

_MOST_ALONE = 0.1  # the share of rows that may be alone in their cells, for counting to hold
_IMPOSSIBLE = 10  # rows of y that a value of x would have, were it as likely there


def pool_samples(x: Floats, y: Floats, is_label: Sequence[bool], options: Options) -> Diagnosis:
    """The rows of both, read as one sample. A row that stands in both is merged as a copy."""
    return diagnose(np.concatenate([x, y]), np.array(is_label), options, True)


def default_cross_entropy(
    pooled: Diagnosis, n: int, is_label: Sequence[bool], options: Options
) -> AutoEntropy:
    """The first n of the `pooled` rows are those of x."""
    (x, places), (y, _) = _members(pooled, n)
    rows = fully_spread(pooled.distinct, is_label, options)
    density = fit_density(options, rows[y])
    local, (_, name, variance, bias) = surprisals(density, rows, y, x), density.entropy
    return AutoEntropy(local[places], name, max(variance, 0), bias)


def default_divergence(
    x: Floats, y: Floats, is_label: Sequence[bool], options: Options
) -> AutoEntropy:
    n, both = len(x), np.concatenate([x, y])
    levels = np.array([len(tally(column).values) for column in both.T])
    is_discrete = is_label | (levels < min(FEW_VALUES, len(both) / 2))
    tied = np.flatnonzero(levels < len(both))
    if any(_has_impossible_value(both[:, j], n, is_discrete[j]) for j in tied):
        return AutoEntropy(np.full(n, np.inf), "counts", 0.0)
    if is_discrete.all() and (local := _counted(both, n)) is not None:
        return AutoEntropy(local, "counts", 0.0)

    for j in np.flatnonzero(is_discrete).tolist():  # of their values, only the order can matter
        both[:, j] = tally(both[:, j]).values.searchsorted(both[:, j], "right")
    for j in np.flatnonzero(~is_discrete).tolist():
        widen_masses(both[:, j], options, j)
    return _of_columns(both, n, np.flatnonzero(levels > 1), is_discrete, options)


def widen_masses(column: Floats, options: Options, j: int) -> None:
    """Open each point mass of the finite column j into an interval, in place."""
    rng = np.random.default_rng([options.seed, j])
    while not len(options.period) or options.period[j] == np.inf:
        values, counts = tally(column)
        at = point_mass(values, counts, len(column)) if len(values) > 1 else 0
        if at < 0:
            break
        width = 3 * counts[at] / len(column) * deviations(column[:, None].copy(), OPEN)[0]
        width = max(width, 1e-3 * abs(values[at]))  # room for the noise in float64
        shares = np.where(column == values[at], rng.random(len(column)), column > values[at])
        column += width * shares


def _of_columns(
    both: Floats, n: int, kept: Integers, is_label: np.ndarray, options: Options
) -> AutoEntropy:
    period, labels = options.period[kept] if len(options.period) else OPEN, is_label[kept].tolist()
    own = options._replace(low=options.low[kept], high=options.high[kept], period=period)
    pooled = pool_samples(both[:n, kept], both[n:, kept], labels, own._replace(low=OPEN, high=OPEN))
    (x, places), (y, _) = _members(pooled, n)
    rows = fully_spread(pooled.distinct, labels, own)
    try:
        found = auto_divergence(partial(fit_density, own), rows, x, y, options.seed)
    except DependentColumns:
        try:
            refuse_dependent(Sample.of(rows.T.copy()))
        except DependentColumns as shared:  # one of those columns adds nothing in either sample
            return _of_columns(both, n, np.delete(kept, shared.columns[-1]), is_label, options)
        return AutoEntropy(np.full(n, np.inf), "an exact relation in one sample only", 0.0)
    return found._replace(local=found.local[places])


def _members(pooled: Diagnosis, n: int) -> list[tuple[Integers, Integers]]:
    """For x and for y: its distinct rows among the pooled ones, and which each of its rows is."""
    groups = pooled.groups if len(pooled.groups) else np.arange(len(pooled.distinct.x))
    return [np.unique(part, return_inverse=True) for part in (groups[:n], groups[n:])]


def _has_impossible_value(column: Floats, n: int, is_discrete: bool) -> bool:
    """Whether x has a level or a point mass that y so clearly lacks that the divergence is inf."""
    (values, counts), of_y = tally(column[:n]), column[n:]
    frequent = np.flatnonzero(counts * min(len(of_y) / n, 1) >= _IMPOSSIBLE)
    if not is_discrete:
        frequent = frequent[(frequent == point_mass(values, counts, n)) | (len(values) == 1)]
    known = tally(column).values
    asked, seen = (known.searchsorted(some, "right") for some in (values[frequent], of_y))
    return not np.isin(asked, seen).all()


def _counted(both: Floats, n: int) -> Floats | None:
    """Local values from the sizes of the cells, unless too many may have gone unseen."""
    _, counts, cells = group_rows(both)
    if np.mean(counts[cells[:n]] == 1) > _MOST_ALONE:
        return None
    in_x = np.bincount(cells[:n], minlength=len(counts))[cells[:n]]
    in_y = counts[cells[:n]] - in_x
    # A row's cell holds itself in x, and in y as if it were added, so that equal laws give 0.
    return digamma(in_x) - digamma(n) - digamma(in_y + 1) + digamma(len(both) - n + 1)
