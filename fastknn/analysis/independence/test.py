"""Test whether two variables are independent, or independent given a third."""

import warnings
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastknn.analysis.independence.null import Statistic, pvalue_of, resample, split
from fastknn.analysis.independence.plan import Variables, read_both, restrict_rows, trimmed_note
from fastknn.analysis.independence.row_order import (
    cycle_length,
    has_serial_residuals,
    one_row_per_group,
    sorted_columns,
)
from fastknn.analysis.independence.surrogates import (
    SURROGATES,
    Shifts,
    Surrogates,
    available,
    cyclic_piece,
)
from fastknn.api.information import shared_information
from fastknn.api.prepared import Subsample, estimate_information, prepare
from fastknn.api.running import Runner, check_running
from fastknn.api.sample import UNSETTLED
from fastknn.inputs import arguments
from fastknn.inputs.data import Data, read_variables
from fastknn.inputs.options import information_options
from fastknn.jit.compiling import Floats
from fastknn.jit.progress import Progress
from fastknn.jit.workers import threads


@dataclass(frozen=True, eq=False)
class IndependenceTest:
    """The result of `independence_test` or `transfer_test`.

    Attributes
    ----------
    statistic : float
        What was compared with the surrogates. To report the size of an effect, use `information`.
    pvalue : float
        The share of the surrogates, and the data itself, whose statistic is at least as high.
    null_distribution : ndarray
        The statistic of each surrogate.
    surrogates : {"shuffle", "local", "shift", "trials"}
        The kind that was used.
    notes : tuple of str
        What was done about ties, missing values and groups of rows, and any warning.
    information : float
        What `mutual_information` gives for the same arguments, or `transfer_entropy` at `lag`.
    lag : int or None
        For `transfer_test`, the lag with the most evidence.
    """

    statistic: float
    pvalue: float
    null_distribution: Floats = field(repr=False)
    surrogates: str
    notes: tuple[str, ...] = ()
    information: float = np.nan
    lag: int | None = None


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

    Warns
    -----
    UserWarning
        If the p-value cannot be trusted: the series are short for their memory, or `x` and `y`
        follow `given` more closely than it can be fitted.

    Notes
    -----
    With `weights`, copied rows or `thin`, the test uses the first subsample that an estimate
    would average over.

    The default method fits nothing between `x` and `y` when it compares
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
        statistic, kind, scheme, notes, doubts = _plan(data, parts[0], surrogates)
        n = statistic.size
        tasks = split(available(scheme, n_resamples), n)
        with Progress(len(tasks), "independence test", progress) as bar:
            values = resample(statistic, scheme, tasks, n, Runner(bar, executor, workers))
        estimate = estimate_information(shared_information, options, data)
    if kind == "shift" and not estimate.sample.memory.settles:
        doubts = doubts or [UNSETTLED]
    information, null = estimate.mean.value, values[1:]
    pvalue = pvalue_of(values[0], null)
    observed = information if pvalue_of(information, null) == pvalue else float(values[0])
    for doubt in doubts:
        warnings.warn(doubt, stacklevel=2)
    told = (*sample.notes(), *notes, *doubts)
    return IndependenceTest(observed / unit, pvalue, null / unit, kind, told, information / unit)


def _check_surrogates(surrogates: str, is_conditional: bool) -> None:
    arguments.one_of(surrogates, "surrogates", SURROGATES)
    if surrogates == "local" and not is_conditional:
        raise ValueError("surrogates='local' needs `given`: without it, use 'shuffle'")
    if surrogates == "shuffle" and is_conditional:
        raise ValueError("surrogates='shuffle' would break the tie to `given` too: use 'local'")


def _plan(
    data: Data, part: Subsample, kind: str
) -> tuple[Statistic, str, Surrogates, list[str], list[str]]:
    """The statistic, the kind of surrogates, their generator, notes and warnings."""
    variables, is_auto = _variables(data, part), kind == "auto"
    sides = [part.draws.tied[:, span] for span in data.spans()[:2]]
    if is_auto:  # if the rows of either side are interchangeable, shuffling is exact
        are_series = variables.are_series() and _serial_beyond_sorting(*sides)
        kind = "shift" if are_series else "local" if len(data.tables) > 2 else "shuffle"
    if kind != "shift":
        statistic = variables.statistic(refit=True)
        return statistic, kind, variables.shuffles(), [], [statistic.doubt] * bool(statistic.doubt)

    n, least = len(sides[0]), 2 * (part.options.k + part.options.theiler)
    piece, notes = cyclic_piece(n, max(map(cycle_length, sides))), list[str]()
    rows = one_row_per_group(*sides) if is_auto and not piece else None
    if rows is not None and len(rows) > least:
        part = restrict_rows(data, part, rows)
        statistic, kind, scheme, notes, doubts = _plan(data, part, "auto")
        notes.insert(0, f"the rows come in {len(rows)} groups, so one of each was tested")
        return statistic, kind, scheme, notes, doubts
    doubts = [] if piece else variables.doubts()
    if not piece and (kept := variables.end_matched_rows()) is not None:
        variables = _variables(data, restrict_rows(data, part, kept))
        notes.append(trimmed_note(len(kept), n))
    statistic = variables.statistic(variables.redundancy(), refit=True)
    doubts += [statistic.doubt] * bool(statistic.doubt)
    return statistic, kind, Shifts(statistic.size, part.options.seed, piece), notes, doubts


def _variables(data: Data, part: Subsample) -> Variables:
    own, read = ([*variables, []][:3] for variables in read_both(data, part))
    return Variables(own, read, part.options)


def _serial_beyond_sorting(x: Floats, y: Floats) -> bool:
    """Whether autocorrelation remains beyond that which sorting by a column would cause."""
    for side, other in (x, y), (y, x):
        if len(keys := sorted_columns(side)):
            return any(has_serial_residuals(column, side[:, keys[0]]) for column in other.T)
    return True
