"""Columns that are linear mixtures of independent sources."""

from functools import partial

import numpy as np

from fastknn.estimators.adaptive.description import Description, is_within_reach, variance_of
from fastknn.estimators.adaptive.maps.slopes import density_slopes
from fastknn.estimators.adaptive.sample import Sample
from fastknn.estimators.adaptive.scaling import correlation_optimism
from fastknn.jit.compiling import Floats, kernel
from fastknn.numerics.algebra import (
    identity,
    inverse_root,
    log_determinant,
    moments,
    product,
)
from fastknn.numerics.scores import NORMAL_ENTROPY

_TURNING_WIDTHS = (1.4, 0.6)  # a smooth density has few false optima, a finer one sees more
_FEWEST_TURNS, _MOST_TURNS = 5, 15
_NEWTON_STEPS = 6


def whitened(pilot: Sample) -> Description:
    """Uncorrelated columns, which are independent if they are Gaussian."""
    return _whitened(pilot, pilot.frame.whitening.matrix)


def _whitened(sample: Sample, matrix: Floats) -> Description:
    residual, offset = _unmix(sample, matrix)
    local, extend = residual.independent + offset, partial(_whitened, matrix=matrix)
    return Description("whitened", local, residual.ranks, extend, -sample.surplus)


def sources(pilot: Sample, to_beat: float) -> Description | None:
    """Independent component analysis, with the sources' densities learnt along the way.

    Gives up, before sharpening the fit, unless a rotation alone brings it near `to_beat`.
    """
    matrix, _, white = pilot.frame.whitening
    # Few sources are found quickly; further turns would only wander among Gaussian ones. With few
    # rows in all, the way is less clear, and turns are cheap.
    patience = min(max((1000 * pilot.share / pilot.n) ** 2, 1), 5)
    rotation = _rotate(white, int(min(max(pilot.d + 1, _FEWEST_TURNS), _MOST_TURNS) * patience))
    rough = _sources(pilot, product(rotation, matrix)).cost if patience == 1 else -np.inf
    if not is_within_reach(rough, to_beat, pilot.n):
        return None
    return _sources(pilot, product(_sharpen(rotation, white), matrix))


def _sources(sample: Sample, matrix: Floats) -> Description:
    d, n = sample.d, sample.n
    residual, offset = _unmix(sample, matrix)
    angles = d * (d - 1) / 2
    # Nothing fixes the angle between two Gaussian sources, so the fit is free to chase noise.
    least = n * (NORMAL_ENTROPY - 3 * d / sample.pilot.n)
    gaussian = sum(entropy > least for entropy in residual.marginals.sum(axis=1).tolist())
    chased = 1.7 * gaussian * (gaussian - 1) / n
    local = residual.independent + (offset + sample.optimism(angles) + chased)
    missed = 0.4 * min(20 * d / n, 1) ** 4  # with few rows a column, the search may miss a source
    variance = variance_of(0.4 * angles / n + chased) + variance_of(missed)
    variance += sample.fit_variance(angles, sample.pilot.n) - sample.surplus
    extend = partial(_sources, matrix=matrix)
    return Description("sources", local, residual.ranks, extend, variance, angles / n)


def _unmix(sample: Sample, matrix: Floats) -> tuple[Sample, float]:
    """The columns times a matrix that whitens them, and what that takes from their entropy."""
    d, fitted = sample.d, sample.pilot.n
    residual = Sample.of(product(matrix, sample.frame.columns), derived=True)
    optimism = correlation_optimism(fitted, d) * (2 * fitted / sample.n - 1)
    return residual, sample.frame.log_volume - log_determinant(matrix) + optimism


@kernel
def _rotate(white: Floats, turns: int) -> Floats:
    """Fixed-point steps (FastICA) towards the rotation whose columns are least Gaussian."""
    d, rotation = len(white), identity(len(white))
    for width in _TURNING_WIDTHS:
        before = 1.0
        for _ in range(turns):
            columns = product(rotation, white)
            slopes, curvatures = density_slopes(columns, width)
            pull = moments(slopes, columns, False)
            for j in range(d):
                pull[j, j] -= curvatures[j]
            turn = product(inverse_root(moments(pull, pull, True)), pull)  # the nearest rotation
            least = 1.0
            for i in range(d):
                for j in range(d):
                    turn[i, j] /= np.sqrt(d)
                least = min(least, abs(turn[i, i]))
            rotation = product(turn, rotation)
            if least > max(before, 0.9995):  # near a saddle, turns are small too, but they grow
                break
            before = least
    return rotation


@kernel
def _sharpen(unmixing: Floats, white: Floats) -> Floats:
    """Newton steps on the likelihood, with ever finer densities: edges fix a source best."""
    d, n = white.shape
    widest, finest = 0.3, 0.5 * np.sqrt(d / n)
    for done in range(_NEWTON_STEPS):
        width = widest * (finest / widest) ** (done / (_NEWTON_STEPS - 1))
        columns = product(unmixing, white)
        slopes, curvatures = density_slopes(columns, width)
        unmixing = _newton_step(unmixing, moments(slopes, columns, False), curvatures)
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
