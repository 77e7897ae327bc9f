"""Pictures of sensitivity indices and pairwise tables. Each function takes `ax` and returns it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastknn.analysis.sensitivity.indices import Sensitivity
from fastknn.api.estimate import Estimate
from fastknn.inputs import arguments
from fastknn.inputs.containers import named_columns
from fastknn.inputs.text import printable
from fastknn.jit.compiling import Floats

try:
    import matplotlib.pyplot as plt
    from matplotlib.axes import Axes
except ImportError as error:
    raise ImportError("fastknn.plot needs matplotlib: pip install matplotlib") from error

__all__ = ["bars", "interactions", "pairs", "pairwise"]

_AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}  # a $ in a name is no formula
_MOST_ANNOTATED = 10  # columns
_MOST_LABELLED = 60
_INCHES_PER_LABEL, _INCHES_PER_LETTER = 0.2, 0.08
_SEQUENTIAL, _DIVERGING = "Blues", "RdBu_r"


def bars(
    result: Sensitivity, kind: str = "single", *, top: int | None = 30, ax: Axes | None = None
) -> Axes:
    """Draw ranked bars, with 95% intervals from the standard errors.

    Parameters
    ----------
    result : Sensitivity
    kind : {"single", "pairs", "interactions", "groups"}
    top : int or None
        The most bars to draw.
    ax : matplotlib.axes.Axes, optional
    """
    indices = _checked(result).ranked(kind)
    if not indices:
        raise ValueError(f"the result has no {kind}: ask `sensitivity` for them")
    shown = indices if top is None else indices[: arguments.whole_number(top, "top")]
    labels, values, errors, _ = zip(*shown, strict=True)
    ax = ax or _new_axes(
        5.5 + _label_room(labels), max(2.5, 1 + 1.3 * _INCHES_PER_LABEL * len(shown))
    )
    lengths, places = _clipped(np.array(values), 1.2), range(len(shown))
    ax.barh(places, lengths, xerr=1.96 * np.nan_to_num(errors), color="#4292c6", capsize=2)
    for place in np.flatnonzero(np.isinf(values)).tolist():
        ax.text(lengths[place] / 2, place, _printed(values[place]), va="center", color="white")
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set_yticks(places, list(map(printable, labels)), **_AS_TEXT)
    ax.set_ylim(len(shown) - 0.4, -0.6)
    cut = f", top {len(shown)} of {len(indices)}" if len(shown) < len(indices) else ""
    ax.set_xlabel(
        f"{'interaction' if kind == 'interactions' else 'information'} ({result.unit}){cut}"
    )
    return ax


def pairs(result: Sensitivity, *, ax: Axes | None = None) -> Axes:
    """Draw a heat map of the pair indices I(Xi, Xj; Y)."""
    label = f"information of the pair ({_checked(result).unit})"
    return _heat_map(_square(result.pairs), result.names, label, _SEQUENTIAL, ax)


def interactions(result: Sensitivity, *, ax: Axes | None = None) -> Axes:
    """Draw a heat map of the interactions, centred on 0: blue where a pair says more together."""
    label = f"interaction ({_checked(result).unit})"
    return _heat_map(_square(result.interactions), result.names, label, _DIVERGING, ax)


def pairwise(matrix: Any, *, names: Sequence[Any] | None = None, ax: Axes | None = None) -> Axes:
    """Draw a heat map of what `pairwise_mi` gives without a target.

    Parameters
    ----------
    matrix : ndarray, DataFrame, dict or Estimate, shape (d, d)
    names : sequence, optional
        By default, its own labels.
    ax : matplotlib.axes.Axes, optional
    """
    matrix = matrix.value if isinstance(matrix, Estimate) else matrix
    own = [name for name, _ in named_columns(matrix) or []]
    if isinstance(matrix, dict):
        matrix = [list(row.values()) if isinstance(row, dict) else row for row in matrix.values()]
    values = np.asarray(matrix, np.float64)
    if values.ndim != 2 or values.shape[0] != values.shape[1]:
        raise ValueError(f"matrix must be square, as without a target, not {values.shape}")
    labels = own or range(len(values)) if names is None else names
    if len(labels) != len(values):
        raise ValueError(f"there are {len(labels)} names for {len(values)} columns")
    return _heat_map(values, labels, "mutual information", _SEQUENTIAL, ax)


def _heat_map(
    values: Floats, names: Sequence[Any], label: str, colors: str, ax: Axes | None
) -> Axes:
    count, shown = len(values), _clipped(values, 1)
    side = max(4, 1 + _INCHES_PER_LABEL * min(count, _MOST_LABELLED)) + _label_room(names)
    ax = ax or _new_axes(side + 1.2, side)
    high = np.abs(np.nan_to_num(shown)).max() or 1.0
    palette = plt.get_cmap(colors).with_extremes(bad="0.85")
    image = ax.imshow(shown, palette, vmin=-high if colors == _DIVERGING else 0, vmax=high)
    ax.figure.colorbar(image, ax=ax, label=label)
    places = range(0, count, -(-count // _MOST_LABELLED))
    labels = [printable(names[place]) for place in places]
    is_crowded = sum(len(text) + 1 for text in labels) > 30
    ax.set_xticks(places, labels, rotation=90 * is_crowded, **_AS_TEXT)
    ax.set_yticks(places, labels, **_AS_TEXT)
    for i, j in np.argwhere(~np.isnan(values)) if count <= _MOST_ANNOTATED else []:
        color = "white" if abs(shown[i, j]) > 0.6 * high else "black"
        ax.text(j, i, _printed(values[i, j]), ha="center", va="center", color=color, size="small")
    return ax


def _new_axes(width: float, height: float) -> Axes:
    return plt.subplots(figsize=(width, height), layout="constrained")[1]


def _label_room(names: Sequence[Any]) -> float:
    return _INCHES_PER_LETTER * max(len(str(name)) for name in names)


def _clipped(values: Floats, room: float) -> Floats:
    """With infinities at `room` times the largest finite size, or times 1 if that is less."""
    limit = room * np.abs(values[np.isfinite(values)]).max(initial=1)
    return values.clip(-limit, limit)


def _printed(value: float) -> str:
    return f"{value:z.2f}".replace("inf", "∞").replace("-", "−")


def _checked(result: Any) -> Sensitivity:
    if not isinstance(result, Sensitivity):
        hint = ": with per_output, pass one of its values" if isinstance(result, dict) else ""
        raise TypeError(
            f"result must come from `sensitivity`, not be a {type(result).__name__}{hint}"
        )
    return result


def _square(values: Floats | None) -> Floats:
    if values is None:
        raise ValueError("the result has no pairs: call `sensitivity` with order=2")
    return values
