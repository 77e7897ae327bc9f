"""Which cells of a text table are numbers, and the checks that keep a misread from passing."""

import re
from argparse import Namespace
from contextlib import suppress
from typing import Any

import numpy as np
from pyarrow import ArrowInvalid, compute

from fastknn.cli.arrow import as_mask, numbers_among
from fastknn.cli.sheet import Column

_MISSING = ["NA", "N/A", "n/a", "#N/A", "null", "NULL"]
_BLANKS = " \u00a0\u2009\u202f"  # all of these are used between thousands
_NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)([ed][+-]?\d+)?|inf|infinity|nan)$"
# Digits among the signs of some other spelling, as in -1.234,5 or (12%); but not 31.01.2024.
_NUMBER_LIKE = re.compile(
    r"(?!\d\d?\.\d\d?\.\d+$)\W*\d(?:[\d.,;'’\s]|(?<=[eE;\s])[+-]|[eEdD](?=[+-]?\d+\b))*\W*"
)
_CELLS_TO_JUDGE = 2000


def _is_number(cell: str) -> bool:
    return bool(re.match(_NUMBER, cell.strip().replace(",", ".")))


class CellReader:
    """Reads numbers as the options say they are spelt, or else as the first `rows` show."""

    def __init__(self, rows: list[list[str]], separator: str, arguments: Namespace) -> None:
        self.rows = [[cell.strip() for cell in row] for row in rows]
        self.missing = ["", *(arguments.na or _MISSING)]
        marks = arguments.thousands or ""
        self.thousands = _BLANKS if marks in ("space", " ") else marks
        cells = [cell for row in self.rows[1:] for cell in row if _is_number(cell)]
        # Except between semicolons, 1,234 is as likely to be a thousand and more.
        commas = [c for c in cells if "," in c]
        commas = [
            c for c in commas if separator == ";" or not re.fullmatch(r"-?[1-9]\d?\d?,\d{3}", c)
        ]
        has_commas = len(commas) > sum("." in cell for cell in cells)
        self.decimal = arguments.decimal or ("," if has_commas else ".")
        if marks == self.decimal:
            raise ValueError(f"--thousands and --decimal cannot both be {marks!r}: name both marks")

    def has_header(self) -> bool:
        """Whether the first row is all text, or has text above a number."""
        first = [cell for cell in self.rows[0] if cell not in self.missing]
        numbers = [float(re.sub("[dD]", "e", c).replace(",", ".")) for c in first if _is_number(c)]
        words = {
            cell for cell in first if not _is_number(cell) and not _NUMBER_LIKE.fullmatch(cell)
        }
        below = (pair for row in self.rows[1:] for pair in zip(self.rows[0], row, strict=False))
        header = words == set(first) or any(name in words and _is_number(c) for name, c in below)
        if header:
            doubtful = 2 * len(numbers) >= len(self.rows[0])
        else:  # unnamed columns are saved as 0, 1, 2; years or wavelengths rise in even steps
            steps = {round(b - a, 9) for a, b in zip(numbers, numbers[1:], strict=False)}
            even = len(numbers) > 2 and len(steps) == 1 and min(steps) > 0
            doubtful = even or first == list(map(str, range(len(first))))
        if doubtful:
            shown = ", ".join(map(repr, first[:6])) + ", ..." * (len(first) > 6)
            raise ValueError(
                f"the first row ({shown}) could be names or data: say --header or --no-header"
            )
        return header

    def column(self, name: str, cells: Any) -> Column:
        plain = cells = compute.ascii_trim_whitespace(cells)
        missing = "|".join(re.sub(r"([ -/:-@\[-`{-~])", r"\\\1", mark) for mark in self.missing)
        present = compute.invert(compute.match_substring_regex(cells, f"^({missing})$"))
        if self.thousands:
            plain = compute.replace_substring_regex(plain, rf"[{self.thousands}](\d\d\d)\b", r"\1")
        if self.decimal == ",":  # and then 1.234 must not pass as a number
            plain = compute.replace_substring(compute.replace_substring(plain, ".", "?"), ",", ".")

        def as_written() -> list[Any]:
            gaps = {*self.missing, "nan", "NaN"}
            return [None if cell in gaps else cell for cell in cells.to_pylist()]

        with suppress(ArrowInvalid):
            return _checked(Column(name, numbers_among(plain, present), as_written))
        valid = compute.and_(present, compute.match_substring_regex(plain, _NUMBER))
        numbers = numbers_among(compute.replace_substring_regex(plain, "[dD]", "e"), valid)
        column = Column(name, numbers, as_written)
        is_text = compute.and_not(present, valid)
        if not (texts := cells.filter(is_text)[:_CELLS_TO_JUDGE].to_pylist()):
            return _checked(column)  # Fortran writes 1.5D+03
        misspelt = sum(bool(_NUMBER_LIKE.fullmatch(text)) for text in set(texts))
        distinct = np.unique(numbers[~np.isnan(numbers)][:_CELLS_TO_JUDGE])
        if len(distinct) + misspelt < len(set(texts)) - misspelt:
            return column._replace(holds=f"text, such as {texts[0][:40]!r}")
        return column._replace(fault=_stray(name, texts[0], 1 + int(np.argmax(as_mask(is_text)))))


def _stray(name: str, cell: str, row: int) -> str:
    """The error for a column that was meant as numbers, but has a cell that is none."""
    if re.fullmatch(r"[+-]?\d+([.,;'’\s]+[+-]?\d+)+([eE].*)?", cell):
        remedy = "name the marks with --sep, '--decimal ,' or --thousands"
    elif _NUMBER_LIKE.fullmatch(cell):
        remedy = "write it as a plain number, such as -1.5"
    else:
        above = ", --skip N if a title or a second header stands above the data" * (row <= 5)
        remedy = f"mend it, or use --na TEXT if it marks a missing value{above}"
    return (
        f"column {name!r} has {cell!r} in data row {row}, which is not a number: {remedy}; "
        "or name the column in --exclude or --labels"
    )


def _checked(column: Column) -> Column:
    """Refuse a spreadsheet's row of totals, which would pass for an outlier."""
    last, above = column.numbers[-1], column.numbers[:-1]
    with np.errstate(all="ignore"):
        is_sum = np.isfinite(last) and np.isclose(last, np.nansum(above), rtol=1e-7, atol=0)
    # Small counts of either sign, and powers of two, add up to the last one by chance.
    is_large = is_sum and abs(last) > 20 * (last % 1 == 0)
    if is_large and last not in above and np.count_nonzero(above) > 4:
        raise ValueError(
            f"the last row of column {column.name!r} is the total of the others: remove it"
        )
    return column
