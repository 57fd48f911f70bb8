"""Kernels that read ids, numbers and times out of FASTQ headers of either dialect.

MinKNOW and Guppy write `ch=5`; Dorado and later MinKNOW write SAM tags, `ch:i:5`. A span is a
start and an end in the text, which has VECTOR_BYTES bytes to spare.
"""

from enum import IntEnum

import numpy as np

from genomill.compute.arrays import Array, i64, u8, u64
from genomill.compute.borrowing import borrowed
from genomill.compute.intrinsics import equal_mask, load_word, trailing_zeros
from genomill.compute.jit import inline, kernel
from genomill.nanopore.rows import ReadKind


class HeaderField(IntEnum):
    NAME = 0
    ACCESSION = 1
    RUN = 2
    GROUP = 3
    CHANNEL = 4
    START = 5
    BARCODE = 6
    DUPLEX = 7
    PARENT = 8
    FLOW_CELL = 9
    SAMPLE = 10
    BARCODE_OR_SAMPLE = 11
    ALIAS = 12
    MODEL = 13
    END_REASON = 14
    DURATION = 15


_KEYS = {
    HeaderField.RUN: ("runid=", "run_id="),
    HeaderField.GROUP: ("RG:Z:",),
    HeaderField.CHANNEL: ("ch=", "ch:i:"),
    HeaderField.START: ("start_time=", "st:Z:"),
    HeaderField.BARCODE: ("barcode=", "BC:Z:"),
    HeaderField.DUPLEX: ("dx:i:",),
    HeaderField.PARENT: ("parent_read_id=", "pi:Z:"),
    HeaderField.FLOW_CELL: ("flow_cell_id=", "PU:Z:"),
    HeaderField.SAMPLE: ("sample_id=", "sampleid=", "LB:Z:"),
    HeaderField.BARCODE_OR_SAMPLE: ("SM:Z:",),
    HeaderField.ALIAS: ("barcode_alias=", "al:Z:"),
    HeaderField.MODEL: ("basecall_model_version_id=", "model_version_id="),
    HeaderField.END_REASON: ("er:Z:",),
    HeaderField.DURATION: ("du:f:",),
}
_KEY_ROWS = sorted((key.encode(), field) for field, keys in _KEYS.items() for key in keys)
_KEY_TABLE = np.array([(field, len(key), *key.ljust(30)) for key, field in _KEY_ROWS], np.uint8)
# The keys that begin with a byte are the rows from its entry to the next.
_FIRST_KEYS = _KEY_TABLE[:, 2].searchsorted(np.arange(257))
_FIELDS = len(HeaderField)
_UUID_LENGTH = 36
_SPACE, _TAB, _DASH, _PLUS, _DOT, _SEMICOLON, _UNDERSCORE, _ZERO, _R, _D = b" \t-+.;_0Rd"
_BASECALL = int.from_bytes(b"_Basecal", "little")
_COMPLEMENT = int.from_bytes(b"mplement", "little")
_HEX = np.full(256, 16, np.uint64)
_HEX[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]
_TEMPLATE_KIND, _COMPLEMENT_KIND = int(ReadKind.TEMPLATE), int(ReadKind.COMPLEMENT)
_DUPLEX_KIND, _TWO_D_KIND = int(ReadKind.DUPLEX), int(ReadKind.TWO_D)


def find_fields(text: Array, starts: Array, ends: Array) -> Array:
    """spans[field, 0 or 1, row] for these headers. A field that is absent has an empty span."""
    spans = np.zeros((_FIELDS, 2, len(starts)), np.int64)
    _find_fields(text, starts, ends, _KEY_TABLE, spans)
    return spans


@inline
def _word_end(text: Array, position: int, end: int) -> int:
    while position < end:
        blanks = equal_mask(text, position, u8(_SPACE)) | equal_mask(text, position, u8(_TAB))
        position += int(trailing_zeros(blanks))
        if blanks:
            break
    return min(position, end)


@inline
def _digits(text: Array, start: int, end: int) -> int:
    """The number that fills a span, or -1."""
    value = 0 if 0 < end - start < 10 else -1
    for position in range(start, end):
        digit = i64(text[position]) - _ZERO
        value = value * 10 + digit if value >= 0 and 0 <= digit <= 9 else -1
    return value


@kernel
def _find_fields(text: Array, starts: Array, ends: Array, keys: Array, spans: Array) -> None:
    text = borrowed(text)
    for row in range(len(starts)):
        start, end = starts[row], ends[row]
        stop = _word_end(text, start, end)
        spans[0, 0, row], spans[0, 1, row] = start, stop
        # The read archives name reads SRR123.1, ERR123.1 and DRR123.1.
        if stop - start > 5 and text[start + 1] == _R and text[start + 2] == _R:
            dot = start + 3
            while dot < stop and _digits(text, dot, dot + 1) >= 0:
                dot += 1
            if start + 3 < dot < stop and text[dot] == _DOT:
                spans[1, 0, row], spans[1, 1, row] = start, dot
        while stop < end:
            start = stop + 1
            stop = _word_end(text, start, end)
            for key in range(_FIRST_KEYS[text[start]], _FIRST_KEYS[text[start] + 1]):
                size, same = i64(keys[key, 1]), 0
                while same < min(size, stop - start) and text[start + same] == keys[key, 2 + same]:
                    same += 1
                if same == size:
                    spans[keys[key, 0], 0, row], spans[keys[key, 0], 1, row] = start + size, stop
                    break


@kernel
def integers(text: Array, spans: Array, values: Array) -> None:
    """Signed numbers of up to nine digits. Anything else leaves its value as it is."""
    for row in range(len(values)):
        start, end = spans[0, row], spans[1, row]
        negative = start < end and text[start] == _DASH
        value = _digits(text, start + negative, end)
        if value >= 0:
            values[row] = -value if negative else value


@kernel
def decimals(text: Array, spans: Array, values: Array) -> None:
    """Numbers such as 1.25, to six places. Anything else leaves its value as it is."""
    for row in range(len(values)):
        start, end = spans[0, row], spans[1, row]
        point = start
        while point < end and text[point] != _DOT:
            point += 1
        places = min(max(end - point - 1, 0), 6)
        whole = _digits(text, start, point)
        fraction = _digits(text, point + 1, point + 1 + places) if places else 0
        if whole >= 0 and fraction >= 0:
            values[row] = whole + fraction / 10.0**places


@kernel
def clocks(text: Array, spans: Array, values: Array) -> None:
    """RFC 3339 times as seconds since 1970. One without a zone is UTC."""
    text = borrowed(text)
    for row in range(len(values)):
        at, end = spans[0, row], spans[1, row]
        if end - at < 19:
            continue
        year, month = _digits(text, at, at + 4), _digits(text, at + 5, at + 7)
        day, hour = _digits(text, at + 8, at + 10), _digits(text, at + 11, at + 13)
        minute, second = _digits(text, at + 14, at + 16), _digits(text, at + 17, at + 19)
        zone, zone_hours, zone_minutes = at + 19, 0, 0
        while zone < end and text[zone] != _PLUS and text[zone] != _DASH:
            zone += 1
        if zone < end:
            zone_hours = _digits(text, zone + 1, min(zone + 3, end))
            zone_minutes = _digits(text, end - 2, end) if end - zone > 4 else 0
        # A year before 2000 is a clock that was never set.
        dated = 2000 <= year < 2100 and 1 <= month <= 12 and 1 <= day <= 31
        if not dated or min(hour, minute, second, zone_hours, zone_minutes) < 0:
            continue
        # Counted from March, a year has its leap day last.
        year, month = year - (month < 3), (month + 9) % 12
        days = 365 * year + year // 4 + (153 * month + 2) // 5 + day - 719_484
        offset = 60 * zone_hours + zone_minutes
        offset = -offset if zone < end and text[zone] == _DASH else offset
        values[row] = ((days * 24 + hour) * 60 + minute - offset) * 60 + second


@inline
def _mixed(word: int) -> int:
    """MurmurHash3's 64-bit finaliser."""
    word = (word ^ (word >> u64(33))) * u64(0xFF51AFD7ED558CCD)
    word = (word ^ (word >> u64(33))) * u64(0xC4CEB9FE1A85EC53)
    return word ^ (word >> u64(33))  # type: ignore[no-any-return]


@inline
def _hash(text: Array, start: int, end: int) -> int:
    value: int = u64(end - start)
    for position in range(start, end, 8):
        spare = u64(8 * max(position + 8 - end, 0))
        value = _mixed(value ^ (load_word(text, position) << spare))
    return value


@kernel
def hashes(text: Array, spans: Array, values: Array) -> None:
    """A hash of each span: 0 for an empty one."""
    for row in range(len(values)):
        values[row] = _hash(text, spans[0, row], spans[1, row])


@inline
def _uuid_hash(text: Array, start: int, end: int) -> int:
    """Of the UUID, in either letter case, that the span begins with; 0 if there is none."""
    high: int = u64(0)
    low: int = u64(0)
    valid = end - start >= _UUID_LENGTH
    for offset in range(_UUID_LENGTH if valid else 0):
        byte = text[start + offset]
        if offset == 8 or offset == 13 or offset == 18 or offset == 23:
            valid &= byte == _DASH
        else:
            valid &= _HEX[byte] < 16
            high, low = (high << u64(4)) | (low >> u64(60)), (low << u64(4)) | _HEX[byte]
    value: int = _mixed(_mixed(high + u64(1)) ^ low) if valid else u64(0)
    return value


@kernel
def identify(text: Array, spans: Array, found: Array) -> None:
    """Fill `found`: a hash, whether of a UUID, a ReadKind, two duplex parents, a split parent."""
    text = borrowed(text)
    for row in range(spans.shape[1]):
        start, end = spans[0, row], spans[1, row]
        identity, kind, rest = _uuid_hash(text, start, end), _TEMPLATE_KIND, start + _UUID_LENGTH
        if identity and rest < end:
            second = _uuid_hash(text, rest + 1, end)
            if second and text[rest] == _SEMICOLON and end == rest + 1 + _UUID_LENGTH:
                found[3, row], found[4, row] = identity, second
                identity, kind = _mixed(_mixed(identity) + second), _DUPLEX_KIND
            elif end - rest > 8 and load_word(text, rest) == u64(_BASECALL):
                # Metrichor's names: UUID_Basecall_2D_template, _complement and _2d.
                if load_word(text, end - 8) == u64(_COMPLEMENT):
                    kind = _COMPLEMENT_KIND
                elif text[end - 1] | 32 == _D:
                    kind = _TWO_D_KIND
            else:
                # Trimmers name the parts of a read UUID_1, UUID_2 and so on.
                if text[rest] == _UNDERSCORE and _digits(text, rest + 1, end) >= 0:
                    found[5, row] = identity
                identity = u64(0)
        found[0, row] = identity if identity else _hash(text, start, end)
        found[1, row], found[2, row] = identity != 0, kind
