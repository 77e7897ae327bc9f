"""Select the columns of a table that tell about a target, one after another."""

import warnings
from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastknn.analysis.selection.features import Candidate, read_candidate
from fastknn.analysis.selection.screening import (
    MOST_PAIRED,
    Evidence,
    Model,
    fit_model,
    score_column,
    score_pairs,
)
from fastknn.analysis.table import TableColumns, read_table
from fastknn.api.driver import listed
from fastknn.api.information import shared_information
from fastknn.api.prepared import estimate_information, prepare
from fastknn.api.running import Runner, Store, check_running
from fastknn.inputs import arguments
from fastknn.inputs.data import Data
from fastknn.inputs.options import Options, information_options
from fastknn.jit.compiling import Floats
from fastknn.jit.progress import Progress
from fastknn.jit.workers import threads
from fastknn.numerics.arrays import wrap
from fastknn.rows.selection import check_values


@dataclass(frozen=True, eq=False)
class Selection:
    """The result of `select_features`.

    Attributes
    ----------
    selected : list
        The names of the columns, or for an array their positions, in the order of their choice.
    gains : ndarray
        The information of each with the target, given those before it.
    pvalues : ndarray
        Of each when it was chosen, corrected for all that was tried in that step.
    notes : tuple of str
        What was done about missing values and columns that cannot be used.
    unit : str
        Of the gains.
    """

    selected: list[Any]
    gains: Floats
    pvalues: Floats
    notes: tuple[str, ...] = ()
    unit: str = "nats"


def select_features(
    table: Any,
    target: Any,
    *,
    alpha: float = 0.05,
    max_features: int | None = None,
    weights: ArrayLike | None = None,
    thin: int | None = None,
    k: int = 4,
    period: Any = None,
    base: float | None = None,
    nan_policy: str = "omit",
    rng: Any = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> Selection:
    """Select the columns that tell about a target, and that the others do not make redundant.

    Each step adds the column with the most information given those already selected, or a pair that
    matters only jointly, until none is significant. A column is dropped again if later ones explain
    what it added.

    Parameters
    ----------
    table : array_like, DataFrame or dict, shape (n, d)
        Rows are samples. Columns may be of any kind that `mutual_information` takes.
    target : array_like, shape (n,) or (n, m), or column name
    alpha : float
        The most that the chance of adding a useless column may be.
    max_features : int, optional
    nan_policy : {"omit", "raise"}
        ``"omit"`` leaves out the rows without a target. In another column, being missing counts as
        one more value, so that no row is lost.
    weights, thin, k, period, base, rng, workers, executor, progress
        As for `pairwise_mi`.

    Returns
    -------
    Selection

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(2000, 10))
    >>> select_features(x, x[:, 3] * x[:, 7] > 0).selected
    [3, 7]
    """
    options = information_options(k, base=base, nan_policy=nan_policy, thin=thin, rng=rng)
    if not 0 < arguments.real_number(alpha, "alpha") < 1:
        raise ValueError(f"alpha must be between 0 and 1, not {alpha}")
    workers = arguments.check_workers(workers)
    check_running(executor, progress)
    columns = read_table(table, target, None, period, weights)
    if columns.target is None:
        raise ValueError("target must be values or the name of a column, not None")
    columns.check_length(options.k)
    most = len(columns.names)
    if max_features is not None:
        most = min(most, arguments.whole_number(max_features, "max_features"))
    goal = columns.target._replace(weights=columns.weights)

    with threads(workers):
        filled, problems = _usable(columns, options)
        everything = reduce(Data.beside, filled.values(), goal)
        sample, (part, *_) = prepare(everything, options._replace(thin=options.thin or 1))
        complete, candidates = np.zeros(len(part.draws.x), np.bool_), {}
        for (j, data), (column,), span in zip(
            filled.items(), part.variables[1:], everything.spans()[1:], strict=True
        ):
            if column.varies:
                gaps = np.isnan(columns.usable[j].values())
                missing = np.isin(
                    part.draws.tied[:, span.start], wrap(data.values(), data.period)[gaps][:1]
                )
                candidates[j] = read_candidate(column, missing)
        targets = [read_candidate(c, complete) for c in part.variables[0] if c.varies]
        with Progress(0, "select features", progress) as bar:
            runner = Runner(bar, executor, workers)
            search = _Search(targets, candidates, options.seed, runner)
            pvalues = search.pruned(search.forward(alpha, most), alpha) if targets else {}
            chosen = list(pvalues)
            store = {"target": goal} | {at: filled[j] for at, j in enumerate(chosen)}
            steps = range(len(chosen))
            gains = runner.map(partial(_gain, options), store, steps, columns.n, lambda _: store)
    notes = [f"some columns were left out, because {listed(problems)}"] if problems else []
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return Selection(
        [columns.names[j] for j in chosen],
        np.array(gains) / options.unit,
        np.array(list(pvalues.values())),
        (*notes, *sample.notes()),
        options.unit_name,
    )


@dataclass
class _Search:
    targets: list[Candidate]
    candidates: dict[int, Candidate]
    seed: int
    runner: Runner

    def forward(self, alpha: float, most: int) -> dict[int, float]:
        """The selected columns with their p-values, by Bonferroni's correction."""
        selected: dict[int, float] = {}
        rest = list(self.candidates)
        while rest and len(selected) < most:
            model, n = self._model(list(selected)), len(self.targets[0].missing)
            store = {"model": model} | {j: self.candidates[j] for j in rest}
            singles = self.runner.map(_score, store, rest, n, lambda j: ("model", j))
            singles = [one._replace(pvalue=one.pvalue * len(rest)) for one in singles]
            if passed := [one for one in singles if one.pvalue <= alpha]:
                best = max(passed, key=lambda one: one.information)
            else:
                singles.sort(key=lambda one: one.pvalue)
                best = score_pairs(model, self.candidates, list(selected), singles[:MOST_PAIRED])
            if best.pvalue > alpha or len(selected) + len(best.columns) > most:
                break
            selected |= dict.fromkeys(best.columns, best.pvalue)
            rest = [j for j in rest if j not in selected and not self._follows(j, best.columns)]
        return selected

    def pruned(self, selected: dict[int, float], alpha: float) -> dict[int, float]:
        for j in list(selected)[:-1]:
            others = [other for other in selected if other != j]
            model, limit = self._model(others), alpha / len(selected)
            single = score_column(model, j, self.candidates[j])
            paired = score_pairs(model, self.candidates, others, [single])
            if min(single.pvalue, paired.pvalue) > limit or self._follows(j, others):
                del selected[j]
        return selected

    def _follows(self, j: int, others: Iterable[int]) -> bool:
        return any(self.candidates[j].follows(self.candidates[other]) for other in others)

    def _model(self, selected: list[int]) -> Model:
        return fit_model(self.targets, [self.candidates[j] for j in selected], self.seed)


def _score(store: Store, j: int) -> Evidence:
    return score_column(store["model"], j, store[j])


def _gain(options: Options, store: Store, step: int) -> float:
    data = reduce(Data.beside, (store[at] for at in range(step, -1, -1)), store["target"])
    return estimate_information(shared_information, options, data).mean.value


def _usable(columns: TableColumns, options: Options) -> tuple[dict[int, Data], list[str]]:
    """The columns with their gaps filled, and why the others cannot be used."""
    filled, errors = {}, dict(columns.errors)
    for j, data in columns.usable.items():
        values = data.values().copy()
        if (gaps := np.isnan(values)).any() and options.omit:
            values[gaps] = _unused_value(values[np.isfinite(values)], data.is_label[0])
        data = data._replace(tables=[data.tables[0]._replace(values=values)])
        try:
            data.raise_fault(check_values(values, options), None)
            filled[j] = data
        except ValueError as error:
            if gaps.any() and not options.omit:
                raise
            errors[j] = error
    if not filled:
        raise errors[0]
    return filled, [str(errors[j]) for j in sorted(errors)]


def _unused_value(known: Floats, is_label: bool) -> float:
    """For numbers it lies next to the median, where it disturbs a fit the least."""
    distinct = np.unique(known)
    if is_label or len(distinct) < 2:
        return float(2 * np.abs(distinct).max(initial=0) + 1)
    at = np.clip(distinct.searchsorted(np.median(known)), 1, len(distinct) - 1)
    return float(distinct[at - 1] / 2 + distinct[at] / 2)
