"""`mutual_information` in users' compiled code, and batches, which take the same way."""

import numba
import numpy as np
import pytest

import fastknn


@numba.njit
def compiled(x, y, given, method, period, theiler):
    return fastknn.mutual_information(
        x, y, given=given, k=3, method=method, period=period, theiler=theiler, base=2
    )


def sample(rng, kind):
    table = rng.normal(size=(400, 4)).cumsum(axis=1)
    if kind == "rounded":
        table = table.round(1)
    if kind == "copied":
        table = rng.choice(table, 400)
    if kind == "constant":
        table[:, 1] = 7
    return table


@pytest.mark.parametrize("method", ["ksg", "ksg2", "clipped", "kl"])
@pytest.mark.parametrize("kind", ["plain", "rounded", "copied", "constant"])
@pytest.mark.parametrize(
    ("width", "period", "theiler"), [(0, np.inf, 0), (1, np.inf, 0), (1, 5.0, 2)]
)
def test_same_bits_as_from_python(rng, method, kind, width, period, theiler):
    table = sample(rng, kind)
    x, y, given = table[:, :2], table[:, 2], table[:, 3 : 3 + width]
    options = {"k": 3, "method": method, "period": period, "theiler": theiler, "base": 2}
    options["given"] = given if width else None
    expected = fastknn.mutual_information(x, y, **options)
    assert compiled(x, y, given, method, period, theiler) == expected
    assert fastknn.mutual_information([x] * 32, y, **options).tolist() == [expected] * 32


def test_bad_input_gives_nan(rng):
    table = sample(rng, "plain")
    x, y, given = table[:, :2], table[:, 2], table[:, 3:]
    assert np.isnan(compiled(x, y[1:], given, "ksg", np.inf, 0))
    assert np.isnan(compiled(x, y, given, "auto", np.inf, 0))
    assert np.isnan(compiled(x, y, given, "ksg", -1.0, 0))
    assert np.isnan(compiled(x, y, given, "ksg", np.inf, 200))
    y[:] = 1
    assert compiled(x, y, given, "ksg", np.inf, 0) == 0
    y[5] = np.nan
    assert np.isnan(compiled(x, y, given, "ksg", np.inf, 0))


def test_in_a_parallel_loop(rng):
    @numba.njit(parallel=True)
    def each(frames, y):
        values = np.empty(len(frames))
        for at in numba.prange(len(frames)):
            values[at] = fastknn.mutual_information(frames[at], y, method="ksg", nan_policy="omit")
        return values

    y = rng.normal(size=300)
    frames = (y + rng.normal(size=(6, 300))).astype(np.float32)
    frames[2, 9] = np.nan
    expected = fastknn.mutual_information(frames[..., None], y, method="ksg", nan_policy="omit")
    np.testing.assert_array_equal(each(frames, y), expected)


def test_a_method_must_be_named(rng):
    with pytest.raises(numba.TypingError, match="needs a named method"):
        numba.njit(lambda x: fastknn.mutual_information(x, x))(rng.normal(size=20))


def test_a_batch_reports_as_its_frames_would(rng):
    x = rng.normal(size=(40, 300, 1))
    with pytest.warns(UserWarning, match="lower bound"):
        fastknn.mutual_information(x, x[1], method="ksg")
    x[2, 4] = np.inf
    with pytest.raises(ValueError, match=r"x\[2\] has an infinite value in row 4"):
        fastknn.mutual_information(x, rng.normal(size=300), method="ksg")
