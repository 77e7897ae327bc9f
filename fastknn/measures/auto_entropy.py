"""The default entropy estimator from end to end: checks, ties, and the estimate."""

from contextlib import suppress

import numpy as np

from fastknn.estimators.auto import AutoEntropy, DependentColumns, Tied, auto_entropy
from fastknn.estimators.weights import weigh_copies
from fastknn.jit.compiling import Floats
from fastknn.measures.named_entropy import check, without_ties
from fastknn.measures.recipe import Recipe
from fastknn.samples.capacity import check_capacity
from fastknn.samples.columns import deviations, divide_columns, wrap
from fastknn.samples.faults import INSEPARABLE, Fault, no_fault, raise_fault
from fastknn.samples.tables import Table
from fastknn.samples.ties import Untied, as_it_is
from fastknn.search.index import choose_metric

_COPIES = 9  # of the sample at the peak, itself included; the chain may take twice as many


def default_entropy(table: Table, recipe: Recipe) -> tuple[Untied, AutoEntropy]:
    """What was done about ties, and the estimate, with a local value for each row of the table."""
    n, d = table.values.shape
    check_capacity(table.argument, n, d, _COPIES)
    raise_fault(check(table.values, recipe), table)
    try:
        return _estimate(table, recipe)
    except DependentColumns as error:
        *others, last = map(table.describe, error.columns)
        raise ValueError(
            f"{', '.join(others)} and {last} determine each other, so the entropy is -inf: "
            "leave one of them out"
        ) from None
    except Tied:
        raise_fault(Fault(INSEPARABLE, 0, 0.0), table)
        raise


def _estimate(table: Table, recipe: Recipe) -> tuple[Untied, AutoEntropy]:
    x, period = table.values, recipe.period
    # Mostly there are no ties, and the estimator's own sorts tell. Angles are spread before they
    # are wrapped, while equal ones are still equal; but wrapping may also make ties.
    with suppress(Tied):
        sample = without_ties(x, recipe) if len(period) else as_it_is(x, no_fault())
        return _estimate_untied(table, sample, recipe, wary=True)
    x = wrap(x, period)
    sample = without_ties(x, recipe)
    _spread_single_values(x, sample, recipe)
    return _estimate_untied(table, sample, recipe, wary=False)


def _spread_single_values(x: Floats, sample: Untied, recipe: Recipe) -> None:
    """Values that stand alone were rounded too, and a linear map could lay their lattice bare."""
    firsts = sample.copies.firsts
    for j in np.flatnonzero(sample.spread).tolist():
        column = sample.x[:, j]
        single = np.flatnonzero(column == (x[firsts, j] if len(firsts) else x[:, j]))
        if len(single) > max(len(column) / 10, 10):
            step = np.diff(np.sort(column[single])).min()
            shifts = np.random.default_rng([recipe.seed, j]).uniform(-0.5, 0.5, len(single))
            column[single] = np.clip(column[single] + step * shifts, recipe.low[j], recipe.high[j])


def _estimate_untied(
    table: Table, sample: Untied, recipe: Recipe, wary: bool
) -> tuple[Untied, AutoEntropy]:
    raise_fault(sample.fault, table)
    period = recipe.period if len(recipe.period) else None
    estimate = auto_entropy(sample.x, recipe.k, recipe.low, recipe.high, period, wary=wary)
    copies = sample.copies
    if len(copies.counts):
        scales = deviations(sample.x, recipe.period)
        x = divide_columns(sample.x, scales)
        metric = choose_metric(x, np.inf, recipe.period if period is None else period / scales, 0)
        local = weigh_copies(estimate.local, x, copies.counts, copies.groups, recipe.k, metric)
        estimate = estimate._replace(local=local)
    return sample, estimate
