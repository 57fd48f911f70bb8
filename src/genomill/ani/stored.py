"""Aligned pairs in the store, by the checksums of their genomes."""

import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from genomill.ani.result import Ani
from genomill.store.files import DamagedStoreError, create_hdf5, read_hdf5

Pair = tuple[str, str]

_COUNTS = [(name, "<u4") for name in Ani._fields[1:]]
_ROW = np.dtype([("a", "S32"), ("b", "S32"), ("identity", "<f8"), *_COUNTS])
# Files never change, so a process reads each of them once.
_files_read: dict[Path, set[Path]] = {}
_pairs_read: dict[Path, dict[Pair, Ani]] = {}


def _folder(store: Path) -> Path:
    return store.absolute() / "pairs" / "orthoani"


def stored_pairs(store: Path) -> Mapping[Pair, Ani]:
    """Every pair so far, under its checksums in ascending order."""
    folder = _folder(store)
    files, pairs = _files_read.setdefault(folder, set()), _pairs_read.setdefault(folder, {})
    for path in set(folder.glob("*.h5")) - files:
        with suppress(DamagedStoreError, FileNotFoundError), read_hdf5(path) as file:
            for a, b, *values in file["pairs"][:].tolist():
                pairs[a.decode(), b.decode()] = Ani(*values)
        files.add(path)
    return pairs


def store_pairs(store: Path, pairs: Mapping[Pair, Ani]) -> None:
    if pairs:
        rows = np.array([(*checksums, *ani) for checksums, ani in pairs.items()], _ROW)
        with create_hdf5(_folder(store) / f"{uuid.uuid4().hex}.h5") as file:
            file.create_dataset("pairs", data=rows, fletcher32=True)
