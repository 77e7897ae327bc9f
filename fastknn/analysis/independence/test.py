"""Test whether two variables are independent, or independent given a third."""

from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastknn.analysis.independence.null import (
    Statistic,
    default_statistic,
    pvalue_of,
    resample,
    split,
    trend_of,
)
from fastknn.analysis.independence.row_order import (
    cycle_length,
    one_row_per_group,
    sorted_columns,
    wanders,
)
from fastknn.analysis.independence.serial import is_series
from fastknn.analysis.independence.surrogates import SURROGATES, Shifts, Shuffles, shuffles
from fastknn.api.information import shared_information
from fastknn.api.prepared import Subsample, prepare, read_subsample
from fastknn.api.running import Runner, check_running
from fastknn.estimators.adaptive.information.reading import FEW_LEVELS, read_blocks
from fastknn.estimators.classical.strata import cells
from fastknn.estimators.variables import Variable
from fastknn.inputs import arguments
from fastknn.inputs.data import Data, read_variables
from fastknn.inputs.options import AUTO, SPREAD, information_options
from fastknn.jit.compiling import Floats, Integers
from fastknn.jit.parallel import threads
from fastknn.jit.progress import Progress
from fastknn.rows.diagnosis import diagnose, subsample
from fastknn.rows.series import find_memory


@dataclass(frozen=True, eq=False)
class IndependenceTest:
    """The result of `independence_test`.

    Attributes
    ----------
    statistic : float
        The mutual information of the data.
    pvalue : float
        The share of the surrogates, and the data itself, whose statistic is at least as high.
    null_distribution : ndarray
        The statistic of each surrogate.
    surrogates : {"shuffle", "local", "shift"}
        The kind that was used.
    notes : tuple of str
        What was done about ties, missing values and groups of rows.
    """

    statistic: float
    pvalue: float
    null_distribution: Floats = field(repr=False)
    surrogates: str
    notes: tuple[str, ...] = ()


def independence_test(
    x: ArrayLike,
    y: ArrayLike,
    *,
    given: ArrayLike | None = None,
    n_resamples: int = 999,
    surrogates: str = "auto",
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
    executor: Executor | None = None,
    progress: bool | None = None,
) -> IndependenceTest:
    """Test that X and Y are independent, or independent given Z, by their mutual information.

    Parameters
    ----------
    x, y : array_like, shape (n,) or (n, d)
        Rows are samples, paired by position. Series must be in their order in time.
    given : array_like, optional
        The variable Z to condition on.
    n_resamples : int
        The number of surrogates. A series has only n - 1 shifts, and then all are used.
    surrogates : {"auto", "shuffle", "local", "shift"}
        ``"shuffle"`` permutes the rows of `x`. ``"local"`` permutes them among neighbours in
        `given`, after [1]_. ``"shift"`` rotates them, which keeps their autocorrelation. ``"auto"``
        shifts if both variables look like series, and otherwise shuffles, locally with `given`.
        Only the part of `x` that a smooth fit on `given` leaves unexplained is moved.
    weights, thin, k, method, period, rescale, theiler, base, ties, nan_policy, workers
        As for `mutual_information`.
    rng : int or numpy.random.Generator, optional
        For the surrogates and for spreading ties. By default, the same call gives the same bits.
    executor : concurrent.futures.Executor, optional
        Where to run the resamples. It does not change the result.
    progress : bool, optional
        Show a progress bar. By default, for long runs on a terminal or in a notebook.

    Returns
    -------
    IndependenceTest

    Notes
    -----
    Copied rows count once. The default method fits nothing between `x` and `y` when it compares
    the data with the surrogates. `statistic` is the value of `mutual_information` whenever that has
    the same rank among them, and otherwise the value that was compared.

    References
    ----------
    .. [1] Runge (2018).

    Examples
    --------
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 500))
    >>> independence_test(x, x**2 + noise).pvalue
    0.001
    """
    options = information_options(k, method, rescale, theiler, base, ties, nan_policy, thin, rng)
    n_resamples = arguments.whole_number(n_resamples, "n_resamples")
    unit, workers = options.unit, arguments.check_workers(workers)
    _check_surrogates(surrogates, given is not None)
    check_running(executor, progress)
    variables = {"x": x, "y": y} if given is None else {"x": x, "y": y, "given": given}
    data = read_variables(variables, period, weights).single()

    with threads(workers):
        sample, parts = prepare(data, options._replace(thin=options.thin or 1))
        part, notes = parts[0], sample.notes()
        statistic, kind, scheme = _plan(data, part, surrogates)
        step = find_memory(part.draws.tied).step if kind == "shift" and not options.thin else 1
        if step > 1 and given is not None:
            # A fit on `given`, and the search, would both follow the rows next in time.
            window = part.options._replace(theiler=max(options.theiler, step - 1))
            statistic, kind, scheme = _plan(data, part._replace(options=window), kind)
        is_rotated = isinstance(scheme, Shifts) and not scheme.cycle
        if surrogates == "auto" and is_rotated and step == 1:
            rows = one_row_per_group(*(part.draws.tied[:, span] for span in data.spans()[:2]))
            if rows is not None and len(rows) > 2 * (options.k + options.theiler):
                thinned = read_subsample(data, subsample(part.draws, rows), part.options)
                statistic, kind, scheme = _plan(data, thinned, surrogates)
                is_rotated = isinstance(scheme, Shifts) and not scheme.cycle
                notes.append(f"the rows come in {len(rows)} groups, so one of each was tested")
        n = statistic.size
        tasks = split(min(n_resamples, n - 1) if is_rotated else n_resamples, n)
        with Progress(len(tasks), "independence test", progress) as bar:
            observed, null = resample(statistic, scheme, tasks, Runner(bar, executor, workers))
        pvalue = pvalue_of(observed, null)
        full = sample.pooling.mean([shared_information(each).local for each in parts]).value
    observed = full if pvalue_of(full, null) == pvalue else observed
    return IndependenceTest(observed / unit, pvalue, null / unit, kind, tuple(notes))


def _check_surrogates(surrogates: str, is_conditional: bool) -> None:
    arguments.one_of(surrogates, "surrogates", SURROGATES)
    if surrogates == "local" and not is_conditional:
        raise ValueError("surrogates='local' needs `given`: without it, use 'shuffle'")
    if surrogates == "shuffle" and is_conditional:
        raise ValueError("surrogates='shuffle' would break the tie to `given` too: use 'local'")


def _plan(data: Data, part: Subsample, kind: str) -> tuple[Statistic, str, Shuffles | Shifts]:
    """Whatever the method, the default's reading of the columns decides on the surrogates."""
    values, options, read = part.draws.tied, part.options, part
    default, size = options._replace(method=AUTO, ties=SPREAD), len(values)
    if options.method != AUTO:
        untied = diagnose(values, np.array(data.is_label), default, False).distinct
        read = read_subsample(data, untied, default)
    x, y, z = [*read.variables, []][:3]
    given = read_blocks([[], [], z], options.k, 2, FEW_LEVELS)[2]
    strata = cells(given.labels) if given.labels else np.zeros(size, np.int64)
    statistic = left = default_statistic(x, y, z, default, values[:, len(x) + len(y) :])
    if options.method != AUTO:
        own_x, own_y, own_z = [*part.variables, []][:3]
        trend = trend_of(own_x, x, given, options) if z else None
        statistic = Statistic(own_x, own_y, [c for c in own_z if c.varies], options, trend)

    sides = values[:, : len(x)], values[:, len(x) : len(x) + len(y)]
    if kind == "auto":
        # If the rows of either side are interchangeable, shuffling is exact.
        are_series = all(
            _has_memory(side, strata) for side in (left.x, left.y)
        ) and _outlast_sorting(*sides)
        kind = "shift" if are_series else "local" if z else "shuffle"
    if kind == "shift":
        cycle = max(cycle_length(side) for side in sides)
        return statistic, kind, Shifts(size, options.seed, cycle)
    near = np.array([column.score_axis.values for column in given.continuous])
    return statistic, kind, shuffles(strata, near, options.seed)


def _has_memory(side: Variable, strata: Integers) -> bool:
    return is_series([column.axis for column in side if column.varies], strata)


def _outlast_sorting(x: Floats, y: Floats) -> bool:
    """Sorting a table makes a seeming series of all that depends on its key."""
    for side, other in (x, y), (y, x):
        if len(keys := sorted_columns(side)):
            return any(wanders(column, side[:, keys[0]]) for column in other.T)
    return True
