"""Shards: one HDF5 file a batch, holding one array for each input's checksum."""

import os
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
import xxhash
from numpy.typing import DTypeLike

from genomill.compute.arrays import Array
from genomill.compute.threads import map_ranges
from genomill.store.files import DamagedStoreError, create_hdf5, open_stored, read_hdf5, set_aside

_INDEX = np.dtype([("checksum", "S32"), ("offset", "<u8"), ("size", "<u8"), ("check", "<u8")])
_BLOCK_BYTES = 1 << 20
_MOST_WRITES = 16  # for one block; more arrays than this are joined first


class Blob(NamedTuple):
    """Where one array lies. Jobs read it with a plain pread, which holds no lock."""

    shard: str
    offset: int
    size: int
    check: int

    def read(self, dtype: DTypeLike) -> Array:
        array = np.empty(self.size // np.dtype(dtype).itemsize, dtype)
        self.read_into(array)
        return array

    def read_into(self, array: Array, skip: int = 0) -> None:
        """Fill `array` from `skip` bytes in. A whole blob is verified; a part cannot be."""
        content = np.frombuffer(array.data, np.uint8).data
        # Twice, since one bad transfer does not make a bad file.
        if not (self._fill(content, skip) or self._fill(content, skip)):
            raise set_aside(Path(self.shard))

    def _fill(self, content: memoryview, skip: int) -> bool:
        descriptor, done = open_stored(self.shard), 0
        try:
            while done < len(content):  # one call gives at most 2 GiB
                if not (size := os.preadv(descriptor, [content[done:]], self.offset + skip + done)):
                    return False
                done += size
        except OSError as error:
            error.filename = self.shard
            raise
        finally:
            os.close(descriptor)
        return done < self.size or xxhash.xxh3_64_intdigest(content) == self.check


def read_arrays(
    blobs: Sequence[Blob],
    dtype: np.dtype[Any],
    threads: int,
    firsts: Array | None = None,
    lasts: Array | None = None,
) -> tuple[Array, Array]:
    """The arrays end to end, and where each starts. Optionally only [first:last] of each."""
    if firsts is None or lasts is None:
        lasts = np.array([blob.size // dtype.itemsize for blob in blobs])
        firsts = np.zeros_like(lasts)
    starts = np.append(0, np.cumsum(lasts - firsts))
    values = np.empty(starts[-1], dtype)
    on_disk = sorted(range(len(blobs)), key=blobs.__getitem__)

    def read(start: int, stop: int) -> None:
        for row in on_disk[start:stop]:
            skip = int(firsts[row]) * dtype.itemsize
            blobs[row].read_into(values[starts[row] : starts[row + 1]], skip)

    map_ranges(read, len(blobs), threads if values.nbytes > _BLOCK_BYTES else 1)
    return values, starts


def list_blobs(folder: Path) -> dict[str, Blob]:
    """Every array in a folder of shards, by checksum. Damaged shards are set aside."""
    blobs: dict[str, Blob] = {}
    for shard in sorted(folder.glob("[0-9a-f]" * 32 + ".h5")):
        with suppress(DamagedStoreError, FileNotFoundError), read_hdf5(shard) as file:
            blobs |= _blobs(file)
    return blobs


def blobs_in(file: h5py.File, index: str = "index") -> dict[str, Blob]:
    """The arrays by name, if the dataset `index` is one that a ShardWriter has made."""
    is_index = getattr(file.get(index), "dtype", None) == _INDEX
    return _blobs(file, index) if is_index else {}


def _blobs(file: h5py.File, index: str = "index") -> dict[str, Blob]:
    shard = file.filename
    return {name.decode(): Blob(shard, *place) for name, *place in file[index][:].tolist()}


class ShardWriter:
    """Gathers small arrays into contiguous datasets of a megabyte or more."""

    def __init__(self, file: h5py.File) -> None:
        self._file = file
        self._index: list[tuple[str, int, int, int]] = []
        self._waiting: list[tuple[str, Array]] = []
        self._waiting_bytes = 0

    def add(self, checksum: str, array: Array) -> None:
        self._waiting.append((checksum, np.ascontiguousarray(array).reshape(-1).view(np.uint8)))
        self._waiting_bytes += array.nbytes
        if self._waiting_bytes >= _BLOCK_BYTES:
            self._write_block()

    def finish(self) -> None:
        if self._waiting:
            self._write_block()
        # An empty dataset cannot be chunked, which the checksum needs.
        index = np.array(self._index, _INDEX)
        self._file.create_dataset("index", data=index, fletcher32=bool(self._index))

    def _write_block(self) -> None:
        # HDF5 only reserves the room: its own write would hold a lock that all threads share.
        early = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        early.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
        name, shape = f"blocks/{len(self._index)}", (self._waiting_bytes,)
        dataset = self._file.create_dataset(name, shape, np.uint8, dcpl=early, fill_time="never")
        offset = dataset.id.get_offset() or 0
        arrays = [array for _, array in self._waiting]
        pieces = arrays if len(arrays) <= _MOST_WRITES else [np.concatenate(arrays)]
        _write_at(self._file.id.get_vfd_handle(), pieces, offset)
        for checksum, array in self._waiting:
            check = xxhash.xxh3_64_intdigest(array.data)
            self._index.append((checksum, offset, array.nbytes, check))
            offset += array.nbytes
        self._waiting, self._waiting_bytes = [], 0


def _write_at(descriptor: int, arrays: Sequence[Array], offset: int) -> None:
    for rest in arrays:
        while len(rest):
            size = os.pwrite(descriptor, rest.data, offset)
            rest, offset = rest[size:], offset + size


@contextmanager
def write_shard(folder: Path) -> Iterator[ShardWriter]:
    """A new shard in `folder`, under a name of its own."""
    with create_hdf5(folder / f"{uuid.uuid4().hex}.h5") as file:
        writer = ShardWriter(file)
        yield writer
        writer.finish()
