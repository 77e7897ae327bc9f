import numpy as np
import pandas as pd
import pytest

import fastknn
import fastknn.infomeasure as im
from fastknn.infomeasure import KozachenkoLeonenkoEntropyEstimator as Estimator

GAUSSIAN = np.log(2 * np.pi * np.e) / 2


def test_the_published_figures_reproduce():
    rng = np.random.default_rng(692475)
    x, wide = rng.normal(size=2000), rng.normal(size=(2000, 3))
    estimator = im.estimator(x, measure="h", approach="metric", k=4)
    assert estimator.result() == pytest.approx(1.4233444309368766, abs=1e-8)
    assert estimator.global_val() == estimator.result() == im.entropy(x, approach="kl")
    local = estimator.local_vals()
    assert local[:3] == pytest.approx([0.56276484, 1.6673356, 0.18937589], abs=1e-6)
    assert im.entropy(wide, approach="metric", k=4) == pytest.approx(4.237377089947204, abs=1e-8)


def test_settings_reach_the_estimate(rng):
    x = rng.normal(size=(500, 2))
    estimator = Estimator(x, k=2, minkowski_p=2, base=2)
    expected = fastknn.entropy(x, method="kl", k=2, p=2, base=2)
    assert estimator.result() == pytest.approx(expected, abs=1e-12)
    assert estimator.local_vals().mean() == pytest.approx(expected, abs=1e-12)


def test_a_tuple_is_joint_and_two_samples_are_crossed(rng):
    x, y = rng.normal(size=(500, 3)), rng.normal(size=(300, 3))
    assert Estimator((x[:, 0], x[:, 1:])).result() == Estimator(x).result()
    assert im.entropy(x, y, approach="metric") == fastknn.cross_entropy(x, y, p=np.inf)


def test_other_names(rng):
    x, y = rng.normal(size=(2, 300))
    assert im.h(x, approach="kl") == im.get_estimator_class("Entropy", "metric")(x).result()
    crossed = [
        im.estimator(x, y, measure=m, approach="kl").result() for m in ("hx", "cross-entropy")
    ]
    crossed += [function(x, y, approach="kl") for function in (im.hx, im.cross_entropy)]
    assert set(crossed) == {Estimator(x, y).result()}
    with pytest.raises(ValueError, match="needs two samples"):
        im.hx(x, approach="kl")


def test_the_second_ksg_variant_adds_the_inverse_of_k(rng):
    x = rng.normal(size=300)
    second = Estimator(x, k=5, ksg_id=2, base=2)
    assert second.result() == pytest.approx(Estimator(x, k=5, base=2).result() + 0.2 / np.log(2))
    assert second.local_vals().mean() == pytest.approx(second.result())


@pytest.mark.parametrize("noise_level", [0, 1e-10, 1e-7, 1e-3])
def test_rounded_and_copied_rows_do_not_give_the_entropy_of_the_noise(rng, noise_level):
    x = rng.normal(size=20_000)
    for sample in x.round(1), rng.choice(x, len(x)):
        value = Estimator(sample, noise_level=noise_level).result()
        assert value == pytest.approx(GAUSSIAN, abs=0.05)


def test_noise_has_the_given_deviation(rng):
    x = rng.normal(size=20_000)
    before = x.copy()
    for sample, variance in (x, 5), (0 * x, 4):
        value = Estimator(sample, noise_level=2).result()
        assert value == pytest.approx(GAUSSIAN + np.log(variance) / 2, abs=0.03)
    assert np.array_equal(x, before)


def test_the_default_noise_does_not_drown_small_units(rng):
    x = rng.normal(size=500)
    assert Estimator(1e-12 * x).result() == pytest.approx(Estimator(x).result() + np.log(1e-12))


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"k": k}, "k must") for k in (0, -1, 2.5, "4", None, True)]
    + [({"noise_level": level}, "noise_level must") for level in (-1e-3, np.nan)]
    + [({"minkowski_p": 0.5}, "p must"), ({"base": 1}, "base must"), ({"ksg_id": 3}, "ksg_id must")]
    + [({"approach": "kernel"}, "approach must"), ({"measure": "mi"}, "measure must")],
)
def test_bad_settings_are_value_errors(settings, message):
    with pytest.raises(ValueError, match=message):
        im.estimator(np.arange(9.0), **{"measure": "h", "approach": "metric"} | settings)


def test_bad_data_is_named(rng):
    x = rng.normal(size=60)
    for data, message in [
        ((x, x, x), "one tuple"),
        (((x, x[1:]),), "with one n"),
        ((x.reshape(3, 10, 2),), "shape"),
        ((pd.DataFrame({"a": x, "b": 1.0}),), "column 'b' of x is constant"),
    ]:
        with pytest.raises(ValueError, match=message):
            Estimator(*data).result()
