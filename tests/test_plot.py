import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure

from fastknn import pairwise_mi, plot, select_features, sensitivity, transfer_entropy

NAMES = ["$ per $\\nothing", "b", "c"]


@pytest.fixture
def table(rng):
    return dict(zip(NAMES, rng.normal(size=(3, 500)), strict=True))


@pytest.fixture
def result(table, rng):
    return sensitivity(table, table["c"] * 2 + table["b"] + rng.normal(size=500))


@pytest.fixture
def ax():
    figure = Figure()
    yield figure.subplots()
    figure.savefig(io.BytesIO(), dpi=20)  # fails if a name is read as a formula


def labels(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def test_bars_are_ranked_from_the_top(result, ax):
    assert plot.bars(result, ax=ax) is ax
    assert labels(ax) == NAMES[::-1] and ax.yaxis_inverted()
    np.testing.assert_array_equal([bar.get_width() for bar in ax.patches], result.single[::-1])
    (low, _), (high, _) = ax.collections[0].get_segments()[0]
    assert high - low == pytest.approx(2 * 1.96 * result.single_stderr[2])


@pytest.mark.parametrize("kind", ["pairs", "interactions"])
def test_heat_maps(result, ax, kind):
    assert getattr(plot, kind)(result, ax=ax) is ax
    np.testing.assert_array_equal(ax.images[0].get_array().filled(np.nan), getattr(result, kind))
    low, high = ax.images[0].get_clim()
    assert low == (-high if kind == "interactions" else 0) and labels(ax) == NAMES


def test_a_pairwise_table_with_an_infinity(table, ax):
    plot.pairwise(pairwise_mi(table | {"d": 2 * table["c"]}), ax=ax)
    assert labels(ax) == [*NAMES, "d"]
    assert [text.get_text() for text in ax.texts].count("∞") == 2


@pytest.mark.parametrize("container", [dict, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("full_output", [False, True])
def test_bars_of_one_value_per_column(table, rng, ax, container, full_output):
    target = table["c"] * 2 + table["b"] + rng.normal(size=500) / 2
    plot.bars(pairwise_mi(container(table), target, full_output=full_output), top=2, ax=ax)
    assert labels(ax)[0] == "c" and "top 2 of 3" in ax.get_xlabel()
    assert ax.patches[0].get_width() == pairwise_mi(table, target)["c"]
    assert ("95% intervals" in ax.get_xlabel()) == full_output


def test_bars_of_a_selection(table, ax):
    selection = select_features(
        table, table["c"] * 2 + table["b"] + table[NAMES[0]] / 2, max_features=2
    )
    assert labels(plot.bars(selection, ax=ax)) == ["c", "b"]


def test_curves_against_lag(table, ax):
    scan = transfer_entropy(table["b"], table["c"], lag=[2, 4, 6], full_output=True)
    assert plot.curves({NAMES[0]: scan}, [2, 4, 6], ax=ax) is ax
    np.testing.assert_array_equal(ax.lines[0].get_xydata().T, [[2, 4, 6], scan.value])
    assert len(ax.collections) == 1 and "95%" in ax.get_ylabel()
    with pytest.raises(ValueError, match="2 places for 3 values"):
        plot.curves(scan.value, [1, 2], ax=ax)


def test_curves_against_time(table, rng, ax):
    outputs = np.outer(table["b"], [0, 1, 3]) + rng.normal(size=(500, 3))
    results = sensitivity(table, outputs, order=1, total=True, per_output=True)
    plot.curves(results, [0.0, 0.5, 2.0], kind="total", ax=ax)
    line = ax.lines[[text.get_text() for text in ax.get_legend().get_texts()].index("b")]
    np.testing.assert_array_equal(line.get_ydata(), [own.total[1] for own in results.values()])


def test_what_cannot_be_drawn(table, result):
    with pytest.raises(ValueError, match="no groups"):
        plot.bars(result, "groups")
    with pytest.raises(TypeError, match="per_output"):
        plot.pairs({"y": result})
    with pytest.raises(ValueError, match="must be square"):
        plot.pairwise(np.ones(3))


def test_labels_have_the_unit_of_the_result(rng):
    x, options = rng.normal(size=(500, 3)), {"base": 2, "full_output": True}
    scan = transfer_entropy(x[:, 0], x[:, 1], lag=[2, 4], **options)
    assert "(bits)" in plot.curves(scan).get_ylabel()
    assert plot.curves(scan, [2, 4]).get_xlabel() == "lag (rows)" != plot.curves(scan).get_xlabel()
    assert "(bits)" in plot.bars(pairwise_mi(x, 0, **options)).get_xlabel()
    selection = select_features(x[:, :2], x.sum(axis=1), base=2)
    assert "(bits)" in plot.bars(selection).get_xlabel()
