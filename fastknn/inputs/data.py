"""The variables of one call, side by side, with what is known of their columns and rows."""

from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from fastknn.inputs.arguments import check_period
from fastknn.inputs.containers import check_alignment
from fastknn.inputs.faults import Fault, raise_fault
from fastknn.inputs.labels import Codes, as_labelled_table
from fastknn.inputs.tables import Table, as_table
from fastknn.jit.compiling import Floats, Integers


class Data(NamedTuple):
    """Variables with equally many rows. A table may still be a batch, or have missing values."""

    tables: list[Table]
    is_label: list[bool]  # for every column of every table
    period: Floats  # likewise, or empty
    weights: Table | None = None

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

    def values(self) -> Floats:
        """All columns side by side. It may be the user's own array: never write to it."""
        if len(self.tables) == 1:
            return self.tables[0].values
        return np.concatenate([table.values for table in self.tables], axis=-1)

    def take(self, rows: Integers | slice) -> "Data":
        """Some rows of one sample."""
        *tables, weights = (
            t and t._replace(values=t.values[rows]) for t in (*self.tables, self.weights)
        )
        return Data(tables, self.is_label, self.period, weights)  # type: ignore[arg-type]

    def beside(self, other: "Data") -> "Data":
        """The variables of both, for the same rows."""
        period = self.period
        if len(self.period) or len(other.period):
            period = np.concatenate([_every_period(self), _every_period(other)])
        return Data(
            self.tables + other.tables, self.is_label + other.is_label, period, self.weights
        )

    def single(self) -> "Data":
        """Refuse a batch."""
        for table in self.tables + [self.weights] * bool(self.weights):
            if table and table.values.ndim > 2:
                raise ValueError(
                    f"{table.argument} must have the shape (n,) or (n, d), not "
                    f"{table.values.shape}: pass a batch one sample at a time"
                )
        return self

    def refuse_labels(self, remedy: str, width: int | None = None) -> None:
        """In all columns, or in the first so many."""
        if any(self.is_label[:width]):
            raise TypeError(f"{self.describe(self.is_label.index(True))} holds labels: {remedy}")

    def raise_fault(self, fault: Fault, rows: Integers | None) -> None:
        """For a fault that was found in all columns, and in the given rows."""
        if fault.code:
            table, column = self.locate(fault.column)
            if rows is not None:
                left_out = "missing values" if self.weights is None else "unused rows"
                argument = f"{table.argument} (without its {left_out})"
                table = Table(table.values[rows], argument, table.names)
            raise_fault(fault._replace(column=column), table)


def read_variables(variables: dict[str, Any], period: Any = None, weights: Any = None) -> Data:
    """`variables` maps argument names to what users passed. `period` runs over all columns."""
    check_alignment(variables | {"weights": weights})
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
    return Data(tables, is_label, _periods(period, is_label), read_weights(weights, tables[0]))


def read_numbers(x: Any, argument: str, period: Any, weights: Any) -> Data:
    """One variable without labels."""
    check_alignment({argument: x, "weights": weights})
    table = as_table(x, argument)
    d = table.values.shape[-1]
    return Data([table], [False] * d, check_period(period, d), read_weights(weights, table))


def read_two_samples(x: Any, y: Any, period: Any, weights: Any) -> list[Data]:
    """With the same columns, and the same codes for labels. Only x, if y is a distribution."""
    is_law, known = hasattr(y, "logpdf"), Codes()
    is_pair = isinstance(weights, tuple | list) and len(weights) == 2
    if weights is not None and not is_pair and not is_law:
        raise ValueError("weights must be a pair: those of x and those of y, with None for equal")
    of_x, of_y = weights if is_pair else (weights, None)
    check_alignment({"x": x, "weights": of_x})
    first, is_label = as_labelled_table(x, "x", known=known)
    periods = _periods(period, is_label)
    samples = [Data([first], is_label, periods, read_weights(of_x, first))]
    if is_law:
        return samples
    check_alignment({"y": y, "weights": of_y})
    second, own = as_labelled_table(y, "y", known=known)
    # Which columns hold labels is put in the order of x just as the values are.
    if second._replace(values=np.array([own])).aligned_with(first).values[0].tolist() != is_label:
        raise TypeError("x and y must have labels in the same columns, and numbers in the others")
    reference = Data([second.aligned_with(first)], is_label, periods, read_weights(of_y, second))
    return [*samples, reference]


def _every_period(data: Data) -> Floats:
    return data.period if len(data.period) else np.full(len(data.is_label), np.inf)


def _periods(period: Any, is_label: list[bool]) -> Floats:
    periods = check_period(period, len(is_label))
    if len(periods):
        periods[is_label] = np.inf
    return periods


def read_weights(weights: Any, table: Table) -> Table | None:
    """One for each row of the table, as a column. A batch has the shape (..., n)."""
    if weights is None:
        return None
    n, values = table.values.shape[-2], as_table(weights, "weights").values
    name = "weights" if table.argument == "x" else f"the weights of {table.argument}"
    if values.shape[-2:] != (n, 1):
        if values.shape[-1] != n or table.values.ndim == 2:
            raise ValueError(
                f"{name} must be one number for each of the {n} rows, not of shape "
                f"{np.shape(weights)}"
            )
        values = values[..., None]
    check_weights(values, name)
    return Table(values, "weights")


def check_weights(values: Floats, name: str) -> None:
    """They have the shape (..., n, 1)."""
    for problem, found in [
        ("a missing value (NaN)", np.isnan(values)),
        ("an infinite value", np.isinf(values)),
        ("a negative value", values < 0),
    ]:
        if found.any():
            advice = ": if they are logarithms, pass exp(w - max(w))" * ("negative" in problem)
            raise ValueError(f"{name} has {problem} in row {np.argwhere(found)[0, -2]}{advice}")
    if not values.any(axis=-2).all():
        raise ValueError(f"{name} are all zero, which leaves no rows")
