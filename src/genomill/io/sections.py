"""Cut one gzip stream of long reads into sections that several cores can inflate at once.

Gzip writes repeats as references to the 32 KiB of text before them, which a reader that starts in
the middle lacks. We put NUL bytes in their place, so whatever is copied from there comes out as
NUL. With long reads these NULs die out: a line of qualities is so long that no base is copied
across it, and likewise no header across the bases. After 32 KiB without a NUL the text is exact,
which the file's own CRCs confirm at the end. Short reads copy from each other for ever, and get no
cuts.

The library rapidgzip cuts any stream, but makes a run slower, and often misses that a file is cut
short (22 of 40 random cuts in version 0.16).
"""

import os
import re
import struct
import zlib
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from io import BufferedIOBase
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from isal import igzip_lib, isal_zlib

from genomill.compute.threads import check_interrupted, thread_map
from genomill.io.ahead import Joined
from genomill.io.compressed import GZIP_MAGIC, DamagedFileError, is_bgzf

LEAST_BYTES = 32 << 20  # of a section, compressed
_SEARCHED_SHARE = 1 / 16  # how much of a section is searched for a cut before giving up
_UNKNOWN_WINDOW = bytes(1 << 15)
_INPUT_BYTES, _PIECE_BYTES, _TRIAL_BYTES = 1 << 17, 1 << 19, 1 << 14
_TRAILER = struct.Struct("<II")  # a member's CRC and size
_BEFORE_RECORD = re.compile(rb"\n(?=@[^\n]*\n[A-Za-z]+\r?\n\+)")
_DAMAGE: tuple[Any, ...] = (igzip_lib.IsalError, struct.error)
_TEXT = bytes([0, *b"\t\n\r", *range(32, 127)])


class GzipCut(NamedTuple):
    offset: int  # of a deflate block in the file
    lead: int  # bytes of text from there to the cut, where a record begins


@dataclass
class _Stretch:
    """What a section has read of one gzip member, with the member's trailer if it ends here."""

    crc: int = 0
    size: int = 0
    trailer: tuple[int, ...] | None = None


class GzipSection:
    """The records from one cut to the next, or to the file's end."""

    def __init__(self, path: str, start: GzipCut, stop: GzipCut | None) -> None:
        self.path, self._start, self._stop = path, start, stop
        self.stretches: list[_Stretch] = []

    @contextmanager
    def open(self, _path: str | Path) -> Iterator[BufferedIOBase]:
        """Stands in for `open_input`. If the cut was wrong, the text reads as damaged."""
        try:
            with open(self.path, "rb", buffering=0) as file:
                yield Joined(self._pieces(_Inflater(file.fileno(), self._start.offset)))
        except _DAMAGE as error:
            raise DamagedFileError(self.path, str(error)) from None

    def _pieces(self, inflater: "_Inflater") -> Generator[bytes]:
        for _ in inflater.take(self._start.lead):
            pass
        self.stretches = inflater.stretches = [_Stretch()]
        yield from inflater.up_to(self._stop.offset if self._stop else inflater.file_bytes)
        if self._stop:
            yield from inflater.take(self._stop.lead)


def cut_sections(path: str, most: int) -> list[GzipSection]:
    """Up to `most` sections of a gzipped FASTQ file, or none if it is small or has no cut.

    What is read from them counts only if none seems damaged and `are_whole` says so. If not, read
    the file in one go, which tells real damage from a wrong cut.
    """
    with suppress(OSError, zlib.error), open(path, "rb") as file:
        size, head = os.fstat(file.fileno()).st_size, file.read(_TRIAL_BYTES)
        count = min(most, size // LEAST_BYTES)
        if count < 2 or not head.startswith(GZIP_MAGIC) or is_bgzf(head):
            return []
        if zlib.decompressobj(16 + zlib.MAX_WBITS).decompress(head, 1) != b"@":
            return []
        search = partial(_cut_after, file.fileno(), int(size / count * _SEARCHED_SHARE))
        offsets = [size * number // count for number in range(1, count)]
        if cuts := [cut for cut in thread_map(search, offsets, count) if cut]:
            starts = [GzipCut(0, 0), *cuts]
            return [GzipSection(path, *ends) for ends in zip(starts, [*cuts, None], strict=True)]
    return []


def are_whole(sections: Sequence[GzipSection]) -> bool:
    """Whether the text read from the sections has the CRC and size that each member states."""
    crc = size = 0
    for stretch in (stretch for section in sections for stretch in section.stretches):
        crc, size = isal_zlib.crc32_combine(crc, stretch.crc, stretch.size), size + stretch.size
        if stretch.trailer:
            if stretch.trailer != (crc, size % (1 << 32)):
                return False
            crc = size = 0
    return sections[-1].stretches[-1].trailer is not None


class _Inflater:
    """Inflates from a block or the file's start, and on through further members."""

    def __init__(self, descriptor: int, offset: int) -> None:
        self._descriptor, self._offset = descriptor, offset
        self.file_bytes = os.fstat(descriptor).st_size
        self.stretches = [_Stretch()]
        self._is_bare = offset > 0  # raw deflate: no gzip header, and the trailer is unread
        self._state = (
            igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_DEFLATE, zdict=_UNKNOWN_WINDOW)
            if self._is_bare
            else igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP)
        )

    def up_to(self, offset: int) -> Iterator[bytes]:
        while text := self._read(_PIECE_BYTES, offset):
            yield text

    def take(self, size: int) -> Iterator[bytes]:
        while size and (text := self._read(min(size, _PIECE_BYTES), self.file_bytes)):
            size -= len(text)
            yield text

    def _read(self, most: int, stop: int) -> bytes:
        while not self._state.eof or self._next_member():
            check_interrupted()
            wanted = min(_INPUT_BYTES, stop - self._offset) if self._state.needs_input else 0
            data = os.pread(self._descriptor, max(wanted, 0), self._offset)
            self._offset += len(data)
            if text := self._state.decompress(data, most):
                stretch = self.stretches[-1]
                stretch.crc = isal_zlib.crc32(text, stretch.crc)
                stretch.size += len(text)
                return text
            if not data and self._state.needs_input and not self._state.eof:
                break
        return b""

    def _next_member(self) -> bool:
        end = self._offset - len(self._state.unused_data) + _TRAILER.size * self._is_bare
        trailer = os.pread(self._descriptor, _TRAILER.size, end - _TRAILER.size)
        self.stretches[-1].trailer = _TRAILER.unpack(trailer)
        if end >= self.file_bytes:
            return False
        self._offset, self._is_bare = end, False
        self._state = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP)
        # A member that was inflated from its header on has had its CRC checked, and is forgotten.
        self.stretches[1:] = [_Stretch()]
        return True


def _cut_after(descriptor: int, searched: int, offset: int) -> GzipCut | None:
    block = next(_blocks(descriptor, offset, offset + searched), None)
    if block is None:
        return None
    lead = 0
    with suppress(*_DAMAGE):
        for text in _Inflater(descriptor, block).up_to(block + searched):
            exact = text.rfind(0) + 1 + len(_UNKNOWN_WINDOW)
            if found := _BEFORE_RECORD.search(text, exact):
                return GzipCut(block, lead + found.end())
            lead += len(text)
    return None


def _blocks(descriptor: int, start: int, stop: int) -> Iterator[int]:
    """The offsets of deflate blocks of text that begin on a whole byte, as one in eight does."""
    for first, last in pairwise(range(start, stop + _INPUT_BYTES, _INPUT_BYTES)):
        check_interrupted()
        data = memoryview(os.pread(descriptor, last - first + _TRIAL_BYTES, first))
        for place in _headers(data[: last - first]):
            trial = zlib.decompressobj(-zlib.MAX_WBITS, _UNKNOWN_WINDOW)
            with suppress(zlib.error):
                text = trial.decompress(data[place : place + _TRIAL_BYTES], 8 * _TRIAL_BYTES)
                if len(text) >= _TRIAL_BYTES and not text.translate(None, _TEXT):
                    yield first + place


def _headers(data: memoryview) -> list[int]:
    """Where the bytes could begin a block with codes of its own (RFC 1951, section 3.2.7)."""
    values = np.frombuffer(data, np.uint8)
    places = np.flatnonzero(values[:-10] & 7 == 4)
    words = np.ndarray(max(len(values) - 7, 0), "<u8", data, strides=1)
    count, lengths = (words[places] >> 13 & 15) + 4, words[places + 2] >> 1
    lengths &= (1 << 3 * count) - 1
    # The lengths of its first code must leave no bit pattern unused.
    filled = sum(128 >> (lengths >> shift & 7) & 127 for shift in range(0, 57, 3))
    found: list[int] = places[filled == 128].tolist()
    return found
