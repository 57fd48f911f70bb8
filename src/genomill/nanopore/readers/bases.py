"""Kernels that pass over every base: counting, and writing records out."""

import numpy as np

from genomill.compute.arrays import Array, u8, u64
from genomill.compute.borrowing import borrowed
from genomill.compute.intrinsics import VECTOR_BYTES, equal_mask, load_word, popcount
from genomill.compute.jit import inline, kernel
from genomill.io.reads import ReadBlock
from genomill.nanopore.rows import POSITION_EDGES, PROFILE_SHAPE, QualityOrigin, errors_at

NO_QUALITIES = -1  # as a read's quality start
_A, _C, _G, _T, _U = b"ACGTU"
_PAIR = np.uint64(0xFFFF)
_ERRORS = errors_at(np.maximum(np.arange(256) - 33, 0))
# Pairs of scores halve the look-ups. Rows of 256 would compete for the same cache sets.
_PAIR_ROW, _EVEN_BYTES = np.uint64(136), np.uint64(0x007F007F007F007F)
_PAIR_ERRORS = (_ERRORS[:128, None] + _ERRORS[:_PAIR_ROW]).ravel()
_LF, _PLUS, _FASTA, _FASTQ = b"\n+>@"


def quality_starts(block: ReadBlock) -> Array:
    if block.quality_starts is None:
        return np.full(len(block), NO_QUALITIES)
    return block.quality_starts


def count_bases(block: ReadBlock, rows: Array, groups: Array, group_count: int) -> Array:
    """Fill in each row's composition and errors, and return a profile for each group of reads."""
    profiles = np.zeros((group_count, *PROFILE_SHAPE), np.int64)
    sums = np.zeros((len(block), 5), np.int64)
    qualities = quality_starts(block)
    tables = POSITION_EDGES, _ERRORS, _PAIR_ERRORS
    _count(block.text, block.starts, block.lengths, qualities, groups, *tables, profiles, sums)
    rows["acgt"], rows["errors"] = sums[:, :4], sums[:, 4]
    rows["rating"] = ((qualities != NO_QUALITIES) & (block.lengths > 0)) * QualityOrigin.RECOMPUTED
    return profiles


@kernel
def _count(
    text: Array,
    starts: Array,
    lengths: Array,
    qualities: Array,
    groups: Array,
    edges: Array,
    errors: Array,
    pair_errors: Array,
    profiles: Array,
    sums: Array,
) -> None:
    text, errors, pair_errors = borrowed(text), borrowed(errors), borrowed(pair_errors)
    for row in range(len(starts)):
        group, length, start = u64(groups[row]), lengths[row], starts[row]
        rated = qualities[row] != NO_QUALITIES
        all_a = all_c = all_g = all_t = all_errors = position = 0
        place = u64(0)
        while position < length:
            size = min(edges[place + u64(1)], length) - position
            a, c, g, t = _letters_in(text, start + position, size)
            all_a, all_c, all_g, all_t = all_a + a, all_c + c, all_g + g, all_t + t
            error = 0
            if rated:
                error = _errors_in(text, qualities[row] + position, size, errors, pair_errors)
            found = a, c, g, t, size, size * rated, error >> 32, error & 0xFFFFFFFF
            for column in range(8):
                profiles[group, place, column] += found[column]
            position, place, all_errors = position + size, place + u64(1), all_errors + error
        totals = all_a, all_c, all_g, all_t, all_errors
        for column in range(5):
            sums[row, column] = totals[column]


@inline
def _either_case(text: Array, at: int, letter: int) -> int:
    found: int = equal_mask(text, at, u8(letter)) | equal_mask(text, at, u8(letter + 32))
    return found


@inline
def _letters_in(text: Array, start: int, size: int) -> tuple[int, int, int, int]:
    a = c = g = t = 0
    for at in range(start, start + size, VECTOR_BYTES):
        inside = ~u64(0) >> u64(max(at + VECTOR_BYTES - start - size, 0))
        a += popcount(_either_case(text, at, _A) & inside)
        c += popcount(_either_case(text, at, _C) & inside)
        g += popcount(_either_case(text, at, _G) & inside)
        t += popcount((_either_case(text, at, _T) | _either_case(text, at, _U)) & inside)
    return a, c, g, t


@inline
def _errors_in(text: Array, start: int, size: int, errors: Array, pair_errors: Array) -> int:
    total, at = 0, start
    # The second test never fails. It keeps LLVM from gathering vectors, which is slower.
    while at + 8 <= start + size and total >= 0:
        word, at = load_word(text, at), at + 8
        word = (word & _EVEN_BYTES) + (word >> u64(8) & _EVEN_BYTES) * _PAIR_ROW
        low = pair_errors[word & _PAIR] + pair_errors[word >> u64(16) & _PAIR]
        total += low + pair_errors[word >> u64(32) & _PAIR] + pair_errors[word >> u64(48)]
    for place in range(at, start + size):
        total += errors[text[u64(place)]]
    return total


def format_records(block: ReadBlock, chosen: Array, with_qualities: bool) -> tuple[Array, Array]:
    """These rows as FASTQ or FASTA text, a line for each field; and the size of each record."""
    places = block.header_starts, block.header_ends, block.starts, block.lengths
    header_starts, header_ends, starts, lengths = (column[chosen] for column in places)
    size = header_ends - header_starts + 3 + lengths + (lengths + 3) * with_qualities
    out = np.empty(size.sum(), np.uint8)
    qualities = quality_starts(block)[chosen] if with_qualities else starts[:0]
    _format(block.text, header_starts, header_ends, starts, lengths, qualities, out)
    return out, size


@inline
def copy_bytes(source: Array, start: int, size: int, target: Array, position: int) -> int:
    """Returns the position after the copy."""
    for offset in range(u64(size)):
        target[u64(position) + offset] = source[u64(start) + offset]
    return position + size


@inline
def _put_line(text: Array, start: int, size: int, out: Array, position: int) -> int:
    position = copy_bytes(text, start, size, out, position)
    out[position] = _LF
    return position + 1


@kernel
def _format(
    text: Array,
    header_starts: Array,
    header_ends: Array,
    starts: Array,
    lengths: Array,
    qualities: Array,
    out: Array,
) -> None:
    position = 0
    for row in range(len(starts)):
        out[position] = _FASTQ if len(qualities) else _FASTA
        header = header_starts[row]
        position = _put_line(text, header, header_ends[row] - header, out, position + 1)
        position = _put_line(text, starts[row], lengths[row], out, position)
        if len(qualities):
            out[position], out[position + 1] = _PLUS, _LF
            position = _put_line(text, qualities[row], lengths[row], out, position + 2)
