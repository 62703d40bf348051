"""The vector functions against NumPy's, in float64."""

import numba
import numpy as np

from w2v_hs.kernels.simd import LANES, absolute, emitted, exp_of_minus, lane_sums, log1p


def applied(function, values, vectors=1):
    """The function's result for each `vectors` vectors of the values."""

    @emitted("void")
    def apply(emit, given, results):
        with emit.loop(0, results.length, LANES) as at:
            results[at] = function(*(given.vector(at * vectors + k * LANES) for k in range(vectors)))

    results = np.empty(len(values) // vectors, np.float32)
    numba.njit(lambda given, results: apply(given, results))(np.float32(values), results)
    return results


def test_exp_is_accurate_and_never_denormal():
    x = np.linspace(-40, 40, 4096, dtype=np.float32)
    np.testing.assert_allclose(applied(exp_of_minus, x), np.exp(-np.float64(x)), rtol=4e-6)
    np.testing.assert_allclose(applied(exp_of_minus, np.repeat([100, np.inf], LANES)), 2.0**-60, rtol=1e-6)


def test_log1p_is_accurate_down_to_tiny_numbers():
    x = np.float32([*np.linspace(0, 1, 2048), *np.logspace(-18, 0, 2048)])
    np.testing.assert_allclose(applied(log1p, x), np.log1p(np.float64(x)), rtol=1e-6)


def test_absolute():
    x = np.linspace(-3, 3, 64, dtype=np.float32)
    assert np.array_equal(applied(absolute, x), np.abs(x))


def test_lane_sums_of_any_number_of_vectors():
    for count in 1, 3, LANES:
        rows = np.random.default_rng(count).integers(-99, 99, (count, LANES))
        sums = applied(lambda *vectors: lane_sums(vectors), rows.ravel(), count)
        assert sums[:count].tolist() == rows.sum(axis=1).tolist()
