"""The learned density: against its definition, and on laws with known answers."""

import numpy as np
import pytest
from scipy import special, stats

from fastknn.estimators.adaptive.network import passes
from fastknn.estimators.adaptive.network.likelihoods import BATCH, SUMMARY_ROWS
from fastknn.estimators.adaptive.network.model import fit_network
from fastknn.estimators.adaptive.network.wiring import Layers
from fastknn.jit.matrices import HEIGHT, WIDTH
from fastknn.jit.workers import threads

NORMAL = stats.norm.entropy()


def naive_log_density(wiring, weights, inputs):
    values = np.zeros((len(weights), inputs.shape[1]))
    values[: len(inputs)] = inputs
    for unit in range(len(inputs), len(weights)):
        values[unit] = x = weights[unit] @ values
        if wiring.hidden[0] <= unit < wiring.hidden[1]:
            values[unit] = x * (1 + x / np.sqrt(2 + x * x)) / 2
    total, count = 0, wiring.components
    for target, first in wiring.heads:
        if wiring.is_categorical:
            logs = special.log_softmax(values[first : first + count], axis=0)
            return logs[values[target].astype(int), np.arange(logs.shape[1])]
        own = values[first + 1 : first + 1 + 3 * count]
        each = stats.logistic.logpdf(values[target], values[first] + own[::3], np.exp(-own[1::3]))
        total += special.logsumexp(each + special.log_softmax(own[2::3], axis=0), axis=0)
    return total


@pytest.mark.parametrize("conditions, targets, classes", [(0, 5, 0), (11, 2, 0), (3, 1, 5)])
def test_passes_give_the_likelihood_and_its_gradient(conditions, targets, classes, rng):
    layers = Layers(conditions, targets, classes, 32)
    wiring = layers.wiring(0.0)
    weights = layers.first_weights(np.eye(targets), rng.permutation(targets), rng)[0]
    weights += (layers.rates > 0) * rng.normal(0, 0.05, weights.shape)
    inputs = np.r_[rng.normal(size=(conditions + targets, BATCH)), np.ones((1, BATCH))]
    if classes:
        inputs[conditions] = rng.integers(classes, size=BATCH)
    inputs, found = inputs.astype(np.float32), np.zeros(BATCH)
    passes.evaluate(0, 1, wiring, weights, inputs, found, np.empty((0, BATCH)))
    assert found == pytest.approx(naive_log_density(wiring, weights, inputs), abs=1e-3)

    work, sums = np.zeros((3, layers.size, BATCH), np.float32), np.zeros_like(wiring.rates)
    passes._run(wiring, weights, inputs, 0, work, np.empty((targets, SUMMARY_ROWS, BATCH), "f4"))
    passes._backward(wiring, weights, work[1], work[2])
    passes._weight_gradients(wiring, work, np.zeros((BATCH, layers.size | WIDTH), "f4"), sums)
    gradient = np.zeros(weights.shape)
    for (i, j), block in zip(wiring.blocks, sums.reshape(-1, HEIGHT, WIDTH), strict=True):
        gradient[i : i + HEIGHT, j : j + WIDTH] = block
    for layer in range(2, 6):
        step = 1e-6 * (layers.rates > 0) * rng.normal(size=weights.shape)
        step[: layers.starts[layer]] = step[layers.starts[layer + 1] :] = 0
        down, up = (naive_log_density(wiring, weights + s, inputs).sum() for s in (-step, step))
        size = np.linalg.norm(gradient * step)
        assert (gradient * step).sum() == pytest.approx((down - up) / 2, abs=1e-3 * size)


def test_the_density_integrates_to_one_and_is_the_jacobian_of_the_map(rng):
    z = rng.normal(size=(2, 1000))
    network = fit_network(np.array([3 * z[0], z[0] ** 2 + 0.5 * z[1]]))
    grid = np.array(np.meshgrid(np.arange(-20, 20, 0.1), np.arange(-8, 30, 0.1))).reshape(2, -1)
    assert np.exp(network.log_density(grid)).sum() * 0.01 == pytest.approx(1, abs=0.01)
    at, step = np.array([[1.0], [0.3]]), 0.02 * np.eye(2)
    jacobian = (network.transform(at + step)[0] - network.transform(at - step)[0]) / 0.04
    assert np.log(abs(np.linalg.det(jacobian))) == pytest.approx(network.transform(at)[1], abs=0.03)
    assert np.isfinite(network.log_density(np.array([[1e200, 0], [0, -1e9]]))).all()


def test_overfit_is_the_loss_on_new_rows(rng):
    x = rng.normal(size=(6, 21_000))
    x[1:] = np.sin(2 * x[:-1]) + 0.5 * x[1:]
    network = fit_network(x[:, :1000])
    z = x.copy()
    for j in range(1, 6):
        z[j] = 2 * (x[j] - np.sin(2 * z[j - 1]))
    excess = network.log_density(x) - stats.norm.logpdf(z).sum(axis=0)
    assert network.overfit == pytest.approx(excess[:1000].mean() - excess[1000:].mean(), rel=0.35)


def test_an_interaction_is_found_among_noise_columns(rng):
    x = rng.normal(size=(25, 6000))
    y, label = (x[0] * x[1] + 0.3 * rng.normal(size=6000))[None], (x[0] * x[1] > 0) * 1
    network = fit_network(y[:, :3000], x[:, :3000])
    assert -network.log_density(y[:, 3000:], x[:, 3000:]).mean() < NORMAL + np.log(0.3) + 0.1
    network = fit_network(label[:3000], x[:, :3000], classes=2)
    assert -network.log_density(label[3000:], x[:, 3000:]).mean() < 0.1


def test_threads_change_no_bit(rng):
    x = rng.normal(size=(4, 3000))
    with threads(1):
        alone = fit_network(x, effort=0.1).log_density(x)
    assert np.array_equal(fit_network(x, effort=0.1).log_density(x), alone)
