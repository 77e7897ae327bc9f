"""The arguments of the `fastknn` command. The work is in `fastknn.cli`.

This module stands outside the package so that `--help` need not wait for Numba to load.
"""

import argparse
import gc
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

_EXAMPLES = """examples:
  fastknn entropy data.csv
  fastknn entropy data.csv --columns height mass --base 2 --json
  fastknn mi data.csv --x height --y mass --given age --n-resamples 999
  fastknn mi data.parquet --plot pairs.png
  fastknn transfer signals.txt --source heart --target breath
  fastknn divergence after.csv before.csv
  fastknn sensitivity runs.csv --outputs yield --plot indices.png

`fastknn COMMAND --help` lists a command's options."""

_FILE = "text such as CSV, perhaps compressed; .npy, .npz or .parquet; or - for standard input"
_INFORMATION = "auto, fast, ksg, ksg2, clipped or kl"
_NAMES: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "NAME"}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        message = message if message.isprintable() else ascii(message)
        self.exit(2, f"fastknn: error: {message} (see `{self.prog} --help`)\n")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> NoReturn:
        import fastknn

        print("fastknn", fastknn.__version__)
        parser.exit()


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    arguments = _parser().parse_args(argv)
    from fastknn.cli import run

    return run(arguments)


def script() -> NoReturn:
    """`main` as a whole process, which is too short to gain from collecting cycles."""
    gc.disable()
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        gc.freeze()


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="fastknn",
        description="Estimate entropy and mutual information from a table whose rows are samples.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, summary: str, details: str) -> argparse.ArgumentParser:
        description = f"Estimate {summary}. {details} Columns without names are 0, 1, 2 and so on."
        command = commands.add_parser(name, help=summary, description=description)
        command.add_argument("file", metavar="FILE", help=_FILE)
        return command

    entropy = add(
        "entropy",
        "the joint differential entropy of columns",
        "By default it uses all numeric columns, and says which it left out.",
    )
    entropy.add_argument("--columns", **_NAMES, help="the columns to use")
    group = _add_shared(entropy, "auto, fast, clipped or kl", "a histogram of the local values")
    group.add_argument(
        "--bounds", nargs=2, type=float, metavar=("LOW", "HIGH"), help="known limits of all columns"
    )
    group.add_argument("--period", type=float, help="all columns wrap around after this length")
    group.add_argument("-p", type=float, help="the Minkowski norm, for --method kl (default: inf)")

    information = add(
        "mi",
        "the mutual information between columns",
        "With --x and --y it gives one value; with --y alone, one for each other numeric column; "
        "and with neither, one for each pair of numeric columns.",
    )
    information.add_argument("-x", "--x", **_NAMES, help="the columns of one variable")
    information.add_argument("-y", "--y", **_NAMES, help="the columns of the other")
    information.add_argument("--columns", **_NAMES, help="without --x: use these, not all")
    _add_shared(information, _INFORMATION, "the local values, or the table")

    transfer = add(
        "transfer",
        "the transfer entropy from one series to another",
        "Rows are equal steps of time.",
    )
    transfer.add_argument("--source", **_NAMES, required=True, help="whose past may inform")
    transfer.add_argument("--target", **_NAMES, required=True, help="whose next value is predicted")
    group = _add_shared(transfer, _INFORMATION, "a histogram of the local values")
    for option, meaning in [
        ("--lag", "steps from the source's last value to the target's next"),
        ("--delay", "steps between the past values"),
        ("--history", "past values of the target to condition on"),
        ("--source-history", "past values of the source to use"),
    ]:
        group.add_argument(option, type=int, metavar="N", help=f"{meaning} (default: 1)")

    for command in information, transfer:
        command.add_argument("--given", **_NAMES, help="the columns to condition on")

    divergence = add(
        "divergence",
        "the Kullback-Leibler divergence of FILE from REFERENCE",
        "By default it uses all numeric columns of FILE, and those of the same names in REFERENCE.",
    )
    divergence.add_argument("reference", metavar="REFERENCE", help="another such file")
    divergence.add_argument("--columns", **_NAMES, help="the columns to use")
    _add_shared(divergence, "auto or kl", "a histogram of the local values")

    sensitivity = add(
        "sensitivity",
        "how much each input, and each pair, tells about the outputs",
        "Each row is one run of a model.",
    )
    sensitivity.add_argument("--outputs", **_NAMES, required=True, help="taken jointly")
    sensitivity.add_argument("--inputs", **_NAMES, help="default: all other numeric columns")
    group = _add_shared(sensitivity, _INFORMATION, "the indices")
    group.add_argument("--order", type=int, choices=(1, 2), help="1 omits the pairs (default: 2)")

    for command in information, transfer, sensitivity:
        command.add_argument(
            "--n-resamples",
            type=int,
            metavar="N",
            help="give p-values from N resamples, such as 999",
        )

    warmup = commands.add_parser("warmup", help="compile now, so that later runs start at once")
    warmup.add_argument("--workers", type=int, metavar="N", help="1 compiles nothing for threads")
    return parser


def _add_shared(command: argparse.ArgumentParser, methods: str, picture: str) -> Any:
    """Add the options of every command, and return the group of those that steer the estimate."""
    add = command.add_argument
    add("--exclude", **_NAMES, default=[], help="columns to leave out")
    add("--json", action="store_true", help="print the result as JSON")
    add("--plot", metavar="FILE", help=f"draw {picture}, as .png, .svg or .pdf")

    estimate = command.add_argument_group("the estimate")
    add = estimate.add_argument
    add("--method", help=f"{methods} (default: auto)")
    add("-k", "--k", type=int, help="which neighbour's distance to use (default: 4)")
    add("--weights", metavar="NAME", help="the column that holds the weight of each row")
    add("--thin", type=int, metavar="N", help="rows between independent draws (default: found)")
    add("--base", type=float, help="of the logarithm: 2 gives bits (default: e, for nats)")
    add("--nan-policy", choices=("raise", "omit"), help="omit leaves out rows with missing values")
    add("--ties", choices=("spread", "keep", "raise"), help="for repeated values (default: spread)")
    add("--workers", type=int, metavar="N", help="the most threads to use (default: all)")

    add = command.add_argument_group("reading text, where the file does not show it").add_argument
    add("--sep", help="a character, 'tab', or 'space' for any run of blanks")
    add("--decimal", choices=(".", ","), metavar="MARK", help="a point or a comma")
    add("--thousands", metavar="MARK", help="the mark between groups of digits, or 'space'")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row is names")
    add("--skip", type=int, default=0, metavar="N", help="ignore the first N lines")
    add("--comment", metavar="MARK", help="ignore the lines that begin with this (default: # or @)")
    add("--encoding", help="such as cp1252 (default: UTF-8 or UTF-16)")
    add(
        "--na",
        action="append",
        metavar="TEXT",
        help="what marks a missing value; may be repeated (default: NA, N/A, #N/A, null)",
    )
    add("--labels", **_NAMES, default=[], help="columns whose numbers are names of categories")
    return estimate
