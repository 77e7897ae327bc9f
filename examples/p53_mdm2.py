"""Which rates of the p53–Mdm2 feedback loop matter, by information and by derivatives.

It repeats the case study of Charzyńska and Gambin (2016), Entropy 18(1):13, and checks its claims.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import fastknn
from fastknn import models, plot

SPECIES = {"Y1": "p53", "Y2": "Mdm2 precursor", "Y3": "Mdm2"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path(), help="for the pictures")
    parser.add_argument("--runs", type=int, default=5000)
    parser.add_argument("--horizon", type=float, default=25)
    parser.add_argument("--x6", type=float, default=0, help="the mean of X6; 0 makes it a constant")
    parser.add_argument("--method", default="auto", help="'clipped' is the paper's")
    arguments = parser.parse_args()

    model = models.P53Mdm2(arguments.horizon, (*models.P53Mdm2().base_values[:5], arguments.x6))
    inputs = model.sample(arguments.runs, rng=0)
    outputs = model(inputs)
    joint = fastknn.sensitivity(inputs, outputs, method=arguments.method)
    each = fastknn.sensitivity(
        inputs, outputs, method=arguments.method, per_output=True, total=True
    )
    derivatives = fastknn.local_sensitivity(model, model.base_values)

    print(joint, end="\n\n")
    print_claims({"all three": joint, **each})
    print_totals(each)
    figures = {
        "trajectories": draw_trajectories(model, inputs[:12]),
        "indices": draw_indices(joint, each, derivatives),
        "pairs": draw_pairs({"all outputs": joint, "Mdm2 alone": each["Y3"]}),
    }
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name, figure in figures.items():
        figure.savefig(arguments.folder / f"p53_{name}.png", dpi=80)


def print_claims(results):
    print("| output | top inputs | top pair | interaction of X1, X2 | of X4, X5 | index of X6 |")
    print("|---|---|---|--:|--:|--:|")
    for output, result in results.items():
        top = ", ".join(index.label for index in result.ranked()[:3])
        numbers = result.interactions[0, 1], result.interactions[3, 4], result.single[5]
        cells = output, top, result.ranked("pairs")[0].label, *(f"{v:z.2f}" for v in numbers)
        print(f"| {' | '.join(cells)} |")


def print_totals(results):
    print(f"\n| total index on | {' | '.join(models.P53Mdm2.names)} |\n|---|{'--:|' * 6}")
    for output, result in results.items():
        print(f"| {output} | {' | '.join(f'{share:.2f}' for share in result.total)} |")


def draw_trajectories(model, inputs):
    times, drawn = model.trajectories(inputs)
    base = model.trajectories(model.base_values)[1]
    figure, axes = plt.subplots(1, 3, figsize=(11, 3), sharey=True, layout="constrained")
    for j, (ax, (name, species)) in enumerate(zip(axes, SPECIES.items(), strict=True)):
        thin = ax.plot(times, drawn[..., j].T, color="0.8", lw=0.6)
        thick = ax.plot(times, base[:, j], lw=2)
        ax.set(title=f"{name}: {species}", xlabel="time", ylim=(0, 3), xlim=(0, model.horizon))
    axes[0].set_ylabel("level")
    axes[0].legend([thick[0], thin[0]], ["base values", "random draws"], loc="upper right")
    return figure


def draw_indices(joint, each, derivatives):
    figure, (upper, middle, lower) = plt.subplots(3, 4, figsize=(12, 8), layout="constrained")
    middle[0].axis("off")  # total indices are of one output at a time
    plot.bars(joint, ax=upper[0]).set_title("all outputs")
    sizes = np.linalg.norm(derivatives, axis=1)
    for column, (name, result) in enumerate(each.items(), 1):
        plot.bars(result, ax=upper[column]).set_title(f"{name}: {SPECIES[name]}")
        plot.bars(result, "total", ax=middle[column])
    labels = ["length of dY/dX", *(f"d{name}/dX" for name in each)]
    for ax, values, label in zip(lower, [sizes, *derivatives.T], labels, strict=True):
        order = np.abs(values).argsort()
        ax.barh(np.take(joint.names, order), values[order], color="#e69f00")
        ax.axvline(0, color="black", lw=0.8)
        ax.set_xlabel(label)
    return figure


def draw_pairs(results):
    figure, axes = plt.subplots(2, 2, figsize=(10, 7.6), layout="constrained")
    for (left, right), (name, result) in zip(axes, results.items(), strict=True):
        plot.pairs(result, ax=left).set_title(f"pairs, {name}")
        plot.interactions(result, ax=right).set_title(f"interactions, {name}")
    return figure


if __name__ == "__main__":
    main()
