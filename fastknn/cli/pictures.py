"""What `--plot` draws. Matplotlib is slow to import, so each function does it for itself."""

from pathlib import Path
from typing import Any

import numpy as np

import fastknn

_INCHES_PER_NAME = 0.22
_MOST_BARS = 30


def blank_figure(file: str) -> Any:
    """Made before the estimate, so that a picture that cannot be saved is refused at once."""
    from matplotlib.figure import Figure

    figure, path = Figure(layout="constrained"), Path(file)
    if path.suffix[1:].lower() not in figure.canvas.get_supported_filetypes():
        raise ValueError(f"--plot {file} must end in the name of a format, such as .png or .svg")
    if not path.parent.is_dir():
        raise ValueError(f"--plot {file} is in a folder that does not exist")
    return figure


def draw_local_values(estimate: fastknn.Estimate, measure: str, unit: str, figure: Any) -> None:
    ax = figure.subplots()
    ax.hist(estimate.local[np.isfinite(estimate.local)], bins=60, color="#4292c6")
    ax.axvline(estimate.value, color="black", label=f"mean: {estimate.value:.4f}")
    ax.set(xlabel=f"local {measure} ({unit})", ylabel="rows")
    ax.legend()


def draw_values(values: dict[str, float], unit: str, figure: Any) -> None:
    from fastknn import plot

    figure.set_figheight(_side(min(len(values), _MOST_BARS)))
    plot.bars(values, top=_MOST_BARS, label=f"mutual information ({unit})", ax=figure.subplots())


def draw_matrix(values: dict[str, dict[str, float]], unit: str, figure: Any) -> None:
    from fastknn import plot

    figure.set_size_inches(_side(len(values)) + 1.2, _side(len(values)))
    plot.pairwise(values, label=f"mutual information ({unit})", ax=figure.subplots())


def draw_sensitivity(result: Any, figure: Any) -> None:
    from fastknn import plot

    has_pairs = result.pairs is not None and len(result.names) > 1
    panels: Any = [plot.bars, plot.pairs, plot.interactions] if has_pairs else [plot.bars]
    side = _side(len(result.names))
    figure.set_size_inches((side + 1.2) * len(panels), side)
    for place, draw in enumerate(panels, 1):
        draw(result, ax=figure.add_subplot(1, len(panels), place))


def _side(names: int) -> float:
    return float(np.clip(1.5 + _INCHES_PER_NAME * names, 4, 14))
