"""Least squares on many features at once. Arrays are (features, rows), of mean square 1."""

import numpy as np

from fastknn.jit.compiling import Floats
from fastknn.numerics.algebra import moments, product

_COLLINEAR = 1e-10  # a share of the variance


def orthonormal(features: Floats) -> Floats:
    """A basis of the features and the constant."""
    features = np.vstack([np.ones(features.shape[1]), features])
    variances, directions = np.linalg.eigh(moments(features, features, True))
    varies = variances > _COLLINEAR
    whitening = (directions[:, varies] / variances[varies] ** 0.5).T
    return product(np.ascontiguousarray(whitening), features)


def residual(features: Floats, basis: Floats) -> Floats:
    return features - product(moments(features, basis, False), basis)


def gram_schmidt(features: Floats, basis: Floats) -> Floats:
    """Each feature made orthonormal to the basis and to the earlier ones; zeros if collinear."""
    left = residual(features, basis)
    for at, feature in enumerate(left):
        if at:
            feature[:] = residual(feature[None], left[:at])[0]
        variance = np.square(feature).mean()
        feature *= variance**-0.5 if variance > _COLLINEAR else 0
    return left
