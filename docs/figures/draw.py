"""Redraw the figures in this folder: python docs/figures/draw.py

They repeat the experiments of Charzyńska and Gambin (2016), Entropy 18(1):13, with the default
method added. As in the paper, k is 1 for the two named methods.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.lines import Line2D

from fastknn import distributions, entropy

METHODS = {
    "kl": ("classical (kl)", "#777777"),
    "clipped": ("boundary-corrected (clipped)", "#e69f00"),
    "auto": ("default (auto)", "#0072b2"),
}
LAWS = {
    "uniform": distributions.uniform,
    "Beta(3, 1)": distributions.beta,
    "Gaussian": distributions.gaussian,
    "exponential": distributions.exponential,
}
DIMENSIONS = [1, 2, 3, 5, 7, 10, 13, 16, 20]
SIZES = [30, 100, 300, 1000, 3000]
SAMPLES = 30


def errors(law, n, method):
    rng = np.random.default_rng(n)
    batch = law.sample(SAMPLES * n, rng).reshape(SAMPLES, n, -1)
    return entropy(batch, method=method, k=4 if method == "auto" else 1) - law.entropy


def title(name, correlation):
    return f"{name}, {f'copula correlation {correlation}' if correlation else 'independent'}"


def boxes_against_size(ax, law):
    for shift, (method, (_, colour)) in enumerate(METHODS.items(), -1):
        ax.boxplot(
            [errors(law, n, method) for n in SIZES],
            positions=np.arange(len(SIZES)) + 0.27 * shift,
            widths=0.22,
            patch_artist=True,
            boxprops={"facecolor": colour, "edgecolor": colour},
            medianprops={"color": "black", "linewidth": 0.6},
            whiskerprops={"color": colour},
            capprops={"color": colour},
            flierprops={"marker": ".", "markersize": 3, "markeredgecolor": colour},
        )
    ax.set_xticks(range(len(SIZES)), SIZES)


def bias_against_dimension(ax, name, correlation, sizes):
    for n, style in zip(sizes, ["o-", ".--"], strict=False):
        for method, (_, colour) in METHODS.items():
            bias = [errors(LAWS[name](d, correlation), n, method).mean() for d in DIMENSIONS]
            width = 3 if method == "clipped" else 1.3  # shows where the default lies on top
            ax.plot(DIMENSIONS, bias, style, color=colour, markersize=3, linewidth=width)
    ax.set(title=title(name, correlation), xticks=[1, 5, 10, 15, 20])


def panels(rows, columns):
    size = (max(3.2 * columns, 5), 2.4 * rows + 0.6)
    return plt.subplots(rows, columns, figsize=size, layout="constrained", squeeze=False)


def save(figure, name, across, up, legend):
    for ax in figure.axes:
        ax.axhline(0, color="black", linewidth=0.5, zorder=0)
        ax.spines[["top", "right"]].set_visible(False)
        place = ax.get_subplotspec()
        ax.set(xlabel=across * place.is_last_row(), ylabel=up * place.is_first_col())
    columns = 3 if len(figure.axes) > 1 else 1
    figure.legend(handles=legend, loc="outside upper center", ncols=columns, frameon=False)
    figure.savefig(Path(__file__).with_name(f"{name}.png"), dpi=90)
    plt.close(figure)


def main():
    plt.rcParams.update({"font.size": 9, "axes.titlesize": 9.5})
    methods = [Line2D([], [], color=c, label=label, linewidth=3) for label, c in METHODS.values()]
    sizes = [1000, 100]
    styles = [
        Line2D([], [], color="black", linestyle=style, label=f"n = {n}")
        for n, style in zip(sizes, ["-", "--"], strict=True)
    ]

    figure, axes = panels(1, 3)
    for ax, d in zip(axes.flat, [1, 5, 15], strict=True):
        boxes_against_size(ax, distributions.uniform(d))
        ax.set_title(f"uniform cube, d = {d}")
    save(figure, "cube_against_size", "rows n", "error (nats)", methods)

    for file, names in {"bounded": list(LAWS)[:2], "unbounded": list(LAWS)[2:]}.items():
        cases = [(name, correlation) for name in names for correlation in (0, 0.5)]
        figure, axes = panels(2, 2)
        for ax, case in zip(axes.flat, cases, strict=True):
            bias_against_dimension(ax, *case, sizes)
        save(figure, f"{file}_against_dimension", "columns d", "bias (nats)", methods + styles)

        figure, axes = panels(2, 2)
        for ax, (name, correlation) in zip(axes.flat, cases, strict=True):
            boxes_against_size(ax, LAWS[name](4, correlation))
            ax.set_title(title(name, correlation))
        save(figure, f"{file}_against_size", "rows n", "error at d = 4 (nats)", methods)

    figure, axes = panels(1, 3)
    cases = [("uniform", 0), ("Beta(3, 1)", 0.5), ("exponential", 0.5)]
    for ax, case in zip(axes.flat, cases, strict=True):
        bias_against_dimension(ax, *case, [1000])
    save(figure, "bias", "columns d", "bias at n = 1000 (nats)", methods)

    figure, ((ax,),) = panels(1, 1)
    classical, clipped = (
        np.array([errors(distributions.uniform(d), 1000, method).mean() for d in DIMENSIONS])
        for method in ("kl", "clipped")
    )
    lines = ax.plot(DIMENSIONS, classical, color="#777777", label="true bias of kl")
    lines += ax.plot(
        DIMENSIONS, classical - clipped, "o", color="#e69f00", label="what clipping removes"
    )
    lines += ax.plot(
        [1, 20], [0.5, 0.5], ":", color="black", label="Sricharan et al.'s term, 1/(2k)"
    )
    ax.set(title="uniform cube, n = 1000, k = 1", xticks=[1, 5, 10, 15, 20])
    save(figure, "correction", "columns d", "nats", lines)


if __name__ == "__main__":
    main()
