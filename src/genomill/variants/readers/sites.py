"""The first nine columns of VCF lines, split into one row for each alternate allele."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from genomill.compute.arrays import Array, u8, u64
from genomill.compute.borrowing import borrowed
from genomill.compute.intrinsics import equal_mask, load_word, popcount, trailing_zeros
from genomill.compute.jit import kernel
from genomill.compute.memory import store_word
from genomill.variants.readers.sections import PADDING, BadLineError
from genomill.variants.storage.header import COLUMNS
from genomill.variants.storage.site_table import ALLELE_TYPES, SCHEMA

MAX_ALLELES = 500
# In one piece of text. They keep a small file from filling the memory or taking for ever.
MAX_SPLIT_BYTES, MAX_EMPTY_LINES = 1 << 30, 1_000_000
_TRANSITION, _TRANSVERSION, _INSERTION, _DELETION, _MNP, _COMPLEX, _SYMBOLIC, _UNKNOWN = range(8)

# A line is its number, its count of columns, its end, and where its first ten columns begin.
_NUMBER, _WIDTH, STOP, _START = range(4)
_CONTIG, _POS, _ID, _REF, _ALT, _QUAL, _FILTER, _INFO, FORMAT, SAMPLES = range(_START, _START + 10)
# A row is one alternate allele of a line.
LINE, ALLELE, N_ALLELES, _POSITION, _TYPE, _REF_START, _REF_STOP, _ALT_START, _ALT_STOP = range(9)

_TAB, _NEWLINE, _RETURN, _STAR, _COMMA, _DOT, _ZERO, _LESS, _A = b"\t\n\r*,.0<A"
_IS_BASE = np.isin(np.arange(256), list(b"ACGTNM"))  # Hail's alphabet
# PLINK's files name alleles 1 and 2, or - for an absent base.
_IS_CODE = np.array([bytes([byte]).isalnum() or byte in b"-_+=" for byte in range(256)])
_UPPER = np.frombuffer(bytes(range(256)).upper(), np.uint8)
_IS_SYMBOL = np.isin(np.arange(256), list(b"<>[]."))
_PARTNER = np.zeros(256, np.uint8)  # in a transition
_PARTNER[list(b"AGCT")] = list(b"GATC")
_PROBLEMS = (
    "POS is not a whole number of at most 15 digits",
    "REF is not a sequence of bases",
    "ALT has an empty allele, or one that is neither bases nor symbolic",
    f"more than {MAX_ALLELES} alleles, the limit",
)
_BAD_POS, _BAD_REF, _BAD_ALT, _TOO_MANY_ALLELES = range(4)


@dataclass(frozen=True)
class Sites:
    lines: Array
    rows: Array
    table: pa.Table
    n_lines: int  # empty ones too
    spanning_alleles: int  # left out, as are
    lines_without_alt: int


def parse_sites(text: Array, n_samples: int) -> Sites:
    """`text` is whole lines and padding. Bases in it are put into upper case."""
    lines, n_lines, n_alts = _find_lines(text, len(text) - PADDING)
    if n_lines - len(lines) > MAX_EMPTY_LINES:
        raise BadLineError(0, f"more than {MAX_EMPTY_LINES:,} empty lines follow, the limit")
    _check_columns(text, lines, n_samples)
    rows = np.empty((min(n_alts, MAX_ALLELES * len(lines)), _ALT_STOP + 1), np.int64)
    n_rows, without_alt, line, problem = _split_alleles(text, lines, rows)
    if line >= 0:
        raise BadLineError(int(lines[line, _NUMBER]), _PROBLEMS[problem])
    rows = rows[:n_rows]
    table = _table(text, _lines_of(rows, lines), rows)
    return Sites(lines, rows, table, n_lines, n_alts - n_rows - without_alt, without_alt)


def line_number(sites: Sites, row: int) -> int:
    return int(sites.lines[sites.rows[row, LINE], _NUMBER])


def _check_columns(text: Array, lines: Array, n_samples: int) -> None:
    widths = lines[:, _WIDTH]
    is_header = text[lines[:, _CONTIG]] == ord("#")
    misfit = widths != 9 + n_samples if n_samples else (widths < 8) | (widths > 9)
    empty = np.diff(lines[:, _CONTIG : _INFO + 1]) == 1
    for line in np.flatnonzero(is_header | misfit | empty.any(axis=1))[:1]:
        if is_header[line]:
            cause = "a header line among the variants; give joined files one by one"
        elif misfit[line]:
            cause = (
                f"{widths[line]:,} columns where the header has {8 + bool(n_samples) + n_samples:,}"
            )
        else:
            cause = f"{COLUMNS[empty[line].argmax()].lstrip('#')} is empty"
        raise BadLineError(int(lines[line, _NUMBER]), cause)


def _lines_of(rows: Array, lines: Array) -> Array:
    sizes = lines[:, FORMAT] - lines[:, _CONTIG] - (lines[:, _QUAL] - lines[:, _ALT])
    for line in rows[np.cumsum(sizes[rows[:, LINE]]) > MAX_SPLIT_BYTES, LINE][:1]:
        cause = (
            f"REF and INFO, repeated for each allele, exceed {MAX_SPLIT_BYTES:,} bytes, the limit"
        )
        raise BadLineError(int(lines[line, _NUMBER]), cause)
    return lines.take(rows[:, LINE], axis=0)


def _table(text: Array, lines: Array, rows: Array) -> pa.Table:
    def converted(values: pa.Array, kind: pa.DataType, cause: str) -> pa.Array:
        try:
            return values.cast(kind)
        except pa.ArrowInvalid:
            if len(values) == 1:
                raise BadLineError(0, cause) from None
        for row in range(len(values)):
            try:
                converted(values[row : row + 1], kind, cause)
            except BadLineError:
                break
        raise BadLineError(int(lines[row, _NUMBER]), cause)

    def strings(spans: Array, place: int, gap: int, dot_is_missing: bool = False) -> pa.Array:
        present, offsets, data = _gather(text, spans, place, gap, dot_is_missing)
        buffers = map(pa.py_buffer, (np.packbits(present, bitorder="little"), offsets, data))
        raw = pa.Array.from_buffers(pa.large_binary(), len(spans), list(buffers))
        return converted(raw, pa.large_string(), "not UTF-8 text")

    def column(place: int) -> pa.Array:
        return strings(lines, place, 1, place != _CONTIG)

    quality = converted(column(_QUAL), pa.float64(), "QUAL is not a number")
    columns = [
        column(_CONTIG),
        rows[:, _POSITION],
        column(_ID),
        strings(rows, _REF_START, 0),
        strings(rows, _ALT_START, 0),
        pc.if_else(pc.is_nan(quality), None, quality),  # in SQL, NaN is above every number
        column(_FILTER),
        column(_INFO),
        pc.take(pa.array(ALLELE_TYPES), rows[:, _TYPE]),
        rows[:, ALLELE],
        rows[:, N_ALLELES] > 2,
    ]
    return pa.table(columns, names=SCHEMA.names).cast(SCHEMA)


@kernel
def _find_lines(text: Array, size: int) -> tuple[Array, int, int]:
    """The lines that are not empty, the count of all lines, and the count of ALT entries."""
    lines = np.empty((256, SAMPLES + 1), np.int64)
    found = number = n_alts = start = 0
    while start < size:
        if found == len(lines):
            lines = np.concatenate((lines, np.empty_like(lines)))
        width, at = 1, start
        ends = u64(0)
        while not ends:
            ends = equal_mask(text, at, u8(_NEWLINE))
            tabs = equal_mask(text, at, u8(_TAB)) & (ends ^ (ends - u64(1)))
            while tabs and width < 10:
                lines[found, _START + width] = at + trailing_zeros(tabs) + 1
                tabs &= tabs - u64(1)
                width += 1
            width += popcount(tabs)
            at += trailing_zeros(ends)
        stop = at
        if stop > start and text[stop - 1] == _RETURN:
            stop -= 1
            text[stop] = _NEWLINE
        if stop > start:
            lines[found, _NUMBER], lines[found, _WIDTH], lines[found, _START] = number, width, start
            lines[found, STOP] = stop
            for column in range(width, 10):
                lines[found, _START + column] = stop + 1
            n_alts += 1
            for place in range(lines[found, _ALT], lines[found, _QUAL]):
                n_alts += text[place] == _COMMA
            found += 1
        number += 1
        start = at + 1
    return lines[:found], number, n_alts


@kernel
def _split_alleles(text: Array, lines: Array, rows: Array) -> tuple[int, int, int, int]:
    """Fill `rows`. Gives their count, the lines without ALT, and any bad line and its problem."""
    text, rows, n_rows, without_alt = borrowed(text), borrowed(rows), 0, 0
    for line in range(len(lines)):
        position = 0
        for at in range(lines[line, _POS], lines[line, _ID] - 1):
            digit = text[at] - _ZERO
            if not 0 <= digit <= 9 or position >= 10**14:
                return 0, 0, line, _BAD_POS
            position = 10 * position + digit
        ref, ref_stop = lines[line, _REF], lines[line, _ALT] - 1
        # PLINK 1 puts the commoner allele there, whatever its kind.
        is_odd = text[ref] == _LESS or (ref_stop - ref == 1 and text[ref] in (_DOT, _STAR))
        if not is_odd and not _fold_bases(text, ref, ref_stop):
            return 0, 0, line, _BAD_REF
        alt, last = lines[line, _ALT], lines[line, _QUAL] - 1
        if last - alt == 1 and text[alt] == _DOT:
            without_alt += 1
            continue
        first_row, allele = n_rows, 1
        while alt <= last:
            stop, symbolic = alt, False
            while stop < last and text[stop] != _COMMA:
                symbolic |= _IS_SYMBOL[text[stop]]
                stop += 1
            if stop - alt != 1 or text[alt] != _STAR:
                if not symbolic and not _fold_bases(text, alt, stop):
                    return 0, 0, line, _BAD_ALT
                head = tail = 0
                spare = 0 if symbolic or text[ref] < _A else min(ref_stop - ref, stop - alt) - 1
                while tail < spare and text[ref_stop - tail - 1] == text[stop - tail - 1]:
                    tail += 1
                while head + tail < spare and text[ref + head] == text[alt + head]:
                    head += 1
                row = rows[n_rows]
                row[LINE], row[ALLELE], row[_POSITION] = line, allele, position + head
                row[_REF_START], row[_REF_STOP] = ref + head, ref_stop - tail
                row[_ALT_START], row[_ALT_STOP] = alt + head, stop - tail
                row[_TYPE] = _SYMBOLIC if symbolic else _allele_type(text, row)
                n_rows += 1
            alt, allele = stop + 1, allele + 1
            if allele > MAX_ALLELES:
                return 0, 0, line, _TOO_MANY_ALLELES
        for made in range(first_row, n_rows):
            rows[made, N_ALLELES] = allele
    return n_rows, without_alt, -1, 0


@kernel
def _fold_bases(text: Array, start: int, stop: int) -> bool:
    for at in range(start, stop):
        if not _IS_CODE[text[at]]:
            return False
        text[at] = _UPPER[text[at]]
    return stop > start


@kernel
def _allele_type(text: Array, row: Array) -> int:
    """Hail's types, for alleles in their minimal form."""
    ref, alt = text[row[_REF_START] : row[_REF_STOP]], text[row[_ALT_START] : row[_ALT_STOP]]
    for allele in (ref, alt):
        for base in allele:
            if not _IS_BASE[base]:
                return _UNKNOWN
    if len(ref) == len(alt) == 1:
        if ref[0] == alt[0]:
            return _UNKNOWN
        return _TRANSITION if _PARTNER[ref[0]] == alt[0] else _TRANSVERSION
    if len(ref) == len(alt):
        return _MNP
    if ref[0] != alt[0]:
        return _COMPLEX
    return _INSERTION if len(ref) == 1 else _DELETION


@kernel
def _gather(
    text: Array, spans: Array, place: int, gap: int, dot_is_missing: bool
) -> tuple[Array, Array, Array]:
    """The validity, offsets and data of an Arrow array of texts.

    Each begins at the `place` of a row of `spans`, and stops `gap` bytes before the row's next one.
    """
    present, offsets = np.empty(len(spans), np.bool_), np.zeros(len(spans) + 1, np.int64)
    for row in range(len(spans)):
        start, size = spans[row, place], spans[row, place + 1] - gap - spans[row, place]
        present[row] = not dot_is_missing or size != 1 or text[start] != _DOT
        offsets[row + 1] = offsets[row] + size
    data = np.empty(offsets[-1] + 8, np.uint8)
    for row in range(len(spans)):
        for done in range(0, offsets[row + 1] - offsets[row], 8):
            store_word(data, offsets[row] + done, load_word(text, spans[row, place] + done))
    return present, offsets, data[:-8]
