"""Sweep a range of keys across all samples, and add each shared k-mer's terms to its pairs.

Keys are taken in windows that fit the cache. Equal keys are chained, and only the pairs within a
chain are visited, so a k-mer that one sample holds alone costs nothing more. A k-mer that many
samples hold becomes a column of a dense block instead, whose pairs are summed with vectors.
"""

import heapq
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from genomill.compute.arrays import Array, i64, u32, u64
from genomill.compute.jit import inline, kernel
from genomill.compute.threads import interrupted
from genomill.kmers.segments import CURSOR_FIELDS, open_cursor, read_entries
from genomill.kmers.terms import (
    MINIMUM,
    PRODUCT,
    TABLED_COUNTS,
    operands,
    tabled_weight,
    term,
    weigh,
)

_WINDOW_ENTRIES = 1 << 12
_SLOTS_AN_ENTRY = 4
_COLUMNS, _LANES = 256, 32  # a block is summed once it has this many, rounded up to whole vectors
_TILE_ROWS = 8
_CROWDED_SHARE = 0.2  # of the samples; from about here on a column costs less than a chain's pairs


class Measures(NamedTuple):
    """The sums to make. Each array has one row a sum; see `terms`."""

    forms: Array
    weightings: Array
    factors: Array  # by sample
    units: Array  # by sample


class Source(NamedTuple):
    """One sample's segments that may hold keys of the range."""

    # Each segment's last key, its bytes, and a function that reads it into an array of that size.
    segments: Iterator[tuple[int, int, Callable[[Array], None]]]
    most_bytes: int


def sweep_bytes(samples: int, measures: int) -> int:
    """The memory of one sweep, apart from one segment of each sample."""
    return 8 * measures * samples * (samples - 1) // 2 + samples * (48 * _COLUMNS + 4096)


def sweep(
    sources: Sequence[Source], keys: range, density: float, min_count: int, measures: Measures
) -> Array:
    """Each measure's sums over `keys`, for the pairs in the order of np.tril_indices(n, -1).

    `density` is the expected number of entries a key, over all samples. It affects speed only.
    """
    samples = len(sources)
    sums = np.zeros((len(measures.forms), samples * (samples - 1) // 2), np.int64)
    tables = np.empty((len(sums), TABLED_COUNTS))
    for weighting, table in zip(measures.weightings, tables, strict=True):
        weigh(weighting, np.arange(TABLED_COUNTS), table)
    starts = np.cumsum([0, *(source.most_bytes for source in sources)]).tolist()
    data = np.empty(starts[-1], np.uint8)
    cursors = np.zeros((2, samples, CURSOR_FIELDS), np.int64)
    entries = max(_WINDOW_ENTRIES, 16 * samples)
    width = int(min(max(entries / density, 1), len(keys)))
    window = _Window.holding(entries)
    crowd = 2 + int(samples * _CROWDED_SHARE)
    block = np.zeros((samples, _COLUMNS + len(window.keys) // crowd + 2 * _LANES), np.int64)
    weighed, used = np.empty((2, *block.shape)), 0

    def advance(low: int, high: int, min_count: int) -> None:
        nonlocal used
        source, target = (data, cursors, min_count), (tables, *measures, sums)
        used = _sweep(*source, low, high, width, *window, crowd, block, weighed, used, *target)

    low = keys.start
    ends = [(0, sample) for sample in range(samples)]  # where each loaded segment runs out
    while low < keys.stop and not interrupted.is_set():
        while ends and ends[0][0] <= low:
            _, sample = heapq.heappop(ends)
            if segment := next(sources[sample].segments, None):
                last_key, size, read_into = segment
                read_into(data[starts[sample] :][:size])
                open_cursor(data, starts[sample], cursors[0, sample])
                heapq.heappush(ends, (last_key + 1, sample))
        if low == keys.start and low:
            advance(low - 1, low, 1 << 62)  # passes over the entries before the range
        high = min(ends[0][0], keys.stop) if ends else keys.stop
        advance(low, high, min_count)
        low = high
    if interrupted.is_set():
        raise KeyboardInterrupt
    if used:
        _add_block(block, weighed, used, tables, *measures, sums)
    return sums


class _Window(NamedTuple):
    """Scratch arrays. Entries count from 1, so that 0 ends a chain."""

    keys: Array
    counts: Array
    numbers: Array  # five rows of small integers, by entry
    values: Array  # two operands an entry
    heads: Array  # the last entry in each slot

    @classmethod
    def holding(cls, entries: int) -> "_Window":
        room = 2 * entries + 24  # not a power of two, which would align the rows in the cache
        return cls(
            np.empty(room, np.uint64),
            np.empty(room, np.int64),
            np.zeros((5, room), np.uint32),
            np.empty(2 * room),
            np.empty(2 * _SLOTS_AN_ENTRY * entries, np.uint32),
        )


@kernel
def _sweep(
    data: Array,
    cursors: Array,
    min_count: int,
    low: int,
    high: int,
    width: int,
    keys: Array,
    counts: Array,
    numbers: Array,
    values: Array,
    heads: Array,
    crowd: int,
    block: Array,
    weighed: Array,
    used: int,
    tables: Array,
    forms: Array,
    weightings: Array,
    factors: Array,
    units: Array,
    sums: Array,
) -> int:
    """Sweep the keys from `low` up to `high`. Returns the columns of `block` now in use."""
    owners, links, followers = numbers[0], numbers[1], numbers[2]
    spare, other_spare = numbers[3], numbers[4]
    shift, step = 0, width
    while width >> shift >= len(heads):
        shift += 1
    while low < high:
        stop = min(low + step, high)
        size = _read_window(data, cursors, stop, min_count, keys, counts, owners)
        if size == len(keys):  # far more than expected
            _copy(cursors[1], cursors[0])
            step = (step + 1) // 2
            continue
        slots = heads[: ((stop - low) >> shift) + 1]
        chained = followers[: _chain(keys, size, low, shift, slots, links, followers)]
        low, step = stop, step + min(step, width - step)
        spare[:size] = other_spare[:size] = 0
        first, used = _move_crowds(
            chained, links, owners, counts, spare, other_spare, crowd, block, used
        )
        if used >= _COLUMNS:
            _add_block(block, weighed, used, tables, forms, weightings, factors, units, sums)
            used = 0
        chained = chained[first:]
        for m in range(len(forms)):
            _weigh_chains(
                forms[m],
                weightings[m],
                tables[m],
                factors[m],
                units[m],
                chained,
                links,
                owners,
                counts,
                values,
            )
            _add_chains(forms[m], chained, spare, other_spare, links, owners, values, sums[m])
    return used


@inline
def _copy(source: Array, target: Array) -> None:
    for row in range(len(source)):
        for field in range(CURSOR_FIELDS):
            target[row, field] = source[row, field]


@kernel
def _read_window(
    data: Array,
    cursors: Array,
    stop: int,
    min_count: int,
    keys: Array,
    counts: Array,
    owners: Array,
) -> int:
    """Read every sample's entries below `stop`. cursors[1] keeps where they began."""
    _copy(cursors[0], cursors[1])
    size = 1
    for sample in range(cursors.shape[1]):
        first = size
        size = read_entries(data, cursors[0, sample], stop, min_count, keys, counts, size)
        for entry in range(u64(first), u64(size)):
            owners[entry] = sample
    return size


@kernel
def _chain(
    keys: Array, size: int, low: int, shift: int, heads: Array, links: Array, followers: Array
) -> int:
    """Link each entry to the one before it with the same key. List and count those with a link."""
    for slot in range(len(heads)):
        heads[slot] = 0
    count = 0
    for entry in range(u64(1), u64(size)):
        slot = (keys[entry] - u64(low)) >> u64(shift)
        link = links[entry] = heads[slot]
        heads[slot] = followers[u64(count)] = entry
        count += link != 0
    # Backwards, since a search runs through links that are not yet narrowed from slot to key.
    for i in range(count - 1, -1, -1):
        follower = followers[u64(i)]
        link = links[follower]
        while link and keys[link] != keys[follower]:
            link = links[link]
        links[follower] = link
    kept = 0
    for i in range(count):
        follower = followers[u64(kept)] = followers[i]
        kept += links[follower] != 0
    return kept


@kernel
def _move_crowds(
    followers: Array,
    links: Array,
    owners: Array,
    counts: Array,
    ranks: Array,
    columns: Array,
    crowd: int,
    block: Array,
    used: int,
) -> tuple[int, int]:
    """Move each chain of `crowd` or more entries into a column of `block`.

    The other followers close up at the end. Returns where they begin, and the columns in use.
    To spare a branch, they are written too, to column 0. `ranks` and `columns` start as zeros.
    """
    first = len(followers)
    for i in range(len(followers)):
        ranks[followers[i]] = ranks[links[followers[i]]] + 1
    for i in range(len(followers) - 1, -1, -1):
        entry = followers[u64(i)]
        link = links[entry]
        new = i64((columns[entry] == 0) & (ranks[entry] + 1 >= crowd))
        used += new
        column = columns[link] = columns[entry] | u32(used & -new)
        block[owners[entry], column], block[owners[link], column] = counts[entry], counts[link]
        followers[u64(first - 1)] = entry
        first -= column == 0
    return first, used


@kernel
def _weigh_chains(
    form: int,
    weighting: int,
    table: Array,
    factors: Array,
    units: Array,
    followers: Array,
    links: Array,
    owners: Array,
    counts: Array,
    values: Array,
) -> None:
    for i in range(len(followers)):
        for entry in (followers[i], links[followers[i]]):
            weight, owner = tabled_weight(table, weighting, counts[entry]), owners[entry]
            place = u64(2) * entry
            values[place], values[place + u64(1)] = operands(
                form, weight, factors[owner], units[owner]
            )


@kernel
def _add_chains(
    form: int,
    followers: Array,
    lefts: Array,
    rights: Array,
    links: Array,
    owners: Array,
    values: Array,
    sums: Array,
) -> None:
    """All chains move one link a round. A loop for each chain would be mispredicted at its end."""
    count, one = len(followers), u64(1)
    for i in range(count):
        lefts[i], rights[i] = followers[i], links[followers[i]]
    while count:
        kept = 0
        for i in range(count):
            left, right = lefts[i], rights[i]
            row = u64(owners[left])
            pair = (row * (row - one) >> one) + u64(owners[right])
            a, b = u64(2) * left, u64(2) * right
            sums[pair] += term(form, values[a], values[a + one], values[b], values[b + one])
            link = links[right]
            lefts[u64(kept)], rights[u64(kept)] = left, link
            kept += link != 0
        count = kept


@inline
def _row_sum(form: int, weighed: Array, i: int, j: int, columns: int) -> int:
    total, a, b = 0, u64(i), u64(j)
    for column in range(columns):
        x, x_extra = weighed[0, a, column], weighed[1, a, column]
        total += term(form, x, x_extra, weighed[0, b, column], weighed[1, b, column])
    return total


@kernel
def _add_block(
    block: Array,
    weighed: Array,
    used: int,
    tables: Array,
    forms: Array,
    weightings: Array,
    factors: Array,
    units: Array,
    sums: Array,
) -> None:
    """Add the terms of a block of counts, with a row for each sample, and clear it."""
    samples, columns = len(block), (used + _LANES) & -_LANES
    block[:, 0] = 0
    for m in range(len(forms)):
        form, table = forms[m], tables[m]
        for row in range(samples):
            for column in range(columns):
                weighed[0, row, column] = tabled_weight(table, weightings[m], block[row, column])
            factor, unit = factors[m, row], units[m, row]
            for column in range(columns):
                value, extra = operands(form, weighed[0, row, column], factor, unit)
                weighed[0, row, column], weighed[1, row, column] = value, extra
        for first in range(0, samples, _TILE_ROWS):
            for i in range(first + 1, samples):
                for j in range(first, min(first + _TILE_ROWS, i)):
                    # A constant form gives each its own vectorised loop.
                    if form == PRODUCT:
                        total = _row_sum(i64(PRODUCT), weighed, i, j, columns)
                    elif form == MINIMUM:
                        total = _row_sum(i64(MINIMUM), weighed, i, j, columns)
                    else:
                        total = _row_sum(form, weighed, i, j, columns)
                    sums[m, i * (i - 1) // 2 + j] += total
    for row in range(samples):
        for column in range(columns):
            block[row, column] = 0
