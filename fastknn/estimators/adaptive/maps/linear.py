"""Columns that are linear mixtures of independent sources."""

from dataclasses import dataclass

import numpy as np

from fastknn.estimators.adaptive.fit import (
    Complexity,
    Fit,
    Map,
    Mapped,
    assemble,
    fit_with,
    is_within_reach,
    lowest,
    variance_of,
)
from fastknn.estimators.adaptive.maps.score_function import score_function
from fastknn.estimators.adaptive.sample import Rows, Sample
from fastknn.estimators.adaptive.scaling import Scaling, correlation_overfit
from fastknn.jit.compiling import Floats, kernel
from fastknn.numerics.algebra import (
    eliminate,
    identity,
    inverse_root,
    log_determinant,
    moments,
    product,
)
from fastknn.numerics.scores import NORMAL_ENTROPY

_TURNING_WIDTHS = (1.4, 0.6)  # bandwidths: a wide one has few local optima, a narrow sees more
_FEWEST_TURNS, _MOST_TURNS = 5, 15
_NEWTON_STEPS = 6


@dataclass
class Linear(Map):
    """A matrix that whitens the standardised columns, and with `rotated` also unmixes them."""

    scaling: Scaling
    matrix: Floats
    rotated: bool = False
    gaussian: int = 0  # how many of the sources look Gaussian

    def __post_init__(self) -> None:
        self.name = "sources" if self.rotated else "whitened"

    def apply(self, rows: Rows) -> Mapped:
        columns = product(self.matrix, self.scaling.standardize(rows.columns))
        return Mapped(columns, log_determinant(self.matrix) - self.scaling.log_volume)

    def complexity(self, sample: Sample) -> Complexity:
        d, n, fitted = sample.d, sample.n, sample.pilot.n
        overfit = correlation_overfit(fitted, d) * (2 * fitted / n - 1)
        if not self.rotated:
            return Complexity(overfit, 0.0, -sample.surplus)
        # The angle between two Gaussian sources is not identified, so its fit follows noise alone.
        angles, unidentified = d * (d - 1) / 2, 1.7 * self.gaussian * (self.gaussian - 1) / n
        missed = 0.4 * min(20 * d / n, 1) ** 4  # with few rows a column, ICA may miss a source
        variance = variance_of(0.4 * angles / n + unidentified) + variance_of(missed)
        variance += sample.fit_variance(angles, fitted) - sample.surplus
        return Complexity(overfit + sample.overfit(angles) + unidentified, angles / n, variance)


def whitened(pilot: Sample) -> Fit:
    """Uncorrelated columns, which are independent if they are Gaussian."""
    return fit_with(Linear(pilot.scaling, pilot.whitening.matrix), pilot)


def sources(pilot: Sample, to_beat: float) -> Fit | None:
    """Independent component analysis, with the sources' densities learnt along the way.

    Gives up, before the Newton steps, unless a rotation alone brings it near `to_beat`.
    """
    matrix, _, white = pilot.whitening
    # Few sources are found quickly; further steps would only wander among Gaussian ones. With few
    # rows in all, convergence is slower, and steps are cheap.
    patience = min(max((1000 * pilot.share / pilot.n) ** 2, 1), 5)
    rotation = _rotate(white, int(min(max(pilot.d + 1, _FEWEST_TURNS), _MOST_TURNS) * patience))
    rough = _unmixed(pilot, product(rotation, matrix)).cost if patience == 1 else -np.inf
    if not is_within_reach(rough, to_beat, pilot.n):
        return None
    return _unmixed(pilot, product(_sharpen(rotation, white), matrix))


def reweighted(pilot: Sample, fit: Fit) -> Fit:
    """Improve a fit of `sources` for as long as it gains by taking them for Cauchy variables.

    A slight leak from a source with very heavy tails costs much, and far rows show it best. The
    steps are iteratively reweighted least squares (Ono and Miyabe 2010, auxiliary-function ICA).
    """
    while isinstance(fit.map, Linear) and fit.map.rotated and pilot.d > 2:
        matrix = fit.map.matrix
        for _ in range(2):
            columns = product(matrix, pilot.standard)
            columns -= np.median(columns, axis=1, keepdims=True)
            scales = np.median(np.abs(columns), axis=1, keepdims=True)
            terms, step = np.r_[np.ones((1, pilot.n)), columns / scales], np.empty(matrix.shape)
            for j, source in enumerate(terms[1:]):
                weighted = terms / np.sqrt(1 + source**2)
                rows, variances = eliminate(moments(weighted, weighted, True))
                precisions = product((rows[:, j + 1] / variances)[None], rows)[0, 1:]
                step[j] = precisions / precisions[j]
            matrix = product(step, matrix / scales)
        better = _unmixed(pilot, matrix, gaussian=fit.map.gaussian)
        if better.cost > fit.cost - 1 / pilot.n**0.5:
            return lowest(fit, better)
        fit = better
    return fit


def _unmixed(pilot: Sample, matrix: Floats, gaussian: int | None = None) -> Fit:
    linear = Linear(pilot.scaling, matrix, rotated=True)
    columns, log_jacobian, kept = linear.apply(pilot)
    mapped, least = Sample.of(columns, derived=True), pilot.n * NORMAL_ENTROPY - 3 * pilot.d
    if gaussian is None:  # of sources with unit variance
        gaussian = sum(entropy > least for entropy in mapped.marginals.sum(axis=1).tolist())
    linear.gaussian = gaussian
    return assemble(linear, pilot, mapped, log_jacobian, kept)


@kernel
def _rotate(white: Floats, turns: int) -> Floats:
    """Fixed-point steps (FastICA) towards the rotation whose columns are least Gaussian."""
    d, rotation = len(white), identity(len(white))
    for width in _TURNING_WIDTHS:
        before = 1.0
        for _ in range(turns):
            columns = product(rotation, white)
            slopes, curvatures = score_function(columns, width)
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
        slopes, curvatures = score_function(columns, width)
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
