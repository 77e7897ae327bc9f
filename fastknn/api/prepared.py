"""Prepare variables once, then estimate the information between any of them, again and again.

options = information_options(k=4, method="auto")
data = read_variables({"x": x, "y": y})
sample = prepare(data, options)
x, y = sample.variables
information([x, y], [], options, sample.copies)
information([shuffled(x, rows), y], [], options)
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from fastknn.api.named_information import (
    check,
    check_untied,
    with_copies,
)
from fastknn.estimators.adaptive.information.reading import Column
from fastknn.estimators.classical.result import Information
from fastknn.estimators.variables import Variable, read_columns
from fastknn.estimators.variables import information as distinct_information
from fastknn.inputs import arguments
from fastknn.inputs.capacity import check_capacity
from fastknn.inputs.faults import Fault, raise_fault
from fastknn.inputs.labels import as_labelled_table, check_alignment
from fastknn.inputs.options import AUTO, Options
from fastknn.inputs.tables import Table
from fastknn.jit.compiling import Floats, Integers
from fastknn.numerics.arrays import complete_rows, take_rows, wrap
from fastknn.numerics.columns import stack
from fastknn.rows.grouping import Copies, group_rows
from fastknn.rows.joint import Joint, sort_and_untie, spread_columns

_PEAK_COPIES = (8, 15)  # memory over that of the data: for a named method, and for the default
_LEAST_MEETINGS = 10  # pairs of rows that chance would put in one cell


class Data(NamedTuple):
    """Variables with equally many rows. A table may still be a batch, or have missing values."""

    tables: list[Table]
    is_label: list[bool]  # for every column of every table
    period: Floats  # likewise, or empty

    def locate(self, column: int) -> tuple[Table, int]:
        for table in self.tables:
            if column < table.values.shape[-1]:
                break
            column -= table.values.shape[-1]
        return table, column

    def spans(self) -> list[slice]:
        """Where the columns of each table are, among all."""
        edges = [0, *accumulate(table.values.shape[-1] for table in self.tables)]
        return [slice(first, last) for first, last in pairwise(edges)]

    def describe(self, column: int) -> str:
        return Table.describe(*self.locate(column))


def read_variables(variables: dict[str, Any], period: Any = None) -> Data:
    """`variables` maps argument names to what users passed. `period` runs over all columns."""
    check_alignment(variables)
    tables, is_label = [], []
    for name, variable in variables.items():
        table, labels = as_labelled_table(variable, name)
        tables.append(table)
        is_label += labels
        rows, first_rows = table.values.shape[-2], tables[0].values.shape[-2]
        if rows != first_rows:
            raise ValueError(
                f"{name} has {rows} rows, but {tables[0].argument} has {first_rows}: "
                "rows are samples, and must pair up"
            )
    periods = arguments.check_period(period, len(is_label))
    if len(periods):
        periods[is_label] = np.inf
    return Data(tables, is_label, periods)


class Prepared(NamedTuple):
    data: Data
    variables: list[list[Column]]  # one for each table
    size: int  # the rows of each column: those used, less the copies
    rows: Integers | None  # the input rows that were used, or None for all
    copies: Copies  # among those rows; its arrays are empty if there are none
    levels: Integers  # for every column, how many values it had before ties were spread


def prepare(data: Data, options: Options, omit: bool = False) -> Prepared:
    """Check one sample, merge its copied rows, spread its ties, and sort and score its columns."""
    first, copies = data.tables[0], _PEAK_COPIES[options.method == AUTO]
    check_capacity(first.argument, len(first.values), len(data.is_label), copies)
    x, rows = np.concatenate([table.values for table in data.tables], axis=1), None
    if omit and len(complete := complete_rows(x)) < len(x):
        x, rows = take_rows(x, complete), complete
    if not (fault := check(x, options)).code:
        sample = sort_and_untie(x, data.period, options.ties, options.seed)
        if options.method == AUTO and len(sample.copies.firsts) and _fills_table(sample):
            sample = _unmerged(x, data.period, options)
        fault = check_untied(sample, options)
    if fault.code:
        table, column = data.locate(fault.column)
        table = table if rows is None else table.without_missing(table.values[rows])
        raise_fault(Fault(fault.code, column, fault.value), table)

    columns = iter(read_columns(sample.tied, sample.columns, sample.levels, data.is_label, options))
    variables = [[next(columns) for _ in range(table.values.shape[1])] for table in data.tables]
    return Prepared(data, variables, len(sample.tied), rows, sample.copies, sample.levels)


def information(
    blocks: Sequence[Variable], given: Variable, options: Options, copies: Copies | None = None
) -> Information:
    """With the sample's `copies`, a local value for each row used, not each distinct row."""
    result = distinct_information(blocks, given, options)
    if copies is None or not len(copies.firsts):
        return result
    varying = [axes for block in blocks if (axes := [c.axis for c in block if c.varies])]
    if len(varying) < 2:
        return result._replace(local=result.local[copies.groups])
    columns = stack(varying, [c.axis for c in given if c.varies])
    return result._replace(local=with_copies(result.local, columns, copies, options.theiler))


def _fills_table(sample: Joint) -> bool:
    """Whether rows repeat by chance: a few discrete columns determine the rest.

    Were the repeats copies, some distinct rows would still meet in those columns.
    """
    rows, cells, possible = len(sample.tied), 1, 1
    chosen: list[int] = []
    if 2 * sample.levels.max() > rows:
        return False
    for j in sample.levels.argsort(kind="stable").tolist():
        found = len(group_rows(sample.tied.take([*chosen, j], axis=1), -1).counts)
        if found > cells:
            cells, possible = found, possible * int(sample.levels[j])
            chosen.append(j)
        if possible > max(rows, rows**2 / (2 * _LEAST_MEETINGS)):
            return False
    return True


def _unmerged(x: Floats, period: Floats, options: Options) -> Joint:
    spread = x.copy()
    levels = spread_columns(spread, options.seed)
    sample = sort_and_untie(spread, period, options.ties, options.seed)
    return sample._replace(tied=wrap(x, period), levels=levels)
