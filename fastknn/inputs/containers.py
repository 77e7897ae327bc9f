"""What users' containers hold, as NumPy arrays. Data frames are read through narwhals."""

import sys
from collections.abc import Mapping
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastknn.inputs.capacity import check_capacity

_BUILT_IN = np.ndarray, list, tuple  # these never pay for importing narwhals


class Contents(NamedTuple):
    values: NDArray[Any]  # missing values are NaN, or None among objects
    name: Any = None
    is_categorical: bool = False
    levels: list[Any] | None = None  # of ordered categories, from the lowest up


def named_columns(data: Any) -> list[tuple[Any, Any]] | None:
    """The (name, column) pairs of a data frame, mapping or record array; None for anything else."""
    if fields := getattr(getattr(data, "dtype", None), "names", None):
        return [(name, data[name]) for name in fields]
    if isinstance(data, _BUILT_IN):
        return None
    if isinstance(data, Mapping):
        check_alignment({repr(name): column for name, column in data.items()})
        return list(data.items())
    data = _standard(data)
    if _is_a(data, "pandas", "DataFrame"):  # narwhals refuses repeated names
        return list(data.items())
    frame = None if hasattr(data, "dtype") else _eager_frame(data)
    return None if frame is None else [(column.name, column) for column in frame.iter_columns()]


def contents(data: Any, description: str) -> Contents:
    """Read an array, a nested list or a single column."""
    if isinstance(data, np.ndarray):
        return Contents(_with_gaps(np.asarray(data), np.ma.getmask(data)))
    if isinstance(data, list | tuple):
        return Contents(_from_lists(data, description))
    if (sparse := sys.modules.get("scipy.sparse")) and sparse.issparse(data):
        check_capacity(description, data.shape[0], np.prod(data.shape[1:]), 3)
        return Contents(data.toarray())
    name = None if (name := getattr(data, "name", None)) == "" else name
    if not isinstance(getattr(data, "dtype", None), np.dtype):
        import narwhals.stable.v2 as nw

        series = nw.from_native(_standard(data), series_only=True, pass_through=True)
        if isinstance(series, nw.Series):
            values = series.to_numpy()
            if series.null_count():
                values = _with_gaps(values, series.is_null().to_numpy())
            is_categorical = series.dtype in (nw.Categorical, nw.Enum)
            # A polars Enum always has an order, whether or not it means anything.
            ordered = not series.implementation.is_polars() and nw.is_ordered_categorical(series)
            levels = series.cat.get_categories().to_list() if ordered else None
            return Contents(values, name, is_categorical, levels)
    return Contents(_with_gaps(np.asarray(data)), name)


def labelled_like(table: Any, values: NDArray[Any], names: list[Any], kept: list[int]) -> Any:
    """A value for each `kept` column of `table`, or for each two, in the same kind of container."""
    if isinstance(table, Mapping):
        rows = values.tolist()
        rows = rows if values.ndim == 1 else [dict(zip(names, row, strict=True)) for row in rows]
        return dict(zip(names, rows, strict=True))
    if isinstance(table, _BUILT_IN):
        return values
    if _is_a(table := _standard(table), "pandas", "DataFrame"):
        pandas, labels = sys.modules["pandas"], table.columns[kept]
        if values.ndim == 1:
            return pandas.Series(values, labels)
        return pandas.DataFrame(values, labels, labels)
    if (frame := _eager_frame(table)) is None:
        return values
    import narwhals.stable.v2 as nw

    # Other frames have no row labels.
    return nw.from_numpy(np.atleast_2d(values), names, backend=frame.implementation).to_native()


def check_alignment(variables: dict[str, Any]) -> None:
    """Rows are paired by position, which is wrong if their labels would pair them otherwise."""
    indexed = [(name, index) for name, v in variables.items() if (index := _index(v)) is not None]
    for name, index in indexed[1:]:
        first_name, first = indexed[0]
        if not index.equals(first) and _are_out_of_step(first, index):
            raise ValueError(
                f"{first_name} and {name} have the same index in different orders, or with "
                "different gaps: align them with reindex, or pair them by position with to_numpy"
            )


def _index(data: Any) -> Any:
    if isinstance(data, _BUILT_IN):
        return None
    if isinstance(data, Mapping):
        return next((index for index in map(_index, data.values()) if index is not None), None)
    if _is_a(data, "xarray", "DataArray") and data.ndim in (1, 2):
        return data.indexes.get(data.dims[0])
    return data.index if _is_a(data, "pandas", "Series", "DataFrame") else None


def _are_out_of_step(first: Any, second: Any) -> bool:
    """A constant shift between shared labels is a lag, which is meant."""
    if not first.is_unique:
        return second.isin(first).all() and first.isin(second).all()
    places = first.get_indexer(second)
    shared = np.flatnonzero(places >= 0)
    return len(np.unique(places[shared] - shared)) > 1


def _is_a(data: Any, module: str, *classes: str) -> bool:
    """`isinstance`, without importing a library that the user has not."""
    library = sys.modules.get(module)
    return isinstance(data, tuple(getattr(library, name, ()) for name in classes))


def _standard(data: Any) -> Any:
    """The frame or series for a relative of one that narwhals does not know."""
    if _is_a(data, "xarray", "DataArray") and data.ndim == 2 and data.dims[1] in data.indexes:
        return data.to_pandas()
    if _is_a(data, "pandas", "MultiIndex"):
        return data.to_frame()
    if _is_a(data, "pandas", "Index") or _is_a(data, "pandas.api.extensions", "ExtensionArray"):
        return sys.modules["pandas"].Series(data)
    if _is_a(data, "pyarrow", "RecordBatch"):
        return sys.modules["pyarrow"].table(data)
    if _is_a(data, "pyarrow", "Array"):
        return sys.modules["pyarrow"].chunked_array([data])
    return data


def _eager_frame(data: Any) -> Any:
    import narwhals.stable.v2 as nw

    frame = nw.from_native(data, pass_through=True)
    frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    return frame if isinstance(frame, nw.DataFrame) else None


def _from_lists(rows: Any, description: str) -> NDArray[Any]:
    if _holds_masks(rows):  # NumPy would drop them
        rows = [
            np.nan if row is np.ma.masked else contents(row, description).values for row in rows
        ]
    try:
        array = np.asarray(rows)
    except ValueError as error:
        raise ValueError(f"the rows of {description} differ in length") from error
    # Beside text, NumPy would turn numbers into text too.
    return _with_gaps(np.array(rows, object) if array.dtype.kind in "US" else array)


def _holds_masks(items: Any) -> bool:
    kinds = set(map(type, items))
    if kinds and kinds <= {list, tuple}:
        return _holds_masks(list(chain.from_iterable(items)))
    return any(issubclass(kind, np.ma.MaskedArray) for kind in kinds)


def _with_gaps(array: NDArray[Any], missing: Any = np.False_) -> NDArray[Any]:
    """The array with NaN or None for the `missing` items, and for pandas' own missing values."""
    if array.dtype == object and "pandas" in sys.modules:
        missing = missing | sys.modules["pandas"].isna(array)
    if array.dtype.kind in "cmMV" or not missing.any():
        return array
    array = array.astype(float if array.dtype.kind in "biuf" else object)
    array[missing] = None
    return array
