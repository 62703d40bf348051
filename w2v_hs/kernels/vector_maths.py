"""Sums and special functions on whole vectors, each accurate to float32 rounding."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from w2v_hs.kernels.simd import LANES, Value


def lane_sums(vectors: Sequence[Value]) -> Value:
    """Lane i of the result is the sum of the lanes of vectors[i]. Further lanes hold leftovers."""
    for stage in range(LANES.bit_length() - 1):
        even, odd = _halves(stage)
        pairs = zip(vectors[::2], [*vectors[1::2], vectors[-1]], strict=False)
        vectors = [first.shuffle(second, even) + first.shuffle(second, odd) for first, second in pairs]
    return vectors[0]


def _halves(stage: int) -> tuple[list[int], list[int]]:
    """The lanes to add at one stage: first within groups of four lanes, which is cheap, then whole groups."""
    if stage < 2:
        even = [group + lane for group in range(0, LANES, 4) for lane in (0, 2, LANES, LANES + 2)]
        return even, [lane + 1 for lane in even]
    even = [group + lane for group in range(0, 2 * LANES, 8) for lane in range(4)]
    return even, [lane + 4 for lane in even]


def absolute(x: Value) -> Value:
    return (x.reinterpret() & 0x7FFFFFFF).reinterpret()


def exp_of_minus(x: Value) -> Value:
    """exp(-x), held between 2**-60 and 2**60: denormal numbers are slow."""
    power = x * -math.log2(math.e)
    power = (power > -60.0).choose(power, -60.0)
    power = (power < 60.0).choose(power, 60.0)
    shift = 1.5 * 2**23  # adding this rounds to an integer, and leaves that integer in the low bits
    whole = power + shift
    mantissa = _polynomial(power - (whole - shift), np.exp2, domain=(-0.5, 0.5), degree=5)
    return (mantissa.reinterpret() + (whole.reinterpret() << 23)).reinterpret()


def log1p(x: Value) -> Value:
    """log(1 + x) for x from 0 to 1."""
    return x * _polynomial(x, lambda t: np.log1p(t) / t, domain=(0, 1), degree=7)


def _polynomial(x: Value, function: Callable, domain: tuple[float, float], degree: int) -> Value:
    """Emit the function's Chebyshev interpolant, by Horner's rule in x squared to halve the latency."""
    fit = np.polynomial.Chebyshev.interpolate(function, degree, domain)
    coefficients = fit.convert(kind=np.polynomial.Polynomial).coef.astype(np.float32).tolist()
    *terms, result = (x * odd + even for even, odd in zip(coefficients[::2], coefficients[1::2], strict=True))
    square = x * x
    for term in reversed(terms):
        result = result * square + term
    return result
