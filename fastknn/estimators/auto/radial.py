"""Elliptical laws: after a linear map, the density depends on the radius alone."""

import numpy as np
from scipy.special import gammaln

from fastknn.estimators.auto.algebra import combine, log_determinant, moments, squared_lengths
from fastknn.estimators.auto.description import Description
from fastknn.estimators.auto.frame import Frame
from fastknn.estimators.auto.sample import Sample
from fastknn.estimators.auto.slopes import density_slopes
from fastknn.jit.compiling import Floats

_WIDTHS = (0.4, 0.25, 0.15, 0.1)  # of the radius's histogram at each step, over its spread


def radial(sample: Sample, to_beat: float = np.inf) -> Description:
    """The entropy of the radius, plus that of a direction taken to be uniform.

    Gives up, before the costly fit, unless whitening alone brings it under `to_beat`.
    """
    d = sample.d
    parameters = d * (d + 3) / 2 - 1
    if to_beat < np.inf and _bound(sample, *sample.frame.whitening[:2])[0].mean() > to_beat:
        return Description("marginals", sample.independent, sample)
    local, logs, directions = _bound(sample, *_fit(sample.frame))
    local += sample.optimism(parameters)
    # With a Gaussian's radii (by Wilson and Hilferty's cube), the columns would be independent.
    spread = (2 / (9 * d)) ** 0.5
    root = np.maximum(1 - spread**2 + spread * logs.scores[0], 0.01)
    directions *= root * np.sqrt(root)
    residual = Sample.of(directions, derived=True)
    return Description("radial", local, residual, parameters / sample.n / 4)


def _bound(sample: Sample, matrix: Floats, offset: Floats) -> tuple[Floats, Sample, Floats]:
    """Local values under a map, with its log radii and its directions."""
    d = sample.d
    directions, radii = _polar(matrix, offset, sample.frame.columns)
    logs = Sample.of(np.log(radii)[None], derived=True)
    log_sphere = np.log(2) + d / 2 * np.log(np.pi) - gammaln(d / 2)
    local = logs.marginals[0] + d * logs.columns[0]
    local += log_sphere + sample.frame.log_volume - log_determinant(matrix)
    return local, logs, directions


def _polar(matrix: Floats, offset: Floats, columns: Floats) -> tuple[Floats, Floats]:
    white = combine(matrix, columns)
    white -= offset
    radii = np.sqrt(squared_lengths(white) + 1e-30)
    white /= radii
    return white, radii


def _fit(frame: Frame) -> tuple[Floats, Floats]:
    """Fisher scoring for the centre and the shape, with the radius's density learnt as well."""
    d, n = frame.pilot.shape
    matrix, offset, _ = frame.whitening
    identity = np.eye(d)
    for width in _WIDTHS:
        directions, radii = _polar(matrix, offset, frame.pilot)
        logs = np.log(radii)
        low, middle, high = np.sort(logs)[[n // 6, n // 2, n - 1 - n // 6]].tolist()
        spread = max((high - low) / 2, 1e-14)
        slopes, curvatures = density_slopes(((logs[None] - middle) / spread).clip(-8, 8), width)
        pull = slopes[0] / spread + d  # the slope of −log density against log radius
        pulls = directions * pull
        stretch = moments(pulls, directions)
        stretch -= stretch.trace() / d * identity
        stretch *= d * (d + 2) / 2 / (max(curvatures[0], 0.3) / spread**2 + d * d)
        # Rows at the very centre would otherwise decide where it moves.
        nearness = 1 / np.maximum(radii, np.exp(middle) / 2)
        shift = moments(pulls, nearness[None]) * (n * d / np.square(pull * nearness).sum())
        step = identity - stretch / max(1, 2 * np.square(stretch).sum() ** 0.5)
        matrix, offset = step @ matrix, step @ (offset + shift)
    return matrix, offset
