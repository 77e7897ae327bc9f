"""Pictures of indices, tables and scans over lags. Each function takes `ax` and returns it."""

import math
from collections.abc import Mapping, Sequence
from itertools import repeat
from numbers import Real
from typing import Any

import numpy as np

from fastknn.analysis.selection.forward import Selection
from fastknn.analysis.sensitivity.indices import Index, Sensitivity
from fastknn.api.estimate import Estimate
from fastknn.inputs import arguments
from fastknn.inputs.containers import contents, named_columns
from fastknn.inputs.text import printable
from fastknn.jit.compiling import Floats

try:
    import matplotlib.pyplot as plt
    from matplotlib.axes import Axes
    from matplotlib.ticker import MaxNLocator
except ImportError as error:
    raise ImportError("fastknn.plot needs matplotlib: pip install matplotlib") from error

__all__ = ["bars", "curves", "interactions", "pairs", "pairwise"]

_AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}  # a $ in a name is no formula
_MOST_ANNOTATED = 10  # columns
_MOST_LABELLED = 60
_MOST_MARKED = 30  # points of a curve
_POINTS = 5, 10  # the least and the usual size of letters
_INTERVAL = 1.96  # standard errors
_INCHES_PER_LABEL, _INCHES_PER_LETTER = 0.2, 0.08
_SEQUENTIAL, _DIVERGING = "Blues", "RdBu_r"


def bars(
    result: Any,
    kind: str = "single",
    *,
    top: int | None = 30,
    names: Sequence[Any] | None = None,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw ranked bars, with 95% intervals where there are standard errors.

    Parameters
    ----------
    result : Sensitivity, Selection, Estimate, Series, dict or array
        One value for each column, such as `pairwise_mi` gives with a target.
    kind : {"single", "total", "pairs", "interactions", "groups"}
        Of a `Sensitivity`.
    top : int or None
        The most bars to draw.
    names : sequence, optional
        For plain values. By default, their own labels.
    label : str, optional
        Of the axis. Plain values do not know their unit, and are taken to be information in nats.
    ax : matplotlib.axes.Axes, optional
    """
    if isinstance(result, Selection):  # in their own order, since each is given those before it
        quantity = f"gain in information ({result.unit})"
        gains = zip(result.selected, result.gains, strict=True)
        indices = [Index(str(name), gain, np.nan, None) for name, gain in gains]
    elif isinstance(result, Sensitivity) or _is_per_output(result):
        quantity, indices = _quantity(_checked(result), kind), _ranked(result, kind)
    else:
        quantity = _information_in(result)
        indices = [i for i in _entries(result, names) if i.value == i.value]
        indices.sort(key=lambda index: -index.value)
    if not indices:
        raise ValueError("result has no values to draw")
    shown = indices if top is None else indices[: arguments.whole_number(top, "top")]
    labels, values, errors, _ = zip(*shown, strict=True)
    height = max(2.5, 1 + 1.3 * _INCHES_PER_LABEL * len(shown))
    ax = ax or _new_axes(5.5 + _label_room(labels), height)
    lengths, places = _clipped(np.array(values), 1.2), range(len(shown))
    intervals = _INTERVAL * np.nan_to_num(errors) if np.isfinite(errors).any() else None
    ax.barh(places, lengths, xerr=intervals, color="#4292c6", capsize=2)
    for place in np.flatnonzero(np.isinf(values)).tolist():
        ax.text(lengths[place] / 2, place, _printed(values[place]), va="center", color="white")
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set_yticks(places, list(map(printable, labels)), **_AS_TEXT)
    ax.set_ylim(len(shown) - 0.4, -0.6)
    remarks = ["lines: 95% intervals"] * (intervals is not None)
    remarks += [f"top {len(shown)} of {len(indices)}"] * (len(shown) < len(indices))
    ax.set_xlabel(f"{label or quantity}\n{'; '.join(remarks)}".strip())
    return ax


def curves(
    result: Any,
    at: Sequence[float] | None = None,
    *,
    kind: str = "single",
    top: int | None = 8,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw values against lag, or the indices of each input against the outputs, such as times.

    Parameters
    ----------
    result : array, Estimate or dict
        What `transfer_entropy` gives for a sequence of lags, or a dict of such by name. Or what
        `sensitivity` gives with `per_output`. Standard errors are drawn as 95% bands.
    at : sequence of float, optional
        The lags or the times. By default 1, 2, ..., or the outputs' names.
    kind, label, ax
        As for `bars`.
    top : int or None
        The most curves to draw: those that reach the farthest from 0.
    """
    lines: dict[str, list[Index]] = {}
    places: Any = at
    if _is_per_output(result):
        first = next(iter(result.values()))
        quantity, across = _quantity(first, kind), "output" if at is None else "time"
        for own in result.values():
            for index in _ranked(own, kind):
                lines.setdefault(index.label, []).append(index)
        if at is None:
            places = [key if isinstance(key, Real) else printable(key) for key in result]
    else:
        named = result if isinstance(result, Mapping) else {"": result}
        quantity = _information_in(next(iter(named.values()), None))
        across = "place among the lags" if at is None else "lag (rows)"
        lines = {str(name): _entries(values, None) for name, values in named.items()}
    ranked = sorted(lines, key=lambda name: -np.nanmax([abs(i.value) for i in lines[name]]))
    shown = ranked if top is None else ranked[: arguments.whole_number(top, "top")]
    ax, drawn, has_bands = ax or _new_axes(7, 3.8), [], False
    for name in shown:
        values, errors = np.transpose([index[1:3] for index in lines[name]])
        x = np.arange(1, len(values) + 1) if places is None else np.asarray(places)
        if len(x) != len(values):
            raise ValueError(f"at has {len(x)} places for {len(values)} values")
        drawn += ax.plot(x, values, marker="o" if len(x) <= _MOST_MARKED else "", markersize=4)
        if np.isfinite(errors).any():
            band, has_bands = (values - _INTERVAL * errors, values + _INTERVAL * errors), True
            ax.fill_between(x, *band, color=drawn[-1].get_color(), alpha=0.2, linewidth=0)
        if x.dtype.kind != "f":
            ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.axhline(0, color="black", linewidth=0.8)
    ax.set(xlabel=across, ylabel=(label or quantity) + "\nbands: 95% intervals" * has_bands)
    if any(shown):
        cut = f"top {len(shown)} of {len(lines)}" if len(shown) < len(lines) else None
        labels = list(map(printable, shown))
        legend = ax.legend(drawn, labels, title=cut, loc="upper left", bbox_to_anchor=(1, 1))
        plt.setp(legend.get_texts(), **_AS_TEXT)
    return ax


def pairs(result: Sensitivity, *, ax: Axes | None = None) -> Axes:
    """Draw a heat map of the pair indices I(Xi, Xj; Y)."""
    label = _quantity(_checked(result), "pairs")
    return _heat_map(_square(result.pairs), result.names, label, _SEQUENTIAL, ax)


def interactions(result: Sensitivity, *, ax: Axes | None = None) -> Axes:
    """Draw a heat map of the interactions, centred on 0: blue where a pair says more together."""
    label = _quantity(_checked(result), "interactions")
    return _heat_map(_square(result.interactions), result.names, label, _DIVERGING, ax)


def pairwise(
    matrix: Any,
    *,
    names: Sequence[Any] | None = None,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a heat map of what `pairwise_mi` gives without a target.

    Parameters
    ----------
    matrix : ndarray, DataFrame, dict or Estimate, shape (d, d)
    names : sequence, optional
        By default, its own labels.
    label : str, optional
        Of the colours. By default, information in nats.
    ax : matplotlib.axes.Axes, optional
    """
    label = label or _information_in(matrix)
    if isinstance(matrix, Sensitivity):
        raise TypeError("matrix is a Sensitivity: draw that with `pairs` or `interactions`")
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
    ax = _heat_map(values, labels, label, _SEQUENTIAL, ax)
    if not np.array_equal(values, values.T, equal_nan=True):  # as with a lag
        ax.set(ylabel="from", xlabel="to")
    return ax


def _heat_map(
    values: Floats, names: Sequence[Any], label: str, colors: str, ax: Axes | None
) -> Axes:
    count, shown = len(values), _clipped(values, 1)
    side = max(4, 1 + _INCHES_PER_LABEL * min(count, _MOST_LABELLED)) + _label_room(names)
    ax = ax or _new_axes(side + 1.2, side)
    high = np.abs(np.nan_to_num(shown)).max() or 1.0
    palette = plt.get_cmap(colors).with_extremes(bad="0.85")
    image = ax.imshow(shown, palette, vmin=-high if colors == _DIVERGING else 0, vmax=high)
    ax.figure.colorbar(image, ax=ax, label=label, shrink=0.8)
    # Letters shrink to fit the axes that were given, and only then are some names left out.
    room = 0.7 * 72 * min(ax.bbox.size) / ax.figure.dpi  # in points, beside names and colour bar
    places = range(0, count, math.ceil(count * _POINTS[0] / max(room, _POINTS[0])))
    text: dict[str, Any] = _AS_TEXT | {"size": min(room / len(places), _POINTS[1])}
    labels = [printable(names[place]) for place in places]
    is_crowded = sum(len(name) + 1 for name in labels) > 30
    ax.set_xticks(places, labels, rotation=90 * is_crowded, **text)
    ax.set_yticks(places, labels, **text)
    for i, j in np.argwhere(~np.isnan(values)) if count <= _MOST_ANNOTATED else []:
        color = "white" if abs(shown[i, j]) > 0.6 * high else "black"
        ax.text(j, i, _printed(values[i, j]), ha="center", va="center", color=color, size="small")
    return ax


def _information_in(result: Any) -> str:
    """Plain numbers do not know their unit."""
    return f"information ({result.unit if isinstance(result, Estimate) else 'nats'})"


def _entries(result: Any, names: Sequence[Any] | None) -> list[Index]:
    """From one value for each column or lag, in any container."""
    own, values = _labelled(result.value if isinstance(result, Estimate) else result)
    errors = _labelled(result.stderr)[1] if isinstance(result, Estimate) else values * np.nan
    labels = own if names is None else names
    if len(labels) != len(values):
        raise ValueError(f"there are {len(labels)} names for {len(values)} values")
    return list(map(Index, map(str, labels), values, errors, repeat(None)))


def _labelled(result: Any) -> tuple[Sequence[Any], Floats]:
    if hasattr(result, "items") and np.ndim(result) < 2:  # a dict or a pandas Series
        names, values = [name for name, _ in result.items()], [v for _, v in result.items()]
    elif (columns := named_columns(result)) is not None:  # a frame of one row
        names = [name for name, _ in columns]
        values = [np.squeeze(np.asarray(c)) for _, c in columns]
    else:
        names, values = [], contents(result, "result").values.tolist()
    if np.ndim(values) != 1:
        advice = ": a square is for `pairwise`" if np.ndim(values) == 2 else ""
        advice += ": pass per_output=True" if isinstance(result, Sensitivity) else ""
        raise ValueError(f"result must have one value for each column or lag{advice}")
    return names or range(len(values)), np.array(values, np.float64)


def _is_per_output(result: Any) -> bool:
    first = next(iter(result.values()), None) if isinstance(result, Mapping) else None
    return isinstance(first, Sensitivity)


def _ranked(result: Sensitivity, kind: str) -> list[Index]:
    if not (indices := result.ranked(kind)):
        raise ValueError(f"the result has no {kind}: ask `sensitivity` for them")
    return indices


def _quantity(result: Sensitivity, kind: str) -> str:
    return {
        "total": "total index (share of the spread)",
        "pairs": f"information of the pair ({result.unit})",
        "interactions": f"interaction ({result.unit}); negative: synergy",
    }.get(kind, f"information ({result.unit})")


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
