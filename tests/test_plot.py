import io

import numpy as np
import pytest
from matplotlib.figure import Figure

from fastknn import pairwise_mi, plot, sensitivity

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


def test_what_cannot_be_drawn(table, result):
    with pytest.raises(ValueError, match="no groups"):
        plot.bars(result, "groups")
    with pytest.raises(TypeError, match="per_output"):
        plot.pairs({"y": result})
    with pytest.raises(ValueError, match="must be square"):
        plot.pairwise(np.ones(3))
