"""Count canonical k-mers: hash them, scatter them into buckets, and sort each bucket.

A k-mer's key is its 2-bit code times an odd number, modulo 4^k. That can be undone, and it spreads
k-mers evenly, so equal ranges of keys are equal shares of the work.
"""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from genomill.compute.allocator import keep_freed_memory
from genomill.compute.arrays import Array, i64, u8, u64
from genomill.compute.intrinsics import (
    VECTOR_BYTES,
    equal_mask,
    greater_mask,
    popcount,
    trailing_zeros,
)
from genomill.compute.jit import kernel
from genomill.compute.memory import stream_vector
from genomill.compute.threads import check_interrupted, even_ranges, thread_map
from genomill.io.fasta import RECORD_END, base_code
from genomill.io.reads import ReadBlock
from genomill.kmers.extract import BLOCK, LANES, extract_kmers
from genomill.kmers.merging import Counts, merge_counts

_BUCKET_BITS = 10
_BUCKETS = 1 << _BUCKET_BITS
# Buckets take pages from one pool, so a k-mer that floods its bucket (poly-A) wastes no room.
_MOST_A_PAGE, _PAGES_A_BUCKET = 1 << 13, 32
_ROW = 64  # values wait in the cache until a bucket has this many, and then go to its page at once
_CODES_AT_A_TIME = 1 << 17
_GROUP_VALUES = 1 << 16  # small buckets are sorted in one call until they hold this many
_MOST_SORTED = 1 << 20  # a flooded bucket is sorted in slices, which bounds the scratch memory
_COUNTED_AT_A_TIME = 1 << 17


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
    """Holds about `memory_bytes` of k-mers, and more in `spill_path`, until they are drained."""

    def __init__(self, k: int, memory_bytes: int, spill_path: Path) -> None:
        keep_freed_memory()  # spares a fifth of the time of sorting
        self._k, self._spill_path = k, spill_path
        self._capacity = max(memory_bytes // bytes_a_kmer(k), _CODES_AT_A_TIME + VECTOR_BYTES)
        even_page = min(self._capacity // (_BUCKETS * _PAGES_A_BUCKET), _MOST_A_PAGE)
        self._page = 1 << max(even_page, _ROW).bit_length() - 1
        pages, dtype = self._capacity // self._page + _BUCKETS, f"u{bytes_a_kmer(k)}"
        room = np.empty(pages * self._page + VECTOR_BYTES, dtype)
        self._pool = room[-room.ctypes.data % VECTOR_BYTES // room.itemsize :][: pages * self._page]
        self._rows, self._next_pages = np.empty(_BUCKETS * _ROW, dtype), np.empty(pages, np.int64)
        self.clear()

    def clear(self) -> None:
        self.spills: list[Array] = []  # where in the file each one's buckets begin, and its end
        self._empty_pool()

    def _empty_pool(self) -> None:
        self._sizes = np.zeros(_BUCKETS, np.int64)  # without the values that wait in the rows
        self._fills = np.arange(_BUCKETS, dtype=np.uint32) * _ROW  # each row's first free place
        # Where in the pool each bucket's next row goes, and from where it is next read.
        self._ends, self._places = np.tile(np.arange(_BUCKETS) * self._page, (2, 1))
        self._used_pages, self._held = _BUCKETS, 0

    def _close_buckets(self) -> Array:
        """Move the unfinished rows into the pool too. Returns the buckets' sizes."""
        self._pool.reshape(-1, _ROW)[self._ends // _ROW] = self._rows.reshape(-1, _ROW)
        return self._sizes + self._fills % _ROW

    def has_room(self, codes: Array) -> bool:
        return self._held + len(codes) <= self._capacity

    def add(self, codes: Array) -> None:
        """Take the k-mers of a piece from BaseStream, for which there must be room."""
        assert self.has_room(codes)
        multiplier = u64(key_multiplier(self._k) << (64 - 2 * self._k))
        pages = self._ends, self._pool, self._page, self._next_pages, self._used_pages
        self._used_pages, added = _scatter(
            codes, self._k, multiplier, self._sizes, self._rows, self._fills, *pages
        )
        self._held += added

    def spill(self) -> None:
        """Make room by writing the buckets as they are. To sort them now means to merge later.

        One sample's spills are written over the last one's, which is quicker than a new file.
        """
        sizes, buffer = self._close_buckets(), np.empty(_COUNTED_AT_A_TIME, self._pool.dtype)
        start = self.spills[-1][-1] if self.spills else 0
        self._spill_path.touch()
        with _naming(self._spill_path), open(self._spill_path, "r+b") as file:
            file.seek(start * buffer.itemsize)
            for bucket, size in enumerate(sizes.tolist()):
                check_interrupted()
                for rest in range(size, 0, -len(buffer)):
                    self._take(bucket, np.array([min(rest, len(buffer))]), buffer)
                    file.write(buffer[:rest].data)
        self.spills.append(start + np.append(0, sizes.cumsum()))
        self._empty_pool()

    def drain(self, threads: int = 1) -> Iterator[Counts]:
        """The keys and their counts, in ascending chunks. The counter is empty afterwards."""
        held = self._close_buckets()
        sizes = held + sum(np.diff(starts) for starts in self.spills)
        most = max(_MOST_SORTED, 2 * int(sizes.mean()))

        def sort(group: range) -> Iterator[Counts]:
            bucket, size = group.start, int(sizes[group.start : group.stop].sum())
            if len(group) > 1:
                self._take(
                    bucket, held[group.start : group.stop], keys := np.empty(size, np.uint64)
                )
                keys.sort()
                return _counted(keys, 0)
            # Within one bucket, keys differ only in the bits that fit the pool's type.
            high_bits = bucket << 2 * self._k >> _BUCKET_BITS
            if size <= most:
                return _counted(self._sorted_slice(bucket, range(size)), high_bits)
            slices = (self._sorted_slice(bucket, s) for s in even_ranges(size, -(-size // most)))
            return merge_counts([list(_counted(values, high_bits)) for values in slices])

        groups = even_ranges(_BUCKETS, _BUCKETS) if self.spills else _groups(sizes.tolist())
        for chunks in thread_map(sort, groups, threads):
            yield from chunks
        self.clear()

    def _sorted_slice(self, bucket: int, span: range) -> Array:
        """Of a bucket's values, those in the spills come first. Slices must be taken in order."""
        values = np.empty(len(span), self._pool.dtype)
        rest, skip = values, span.start
        path = self._spill_path
        for starts in self.spills:
            size = int(starts[bucket + 1] - starts[bucket])
            piece = rest[: max(size - skip, 0)]
            with open(path, "rb") as file:
                file.seek((starts[bucket] + skip) * values.itemsize)
                if file.readinto(piece.data) < piece.nbytes:
                    raise OSError(errno.EIO, os.strerror(errno.EIO), str(path))
            rest, skip = rest[len(piece) :], max(skip - size, 0)
        self._take(bucket, np.array([len(rest)]), rest)
        values.sort()
        return values

    def _take(self, first: int, sizes: Array, keys: Array) -> None:
        _gather(self._pool, self._page, self._next_pages, self._places, first, sizes, self._k, keys)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """A failed write carries no file name."""
    try:
        yield
    except OSError as error:
        error.filename = str(path)
        raise


def _counted(values: Array, high_bits: int) -> Iterator[Counts]:
    """The distinct ones of sorted values, as keys, in chunks that stay in the cache."""
    start = 0
    for piece in even_ranges(len(values), -(-len(values) // _COUNTED_AT_A_TIME)):
        if start < piece.stop:
            keys, counts = np.empty(len(piece) + 1, np.uint64), np.empty(len(piece) + 1, np.int64)
            stop = int(values.searchsorted(values[piece.stop - 1], "right"))
            size = _count_runs(values[start:stop], u64(high_bits), keys, counts)
            yield keys[:size], counts[:size]
            start = stop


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
    sizes: Array,
    rows: Array,
    fills: Array,
    ends: Array,
    pool: Array,
    page: int,
    next_pages: Array,
    used_pages: int,
) -> tuple[int, int]:
    """Append each key's lowest bits to its bucket. Returns the pages used and the k-mers added."""
    kmers = np.empty(BLOCK + LANES, np.uint64)
    drop, added = u64(64 - 2 * k), 0
    for start in range(0, len(codes), BLOCK):
        count = extract_kmers(codes, start, min(start + BLOCK, len(codes)), k, True, kmers)
        added += count
        for i in range(count):
            key = kmers[i] * multiplier  # in the word's highest bits
            bucket = key >> u64(64 - _BUCKET_BITS)
            fill = u64(fills[bucket]) + u64(1)
            rows[fill - u64(1)], fills[bucket] = key >> drop, fill
            if fill % u64(_ROW) == 0:
                row, end = i64(fill) - _ROW, ends[bucket]
                fills[bucket], sizes[bucket] = row, sizes[bucket] + _ROW
                for part in range(0, _ROW, VECTOR_BYTES // pool.itemsize):
                    stream_vector(rows, row + part, pool, end + part)
                ends[bucket] = end + _ROW
                if (end + _ROW) & (page - 1) == 0:
                    next_pages[end // page], ends[bucket] = used_pages, used_pages * page
                    used_pages += 1
    return used_pages, added


@kernel
def _gather(
    pool: Array,
    page: int,
    next_pages: Array,
    places: Array,
    first: int,
    sizes: Array,
    k: int,
    keys: Array,
) -> None:
    """Put the next sizes[i] keys of each bucket first + i into `keys`, or their lowest bits."""
    done = 0
    for bucket in range(first, first + len(sizes)):
        high_bits = u64(bucket) << u64(64 - _BUCKET_BITS) >> u64(64 - 2 * k)
        place, end = places[bucket], done + sizes[bucket - first]
        while done < end:
            run = min(end - done, page - place % page)
            for i in range(run):
                keys[u64(done + i)] = high_bits | u64(pool[u64(place + i)])
            done, place = done + run, place + run
            if place % page == 0:
                place = next_pages[place // page - 1] * page
        places[bucket] = place


@kernel
def _count_runs(values: Array, high_bits: int, keys: Array, counts: Array) -> int:
    """Write each distinct one of sorted values and its count, and return their number."""
    is_last = np.empty(BLOCK + VECTOR_BYTES, np.uint8)
    size, before, last = u64(0), -1, len(values) - 1
    for start in range(0, last, BLOCK):
        length = min(BLOCK, last - start)
        for i in range(length):
            is_last[i] = values[u64(start + i)] != values[u64(start + i + 1)]
        for i in range(length, length + VECTOR_BYTES):
            is_last[i] = 0
        for first in range(0, length, VECTOR_BYTES):
            ends = greater_mask(is_last, first, 0)  # runs end at random, which no branch foresees
            while ends:
                end = start + first + i64(trailing_zeros(ends))
                keys[size], counts[size] = high_bits | u64(values[u64(end)]), end - before
                size, before, ends = size + u64(1), end, ends & (ends - u64(1))
    keys[size], counts[size] = high_bits | u64(values[last]), last - before
    return int(size + u64(1))
