"""BCF, as the text that the reader of VCF takes.

htslib needs ten times as long to write a sample's fields as we need to read them. So it only gets
the sites, and a kernel writes the fields that genomill reads (VCF specification, section 6).
"""

import os
import struct
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from genomill.compute.arrays import Array, i64, u8, u64
from genomill.compute.borrowing import borrowed
from genomill.compute.intrinsics import load_word
from genomill.compute.jit import inline, kernel
from genomill.compute.memory import store_word
from genomill.io import bgzf
from genomill.io.compressed import DamagedFileError, is_bgzf, open_input
from genomill.variants.readers.header import MAX_HEADER_BYTES
from genomill.variants.readers.other_fields import OTHER_KEYS
from genomill.variants.readers.sections import MAX_LINE_BYTES, PADDING, BadLineError
from genomill.variants.storage.calls import FORMAT_KEYS

_RUN_BYTES = 1 << 22
_MAGIC_BYTES = 5
_KEYS = tuple(dict.fromkeys([*FORMAT_KEYS, *OTHER_KEYS]))
_NAMES = np.array([int.from_bytes(key.encode(), "little") for key in _KEYS])
_GT = _KEYS.index("GT")
_LENGTHS_BYTES, _COUNTS_AT, _FIXED_BYTES = 8, 28, 32  # of a record
_FLOAT, _CHARACTER = 5, 7
_WIDTHS = np.array([0, 1, 2, 4, 0, 4, 0, 1])  # by the type's number
_FLOAT_END = 0x7F800002
_TEXT_PER_BYTE = 6  # at most
_TAB, _NEWLINE, _COMMA, _DOT, _SLASH, _ZERO, _COLON, _BAR = b"\t\n,./0:|"
_SMALL = 1000
# The text of a small value with the mark before it, as a word with its length in the top byte.
_FIRST_NUMBER, _NEXT_NUMBER, _FIRST_ALLELE, _NEXT_ALLELE = range(4)
_ALLELES = ["."] * 2 + [str(value // 2 - 1) for value in range(2, _SMALL)]
_TEXTS = np.array(
    [
        [int.from_bytes(text.encode(), "little") | len(text) << 56 for text in texts]
        for texts in (
            [f":{value}" for value in range(_SMALL)],
            [f",{value}" for value in range(_SMALL)],
            [f"\t{allele}" for allele in _ALLELES],
            ["/|"[value & 1] + allele for value, allele in enumerate(_ALLELES)],
        )
    ]
)
_MOST_SLOTS = 64


class BcfFile:
    def __init__(self, path: str) -> None:
        self._path = path
        with open_input(path) as stream:
            magic, size = stream.read(_MAGIC_BYTES), int.from_bytes(stream.read(4), "little")
            text = stream.read(min(size, MAX_HEADER_BYTES + 1))
        if len(text) < size:
            raise DamagedFileError(path, "the BCF header is damaged or cut short")
        self._body = _MAGIC_BYTES + 4 + size
        meta, mark, columns = text.rstrip(b"\n\0").partition(b"\n#CHROM")
        self._n_samples = max(columns.count(b"\t") - 8, 0)
        text = meta + mark + b"\t".join(columns.split(b"\t")[:8]) + b"\n\0"
        self._sites_header = magic + struct.pack("<I", len(text)) + text
        with self._opened(self._sites_header) as file:
            declared = file.header.formats
            self._ids = np.array([declared[key].id if key in declared else -1 for key in _KEYS])
            self.header_lines = str(file.header).encode().splitlines(keepends=True)
        self.header_lines[-1] = mark[1:] + columns + b"\n"

    def runs(self, threads: int) -> Iterator[tuple[Array, Array]]:
        """A few megabytes of records at a time, with where each begins and the last ends."""
        rest, skip = np.zeros(0, np.uint8), self._body
        for block in self._blocks(threads):
            parts: list[Any] = [rest, memoryview(block)[skip:], bytes(PADDING)]
            data = np.concatenate([np.frombuffer(part, np.uint8) for part in parts])
            starts, skip = _find_records(data, len(data) - PADDING), max(skip - len(block), 0)
            rest = data[starts[-1] : -PADDING]
            if len(starts) > 1:
                yield data, starts
            if len(rest) > MAX_LINE_BYTES:
                raise BadLineError(0, f"longer than {MAX_LINE_BYTES:,} bytes, the limit")
        if len(rest):
            raise DamagedFileError(self._path, "the BCF data is damaged or cut short")

    def text(self, run: tuple[Array, Array]) -> Array:
        """Whole lines, followed by PADDING bytes."""
        data, starts = run
        with self._opened(self._sites_header + _without_samples(data, starts).tobytes()) as file:
            sites = np.frombuffer("".join(map(str, file)).encode(errors="replace"), np.uint8)
        room = _TEXT_PER_BYTE * len(data) + len(starts) * (2 * self._n_samples + 100)
        text = np.empty(len(sites) + room + PADDING, np.uint8)
        size = _write_lines(data, starts, sites, self._ids, self._n_samples, text)
        if size < 0:
            raise BadLineError(-1 - size, "the record is damaged")
        text[size : size + PADDING] = 0
        return text[: size + PADDING]

    def _blocks(self, threads: int) -> Iterator[bytes]:
        with open(self._path, "rb") as file:
            is_blocked = is_bgzf(file.read(18))
        if is_blocked:
            yield from bgzf.inflate_range(self._path, threads=threads, run_bytes=_RUN_BYTES)
        else:
            with open_input(self._path) as stream:
                yield from iter(partial(stream.read, _RUN_BYTES), b"")

    @contextmanager
    def _opened(self, content: bytes) -> Iterator[Any]:
        import pysam

        pysam.set_verbosity(0)  # for good, since other threads may be reading too
        with tempfile.NamedTemporaryFile(suffix=".bcf", buffering=0) as file:
            file.write(content)
            try:
                with pysam.VariantFile(os.path.abspath(file.name)) as bcf:
                    yield bcf
            except (OSError, ValueError, NotImplementedError) as error:
                cause = f"the BCF data is damaged or cut short ({error})"
                raise DamagedFileError(self._path, cause.replace(file.name, self._path)) from None


@kernel
def _find_records(data: Array, size: int) -> Array:
    starts, count, at = np.zeros(size // _LENGTHS_BYTES + 1, np.int64), 1, 0
    while at + _LENGTHS_BYTES <= size:
        word = load_word(data, at)
        at += _LENGTHS_BYTES + i64(word & u64(0xFFFFFFFF)) + i64(word >> u64(32))
        if at > size:
            break
        starts[count], count = at, count + 1
    return starts[:count].copy()


@inline
def _site_bytes(data: Array, start: int) -> int:
    """Of a record, up to its samples' fields."""
    return int(_LENGTHS_BYTES + (i64(load_word(data, start)) & 0xFFFFFFFF))


@kernel
def _without_samples(data: Array, starts: Array) -> Array:
    sites, at = np.empty(starts[-1], np.uint8), 0
    for start in starts[:-1]:
        size = _site_bytes(data, start)
        for place in range(size):
            is_count = 4 <= place < _LENGTHS_BYTES or _COUNTS_AT <= place < _FIXED_BYTES
            sites[at + place] = 0 if is_count else data[start + place]
        at += size
    return sites[:at]


@inline
def _integer(data: Array, at: int, width: int) -> int:
    shift = 64 - 8 * width
    return int(i64(load_word(data, at)) << shift >> shift)


@kernel
def _find_fields(data: Array, start: int, stop: int, ids: Array, n: int, fields: Array) -> int:
    """Give each of _KEYS its start, type and count of values. Gives 0 if the record is damaged."""
    fields[:], at = 0, start + _site_bytes(data, start)
    if at < start + _FIXED_BYTES:
        return 0
    counts = i64(load_word(data, start + _COUNTS_AT)) & 0xFFFFFFFF
    for _ in range(counts >> 24):
        if at >= stop or not 0x11 <= data[at] <= 0x13 or counts & 0xFFFFFF != n:
            return 0
        key = _integer(data, at + 1, _WIDTHS[data[at] & 7])
        at += 1 + _WIDTHS[data[at] & 7]
        kind, count, at = data[at] & 15, i64(data[at] >> 4), at + 1
        if count == 15:
            if not 0x11 <= data[at] <= 0x13:
                return 0
            count = _integer(data, at + 1, _WIDTHS[data[at] & 7])
            at += 1 + _WIDTHS[data[at] & 7]
        if kind >= len(_WIDTHS) or count < 0 or at + n * count * _WIDTHS[kind] > stop:
            return 0
        for own in range(len(ids)):
            if ids[own] == key and _WIDTHS[kind]:
                fields[own, 0], fields[own, 1], fields[own, 2] = at, kind, count
        at += n * count * _WIDTHS[kind]
    return 1


@kernel
def _list_slots(fields: Array, used: Array, slots: Array) -> int:
    """For each value of a cell: where the first sample's is, the step to the next one's, its width
    and its row of _TEXTS. Gives their count, or 0 unless the cell is GT and a few whole numbers."""
    n_slots = 0
    for key in used:
        start, kind, count = fields[key]
        if kind >= _FLOAT or not 0 < count <= len(slots) - n_slots or used[0] != _GT:
            return 0
        width, row = _WIDTHS[kind], _FIRST_ALLELE if key == _GT else _FIRST_NUMBER
        for place in range(count):
            slots[n_slots] = start + place * width, count * width, width, row + (place > 0)
            n_slots += 1
    return n_slots


@kernel
def _write_usual_cells(
    data: Array, slots: Array, first: int, n: int, text: Array, at: int
) -> tuple[int, int]:
    """The cells from `first` on whose values are all small. Gives the sample and place after."""
    data, text = borrowed(data), borrowed(text)
    for sample in range(first, n):
        end = at
        for slot in range(len(slots)):
            value = u64(_integer(data, slots[slot, 0] + sample * slots[slot, 1], slots[slot, 2]))
            if value >= u64(_SMALL):
                return sample, at
            word = _TEXTS[u64(slots[slot, 3]), value]
            store_word(text, end, u64(word))
            end += word >> 56
        at = end
    return n, at


@kernel
def _write_lines(data: Array, starts: Array, sites: Array, ids: Array, n: int, text: Array) -> int:
    """Gives the size of the text, or -1 - the number of a damaged record."""
    data, text = borrowed(data), borrowed(text)

    def whole(at: int, value: int) -> int:
        if value < _SMALL:
            word = _TEXTS[_FIRST_NUMBER, u64(value)]
            store_word(text, at, u64(word >> 8))
            return int(at + (word >> 56) - 1)
        end, rest = at, value
        while rest:
            end, rest = end + 1, rest // 10
        for place in range(end - 1, at - 1, -1):
            text[place], value = _ZERO + value % 10, value // 10
        return end

    fields, used = np.empty((len(ids), 3), np.int64), np.empty(len(ids), np.int64)
    bits, slots = np.empty(1, np.uint32), np.empty((_MOST_SLOTS, 4), np.int64)
    as_float, at, site = bits.view(np.float32), 0, 0
    for record in range(len(starts) - 1):
        if site >= len(sites) or not _find_fields(
            data, starts[record], starts[record + 1], ids, n, fields
        ):
            return -1 - record
        while sites[site] != _NEWLINE:
            text[at], at, site = sites[site], at + 1, site + 1
        site, n_used = site + 1, 0
        for key in range(len(ids) if n else 0):
            if fields[key, 2] or (key == len(ids) - 1 and not n_used):
                text[at], at, name = _COLON if n_used else _TAB, at + 1, _NAMES[key]
                used[n_used], n_used = key, n_used + 1
                while name:
                    text[at], at, name = name & 0xFF, at + 1, name >> 8
        usual, sample = slots[: _list_slots(fields, used[:n_used], slots)], -1
        while (sample := sample + 1) < n:
            if len(usual):
                sample, at = _write_usual_cells(data, usual, sample, n, text, at)
            for field in range(n_used if sample < n else 0):
                key = used[u64(field)]
                kind, count = fields[u64(key), 1], fields[u64(key), 2]
                width = _WIDTHS[u64(kind)]
                source, end = (
                    fields[u64(key), 0] + sample * count * width,
                    1 - (1 << 8 * width >> 1),
                )
                text[u64(at)], at = _COLON if field else _TAB, at + 1
                first = at
                for place in range(count):
                    value = _integer(data, source + place * width, width)
                    if kind == _CHARACTER:
                        if value <= _NEWLINE:
                            break
                        text[at], at = u8(value), at + 1
                        continue
                    if value == (_FLOAT_END if kind == _FLOAT else end):
                        break
                    text[u64(at)] = _COMMA if key != _GT else _BAR if value & 1 else _SLASH
                    at, millionths = at + (place > 0), 0
                    if kind == _FLOAT:
                        bits[0] = value
                        value = -1
                        if 0 <= as_float[0] < 2**31:
                            value, millionths = divmod(i64(as_float[0] * 1e6 + 0.5), 10**6)
                    elif key == _GT:
                        value = (value >> 1) - 1
                    if value < 0:  # a negative number counts as missing in VCF too
                        text[u64(at)], at = _DOT, at + 1
                    else:
                        at = whole(at, value)
                    if millionths:
                        at = whole(at, 10**6 + millionths)
                        text[at - 7] = _DOT
                if at == first:
                    text[at], at = _DOT, at + 1
        text[at], at = _NEWLINE, at + 1
    return at
