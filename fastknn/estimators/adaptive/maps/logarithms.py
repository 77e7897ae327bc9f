"""Amounts that span orders of magnitude, whose relations are often simpler among their logs."""

from functools import partial

import numpy as np

from fastknn.estimators.adaptive.fit import Fit, Surprisal
from fastknn.estimators.adaptive.maps.parts import FitPart, joined
from fastknn.estimators.adaptive.sample import Sample
from fastknn.jit.compiling import Floats

_SKEWED = 15  # the range above the median over that below; about 11 for an exponential law


def logarithms(sample: Sample, fit_part: FitPart) -> Fit | None:
    """Take the log of each positive, strongly skewed column, and fit the result afresh."""
    low, median, high = sample.knots.T[:: sample.knots.shape[1] // 2]
    skewed = (low > 0) & ((high - median) / _SKEWED > median - low)
    if not skewed.any():
        return None

    def apply(columns: Floats) -> tuple[Floats, Floats]:
        """With the log-Jacobian. New rows that are not positive count as very small."""
        mapped = columns.copy()
        mapped[skewed] = np.log(np.maximum(columns[skewed], 5e-324))
        return mapped, -mapped[skewed].sum(axis=0)

    def join(parts: list[Fit]) -> Fit:
        def at(columns: Floats) -> Surprisal:
            mapped, log_jacobian = apply(columns)
            found = part.at(mapped)
            return Surprisal(found.values - log_jacobian, found.noise)

        (part,), extend = parts, partial(logarithms, fit_part=fit_part)
        local = part.local - log_jacobian
        return Fit(
            f"log {part.name}", local, at, extend, part.variance, part.penalty, bias=part.bias
        )

    mapped, log_jacobian = apply(sample.columns)
    return joined(join, [fit_part(Sample.of(mapped))])
