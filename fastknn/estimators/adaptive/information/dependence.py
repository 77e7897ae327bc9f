"""The dependence among continuous columns, by the maps of the default entropy."""

import math
from collections.abc import Sequence

import numpy as np

from fastknn.estimators.adaptive.degenerate import DependentColumns
from fastknn.estimators.adaptive.entropy import AutoEntropy, auto_entropy
from fastknn.estimators.classical.result import Information
from fastknn.jit.compiling import Floats
from fastknn.numerics.columns import Columns, stack


def dependence(axes: Sequence[Columns], k: int) -> Information:
    """Σ H(column) − H(all), for at least one column."""
    values, _, _, period, _ = stack([axes], [])
    d, n = values.shape
    if d == 1:
        return Information(np.zeros(n))

    def entropy(part: slice) -> AutoEntropy:
        ends = np.full(d, math.inf)[part]
        return auto_entropy(values[part].T, k, -ends, ends, period[part], detect_ties=False)

    try:
        joint = entropy(slice(d))
    except DependentColumns:
        return Information(np.full(n, np.inf))
    local = sum(entropy(slice(j, j + 1)).local for j in range(d)) - joint.local
    return Information(local, False, joint.bias)


def conditional_dependence(y: Sequence[Columns], z: Sequence[Columns], k: int) -> Floats:
    """Local values of Σ H(column of Y) − H(Y | Z). Not finite if columns determine each other."""
    with np.errstate(invalid="ignore"):
        return dependence([*y, *z], k).local - (dependence(z, k).local if z else 0.0)
