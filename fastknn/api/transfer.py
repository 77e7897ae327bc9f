"""Transfer entropy: conditional information between delayed copies of time series."""

from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastknn.api.driver import Result, report
from fastknn.api.prepared import Subsample, estimate_information
from fastknn.estimators.classical.result import Information
from fastknn.estimators.variables import information
from fastknn.inputs.arguments import whole_number
from fastknn.inputs.data import Data, read_variables
from fastknn.inputs.faults import check_sample, raise_fault
from fastknn.inputs.options import AUTO, Options, information_options
from fastknn.inputs.tables import Table
from fastknn.numerics.arrays import complete_rows, deviations, take_rows


def transfer_entropy(
    source: ArrayLike,
    target: ArrayLike,
    *,
    given: ArrayLike | None = None,
    lag: int = 1,
    history: int = 1,
    source_history: int = 1,
    weights: ArrayLike | None = None,
    thin: int | None = None,
    k: int = 4,
    method: str = "auto",
    period: Any = None,
    rescale: bool | None = None,
    theiler: int = 0,
    base: float | None = None,
    ties: str = "spread",
    nan_policy: str = "raise",
    rng: Any = None,
    workers: int | None = None,
    full_output: bool = False,
) -> Any:
    """Estimate what the past of `source` tells about `target`, beyond the target's own past.

    That is I(target[t]; source[t - lag], ... | target[t - 1], ..., given[t - 1], ...). The options
    not listed here are `mutual_information`'s.

    Parameters
    ----------
    source, target : array_like, shape (n,), (n, d) or (..., n, d)
        Rows are evenly spaced times.
    given : array_like, optional
        Other series, whose past is conditioned on too.
    lag : int
        How many steps before the target the source's latest value lies.
    history : int
        How many past steps of `target` and of `given` to condition on.
    source_history : int
        How many consecutive steps of `source` to use.
    nan_policy : {"raise", "omit"}
        ``"omit"`` leaves out the times whose window has a missing value. Gaps are not closed up.

    Returns
    -------
    float, ndarray or Estimate
        Local values belong to the time of the target, and are NaN until a whole window has passed.

    Examples
    --------
    >>> source, noise = np.random.default_rng(0).normal(size=(2, 50_000))
    >>> round(transfer_entropy(source, np.roll(source, 1) + noise, base=2), 1)
    0.5
    """
    options = information_options(k, method, rescale, theiler, base, ties, nan_policy, thin, rng)
    lag, history = whole_number(lag, "lag"), whole_number(history, "history")
    source_history = whole_number(source_history, "source_history")
    series = {"source": source, "target": target} | ({} if given is None else {"given": given})
    data = read_variables(series, period, weights)
    window = max(history, lag + source_history - 1)
    n, least = data.tables[0].values.shape[-2], window + options.k + 1 + 2 * options.theiler
    if n < least:
        raise ValueError(f"the series have {n} rows, but this lag, history and k need {least}")
    delays = [(1, 0)] + [(0, lag + step) for step in range(source_history)]
    delays += [(which, 1 + step) for which in range(1, len(series)) for step in range(history)]

    def formula(part: Subsample) -> Information:
        now, *past = part.variables
        blocks = [list(chain(*past[:source_history])), now]
        return information(blocks, list(chain(*past[source_history:])), part.options)

    def measure(frame: Data) -> Result:
        embedded = _delayed(_checked(frame, options), delays, window)
        return estimate_information(
            formula, options._replace(rescale=options.method == AUTO), embedded
        )

    return report(measure, [data], options, workers, full_output, lead=window)


def _checked(data: Data, options: Options) -> Data:
    """Check and scale each whole series, so that its delayed copies share one scale."""
    tables, periods = [], data.period.copy()
    for table, columns in zip(data.tables, data.spans(), strict=True):
        known = table.values.copy()
        known = take_rows(known, complete_rows(known)) if options.omit else known
        raise_fault(check_sample(known, options.k + 1), table)
        if options.rescale and options.method != AUTO:
            scales = deviations(known, periods[columns])
            table = table._replace(values=table.values / scales)
            if len(periods):
                periods[columns] /= scales
        tables.append(table)
    return Data(tables, data.is_label, periods, data.weights)


def _delayed(data: Data, delays: list[tuple[int, int]], window: int) -> Data:
    """One table for each (series, delay), from the time `window` on."""
    tables, is_label, periods, spans = [], [], [], data.spans()
    for which, delay in delays:
        values, argument, names = data.tables[which]
        rows = values[window - delay : len(values) - delay]
        tables.append(Table(rows, f"{argument} at lag {delay}" if delay else argument, names))
        is_label += data.is_label[spans[which]]
        periods.append(data.period[spans[which]])
    return Data(tables, is_label, np.concatenate(periods), data.take(slice(window, None)).weights)
