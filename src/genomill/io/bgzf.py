"""Blocked gzip, the container of BAM, BCF and bgzipped VCF, which can be read from the middle.

Each block is a gzip member of at most 64 KiB that states its own length (SAM specification,
section 4.1). Offsets here count bytes of the compressed file.
"""

import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from isal import isal_zlib

from genomill.compute.threads import thread_map
from genomill.io.compressed import BGZF_END, DamagedFileError, is_bgzf, open_gzip

MAX_BLOCK = 1 << 16
RUN_BYTES = 1 << 22
_HEADER_BYTES = 18
_TEXT_PER_BLOCK = 0xFF00  # leaves room for data that does not shrink
_CUT_SHORT = "the compressed file is cut short"
_DAMAGE: tuple[Any, ...] = (OSError, EOFError, isal_zlib.error)


@dataclass(frozen=True)
class BlockRun:
    """Consecutive whole blocks, still compressed."""

    path: str | Path
    start: int
    data: memoryview
    size: int  # once inflated

    @property
    def stop(self) -> int:
        return self.start + len(self.data)

    def inflate(self) -> bytes:
        """Decompress the blocks, without holding the GIL, and check every CRC."""
        # igzip.decompress grows its result step by step, which takes a quarter longer.
        with suppress(*_DAMAGE), open_gzip(self.data) as stream:
            inflated: bytes = stream.read(self.size)
            if len(inflated) == self.size and not stream.read(1):
                return inflated
        raise _damaged(self.path, self.start)


def read_runs(
    path: str | Path, start: int = 0, stop: int | None = None, run_bytes: int = RUN_BYTES
) -> Iterator[BlockRun]:
    """The blocks from `start` to `stop` (or the end), in runs that inflate to about `run_bytes`.

    Both offsets are block boundaries. A file without the closing empty block counts as cut short.
    """
    with open(path, "rb", buffering=0) as file:
        size = os.fstat(file.fileno()).st_size
        if os.pread(file.fileno(), len(BGZF_END), max(size - len(BGZF_END), 0)) != BGZF_END:
            raise DamagedFileError(path, _CUT_SHORT)
        stop = size if stop is None else stop
        while start < stop:
            data = os.pread(file.fileno(), min(run_bytes // 2 + MAX_BLOCK, stop - start), start)
            used = inflated = 0
            while inflated < run_bytes and (end := _block_end(data, used)):
                inflated += min(int.from_bytes(data[end - 4 : end], "little"), MAX_BLOCK)
                used = end
            if not used:
                raise _damaged(path, start)
            yield BlockRun(path, start, memoryview(data)[:used], inflated)
            start += used


def inflate_range(
    path: str | Path,
    start: int = 0,
    stop: int | None = None,
    threads: int = 1,
    run_bytes: int = RUN_BYTES,
) -> Iterator[bytes]:
    """The content of the blocks from `start` to `stop`, in order. A piece may be empty."""
    return thread_map(BlockRun.inflate, read_runs(path, start, stop, run_bytes), threads)


def next_boundary(path: str | Path, offset: int) -> int:
    """Where the first block at or after `offset` begins, or the file's size if none does."""
    with open(path, "rb", buffering=0) as file:
        size = os.fstat(file.fileno()).st_size
        data = os.pread(file.fileno(), 3 * MAX_BLOCK, offset)
    place = data.find(BGZF_END[:4])
    while 0 <= place < MAX_BLOCK:
        # Compressed bytes can look like a header, but then no second one follows where they say.
        end = _block_end(data, place)
        if end and (offset + end == size or _block_end(data, end)):
            return offset + place
        place = data.find(BGZF_END[:4], place + 1)
    if size - offset >= MAX_BLOCK:
        raise _damaged(path, offset)
    return size


def block_ranges(path: str | Path, range_bytes: int) -> list[range]:
    """The whole file, cut at block boundaries into ranges of about `range_bytes`."""
    size = os.stat(path).st_size
    cuts = {next_boundary(path, offset) for offset in range(range_bytes, size, range_bytes)}
    return [range(start, stop) for start, stop in pairwise(sorted(cuts | {0, size}))]


def deflate_blocks(content: bytes | memoryview, block_bytes: int = _TEXT_PER_BLOCK) -> bytes:
    """`content` as blocks. A file is any number of these results, followed by BGZF_END."""
    parts = []
    view = memoryview(content)
    for start in range(0, len(view), block_bytes):
        piece = view[start : start + block_bytes]
        packed = isal_zlib.compress(piece, 2, -15)
        if len(packed) > len(piece):  # a stored block cannot outgrow the limit
            packed = struct.pack("<BHH", 1, len(piece), len(piece) ^ 0xFFFF) + piece
        length = struct.pack("<H", _HEADER_BYTES + len(packed) + 7)
        trailer = struct.pack("<II", isal_zlib.crc32(piece), len(piece))
        parts += [BGZF_END[:16], length, packed, trailer]
    return b"".join(parts)


def _block_end(data: bytes, place: int) -> int:
    """Where the block at `place` ends, or 0 if no whole block is there."""
    header = data[place : place + _HEADER_BYTES]
    end = place + int.from_bytes(header[16:], "little") + 1
    return end if is_bgzf(header) and place + len(BGZF_END) <= end <= len(data) else 0


def _damaged(path: str | Path, offset: int) -> DamagedFileError:
    return DamagedFileError(path, f"the compressed data is damaged at or after byte {offset:,}")
