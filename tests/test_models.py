import numpy as np
import pytest
from scipy.integrate import solve_ivp

from fastknn import models, sensitivity


def test_p53_matches_radau(rng):
    model = models.P53Mdm2(base_values=(0.9, 1.7, 1.1, 0.8, 0.8, 0.3))
    inputs = np.r_[[models.P53Mdm2().base_values], model.sample(2, rng)]
    times, levels = model.trajectories(inputs)
    for (x1, x2, x3, x4, x5, x6), means, path in zip(inputs, model(inputs), levels, strict=True):

        def slopes(_, y, x1=x1, x2=x2, x3=x3, x4=x4, x5=x5, x6=x6):
            p53 = x1 - x6 * y[0] - x2 * y[2] * y[0] / (y[0] + 1e-4)
            return [p53, x3 * y[0] - x4 * y[1], x4 * y[1] - x5 * y[2], *y[:3]]

        start = [0, 0.8, 0.1, 0, 0, 0]
        exact = solve_ivp(slopes, (0, 25), start, "Radau", times, rtol=1e-7, atol=1e-9).y.T
        np.testing.assert_allclose(means, exact[-1, 3:] / 25, atol=1e-4)
        np.testing.assert_allclose(path, exact[:, :3], atol=2e-3)


def test_p53_inputs_are_gamma_about_their_base_values(rng):
    model = models.P53Mdm2()
    inputs = model.sample(50_000, rng)
    np.testing.assert_allclose(inputs.mean(axis=0), model.base_values, rtol=0.02)
    np.testing.assert_allclose(inputs.std(axis=0) * 3**0.5, model.base_values, rtol=0.02)


def test_p53_has_the_two_negative_interactions_of_the_paper(rng):
    model = models.P53Mdm2()
    inputs = model.sample(3000, rng)
    result = sensitivity(inputs, model(inputs))
    assert max(result.interactions[0, 1], result.interactions[3, 4]) < -1
    assert result.single[5] == 0


def test_bad_models():
    with pytest.raises(ValueError, match="horizon must be a positive"):
        models.P53Mdm2(horizon=0)
    with pytest.raises(ValueError, match="not negative"):
        models.P53Mdm2()([1, 1, 1, 1, 1, -1])
    with pytest.raises(ValueError, match="3 values a row"):
        models.Ishigami()(np.ones((3, 10)))
