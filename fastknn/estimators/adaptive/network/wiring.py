"""The layers of the network, their masks (Germain et al. 2015, MADE) and their first weights.

    inputs       the conditions, the targets, and a constant 1
    whitened     the targets in a member's own order, each less its regression on the earlier ones
    linear       the constant, a few combinations of the conditions, and the targets sheared
    two hidden   each unit reads the conditions and the targets up to some rank
    outputs      for each target, from the units that read only earlier targets

Whitening and shearing are triangular with a fixed diagonal, so the Jacobian is known. Together
they can learn any rotation.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from fastknn.estimators.adaptive.network.likelihoods import Singles
from fastknn.estimators.adaptive.network.passes import Wiring
from fastknn.jit.compiling import Floats, Integers
from fastknn.jit.matrices import HEIGHT, WIDTH
from fastknn.numerics.algebra import eliminate

# A relative learning rate: outputs read many units, and the likelihood is stiff in them.
_OUTPUT_RATE = 0.25
_COMPONENTS = 6
_DIRECTIONS = 8  # of the conditions, unless there are more targets


class Layers:
    """For so many conditions, and either so many continuous targets or a label of `classes`."""

    def __init__(self, conditions: int, targets: int, classes: int, width: int) -> None:
        self.conditions, self.targets, self.classes = conditions, targets, classes
        self.rate = min(0.04, 1.7 / width)  # Adam's, at its peak
        self.directions = min(conditions, max(_DIRECTIONS, targets))
        per_target = classes or 1 + 3 * _COMPONENTS
        sizes = [conditions + targets + 1, targets, 1 + self.directions + targets]
        sizes += [width, width, targets * per_target]
        self.starts = np.cumsum([0, *(size + -size % HEIGHT for size in sizes)])
        self.starts[3:] += -self.starts[3] % WIDTH  # so that few blocks straddle two layers
        self.size = int(self.starts[-1] + -self.starts[-1] % WIDTH)
        _, self.white, linear, lower, upper, outputs = (
            start + np.arange(size) for start, size in zip(self.starts, sizes, strict=False)
        )
        self.one, self.projected, self.sheared = np.split(linear, [1, 1 + self.directions])
        self.outputs = outputs.reshape(targets, per_target)

        # A unit's rank is the number of targets that it may depend on.
        rank, least = np.zeros(self.size, np.int64), int(not conditions and targets > 1)
        rank[self.sheared] = 1 + np.arange(targets)
        rank[lower] = rank[upper] = least + np.arange(width) * (targets - least) // width
        rank[self.outputs] = np.arange(targets)[:, None]
        self.rates, self.decays = np.zeros((2, self.size, self.size), np.float32)
        for readers, sources, rate in (
            (lower, linear, 1),
            (upper, np.r_[self.one, lower], 1),
            (outputs, linear, 2 * _OUTPUT_RATE),
            (outputs, np.r_[lower, upper], _OUTPUT_RATE),
        ):
            mask = rank[readers, None] >= rank[sources]
            self.rates[np.ix_(readers, sources)] = self.rate * rate * mask
            self.decays[np.ix_(readers, sources)] = self.rate * mask
        self.decays[:, self.one] = self.decays[np.ix_(self.outputs[:, 0], linear)] = 0
        self.rates[self.projected, :conditions] = self.rate
        self.rates[np.ix_(self.sheared, self.white)] = self.rate / 2 * (1 - np.tri(targets))

    def wiring(self, decay: float) -> Wiring:
        inputs = self.conditions + np.arange(self.targets + 1)
        used = self.rates > 0
        used[np.ix_(self.white, inputs)] = used[self.sheared, self.white] = True
        used[self.one, inputs[-1]] = True
        readers = self._ranges(used.T)
        shape = -1, HEIGHT, self.size // WIDTH, WIDTH
        rates, decays = (each.reshape(shape).swapaxes(1, 2) for each in (self.rates, self.decays))
        is_learned = rates.any(axis=(2, 3))
        return Wiring(
            sources=self._ranges(used),
            readers=readers[readers[:, 0] >= self.starts[2]],
            hidden=(int(self.starts[3]), int(self.starts[5])),
            heads=np.column_stack(
                (inputs[:1] if self.classes else self.sheared, self.outputs[:, 0])
            ),
            components=self.classes or _COMPONENTS,
            is_categorical=self.classes > 0,
            projection=(self.conditions, int(self.one[0]) + 1, int(self.sheared[0])),
            blocks=np.ascontiguousarray(np.argwhere(is_learned) * (HEIGHT, WIDTH)),
            rates=rates[is_learned].ravel(),
            decays=np.float32(decay) * decays[is_learned].ravel(),
        )

    def first_weights(
        self, covariance: Floats, order: Integers, rng: np.random.Generator
    ) -> tuple[Singles, float]:
        """For a member that takes the targets in this order; and its whitening's log-Jacobian."""
        weights, hidden = np.zeros_like(self.rates), slice(self.starts[3], self.starts[5])
        mask = self.rates[hidden] > 0
        fan_in = np.maximum(mask.sum(axis=1, keepdims=True), 1)
        weights[hidden] = mask * rng.standard_normal(mask.shape, np.float32) / np.sqrt(fan_in)
        weights[self.one, self.conditions + self.targets] = 1
        shape = self.directions, self.conditions
        weights[self.projected, : self.conditions] = (
            np.eye(*shape) if shape[0] == shape[1] else rng.normal(size=shape) / shape[1] ** 0.5
        )
        if self.classes:
            return weights, 0.0
        rows, variances = eliminate(covariance[np.ix_(order, order)])
        weights[np.ix_(self.white, self.conditions + order)] = rows / np.sqrt(variances)[:, None]
        weights[self.sheared, self.white] = 1
        # These locations and log precisions make each mixture about standard normal.
        weights[self.outputs[:, 1::3], self.one] = np.linspace(-0.8, 0.8, _COMPONENTS)
        weights[self.outputs[:, 2::3], self.one] = 0.8
        return weights, -0.5 * float(np.log(variances).sum())

    def _ranges(self, used: NDArray[np.bool_]) -> Integers:
        """For each HEIGHT rows and each layer, the range of columns in use, if there is any."""
        by_block, ranges = used.reshape(-1, HEIGHT, self.size).any(axis=1), []
        for start, stop in pairwise(self.starts):
            part = np.asarray(by_block)[:, start:stop]
            low, high = start + part.argmax(axis=1), stop - part[:, ::-1].argmax(axis=1)
            ranges.append(np.c_[HEIGHT * np.arange(len(part)), low, high][part.any(axis=1)])
        every = np.concatenate(ranges)
        return np.ascontiguousarray(every[every[:, 0].argsort(kind="stable")], np.int64)
