"""A table that is taken column by column, beside a target and what is given."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from fastknn.api.driver import listed
from fastknn.inputs.arguments import check_period
from fastknn.inputs.containers import check_alignment, contents, named_columns
from fastknn.inputs.data import Data, read_variables, read_weights
from fastknn.inputs.tables import Table


class TableColumns(NamedTuple):
    """Columns are numbered without those that were named as the target or as given."""

    names: list[Any]
    kept: list[int]  # their positions in the table
    n: int
    usable: dict[int, Data]
    errors: dict[int, Exception]  # why the others are not
    target: Data | None
    given: Data | None
    weights: Table | None

    def check_length(self, k: int) -> None:
        if (n := self.n) <= k:
            transpose = "; rows are samples, so perhaps pass its transpose" * (len(self.names) > n)
            raise ValueError(f"table has {n} rows, but this k needs more than {k}{transpose}")


def read_table(table: Any, target: Any, given: Any, period: Any, weights: Any) -> TableColumns:
    columns = _columns_of(table)
    names, n = [name for name, _ in columns], len(columns[0][1])
    check_alignment({"table": table, "target": target, "given": given, "weights": weights})
    others: dict[str, tuple[Any, list[int]]] = {}  # each with its places among the periods
    width = len(columns)
    for role, variable in ("target", target), ("given", given):
        if isinstance(variable, str | Integral):
            variable = [variable]
        elif not isinstance(variable, list | tuple) or not 0 < len(variable) < min(n, len(names)):
            if variable is not None:
                rows, own = read_variables({role: variable}).single().tables[0].values.shape
                if rows != n:
                    raise ValueError(
                        f"{role} has {rows} rows, but table has {n}: they must pair up"
                    )
                others[role], width = (variable, list(range(width, width + own))), width + own
            continue
        places = [_position_of(name, names, role) for name in variable]
        others[role] = dict(columns[at] for at in places), places
    kept = [j for j in range(len(columns)) if all(j not in at for _, at in others.values())]
    if not kept:
        raise ValueError(f"table has no column besides the {' and the '.join(others)}")
    periods = check_period(period, width)

    def read(role: str, variable: Any, places: list[int]) -> Data:
        return read_variables({role: variable}, periods[places] if len(periods) else None)

    usable, errors = {}, dict[int, Exception]()
    for j, at in enumerate(kept):
        try:
            usable[j] = read("table", dict([columns[at]]), [at])
        except (TypeError, ValueError) as error:
            errors[j] = error
    target, given = (read(r, *others[r]) if r in others else None for r in ("target", "given"))
    masses = read_weights(weights, Table(np.empty((n, 0)), "x"))
    return TableColumns([names[at] for at in kept], kept, n, usable, errors, target, given, masses)


def _columns_of(table: Any) -> list[tuple[Any, Any]]:
    columns = named_columns(table)
    if columns is None:
        array = contents(table, "table").values
        if array.ndim != 2:
            raise ValueError(f"table must have the shape (n, d), not {array.shape}")
        columns = list(enumerate(array.T))
    if not columns:
        raise ValueError("table is empty: it has no columns")
    if len({np.shape(column)[:1] for _, column in columns} - {()}) != 1:
        raise ValueError("the columns of table must be one-dimensional and equally long")
    return columns


def _position_of(name: Any, names: list[Any], role: str) -> int:
    if names.count(name) != 1:
        shown = listed([repr(own) for own in names])
        raise ValueError(f"{role} {name!r} must name exactly one column of table: it has {shown}")
    return names.index(name)
