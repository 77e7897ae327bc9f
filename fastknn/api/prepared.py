"""Sort and score a sample's columns once, for any number of estimates of information."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastknn.api.driver import Local, Result
from fastknn.api.named import sorted_unless_tied
from fastknn.api.sample import Sample, read_sample
from fastknn.estimators.adaptive.information.reading import Column
from fastknn.estimators.classical.result import Information
from fastknn.estimators.variables import read_columns
from fastknn.inputs.data import Data
from fastknn.inputs.options import AUTO, Options
from fastknn.jit.compiling import Floats
from fastknn.numerics.columns import count_levels
from fastknn.rows.diagnosis import Draws
from fastknn.rows.tallies import tally

LOWER_BOUND = (
    "the dependence is finer than this many rows can resolve, as when one variable determines "
    "another: the information is a lower bound"
)
SHARED_NEIGHBORS = 1.2  # nearby rows count each other, so their local values vary together
_PEAK_COPIES = (8, 15)  # memory over that of the data: for a named method, and for the default


class Subsample(NamedTuple):
    variables: list[list[Column]]  # one for each table; none, if the ties need a look first
    draws: Draws
    options: Options


def prepare(data: Data, options: Options) -> tuple[Sample, list[Subsample]]:
    return _read(data, options, lambda draws, within: read_subsample(data, draws, within))


def estimate_information(
    formula: Callable[[Subsample], Information],
    options: Options,
    data: Data,
    bound: str = LOWER_BOUND,
) -> Result:
    """Apply a formula to each subsample. `bound` is the warning if the rows resolve too little."""

    def estimator(draws: Draws, within: Options) -> Local:
        part = read_subsample(data, draws, within)
        if not part.variables:
            return Local(np.empty(0))
        found = formula(part)
        warning = _sparse_label_warning(data, draws.tied) or bound if found.lower_bound else ""
        return Local(found.local, bias=found.bias, warning=warning)

    return Result.of(*_read(data, options, estimator), SHARED_NEIGHBORS)._replace(
        bias_direction="low"
    )


def read_subsample(data: Data, draws: Draws, options: Options) -> Subsample:
    spread = sorted_unless_tied(draws, options)
    if not len(spread.values):
        return Subsample([], draws, options)
    if draws.x is draws.tied:
        levels = count_levels(spread.ordered)
    else:
        levels = np.array([len(tally(column).values) for column in draws.tied.T])
    columns = read_columns(draws.tied, spread, levels, data.is_label, options)
    return Subsample([columns[span] for span in data.spans()], draws, options)


def _read(
    data: Data, options: Options, estimator: Callable[[Draws, Options], Any]
) -> tuple[Sample, list[Any]]:
    peak = _PEAK_COPIES[options.method == AUTO]
    return read_sample(data, options, estimator, peak_copies=peak)


def _sparse_label_warning(data: Data, tied: Floats) -> str:
    """What to say if a column of labels has too few rows per level."""
    for j in np.flatnonzero(data.is_label).tolist():
        counts = tally(tied[:, j]).counts
        alone = np.count_nonzero(counts == 1) / len(tied)
        name, share = data.describe(j), f"{len(counts)} levels in {len(tied)} rows"
        if alone > 0.5:
            return (
                f"{name} is text or categories with nearly a level a row ({share}), so the "
                "information is a lower bound: if it holds numbers, convert it to numbers"
            )
        if alone > 0.1:
            return (
                f"{name} has {share}, and rows alone in their level show nothing: the "
                "information is a lower bound"
            )
    return ""
