"""The default entropy of a sample whose columns may be discrete, continuous, or some of each.

H(D, C) = H(D) + H(C) − I(D; C), where H(D) comes from counting. A label counts as a cell of
width 1, and a number as the cell that it was rounded from.
"""

from collections.abc import Sequence

import numpy as np

from fastknn.estimators.adaptive.degenerate import DependentColumns
from fastknn.estimators.adaptive.entropy import AutoDensity, AutoEntropy, auto_density, auto_entropy
from fastknn.estimators.variables import discrete_entropy, information, read_columns
from fastknn.inputs.faults import INSEPARABLE, Fault, raise_fault
from fastknn.inputs.options import Options
from fastknn.inputs.tables import Table
from fastknn.jit.compiling import Floats, Integers
from fastknn.numerics.columns import sort_columns
from fastknn.rows.diagnosis import Draws, is_plainly_tied
from fastknn.rows.rounding import FEW_VALUES, spread_singles
from fastknn.rows.tallies import Tally, tally


def default_entropy(draws: Draws, is_label: Sequence[bool], options: Options) -> AutoEntropy:
    """No local values, if there are ties that have not been examined."""
    if not draws.is_examined:
        if any(is_label) or is_plainly_tied(draws.x):
            return AutoEntropy(np.empty(0), "", 0.0)
        return auto_entropy(
            draws.x, options.k, options.low, options.high, options.period, detect_ties=True
        )
    tallies = [tally(column) for column in draws.tied.T]
    levels = np.array([len(distinct.values) for distinct in tallies])
    is_discrete = is_label | ((levels < min(FEW_VALUES, len(draws.x) / 2)) & (levels > 1))
    discrete, continuous = np.flatnonzero(is_discrete), np.flatnonzero(~is_discrete)
    if not len(discrete):
        return _continuous(fully_spread(draws, is_label, options), continuous, options)

    tied = np.column_stack([_places(tallies[j], draws.tied[:, j]) for j in discrete])
    local, bias = discrete_entropy(tied, options)
    for j in discrete[~np.array(is_label)[discrete]]:
        low, high = options.low[j], options.high[j]
        local = local + _log_widths(tallies[j].values, draws.tied[:, j], low, high)
    if not len(continuous):
        return AutoEntropy(local, "counts", 0.0, bias)
    rest = _continuous(fully_spread(draws, is_label, options), continuous, options)
    if not len(rest.local):
        return rest
    spread = sort_columns(draws.x.T.copy(), options.period)
    columns = read_columns(draws.tied, spread, levels, is_label, options)
    blocks = [[columns[j] for j in part] for part in (discrete, continuous)]
    shared = information(blocks, [], options)
    local, bias = local + rest.local - shared.local, bias + rest.bias + shared.bias
    return AutoEntropy(local, f"counts and {rest.name}", rest.variance, bias)


def fully_spread(draws: Draws, is_label: Sequence[bool], options: Options) -> Floats:
    """The rows for a density to be fitted to: no value is left on its lattice, and a label fills a
    cell of width 1."""
    x = draws.x.copy()
    for j in range(x.shape[1]):
        rng = np.random.default_rng([options.seed, j])
        if is_label[j]:
            x[:, j] = draws.tied[:, j] + rng.random(len(x))
        else:
            spread_singles(x[:, j], draws.tied[:, j], options.low[j], options.high[j], rng)
    return x


def fit_density(options: Options, x: Floats) -> AutoDensity:
    """Of rows whose ties have been spread."""
    density = auto_density(
        x, options.k, options.low, options.high, options.period, detect_ties=False
    )
    if density is None:
        raise_fault(Fault(INSEPARABLE, 0, 0.0), Table(x, "the sample"))
    assert density is not None
    return density


def _continuous(x: Floats, columns: Integers, options: Options) -> AutoEntropy:
    low, high = options.low[columns], options.high[columns]
    period = options.period[columns] if len(options.period) else options.period
    try:
        return auto_entropy(
            x.take(columns, axis=1), options.k, low, high, period, detect_ties=False
        )
    except DependentColumns as error:
        raise DependentColumns(columns[list(error.columns)]) from None


def _places(distinct: Tally, column: Floats) -> Floats:
    return distinct.values.searchsorted(column, "right").astype(np.float64)


def _log_widths(values: Floats, column: Floats, low: float, high: float) -> Floats:
    """Few values are a lattice whose step is their least gap. Its cells end at the bounds."""
    half = np.diff(values).min() / 2
    return np.log(np.minimum(half, high - column) + np.minimum(half, column - low))
