"""Segments: runs of k-mer counts packed into about three bytes each.

A segment is four little-endian words (first key, entries, bytes an entry, bits a gap), the entries,
the counts that did not fit as words, and one word of padding. An entry has the gap from the key
before in its low bits and the count in the others, or 0 there if that did not fit.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from genomill.compute.arrays import Array, i64, u64
from genomill.compute.intrinsics import load_word
from genomill.compute.jit import inline, kernel
from genomill.compute.memory import prefetch, store_word
from genomill.compute.threads import even_ranges
from genomill.kmers.merging import Counts

MOST_ENTRIES = 1 << 17
# A cursor, for reading a segment bit by bit, is an int64 array with these fields.
CURSOR_FIELDS = 6
_KEY, _ENTRY, _END, _OVERFLOW, _WIDTH, _GAP_BITS = range(CURSOR_FIELDS)
_HEADER_BYTES = 32
_LEAST_ENTRIES = 1 << 15


def segment_sized(chunks: Iterable[Counts]) -> Iterator[Counts]:
    """The same stream with small chunks joined and large ones cut."""
    waiting: list[Counts] = []
    size = 0
    for chunk in chunks:
        waiting.append(chunk)
        size += len(chunk[0])
        if size >= _LEAST_ENTRIES:
            yield from _cut(waiting, size)
            waiting, size = [], 0
        else:  # a slice would keep its whole array in memory
            waiting[-1] = chunk[0].copy(), chunk[1].copy()
    if size:
        yield from _cut(waiting, size)


def _cut(chunks: list[Counts], size: int) -> Iterator[Counts]:
    keys, counts = chunks[0] if len(chunks) == 1 else map(np.concatenate, zip(*chunks, strict=True))
    for piece in even_ranges(size, -(-size // MOST_ENTRIES)):
        yield keys[piece.start : piece.stop], counts[piece.start : piece.stop]


def pack(keys: Array, counts: Array) -> Array:
    """One segment, as bytes. There must be at least one key."""
    width, gap_bits, overflows = _layout(keys, counts)
    segment = np.empty(_HEADER_BYTES + width * len(keys) + 8 * overflows + 8, np.uint8)
    _pack(keys, counts, width, gap_bits, segment)
    return segment


def unpack(segment: Array) -> Counts:
    size = int(segment[:_HEADER_BYTES].view("<u8")[1])
    keys, counts = np.empty(size, np.uint64), np.empty(size, np.int64)
    _unpack(segment, np.empty(CURSOR_FIELDS, np.int64), keys, counts)
    return keys, counts


@kernel
def open_cursor(data: Array, start: int, cursor: Array) -> None:
    """Point `cursor` at the first entry of the segment at data[start:]."""
    cursor[_KEY], cursor[_ENTRY] = load_word(data, start), start + _HEADER_BYTES
    cursor[_WIDTH], cursor[_GAP_BITS] = load_word(data, start + 16), load_word(data, start + 24)
    cursor[_END] = cursor[_ENTRY] + i64(load_word(data, start + 8)) * cursor[_WIDTH]
    cursor[_OVERFLOW] = cursor[_END]


@inline
def read_entries(
    data: Array, cursor: Array, stop_key: int, min_count: int, keys: Array, counts: Array, size: int
) -> int:
    """Append the entries below `stop_key` that reach `min_count` at keys[size] and counts[size].

    It stops early if these are full. Returns their new size.
    """
    key, entry, overflow = cursor[_KEY], cursor[_ENTRY], cursor[_OVERFLOW]
    end, width, gap_bits = cursor[_END], cursor[_WIDTH], u64(cursor[_GAP_BITS])
    entry_mask, gap_mask = ~u64(0) >> u64(64 - 8 * width), (u64(1) << gap_bits) - u64(1)
    while entry < end and size < len(keys):
        word = load_word(data, entry) & entry_mask
        following = key + i64(word & gap_mask)
        if following >= stop_key:
            break
        count = i64(word >> gap_bits)
        if not count:
            count = i64(load_word(data, overflow))
            overflow += 8
        keys[u64(size)], counts[u64(size)] = following, count
        key, entry, size = following, entry + width, size + (count >= min_count)
    cursor[_KEY], cursor[_ENTRY], cursor[_OVERFLOW] = key, entry, overflow
    return size


@inline
def prefetch_entries(data: Array, cursor: Array) -> None:
    """The processor cannot foresee hundreds of streams by itself."""
    for position in range(cursor[_ENTRY], min(cursor[_ENTRY] + 320, cursor[_END]), 64):
        prefetch(data, position)


@kernel
def _unpack(segment: Array, cursor: Array, keys: Array, counts: Array) -> None:
    open_cursor(segment, i64(0), cursor)
    read_entries(segment, cursor, 1 << 62, 1, keys, counts, 0)


@kernel
def _layout(keys: Array, counts: Array) -> tuple[int, int, int]:
    """The bytes an entry and bits a gap that make the segment smallest, and its overflows."""
    gaps = u64(0)
    for i in range(len(keys) - 1):
        gaps |= keys[i + 1] - keys[i]
    gap_bits = 1
    while gaps >> u64(gap_bits):
        gap_bits += 1
    width = gap_bits // 8 + 1
    while True:
        overflows = 0
        for i in range(len(counts)):
            overflows += counts[i] >> (8 * width - gap_bits) != 0
        if 8 * overflows <= len(keys) or width == 8:
            return width, gap_bits, overflows
        width += 1


@kernel
def _pack(keys: Array, counts: Array, width: int, gap_bits: int, segment: Array) -> None:
    for place, field in enumerate((keys[0], u64(len(keys)), u64(width), u64(gap_bits))):
        store_word(segment, 8 * place, field)
    count_bits, previous = 8 * width - gap_bits, keys[0]
    for i in range(len(keys)):
        count = 0 if counts[i] >> count_bits else counts[i]
        word = u64(count) << u64(gap_bits) | keys[i] - previous
        store_word(segment, _HEADER_BYTES + i * width, word)
        previous = keys[i]
    overflow, i = _HEADER_BYTES + len(keys) * width, 0
    while overflow < len(segment) - 8:
        store_word(segment, overflow, u64(counts[u64(i)]))
        overflow += 8 * (counts[u64(i)] >> count_bits != 0)
        i += 1
    store_word(segment, overflow, u64(0))
