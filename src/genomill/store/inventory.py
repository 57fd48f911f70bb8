"""List a store's files, and tell genomill's own from all others."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np

from genomill.io.atomic import PARTIAL_SUFFIX
from genomill.store import MARKER
from genomill.store.files import (
    DAMAGED_SUFFIX,
    MADE_BY_JOBS,
    DamagedStoreError,
    is_stored_hdf5,
    read_hdf5,
)
from genomill.store.shards import blobs_in

_CHECKSUM = "[0-9a-f]{32}"
_MADE = f"({'|'.join(MADE_BY_JOBS)})"
_HDF5 = re.compile(rf"{_MADE}/(.+/)?{_CHECKSUM}(\.\w+)*\.h5")
_COHORT = re.compile(
    rf"variants/{_CHECKSUM}\.v\d+/(header\.json|samples\.parquet|sections/\d{{5,}}\.json"
    r"|variants/\d{5,}-\d{5,}\.parquet|genotypes/\d{5,}-\d{5,}\.planes)"
)
_PARTIAL = re.compile(rf"{_MADE}/(.+/)?\.{_CHECKSUM}{re.escape(PARTIAL_SUFFIX)}")


class FileKind(Enum):
    HDF5 = auto()
    COHORT = auto()
    LEFTOVER = auto()  # half-written by a killed job, or set aside as damaged
    FOREIGN = auto()  # not known to be ours, and so never touched


class Item(NamedTuple):
    name: str  # the path within the store
    kind: FileKind
    size: int
    mtime: float


def inventory(store: Path) -> Iterator[Item]:
    """Every file in the store's visible folders. Links and stores within it are not entered."""
    for folder, subfolders, files in os.walk(store):
        subfolders[:] = sorted(
            name
            for name in subfolders
            if not name.startswith(".") and not os.path.exists(os.path.join(folder, name, MARKER))
        )
        for file in sorted(files) if folder != str(store) else ():
            path = Path(folder, file)
            with suppress(FileNotFoundError):  # a live run has renamed it
                name, status = str(path.relative_to(store)), path.lstat()
                yield Item(name, _kind(path, name), status.st_size, status.st_mtime)


def files_set_aside(store: Path) -> set[tuple[str, int]]:
    """The damaged files' former names, with inodes to tell a second damage from the first."""
    paths = (path for top in MADE_BY_JOBS for path in (store / top).rglob(f"*{DAMAGED_SUFFIX}"))
    return {(str(path.relative_to(store).with_suffix("")), path.lstat().st_ino) for path in paths}


def verify_hdf5_files(store: Path) -> None:
    """Read each through. Those that fail their checks are set aside."""
    for item in inventory(store):
        path = store / item.name
        if item.kind is FileKind.HDF5 or (_HDF5.fullmatch(item.name) and _cannot_be_opened(path)):
            with suppress(DamagedStoreError):
                _read_through(path)


def _kind(path: Path, name: str) -> FileKind:
    if path.is_symlink() or not path.is_file():
        return FileKind.FOREIGN
    sound = name.removesuffix(DAMAGED_SUFFIX)
    was_set_aside = sound != name and (_HDF5.fullmatch(sound) or _COHORT.fullmatch(sound))
    if was_set_aside or _PARTIAL.fullmatch(name):
        return FileKind.LEFTOVER
    if _HDF5.fullmatch(name) and is_stored_hdf5(path):
        return FileKind.HDF5
    return FileKind.COHORT if _COHORT.fullmatch(name) else FileKind.FOREIGN


def _cannot_be_opened(path: Path) -> bool:
    """A file that is cut short no longer shows its mark, and is known by its name alone."""
    if path.is_symlink() or not path.is_file():
        return False
    with suppress(OSError), h5py.File(path, "r", locking=False):
        return False
    return True


def _read_through(path: Path) -> None:
    def read(_name: str, node: h5py.HLObject) -> None:
        if isinstance(node, h5py.Dataset) and node.fletcher32:
            for chunk in node.iter_chunks() if node.size else ():
                node[chunk]

    with read_hdf5(path) as file:
        file.visititems(read)
        blobs = [blob for name in file for blob in blobs_in(file, name).values()]
    for blob in blobs:
        blob.read(np.uint8)
