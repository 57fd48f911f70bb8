"""The kernel that decodes BAM records (SAM specification, section 4.2) into FASTQ's fields."""

import numpy as np

from genomill.compute.arrays import Array, i64, u8, u64
from genomill.compute.borrowing import borrowed
from genomill.compute.intrinsics import VECTOR_BYTES, equal_mask, load_word, trailing_zeros
from genomill.compute.jit import inline, kernel
from genomill.nanopore.readers.bases import NO_QUALITIES, copy_bytes
from genomill.nanopore.rows import MAX_RECORD_BYTES

FIXED_BYTES = 36  # a record's size and its fields of fixed size
TEXT_A_BYTE = 4  # the most text that a byte of a record gives, as in ML's ",255"
UNMAPPED, SECONDARY, SUPPLEMENTARY = 0x4, 0x100, 0x800
# The rows of `places`. The first five are a ReadBlock's. The tags' span is in the undecoded data.
TAGS_START, TAGS_END, DURATION_BITS, FLAGS = range(5, 9)
REFERENCE, POSITION, CLIPPED, ALIGNED, COLUMNS, EDITS, CIGAR_START, CIGAR_END = range(9, 17)
PLACES = 17
LETTERS = np.frombuffer(b"NACMGRSVTWYHKDBN", np.uint8)
VALUE_BYTES = np.zeros(256, np.int64)  # of a tag's value, by its type
VALUE_BYTES[list(b"AcCsSiIf")] = 1, 1, 1, 2, 2, 4, 4, 4

_REVERSED = 0x10
_COMPLEMENTS = np.frombuffer(b"NTGKCYSBAWRDMHVN", np.uint8)
_PAIRS = (LETTERS[:, None] | LETTERS.astype("<u2") << 8).ravel()
_TAB, _COLON, _COMMA, _DASH, _ZERO, _A, _B, _C, _H, _Z, _F, _I = b"\t:,-0ABCHZfi"
_DU, _NM, _MD, _CG = np.frombuffer(b"duNMMDCG", "<u2").tolist()
_MATCHES, _CLIPS = 0b110000001, 0b110000  # as bits, CIGAR's M, = and X; and its S and H
_GAPS = 0b1100  # D and N
_INSERTION, _DELETION = 1, 2
_LONGEST_STEP = 0xFFFF


@inline
def _unsigned(data: Array, position: int, size: int) -> int:
    value: int = i64(load_word(data, position)) & ((1 << 8 * size) - 1)
    return value


@inline
def _put_integer(value: int, text: Array, position: int) -> int:
    if value < 0:
        text[position] = _DASH
        value, position = -value, position + 1
    digits, rest = 1, u64(value)
    while rest >= u64(10):
        digits, rest = digits + 1, rest // u64(10)
    rest = u64(value)
    for place in range(position + digits - 1, position - 1, -1):
        text[place], rest = u64(_ZERO) + rest % u64(10), rest // u64(10)
    return position + digits


@inline
def _put_printable(data: Array, start: int, end: int, text: Array, position: int) -> int:
    """A line break in a name would break the extracted file."""
    for offset in range(u64(end - start)):
        text[u64(position) + offset] = max(data[u64(start) + offset], u8(32))
    return position + end - start


@inline
def _tag_end(data: Array, at: int, end: int) -> int:
    """Where the tag that begins here ends, or -1 if it is malformed."""
    if at + 4 > end:
        return -1
    kind, value = data[at + 2], at + 3
    stop: int = value + VALUE_BYTES[kind]
    if kind in (_Z, _H):
        while stop < end and not equal_mask(data, stop, u8(0)):
            stop += VECTOR_BYTES
        stop += 1 + (int(trailing_zeros(equal_mask(data, stop, u8(0)))) if stop < end else 0)
    elif kind == _B and VALUE_BYTES[data[value]]:
        stop += 5 + VALUE_BYTES[data[value]] * _unsigned(data, value + 1, 4)
    return -1 if stop == value or stop > end else stop


@inline
def _is_integer(kind: int) -> bool:
    return bool(VALUE_BYTES[kind] and kind != _A and kind != _F)


@inline
def _put_tag(data: Array, at: int, stop: int, text: Array, position: int) -> int:
    """Append a tag as SAM text, if it holds text, an integer or an array of bytes."""
    kind, value = data[at + 2], at + 3
    if not (kind == _Z or _is_integer(kind) or (kind == _B and data[value] == _C)):
        return position
    text[position] = _TAB
    position = copy_bytes(data, at, 2, text, position + 1) + 3
    text[position - 3] = text[position - 1] = _COLON
    text[position - 2] = _I if _is_integer(kind) else kind
    if kind == _Z:
        return _put_printable(data, value, stop - 1, text, position)
    if kind == _B:
        text[position] = _C
        position += 1
        for place in range(value + 5, stop):
            text[position] = _COMMA
            position = _put_integer(i64(data[place]), text, position + 1)
        return position
    number, bits = _unsigned(data, value, stop - value), 8 * (stop - value)
    if kind > _Z and number >> (bits - 1):  # lower case is signed
        number -= 1 << bits
    return _put_integer(number, text, position)


@inline
def _put_bases(data: Array, start: int, length: int, turned: bool, out: Array) -> None:
    if turned:
        for base in range(length):
            code = data[start + base // 2] >> (0 if base % 2 else 4) & 15
            out[length - 1 - base] = _COMPLEMENTS[code]
    else:
        pairs = out[: (length + 1) // 2 * 2].view(np.uint16)
        for pair in range(u64(len(pairs))):
            pairs[pair] = _PAIRS[data[u64(start) + pair]]


@inline
def _measure_alignment(data: Array, cigar: int, cigar_end: int, found: Array) -> None:
    """The edits are NM, or else follow from MD; -1 without either."""
    at, stated, unlike = found[TAGS_START], -1, -1
    while at < found[TAGS_END]:
        name, kind, stop = _unsigned(data, at, 2), data[at + 2], _tag_end(data, at, found[TAGS_END])
        if name == _NM and _is_integer(kind):
            stated = _unsigned(data, at + 3, stop - at - 3)
        elif name == _MD and kind == _Z:
            unlike = 0
            for place in range(at + 3, stop):
                unlike += _A <= data[u64(place)] & 0xDF <= _Z
        elif name == _CG and kind == _B:  # a CIGAR of over 65,535 operations
            cigar, cigar_end = at + 8, stop
        at = stop
    clipped = aligned = inserted = deleted = 0
    for place in range(cigar, cigar_end - 3, 4):
        word = _unsigned(data, place, 4)
        size, operation = word >> 4, word & 15
        clipped += size * (_CLIPS >> operation & 1) * (aligned == 0)
        aligned += size * (_MATCHES >> operation & 1)
        inserted += size * (operation == _INSERTION)
        deleted += size * (operation == _DELETION)
    found[CLIPPED], found[ALIGNED], found[COLUMNS] = clipped, aligned, aligned + inserted + deleted
    found[CIGAR_START], found[CIGAR_END] = cigar, cigar_end
    found[EDITS] = stated if stated >= 0 or unlike < 0 else unlike + inserted


@kernel
def footprints(data: Array, cigars: Array, cigar_ends: Array, sizes: Array, steps: Array) -> int:
    """Write where alignments have bases as `steps`: positions passed over, and positions covered.

    `sizes` is given each alignment's number of steps. Returns their sum; if `steps` is shorter,
    only its rows are written.
    """
    count = 0
    for row in range(len(cigars)):
        passed, covered, before = 0, 0, count
        for place in range(cigars[row], cigar_ends[row] + 1, 4):
            is_past = place + 4 > cigar_ends[row]
            word = _DELETION if is_past else _unsigned(data, place, 4)
            size, operation = word >> 4, word & 15
            covered += size * (_MATCHES >> operation & 1)
            if _GAPS >> operation & 1:
                while covered:
                    gap = min(passed, _LONGEST_STEP)
                    run = min(covered, _LONGEST_STEP) * (gap == passed)
                    if count < len(steps):
                        steps[count, 0], steps[count, 1] = gap, run
                    passed, covered, count = passed - gap, covered - run, count + 1
                passed += size
        sizes[row] = count - before
    return count


@kernel
def decode(
    data: Array, size: int, skipped: int, as_text: Array, text: Array, places: Array
) -> tuple[int, int, bool]:
    """Decode the whole records of data[:size]. Returns their number, the bytes used, and success.

    Records with any of the flags `skipped` are left out, and a supplementary one has no bases.
    `as_text` is true for the tags that go into the header, by their two bytes.
    """
    data, text, places = borrowed(data), borrowed(text), borrowed(places)
    rows = at = position = 0
    while at + FIXED_BYTES <= size:
        end = at + 4 + _unsigned(data, at, 4)
        flags, length = _unsigned(data, at + 18, 2), _unsigned(data, at + 20, 4)
        name_end = at + FIXED_BYTES + i64(data[at + 12])
        bases = name_end + 4 * _unsigned(data, at + 16, 2)
        scores = bases + (length + 1) // 2
        if scores + length > end or end - at > MAX_RECORD_BYTES or not data[at + 12]:
            return rows, at, False
        if end > size:
            break
        if not flags & skipped:
            found, tag = places[:, rows], scores + length
            found[TAGS_START], found[TAGS_END], found[DURATION_BITS] = tag, end, 0
            header_end = _put_printable(data, at + FIXED_BYTES, name_end - 1, text, position)
            while tag < end:
                name, stop = _unsigned(data, tag, 2), _tag_end(data, tag, end)
                if stop < 0:
                    return rows, at, False
                if as_text[name]:
                    header_end = _put_tag(data, tag, stop, text, header_end)
                elif name == _DU and data[tag + 2] == _F:
                    found[DURATION_BITS] = _unsigned(data, tag + 3, 4)
                tag = stop
            found[FLAGS], found[REFERENCE] = flags, _unsigned(data, at + 4, 4)
            found[POSITION] = _unsigned(data, at + 8, 4)
            if not flags & UNMAPPED:
                _measure_alignment(data, name_end, bases, found)
            length *= not flags & SUPPLEMENTARY
            start, turned = header_end + header_end % 2, flags & _REVERSED != 0
            _put_bases(data, bases, length, turned, text[start:])
            qualities, given = text[start + length :][:length], data[scores:][:length]
            if turned:
                for base in range(length):
                    qualities[length - 1 - base] = min(given[base], u8(93)) + u8(33)
            else:
                for base in range(length):
                    qualities[base] = min(given[base], u8(93)) + u8(33)
            found[0], found[1], found[2], found[3] = position, header_end, start, length
            found[4] = NO_QUALITIES if length and given[0] == 0xFF else start + length
            rows, position = rows + 1, start + 2 * length
        at = end
    return rows, at, True
