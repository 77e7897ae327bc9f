"""Read a file into a sheet. DuckDB reads tables, and finds a text's separator and header."""

import glob
import re
import tempfile
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from fastknn.cli.columns import Column, check_cuts, check_first_row, check_last_row
from fastknn.cli.sheet import Sheet

_MISSING = ["NA", "N/A", "n/a", "#N/A", "null", "NULL"]
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}
_BLANKS = " \u00a0\u2009\u202f"  # all of these are used between thousands
_OFFLINE: dict[str, Any] = dict.fromkeys(
    ["autoinstall_known_extensions", "autoload_known_extensions"], False
)
_NUMBER_TYPES = re.compile(r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|FLOAT|DOUBLE|DECIMAL\(.*\)")


def read_sheet(arguments: Namespace) -> Sheet:
    path = Path(arguments.file)
    sheet = _read_array(path) if path.suffix.lower() == ".npy" else _read_table(path, arguments)
    if not sheet.columns or not len(sheet.columns[0].numbers):
        raise ValueError(f"{path} has no rows of data")
    sheet.take_as_labels(arguments.labels)
    return sheet


def _read_array(path: Path) -> Sheet:
    try:
        array: Any = np.lib.format.open_memmap(path, "r")
    except ValueError as error:
        raise ValueError(f"{path} is not a NumPy array of numbers: {error}") from None
    if array.dtype.names and array.ndim == 1:
        return Sheet([Column.of(name, array[name]) for name in array.dtype.names])
    if array.ndim not in (1, 2):
        raise ValueError(f"{path} must have the shape (n,) or (n, d), not {array.shape}")
    array = array[:, None] if array.ndim == 1 else array
    return Sheet([Column.of(str(j), column) for j, column in enumerate(array.T)], whole=array)


def _read_table(path: Path, arguments: Namespace) -> Sheet:
    import duckdb  # a .npy file does without

    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config=_OFFLINE) as database:
        database.execute("SET enable_progress_bar = false")
        try:
            if path.suffix.lower() in (".parquet", ".pq"):
                return _read_parquet(database, path)
            copy = Path(folder, "table.csv")
            _copy_lines(path, copy, arguments)
            return _read_text(database, copy, arguments)
        except duckdb.Error as error:
            raise ValueError(f"cannot read {path}: {_cause(str(error))}") from None


def _read_parquet(database: Any, path: Path) -> Sheet:
    path.stat()  # words a missing file better than DuckDB does
    table = database.read_parquet(glob.escape(str(path.absolute())), hive_partitioning=False)
    numbers = [
        f"#{j}::DOUBLE" if _NUMBER_TYPES.fullmatch(str(kind)) else f"TRY_CAST(#{j}::TEXT AS DOUBLE)"
        for j, kind in enumerate(table.types, 1)
    ]
    return Sheet(_columns(table.columns, table.project(_cells(numbers))))


def _copy_lines(path: Path, copy: Path, arguments: Namespace) -> None:
    """DuckDB reads only UTF-8 with one kind of line end, and takes a row of blanks for data."""
    comment = f"|{re.escape(arguments.comment)}.*" if arguments.comment else ""
    ignored = re.compile(rf"\n(?:[ \t,;]*{comment})(?=\n)")
    try:
        with path.open(encoding=arguments.encoding) as source, copy.open("wb") as target:
            for _ in zip(range(arguments.skip), source, strict=False):
                pass
            while lines := source.read(2**20) + source.readline():
                if _separator(arguments) == " ":
                    lines = "\n".join(" ".join(line.split()) for line in lines.split("\n"))
                target.write(ignored.sub("", f"\n{lines}\n")[1:].encode())
    except UnicodeError:
        raise ValueError(
            f"{path} is not {arguments.encoding.removesuffix('-sig')} text: name its encoding, as "
            "in --encoding utf-16 or --encoding cp1252, or save it as CSV, .parquet or .npy"
        ) from None
    except LookupError:
        raise ValueError(f"--encoding {arguments.encoding} is not a known encoding") from None


def _read_text(database: Any, path: Path, arguments: Namespace) -> Sheet:
    markers = [before + text for text in ["", *(arguments.na or _MISSING)] for before in ("", " ")]
    separator = _separator(arguments)
    thousands = _BLANKS if arguments.thousands in ("space", " ") else arguments.thousands or ""
    if thousands == arguments.decimal:
        raise ValueError(f"--thousands and --decimal cannot both be {thousands!r}: name both marks")
    settings = {
        "delim": separator,
        "header": arguments.header,
        "nullstr": [marker for marker in markers if not separator or separator not in marker],
        "decimal_separator": arguments.decimal,
        "quote": '"',
        "comment": "",  # or else a row that begins with #DIV/0! would vanish
        "auto_type_candidates": ["DOUBLE"],
        "all_varchar": True,
    }
    found = _select(
        database, "Delimiter, SkipRows, HasHeader, Columns", "sniff_csv", path, settings
    )
    [(found_separator, skipped, header, columns)] = found.fetchall()
    names = [column["name"] if header else str(j) for j, column in enumerate(columns)]
    cells = _cells([_number(f"#{j + 1}", arguments.decimal, thousands) for j in range(len(names))])
    sheet = Sheet(_columns(names, _select(database, cells, "read_csv", path, settings)))
    if not len(sheet.columns[0].numbers):
        return sheet
    if len(names) == 1 and sheet.columns[0].is_all_text():
        _explain_single_column(database, path, settings, sheet.columns[0])
    if skipped:
        _check_lines_above(path, skipped, header, len(sheet.columns[0].numbers))
        sheet.notes.append(f"skipped {skipped} line{'s' * (skipped > 1)} above the table")
    if arguments.header is None:
        check_first_row(sheet.columns, header)
    if not header:
        sheet.notes.append("there is no header, so the columns are numbered from 0")
        if separator is None and found_separator == ",":
            check_cuts(sheet.columns)
    check_last_row(sheet.columns)
    return sheet


def _separator(arguments: Namespace) -> str | None:
    """None leaves the choice to DuckDB, which would cut the rows at their decimal commas."""
    if arguments.sep is None and arguments.decimal == ",":
        return "\t" if arguments.file.lower().endswith(".tsv") else ";"
    return _SEPARATORS.get(arguments.sep, arguments.sep)


def _number(cell: str, decimal: str, thousands: str) -> str:
    """SQL for a cell's value, or NULL. With a decimal comma, 1.234 must not pass as a number."""
    if thousands:
        marks = "".join(f"\\x{{{ord(mark):x}}}" for mark in thousands)
        cell = rf"regexp_replace({cell}, '[{marks}](\d{{3}})\b', '\1', 'g')"
    if decimal == ",":
        cell = f"translate({cell}, ',.', '.,')"
    return f"TRY_CAST({cell} AS DOUBLE)"


def _cells(numbers: list[str]) -> str:
    """SQL for each column twice: the cells that are numbers, and those that are not."""
    return ", ".join(
        f"coalesce({number}, 'nan') AS n{j}, IF({number} IS NULL, trim(#{j + 1}::TEXT), NULL) t{j}"
        for j, number in enumerate(numbers)
    )


def _columns(names: list[str], cells: Any) -> list[Column]:
    arrays = cells.fetchnumpy()
    return [
        Column(name.removeprefix("# ").strip(), arrays[f"n{j}"], np.ma.asarray(arrays[f"t{j}"]))
        for j, name in enumerate(names)
    ]


def _explain_single_column(database: Any, path: Path, settings: Any, column: Column) -> None:
    """If no separator fits every row, DuckDB takes each as one cell. Have it name the misfit."""
    lenient = settings | {"ignore_errors": True}
    found = _select(database, "Delimiter, len(Columns)", "sniff_csv", path, lenient)
    [(separator, width)] = found.fetchall()
    if width > 1:
        strict = {"auto_detect": False, "columns": {f"c{j}": "TEXT" for j in range(width)}}
        _select(database, "count(#1)", "read_csv", path, strict | {"delim": separator}).fetchall()
    raise ValueError(
        f"rows such as {column.text.compressed()[-1]!r} do not split into columns of numbers: name "
        "the separator (--sep space, --sep tab) or a decimal comma ('--decimal ,'), or use "
        "--skip N or --comment MARK for lines that are no part of the table"
    )


def _check_lines_above(path: Path, skipped: int, header: bool, rows: int) -> None:
    """What DuckDB skipped may be a header, a row or a whole table that it could not match."""
    with path.open(encoding="utf-8") as lines:
        last = [line.strip() for _, line in zip(range(skipped), lines, strict=False)][-1]
    if not last.startswith(("#", "%", "//", "sep=")) and (not header or skipped > rows):
        raise ValueError(
            f"the line {last!r} has another number of fields than the rows below it: skip a title "
            "with --skip N, or use '--decimal ,' for decimal commas"
        )


def _cause(message: str) -> str:
    """The part of DuckDB's message that is not about its own options."""
    if found := re.search(r"Line: (.*)\nExpected Number of Columns: (\d+) Found: (\d+)", message):
        return (
            f"the row {found[1].rpartition('Line: ')[2]!r} does not have the {found[2]} fields of "
            "the others: mend it, or ignore it with --comment MARK or --skip N"
        )
    if "sniffing" in message:
        return "rows differ in their number of fields, a quote is not closed, or --sep is wrong"
    return message.partition("\n")[0].partition(": ")[2]


def _select(database: Any, wanted: str, function: str, path: Path, settings: dict[str, Any]) -> Any:
    given = {name: value for name, value in settings.items() if value is not None}
    named = ", ".join(f"{name} = ${name}" for name in given)
    query = f"SELECT {wanted} FROM {function}($path, {named})"
    return database.execute(query, given | {"path": str(path)})
