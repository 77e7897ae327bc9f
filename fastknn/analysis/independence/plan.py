"""The variables of a test. For every method, surrogates are chosen from the default's columns."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fastknn.analysis.autocorrelation import is_series, redundancy
from fastknn.analysis.independence.misfit import UNFITTED
from fastknn.analysis.independence.null import Statistic, default_statistic, named_statistic
from fastknn.analysis.independence.surrogates import Shuffles, matched_ends, shuffles
from fastknn.api.prepared import Subsample, read_subsample
from fastknn.estimators.adaptive.information.reading import FEW_LEVELS, read_blocks
from fastknn.estimators.adaptive.information.residuals import stratum_means
from fastknn.estimators.variables import Variable
from fastknn.inputs.data import Data
from fastknn.inputs.options import AUTO, SPREAD, Options
from fastknn.jit.compiling import Floats, Integers
from fastknn.jit.lazy import cached_property
from fastknn.rows.diagnosis import diagnose, subsample

_SHORT = (
    "the series are short for their memory, or have trends, so they hold too few independent "
    "stretches for a valid p-value: take differences, or record for longer"
)
_LEAST_DRAWS = 10
_LEAST_TRIMMED = 100  # rows


class Variables:
    """X, Y and Z: as their `own` method reads them, and as the default does."""

    def __init__(self, own: Sequence[Variable], read: Sequence[Variable], options: Options) -> None:
        self._own, self._read, self._options = own, read, options
        self._given = read_blocks([[], [], read[2]], options.k, 2, FEW_LEVELS)[2]
        self.size, labels = len(own[0][0].axis.values), self._given.labels
        self._strata = labels[0].codes if labels else np.zeros(self.size, np.int64)

    def statistic(
        self, redundancy: float = 1, *, fit_x: bool = True, refit: bool = False
    ) -> Statistic:
        (x, y, z), options = self._read, self._options
        if options.method != AUTO:
            given = self._given if z and fit_x else None
            doubt = UNFITTED * (refit and self._plain.doubt == UNFITTED)
            return replace(named_statistic(self._own, x, given, options, redundancy), doubt=doubt)
        if round(redundancy) == 1 and fit_x and not (refit and self._plain.doubt):
            return self._plain
        return default_statistic(x, y, z, options, redundancy, fit_x=fit_x, refit=refit)

    def shuffles(self) -> Shuffles:
        near = np.array([column.score_axis.values for column in self._given.continuous])
        return shuffles(self._strata, near, self._options.seed)

    def residual_features(self) -> tuple[Floats, Floats]:
        """For X and for Y: the ranks of the residuals on Z, and then their squares."""
        return self._features(self._plain.x), self._features(self._plain.y)

    def are_series(self) -> bool:
        return all(map(is_series, self.residual_features()))

    def doubts(self) -> list[str]:
        """A warning if the effective sample size is too small for circular shifts."""
        x, y, _ = map(self._features, self._read)
        return [_SHORT] * (self.size < _LEAST_DRAWS * redundancy(x, y))

    def end_matched_rows(self) -> Integers | None:
        """The rows to keep so that a circular shift makes no jump; None to keep all."""
        sides = [side[: len(side) // 2] for side in self.residual_features()]
        least = max(_LEAST_TRIMMED, 4 * (self._options.k + 2 * self._options.theiler))
        if not self.are_series() or self.size < least:
            return None
        return matched_ends([side[np.ptp(side, axis=1) > 0] for side in sides])

    def redundancy(self) -> float:
        """The variance inflation of a regression of X or Y on Z."""
        x, y, z = self._read
        return redundancy(self._features([*x, *y]), self._features(z))

    @cached_property
    def _plain(self) -> Statistic:
        x, y, z = self._read
        return default_statistic(x, y, z, self._options._replace(method=AUTO))

    def _features(self, variable: Variable) -> Floats:
        """Ranks and their squares, centred within strata. Squares show volatility clustering."""
        ranks = [column.axis.centred_ranks() for column in variable if column.varies]
        both = [each - stratum_means(each, self._strata) for each in (*ranks, *np.square(ranks))]
        return np.reshape(both, (-1, self.size))


def read_both(data: Data, part: Subsample) -> tuple[Sequence[Variable], Sequence[Variable]]:
    """The variables as their own method reads them, and as the default does."""
    if part.options.method == AUTO:
        return part.variables, part.variables
    default = part.options._replace(method=AUTO, ties=SPREAD)
    untied = diagnose(part.draws.tied, np.array(data.is_label), default, False).distinct
    return part.variables, read_subsample(data, untied, default).variables


def restrict_rows(data: Data, part: Subsample, rows: Integers) -> Subsample:
    return read_subsample(data, subsample(part.draws, rows), part.options)


def trimmed_note(kept: int, n: int) -> str:
    return f"tested {kept} of the {n} rows, so that the ends of a series meet"
