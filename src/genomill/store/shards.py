"""Shards: one HDF5 file a batch, holding one array for each input's checksum."""

import os
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self, overload

import h5py
import numpy as np
import xxhash
from numpy.typing import DTypeLike

from genomill.compute.arrays import Array
from genomill.compute.threads import map_ranges
from genomill.io.confinement import may_read
from genomill.store.files import (
    DAMAGED_SUFFIX,
    DamagedStoreError,
    create_hdf5,
    open_stored,
    read_hdf5,
    set_aside,
)

_INDEX = np.dtype([("checksum", "S32"), ("offset", "<u8"), ("size", "<u8"), ("check", "<u8")])
_BLOCK_BYTES = 1 << 20
_KEPT_INDEXES = 4000
_READERS_A_THREAD = 3  # so that the cores have work while the disk is awaited
_MOST_WRITES = 16  # for each megabyte; more arrays than this are joined first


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


@dataclass(frozen=True, eq=False)
class Blobs(Sequence[Blob]):
    """Many blobs, in 32 bytes each."""

    shards: list[str]
    places: Array  # a row for each, as in a Blob but with the shard's number

    def __len__(self) -> int:
        return len(self.places)

    @overload
    def __getitem__(self, which: int) -> Blob: ...

    @overload
    def __getitem__(self, which: slice | Array) -> Self: ...

    def __getitem__(self, which: int | slice | Array) -> Blob | Self:
        if isinstance(which, slice | np.ndarray):
            return type(self)(self.shards, self.places[which])
        shard, *place = self.places[which].tolist()
        return Blob(self.shards[shard], *place)

    def __iter__(self) -> Iterator[Blob]:
        shards, *places = self.places.T.tolist()
        return map(Blob, map(self.shards.__getitem__, shards), *places)

    @property
    def sizes(self) -> Array:
        return self.places[:, 2].astype(np.int64)

    def in_stretches(self, span: int) -> list[Array]:
        """Their places, in groups that begin within the same `span` bytes of a shard."""
        on_disk = np.lexsort((self.places[:, 1], self.places[:, 0]))
        shards, offsets = self.places[on_disk, :2].T
        is_apart = (np.diff(shards) != 0) | (np.diff(offsets // span) != 0)
        return np.split(on_disk, np.flatnonzero(is_apart) + 1) if len(self) else []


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

    def read(row: int) -> None:
        skip = int(firsts[row]) * dtype.itemsize
        blobs[row].read_into(values[starts[row] : starts[row + 1]], skip)

    for_each_blob(read, blobs, threads if values.nbytes > _BLOCK_BYTES else 1)
    return values, starts


def for_each_blob(read: Callable[[int], None], blobs: Sequence[Blob], threads: int) -> None:
    """Call `read` with the place of each blob, in the order in which they lie on disk."""
    on_disk = sorted(range(len(blobs)), key=blobs.__getitem__)

    def read_some(start: int, stop: int) -> None:
        for row in on_disk[start:stop]:
            read(row)

    map_ranges(read_some, len(blobs), threads * _READERS_A_THREAD if threads > 1 else 1)


def read_small(blobs: Blobs) -> list[bytes]:
    """The contents of many small blobs. Those that lie near each other are read in one call."""
    contents = [b""] * len(blobs)
    for near in blobs.in_stretches(_BLOCK_BYTES):
        first, last = blobs[near[0]], blobs[near[-1]]
        with open(open_stored(first.shard), "rb") as file:
            file.seek(first.offset)
            stretch = file.read(last.offset + last.size - first.offset)
        rows = zip(near.tolist(), *blobs.places[near, 1:].T.tolist(), strict=True)
        for place, offset, size, check in rows:
            start = offset - first.offset
            content = contents[place] = stretch[start : start + size]
            if xxhash.xxh3_64_intdigest(content) != check:
                contents[place] = blobs[place].read(np.uint8).tobytes()  # or sets it aside
    return contents


class BlobsByChecksum(Mapping[str, Blob]):
    """Blobs by checksum, in 64 bytes each: every batch job holds those of the whole store."""

    def __init__(self, indexes: Mapping[str, Array]) -> None:
        rows = np.concatenate([np.empty(0, _INDEX), *indexes.values()])
        self._checksums, kept = np.unique(rows["checksum"], return_index=True)
        ends = np.cumsum([len(index) for index in indexes.values()])
        shards = np.searchsorted(ends, kept, "right").astype(np.uint64)
        places = np.column_stack([shards, *(rows[name][kept] for name in Blob._fields[1:])])
        self._blobs = Blobs(list(indexes), places)

    def __getitem__(self, checksum: str) -> Blob:
        row = self._checksums.searchsorted(key := checksum.encode())
        if row < len(self._checksums) and self._checksums.item(row) == key:
            return self._blobs[int(row)]
        raise KeyError(checksum)

    def __iter__(self) -> Iterator[str]:
        return map(bytes.decode, self._checksums.tolist())

    def __len__(self) -> int:
        return len(self._checksums)

    def lacks(self, checksums: Sequence[str]) -> list[str]:
        """Those of them that it does not have. This and `of` are for many at a time."""
        return [checksums[place] for place in np.flatnonzero(self._rows(checksums) < 0).tolist()]

    def of(self, checksums: Sequence[str]) -> Blobs:
        if ((rows := self._rows(checksums)) < 0).any():
            raise KeyError(checksums[int(rows.argmin())])
        return self._blobs[rows]

    def _rows(self, checksums: Sequence[str]) -> Array:
        if not len(self):
            return np.full(len(checksums), -1)
        keys = np.array(checksums, _INDEX["checksum"])
        rows = np.minimum(self._checksums.searchsorted(keys), len(self) - 1)
        return np.where(self._checksums[rows] == keys, rows, -1)


def list_blobs(folder: Path) -> BlobsByChecksum:
    """The arrays in a folder. Damaged shards are set aside."""
    indexes = {}
    for shard in _shards_in(folder):
        if os.path.islink(shard) and not os.access(shard, os.R_OK):
            continue  # the store that lent it has been freed, moved or closed to this user
        with suppress(DamagedStoreError, FileNotFoundError):
            status = shard.stat()
            indexes[str(shard)] = _index_of(shard.absolute(), status.st_size, status.st_ctime_ns)
    return BlobsByChecksum(indexes)


def link_shards(source: Path, folder: Path) -> None:
    """Let `folder` have the arrays of the same folder in another store, which is only read."""
    for shard in _shards_in(folder):
        with suppress(PermissionError):  # another user of this store may still reach it
            if not shard.exists():  # that store has been freed
                shard.unlink(missing_ok=True)
    for shard in _shards_in(source):
        link = folder / shard.name
        if may_read(shard) and not os.path.lexists(f"{link}{DAMAGED_SUFFIX}"):
            folder.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):
                link.symlink_to(shard.resolve())


def _shards_in(folder: Path) -> list[Path]:
    return sorted(folder.glob("[0-9a-f]" * 32 + ".h5"))


@lru_cache(_KEPT_INDEXES)
def _index_of(shard: Path, *_state: int) -> Array:
    """Each step of a run lists the store, and opening a shard takes longer than all the rest."""
    with read_hdf5(shard) as file:
        return np.asarray(file["index"][:])


def blobs_in(file: h5py.File, index: str = "index") -> dict[str, Blob]:
    """The arrays by name, if the dataset `index` is one that a ShardWriter has made."""
    if getattr(file.get(index), "dtype", None) != _INDEX:
        return {}
    shard = file.filename
    return {name.decode(): Blob(shard, *place) for name, *place in file[index][:].tolist()}


class ShardWriter:
    """Gathers small arrays into contiguous datasets of a megabyte or more."""

    def __init__(self, file: h5py.File, block_bytes: int = _BLOCK_BYTES) -> None:
        self._file, self._block_bytes = file, block_bytes
        self._index: list[tuple[str, int, int, int]] = []
        self._waiting: list[tuple[str, Array]] = []
        self._waiting_bytes = 0

    def add(self, checksum: str, array: Array) -> None:
        self._waiting.append((checksum, np.ascontiguousarray(array).reshape(-1).view(np.uint8)))
        self._waiting_bytes += array.nbytes
        if self._waiting_bytes >= self._block_bytes:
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
        most = _MOST_WRITES * max(self._waiting_bytes >> 20, 1)
        pieces = arrays if len(arrays) <= most else [np.concatenate(arrays)]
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
