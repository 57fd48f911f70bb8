"""Kernels that pass over every base: counting, and writing records out."""

import numpy as np

from genomill.compute.arrays import Array, i64, u64
from genomill.compute.jit import inline, kernel
from genomill.io.reads import ReadBlock
from genomill.nanopore.rows import POSITION_EDGES, PROFILE_SHAPE, Rating, errors_at

NO_QUALITIES = -1  # as a read's quality start
_LANE = 0xFFFF  # one addition counts a base into its own 16 bits of a word
_LETTERS = np.zeros(256, np.uint64)
for _lane, _spellings in enumerate((b"Aa", b"Cc", b"Gg", b"TtUu")):
    _LETTERS[list(_spellings)] = 1 << (16 * _lane)
_ERRORS = errors_at(np.maximum(np.arange(256) - 33, 0))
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
    tables = POSITION_EDGES, _LETTERS, _ERRORS
    _count(block.text, block.starts, block.lengths, qualities, groups, *tables, profiles, sums)
    rows["acgt"], rows["errors"] = sums[:, :4], sums[:, 4]
    rows["rating"] = ((qualities != NO_QUALITIES) & (block.lengths > 0)) * Rating.RECOMPUTED
    return profiles


@kernel
def _count(
    text: Array,
    starts: Array,
    lengths: Array,
    qualities: Array,
    groups: Array,
    edges: Array,
    letters: Array,
    errors: Array,
    profiles: Array,
    sums: Array,
) -> None:
    for row in range(len(starts)):
        profile, length, rated = profiles[groups[row]], lengths[row], qualities[row] >= 0
        bases, scores = u64(starts[row]), u64(qualities[row] if rated else starts[row])
        position = place = 0
        while position < length:
            stop = min(edges[place + 1], length, position + _LANE)
            lanes, error = u64(0), 0
            for offset in range(u64(position), u64(stop)):
                lanes += letters[text[bases + offset]]
                error += errors[text[scores + offset]]
            for letter in range(4):
                count = i64(lanes >> u64(16 * letter)) & _LANE
                profile[place, letter] += count
                sums[row, letter] += count
            profile[place, 4] += stop - position
            if rated:
                profile[place, 5] += stop - position
                profile[place, 6] += error >> 32
                profile[place, 7] += error & 0xFFFFFFFF
                sums[row, 4] += error
            place += stop == edges[place + 1]
            position = stop


def format_records(block: ReadBlock, chosen: Array, with_qualities: bool) -> Array:
    """These rows as FASTQ or FASTA text, a line for each field."""
    places = block.header_starts, block.header_ends, block.starts, block.lengths
    header_starts, header_ends, starts, lengths = (column[chosen] for column in places)
    size = header_ends - header_starts + 3 + lengths + (lengths + 3) * with_qualities
    out = np.empty(size.sum(), np.uint8)
    qualities = quality_starts(block)[chosen] if with_qualities else starts[:0]
    _format(block.text, header_starts, header_ends, starts, lengths, qualities, out)
    return out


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
