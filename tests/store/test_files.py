"""What is damage, and what is only the system's trouble."""

import errno
import os

import h5py
import numpy as np
import pytest

from genomill.errors import GenomillError
from genomill.store import shards
from genomill.store.files import DamagedStoreError, read_hdf5
from genomill.store.shards import list_blobs, write_shard

ARRAY, NAME = np.arange(1000, dtype=np.uint32), "a" * 32


@pytest.fixture
def blob(tmp_path):
    with write_shard(tmp_path) as shard:
        shard.add(NAME, ARRAY)
    return list_blobs(tmp_path)[NAME]


def test_short_reads_and_one_bad_transfer_are_not_damage(blob, monkeypatch):
    calls, preadv = [], os.preadv

    def flaky(descriptor, buffers, offset):
        calls.append(offset)
        return preadv(descriptor, [buffers[0][:999]], offset + (len(calls) == 2))

    monkeypatch.setattr(shards.os, "preadv", flaky)
    assert blob.read(np.uint32).tolist() == ARRAY.tolist()
    assert len(calls) == 10


def test_an_io_error_names_the_file_and_leaves_it(blob, monkeypatch):
    def broken(*_arguments):
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(shards.os, "preadv", broken)
    with pytest.raises(OSError, match=os.path.basename(blob.shard)):
        blob.read(np.uint32)
    assert os.path.exists(blob.shard)


@pytest.mark.parametrize(
    ("error", "number"),
    [
        (KeyError("Unable to open object (file read failed: errno = 116, error message"), 116),
        (RuntimeError("Can't iterate (memory allocation failed for chunk)"), errno.ENOMEM),
    ],
)
def test_trouble_that_hdf5_tells_only_in_text(blob, tmp_path, error, number):
    (path,) = tmp_path.iterdir()
    with pytest.raises(OSError, match=path.name) as raised, read_hdf5(path):
        raise error
    assert raised.value.errno == number
    assert path.exists()


def test_every_reader_of_a_damaged_shard_is_told_the_same(blob, tmp_path):
    with open(blob.shard, "r+b") as file:
        file.seek(blob.offset + 5)
        file.write(b"\xff")
    for _ in range(2):
        with pytest.raises(DamagedStoreError, match="set aside; run again"):
            blob.read(np.uint32)
    assert list_blobs(tmp_path) == {}


def test_a_newer_shard_is_refused_and_a_stray_file_ignored(blob, tmp_path):
    (tmp_path / "mine.h5").write_text("not HDF5")
    assert list(list_blobs(tmp_path)) == [NAME]
    with h5py.File(blob.shard, "r+") as file:
        file.attrs["format_version"] = 9
    with pytest.raises(GenomillError, match=r"version 9, .* version 1;"):
        list_blobs(tmp_path)
    assert sorted(tmp_path.iterdir()) == sorted([tmp_path / blob.shard, tmp_path / "mine.h5"])


@pytest.mark.parametrize("sizes", [[0], [0, 5, 0], [3] * 40, [1 << 20, 7, 0, 1 << 21]])
def test_hdf5_and_plain_reads_see_the_same_arrays(tmp_path, sizes):
    rng = np.random.default_rng(1)
    arrays = {f"{row:032}": rng.integers(0, 256, size, np.uint8) for row, size in enumerate(sizes)}
    with write_shard(tmp_path) as shard:
        for name, array in arrays.items():
            shard.add(name, array)
    blobs = list_blobs(tmp_path)
    assert all(np.array_equal(blobs[name].read(np.uint8), arrays[name]) for name in arrays)
    with h5py.File(next(tmp_path.iterdir())) as file:
        blocks = [file["blocks"][name][:] for name in sorted(file["blocks"], key=int)]
    assert np.array_equal(np.concatenate(blocks), np.concatenate([*arrays.values()]))
