"""The default entropy estimator from end to end: checks, ties, and the estimate."""

from contextlib import suppress

import numpy as np

from fastknn.api.named_entropy import check, rescaled, without_ties
from fastknn.api.recipe import Recipe
from fastknn.estimators.adaptive.degenerate import DependentColumns
from fastknn.estimators.adaptive.entropy import AutoEntropy, Tied, auto_entropy
from fastknn.estimators.classical.weights import weigh_copies
from fastknn.inputs.capacity import check_capacity
from fastknn.inputs.faults import INSEPARABLE, Fault, no_fault, raise_fault
from fastknn.inputs.tables import Table
from fastknn.numerics.arrays import deviations, divide_columns, wrap
from fastknn.rows.rounding import spread_singles
from fastknn.rows.ties import Untied, as_it_is
from fastknn.search.index import choose_metric

_COPIES = 10  # of the sample at the peak, itself included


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
    tied = x[sample.copies.firsts] if len(sample.copies.firsts) else x
    for j in np.flatnonzero(sample.spread).tolist():
        rng = np.random.default_rng([recipe.seed, j])
        spread_singles(sample.x[:, j], tied[:, j], recipe.low[j], recipe.high[j], rng)
    return _estimate_untied(table, sample, recipe, wary=False)


def _estimate_untied(
    table: Table, sample: Untied, recipe: Recipe, wary: bool
) -> tuple[Untied, AutoEntropy]:
    raise_fault(sample.fault, table)
    estimate = auto_entropy(sample.x, recipe.k, recipe.low, recipe.high, recipe.period, wary=wary)
    copies = sample.copies
    if len(copies.counts):
        scales = deviations(sample.x, recipe.period)
        x = divide_columns(sample.x, scales)
        metric = choose_metric(x, np.inf, rescaled(recipe, scales)[0].period, 0)
        local = weigh_copies(estimate.local, x, copies.counts, copies.groups, recipe.k, metric)
        estimate = estimate._replace(local=local)
    return sample, estimate
