"""Columns that are linear mixtures of independent sources."""

import numpy as np

from fastknn.estimators.auto.algebra import combine, log_determinant, moments
from fastknn.estimators.auto.description import Description
from fastknn.estimators.auto.frame import correlation_optimism
from fastknn.estimators.auto.sample import NORMAL_ENTROPY, Sample
from fastknn.estimators.auto.slopes import density_slopes
from fastknn.jit.compiling import Floats, kernel

_TURNING_WIDTHS = (1.4, 0.6)  # a smooth density has few false optima, a finer one sees more
_FEWEST_TURNS, _MOST_TURNS = 5, 15
_NEWTON_STEPS = 6


def whitened(sample: Sample) -> Description:
    """Uncorrelated columns, which are independent if they are Gaussian."""
    residual, offset = _unmix(sample, sample.frame.whitening.matrix)
    return Description("whitened", residual.independent + offset, residual)


def sources(sample: Sample, to_beat: float = np.inf) -> Description:
    """Independent component analysis, with the sources' densities learnt along the way.

    The fit is sharpened only if a rotation alone brings it under `to_beat`.
    """
    d, fitted = sample.d, sample.pilot.n
    whitening = sample.frame.whitening
    rotation = _rotate(whitening.tamed)
    if to_beat < np.inf:
        residual, offset = _unmix(sample, rotation @ whitening.matrix)
    if to_beat == np.inf or residual.independent.mean() + offset < to_beat:
        residual, offset = _unmix(sample, _sharpen(rotation, whitening.tamed) @ whitening.matrix)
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
    # Few sources are found quickly; further turns would only wander among Gaussian ones.
    turns = min(max(len(white) + 1, _FEWEST_TURNS), _MOST_TURNS)
    for width in _TURNING_WIDTHS:
        for _ in range(turns):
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
        unmixing = _newton_step(unmixing, moments(slopes, columns), curvatures)
    return unmixing


@kernel
def _newton_step(unmixing: Floats, gradient: Floats, curvatures: Floats) -> Floats:
    """Near independence the Hessian falls into one 2 × 2 block for each pair of sources."""
    d = len(unmixing)
    step, moved, longest = np.zeros((d, d)), np.zeros((d, d)), 0.25
    for i in range(d):
        length = 0.0
        for j in range(d):
            gain_i, gain_j = max(gradient[i, i], 0.1), max(gradient[j, j], 0.1)
            stiff_i = max(curvatures[i] / gain_i, 1.0) + 0.1
            stiff_j = max(curvatures[j] / gain_j, 1.0) + 0.1
            if i != j:
                pull = stiff_j * gradient[i, j] / gain_i - gradient[j, i] / gain_j
                step[i, j] = pull / (stiff_i * stiff_j - 1)
                length += step[i, j] * step[i, j]
        longest = max(longest, length)
    for i in range(d):
        length, damping = 0.0, 0.5 / np.sqrt(longest)
        for j in range(d):
            moved[i, j] = unmixing[i, j]
            for source in range(d):
                moved[i, j] -= damping * step[i, source] * unmixing[source, j]
            length += moved[i, j] * moved[i, j]
        for j in range(d):
            moved[i, j] /= np.sqrt(length)
    return moved
