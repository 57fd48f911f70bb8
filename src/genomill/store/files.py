"""The store's format version, and the rules that all of its HDF5 files follow."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import h5py

from genomill.errors import GenomillError
from genomill.io.atomic import atomic_path, write_atomically

FORMAT_VERSION = 1
DAMAGED_SUFFIX = ".damaged"
_MARKER = "genomill-store.json"


class DamagedStoreError(GenomillError):
    """A stored file failed its check. It has been set aside, so the next run makes it anew."""


def open_store(store: Path) -> None:
    """Create the store if it is new, and refuse one of a newer format."""
    marker = store / _MARKER
    if not marker.exists():
        write_atomically(marker, json.dumps({"format_version": FORMAT_VERSION}) + "\n")
    try:
        version = int(json.loads(marker.read_bytes())["format_version"])
    except (ValueError, KeyError, TypeError):
        raise GenomillError(f"{marker}: damaged; delete it and run again") from None
    _check_version(store, version)


@contextmanager
def create_hdf5(path: Path) -> Iterator[h5py.File]:
    """A new stored file, which appears only once it is complete."""
    with atomic_path(path) as temporary, h5py.File(temporary, "w", locking=False) as file:
        file.attrs["format_version"] = FORMAT_VERSION
        yield file


@contextmanager
def read_hdf5(path: Path) -> Iterator[h5py.File]:
    """Open a stored file. What HDF5 finds wrong inside the block sets the file aside."""
    try:
        # Stored files never change, and locks fail on many shared file systems.
        with h5py.File(path, "r", locking=False) as file:
            _check_version(path, int(file.attrs["format_version"]))
            yield file
    except (OSError, KeyError, RuntimeError) as error:
        if getattr(error, "errno", None):
            raise  # the system's trouble, not the file's
        raise set_aside(path) from error


def set_aside(path: Path) -> DamagedStoreError:
    """Take a damaged file out of use, and return the error to raise."""
    with suppress(FileNotFoundError):  # another job found it first
        path.rename(path.with_name(path.name + DAMAGED_SUFFIX))
    return DamagedStoreError(f"{path}: damaged, and set aside; run again to rebuild it")


def _check_version(path: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise GenomillError(
            f"{path}: has format version {version}, and this genomill reads up to version "
            f"{FORMAT_VERSION}; upgrade genomill"
        )
