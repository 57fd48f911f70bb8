"""An inverted index of sketches, which finds a sketch's relatives without looking at the others.

A sketch's *probe* is its k-mers of lowest hash. A pair is judged on the probe of the smaller
sketch, which is an even sample of it. So whether two sketches are related depends on them alone.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from genomill.compute.arrays import Array, i64, u32, u64
from genomill.compute.intrinsics import popcount
from genomill.compute.jit import inline, kernel
from genomill.compute.memory import prefetch
from genomill.compute.threads import check_interrupted, map_ranges
from genomill.kmers.sets import sorted_distinct

# A k-mer is known by the top bits of its marker. The highest value is left to mark contigs' ends.
_KEY_BITS = 27
_KEYS = (1 << _KEY_BITS) - 1
# A probe is so long that a pair at the limit shares this many of its k-mers on average. It may
# fall this many standard deviations short.
_EXPECTED, _DEVIATIONS = 80, 3.5
_BEYOND_CHANCE = 3  # shared k-mers
_AHEAD = 16  # k-mers whose holders are on their way from memory
_SKETCHES_A_THREAD = 64  # fewer are not worth starting one

Read = Callable[[int], Array]  # the markers of a sketch, by its number


class _Holders(NamedTuple):
    """The sketches that hold the nth of the present keys are numbers[starts[n] : starts[n + 1]]."""

    present: Array  # for each 32 keys: a bit for each, and above those how many come before
    starts: Array
    numbers: Array


class RelativeIndex:
    """Finds the indexed sketches with which another shares `least_contained` of the smaller.

    `sizes` are their numbers of markers. With `among_themselves`, only they will be looked up,
    so k-mers that are in none of their probes can be left out.
    """

    def __init__(
        self, read: Read, sizes: Array, least_contained: float, among_themselves: bool, threads: int
    ) -> None:
        self._least, self._threads = least_contained, threads
        self._tops = self._tops_of(sizes)
        self._is_probed = np.zeros(self._tops.max(initial=0) // 8 + 2, np.uint8)
        for number, top in enumerate(self._tops):
            _mark_probe(read(number), top, self._is_probed)
        self._densities = np.empty(len(sizes))
        # Each is a key, and below it the number of a sketch. Only pages in use take memory.
        entries, count = np.empty(sizes.sum(), np.uint64), 0
        for number, top in enumerate(self._tops):
            check_interrupted()
            keys = self._keys(read(number), top if among_themselves else _KEYS)
            self._densities[number] = _density(keys, top)
            count = _append(keys, number, entries, count)
        entries[:count].sort()
        self._holders = _Holders(*_holders_of(entries[:count]))

    def relatives(
        self, read: Read, sizes: Array, is_wanted: Array, selves: Array | None = None
    ) -> tuple[Array, Array]:
        """Which of these sketches have a wanted relative in the index, and which those are.

        `selves` has the number of each in the index, or -1. A sketch is no relative of itself.
        """
        tops, has_any = self._tops_of(sizes), np.zeros(len(sizes), bool)
        is_found = np.zeros(len(self._tops), bool)
        index = self._holders, self._tops, self._densities, self._least

        def look_up(start: int, stop: int) -> None:
            counts, touched = np.zeros((2, len(self._tops) + 1), np.uint32)
            for row in range(start, stop):
                check_interrupted()
                keys = self._keys(read(row), top := tops[row])
                found = _related(keys, top, _density(keys, top), *index, counts, touched)
                found = found[is_wanted[found] & (found != (-1 if selves is None else selves[row]))]
                has_any[row], is_found[found] = len(found), True

        map_ranges(look_up, len(sizes), min(self._threads, len(sizes) // _SKETCHES_A_THREAD))
        return has_any, is_found

    def shares_any(self, markers: Array, starts: Array) -> Array:
        """Whether each of some sketches, which lie end to end, has a k-mer of the index.

        With a few small ones in the index most have none, and this is ten times as fast.
        """
        return _any_present(markers, starts, self._holders.present)

    def _tops_of(self, sizes: Array) -> Array:
        """The key below which the probe of each lies."""
        share = np.minimum(_EXPECTED / self._least / np.maximum(sizes, 1), 1)
        return np.asarray((share * _KEYS).astype(np.int64))

    def _keys(self, markers: Array, top: int) -> Array:
        """Those below `top`, and those in the probe of an indexed sketch."""
        return sorted_distinct(_probed_keys(markers, top, self._is_probed))


def _density(keys: Array, top: int) -> float:
    """A sketch's distinct keys over all possible ones."""
    return float(keys.searchsorted(u32(top)) / top)


@kernel
def least_shared(expected: Any, deviations: float) -> Any:
    """How few k-mers a pair may share, of those expected. For one number, or an array.

    A small count cannot fall as far short as the normal law has it, so its root is taken. That
    matters for short sequences, each of which shares a k-mer or two with thousands by chance.
    """
    by_root = np.maximum(np.sqrt(expected) - deviations / 2, 0) ** 2
    normal = expected - deviations * np.sqrt(expected)
    return np.maximum(normal, np.minimum(by_root, _BEYOND_CHANCE))


@kernel
def _mark_probe(markers: Array, top: int, is_probed: Array) -> None:
    for key in _keys_below(markers, top):
        is_probed[key >> u32(3)] |= 1 << (key & u32(7))


@inline
def _keys_below(markers: Array, top: int) -> Array:
    keys, count = np.empty(len(markers) + 1, np.uint32), 0
    for marker in markers:
        keys[u64(count)] = key = u32(marker) >> u32(32 - _KEY_BITS)
        count += key < top
    return keys[:count]


@kernel
def _probed_keys(markers: Array, top: int, is_probed: Array) -> Array:
    keys, count = _keys_below(markers, min(max(top, 8 * len(is_probed)), _KEYS)), 0
    for key in keys:
        keys[u64(count)] = key
        bits = is_probed[min(u64(key >> u32(3)), u64(len(is_probed) - 1))]  # the last has none
        count += (key < top) | (bits >> (key & u32(7)) & 1 > 0)
    return keys[:count]


@kernel
def _append(keys: Array, number: int, entries: Array, count: int) -> int:
    for i in range(len(keys)):
        entries[count + i] = u64(keys[i]) << u64(32) | u64(number)
    return count + len(keys)


@kernel
def _holders_of(entries: Array) -> tuple[Array, Array, Array]:
    present, numbers = np.zeros(_KEYS // 32 + 1, np.uint64), np.empty(len(entries), np.uint32)
    starts, distinct, last = np.empty(len(entries) + 1, np.uint32), 0, u64(_KEYS)
    for place, entry in enumerate(entries):
        key, numbers[place], starts[u64(distinct)] = entry >> u64(32), u32(entry), place
        present[key >> u64(5)] |= u64(1) << (key & u64(31))
        distinct, last = distinct + (key != last), key
    starts[distinct], before = len(entries), 0
    for word, bits in enumerate(present):
        present[word] |= u64(before) << u64(32)
        before += popcount(bits)
    return present, starts[: distinct + 1], numbers


@kernel
def _any_present(markers: Array, starts: Array, present: Array) -> Array:
    has_any = np.zeros(len(starts) - 1, np.bool_)
    for sketch in range(len(has_any)):
        for place in range(u64(starts[sketch]), u64(starts[sketch + 1])):
            key = markers[place] >> u32(32 - _KEY_BITS)
            if present[key >> u32(5)] >> u64(key & u32(31)) & u64(1):
                has_any[sketch] = True
                break
    return has_any


@kernel
def _related(
    keys: Array,
    top: int,
    density: float,
    holders: _Holders,
    tops: Array,
    densities: Array,
    least_contained: float,
    counts: Array,
    touched: Array,
) -> Array:
    """The sketches that share enough of these keys. `counts` is all 0, before and after."""
    present, starts, numbers = holders
    if not len(numbers):
        return np.empty(0, np.int64)
    # Each step is taken for all keys before the next, so that their cache misses overlap.
    firsts, lasts = np.zeros(len(keys) + _AHEAD, np.uint32), np.empty(len(keys), np.uint32)
    for i, key in enumerate(keys):
        word, bit = present[key >> u32(5)], u64(1) << u64(key & u32(31))
        firsts[i] = i64(word >> u64(32)) + popcount(word & bit - u64(1))
        lasts[i] = firsts[i] + (word & bit != 0)
    for i in range(len(keys)):
        firsts[i], lasts[i] = starts[firsts[i]], starts[lasts[i]]
    size = 0
    for i, key in enumerate(keys):
        prefetch(numbers, min(i64(firsts[i + _AHEAD]), len(numbers) - 1))
        for place in range(firsts[i], lasts[i]):
            holder = numbers[place]
            is_shared = key < max(top, tops[holder])
            touched[u64(size)] = holder
            size += is_shared & (counts[holder] == 0)
            counts[holder] += is_shared
    found, count = np.empty(size, np.int64), 0
    for holder in touched[:size]:
        probe = min(density, densities[holder]) * max(top, tops[holder])
        expected = least_contained * probe
        found[count] = holder
        count += counts[holder] >= least_shared(expected, _DEVIATIONS)
        counts[holder] = 0
    return found[:count]
