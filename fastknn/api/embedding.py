"""Delayed copies of time series, with no window across the border of a trial."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastknn.inputs.arguments import whole_number
from fastknn.inputs.containers import check_alignment, contents
from fastknn.inputs.data import Data, read_variables
from fastknn.inputs.faults import check_sample, raise_fault
from fastknn.inputs.options import Options, is_adaptive
from fastknn.inputs.tables import Table
from fastknn.jit.compiling import Integers
from fastknn.numerics.arrays import complete_rows, deviations, take_rows

SOURCE, TARGET, GIVEN = range(3)
Copy = tuple[int, int]  # a series, and how many steps back


class Clock(NamedTuple):
    """The rows of the input, trial after trial."""

    rows: Integers
    trial: Integers  # from 0 on
    time: Integers  # since the trial began


class Embedding(NamedTuple):
    lags: list[int]
    history: int
    source_history: int
    delay: int
    has_given: bool
    clock: Clock

    def source_past(self, lag: int) -> list[Copy]:
        return [(SOURCE, lag + step * self.delay) for step in range(self.source_history)]

    def conditions(self, lags: Sequence[int]) -> list[Copy]:
        """A common driver may act at any time since the source's oldest value."""
        own = range(1, 1 + self.history * self.delay, self.delay)
        asked = {back for lag in lags for _, back in self.source_past(lag)}
        given = {*own, *asked, *range(1, max(asked), self.delay)} if self.has_given else ()
        return [(TARGET, back) for back in own] + [(GIVEN, back) for back in sorted(given)]

    def apply(self, data: Data, variables: Sequence[Sequence[Copy]]) -> tuple[Data, Integers]:
        """A table for each variable, at the times with a whole window; and those, on the clock."""
        at = np.flatnonzero(self.clock.time >= max(back for v in variables for _, back in v))
        rows, spans = self.clock.rows, data.spans()
        tables, columns = [], []
        for copies in variables:
            values = [data.tables[series].values[rows[at - back]] for series, back in copies]
            names = [name for copy in copies for name in _names(data.tables[copy[0]], copy[1])]
            argument = data.tables[copies[0][0]].argument
            tables.append(Table(np.hstack(values), f"the delayed {argument}", tuple(names)))
            columns += [j for series, _ in copies for j in range(len(data.is_label))[spans[series]]]
        period = data.period[columns] if len(data.period) else data.period
        weights = data.weights and data.weights._replace(values=data.weights.values[rows[at]])
        return Data(tables, [data.is_label[j] for j in columns], period, weights), at


def read_series(
    series: Sequence[Any],
    lag: Any,
    history: Any,
    source_history: Any,
    delay: Any,
    trials: Any,
    period: Any,
    weights: Any,
    options: Options,
) -> tuple[Data, Embedding]:
    """`series` are the source, the target, and the given ones or None."""
    lags = [whole_number(each, "lag") for each in (lag if is_scan(lag) else [lag])]
    if not lags:
        raise ValueError("lag is an empty sequence")
    named = dict(zip(("source", "target", "given"), series, strict=True))
    if named["given"] is None:
        del named["given"]
    data = read_variables(named, period, weights)
    check_alignment(named | {"trials": trials})
    n = data.tables[0].values.shape[-2]
    embedding = Embedding(
        lags,
        whole_number(history, "history"),
        whole_number(source_history, "source_history"),
        whole_number(delay, "delay"),
        "given" in named,
        _read_trials(trials, n),
    )
    window = max(1 + (history - 1) * delay, max(lags) + (source_history - 1) * delay)
    least = options.k + 1 + 2 * options.theiler
    if (usable := np.count_nonzero(embedding.clock.time >= window)) < least:
        raise ValueError(
            f"the series have {n} rows, but this lag, history and k need {window + least}"
            if trials is None
            else f"this lag and history use up the first {window} rows of each trial, which leaves "
            f"{usable} rows, but k needs {least}: use a shorter lag, or check that the rows of a "
            "trial share their label"
        )
    return data, embedding


def is_scan(lag: Any) -> bool:
    return isinstance(lag, Sequence) or np.ndim(lag) > 0


def scaled(data: Data, options: Options) -> tuple[Data, Options]:
    """Check and scale each whole series, so that its delayed copies share one scale."""
    tables, periods = [], data.period.copy()
    for table, columns in zip(data.tables, data.spans(), strict=True):
        known = table.values.copy()
        known = take_rows(known, complete_rows(known)) if options.omit else known
        raise_fault(check_sample(known, options.k + 1), table)
        if options.rescale and not is_adaptive(options.method):
            scales = np.where(data.is_label[columns], 1.0, deviations(known, periods[columns]))
            table = table._replace(values=table.values / scales)
            if len(periods):
                periods[columns] /= scales
        tables.append(table)
    unscaled = options._replace(rescale=is_adaptive(options.method))
    return Data(tables, data.is_label, periods, data.weights), unscaled


def _names(table: Table, back: int) -> list[str]:
    width = table.values.shape[1]
    names = table.names or [table.argument + f"[{j}]" * (width > 1) for j in range(width)]
    return [f"{name} at lag {back}" for name in names]


def _read_trials(trials: Any, n: int) -> Clock:
    """Trials may follow each other, or take turns row by row."""
    places = np.arange(n)
    if trials is None:
        return Clock(places, np.zeros(n, np.int64), places)
    labels = contents(trials, "trials").values
    if labels.shape not in ((n,), (n, 1)):
        raise ValueError(
            f"trials must be one label for each of the {n} rows, not of shape {labels.shape}"
        )
    numbers: dict[Any, int] = {}
    codes = np.array([numbers.setdefault(label, len(numbers)) for label in labels.ravel().tolist()])
    if any(label is None or label != label for label in numbers):
        raise ValueError("trials has a missing value: every row needs a label")
    rows = codes.argsort(kind="stable")
    # A label that comes back after more than one turn, as in a second session, is a new trial.
    starts = np.r_[True, (np.diff(codes[rows]) != 0) | (np.diff(rows) > len(numbers))]
    return Clock(rows, starts.cumsum() - 1, places - np.maximum.accumulate(places * starts))
