"""What each subcommand estimates and reports."""

from argparse import Namespace
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any

import fastknn
from fastknn.cli.pictures import draw_local_values, draw_matrix, draw_sensitivity, draw_values
from fastknn.cli.report import Report, ranked_lines
from fastknn.cli.sheet import Sheet

_SHARED_OPTIONS = ("method", "k", "base", "nan_policy", "ties", "workers")
_OPTIONS = (*_SHARED_OPTIONS, "bounds", "period", "p", "order", "n_resamples")


def _entropy(sheet: Sheet, arguments: Namespace) -> Report:
    chosen = _chosen(sheet, arguments.columns, [], arguments)
    data: Any = sheet.data(chosen, labels=False)
    if sheet.whole is not None and chosen == list(range(len(sheet.columns))):
        data = sheet.whole  # which may be too large to copy
    estimate = fastknn.entropy(data, full_output=True, **_options(arguments))
    return _one_value("entropy", estimate, {"columns": sheet.names(chosen)}, arguments)


def _information(sheet: Sheet, arguments: Namespace) -> Report:
    roles = {role: sheet.find(getattr(arguments, role) or []) for role in ("x", "y", "given")}
    roles = {role: chosen for role, chosen in roles.items() if chosen}
    if "x" not in roles or "y" not in roles:
        if "given" in roles:
            raise ValueError("--given needs both --x and --y")
        return _pairwise(sheet, roles.get("x") or roles.get("y", []), arguments)
    if arguments.columns:
        raise ValueError(
            "--columns chooses the columns of a table, so it cannot go with --x and --y"
        )
    data: dict[str, Any] = {role: sheet.data(chosen) for role, chosen in roles.items()}
    estimate = fastknn.mutual_information(**data, full_output=True, **_options(arguments))
    names = {role: sheet.names(chosen) for role, chosen in roles.items()}
    return _one_value("mutual information", estimate, names, arguments)


def _pairwise(sheet: Sheet, target: list[int], arguments: Namespace) -> Report:
    chosen = _chosen(sheet, arguments.columns, target, arguments)
    if len(chosen) < 2 and not target:
        raise ValueError(
            f"{sheet.names(chosen)[0]!r} is the only column: name two with --x and --y"
        )
    goal: Any = sheet.data(target) if target else None
    values = fastknn.pairwise_mi(sheet.data(chosen), goal, **_options(arguments))
    names, unit = sheet.names(chosen), _unit(arguments)
    fields = {"measure": "mutual information", "unit": unit, "values": values, "columns": names}
    if target:
        heading = f"mutual information with {', '.join(sheet.names(target))}, in {unit}"
        lines, fields = ranked_lines(values), fields | {"y": sheet.names(target)}
        return Report(fields, [heading, *lines], [], partial(draw_values, values, unit))
    pairs = {f"{a}, {b}": values[a][b] for a, b in combinations(names, 2)}
    lines = [f"mutual information, in {unit}", *ranked_lines(pairs)]
    return Report(fields, lines, [], partial(draw_matrix, values))


def _sensitivity(sheet: Sheet, arguments: Namespace) -> Report:
    outputs = sheet.find(arguments.outputs)
    inputs: Any = sheet.data(_chosen(sheet, arguments.inputs, outputs, arguments))
    goal: Any = sheet.data(outputs)
    result = fastknn.sensitivity(inputs, goal, **_options(arguments))
    fields = {"measure": "sensitivity", "inputs": result.names, "outputs": sheet.names(outputs)}
    fields |= {
        name: value
        for name, value in vars(result).items()
        if value is not None and not name.startswith(("names", "groups", "notes"))
    }
    lines = [*str(replace(result, notes=())).splitlines(), ""]
    lines.append(f"outputs: {', '.join(sheet.names(outputs))}")
    return Report(fields, lines, list(result.notes), partial(draw_sensitivity, result))


COMMANDS = {"entropy": _entropy, "mi": _information, "sensitivity": _sensitivity}


def _chosen(sheet: Sheet, named: list[str], taken: list[int], arguments: Namespace) -> list[int]:
    """The named columns, or else all numeric ones that are not taken; less those excluded."""
    excluded = sheet.find(arguments.exclude)
    if named:
        if not (chosen := [j for j in sheet.find(named) if j not in excluded]):
            raise ValueError("--exclude leaves no column")
        return chosen
    return sheet.numeric({*taken, *excluded}, labels=arguments.command != "entropy")


def _options(arguments: Namespace) -> dict[str, Any]:
    """Only those that were given, so that the defaults are the library's."""
    given = vars(arguments)
    return {name: given[name] for name in _OPTIONS if given.get(name) is not None}


def _unit(arguments: Namespace) -> str:
    base = arguments.base
    return "nats" if base is None else "bits" if base == 2 else f"base-{base:g} units"


def _one_value(
    measure: str, estimate: fastknn.Estimate, names: dict[str, list[str]], arguments: Namespace
) -> Report:
    unit = _unit(arguments)
    fields = {name: getattr(estimate, name) for name in ("value", "stderr", "method", "n")}
    lines = [
        f"{measure}: {estimate.value:.6f} {unit} (standard error {estimate.stderr:.2g})",
        *(f"{role}: {', '.join(columns)}" for role, columns in names.items()),
        f"rows: {estimate.n}",
        f"method: {estimate.method}",
    ]
    return Report(
        {"measure": measure, "unit": unit} | fields | names,
        lines,
        list(estimate.notes),
        partial(draw_local_values, estimate, measure, unit),
    )
