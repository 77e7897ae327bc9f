"""The mutual information of every two columns of a table, or of each column with a target."""

import warnings
from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastknn.analysis.table import TableColumns, read_table
from fastknn.api.driver import listed
from fastknn.api.estimate import Estimate
from fastknn.api.information import shared_information
from fastknn.api.pooling import Pooling
from fastknn.api.prepared import LOWER_BOUND, SHARED_NEIGHBORS, estimate_information, read_subsample
from fastknn.api.running import Runner, Store, all_pairs, check_running
from fastknn.estimators.variables import Variable, information
from fastknn.inputs import arguments
from fastknn.inputs.capacity import check_pairs
from fastknn.inputs.containers import labelled_like
from fastknn.inputs.data import Data
from fastknn.inputs.faults import no_fault
from fastknn.inputs.options import AUTO, RAISE, SPREAD, Options, information_options
from fastknn.jit.compiling import Floats
from fastknn.jit.progress import Progress
from fastknn.jit.workers import threads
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
    given: Any = None,
    lag: int = 0,
    normalize: bool = False,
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
    given : array_like, or column name or list of them, optional
        What every entry is conditioned on. Columns of `table` are left out of the result.
    lag : int
        Entry [i, j] is then between column i, `lag` rows earlier, and column j or the target. The
        diagonal has each column with its own past. `given` and `weights` go with column j.
    normalize : bool
        Give √(1 − exp(−2I)), from 0 to 1, which for a Gaussian pair is the size of its correlation.
        A negative estimate gives 0.
    weights, thin, k, method, rescale, theiler, base, ties, rng, workers
        As for `mutual_information`.
    period : float or sequence, optional
        One for all, or one for each column of `table`, `target` and `given`, with None where open.
        A column that is given by name keeps its place in `table`.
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
        (d, d), and without a lag symmetric with a NaN diagonal; with `target`, one value per
        column. It is labelled in the manner of `table`.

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
    columns = read_table(table, target, given, period, weights)
    d, n, names = len(columns.names), columns.n, columns.names
    if (lag := arguments.whole_number(lag, "lag", -n)) and n - abs(lag) <= options.k:
        raise ValueError(f"table has {n} rows, but this lag and k need {abs(lag) + options.k + 1}")
    columns.check_length(options.k)
    early, late = slice(max(-lag, 0), n - max(lag, 0)), slice(max(lag, 0), n + min(lag, 0))

    # Sides are keyed by column, and the target by d. With a lag, the later ones come after those.
    later = d * bool(lag)
    if target is None:
        check_pairs(d * d if lag else d * (d - 1) // 2)
    with threads(workers):
        sides, problems = _read_sides(columns, early, late, options)
    if target is not None:
        pairs = [(i, later + d) for i in range(d)]
    else:
        pairs = list(product(range(d), range(d, 2 * d))) if lag else all_pairs(d)
    pairs = [(i, j) for i, j in pairs if i in sides and j in sides]
    with Progress(len(pairs), "pairwise information", progress) as bar:
        work = partial(_estimate, options, full_output, columns.given and columns.given.take(late))
        entries = Runner(bar, executor, workers).map(work, sides, pairs, n)
    pairs = [(i, j - later) for i, j in pairs]
    if (columns.weights or options.thin > 1) and entries and all(e.problem for e in entries):
        raise ValueError(entries[0].problem)  # the rows are at fault, and no column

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
        sizes = (d, d) if target is None else (d,)
        array = np.full((*sizes, *shape), _Entry._field_defaults[field])
        for (i, j), entry in zip(pairs, entries, strict=True):
            at = (i, j) if target is None else (i,)
            array[at] = array[at if lag else at[::-1]] = getattr(entry, field)
        return array

    def labelled(values: Any) -> Any:
        return labelled_like(table, values, names, columns.kept)

    def spread(field: str) -> Any:
        size = gather(field)
        if normalize:
            return labelled((_correlation(nats + size) - _correlation(nats - size)) / 2)
        return labelled(size / abs(unit))

    nats = gather("value")
    values = labelled(_correlation(nats) if normalize else nats / unit)
    if not full_output:
        return values
    if steps := [entry.step for entry in entries if entry.step > 1]:
        strands = f"strands that take one row in up to {max(steps)}"
        notes.insert(0, f"{len(steps)} pairs are series, so they were thinned into {strands}")
    local = np.full((*nats.shape, n), np.nan)
    local[..., late] = gather("local", n - abs(lag)) / unit
    used = labelled(gather("n"))
    bias, name = spread("bias"), "as a correlation" if normalize else options.unit_name
    return Estimate(values, spread("stderr"), local, method, used, tuple(notes), bias, name)


def _correlation(nats: Floats) -> Floats:
    """Linfoot's informational coefficient of correlation."""
    return np.sqrt(np.abs(np.expm1(-2 * np.maximum(nats, 0))))


def _read_sides(
    columns: TableColumns, early: slice, late: slice, options: Options
) -> tuple[dict[int, _Side], list[str]]:
    """The usable sides, and why the others are not."""
    d, sides, errors = len(columns.names), {}, dict(columns.errors)
    weights = columns.weights and columns.weights._replace(values=columns.weights.values[late])

    def side(data: Data, rows: slice) -> _Side:
        return _prepare_side(data.take(rows)._replace(weights=weights), options)

    later = d * (early != late)
    if columns.given:
        side(columns.given, late)  # a fault there would spoil every entry
    if columns.target:
        sides[later + d] = side(columns.target, late)
    for j, data in columns.usable.items():
        try:
            sides[j] = side(data, early)
            if later and not columns.target:
                sides[later + j] = side(data, late)
        except (TypeError, ValueError) as error:
            if _was_asked_to_raise(data.tables[0].values, options):
                raise
            errors[j] = error
    if not sides:
        raise errors[0]
    return sides, [str(errors[j]) for j in sorted(errors)]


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


def _estimate(
    options: Options, in_full: bool, given: Data | None, sides: Store, pair: tuple[int, int]
) -> _Entry:
    x, y = sides[pair[0]], sides[pair[1]]
    if given or x.variable is None or y.variable is None or _repeat_together(x, y):
        both = x.data.beside(y.data)
        return _estimate_afresh(both.beside(given) if given else both, options, in_full)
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
    copies = find_copies(both.values(), x.tallies + y.tallies, np.array(both.is_label))
    return len(copies.firsts) > 0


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
