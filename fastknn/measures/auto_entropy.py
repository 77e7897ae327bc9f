"""The default entropy estimator from end to end: checks, ties, and the estimate."""

from contextlib import suppress

import numpy as np

from fastknn.estimators.auto import AutoEntropy, DependentColumns, Tied, auto_entropy
from fastknn.estimators.weights import weigh_copies
from fastknn.measures.named_entropy import check, without_ties
from fastknn.measures.recipe import Recipe
from fastknn.samples.columns import deviations, divide_columns, wrap
from fastknn.samples.faults import INSEPARABLE, Fault, no_fault, raise_fault
from fastknn.samples.tables import Table
from fastknn.samples.ties import Untied, as_it_is
from fastknn.search.index import choose_metric


def default_entropy(table: Table, recipe: Recipe) -> tuple[Untied, AutoEntropy]:
    """What was done about ties, and the estimate, with a local value for each row of the table."""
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
    x, period = wrap(table.values, recipe.period), recipe.period
    # The estimator's own sorts show ties, except in angles, which it rewrites first.
    if not len(period):
        with suppress(Tied):
            estimate = auto_entropy(x, recipe.k, recipe.low, recipe.high, wary=True)
            return as_it_is(x, no_fault()), estimate
    sample = without_ties(x, recipe)
    raise_fault(sample.fault, table)
    estimate = auto_entropy(sample.x, recipe.k, recipe.low, recipe.high, period)
    copies = sample.copies
    if len(copies.counts):
        scales = deviations(sample.x, period)
        x = divide_columns(sample.x, scales)
        metric = choose_metric(x, np.inf, period / scales if len(period) else period, 0)
        local = weigh_copies(estimate.local, x, copies.counts, copies.groups, recipe.k, metric)
        estimate = estimate._replace(local=local)
    return sample, estimate
