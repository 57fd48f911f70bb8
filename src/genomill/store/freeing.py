"""Find what no project needs of a store, and remove it."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePath

import numpy as np

from genomill.errors import GenomillError
from genomill.store.files import DamagedStoreError, read_hdf5
from genomill.store.heartbeat_lock import HeartbeatLock
from genomill.store.inventory import FileKind, Item, inventory
from genomill.store.methods import ALIGNED_PAIRS, LOCAL_PAIRS
from genomill.store.shards import Blob, blobs_in, write_shard
from genomill.store.usage import FREEING, RUNNING, Usage


@dataclass(frozen=True)
class Verdict:
    item: Item
    unneeded_bytes: int  # its whole size if the file can go
    kept: dict[str, Blob] = field(default_factory=dict)  # of a shard of which only a part can


class _Needs:
    """The usages of all projects, merged."""

    def __init__(self, usages: Sequence[Usage]) -> None:
        self._names: dict[str, set[str]] = {".": set()}
        for usage in usages:
            self._names["."].update(usage.folders)
            for folder, names in usage.entries.items():
                self._names.setdefault(folder, set()).update(names)
        starts = [usage.unfinished_since for usage in usages]
        self._since = min((start for start in starts if start is not None), default=float("inf"))
        self.genomes = {
            name.encode()
            for folder, names in self._names.items()
            if PurePath(folder).parts[:1] == ("genomes",)
            for name in names
        }

    def names_in(self, folder: PurePath) -> set[str]:
        return self._names.get(str(folder), set())

    def cover(self, path: PurePath) -> bool:
        """Whether this file, or a folder that holds it, is in use."""
        return any(part.name in self.names_in(part.parent) for part in (path, *path.parents))

    def may_be_unfinished_work(self, item: Item) -> bool:
        return item.mtime >= self._since


def verdicts(store: Path, usages: Iterable[Usage]) -> Iterator[Verdict]:
    """What can be freed of each file. In doubt, a file stays. Nothing is changed here."""
    needs = _Needs([usage for usage in usages if not usage.has_lapsed(store)])
    seen: set[PurePath] = set()  # arrays; two projects may have stored one at the same time
    for item in inventory(store):
        if item.kind is FileKind.LEFTOVER:
            yield Verdict(item, item.size)
        elif (
            item.kind is FileKind.FOREIGN
            or needs.cover(PurePath(item.name))
            or needs.may_be_unfinished_work(item)
        ):
            yield Verdict(item, 0)
        elif item.kind is FileKind.COHORT:
            yield Verdict(item, item.size)
        else:
            try:
                yield _hdf5_verdict(store, item, needs, seen)
            except DamagedStoreError:  # no run could use it
                yield Verdict(item, item.size)


def carry_out(store: Path, found: Sequence[Verdict]) -> None:
    """Whole files go first, which makes room on a full disk for rewriting shards."""
    for verdict in sorted(found, key=lambda verdict: bool(verdict.kept)):
        if not (verdict.unneeded_bytes or verdict.item.kind is FileKind.LEFTOVER):
            continue
        path = store / verdict.item.name
        if verdict.kept:
            with suppress(DamagedStoreError), write_shard(path.parent) as shard:
                for checksum, blob in verdict.kept.items():
                    shard.add(checksum, blob.read(np.uint8))
        path.unlink(missing_ok=True)
        with suppress(OSError):  # at the first folder that still holds something
            for folder in PurePath(verdict.item.name).parents[:-1]:
                os.rmdir(store / folder)


@contextmanager
def without_runs(store: Path, tell: Callable[[str], None]) -> Iterator[None]:
    """Refuse if a run is using the store. Runs that start meanwhile wait for the block's end."""
    heartbeat = HeartbeatLock(store / FREEING)
    try:
        if others := heartbeat.others(tell, store / RUNNING) + heartbeat.others(tell):
            raise GenomillError(f"{store}: in use by {others[0]}; try again when that has ended")
        yield
    finally:
        heartbeat.release()


def _hdf5_verdict(store: Path, item: Item, needs: _Needs, seen: set[PurePath]) -> Verdict:
    folder = PurePath(item.name).parent
    with read_hdf5(store / item.name, only_look=True) as file:
        if "pairs" in file:  # costly to redo, so one needed alignment keeps its whole file
            pairs = file["pairs"].fields(["a", "b"])[:].tolist()
            is_superseded = any(
                method.has_outdated(str(folder)) and method.folder(store).exists()
                for method in (ALIGNED_PAIRS, LOCAL_PAIRS)
            )
            is_needed = not is_superseded and (
                needs.cover(PurePath("genomes")) or any(map(needs.genomes.issuperset, pairs))
            )
            return Verdict(item, 0 if is_needed else item.size)
        blobs = blobs_in(file)
    wanted = blobs.keys() & needs.names_in(folder)
    kept = {
        name: blob for name, blob in blobs.items() if name in wanted and folder / name not in seen
    }
    seen.update(folder / name for name in kept)
    if not kept:
        return Verdict(item, item.size)
    return Verdict(item, sum(blob.size for name, blob in blobs.items() if name not in kept), kept)
