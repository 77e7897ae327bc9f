"""The classical estimator of Kozachenko and Leonenko (1987), in the form of Kraskov et al. (2004).

With r the distance to the k-th neighbour and V the volume of the unit ball, a row's local value is
psi(n) - psi(k) + log V + d log r.
"""

import math

from fastknn.jit.compiling import Floats, kernel, portable
from fastknn.jit.parallel import parallel
from fastknn.jit.scalars import log, unsigned
from fastknn.numerics.special import digamma


@kernel
def log_unit_ball(d: int, p: float) -> float:
    return d * (math.log(2) + math.lgamma(1 + 1 / p)) - math.lgamma(1 + d / p)


@portable
def radii_to_kl(radii: Floats, n: int, d: int, k: int, p: float, offset: float) -> None:
    """Turn k-th distances among n rows into local values, in place, and add `offset`."""
    offset += digamma(n) - digamma(k) + log_unit_ball(d, p)
    scaled_logs(0, len(radii), radii, float(d), offset)


@parallel(grain=16384)
def scaled_logs(start: int, stop: int, values: Floats, factor: float, offset: float) -> None:
    for i in range(unsigned(start), unsigned(stop)):
        values[i] = offset + factor * log(values[i])
