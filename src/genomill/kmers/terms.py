"""What one shared k-mer adds to the similarity of two samples.

Terms are scaled so that a pair's sum is at most 2^62, and cut to integers. A sum is then the same
in any order, so no partitioning, thread count or third sample can change it.
"""

import math

import numpy as np

from genomill.compute.arrays import Array, i64
from genomill.compute.jit import inline, kernel

BOOLEAN, NATURAL, LOGARITHMIC = range(3)
PRODUCT, MINIMUM, ENTROPY = range(3)
ONE = float(1 << 62)
TABLED_COUNTS = 1 << 12

_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_LOG2_E, _LOG10_2 = 1.4426950408889634, 0.3010299956639812


@inline
def _log2(x: float) -> float:
    """Good to the last bit or two, and finite at 0.

    Unlike the C library's, it vectorises and gives the same bits on every node of a cluster.
    """
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _ROOT_HALF_BITS) >> 52
    near_one = np.int64(bits - (exponent << 52)).view(np.float64)
    s = (near_one - 1.0) / (near_one + 1.0)
    z = s * s  # ln = 2 atanh(s), as a series in z <= 0.03
    tail = 1 / 11 + z * (1 / 13 + z * (1 / 15 + z * (1 / 17 + z * (1 / 19))))
    series = 1 + z * (1 / 3 + z * (1 / 5 + z * (1 / 7 + z * (1 / 9 + z * tail))))
    return float(exponent + 2 * _LOG2_E * s * series)


@inline
def _weight(weighting: int, count: int) -> float:
    if count == 0 or weighting == NATURAL:
        return float(count)
    return 1.0 if weighting == BOOLEAN else 1.0 + _LOG10_2 * _log2(float(count))


@kernel
def weigh(weighting: int, counts: Array, weights: Array) -> None:
    for i in range(len(counts)):
        weights[i] = _weight(weighting, counts[i])


@inline
def tabled_weight(table: Array, weighting: int, count: int) -> float:
    """`table` has the weights of the counts below TABLED_COUNTS."""
    return table[np.uint64(count)] if count < TABLED_COUNTS else _weight(weighting, count)


@inline
def operands(form: int, weight: float, factor: float, unit: float) -> tuple[float, float]:
    """A k-mer's two arguments to `term`, given its sample's factor and unit."""
    value = weight * factor
    return value, value * _log2(value) if form == ENTROPY else unit


@inline
def term(form: int, a: float, a_extra: float, b: float, b_extra: float) -> int:
    """Symmetric, and 0 if a or b is."""
    if form == PRODUCT:
        scaled = a * b * ONE
    elif form == MINIMUM:
        scaled = (a if a < b else b) * (a_extra if a_extra < b_extra else b_extra)
    else:
        scaled = ((a + b) * _log2(a + b) - (a_extra + b_extra)) * (ONE / 2)
    whole: int = i64(scaled)
    return whole


@kernel
def own_sum(form: int, weights: Array, kmers: Array, factor: float, unit: float) -> int:
    """A sample's sum with itself, if kmers[i] of its k-mers have weights[i]."""
    total = 0
    for i in range(len(weights)):
        value, extra = operands(form, weights[i], factor, unit)
        total += kmers[i] * term(form, value, extra, value, extra)
    return total
