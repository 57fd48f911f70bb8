"""Sets of short k-mers as bitmaps of 4^k bits, and the sizes of their intersections."""

import numpy as np

from genomill.compute.arrays import Array, u64
from genomill.compute.intrinsics import popcount, trailing_zeros
from genomill.compute.jit import kernel
from genomill.compute.threads import map_ranges
from genomill.kmers.extract import BLOCK, LANES, extract_kmers

BLOCK_WORDS = 512  # 4 KiB of each of 200 bitmaps fit the second-level cache
_SKIP = 255  # in a list of gaps: go on by this much, and set no bit
_MOST_GAP_BYTES = 1 / 5  # of the bitmap's: a longer list saves little, and is slow to expand


def bitmap_words(k: int) -> int:
    return max(1 << 2 * k >> 6, 1)


def kmer_bitmap(codes: Array, k: int, canonical: bool) -> Array:
    """Bit x of these 64-bit words is set if the k-mer x occurs."""
    bitmap = np.zeros(bitmap_words(k), np.uint64)
    _set_bits(codes, k, canonical, bitmap, np.empty(BLOCK + LANES, np.uint64))
    return bitmap


def compacted(bitmap: Array) -> Array:
    """The bitmap itself or, if that is far smaller, the gaps between its bits in a byte each."""
    most = int(bitmap.nbytes * _MOST_GAP_BYTES)
    if np.bitwise_count(bitmap).sum() >= most:
        return bitmap
    gaps = np.empty(most + 64 * len(bitmap) // _SKIP, np.uint8)
    size = _list_gaps(bitmap, gaps)
    return gaps[:size] if size < most else bitmap


@kernel
def expand_gaps(gaps: Array, first_word: int, words: Array) -> None:
    """Fill `words` with the bitmap of these gaps, from `first_word` on."""
    words[:] = 0
    place = u64(0) - u64(64 * first_word)  # wraps round, so that one test covers both ends
    for gap in gaps:
        place += u64(gap)
        if place < u64(64 * len(words)):
            words[place >> u64(6)] |= u64(gap != _SKIP) << (place & u64(63))


def count_shared_bits(bitmaps: Array, rows: int, threads: int = 1) -> tuple[Array, Array]:
    """The bits shared by each of the first `rows` bitmaps with each of the rest, and their sizes.

    If there is no rest, the rows are compared with each other.
    """
    sets, words = bitmaps.shape

    def count(start: int, stop: int) -> tuple[Array, Array]:
        shared, sizes = empty_counts(sets, rows), np.zeros(sets, np.int64)
        block = np.empty((sets, BLOCK_WORDS), np.uint64)
        _count_blocks(bitmaps, start, stop, block, shared, sizes)
        return shared, sizes

    shared, sizes = zip(*map_ranges(count, words, threads), strict=True)
    return total_counts(shared, np.sum(sizes, axis=0))


def empty_counts(sets: int, rows: int) -> Array:
    return np.zeros((rows, sets - rows or rows), np.int32)


def total_counts(parts: tuple[Array, ...] | list[Array], sizes: Array) -> tuple[Array, Array]:
    """Add up the threads' counts. Sets compared with each other get a whole, symmetric matrix."""
    shared = parts[0]
    for part in parts[1:]:
        shared += part
    if len(shared) == len(sizes):
        shared += shared.T
        np.fill_diagonal(shared, sizes)
    return shared, sizes


@kernel
def _set_bits(codes: Array, k: int, canonical: bool, bitmap: Array, kmers: Array) -> None:
    for start in range(0, len(codes), BLOCK):
        for i in range(
            extract_kmers(codes, start, min(start + BLOCK, len(codes)), k, canonical, kmers)
        ):
            bitmap[kmers[i] >> u64(6)] |= u64(1) << (kmers[i] & u64(63))


@kernel
def _list_gaps(bitmap: Array, gaps: Array) -> int:
    size = place = 0
    for word in range(len(bitmap)):
        bits = bitmap[word]
        while bits:
            bit = 64 * word + trailing_zeros(bits)
            while bit - place >= _SKIP:
                gaps[u64(size)] = _SKIP
                size, place = size + 1, place + _SKIP
            gaps[u64(size)] = bit - place
            size, place = size + 1, bit
            bits &= bits - u64(1)
    return size


@kernel
def _count_blocks(
    bitmaps: Array, start: int, stop: int, block: Array, shared: Array, sizes: Array
) -> None:
    for first in range(start, stop, BLOCK_WORDS):
        words = min(BLOCK_WORDS, stop - first)
        # Rows a power of two apart would compete for the same cache sets, hence the copy.
        for row in range(len(bitmaps)):
            size = 0
            for word in range(words):
                bits = bitmaps[row, u64(first + word)]
                block[row, word] = bits
                size += popcount(bits)
            sizes[row] += size
        add_shared_bits(block, words, shared)


@kernel
def add_shared_bits(block: Array, words: int, shared: Array) -> None:
    """Add the bits shared within block[:, :words]. A square comparison fills above its diagonal.

    A tile of 4 x 2 sets loads 6 vectors for 8 intersections.
    """
    rows, columns = shared.shape
    base = len(block) - columns
    for row in range(0, rows, 4):
        a, b = block[row], block[min(row + 1, rows - 1)]
        c, d = block[min(row + 2, rows - 1)], block[min(row + 3, rows - 1)]
        for column in range(0 if base else row, columns, 2):
            x, y = block[base + column], block[base + min(column + 1, columns - 1)]
            ax = ay = bx = by = cx = cy = dx = dy = 0
            for word in range(words):
                ax += popcount(a[word] & x[word])
                ay += popcount(a[word] & y[word])
                bx += popcount(b[word] & x[word])
                by += popcount(b[word] & y[word])
                cx += popcount(c[word] & x[word])
                cy += popcount(c[word] & y[word])
                dx += popcount(d[word] & x[word])
                dy += popcount(d[word] & y[word])
            for place, count in enumerate((ax, ay, bx, by, cx, cy, dx, dy)):
                i, j = row + place // 2, column + place % 2
                if i < rows and j < columns and (base or i < j):
                    shared[i, j] += count
