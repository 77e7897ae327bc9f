"""Bias and speed of the information measures."""

import numpy as np
from scipy.special import ndtr

import fastknn
from fastknn.api.prepared import prepare
from fastknn.estimators.variables import information, shuffled
from fastknn.inputs.data import read_variables
from fastknn.inputs.options import information_options

ROWS, DRAWS = 2000, 30


# A case draws (x, y, given, the true information).
def gaussian(d, rho, warp_x=np.asarray, warp_y=np.asarray):
    def draw(rng, n):
        x, noise = rng.normal(size=(2, n, d))
        y = rho * x + np.sqrt(1 - rho**2) * noise
        return warp_x(x), warp_y(y), None, -d / 2 * np.log(1 - rho**2)

    return draw


def conditional(width, partial, effect=lambda z: z.sum(axis=1, keepdims=True)):
    def draw(rng, n):
        z = 0.8 * rng.normal(size=(n, 1)) + 0.6 * rng.normal(size=(n, width))
        x, y, _, truth = gaussian(1, partial)(rng, n)
        return effect(z) + 0.5 * x, effect(z) + 0.5 * y, z, truth

    return draw


def sines(pairs, frequency, noise=0.2):
    def draw(rng, n):
        x = rng.uniform(-1, 1, (n, pairs))
        y = np.sin(frequency * x) + noise * rng.normal(size=x.shape)
        # H(Y) − H(noise), by quadrature.
        grid, means = np.linspace(-3, 3, 301), np.sin(frequency * np.linspace(-1, 1, 2001))
        density = np.exp(-((grid[:, None] - means) ** 2) / (2 * noise**2)).mean(axis=1)
        density /= np.trapezoid(density, grid)
        entropy = -np.trapezoid(density * np.log(density), grid)
        return x, y, None, pairs * (entropy - np.log(2 * np.pi * np.e * noise**2) / 2)

    return draw


def independent_curves(rng, n):
    t = rng.normal(size=(2, n))
    x, y = np.stack([t, np.sin(2 * t), t * t], axis=-1) + 0.02 * rng.normal(size=(2, n, 3))
    return x, y, None, 0.0


def independent_clusters(rng, n):
    x, y = (5 * rng.normal(size=(5, 4))[rng.integers(5, size=n)] for _ in range(2))
    return x + 0.3 * rng.normal(size=x.shape), y + 0.3 * rng.normal(size=y.shape), None, 0.0


def shared_clusters(count, d):
    def draw(rng, n):
        centers = 6 * rng.normal(size=(count, 2 * d))
        table = centers[rng.integers(count, size=n)] + 0.2 * rng.normal(size=(n, 2 * d))
        return table[:, :d], table[:, d:], None, np.log(count)

    return draw


def sobol(rng, n):
    from scipy.stats import qmc  # slow to import, and every benchmark is a new process

    x, y = qmc.Sobol(2, seed=rng).random(2 ** round(np.log2(n))).T
    return x, y, None, 0.0


def bootstrap(rng, n):
    x, y = rng.choice(rng.normal(size=(n, 2)), n).T
    return x, y, None, 0.0


def labels(rng, n):
    label = rng.integers(50, size=n)
    x, y = 3 * rng.normal(size=50)[label] + rng.normal(size=(2, n))
    return x, y, label, 0.0


def spiral(x):
    """Turns each point about the origin by an angle that grows with its distance."""
    turned = (x[:, 0] + 1j * x[:, 1]) * np.exp(1j * (x**2).sum(axis=1) / 3)
    return np.column_stack([turned.real, turned.imag, x[:, 2:]])


CASES = {
    "gaussian 1+1": gaussian(1, 0.9),
    "gaussian 3+3": gaussian(3, 0.9),
    "gaussian 5+5": gaussian(5, 0.9),
    "warped 3+3": gaussian(3, 0.9, ndtr, np.exp),
    "warped 5+5": gaussian(5, 0.9, np.exp, lambda y: y**3),
    "spiral 3+3": gaussian(3, 0.8, spiral, spiral),
    "independent curves": independent_curves,
    "independent clusters": independent_clusters,
    "2 shared clusters 5+5": shared_clusters(2, 5),
    "8 shared clusters 3+3": shared_clusters(8, 3),
    "sine": sines(1, 6),
    "two sines": sines(2, 6),
    "fast sine": sines(1, 30),
    "given 1": conditional(1, 0.7),
    "given 5": conditional(5, 0.7),
    "given 5, null": conditional(5, 0),
    "given 3 sines, null": conditional(3, 0, lambda z: np.sin(2 * z).sum(axis=1, keepdims=True)),
    "given a fast wave, null": conditional(1, 0, lambda z: 3 * np.sin(6 * z * z)),
    "given 50 labels, null": labels,
    "sobol, null": sobol,
    "bootstrap, null": bootstrap,
}


def bias(case, method):
    errors = []
    for seed in range(DRAWS):
        x, y, given, truth = CASES[case](np.random.default_rng(seed), ROWS)
        errors.append(fastknn.mutual_information(x, y, given=given, method=method) - truth)
    return float(np.mean(errors))


class Bias:
    params = list(CASES)
    param_names = ("case",)
    unit = "nats"

    def track_default(self, case):
        return bias(case, "auto")


def track_worst_loss_to_ksg():
    """The most by which the default's bias exceeds that of plain KSG."""
    return max(abs(bias(case, "auto")) - abs(bias(case, "ksg")) for case in CASES)


track_worst_loss_to_ksg.unit = "nats"
SIZES = [
    ("gaussian 1+1", 1000),
    ("gaussian 1+1", 10**5),
    ("gaussian 3+3", 10**4),
    ("given 5", 10**4),
]


class MutualInformation:
    params = (SIZES, ["auto", "ksg"])
    param_names = ("case and n", "method")

    def setup(self, size, method):
        case, n = size
        self.x, self.y, self.given, _ = CASES[case](np.random.default_rng(0), n)
        self.time_estimate(size, method)

    def time_estimate(self, size, method):
        fastknn.mutual_information(self.x, self.y, given=self.given, method=method)


class PreparedPair:
    """The inner step of permutation tests."""

    params = ["auto", "ksg"]
    param_names = ("method",)

    def setup(self, method):
        n = 1000
        rng, self.settings = np.random.default_rng(0), information_options(method=method)
        data = read_variables({"x": rng.normal(size=n), "y": rng.normal(size=n)})
        (self.x, self.y), self.rows = (
            prepare(data, self.settings)[1][0].variables,
            rng.permutation(n),
        )
        self.time_shuffled(method)

    def time_shuffled(self, method):
        information([shuffled(self.x, self.rows), self.y], [], self.settings)


MEASURES = {
    "conditional_entropy": lambda x: fastknn.conditional_entropy(x[:, 0], x[:, 1:]),
    "interaction_information": lambda x: fastknn.interaction_information(*x.T),
    "total_correlation": fastknn.total_correlation,
    "transfer_entropy": lambda x: fastknn.transfer_entropy(x[:, 0], x[:, 1]),
    "kl_divergence": lambda x: fastknn.kl_divergence(x[::2], x[1::2]),
    "renyi_entropy": lambda x: fastknn.renyi_entropy(x, 2),
}


class OtherMeasures:
    params = list(MEASURES)
    param_names = ("measure",)

    def setup(self, measure):
        self.x = np.random.default_rng(0).normal(size=(10_000, 3)).cumsum(axis=1)
        self.time_estimate(measure)

    def time_estimate(self, measure):
        MEASURES[measure](self.x)


if __name__ == "__main__":
    print("| case | true value | auto | ksg |\n|---|--:|--:|--:|")
    for name, case in CASES.items():
        biases = (f"{bias(name, method):+.3f}" for method in ("auto", "ksg"))
        print(
            f"| {name} | {abs(case(np.random.default_rng(0), ROWS)[3]):.2f} |",
            *(f"{b} |" for b in biases),
        )
