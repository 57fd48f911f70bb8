"""Numbers as text, for kernels: integers, and floats exactly as Python's `.10g` writes them."""

import numpy as np

from genomill.compute.arrays import Array, i64, u64
from genomill.compute.intrinsics import byte_swap, trailing_zeros
from genomill.compute.jit import inline, kernel
from genomill.compute.memory import store_word

MOST_BYTES = 20
SPARE_BYTES = 24  # that may be overwritten from a number's start on, however short it is
_DIGITS = 10
_REACH = 300
_POWERS = np.array([float(f"1e{power}") for power in range(-_REACH, _REACH + 1)])
_NEAR_A_TIE = 1e-5  # scaling errs by up to 2.3e-6 of the last digit
_PLUS, _MINUS, _DOT, _E = b"+-.e"
_ZEROS, _FRACTION = (int.from_bytes(text, "little") for text in (b"00000000", b"0.000000"))


@kernel
def round_decimals(values: Array, digits: Array, powers: Array) -> Array:
    """Ten `digits` of each value, and the power of ten of the first. NaN is passed over.

    Gives the places of the values that this cannot be sure of, or that are not ordinary.
    """
    hard, count = np.empty(len(values), np.int64), 0
    bits = values.view(np.int64)
    for place in range(len(values)):
        value = values[place]
        size = abs(value)
        digits[place] = powers[place] = 0
        if 1e-280 < size < 1e280:
            exponent = (bits[place] >> 52 & 0x7FF) - 1023
            power = exponent * 78913 >> 18  # times log10(2), rounded down
            power += size >= _POWERS[u64(_REACH + power + 1)]
            scaled = size * _POWERS[u64(_REACH + _DIGITS - 1 - power)]
            whole = i64(scaled + 0.5)
            is_hard = abs(scaled - whole) > 0.5 - _NEAR_A_TIE
            if whole == 10**_DIGITS:
                whole, power = whole // 10, power + 1
            digits[place], powers[place] = -whole if value < 0 else whole, power
        else:
            is_hard = size > 0 or (size == 0 and bits[place] < 0)
        hard[count] = place
        count += is_hard
    return hard[:count]


@inline
def _eight_digits(value: int) -> int:
    """A byte for each, the first lowest. Every step halves all groups of digits at once."""
    high = u64(value) // u64(10_000)
    fours = high | (u64(value) - high * u64(10_000)) << u64(32)
    high = fours * u64(5243) >> u64(19) & u64(0x0000007F_0000007F)  # divided by 100
    pairs = high | (fours - high * u64(100)) << u64(16)
    high = pairs * u64(103) >> u64(10) & u64(0x000F_000F_000F_000F)  # divided by 10
    return int(high | (pairs - high * u64(10)) << u64(8))


@inline
def _write_short(text: Array, at: int, value: int, least: int) -> int:
    """A value below 10**8, in `least` digits or more. Gives the place after it."""
    digits = u64(_eight_digits(value))
    skipped: int = min(trailing_zeros(digits) >> 3, 8 - least)
    store_word(text, at, (digits | u64(_ZEROS)) >> u64(8 * skipped))
    return at + 8 - skipped


@inline
def write_integer(text: Array, at: int, value: int) -> int:
    """Gives the place after it."""
    text[u64(at)] = _MINUS
    at, size = at + (value < 0), u64(abs(value))
    if size < u64(10**8):
        return _write_short(text, at, size, 1)
    high, middle = divmod(size // u64(10**8), u64(10**8))
    if high:
        at = _write_short(text, at, high, 1)
    at = _write_short(text, at, middle, 8 if high else 1)
    return _write_short(text, at, size % u64(10**8), 8)


@inline
def write_decimal(text: Array, at: int, digits: int, power: int) -> int:
    """A result of `round_decimals`. Gives the place after it."""
    text[u64(at)] = _MINUS
    at, size = at + (digits < 0), u64(abs(digits))
    head, rest = u64(_eight_digits(size // u64(100))), size % u64(100)
    tail = rest // u64(10) | rest % u64(10) << u64(8)
    length: int = 8 - (trailing_zeros(byte_swap(tail if tail else head)) >> 3) + 8 * (tail > 0)
    is_fraction, is_plain = -4 <= power < 0, -4 <= power < _DIGITS
    first = at + 1 - power * is_fraction
    store_word(text, at, u64(_FRACTION))
    store_word(text, first, head | u64(_ZEROS))
    store_word(text, first + 8, tail | u64(_ZEROS))
    if is_fraction:
        return first + length
    # The digits before the dot move one place forward, which makes room for it.
    before = power + 1 if is_plain else 1
    text[u64(at)] = text[u64(first)]
    for place in range(at + 1, at + before):
        text[u64(place)] = text[u64(place + 1)]
    text[u64(at + before)] = _DOT
    at += length + 1 if length > before else before
    if is_plain:
        return at
    text[u64(at)], text[u64(at + 1)] = _E, _MINUS if power < 0 else _PLUS
    return _write_short(text, at + 2, u64(abs(power)), 2)
