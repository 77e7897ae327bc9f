"""The digamma function, for kernels, which cannot call SciPy's."""

import math

from fastknn.jit.compiling import portable


@portable
def digamma(x: float) -> float:
    """For positive x: climb by the recurrence, then sum the asymptotic series."""
    result, x_up = 0.0, float(x)
    while x_up < 16:
        result -= 1 / x_up
        x_up += 1
    z = 1 / (x_up * x_up)
    series = z * (1 / 12 - z * (1 / 120 - z * (1 / 252 - z * (1 / 240 - z / 132))))
    return result + math.log(x_up) - 0.5 / x_up - series
