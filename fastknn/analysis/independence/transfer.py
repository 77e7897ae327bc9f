"""Test whether a transfer entropy is real, at any of several lags."""

import warnings
from collections.abc import Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastknn.analysis.autocorrelation import redundancy
from fastknn.analysis.independence.null import Statistic, pvalue_of, resample, split
from fastknn.analysis.independence.plan import Variables, read_both, restrict_rows, trimmed_note
from fastknn.analysis.independence.row_order import cycle_length
from fastknn.analysis.independence.surrogates import (
    Exchanges,
    Shifts,
    Surrogates,
    available,
    cyclic_piece,
)
from fastknn.analysis.independence.test import IndependenceTest
from fastknn.analysis.projection import gram_schmidt, orthonormal
from fastknn.api.embedding import TARGET, read_series, scaled
from fastknn.api.prepared import Subsample, prepare
from fastknn.api.running import Runner, check_running
from fastknn.api.sample import UNSETTLED, Sample
from fastknn.api.transfer import estimate_transfer
from fastknn.estimators.variables import Variable
from fastknn.inputs import arguments
from fastknn.inputs.data import Data
from fastknn.inputs.options import AUTO, KSG, information_options
from fastknn.jit.compiling import Floats, Integers
from fastknn.jit.progress import Progress
from fastknn.jit.workers import threads
from fastknn.numerics.algebra import moments

_LEAST_TRIALS = 5  # four have only 24 orders
_FEW_TRIALS = (
    f"fewer than {_LEAST_TRIALS} trials are too few to exchange, so a response that source and "
    "target share in every trial may pass for transfer"
)
_HARMLESS_REDUNDANCY = 1.3
_MANY_DRAWS = 100
_MOST_MODULATORS = 2  # conditions that may change the slope of the source's effect


def transfer_test(
    source: ArrayLike,
    target: ArrayLike,
    *,
    given: ArrayLike | None = None,
    lag: int | Sequence[int] = 1,
    history: int = 1,
    source_history: int = 1,
    delay: int = 1,
    trials: ArrayLike | None = None,
    n_resamples: int = 999,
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
    """Test that the past of `source` tells nothing more about `target`, at any of the lags.

    The options not listed here are those of `transfer_entropy` and `independence_test`.

    Parameters
    ----------
    source, target : array_like, shape (n,) or (n, d)
        Rows are evenly spaced times.
    lag : int or sequence of int
        The p-value allows for all that are scanned. `given` is conditioned on back to the longest.
    trials : array_like, shape (n,), optional
        A label for each row. The surrogates then pair the source of one trial with the target of
        another, at the same time since their start, so that a shared response is no transfer.

    Returns
    -------
    IndependenceTest
        With the best `lag`, and the transfer entropy there as `information`. Its `statistic` is a
        standard score: the highest, over the lags, of how far the data lies above the surrogates.

    Warns
    -----
    UserWarning
        If the p-value cannot be trusted: the series do not settle or are short for their memory, or
        there are too few trials to exchange.

    Examples
    --------
    >>> source, noise = np.random.default_rng(0).normal(size=(2, 500))
    >>> result = transfer_test(source, np.roll(source, 3) + noise, lag=range(1, 6))
    >>> result.lag, result.pvalue
    (3, 0.001)
    """
    options = information_options(k, method, rescale, theiler, base, ties, nan_policy, thin, rng)
    n_resamples = arguments.whole_number(n_resamples, "n_resamples")
    workers = arguments.check_workers(workers)
    check_running(executor, progress)
    series = source, target, given
    data, embedding = read_series(
        series, lag, history, source_history, delay, trials, period, weights, options
    )
    data, options = scaled(data.single(), options)
    lags = list(dict.fromkeys(embedding.lags))
    copies = [*map(embedding.source_past, lags), [(TARGET, 0)], embedding.conditions(lags)]
    embedded, at = embedding.apply(data, copies)

    with threads(workers):
        sample, (part, *_) = prepare(embedded, options._replace(thin=options.thin or 1))
        at = at[_first_subsample(sample)]
        labels, trial = np.unique(embedding.clock.trial[at], return_inverse=True)
        if len(labels) >= _LEAST_TRIALS:
            scheme: Surrogates = Exchanges(trial, embedding.clock.time[at], options.seed)
            each, kind = _each_lag(embedded, part), "trials"
            notes, doubts = list[str](), list[str]()
        else:
            each, kind, scheme, notes, doubts = _in_time(embedded, part)
            doubts += [_FEW_TRIALS] * (trials is not None)
        n = each[0].size
        tasks = split(available(scheme, n_resamples), n)
        scores, inflation = [], each[0].redundancy()
        with Progress(len(tasks) * len(lags), "transfer test", progress) as bar:
            runner = Runner(bar, executor, workers)
            for variables in each:
                # A residual of the source would carry the target of its own trial along.
                statistic = variables.statistic(inflation, fit_x=kind != "trials")
                is_fitted = options.method == AUTO and statistic.options.method == KSG
                measure = _WithCorrelations(statistic) if is_fitted else statistic
                scores.append(_standard_scores(resample(measure, scheme, tasks, n, runner)))
        best = lags[int(np.argmax([own_scores[0] for own_scores in scores]))]
        estimate = estimate_transfer(embedding, data, options, best)
    if kind != "trials" and not estimate.sample.memory.settles:
        doubts = doubts or [UNSETTLED]
    for doubt in doubts:
        warnings.warn(doubt, stacklevel=2)
    highest, told = np.max(scores, axis=0), (*sample.notes(), *notes, *doubts)
    observed, null, information = float(highest[0]), highest[1:], estimate.mean.value / options.unit
    return IndependenceTest(
        observed, pvalue_of(observed, null), null, kind, told, information, best
    )


class _WithCorrelations:
    """KSG sees any dependence, but a weak and smooth one shows far better in partial correlations.

    Gives KSG, the linear correlation of x and y given z, and that of their squares and products.
    """

    def __init__(self, statistic: Statistic) -> None:
        variables = statistic.x, statistic.y, statistic.z
        x, y, z = (_standardized(variable, statistic.size) for variable in variables)
        basis = orthonormal(np.vstack([z, z**2]))
        responses = np.vstack([y, y**2, *(y * column for column in z[:_MOST_MODULATORS])])
        self._statistic, self._widths = statistic, (len(x), len(y), len(responses))
        self._moving = gram_schmidt(np.vstack([x, x**2]), np.ones((1, statistic.size)))
        self._fixed = np.vstack([gram_schmidt(responses, basis), basis])

    def __call__(self, rows: Integers) -> Floats:
        (count, n), (x_end, y_end, end) = rows.shape, self._widths
        squares = moments(self._moving.take(rows, axis=1).reshape(-1, n), self._fixed, False) ** 2
        partial = squares[:, :end] / (1 - squares[:, end:].sum(axis=1, keepdims=True)).clip(1e-9)
        partial = partial.reshape(-1, count, end)
        linear = partial[:x_end, :, :y_end].sum(axis=(0, 2))
        curved = (partial.sum(axis=(0, 2)) - linear).clip(0)
        return np.column_stack([self._statistic(rows), np.sqrt(linear), np.sqrt(curved)])


def _standardized(variable: Variable, n: int) -> Floats:
    values = [column.axis.values for column in variable]
    return np.reshape([(each - each.mean()) / each.std() for each in values], (-1, n))


def _standard_scores(values: Floats) -> Floats:
    """Each row's highest robust z-score. The data helps to set the scale, for exchangeability."""
    centred = (values - np.median(values, axis=0)).reshape(len(values), -1)
    return np.asarray((centred / np.abs(centred).mean(axis=0).clip(1e-9)).max(axis=1))


def _each_lag(embedded: Data, part: Subsample) -> list[Variables]:
    own, read = read_both(embedded, part)
    lags = range(len(own) - 2)
    return [Variables([own[j], *own[-2:]], [read[j], *read[-2:]], part.options) for j in lags]


def _in_time(
    embedded: Data, part: Subsample
) -> tuple[list[Variables], str, Surrogates, list[str], list[str]]:
    """For one recording: variables by lag, the surrogates' kind and generator, notes, warnings."""
    each, seed = _each_lag(embedded, part), part.options.seed
    left, n = each[0].residual_features(), each[0].size
    inflation = redundancy(*left)
    if not each[0].are_series() and inflation < _HARMLESS_REDUNDANCY:
        return each, "local", each[0].shuffles(), [], []
    # Short rotations bring a true lag back into the scan, which limits how low the p-value can go.
    # Two halves seldom both do, but the cut between them is harmless only if the memory is short.
    halves = -(-n // 2) * (n > _MANY_DRAWS * inflation)
    piece = cyclic_piece(n, cycle_length(part.draws.tied[:, embedded.spans()[0]])) or halves
    notes, doubts = list[str](), each[0].doubts()
    if not piece and (kept := each[0].end_matched_rows()) is not None:
        each = _each_lag(embedded, restrict_rows(embedded, part, kept))
        notes = [trimmed_note(len(kept), n)]
    return each, "shift", Shifts(each[0].size, seed, piece), notes, doubts


def _first_subsample(sample: Sample) -> Integers:
    """The rows of the data that are in the sample's first subsample."""
    rows = np.arange(len(sample.x)) if sample.rows is None else sample.rows
    for strand in sample.reading.strands[:1]:
        firsts = np.unique(strand.places, return_index=True)[1]
        rows = rows[strand.rows[firsts[strand.accepted[0]]]]
    return rows
