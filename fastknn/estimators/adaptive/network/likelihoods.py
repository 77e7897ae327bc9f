"""What the network's outputs mean: a mixture of logistics for a column, or a softmax for a label.

Arrays hold one unit per row and one sample row per column. Gradients are those of −log density.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastknn.jit.compiling import Function, inlined, kernel

Singles = NDArray[np.float32]
single: Any = np.float32
ZERO, HALF, ONE = single(0), single(0.5), single(1)
# Rows of a `summary`. The log density is PEAK + log(DENSITY), so that far tails do not underflow.
PEAK, DENSITY, CDF, _NORM = range(4)
SUMMARY_ROWS = 4
# Rows: whole unrolled vectors, but no power of two, whose strides would collide in cache.
BATCH = 160


def in_place(function: Function) -> Function:
    """A kernel that allocates nothing, and so need not count references to slices."""
    return kernel(function, fastmath={"contract", "reassoc"}, _nrt=False)


@inlined
def _exp(value: Any) -> Any:
    """To five digits, in a form that LLVM vectorises. It levels off beyond ±30."""
    twos = min(max(value, single(-30)), single(30)) * single(1.442695)
    whole = np.rint(twos)
    r = twos - whole
    series = (single(0.00967077) * r + single(0.0558755)) * r + single(0.240222)
    power = np.int32((np.int32(whole) + 127) << 23).view(np.float32)
    return ((series * r + single(0.693127)) * r + ONE) * power


@in_place
def logistic_mixture(
    values: Singles, gradients: Singles, target: int, first: int, count: int, summary: Singles
) -> None:
    """The density of unit `target` under `count` components, and its gradients.

    From unit `first` on, `values` has a common location, and then each component's own location,
    log precision and logit. Those three are overwritten.
    """
    rows = range(BATCH)
    peak, density, cdf, norm = summary[PEAK], summary[DENSITY], summary[CDF], summary[_NORM]
    x, common, x_gradient = values[target], values[first], gradients[target]
    for i in rows:
        peak[i], density[i], cdf[i], norm[i], x_gradient[i] = -np.inf, ZERO, ZERO, ZERO, ZERO
    for unit in range(first + 1, first + 1 + 3 * count, 3):
        z, log_precision, logit = values[unit], values[unit + 1], values[unit + 2]
        precision, share = gradients[unit], gradients[unit + 2]
        for i in rows:
            log_precision[i] = min(max(log_precision[i], single(-6)), single(9))
            precision[i] = _exp(log_precision[i])
        for i in rows:
            z[i] = (x[i] - common[i] - z[i]) * precision[i]
        for i in rows:
            logit[i] = min(max(logit[i], single(-15)), single(15))
            share[i] = _exp(logit[i])
            norm[i] += share[i]
        for i in rows:
            logit[i] += log_precision[i] - abs(z[i])
            peak[i] = max(peak[i], logit[i])
    for unit in range(first + 1, first + 1 + 3 * count, 3):
        z, tanh, part, share = values[unit], values[unit + 1], values[unit + 2], gradients[unit + 2]
        for i in rows:
            sigmoid = ONE / (ONE + _exp(-abs(z[i])))
            tanh[i] = np.copysign(sigmoid + sigmoid - ONE, z[i])
            part[i] = _exp(part[i] - peak[i]) * sigmoid * sigmoid
        for i in rows:
            share[i] /= norm[i]
            density[i] += part[i]
            cdf[i] += share[i] * (HALF + HALF * tanh[i])
    for unit in range(first + 1, first + 1 + 3 * count, 3):
        z, tanh, part = values[unit], values[unit + 1], values[unit + 2]
        by_location, by_precision = gradients[unit], gradients[unit + 1]
        by_logit = gradients[unit + 2]
        for i in rows:
            part[i] /= density[i]
            by_logit[i] -= part[i]
        for i in rows:
            by_precision[i] = part[i] * (min(tanh[i] * z[i], single(20)) - ONE)  # bounded influence
        for i in rows:
            by_location[i] *= -part[i] * tanh[i]
            x_gradient[i] -= by_location[i]
    for i in rows:
        gradients[first, i] = -x_gradient[i]
        density[i] /= norm[i]


@in_place
def softmax(
    values: Singles, gradients: Singles, target: int, first: int, count: int, summary: Singles
) -> None:
    """The probability of the label in unit `target`, given `count` logits from unit `first` on."""
    rows, peak, density, norm = range(BATCH), summary[PEAK], summary[DENSITY], summary[_NORM]
    for i in rows:
        peak[i], norm[i] = ZERO, ZERO
    for unit in range(first, first + count):
        for i in rows:
            gradients[unit, i] = _exp(values[unit, i])
            norm[i] += gradients[unit, i]
    for unit in range(first, first + count):
        for i in rows:
            gradients[unit, i] /= norm[i]
    for i in rows:
        unit = first + int(values[target, i])
        density[i] = gradients[unit, i]
        gradients[unit, i] -= ONE
