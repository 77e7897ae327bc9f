"""The mutual information of every two columns of a table, or of each column with a target."""

import warnings
from concurrent.futures import Executor
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from fastknn.analysis.running import Runner, Store, all_pairs, check_running
from fastknn.analysis.samples import check_single, joined, prepare_unmerged
from fastknn.api.estimate import Estimate, with_gaps
from fastknn.api.prepared import Data, information, prepare, read_variables
from fastknn.api.reporting import LOWER_BOUND, information_error, listed
from fastknn.estimators.variables import Variable
from fastknn.inputs import arguments
from fastknn.inputs.containers import check_alignment, contents, labelled_like, named_columns
from fastknn.inputs.options import RAISE, Options, information_options
from fastknn.jit.compiling import Floats
from fastknn.jit.parallel import threads
from fastknn.jit.progress import Progress
from fastknn.numerics.arrays import complete_rows
from fastknn.numerics.averaging import mean_of

_FEW_COPIES = 0.005  # a share of the rows, such as float32 repeats by chance


class _Side(NamedTuple):
    data: Data
    variable: Variable | None  # None if it has missing values
    is_tied: bool = True
    has_copies: bool = False


class _Entry(NamedTuple):
    value: float = np.nan
    lower_bound: bool = False
    problem: str = ""
    stderr: float = np.nan
    n: int = 0
    local: Floats | float = np.nan


def pairwise_mi(
    table: Any,
    target: Any = None,
    *,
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
    k, method, rescale, theiler, base, ties, rng, workers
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
    options = information_options(k, method, rescale, theiler, base, ties, nan_policy, None, rng)
    unit, workers = options.unit, arguments.check_workers(workers)
    omit = options.omit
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
        check_alignment({"table": table, "target": target})
    d, n, names = len(columns), len(columns[0][1]), [name for name, _ in columns]
    if n <= options.k:
        transpose = "; rows are samples, so perhaps pass its transpose" * (d > n)
        raise ValueError(f"table has {n} rows, but this k needs more than {options.k}{transpose}")

    with threads(workers):
        sides, problems = _read_sides(columns, target, period, options, omit)
    pairs = all_pairs(d) if target is None else [(j, d) for j in range(d)]
    pairs = [(i, j) for i, j in pairs if i in sides and j in sides]
    with Progress(len(pairs), "pairwise information", progress) as bar:
        work = partial(_estimate, options, full_output)
        entries = Runner(bar, executor, workers).map(work, sides, pairs, n)

    bounded = []
    for (i, j), entry in zip(pairs, entries, strict=True):
        pair = f"{names[i]!r} with {repr(names[j]) if j < d else 'the target'}"
        problems += [f"{pair}: {entry.problem}"] if entry.problem else []
        bounded += [pair] * entry.lower_bound
    notes = [f"some entries are NaN, because {listed(problems)}"] if problems else []
    notes += [f"for {listed(bounded)}, {LOWER_BOUND}"] if bounded else []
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
    used = labelled_like(table, gather("n"), names, kept)
    return Estimate(values, stderr, gather("local", n) / unit, method, used, tuple(notes))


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
    columns: list[tuple[Any, Any]], target: Any, period: Any, options: Options, omit: bool
) -> tuple[dict[int, _Side], list[str]]:
    """The usable columns by position, and after them the target; and why the others are not."""
    d, n, sides, errors = len(columns), len(columns[0][1]), {}, []
    goal = None if target is None else check_single(read_variables({"target": target}))
    periods = arguments.check_period(period, d + (len(goal.is_label) if goal else 0))
    if goal:
        if (rows := len(goal.tables[0].values)) != n:
            raise ValueError(f"target has {rows} rows, but table has {n}: they must pair up")
        goal = read_variables({"target": target}, periods[d:] if len(periods) else None)
        sides[d] = _prepare_side(goal, d, options, omit)
    for j, (name, column) in enumerate(columns):
        data = None
        try:
            data = read_variables({"table": {name: column}}, periods[j] if len(periods) else None)
            sides[j] = _prepare_side(data, j, options, omit)
        except (TypeError, ValueError) as error:
            if data and _was_asked_to_raise(data.tables[0].values, options, omit):
                raise
            errors.append(error)
    if not sides:
        raise errors[0]
    return sides, [str(error) for error in errors]


def _was_asked_to_raise(values: Floats, options: Options, omit: bool) -> bool:
    is_tied = options.ties == RAISE and len(np.unique(values)) < len(values)
    return is_tied or (not omit and bool(np.isnan(values).any()))


def _prepare_side(data: Data, position: int, options: Options, omit: bool) -> _Side:
    values = data.tables[0].values
    if omit and (known := len(complete_rows(values))) <= options.k:
        raise ValueError(f"{data.describe(0)} has only {known} values that are not missing")
    # Two columns that spread their ties with one stream would seem to depend on each other.
    options = options._replace(seed=arguments.seed_of([options.seed, position]))
    sample = prepare(data, options, omit)
    if sample.rows is not None:
        return _Side(data, None)
    copies = 1 - sample.size / len(values)
    if copies:  # they are copies only if the other side repeats along with them
        sample = prepare_unmerged(data, values, options)
    is_tied = sample.levels.max() < (1 - _FEW_COPIES) * len(values)
    return _Side(data, sample.variables[0], is_tied, copies > _FEW_COPIES)


def _estimate(options: Options, in_full: bool, sides: Store, pair: tuple[int, int]) -> _Entry:
    x, y = sides[pair[0]], sides[pair[1]]
    variables, rows, copies = [x.variable, y.variable], None, None
    may_be_copies = x.is_tied and y.is_tied and (x.has_copies or y.has_copies)
    if x.variable is None or y.variable is None or may_be_copies:
        try:
            sample = prepare(joined(x.data, y.data), options, True)
        except ValueError as error:
            return _Entry(problem=str(error))
        variables, rows, copies = sample.variables, sample.rows, sample.copies
    local, lower_bound, _ = information(variables, [], options, copies)
    if not in_full:
        return _Entry(mean_of(local), lower_bound)
    stderr = information_error(local, copies.groups if copies else None)
    spaced = with_gaps(local, rows, len(x.data.tables[0].values))
    return _Entry(mean_of(local), lower_bound, "", stderr, len(local), spaced)
