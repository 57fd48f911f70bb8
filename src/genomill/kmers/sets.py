"""Sets of hashed k-mers as sorted arrays, and the sizes of their intersections."""

import numpy as np

from genomill.compute.arrays import Array, i64, u64
from genomill.compute.jit import kernel
from genomill.compute.threads import map_ranges
from genomill.kmers.bitmaps import BLOCK_WORDS, add_shared_bits, empty_counts, total_counts
from genomill.kmers.extract import LANES, extract_kmers, mix

_WINDOW_VALUES = 1 << 14  # indexed at a time, so that the index stays in cache
# One bit a set costs each pair about this share of a counter's increment.
_BIT_COST = 1 / 200


def kmer_set(codes: Array, k: int, canonical: bool) -> Array:
    """Every distinct k-mer, through an invertible hash, in ascending order."""
    hashes = np.empty(len(codes) + LANES, np.uint64)
    hashes = hashes[: extract_kmers(codes, 0, len(codes), k, canonical, hashes)]
    _mix_all(hashes)
    return sorted_distinct(hashes)


def sorted_distinct(values: Array) -> Array:
    # np.unique is several times slower than a vectorised sort.
    values = np.sort(values)
    return np.asarray(values[np.append(True, values[1:] != values[:-1])[: len(values)]])


def count_shared_values(
    values: Array, starts: Array, rows: int, threads: int = 1
) -> tuple[Array, Array]:
    """As `count_shared_bits`, for sorted sets that lie in values[starts[i]:starts[i + 1]].

    An inverted index makes the cost follow the shared values: unrelated pairs cost nothing.
    """
    sizes = np.diff(starts)
    if not len(values):
        return total_counts([empty_counts(len(sizes), rows)], sizes)
    low = int(values[starts[:-1][sizes > 0]].min())
    span = int(values[starts[1:][sizes > 0] - 1].max()) - low + 1
    windows = min(span, len(values) // max(_WINDOW_VALUES, 16 * len(sizes)) + 1)
    # Hashes are spread evenly, so windows of one width hold about as many values each.
    tops = np.array([low + span * (i + 1) // windows - 1 for i in range(windows)], values.dtype)

    def count(first: int, last: int) -> Array:
        cursors = starts[:-1].copy()
        if first:
            _advance(values, cursors, starts[1:], tops[first - 1])
        shared = empty_counts(len(sizes), rows)
        bits = np.zeros((len(sizes), BLOCK_WORDS), np.uint64)
        _count_windows(values, cursors, starts[1:], tops[first:last], bits, shared)
        return shared

    return total_counts(map_ranges(count, windows, threads), sizes)


@kernel
def _mix_all(kmers: Array) -> None:
    for i in range(len(kmers)):
        kmers[i] = mix(kmers[i])


@kernel
def _advance(values: Array, cursors: Array, ends: Array, top: int) -> int:
    """Move each set's cursor past `top`, and return the values passed."""
    passed = 0
    for owner in range(len(cursors)):
        cursor = cursors[owner]
        while cursor < ends[owner] and values[u64(cursor)] <= top:
            cursor += 1
        passed += cursor - cursors[owner]
        cursors[owner] = cursor
    return passed


@kernel
def _count_windows(
    values: Array, cursors: Array, ends: Array, tops: Array, bits: Array, shared: Array
) -> None:
    rows, columns = shared.shape
    base = len(cursors) - columns
    # A value that many sets share is cheaper as one bit in each than as a count for each pair.
    crowded = max(_BIT_COST * rows * (columns if base else columns / 2), 16.0)
    members = np.empty(len(cursors), np.int64)
    starts = np.empty(len(cursors), np.int64)
    used_bits = 0
    for top in tops:
        for owner in range(len(cursors)):
            starts[owner] = cursors[owner]
        total = _advance(values, cursors, ends, top)
        heads, owners, links, groups = _index_window(values, starts, cursors, total, rows)
        for slot in groups:
            size = in_columns = 0
            entry = heads[slot]
            while entry:  # from the last set to the first
                members[size] = owners[entry]
                in_columns += owners[entry] >= rows
                size += 1
                entry = links[entry]
            if (in_columns * (size - in_columns) if base else size * (size - 1) // 2) > crowded:
                for i in range(size):
                    bits[members[i], used_bits >> 6] |= u64(1) << u64(used_bits & 63)
                used_bits += 1
                if used_bits == 64 * BLOCK_WORDS:
                    add_shared_bits(bits, i64(BLOCK_WORDS), shared)
                    bits.fill(0)
                    used_bits = 0
                continue
            for i in range(in_columns, size):
                counters = shared[members[i]]
                for j in range(in_columns if base else i):
                    counters[u64(members[j] - base)] += 1
    if used_bits:
        add_shared_bits(bits, (used_bits + 63) >> 6, shared)


@kernel
def _index_window(
    values: Array, starts: Array, stops: Array, total: int, rows: int
) -> tuple[Array, Array, Array, Array]:
    """Chain the sets that hold each value. Entries count from 1, so that 0 ends a chain.

    Returns the chains' heads, each entry's set and link, and the slots of the longer chains.
    """
    bits = 4
    while 1 << bits < 4 * total:
        bits += 1
    heads = np.zeros(1 << bits, np.uint32)
    keys = np.empty(total + 1, values.dtype)
    owners, links = np.empty(total + 1, np.uint32), np.empty(total + 1, np.uint32)
    groups = np.empty(total + 1, np.uint32)
    entries = group_count = 0
    for owner in range(len(starts)):
        for place in range(starts[owner], stops[owner]):
            value = values[u64(place)]
            slot = (u64(value) * u64(0x9E3779B97F4A7C15)) >> u64(64 - bits)
            while heads[slot] and keys[heads[slot]] != value:
                slot = (slot + u64(1)) & u64(len(heads) - 1)
            head = heads[slot]
            if head or owner < rows:  # a column's value matters only if some row has it
                groups[group_count] = slot
                group_count += head != 0 and links[head] == 0
                entries += 1
                keys[entries], owners[entries], links[entries] = value, owner, head
                heads[slot] = entries
    return heads, owners, links, groups[:group_count]
