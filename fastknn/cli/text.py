"""Read a text table. The `csv` module finds the separator, and Arrow cuts the rows."""

import bz2
import csv
import gzip
import io
import json
import lzma
import re
import sys
import zlib
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import Any

import pyarrow
import pyarrow.csv

from fastknn.cli.cells import CellReader
from fastknn.cli.sheet import Sheet

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}
_LINES_TO_JUDGE = 200
# A header may begin with @timestamp. Below the preamble, a row may also begin with #N/A.
_PREAMBLE = re.compile(r"((?:[ \t]*(?:#.*|@\w*(?: .*)?)?\n)*)")
_COMMENT = r"[#@](?:[ \t#!].*)?"


def read_text(file: str, arguments: Namespace) -> Sheet:
    blocks = _blocks(file, arguments)
    first = next(blocks, "").removeprefix("\ufeff")
    preamble = "" if arguments.comment else _PREAMBLE.split(first, maxsplit=1)[1]
    first, mark = first[len(preamble) :], arguments.comment
    if not (head := _data_lines(first, mark).split("\n")[:-1][:_LINES_TO_JUDGE]):
        return Sheet([])
    separator = _separator(head, arguments)
    first = _data_lines(first, mark, separator)
    head = first.split("\n")[: len(head)]
    rows = [_split(line, separator) for line in head]
    width = mode(map(len, reversed(rows)))
    titles = next(i for i, row in enumerate(rows) if len(row) == width)
    above = head[titles - 1] if titles else preamble.strip().rpartition("\n")[2]
    reader = CellReader(rows[titles:], separator, arguments)

    names, notes = None, []
    has_header = reader.has_header() if arguments.header is None else arguments.header
    if has_header:
        names = rows[titles]
    elif arguments.header is None:
        names = _names_above(above, separator, width)
    if titles and (has_header or not names):
        if titles > len(rows) / 2 or not (has_header or above.startswith(("%", "//", "sep="))):
            raise ValueError(
                f"the line {above!r} has another number of fields than the rows below it: skip "
                "a title with --skip N, or say --sep, or '--decimal ,' for decimal commas"
            )
        notes.append(f"skipped {titles} line{'s' * (titles > 1)} above the table")
    if not names:
        notes.append("there is no header, so the columns are numbered from 0")

    names = [name.strip() or f"column{j}" for j, name in enumerate(names or map(str, range(width)))]
    body = bytearray(first.split("\n", titles + has_header)[-1].encode())
    for block in blocks:
        body += _data_lines(block, mark, separator).encode()
    columns = list(map(reader.column, names, _cut(body, separator, width, file) if body else []))
    if separator == "," and arguments.sep is None and columns:
        _check_cuts(head[titles + has_header :], head[titles] if has_header else above)
        for column in [] if has_header else columns:  # nothing else would show a wrong cut
            if column.fault and column.name not in arguments.labels + arguments.exclude:
                raise ValueError(column.fault)
    return Sheet(columns, notes)


def _blocks(file: str, arguments: Namespace) -> Iterator[str]:
    """Whole lines of text, from `--skip` on, about a megabyte at a time."""
    opener = _OPENERS.get(Path(file).suffix.lower(), open)
    with opener(sys.stdin.fileno() if file == "-" else file, "rb") as source:
        try:
            encoding = arguments.encoding or json.detect_encoding(source.peek(4))
            with io.TextIOWrapper(source, encoding) as text:
                list(islice(text, max(arguments.skip, 0)))
                while block := text.read(2**20) + text.readline():
                    yield block + "\n"
        except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            raise ValueError(f"cannot read {file}: {error}") from None
        except (UnicodeError, LookupError):
            raise ValueError(
                f"{file} is not {encoding} text: name its encoding, as in --encoding cp1252, or "
                "save it as CSV, .parquet or .npy"
            ) from None


def _data_lines(text: str, mark: str | None, separator: str = "") -> str:
    """Without comments and blank rows, and with runs of blanks as one if they separate."""
    if separator == " ":
        text = "\n".join(" ".join(line.split()) for line in text.split("\n"))
    comment = f"{re.escape(mark)}.*" if mark else _COMMENT
    return re.sub(rf"\n(?![-\d])[ \t,;]*(?:{comment})?(?=\n)", "", "\n" + text)[1:]


def _separator(lines: list[str], arguments: Namespace) -> str:
    """A blank stands for any run of blanks."""
    if separator := _SEPARATORS.get(arguments.sep, arguments.sep):
        if len(separator.encode()) > 1:
            raise ValueError(f"--sep must be one character, 'tab' or 'space', not {separator!r}")
        return separator
    sniffer = csv.Sniffer()
    in_numbers = "," in (arguments.decimal, arguments.thousands) and '"' not in "".join(lines)
    sniffer.preferred = list("\t;|" if in_numbers else "\t;|,")
    for sample in lines, lines[len(lines) // 2 :]:  # the second is below any title
        with suppress(csv.Error):
            unquoted = re.sub(r""""[^"]*"|['"]""", "x", "\n".join(sample))
            return sniffer.sniff(unquoted, "".join(sniffer.preferred)).delimiter
    return " " if mode(len(line.split()) for line in reversed(lines)) > 1 else "\t"


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _names_above(line: str, separator: str, width: int) -> list[str] | None:
    """The names in a comment, as `np.savetxt` writes them, or in R's header, which lacks one."""
    choices = [["", *_split(line, separator)]] if line.startswith('"') else []
    if comment := re.fullmatch(r"[#%]+(?:! FIELDS)?\s*(.*(?<![\d.])[^\W\d].*)", line):
        choices = [re.split(gap, comment[1]) for gap in ("[,;|\t]", "  +", " +")]
    return next((names for names in choices if len(names) == width), None)


def _check_cuts(rows: list[str], header: str) -> None:
    """Only a header that is written as the rows are shows that their one comma separates."""
    is_pair = re.search(r"\S,\S", header) and not any(re.search(r",0\d", row) for row in rows)
    if not is_pair and all(re.fullmatch(r"[+-]?\d+,\d+", row) for row in rows):
        raise ValueError(
            "the rows could be two whole numbers, or one with a decimal comma: "
            "say '--sep ,' or '--decimal ,'"
        )


def _cut(content: bytearray, separator: str, width: int, file: str) -> list[Any]:
    """The columns, as text."""
    names = list(map(str, range(width)))
    try:
        return pyarrow.csv.read_csv(
            pyarrow.BufferReader(content),
            pyarrow.csv.ReadOptions(column_names=names, block_size=max(2**22, 100 * width)),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=b'"' in content),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pyarrow.string())),
        ).columns
    except pyarrow.ArrowInvalid as error:
        if not (found := re.search(r"Expected \d+ columns, got \d+: (.*)", str(error))):
            raise ValueError(f"cannot read {file}: {error}") from None
        raise ValueError(
            f"the row {found[1]!r} does not have the {width} fields of the others: mend it, "
            "name the separator with --sep, or ignore it with --comment MARK or --skip N"
        ) from None
