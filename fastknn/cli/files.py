"""Read a file into a sheet. Arrow is imported late, since NumPy's own formats do without it."""

from argparse import Namespace
from pathlib import Path
from statistics import mode
from typing import Any
from zipfile import BadZipFile

import numpy as np

from fastknn.cli.sheet import Column, Sheet


def read_sheet(file: str, arguments: Namespace) -> Sheet:
    suffix = Path(file).suffix.lower()
    if suffix in (".npy", ".npz"):
        sheet = _read_numpy(file)
    elif suffix in (".parquet", ".pq"):
        from fastknn.cli.arrow import read_parquet

        sheet = read_parquet(file)
    else:
        from fastknn.cli.text import read_text

        sheet = read_text(file, arguments)
    if not sheet.columns or not len(sheet.columns[0].numbers):
        raise ValueError(f"{file} has no rows of data")
    sheet.labels = sheet.find(arguments.labels)
    return sheet


def _read_numpy(file: str) -> Sheet:
    try:
        loaded = np.load(file, mmap_mode="r")
        arrays = {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except (ValueError, EOFError, BadZipFile):
        raise ValueError(f"{file} is not a NumPy array of numbers, or is damaged") from None
    lengths = {name: len(x) for name, x in arrays.items() if np.ndim(x) in (1, 2)}
    if not lengths:
        shapes = ", ".join(str(np.shape(x)) for x in arrays.values()) or "nothing"
        raise ValueError(f"{file} must have the shape (n,) or (n, d), not {shapes}")
    rows = mode(sorted(lengths.values(), reverse=True))
    columns, notes = [], []
    for name, x in arrays.items():
        if lengths.get(name) != rows:
            notes.append(f"left out array {name!r}: it is not a table of {rows} rows")
        elif x.dtype.names:
            columns += [_column(field, x[field]) for field in x.dtype.names]
        elif x.ndim == 2:
            columns += [_column(f"{name}[{j}]" if name else str(j), c) for j, c in enumerate(x.T)]
        else:
            columns.append(_column(name or "0", x))
    return Sheet(columns, notes, loaded if "" in arrays and not loaded.dtype.names else None)


def _column(name: str, values: Any) -> Column:
    if values.dtype.kind in "biuf" and values.ndim == 1:
        return Column(name, values, values.tolist)
    return Column(name, np.full(len(values), np.nan), values.tolist, f"{values.dtype} values")
