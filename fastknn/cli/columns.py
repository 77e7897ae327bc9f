"""A column of a file, and the checks that keep a misread one from giving a wrong result."""

import re
from typing import Any, NamedTuple

import numpy as np

# Digits among the signs of some other spelling, as in -1.234,5 or (12%); but not 31.01.2024.
_NUMBER_LIKE = re.compile(
    r"(?!\d\d?\.\d\d?\.\d+$)\W*\d(?:[\d.,;'’\s]|(?<=[eE;\s])[+-]|[eEdD](?=[+-]?\d+\b))*\W*"
)
_CELLS_TO_JUDGE = 2000


class Column(NamedTuple):
    name: str
    numbers: Any  # NaN where a cell is missing or is text
    text: Any  # a masked array of the cells that are text

    @classmethod
    def of(cls, name: str, array: Any) -> "Column":
        if array.dtype.kind in "biuf":
            return cls(name, array, np.ma.asarray([], object))
        if array.dtype.kind not in "SU":
            raise ValueError(f"column {name!r} holds {array.dtype}, but real numbers are needed")
        return cls(name, np.full(len(array), np.nan), np.ma.asarray(array.astype(str), object))

    def has_text(self) -> bool:
        return bool(self.text.count())

    def has_numbers(self) -> bool:
        return not (np.isnan(self.numbers[0]) and np.isnan(self.numbers).all())

    def is_all_text(self) -> bool:
        return self.has_text() and not self.has_numbers()

    def first_text(self) -> tuple[int, str]:
        """The row, counted from 1, and the cell."""
        at = int(np.ma.getmaskarray(self.text).argmin())
        return at + 1, self.text[at]

    def as_labels(self) -> Any:
        """Every cell as text, or None where it is missing."""
        labels = np.full(len(self.numbers), None)
        known = ~np.isnan(self.numbers)
        labels[known] = self.numbers[known].astype(str)
        if self.has_text():
            labels[~np.ma.getmaskarray(self.text)] = self.text.compressed()
        return labels


def check_numbers(column: Column) -> None:
    """Refuse a column that was meant as numbers, but has cells that did not read as such."""
    if not column.has_text():
        return
    texts = set(column.text.compressed()[:_CELLS_TO_JUDGE])
    misspelt = sum(bool(_NUMBER_LIKE.fullmatch(text)) for text in texts)
    numbers = np.unique(column.numbers[~np.isnan(column.numbers)][:_CELLS_TO_JUDGE])
    if len(numbers) + misspelt < len(texts) - misspelt:
        return
    row, cell = column.first_text()
    is_misspelt = _NUMBER_LIKE.fullmatch(cell)
    if is_misspelt and re.search(r"\d[;\t]", cell):
        remedy = "name the separator with --sep, and use '--decimal ,' for decimal commas"
    elif is_misspelt and re.fullmatch(r"[+-]?\d+([.,'’\s]\d+)+([eE].*)?", cell):
        remedy = "use '--decimal ,' for decimal commas and --thousands MARK for grouped digits"
    elif is_misspelt:
        remedy = "write it as a plain number, such as -1.5"
    elif row <= 5 and len(texts) <= 5 and not re.search(r"^#.*[!?]$|\d\W\d", cell):
        remedy = (
            "use --skip N if a title or a second header stands above the data, or --na TEXT if "
            "it marks a missing value"
        )
    else:
        remedy = "mend it, or use --na TEXT if it marks a missing value"
    raise ValueError(
        f"column {column.name!r} has {cell!r} in data row {row}, which is not a number: {remedy}; "
        "or name the column in --exclude or --labels"
    )


def check_first_row(columns: list[Column], header: bool) -> None:
    """Refuse to guess where names look like numbers, or numbers like names."""
    if header:
        cells = [column.name for column in columns]
        doubtful = 2 * sum(bool(_NUMBER_LIKE.fullmatch(cell)) for cell in cells) >= len(cells)
    else:
        # Unnamed columns are saved as 0, 1, 2; and years or wavelengths go up in even steps.
        first = np.array([column.numbers[0] for column in columns])
        first = first[np.isfinite(first)]
        cells, steps = [f"{value:g}" for value in first], np.diff(first)
        counts = np.array_equal(first, np.arange(len(first)))
        even = len(steps) > 1 and steps[0] > 0 and (steps == steps[0]).all()
        doubtful = len(first) > 0 and bool(counts or even)
    if doubtful:
        shown = ", ".join(map(repr, cells[:6])) + ", ..." * (len(cells) > 6)
        raise ValueError(
            f"the first row ({shown}) could be names or data: say --header or --no-header"
        )


def check_cuts(columns: list[Column]) -> None:
    """Without names, nothing else would show that rows were cut at their decimal commas."""
    for column in columns:
        check_numbers(column)
    if len(columns) == 2:
        before, after = columns[0].numbers, columns[1].numbers
        if np.array_equal(before, np.rint(before)) and np.array_equal(after, abs(np.rint(after))):
            raise ValueError(
                "the rows could be two whole numbers, or one with a decimal comma: "
                "say '--sep ,' or '--decimal ,'"
            )


def check_last_row(columns: list[Column]) -> None:
    """Refuse a spreadsheet's row of totals, which would pass for an outlier."""
    for column in columns:
        last, above = column.numbers[-1], column.numbers[:-1]
        with np.errstate(all="ignore"):
            if not np.isfinite(last) or not np.isclose(last, np.nansum(above), rtol=1e-7, atol=0):
                continue
        # Small counts of either sign, and powers of two, add up to the last one by chance.
        if last not in above and np.count_nonzero(above) > 4 and abs(last) > 20 * (last % 1 == 0):
            raise ValueError(
                f"the last row of column {column.name!r} is the total of the others: remove it"
            )
