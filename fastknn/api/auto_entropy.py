"""The default entropy estimator from end to end: checks, ties, and the estimate."""

from contextlib import suppress

import numpy as np

from fastknn.api.named_entropy import check, rescaled, without_ties
from fastknn.estimators.adaptive.degenerate import DependentColumns
from fastknn.estimators.adaptive.entropy import AutoEntropy, Tied, auto_entropy
from fastknn.estimators.classical.weights import weigh_copies
from fastknn.inputs.capacity import check_capacity
from fastknn.inputs.faults import INSEPARABLE, Fault, no_fault, raise_fault
from fastknn.inputs.options import Options
from fastknn.inputs.tables import Table
from fastknn.numerics.arrays import deviations, divide_columns, wrap
from fastknn.rows.rounding import spread_singles
from fastknn.rows.ties import Untied, as_it_is
from fastknn.search.index import choose_metric

_COPIES = 10  # of the sample at the peak, itself included


def default_entropy(table: Table, options: Options) -> tuple[Untied, AutoEntropy]:
    """What was done about ties, and the estimate, with a local value for each row of the table."""
    n, d = table.values.shape
    check_capacity(table.argument, n, d, _COPIES)
    raise_fault(check(table.values, options), table)
    try:
        return _estimate(table, options)
    except DependentColumns as error:
        *others, last = map(table.describe, error.columns)
        raise ValueError(
            f"{', '.join(others)} and {last} determine each other, so the entropy is -inf: "
            "leave one of them out"
        ) from None
    except Tied:
        raise_fault(Fault(INSEPARABLE, 0, 0.0), table)
        raise


def _estimate(table: Table, options: Options) -> tuple[Untied, AutoEntropy]:
    x, period = table.values, options.period
    # Mostly there are no ties, and the estimator's own sorts tell. Angles are spread before they
    # are wrapped, while equal ones are still equal; but wrapping may also make ties.
    with suppress(Tied):
        sample = without_ties(x, options) if len(period) else as_it_is(x, no_fault())
        return _estimate_untied(table, sample, options, wary=True)
    x = wrap(x, period)
    sample = without_ties(x, options)
    tied = x[sample.copies.firsts] if len(sample.copies.firsts) else x
    for j in np.flatnonzero(sample.spread).tolist():
        rng = np.random.default_rng([options.seed, j])
        spread_singles(sample.x[:, j], tied[:, j], options.low[j], options.high[j], rng)
    return _estimate_untied(table, sample, options, wary=False)


def _estimate_untied(
    table: Table, sample: Untied, options: Options, wary: bool
) -> tuple[Untied, AutoEntropy]:
    raise_fault(sample.fault, table)
    estimate = auto_entropy(
        sample.x, options.k, options.low, options.high, options.period, wary=wary
    )
    copies = sample.copies
    if len(copies.counts):
        scales = deviations(sample.x, options.period)
        x = divide_columns(sample.x, scales)
        metric = choose_metric(x, np.inf, rescaled(options, scales)[0].period, 0)
        local = weigh_copies(estimate.local, x, copies.counts, copies.groups, options.k, metric)
        estimate = estimate._replace(local=local)
    return sample, estimate
