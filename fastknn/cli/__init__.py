"""The `fastknn` command, from parsed arguments to printed result or one-line error."""

import csv
import io
import re
import sys
import warnings
from argparse import Namespace

from fastknn.cli.commands import COMMANDS
from fastknn.cli.files import read_sheet
from fastknn.cli.pictures import blank_figure
from fastknn.cli.report import as_json, as_text
from fastknn.inputs.text import printable
from fastknn.warming import warmup

_EXTRAS = ("matplotlib", "pyarrow")


def run(arguments: Namespace) -> int:
    """Do what the arguments ask, and return the exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # names may be in any script
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        print(_result(arguments))
        return 0
    except ModuleNotFoundError as error:
        if (missing := str(error.name).partition(".")[0]) not in _EXTRAS:
            raise
        message = f"this needs {missing}: pip install {missing}"
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except (ValueError, TypeError, MemoryError, csv.Error) as error:
        message = _in_command_terms(str(error) or "out of memory")
    print("fastknn: error:", printable(message), file=sys.stderr)
    return 1


def _result(arguments: Namespace) -> str:
    if arguments.command == "warmup":
        warmup(workers=arguments.workers)
        return "fastknn is compiled, and later runs start at once"
    figure = blank_figure(arguments.plot) if arguments.plot else None
    sheet = read_sheet(arguments.file, arguments)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        report = COMMANDS[arguments.command](sheet, arguments)
        if figure is not None:
            report.draw(figure)
            figure.savefig(arguments.plot, dpi=150, bbox_inches="tight")
    notes = [*report.notes, *(str(warning.message) for warning in caught)]
    report = report._replace(notes=[*sheet.notes, *dict.fromkeys(map(_in_command_terms, notes))])
    return as_json(report) if arguments.json else as_text(report)


def _in_command_terms(message: str) -> str:
    """The library speaks of keyword arguments, and counts rows from 0."""
    message = re.sub(
        r"\b(method|ties|nan_policy)='(\w+)'",
        lambda found: f"--{found[1].replace('_', '-')} {found[2]}",
        message,
    )
    message = re.sub(r"\bthin=(\d+)", r"--thin \1", message)
    message = re.sub(r" in row (\d+):", lambda at: f" in data row {int(at[1]) + 1}:", message)
    return re.sub(
        r"(column ('[^']*'|\d+)) of (given|table|source|target|inputs|outputs|x|y)\b",
        r"\1",
        message,
    )
