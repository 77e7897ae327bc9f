"""What each subcommand estimates and reports."""

from argparse import Namespace
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any

import fastknn
from fastknn.cli.files import read_sheet
from fastknn.cli.pictures import draw_local_values, draw_matrix, draw_sensitivity, draw_values
from fastknn.cli.report import Report, ranked_lines
from fastknn.cli.sheet import Sheet

_SHARED_OPTIONS = "method", "k", "base", "nan_policy", "ties", "workers", "thin"
_LAGS = "lag", "delay", "history", "source_history"
_OPTIONS = (*_SHARED_OPTIONS, *_LAGS, "bounds", "period", "p", "order", "n_resamples")


def _entropy(sheet: Sheet, arguments: Namespace) -> Report:
    chosen = _chosen(sheet, arguments.columns, [], arguments)
    is_whole = sheet.whole is not None and chosen == list(range(len(sheet.columns)))
    # The whole array may be too large to copy.
    data = sheet.whole if is_whole and not sheet.labels else sheet.data(chosen)
    estimate = fastknn.entropy(data, full_output=True, **_options(sheet, arguments))
    return _one_value("entropy", estimate, {"columns": sheet.names(chosen)}, arguments)


def _divergence(sheet: Sheet, arguments: Namespace) -> Report:
    names = sheet.names(chosen := _chosen(sheet, arguments.columns, [], arguments))
    other, options = read_sheet(arguments.reference, arguments), _options(sheet, arguments)
    try:
        reference = other.data(other.find(names))
        if "weights" in options:
            options["weights"] = options["weights"], _options(other, arguments)["weights"]
    except ValueError as error:
        raise ValueError(f"in {arguments.reference}, {error}") from None
    sheet.notes += [f"in {arguments.reference}, {note}" for note in other.notes]
    estimate = fastknn.kl_divergence(sheet.data(chosen), reference, full_output=True, **options)
    return _one_value("divergence", estimate, {"columns": names}, arguments)


def _information(sheet: Sheet, arguments: Namespace) -> Report:
    if not (arguments.x and arguments.y):
        if arguments.given or arguments.n_resamples:
            raise ValueError(f"{'--given' if arguments.given else 'a p-value'} needs --x and --y")
        return _pairwise(sheet, sheet.find(arguments.x or arguments.y or []), arguments)
    if arguments.columns:
        raise ValueError("--columns is for a table of values, so it cannot go with --x and --y")
    functions = fastknn.mutual_information, fastknn.independence_test
    return _tested("mutual information", *functions, ["x", "y"], sheet, arguments)


def _transfer(sheet: Sheet, arguments: Namespace) -> Report:
    functions = fastknn.transfer_entropy, fastknn.transfer_test
    return _tested("transfer entropy", *functions, ["source", "target"], sheet, arguments)


def _tested(
    measure: str, function: Any, test: Any, roles: list[str], sheet: Sheet, arguments: Namespace
) -> Report:
    """A measure between the columns in two `roles`, with a p-value if one is asked for."""
    named = {role: vars(arguments)[role] for role in [*roles, "given"]}
    chosen = {role: sheet.find(names) for role, names in named.items() if names}
    inputs = {role: sheet.data(columns) for role, columns in chosen.items()}
    inputs |= _options(sheet, arguments)
    resamples = inputs.pop("n_resamples", 0)
    names = {role: sheet.names(columns) for role, columns in chosen.items()}
    report = _one_value(measure, function(**inputs, full_output=True), names, arguments)
    if resamples:
        result = test(**inputs, n_resamples=resamples)
        report.fields["pvalue"] = result.pvalue
        used = len(result.null_distribution)
        report.lines.insert(1, f"p-value: {result.pvalue:.3g} ({used} resamples)")
        report.notes.extend(result.notes)
    return report


def _pairwise(sheet: Sheet, target: list[int], arguments: Namespace) -> Report:
    names = sheet.names(chosen := _chosen(sheet, arguments.columns, target, arguments))
    if len(chosen) < 2 and not target:
        raise ValueError(f"{names[0]!r} is the only column: name two with --x and --y")
    goal, unit = sheet.data(target) or None, _unit(arguments)
    values = fastknn.pairwise_mi(sheet.data(chosen), goal, **_options(sheet, arguments))
    fields = {"measure": "mutual information", "unit": unit, "values": values, "columns": names}
    if target:
        heading = f"mutual information with {', '.join(sheet.names(target))}, in {unit}"
        lines, fields = ranked_lines(values), fields | {"y": sheet.names(target)}
        return Report(fields, [heading, *lines], [], partial(draw_values, values, unit))
    pairs = {f"{a}, {b}": values[a][b] for a, b in combinations(names, 2)}
    lines = [f"mutual information, in {unit}", *ranked_lines(pairs)]
    return Report(fields, lines, [], partial(draw_matrix, values, unit))


def _sensitivity(sheet: Sheet, arguments: Namespace) -> Report:
    outputs = sheet.find(arguments.outputs)
    inputs = sheet.data(_chosen(sheet, arguments.inputs, outputs, arguments))
    result = fastknn.sensitivity(inputs, sheet.data(outputs), **_options(sheet, arguments))
    fields = {"measure": "sensitivity", "inputs": result.names, "outputs": sheet.names(outputs)}
    fields |= {
        name: value
        for name, value in vars(result).items()
        if value is not None and not name.startswith(("names", "output_names", "groups", "notes"))
    }
    lines = [*str(replace(result, notes=())).split("\n"), ""]
    lines.append(f"outputs: {', '.join(sheet.names(outputs))}")
    return Report(fields, lines, list(result.notes), partial(draw_sensitivity, result))


COMMANDS = {
    "entropy": _entropy,
    "divergence": _divergence,
    "mi": _information,
    "transfer": _transfer,
    "sensitivity": _sensitivity,
}


def _chosen(sheet: Sheet, named: list[str], taken: list[int], arguments: Namespace) -> list[int]:
    """The named columns, or else all numeric ones that are not taken; less those excluded."""
    excluded = sheet.find(arguments.exclude)
    if named:
        if not (chosen := [j for j in sheet.find(named) if j not in excluded]):
            raise ValueError("--exclude leaves no column")
        return chosen
    unwanted = {*taken, *excluded, *_weights(sheet, arguments)}
    return sheet.numeric(unwanted, labels=arguments.command in ("mi", "sensitivity"))


def _weights(sheet: Sheet, arguments: Namespace) -> list[int]:
    named = arguments.weights
    if len(chosen := sheet.find([named] if named else [])) > 1:
        raise ValueError(f"--weights must name one column, but {named!r} names {len(chosen)}")
    return chosen


def _options(sheet: Sheet, arguments: Namespace) -> dict[str, Any]:
    """Only those that were given, so that the defaults are the library's."""
    given = vars(arguments)
    options = {name: given[name] for name in _OPTIONS if given.get(name) is not None}
    if column := _weights(sheet, arguments):
        [options["weights"]] = sheet.data(column).values()
    return options


def _unit(arguments: Namespace) -> str:
    base = arguments.base
    return "nats" if base is None else "bits" if base == 2 else f"base-{base:g} units"


def _one_value(
    measure: str, estimate: fastknn.Estimate, names: dict[str, list[str]], arguments: Namespace
) -> Report:
    unit = _unit(arguments)
    fields = {name: getattr(estimate, name) for name in ("value", "stderr", "bias", "method", "n")}
    lines = [
        f"{measure}: {estimate.value:.6f} {unit} (standard error {estimate.stderr:.2g})",
        *[f"bias: roughly {estimate.bias:.2g} {unit}"] * (estimate.bias > 0),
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
