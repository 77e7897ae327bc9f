"""Bias and speed of the information measures."""

import warnings

import numpy as np
from scipy.special import digamma, gammaln, ndtr, ndtri

import fastknn
from fastknn.api.prepared import prepare
from fastknn.estimators.variables import information, shuffled
from fastknn.inputs.data import read_variables
from fastknn.inputs.options import information_options

ROWS, DRAWS, WIDE_DRAWS, RANDOM_DRAWS = 2000, 30, 5, 100
FIRST_SEED = 1000  # lower ones served to set the estimator's constants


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


def noisy(case, x=0, y=0, given=0):
    """The same case with so many more columns of noise."""

    def draw(rng, n):
        *variables, truth = case(rng, n)
        for at, count in enumerate((x, y, given)):
            if count:
                variables[at] = np.column_stack([variables[at], rng.normal(size=(n, count))])
        return *variables, truth

    return draw


def label_of(width, function, truth):
    def draw(rng, n):
        x = rng.normal(size=(n, width))
        return x, function(x), None, truth

    return draw


def shifted(rng, n):
    label = rng.integers(2, size=n)
    return 3 * label + rng.normal(size=n), label, None, 0.527


def product(rng, n):
    a, b, noise = rng.normal(size=(3, n))
    return np.column_stack([a, b]), a * b + 0.3 * noise, None, 1.13


def rotated(case):
    def draw(rng, n):
        x, y, given, truth = case(rng, n)
        x, y = (v @ np.linalg.qr(rng.normal(size=(v.shape[1],) * 2))[0] for v in (x, y))
        return x, y, given, truth

    return draw


def equally_correlated(d):
    def draw(rng, n):
        x, y = rng.normal(size=(n, 1)) + rng.normal(size=(2, n, d))
        return x, y, None, np.log(1 + d) - np.log(1 + 2 * d) / 2

    return draw


def student(d, freedom):
    """Uncorrelated, but all columns share their scale."""

    def term(a):
        return gammaln(a / 2) - a / 2 * digamma(a / 2)

    def draw(rng, n):
        x, y = rng.normal(size=(2, n, d)) / np.sqrt(rng.chisquare(freedom, (n, 1)) / freedom)
        return x, y, None, term(freedom) + term(freedom + 2 * d) - 2 * term(freedom + d)

    return draw


def autoregression(rng, n):
    """The last seven values of a nonlinear series, and its next step less the noise."""
    while True:
        x, noise = np.full(n + 207, -1.0), 0.03 * rng.normal(size=n + 207)
        for t in range(7, len(x)):
            x[t] = min(-1.35 + 0.5 * x[t - 1] + 0.3 * x[t - 5] ** 2 - 0.3 * x[t - 7] + noise[t], 9)
        if x.max() < 9:
            rows = rng.permutation(np.lib.stride_tricks.sliding_window_view(x[200:], 8))
            truth = fastknn.entropy(rows[:, 7]) - np.log(2 * np.pi * np.e * 0.03**2) / 2
            return rows[:, :7], rows[:, 7], None, truth


def lognormals(rng, n):
    return *np.exp(3 * rng.normal(size=(2, n, 5))), None, 0.0


def random_case(rng, n):
    """Correlated normals and columns of noise, each side under a random invertible map."""
    pairs = rng.integers(1, 4)
    x, y, _, truth = gaussian(pairs, rng.uniform(0, 0.95))(rng, n)

    def warp(v):
        v = np.column_stack([v, rng.normal(size=(n, rng.choice([0, 0, 1, 3])))])
        d = v.shape[1]
        for _ in range(rng.integers(3) if d > 1 else 0):
            v = v @ np.linalg.qr(rng.normal(size=(d, d)))[0]
            inner = np.sin(v[:, 1:] @ rng.normal(size=d - 1) / (d - 1) ** 0.5 * 1.5 + rng.random())
            v[:, 0] = v[:, 0] * np.exp(0.3 * inner) + rng.normal() * inner
        v = [np.asarray, np.sinh, np.exp, np.tanh][rng.integers(4)](v / 1.5)
        return np.column_stack([v, rng.normal(size=(n, rng.choice([0, 0, 10])))])

    return warp(x), warp(y), None, truth


EIGHTHS = ndtri(np.arange(1, 8) / 8)
# Each with its number of rows.
WIDE_CASES = {
    "8 labels from 1 of 6": (label_of(6, lambda x: np.digitize(x[:, 0], EIGHTHS), np.log(8)), 2000),
    "2 labels shift 1 of 100": (noisy(shifted, 99), 2000),
    "sign of a product, of 25": (label_of(25, lambda x: x[:, 0] * x[:, 1] > 0, np.log(2)), 3000),
    "sign of the sum of 25": (label_of(25, lambda x: x.sum(axis=1) > 0, np.log(2)), 3000),
    "product of 2 of 25": (noisy(product, 23), 3000),
    "two sines, 40 noise columns": (noisy(sines(2, 6), 20, 20), 2000),
    "given 1, 40 noise columns": (noisy(conditional(1, 0.7), given=40), 2000),
    "4 pairs in 50+50, rotated": (rotated(noisy(gaussian(4, 0.627), 46, 46)), 5000),
    "4 pairs in 100+100, rotated": (rotated(noisy(gaussian(4, 0.627), 96, 96)), 5000),
    "equally correlated 50+50": (equally_correlated(50), 10_000),
    "Student's t, 2 degrees, 2+2": (student(2, 2), 10_000),
    "Student's t, 2 degrees, 5+5": (student(5, 2), 5000),
    "Student's t, 3 degrees, 3+3": (student(3, 3), 10_000),
    "7 lags of a series": (autoregression, 10_000),
    "lognormal 5+5, null": (lognormals, 100),
}


def errors(case, n, draws, method="auto"):
    """The error, `bias` and `stderr` on each of so many samples."""
    results = []
    for seed in range(FIRST_SEED, FIRST_SEED + draws):
        x, y, given, truth = case(np.random.default_rng(seed), n)
        with warnings.catch_warnings(action="ignore"):
            found = fastknn.mutual_information(x, y, given=given, method=method, full_output=True)
        results.append((found.value - truth, found.bias, found.stderr))
    return np.transpose(results)


def bias(case, method):
    return float(errors(CASES[case], ROWS, DRAWS, method)[0].mean())


class Bias:
    params = list(CASES)
    param_names = ("case",)
    unit = "nats"

    def track_default(self, case):
        return bias(case, "auto")


def track_worst_loss_to_ksg():
    """The most by which the default's bias exceeds that of plain KSG."""
    return max(abs(bias(case, "auto")) - abs(bias(case, "ksg")) for case in CASES)


def track_mean_error_on_wide_variables():
    return float(np.mean([abs(errors(case, n, 1)[0]) for case, n in WIDE_CASES.values()]))


track_worst_loss_to_ksg.unit = track_mean_error_on_wide_variables.unit = "nats"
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


def main():
    print("| case | rows | true value | auto | ksg |\n|---|--:|--:|--:|--:|")
    table = {name: (case, ROWS, DRAWS) for name, case in CASES.items()}
    table |= {name: (case, n, WIDE_DRAWS) for name, (case, n) in WIDE_CASES.items()}
    for name, (case, n, draws) in table.items():
        truth = abs(case(np.random.default_rng(0), n)[3])
        means = (errors(case, n, draws, method)[0].mean() for method in ("auto", "ksg"))
        print(f"| {name} | {n} | {truth:.2f} |", *(f"{mean:+.3f} |" for mean in means))
    for n in 300, 3000:
        error, allowed, stderr = errors(random_case, n, RANDOM_DRAWS)
        plain = errors(random_case, n, RANDOM_DRAWS, "ksg")[0]
        print(
            f"random laws, {n} rows: mean absolute error {np.abs(error).mean():.3f}, "
            f"by KSG {np.abs(plain).mean():.3f}; "
            f"within bias + 2 stderr {np.mean(np.abs(error) < allowed + 2 * stderr):.0%}"
        )


if __name__ == "__main__":
    main()
