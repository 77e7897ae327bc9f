"""Parts of a sample, as the analyses need them."""

import numpy as np

from fastknn.api.prepared import Data, Prepared, prepare
from fastknn.inputs.options import Options
from fastknn.inputs.tables import Table
from fastknn.jit.compiling import Floats


def check_single(data: Data) -> Data:
    for table in data.tables:
        if table.values.ndim > 2:
            raise ValueError(
                f"{table.argument} must have the shape (n,) or (n, d), not {table.values.shape}: "
                "pass a batch one sample at a time"
            )
    return data


def distinct_values(sample: Prepared) -> Floats:
    """The rows that the prepared columns stand for, as they came, with all tables side by side."""
    values = np.concatenate([table.values for table in sample.data.tables], axis=1)
    values = values if sample.rows is None else values[sample.rows]
    return values[sample.copies.firsts] if len(sample.copies.firsts) else values


def with_values(data: Data, values: Floats) -> Data:
    """The same columns with other rows."""
    parts = zip(data.tables, data.spans(), strict=True)
    return data._replace(tables=[table._replace(values=values[:, span]) for table, span in parts])


def prepare_unmerged(data: Data, values: Floats, options: Options) -> Prepared:
    """Prepare these rows of the data's columns, taking none for a copy of another."""
    numbers = Table(np.arange(len(values), dtype=np.float64)[:, None], "the row numbers")
    data = with_values(data, values)
    sample = prepare(joined(data, Data([numbers], [False], np.empty(0))), options)
    return sample._replace(data=data, variables=sample.variables[:-1], levels=sample.levels[:-1])


def joined(one: Data, other: Data) -> Data:
    periods = [
        d.period if len(d.period) else np.full(len(d.is_label), np.inf) for d in (one, other)
    ]
    period = np.concatenate(periods) if len(one.period) or len(other.period) else one.period
    return Data(one.tables + other.tables, one.is_label + other.is_label, period)
