"""Count canonical k-mers: hash them, scatter them into buckets, and sort each bucket in cache.

A k-mer's key is its 2-bit code times an odd number, modulo 4^k. That can be undone, and it spreads
k-mers evenly, so equal ranges of keys are equal shares of the work.
"""

from collections.abc import Iterator

import numpy as np

from genomill.compute.arrays import Array, i64, u8, u64
from genomill.compute.intrinsics import VECTOR_BYTES, equal_mask, greater_mask, popcount
from genomill.compute.jit import inline, kernel
from genomill.compute.memory import prefetch
from genomill.compute.threads import thread_map
from genomill.io.fasta import RECORD_END, base_code
from genomill.io.reads import ReadBlock
from genomill.kmers.extract import BLOCK, LANES, extract_kmers
from genomill.kmers.merging import Counts, merge_counts

_BUCKET_BITS = 10
_BUCKETS = 1 << _BUCKET_BITS
# Buckets take pages from one pool, so a k-mer that floods its bucket (poly-A) wastes no room.
_PAGE = 1 << 10
_AHEAD = 16  # values; the processor cannot foresee a thousand streams of writes by itself
_CODES_AT_A_TIME = 1 << 17
_GROUP_VALUES = 1 << 16  # small buckets are sorted in one call until they hold this many
_MOST_SORTED = 1 << 20  # a larger bucket is sorted in slices, which bounds the scratch memory
_DIGIT_BITS = 11


def key_multiplier(k: int) -> int:
    """The odd number nearest to 4^k over the golden ratio."""
    return 0x9E3779B97F4A7C15 >> (64 - 2 * k) | 1


def kmers_of(keys: Array, k: int) -> Array:
    """The k-mers with these keys: two bits a base (A, C, G, T), the first base highest."""
    return np.asarray(keys * u64(pow(key_multiplier(k), -1, 4**k)) & u64(4**k - 1))


def bytes_a_kmer(k: int) -> int:
    """What a k-mer takes in a counter: its key without the bits that name its bucket."""
    return 4 if 2 * k - _BUCKET_BITS <= 32 else 8


class BaseStream:
    """Turns reads into pieces of base codes that hold each k-mer once, and counts the bases."""

    def __init__(self, k: int) -> None:
        self._overlap = k - 1
        self._codes = np.full(_CODES_AT_A_TIME + 2 * VECTOR_BYTES, RECORD_END, np.uint8)
        self.totals = np.zeros(4, np.int64)  # reads, bases, those that are ACGT, and G or C

    def pieces(self, block: ReadBlock) -> Iterator[Array]:
        """Each piece is overwritten by the next."""
        self.totals[:2] += len(block), block.lengths.sum()
        row = done = 0
        while row < len(block):
            fields = block.text, block.starts, block.lengths
            row, done, size = _encode(*fields, row, done, self._codes, self._overlap, self.totals)
            yield self._codes[:size]
            self._codes[: self._overlap] = self._codes[size - self._overlap : size]


class KmerCounter:
    """Holds about `memory_bytes` of k-mers until they are drained."""

    def __init__(self, k: int, memory_bytes: int) -> None:
        # Once glibc has freed a block this large, it keeps smaller ones for reuse instead of
        # handing them back to the system. That spares a fifth of the time of sorting.
        np.empty(30 << 20, np.uint8)
        self._k = k
        self._capacity = max(memory_bytes // bytes_a_kmer(k), _CODES_AT_A_TIME + VECTOR_BYTES)
        pages = self._capacity // _PAGE + 2 * _BUCKETS + 2
        self._pool = np.empty(pages * _PAGE, f"u{bytes_a_kmer(k)}")
        self._next_pages = np.empty(pages, np.int64)
        # Buckets that all began at a page's start would compete for the same cache sets.
        self._firsts = np.arange(_BUCKETS) * _PAGE + np.arange(_BUCKETS) // 16 * 16 % _PAGE
        self.clear()

    def clear(self) -> None:
        self._cursors = self._firsts.copy()
        self._full_pages = np.zeros(_BUCKETS, np.int64)
        self._used_pages, self._held = _BUCKETS, 0

    def has_room(self, codes: Array) -> bool:
        return self._held + len(codes) <= self._capacity

    def add(self, codes: Array) -> None:
        """Take the k-mers of a piece from BaseStream, for which there must be room."""
        assert self.has_room(codes)
        multiplier = u64(key_multiplier(self._k) << (64 - 2 * self._k))
        pages = self._cursors, self._next_pages, self._full_pages, self._used_pages
        self._used_pages, added = _scatter(codes, self._k, multiplier, self._pool, *pages)
        self._held += added

    def drain(self, threads: int = 1) -> Iterator[Counts]:
        """The keys and their counts, in ascending chunks. The counter is empty afterwards."""
        sizes = self._full_pages * _PAGE + self._cursors % _PAGE - self._firsts % _PAGE
        places = self._firsts.copy()

        def count(first: int, some: Array) -> Counts:
            total = int(some.sum())
            scratch = np.empty((2, int(some.max())), self._pool.dtype)
            keys, counts = np.empty(total + 1, np.uint64), np.empty(total + 1, np.int64)
            source = self._pool, self._next_pages, places
            end = _count_buckets(*source, first, some, self._k, scratch, keys, counts)
            return keys[1:end], counts[1:end]

        def count_group(group: range) -> list[Counts]:
            some = sizes[group.start : group.stop]
            if some[0] <= _MOST_SORTED:
                return [count(group.start, some)]
            rests = range(some[0], 0, -_MOST_SORTED)
            slices = (count(group.start, np.array([min(rest, _MOST_SORTED)])) for rest in rests)
            return list(merge_counts([[(keys.copy(), counts.copy())] for keys, counts in slices]))

        for chunks in thread_map(count_group, _groups(sizes.tolist()), threads):
            yield from chunks
        self.clear()


def _groups(sizes: list[int]) -> Iterator[range]:
    first = total = 0
    for bucket, size in enumerate(sizes):
        if total + size > _GROUP_VALUES and bucket > first:
            yield range(first, bucket)
            first, total = bucket, 0
        total += size
    yield range(first, len(sizes))


@kernel
def _encode(
    text: Array,
    starts: Array,
    lengths: Array,
    row: int,
    done: int,
    codes: Array,
    size: int,
    totals: Array,
) -> tuple[int, int, int]:
    """Fill codes[size:], from `done` bases into record `row`. Returns those three as they end."""
    first = size
    while row < len(starts) and size < _CODES_AT_A_TIME:
        start, length = starts[row] + done, min(lengths[row] - done, _CODES_AT_A_TIME - size)
        for i in range((length + VECTOR_BYTES - 1) & -VECTOR_BYTES):  # whole vectors only
            letter = text[u64(start + i)]
            codes[u64(size + i)] = base_code(u8(letter - (u8(letter & 0xDF) == 85)))  # U is T
        size, done = size + length, done + length
        if done == lengths[row]:
            codes[size] = RECORD_END
            size, row, done = size + 1, row + 1, 0
    codes[size : size + VECTOR_BYTES] = RECORD_END
    for position in range(first, size, VECTOR_BYTES):
        totals[2] += popcount(~greater_mask(codes, position, 3))
        totals[3] += popcount(equal_mask(codes, position, 1) | equal_mask(codes, position, 2))
    return row, done, size


@kernel
def _scatter(
    codes: Array,
    k: int,
    multiplier: int,
    pool: Array,
    cursors: Array,
    next_pages: Array,
    full_pages: Array,
    used_pages: int,
) -> tuple[int, int]:
    """Append each k-mer's remainder to its bucket. Returns the pages used and the k-mers added."""
    kmers = np.empty(BLOCK + LANES, np.uint64)
    narrowing, added = u64(64 - 8 * pool.itemsize), 0
    for start in range(0, len(codes), BLOCK):
        count = extract_kmers(codes, start, min(start + BLOCK, len(codes)), k, True, kmers)
        added += count
        for i in range(count):
            key = kmers[i] * multiplier  # in the word's highest bits
            bucket = key >> u64(64 - _BUCKET_BITS)
            cursor = cursors[bucket]
            pool[u64(cursor)] = key << u64(_BUCKET_BITS) >> narrowing
            prefetch(pool, cursor + _AHEAD)
            cursor += 1
            if cursor & (_PAGE - 1) == 0:
                next_pages[cursor // _PAGE - 1] = used_pages
                full_pages[bucket] += 1
                cursor = used_pages * _PAGE
                used_pages += 1
            cursors[bucket] = cursor
    return used_pages, added


@inline
def _sort_roughly(
    pool: Array, next_pages: Array, place: int, size: int, scratch: Array, offsets: Array
) -> int:
    """Put `size` values from `place` on into scratch[0], in the order of their highest bits.

    Two radix passes leave about one hashed value in thirty out of place. Returns the next place.
    """
    bits = 1
    while bits < _DIGIT_BITS and 1 << 2 * bits < 32 * size:
        bits += 1
    high_shift, mask = u64(8 * pool.itemsize - bits), u64((1 << bits) - 1)
    low_shift = high_shift - u64(bits)
    values, spare, lows, highs = scratch[0], scratch[1], offsets[0], offsets[1]
    for digit in range(1 << bits):
        lows[digit] = highs[digit] = 0
    done = 0
    while done < size:
        page = place // _PAGE
        run = min(size - done, (page + 1) * _PAGE - place)
        following = next_pages[page] * _PAGE if (place + run) % _PAGE == 0 else place + run
        for i in range(0, run, _AHEAD):
            prefetch(pool, following + i)
        for i in range(run):
            value = values[u64(done + i)] = pool[u64(place + i)]
            lows[u64(value) >> low_shift & mask] += 1
            highs[u64(value) >> high_shift] += 1
        done, place = done + run, following
    low = high = 0
    for digit in range(1 << bits):
        lows[digit], low = low, low + lows[digit]
        highs[digit], high = high, high + highs[digit]
    _distribute(values, size, low_shift, mask, lows, spare)
    _distribute(spare, size, high_shift, mask, highs, values)
    return place


@inline
def _distribute(
    values: Array, size: int, shift: int, mask: int, offsets: Array, target: Array
) -> None:
    for i in range(size):
        value = values[i]
        digit = u64(value) >> shift & mask
        offset = offsets[digit]
        offsets[digit] = offset + 1
        target[offset] = value


@kernel
def _count_buckets(
    pool: Array,
    next_pages: Array,
    places: Array,
    first: int,
    sizes: Array,
    k: int,
    scratch: Array,
    keys: Array,
    counts: Array,
) -> int:
    """Count the next sizes[i] values of each bucket first + i into keys[1:] and counts[1:].

    Returns where these end.
    """
    offsets = np.empty((2, 1 << _DIGIT_BITS), np.uint32)
    widening, drop = u64(64 - 8 * pool.itemsize), u64(64 - 2 * k)
    values, last, one = scratch[0], u64(0), u64(1)
    for bucket in range(first, first + len(sizes)):
        size = sizes[bucket - first]
        if not size:
            continue
        places[bucket] = _sort_roughly(pool, next_pages, places[bucket], size, scratch, offsets)
        prefix = u64(bucket) << u64(64 - _BUCKET_BITS)
        top, run = -1, 0  # the greatest key so far and its count
        for i in range(size):
            key = i64((prefix | u64(values[i]) << widening >> u64(_BUCKET_BITS)) >> drop)
            if key >= top:
                new = i64(key != top)
                last += u64(new)
                top, run = key, (run & (new - 1)) + 1
                keys[last], counts[last] = key, run
                continue
            # Inserting among distinct keys stays quick however often two neighbours repeat.
            place = last
            while place > one and keys[place - one] >= u64(key):
                place -= one
            if keys[place] == u64(key):
                counts[place] += 1
                continue
            moved = last = last + one
            while moved > place:
                keys[moved], counts[moved] = keys[moved - one], counts[moved - one]
                moved -= one
            keys[place], counts[place] = key, 1
    return int(last + one)
