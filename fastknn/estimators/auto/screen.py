"""Quick tests on ranks for which pairs of columns depend on each other, and how."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri

from fastknn.estimators.auto.algebra import log_determinant, moments
from fastknn.jit.compiling import Floats, Integers, kernel

_FALSE_ALARMS = 0.002  # the chance that one test, over all pairs, fires on independent columns


@dataclass
class Screen:
    """Each array has a value for each pair of columns."""

    n: int
    freedom: tuple[int, ...]
    correlations: Floats  # of the normal scores
    tests: Floats  # (4, d, d): each is χ² with its `freedom` if the pair is independent
    swelling: Floats  # standard normal: how the sizes of two columns go together
    foretold: Floats  # roughly what column i says of the location and scale of column j, in nats

    @cached_property
    def strength(self) -> Floats:
        """Above 1 for pairs that are clearly dependent."""
        d = len(self.swelling)
        limits = _limits(self.freedom, 1, _FALSE_ALARMS / (d * (d - 1) / 2))
        return np.asarray((self.tests / limits[:, None, None]).max(axis=0))

    @cached_property
    def information(self) -> Floats:
        """A rough mutual information, good for ranking pairs."""
        excess = self.tests - np.array(self.freedom)[:, None, None]
        return np.asarray(excess.max(axis=0) / (2 * self.n))

    @cached_property
    def labels(self) -> Integers:
        """The same for any two columns that a path of dependent pairs joins."""
        labels = np.arange(len(self.swelling))
        for i, j in self.forest:
            labels[labels == labels[j]] = labels[i]
        return labels

    @cached_property
    def groups(self) -> list[Integers]:
        """The columns of each label."""
        return [np.flatnonzero(self.labels == label) for label in sorted(set(self.labels.tolist()))]

    @cached_property
    def linked(self) -> bool:
        """Whether a weak dependence is spread over the pairs that lie across groups."""
        d = len(self.swelling)
        if len(self.forest) == d - 1 or d == 2:
            return False
        apart, pairs = self._across
        if (self.tests[:, apart].sum(axis=1) / 2 > _limits(self.freedom, pairs)).any():
            return True
        if self._swelling_across**2 > _limits((1,), 1)[0]:
            return True
        if self.n < d + 3:
            return False
        # Bartlett's test: a column may follow the sum of many others, and none of them alone.
        lost = log_determinant(self.correlations * ~apart) - log_determinant(self.correlations)
        return not (self.n - 1 - (2 * d + 5) / 6) * lost < _limits((1,), pairs)[0]

    @property
    def squeezed(self) -> bool:
        """A hint, and all that pairs show, of sharp edges that are tilted among many columns."""
        return len(self.swelling) > 3 and self._swelling_across < -1.9

    @property
    def separate(self) -> bool:
        """Whether there are several groups, and no sign of dependence between them."""
        return len(self.forest) < len(self.swelling) - 1 and not self.linked and not self.squeezed

    @cached_property
    def _across(self) -> tuple[NDArray[np.bool_], int]:
        apart = self.labels[:, None] != self.labels
        return apart, int(np.count_nonzero(apart)) // 2

    @cached_property
    def _swelling_across(self) -> float:
        apart, pairs = self._across
        return float(self.swelling[apart].sum() / 2 / max(pairs, 1) ** 0.5)

    @property
    def quiet(self) -> bool:
        """Whether all columns seem independent."""
        return not self.forest and self.separate

    @cached_property
    def forest(self) -> list[tuple[int, int]]:
        """The strongest dependent pairs that close no loop (Kruskal's algorithm)."""
        first, second = np.nonzero(self.strength > 1)
        if len(first) == 0:
            return []
        order = np.argsort(-self.information[first, second], kind="stable")
        label, edges = list(range(len(self.swelling))), []
        for i, j in zip(first[order].tolist(), second[order].tolist(), strict=True):
            if label[i] != label[j]:
                edges.append((i, j))
                label = [label[i] if name == label[j] else name for name in label]
        return edges


def screen(ranks: Integers, scores: Floats) -> Screen:
    d, n = ranks.shape
    bins = min(max(round(0.75 * n**0.38), 2), 16)
    sizes = np.abs(scores)
    sizes -= sizes[0].sum() / n
    correlations = moments(both := np.concatenate((scores, sizes)), both)
    tests, swelling, foretold = np.zeros((4, d, d)), np.zeros((d, d)), np.zeros((d, d))
    cells = (ranks * (bins / n)).astype(np.uint8)
    _test_pairs(cells, correlations, _shapes(bins), tests, swelling, foretold)
    return Screen(n, (1, 2, 1, (bins - 1) ** 2), correlations[:d, :d], tests, swelling, foretold)


@lru_cache(maxsize=256)
def _limits(freedom: tuple[int, ...], pairs: int, chance: float = _FALSE_ALARMS) -> Floats:
    return np.asarray(chdtri(np.array(freedom) * pairs, chance))


@lru_cache(maxsize=16)
def _shapes(bins: int) -> Floats:
    """The position of each bin and its distance from the middle, with mean 0 and variance 1."""
    position = np.linspace(-1, 1, bins)
    shapes = np.array([position, np.abs(position) - np.abs(position).mean()])
    return np.asarray(shapes / np.maximum(shapes.std(axis=1, keepdims=True), 1e-9))


@kernel
def _test_pairs(
    cells: Integers,
    correlations: Floats,
    shapes: Floats,
    tests: Floats,
    swelling: Floats,
    foretold: Floats,
) -> None:
    d, n = cells.shape
    bins, size_variance = shapes.shape[1], correlations[d, d] + 1e-300
    table = np.empty(256)
    for i in range(d):
        for j in range(i):
            for cell in range(256):
                table[cell] = 0
            for row in range(n):
                table[np.uint8(16 * cells[i, row] + cells[j, row])] += 1
            for a, b, a_step, b_step in ((i, j, 16, 1), (j, i, 1, 16)):
                pearson = location = scale = 0.0
                for p in range(bins):
                    mean = size = 0.0
                    for q in range(bins):
                        count = table[p * a_step + q * b_step]
                        pearson += count * count
                        mean += count * shapes[0, q]
                        size += count * shapes[1, q]
                    location += mean * mean * bins / n**2
                    scale += size * size * bins / n**2
                swelling[a, b] = correlations[d + a, d + b] / size_variance * np.sqrt(n - 1.0)
                lopsided = correlations[a, d + b] ** 2 + correlations[b, d + a] ** 2
                tests[0, a, b] = (n - 1) * correlations[a, b] ** 2
                tests[1, a, b] = (n - 1) * lopsided / size_variance
                tests[2, a, b] = swelling[a, b] ** 2
                tests[3, a, b] = pearson * bins**2 / n - n
                foretold[a, b] = 0.5 * location + 0.2 * scale
