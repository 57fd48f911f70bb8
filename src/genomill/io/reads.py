"""Stream FASTQ and FASTA files of any size as blocks of validated records."""

import codecs
import math
import os
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path

import numpy as np

from genomill.compute.arrays import Array, i64, u8, u64
from genomill.compute.intrinsics import VECTOR_BYTES, equal_mask, greater_mask, trailing_zeros
from genomill.compute.jit import inline, kernel
from genomill.compute.threads import check_interrupted
from genomill.io.compressed import DamagedFileError, open_input

BUFFER_BYTES = 1 << 19  # a block stays in the second-level cache
MAX_RECORD_BYTES = 1 << 30
MAX_EXPANSION = 5000  # of a compressed file, past its first 256 MiB; gzip cannot exceed 1,032

_PADDING = 2 * VECTOR_BYTES
_LF, _CR, _PLUS, _FASTA, _FASTQ = b"\n\r+>@"
_OTHER, _LETTER, _BLANK = range(3)
_CLASSES = np.full(256, _OTHER, np.uint8)
_CLASSES[list(b"ACGTUNRYSWKMBDHVXacgtunryswkmbdhvx.")] = _LETTER  # early Illumina wrote N as "."
_CLASSES[list(b" \t\r\n")] = _BLANK
_FULL, _INCOMPLETE, _NO_HEADER, _BAD_BASE, _BAD_QUALITY, _UNEQUAL = range(6)

Opener = Callable[[str | Path], AbstractContextManager[BufferedIOBase]]


@dataclass(frozen=True)
class ReadBlock:
    """Consecutive records, as places in `text`. The next block overwrites all these arrays.

    Headers lack their '@' or '>'. Wrapped lines are joined, so a record's bases are
    text[start : start + length]: IUPAC letters in either case, or '.'. Its qualities are as many
    bytes from 33 to 126. VECTOR_BYTES bytes can be read past the end of any field.
    """

    text: Array
    header_starts: Array
    header_ends: Array
    starts: Array
    lengths: Array
    quality_starts: Array | None  # None for FASTA
    records_before: int

    def __len__(self) -> int:
        return len(self.starts)

    def header(self, row: int) -> bytes:
        return self.text[self.header_starts[row] : self.header_ends[row]].tobytes()

    def sequence(self, row: int) -> bytes:
        return self.text[self.starts[row] :][: self.lengths[row]].tobytes()

    def quality(self, row: int) -> bytes | None:
        if self.quality_starts is None:
            return None
        return self.text[self.quality_starts[row] :][: self.lengths[row]].tobytes()


def read_blocks(
    path: str | Path,
    buffer_bytes: int = BUFFER_BYTES,
    max_record_bytes: int = MAX_RECORD_BYTES,
    opener: Opener = open_input,
) -> Generator[ReadBlock]:
    """Every record of a FASTQ or FASTA file, compressed or not. An empty file gives no block.

    The format is told from the content. The buffer grows to hold the longest record.
    """
    records = 0
    most_bytes = (
        256 * 2**20 + MAX_EXPANSION * os.path.getsize(path) if os.path.isfile(path) else math.inf
    )
    try:
        with opener(path) as stream:
            for block in _blocks(stream, buffer_bytes, max_record_bytes, most_bytes):
                records += len(block)
                yield block
    except _MalformedError as error:
        raise DamagedFileError(path, f"record {records + 1:,}: {error}") from None
    except DamagedFileError as error:
        place = f", after record {records:,}" if records else ", at or after record 1"
        raise DamagedFileError(path, error.cause + place) from None


class _MalformedError(Exception):
    """What is wrong with the record after the last one yielded."""


def _blocks(
    stream: BufferedIOBase, capacity: int, max_record_bytes: int, most_bytes: float
) -> Iterator[ReadBlock]:
    head = stream.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)
    capacity = max(min(capacity, max_record_bytes), len(head) + 1)
    text = np.empty(capacity + _PADDING, np.uint8)
    text[: len(head)] = list(head)
    places = np.empty((5, capacity // 32 + 1), np.int64)
    size, records, marker = len(head), 0, 0
    while True:
        check_interrupted()
        # Decompressors make a copy of what they are asked for, so a large buffer fills in steps.
        at_end = False
        while size < capacity and not at_end:
            added = stream.readinto(text[size : min(capacity, size + 8 * BUFFER_BYTES)].data)
            size, at_end = size + added, not added
            if (most_bytes := most_bytes - added) < 0:
                raise _MalformedError(
                    f"the file expands over {MAX_EXPANSION:,}-fold, as no reads do"
                )
        text[size : size + 2] = _LF, 0  # stops every scan
        position, status = 0, _FULL
        while status == _FULL:
            rows, position, status, fault, marker = _parse(
                text, position, size, at_end, marker, _CLASSES, places
            )
            if rows:
                header_starts, header_ends, starts, lengths, qualities = places[:, :rows]
                quality_starts = qualities if marker == _FASTQ else None
                yield ReadBlock(
                    text, header_starts, header_ends, starts, lengths, quality_starts, records
                )
                records += rows
        if status != _INCOMPLETE or (at_end and position < size):
            raise _MalformedError(_explain(status, chr(text[fault]), marker))
        if at_end:
            return
        rest, size = text[position:size], size - position
        if size >= max_record_bytes:
            raise _MalformedError(f"longer than the limit of {max_record_bytes:,} bytes")
        if 2 * size > capacity and capacity < max_record_bytes:
            capacity = min(2 * capacity, max_record_bytes)
            text = np.empty(capacity + _PADDING, np.uint8)
        text[:size] = rest
        del rest


def _explain(status: int, symbol: str, marker: int) -> str:
    if status == _INCOMPLETE:
        return "cut short by the end of the file"
    if status == _NO_HEADER and not marker:
        return f"not FASTQ or FASTA: it begins with {symbol!r}, not '@' or '>'"
    if status == _NO_HEADER:
        return f"begins with {symbol!r}, not '@'"
    if status == _BAD_QUALITY:
        return f"its qualities hold {symbol!r}, which is not a quality score"
    if status == _UNEQUAL:
        return "its sequence and its qualities differ in length"
    if symbol == "@" and marker == _FASTQ:
        return "it has no '+' line and no qualities"
    looks = "; it looks like protein" if marker == _FASTA and symbol.upper() in "EFILPQ*" else ""
    return f"its sequence holds {symbol!r}, which is not a nucleotide{looks}"


@inline
def _line_end(text: Array, position: int) -> int:
    while True:
        ends = equal_mask(text, position, u8(_LF)) | equal_mask(text, position, u8(_CR))
        if ends:
            return position + int(trailing_zeros(ends))
        position += VECTOR_BYTES  # a constant step lets the next load start early


@inline
def _letters_end(text: Array, position: int, classes: Array) -> int:
    while True:
        usual = u64(0)
        for letter in (65, 67, 71, 84, 78, 97, 99, 103, 116):  # ACGTNacgt
            usual |= equal_mask(text, position, u8(letter))
        if not ~usual:
            position += VECTOR_BYTES
            continue
        position += int(trailing_zeros(~usual))
        if classes[text[u64(position)]] != _LETTER:
            return position
        position += 1


@inline
def _printable_end(text: Array, position: int) -> int:
    while True:
        others = ~greater_mask(text, position, u8(32)) | greater_mask(text, position, u8(126))
        if others:
            return position + int(trailing_zeros(others))
        position += VECTOR_BYTES


@inline
def _blanks_end(text: Array, position: int, classes: Array) -> int:
    while classes[text[u64(position)]] == _BLANK:
        position += 1
    return position


@inline
def _join_lines(text: Array, start: int, length: int) -> None:
    read = written = start
    while written < start + length:
        byte = text[u64(read)]
        text[u64(written)] = byte
        written += byte > 32
        read += 1


@kernel
def _parse(
    text: Array, start: int, size: int, at_end: bool, marker: int, classes: Array, places: Array
) -> tuple[int, int, int, int, int]:
    """Fill the columns of `places` with the whole records of text[start:size].

    Returns their number, where the next one begins, why parsing stopped and at which byte, and the
    byte that begins this file's records. An incomplete record is left as it is.
    """
    for row in range(places.shape[1]):
        start = _blanks_end(text, start, classes)
        if start >= size:
            return row, size, _INCOMPLETE, size, marker
        if not marker and (text[start] == _FASTA or text[start] == _FASTQ):
            marker = i64(text[start])
        if not marker or text[start] != marker:
            return row, start, _NO_HEADER, start, marker
        header_end = _line_end(text, start)
        position = bases = _blanks_end(text, header_end, classes)
        length = lines = 0
        while classes[text[u64(position)]] == _LETTER:
            end = _letters_end(text, position, classes)
            length += end - position
            lines += 1
            position = _blanks_end(text, end, classes)
        if position >= size:
            if not at_end or marker == _FASTQ or header_end == size:
                return row, start, _INCOMPLETE, size, marker
        elif text[position] != (_PLUS if marker == _FASTQ else _FASTA):
            return row, start, _BAD_BASE, position, marker
        qualities = position
        if marker == _FASTQ:
            position = _line_end(text, position)
            if position >= size and not at_end:
                return row, start, _INCOMPLETE, size, marker
            qualities = _blanks_end(text, position, classes) if length else position
            scores = 0
            # Qualities may be wrapped only if the sequence is, lest a short line swallow a header.
            while scores < length and (lines > 1 or not scores):
                line = min(_blanks_end(text, position, classes), size)
                position = _printable_end(text, line)
                scores += position - line
                if position == size and (scores < length or not at_end):
                    return row, start, _INCOMPLETE, size, marker
                if classes[text[u64(position)]] != _BLANK:
                    return row, start, _BAD_QUALITY, position, marker
            if scores != length:
                return row, start, _UNEQUAL, position, marker
            if lines > 1:
                _join_lines(text, qualities, length)
        if lines > 1:
            _join_lines(text, bases, length)
        places[0, row], places[1, row] = start + 1, header_end
        places[2, row], places[3, row], places[4, row] = bases, length, qualities
        start = position
    return places.shape[1], start, _FULL, start, marker
