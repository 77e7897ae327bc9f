"""The Kozachenko-Leonenko interface of the infomeasure package, on fastknn's estimator.

Code that uses only that estimator runs with ``import fastknn.infomeasure as im``.
"""

from typing import Any

import numpy as np

import fastknn
from fastknn.inputs import arguments
from fastknn.inputs.containers import check_alignment
from fastknn.inputs.faults import check_sample, raise_fault
from fastknn.inputs.options import entropy_options
from fastknn.inputs.tables import Table, as_table
from fastknn.jit.compiling import Floats
from fastknn.jit.lazy import cached_property
from fastknn.rows.diagnosis import diagnose

__all__ = [
    "KozachenkoLeonenkoEntropyEstimator",
    "cross_entropy",
    "entropy",
    "estimator",
    "get_estimator_class",
    "h",
    "hx",
]

_TIE_BREAKING_NOISE = 1e-10
_CROSSED = "hx", "cross_entropy"


class KozachenkoLeonenkoEntropyEstimator:
    """The classical entropy estimate: `fastknn.entropy` with ``method="kl"``.

    Parameters
    ----------
    *data : array_like or tuple of array_like
        One sample gives its entropy, and two their cross entropy. A tuple of arrays is one sample
        of all their columns.
    k : int
        Which neighbour's distance to use.
    ksg_id : {1, 2}
        2 takes ``digamma(k) - 1 / k`` for ``digamma(k)``, which adds ``1 / k`` nats.
    noise_level : float
        The standard deviation of Gaussian noise that is added once rounding has been undone. The
        default is there only to break ties, which leaves it nothing to do, so it is not drawn.
    minkowski_p : float
        The norm, from 1 to inf.
    base : float or "e"
        The base of the logarithm.
    """

    def __init__(
        self,
        *data: Any,
        k: int = 4,
        ksg_id: int = 1,
        noise_level: float = _TIE_BREAKING_NOISE,
        minkowski_p: float = np.inf,
        base: float | str = "e",
    ) -> None:
        if len(data) not in (1, 2):
            raise ValueError(
                f"pass one sample, or two for a cross entropy, not {len(data)}: "
                "the variables of a joint entropy go in one tuple"
            )
        try:
            self.k = arguments.whole_number(k, "k")
            self.minkowski_p = arguments.check_p(minkowski_p)
            self.noise_level = arguments.real_number(noise_level, "noise_level")
            self._unit = arguments.nats_per_unit(None if base == "e" else base)
        except TypeError as error:  # callers of this interface expect a ValueError
            raise ValueError(*error.args) from None
        if not 0 <= noise_level < np.inf:
            raise ValueError(f"noise_level must be 0 or a positive number, not {noise_level!r}")
        if ksg_id not in (1, 2):
            raise ValueError(f"ksg_id must be 1 or 2, not {ksg_id!r}")
        self.base, self.ksg_id, self._offset = base, ksg_id, (ksg_id - 1) / self.k
        self._tables = [_joined(sample, name) for sample, name in zip(data, "xy", strict=False)]

    def result(self) -> float:
        """The estimate."""
        return (self._estimate.value + self._offset) / self._unit

    global_val = result

    def local_vals(self) -> Floats:
        """One value for each row of the first sample. Their mean is the estimate."""
        return (self._estimate.local + self._offset) / self._unit

    @cached_property
    def _estimate(self) -> fastknn.Estimate:
        samples = _samples(self._tables, self.k, self.noise_level)
        shared: dict[str, Any] = {"k": self.k, "p": self.minkowski_p, "full_output": True}
        if len(samples) == 2:
            return fastknn.cross_entropy(*samples, **shared)
        return fastknn.entropy(samples[0], method="kl", **shared)


def estimator(
    *data: Any, measure: str, approach: str, **settings: Any
) -> KozachenkoLeonenkoEntropyEstimator:
    """Make a `KozachenkoLeonenkoEntropyEstimator` of `data`, with the given settings.

    Parameters
    ----------
    measure : {"h", "entropy", "hx", "cross_entropy"}
    approach : {"metric", "kl"}
        Two names for the same estimator.
    """
    make = get_estimator_class(measure, approach)
    if _plain(measure) in _CROSSED and len(data) != 2:
        raise ValueError(f"a cross entropy needs two samples, not {len(data)}")
    return make(*data, **settings)


def get_estimator_class(measure: str, approach: str) -> type[KozachenkoLeonenkoEntropyEstimator]:
    """The class that `estimator` uses."""
    arguments.one_of(_plain(measure), "measure", ("h", "entropy", *_CROSSED))
    arguments.one_of(_plain(approach), "approach", ("metric", "kl"))
    return KozachenkoLeonenkoEntropyEstimator


def entropy(*data: Any, approach: str, **settings: Any) -> float:
    """The result of `estimator`: the entropy of one sample, or the cross entropy of two.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=100_000)
    >>> round(entropy(x, approach="metric", k=4), 1)
    1.4
    """
    return estimator(*data, measure="h", approach=approach, **settings).result()


def cross_entropy(*data: Any, approach: str, **settings: Any) -> float:
    """The cross entropy of two samples."""
    return estimator(*data, measure="hx", approach=approach, **settings).result()


h, hx = entropy, cross_entropy


def _plain(name: str) -> str:
    return str(name).lower().replace(" ", "_").replace("-", "_")


def _joined(sample: Any, argument: str) -> Table:
    parts = {argument: sample}
    if isinstance(sample, tuple) and sample:
        parts = {f"{argument}[{i}]": part for i, part in enumerate(sample)}
    check_alignment(parts)
    tables = [as_table(part, name) for name, part in parts.items()]
    shapes = [table.values.shape for table in tables]
    if any(len(shape) > 2 or shape[0] != shapes[0][0] for shape in shapes):
        raise ValueError(
            f"{argument} must be arrays of shape (n,) or (n, d) with one n, "
            f"not {', '.join(map(str, shapes))}"
        )
    if len(tables) == 1:
        return tables[0]
    return Table(np.hstack([table.values for table in tables]), argument)


def _samples(tables: list[Table], k: int, noise_level: float) -> list[Any]:
    """What to estimate from, with the names of the columns where they have any."""
    rng, samples = np.random.default_rng(arguments.DEFAULT_SEED), []
    for table in tables:
        x, names = table.values, table.names
        raise_fault(check_sample(x, 1), table, can_omit=False)
        if noise_level not in (0, _TIE_BREAKING_NOISE):
            options = entropy_options(x.shape[1], k, "kl", rng=rng)
            # A point mass comes back as it is, and the noise gives it a width.
            _, distinct, groups, _ = diagnose(x, np.zeros(x.shape[1], bool), options, True)
            x = distinct.x + rng.normal(scale=noise_level, size=distinct.x.shape)
            x = x[groups] if len(groups) else x
        named = names is not None and len(set(names)) == len(names)
        samples.append(dict(zip(names or (), x.T, strict=True)) if named else x)
    return samples
