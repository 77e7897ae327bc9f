"""The mutual information of every two columns of a table, or of each column with a target."""

import warnings
from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastknn.analysis.running import Runner, Store, all_pairs, check_running
from fastknn.api.driver import listed
from fastknn.api.estimate import Estimate
from fastknn.api.information import shared_information
from fastknn.api.pooling import Pooling
from fastknn.api.prepared import LOWER_BOUND, SHARED_NEIGHBORS, estimate_information, read_subsample
from fastknn.estimators.variables import Variable, information
from fastknn.inputs import arguments
from fastknn.inputs.containers import check_alignment, contents, labelled_like, named_columns
from fastknn.inputs.data import Data, read_variables, read_weights
from fastknn.inputs.faults import no_fault
from fastknn.inputs.options import AUTO, RAISE, SPREAD, Options, information_options
from fastknn.inputs.tables import Table
from fastknn.jit.compiling import Floats
from fastknn.jit.parallel import threads
from fastknn.jit.progress import Progress
from fastknn.numerics.arrays import wrap
from fastknn.rows.copies import find_copies
from fastknn.rows.diagnosis import as_it_is, diagnose
from fastknn.rows.selection import check, select_rows
from fastknn.rows.series import serial_lag
from fastknn.rows.tallies import Tally, tally


class _Side(NamedTuple):
    data: Data
    variable: Variable | None  # None if its rows have to be read pair by pair
    tallies: list[Tally]  # of its columns, if every one has ties


class _Entry(NamedTuple):
    value: float = np.nan
    warnings: Sequence[str] = ()
    problem: str = ""
    stderr: float = np.nan
    n: int = 0
    local: Floats | float = np.nan
    bias: float = np.nan
    step: int = 1


def pairwise_mi(
    table: Any,
    target: Any = None,
    *,
    weights: ArrayLike | None = None,
    thin: int | None = None,
    k: int = 4,
    method: str = "auto",
    period: Any = None,
    rescale: bool | None = None,
    theiler: int = 0,
    base: float | None = None,
    ties: str = "spread",
    nan_policy: str = "raise",
    rng: Any = None,
    workers: int | None = None,
    full_output: bool = False,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> Any:
    """Estimate the mutual information of every two columns, or of each column with a target.

    Parameters
    ----------
    table : array_like, DataFrame or dict, shape (n, d)
        Rows are samples. Columns may be of any kind that `mutual_information` takes.
    target : array_like, shape (n,) or (n, m), or column name, optional
        Several columns are taken jointly. A column of `table`, given by its name (or in an array,
        its position), is left out of the result.
    weights, thin, k, method, rescale, theiler, base, ties, rng, workers
        As for `mutual_information`.
    period : float or sequence, optional
        One for all, or one for each column of `table` and then of `target`, with None where open.
        A target given by name keeps its place in `table`.
    nan_policy : {"raise", "omit"}
        ``"omit"`` leaves out missing values pair by pair.
    full_output : bool
        Return an `Estimate` whose fields have an entry per pair. Its `local` takes much memory.
    executor : concurrent.futures.Executor, optional
        Where to run the estimates. It does not change the result.
    progress : bool, optional
        Show a progress bar. By default, for long runs on a terminal or in a notebook.

    Returns
    -------
    ndarray, DataFrame, Series or dict
        Symmetric (d, d) with a NaN diagonal; with `target`, one value per column. It is labelled
        in the manner of `table`.

    Warns
    -----
    UserWarning
        If a column cannot be used, such as one of dates or with an infinity. Its entries are NaN.
        And if an entry is only a lower bound.

    Examples
    --------
    >>> a, b, noise = np.random.default_rng(0).normal(size=(3, 20_000))
    >>> abs(pairwise_mi(np.c_[a, b], a + noise, base=2)).round(1)
    array([0.5, 0. ])
    """
    options = information_options(k, method, rescale, theiler, base, ties, nan_policy, thin, rng)
    unit, workers = options.unit, arguments.check_workers(workers)
    check_running(executor, progress)
    columns = _columns_of(table)
    kept = list(range(len(columns)))
    if isinstance(target, str | Integral):
        at = _position_of(target, columns)
        periods = arguments.check_period(period, len(columns))
        kept.remove(at)
        period = periods[[*kept, at]] if len(periods) else None
        target = dict([columns.pop(at)])
    else:
        check_alignment({"table": table, "target": target, "weights": weights})
    d, n, names = len(columns), len(columns[0][1]), [name for name, _ in columns]
    if n <= options.k:
        transpose = "; rows are samples, so perhaps pass its transpose" * (d > n)
        raise ValueError(f"table has {n} rows, but this k needs more than {options.k}{transpose}")

    with threads(workers):
        sides, problems = _read_sides(columns, target, period, weights, options)
    pairs = all_pairs(d) if target is None else [(j, d) for j in range(d)]
    pairs = [(i, j) for i, j in pairs if i in sides and j in sides]
    with Progress(len(pairs), "pairwise information", progress) as bar:
        work = partial(_estimate, options, full_output)
        entries = Runner(bar, executor, workers).map(work, sides, pairs, n)

    warned: dict[str, list[str]] = {}
    for (i, j), entry in zip(pairs, entries, strict=True):
        pair = f"{names[i]!r} with {repr(names[j]) if j < d else 'the target'}"
        problems += [f"{pair}: {entry.problem}"] if entry.problem else []
        for warning in entry.warnings:
            warned.setdefault(warning, []).append(pair)
    notes = [f"some entries are NaN, because {listed(problems)}"] if problems else []
    notes += [f"for {listed(named)}, {warning}" for warning, named in warned.items()]
    for note in notes:
        warnings.warn(note, stacklevel=2)

    def gather(field: str, *shape: int) -> Any:
        array = np.full((d, d + 1, *shape), _Entry._field_defaults[field])
        for (i, j), entry in zip(pairs, entries, strict=True):
            array[i, j] = array[(j, i) if j < d else (i, j)] = getattr(entry, field)
        return array[:, :d].copy() if target is None else array[:, d].copy()

    values = labelled_like(table, gather("value") / unit, names, kept)
    if not full_output:
        return values
    stderr = labelled_like(table, gather("stderr") / abs(unit), names, kept)
    bias = labelled_like(table, gather("bias") / abs(unit), names, kept)
    if steps := [entry.step for entry in entries if entry.step > 1]:
        strands = f"strands that take one row in up to {max(steps)}"
        notes.insert(0, f"{len(steps)} pairs are series, so they were thinned into {strands}")
    used = labelled_like(table, gather("n"), names, kept)
    return Estimate(values, stderr, gather("local", n) / unit, method, used, tuple(notes), bias)


def _columns_of(table: Any) -> list[tuple[Any, Any]]:
    columns = named_columns(table)
    if columns is None:
        array = contents(table, "table").values
        if array.ndim != 2:
            raise ValueError(f"table must have the shape (n, d), not {array.shape}")
        columns = list(enumerate(array.T))
    if not columns:
        raise ValueError("table is empty: it has no columns")
    if len({np.shape(column)[:1] for _, column in columns} - {()}) != 1:
        raise ValueError("the columns of table must be one-dimensional and equally long")
    return columns


def _position_of(name: Any, columns: list[tuple[Any, Any]]) -> int:
    names = [own for own, _ in columns]
    if names.count(name) != 1:
        shown = listed([repr(own) for own in names])
        raise ValueError(f"target {name!r} must name exactly one column of table: it has {shown}")
    if len(names) == 1:
        raise ValueError(f"table has no column besides the target {name!r}")
    return names.index(name)


def _read_sides(
    columns: list[tuple[Any, Any]], target: Any, period: Any, weights: Any, options: Options
) -> tuple[dict[int, _Side], list[str]]:
    """The usable columns by position, and after them the target; and why the others are not."""
    d, n, sides, errors = len(columns), len(columns[0][1]), {}, []
    goal = None if target is None else read_variables({"target": target}).single()
    periods = arguments.check_period(period, d + (len(goal.is_label) if goal else 0))
    masses = read_weights(weights, Table(np.empty((n, 0)), "x"))
    if goal:
        if (rows := len(goal.tables[0].values)) != n:
            raise ValueError(f"target has {rows} rows, but table has {n}: they must pair up")
        goal = read_variables({"target": target}, periods[d:] if len(periods) else None)
        sides[d] = _prepare_side(goal._replace(weights=masses), options)
    for j, (name, column) in enumerate(columns):
        data = None
        try:
            data = read_variables({"table": {name: column}}, periods[j] if len(periods) else None)
            sides[j] = _prepare_side(data._replace(weights=masses), options)
        except (TypeError, ValueError) as error:
            if data and _was_asked_to_raise(data.tables[0].values, options):
                raise
            errors.append(error)
    if not sides:
        raise errors[0]
    return sides, [str(error) for error in errors]


def _was_asked_to_raise(values: Floats, options: Options) -> bool:
    is_tied = options.ties == RAISE and len(np.unique(values)) < len(values)
    return is_tied or (not options.omit and bool(np.isnan(values).any()))


def _prepare_side(data: Data, options: Options) -> _Side:
    values, options = data.values(), options._replace(period=data.period)
    masses = np.empty(0) if data.weights is None else data.weights.values.flatten()
    x, masses, rows = select_rows(values, masses, options.omit)
    if len(x) <= options.k:
        raise ValueError(f"{data.describe(0)} has only {len(x)} values that are not missing")
    data.raise_fault(check(x, options), None if x is values else rows)
    is_series = options.thin > 1 or (not options.thin and serial_lag(wrap(x, data.period)))
    if is_series or len(masses) or x is not values:
        return _Side(data, None, [])
    found = as_it_is(wrap(x, data.period), no_fault(), options.ties != SPREAD)
    if not (variables := read_subsample(data, found.distinct, options).variables):
        # Its repeats are copies only if the other side repeats along with them.
        found = diagnose(x, np.array(data.is_label), options, False)
        data.raise_fault(found.fault, None)
        variables = read_subsample(data, found.distinct, options).variables
    is_tied = len(found.levels) and found.levels.max() < len(x)
    return _Side(data, variables[0], list(map(tally, x.T)) if is_tied else [])


def _estimate(options: Options, in_full: bool, sides: Store, pair: tuple[int, int]) -> _Entry:
    x, y = sides[pair[0]], sides[pair[1]]
    if x.variable is None or y.variable is None or _repeat_together(x, y):
        return _estimate_afresh(x.data.beside(y.data), options, in_full)
    found = information([x.variable, y.variable], [], options)
    pooling = Pooling([], len(found.local), 0)
    mean, warned = pooling.mean([found.local]), [LOWER_BOUND] * found.lower_bound
    if not in_full:
        return _Entry(mean.value, warned)
    bias = found.bias if options.method == AUTO else np.nan
    stderr = SHARED_NEIGHBORS * pooling.standard_error(mean)
    return _Entry(mean.value, warned, "", stderr, mean.used, mean.local, bias)


def _repeat_together(x: _Side, y: _Side) -> bool:
    """Whether rows are copied; or columns may be equal, whose ties were then spread alike."""
    if not x.tallies or not y.tallies:
        return False
    if any(np.array_equal(x.tallies[0].counts, other.counts) for other in y.tallies):
        return True
    both = x.data.beside(y.data)
    return (
        len(find_copies(both.values(), x.tallies + y.tallies, np.array(both.is_label)).firsts) > 0
    )


def _estimate_afresh(data: Data, options: Options, in_full: bool) -> _Entry:
    try:
        result = estimate_information(shared_information, options, data)
    except ValueError as error:
        return _Entry(problem=str(error))
    if not in_full:
        return _Entry(result.mean.value, result.warnings())
    full, step = result.estimate(), result.sample.memory.step
    return _Entry(
        full.value, result.warnings(), "", full.stderr, full.n, full.local, full.bias, step
    )
