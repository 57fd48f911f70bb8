"""Open an input whatever its compression, which is told from its first bytes."""

import bz2
import lzma
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from io import BufferedIOBase, BufferedReader
from pathlib import Path
from typing import Any

from isal import igzip, isal_zlib

from genomill.errors import GenomillError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

COMPRESSION_SUFFIXES = (".gz", ".bgz", ".gzip", ".bz2", ".xz", ".zst", ".zstd")
GZIP_MAGIC = b"\x1f\x8b"
BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")


def _to_the_end(opener: Callable[[BufferedReader], Any], raw: BufferedReader) -> Any:
    """Open bzip2 or xz so that damage after the first stream is an error.

    Python's bz2 and lzma take it for trailing junk and stop silently, and have no public switch.
    """
    stream = opener(raw)
    stream._buffer.raw._trailing_error = ()
    return stream


def open_gzip(raw: Any) -> Any:
    """Read a file or a buffer by what igzip.open wraps. The wrapper copies text under the GIL."""
    return BufferedReader(isal_zlib._GzipReader(raw, igzip.READ_BUFFER_SIZE))


_OPENERS: dict[bytes, Callable[[BufferedReader], Any]] = {
    GZIP_MAGIC: open_gzip,
    b"BZh": partial(_to_the_end, bz2.open),
    b"\xfd7zXZ\x00": partial(_to_the_end, lzma.open),
    b"\x28\xb5\x2f\xfd": zstd.open,
    b"\x50\x2a\x4d\x18": zstd.open,  # pzstd begins with a skippable frame
}
_DAMAGE: tuple[Any, ...] = (OSError, isal_zlib.error, lzma.LZMAError, zstd.ZstdError)


class DamagedFileError(GenomillError):
    """An input that cannot be read to its end, or is not of its supposed format."""

    def __init__(self, path: str | Path, cause: str) -> None:
        super().__init__(path, cause)
        self.path = path
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


def is_bgzf(head: bytes) -> bool:
    """Whether a file that begins with these 16 or more bytes is blocked gzip."""
    return head[:4] == BGZF_END[:4] and head[10:16] == BGZF_END[10:16]


@contextmanager
def open_input(path: str | Path) -> Iterator[BufferedIOBase]:
    """A binary stream of the decompressed file. Failures inside the block name the file."""
    with _damage_named(path), open(path, "rb") as raw:
        head = raw.peek(16)
        # Every BGZF block is a whole gzip member, so a cut between two would go unnoticed.
        if is_bgzf(head) and not _ends_with(raw, BGZF_END):
            raise EOFError
        opener = next((_OPENERS[magic] for magic in _OPENERS if head.startswith(magic)), None)
        if opener is None:
            yield raw
        else:
            with opener(raw) as stream:
                yield stream


def _ends_with(file: BufferedReader, tail: bytes) -> bool:
    size = os.fstat(file.fileno()).st_size
    return os.pread(file.fileno(), len(tail), max(size - len(tail), 0)) == tail


@contextmanager
def _damage_named(path: str | Path) -> Iterator[None]:
    try:
        yield
    except EOFError:
        raise DamagedFileError(path, "the compressed file is cut short") from None
    except _DAMAGE as error:
        if not isinstance(error, OSError) or error.errno is None:
            raise DamagedFileError(path, f"the compressed data is damaged ({error})") from None
        if error.filename == os.fspath(path):
            raise DamagedFileError(path, f"cannot be read ({error.strerror})") from None
        raise  # about another file: a full disk, say
