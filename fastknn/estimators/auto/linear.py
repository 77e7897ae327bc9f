"""Columns that are linear mixtures of independent sources."""

import numpy as np

from fastknn.estimators.auto.algebra import combine, log_determinant, moments
from fastknn.estimators.auto.description import Description
from fastknn.estimators.auto.frame import correlation_optimism
from fastknn.estimators.auto.sample import NORMAL_ENTROPY, Sample
from fastknn.estimators.auto.slopes import density_slopes
from fastknn.jit.compiling import Floats

_TURNING_WIDTHS = (1.4, 0.6)  # a smooth density has few false optima, a finer one sees more
_MOST_TURNS = 15
_NEWTON_STEPS = 6


def whitened(sample: Sample) -> Description:
    """Uncorrelated columns, which are independent if they are Gaussian."""
    residual, offset = _unmix(sample, sample.frame.whitening.matrix)
    return Description("whitened", residual.independent + offset, residual)


def sources(sample: Sample) -> Description:
    """Independent component analysis, with the sources' densities learnt along the way."""
    d, fitted = sample.d, sample.pilot.n
    whitening = sample.frame.whitening
    unmixing = _sharpen(_rotate(whitening.tamed), whitening.tamed)
    residual, offset = _unmix(sample, unmixing @ whitening.matrix)
    angles = d * (d - 1) / 2
    # Nothing fixes the angle between two Gaussian sources, so the fit is free to chase noise.
    gaussian = np.count_nonzero(residual.marginals.mean(axis=1) > NORMAL_ENTROPY - 3 * d / fitted)
    offset += sample.optimism(angles) + 1.7 * int(gaussian * (gaussian - 1)) / sample.n
    return Description("sources", residual.independent + offset, residual, angles / sample.n)


def _unmix(sample: Sample, matrix: Floats) -> tuple[Sample, float]:
    """The columns times a matrix that whitens them, and what that takes from their entropy."""
    d, fitted = sample.d, sample.pilot.n
    residual = Sample.of(combine(matrix, sample.frame.columns), derived=True)
    optimism = correlation_optimism(fitted, d) * (2 * fitted / sample.n - 1)
    return residual, sample.frame.log_volume - log_determinant(matrix) + optimism


def _rotate(white: Floats) -> Floats:
    """Fixed-point steps (FastICA) towards the rotation whose columns are least Gaussian."""
    rotation = np.eye(len(white))
    for width in _TURNING_WIDTHS:
        for _ in range(_MOST_TURNS):
            columns = combine(rotation, white)
            slopes, curvatures = density_slopes(columns, width)
            left, _, right = np.linalg.svd(moments(slopes, columns) - np.diag(curvatures))
            turn = left @ right
            rotation = turn @ rotation
            if np.abs(turn.diagonal()).min() > 0.9995:
                break
    return rotation


def _sharpen(unmixing: Floats, white: Floats) -> Floats:
    """Newton steps on the likelihood, with ever finer densities: edges fix a source best."""
    d, n = white.shape
    widest, finest = 0.3, 0.5 * (d / n) ** 0.5
    for done in range(_NEWTON_STEPS):
        width = widest * (finest / widest) ** (done / (_NEWTON_STEPS - 1))
        columns = combine(unmixing, white)
        slopes, curvatures = density_slopes(columns, width)
        gradient = moments(slopes, columns)
        gains = np.maximum(gradient.diagonal(), 0.1)
        gradient /= gains[:, None]
        # Near independence the Hessian falls into one 2 × 2 block for each pair of sources.
        stiffness = np.maximum(curvatures / gains, 1) + 0.1
        step = (stiffness * gradient - gradient.T) / (stiffness * stiffness[:, None] - 1)
        step.flat[:: d + 1] = 0
        step /= max(1, 2 * np.square(step).sum(axis=1).max() ** 0.5)
        unmixing = unmixing - step @ unmixing
        unmixing /= np.sqrt(np.square(unmixing).sum(axis=1, keepdims=True))
    return unmixing
