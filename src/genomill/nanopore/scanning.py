"""The jobs that read a run's files: once to survey them, and again if other files overrule them."""

import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import xxhash

from genomill.compute.arrays import Array
from genomill.compute.threads import interrupted, thread_map
from genomill.config.nanopore import NanoporeSettings
from genomill.errors import GenomillError
from genomill.io.compressed import DamagedFileError
from genomill.io.discovery import InputFile
from genomill.nanopore.extraction import Extractor, Pieces
from genomill.nanopore.labels import Labels, TooManyLabelsError
from genomill.nanopore.merging import DROPPED, KINDS, Rulings
from genomill.nanopore.rows import PROFILE_SHAPE, ROW, Kind
from genomill.nanopore.sources import Source
from genomill.nanopore.surveys import (
    Group,
    Survey,
    checksum_of,
    state_of,
    survey_path,
    write_survey,
)
from genomill.steps.progress import counting
from genomill.store.files import DamagedStoreError

if TYPE_CHECKING:
    from genomill.nanopore.reads import Reads

_ODD = np.array([0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB], np.uint64)


@dataclass(frozen=True)
class Lot:
    """Files of one format that are surveyed together."""

    source: Source
    files: list[InputFile]
    extract: bool = False


class Scan(NamedTuple):
    """What needs a lot's bases."""

    profiles: dict[Group, Array]
    pieces: Pieces


class _Scanner:
    def __init__(self, lot: Lot, settings: NanoporeSettings, scratch: Path) -> None:
        self._extractor = Extractor(settings, scratch) if lot.extract else None
        self._profiles: dict[Group, Array] = {}

    def add(self, reads: "Reads", codes: Array, runs: Sequence[str]) -> None:
        """`codes` has run * KINDS + kind for each read, or DROPPED."""
        from genomill.nanopore.bases import count_bases

        if interrupted.is_set():
            raise KeyboardInterrupt
        if reads.block is None:
            return
        distinct, places = np.unique(codes, return_inverse=True)
        profiles = count_bases(reads.block, reads.rows, places, len(distinct))
        for place, code in enumerate(distinct.tolist()):
            if code != DROPPED and code % KINDS < Kind.NOT_BASECALLED:
                group = runs[code // KINDS], code % KINDS
                self._profiles[group] = self._profiles.get(group, 0) + profiles[place]
                if self._extractor:
                    chosen = np.flatnonzero(places == place)
                    self._extractor.add(reads.block, reads.rows, group, chosen)

    def finish(self) -> Scan:
        return Scan(self._profiles, self._extractor.pieces if self._extractor else {})


def survey_lots(
    lots: Sequence[Lot], store: Path, settings: NanoporeSettings, scratch: Path, threads: int = 1
) -> list[tuple[Survey, Pieces]]:
    """Store a survey of each lot. Reads are extracted in the hope that none is a repeat."""
    # Beside the last lot to finish, a core would idle without threads of that lot's own.
    each = max(threads // len(lots), min(threads, 2))

    def survey(lot: Lot) -> tuple[Survey, Pieces]:
        return _survey(lot, store, _Scanner(lot, settings, scratch), each)

    return list(counting(thread_map(survey, lots, min(threads, len(lots))), len(lots), "lots"))


def _survey(lot: Lot, store: Path, scanner: _Scanner, threads: int) -> tuple[Survey, Pieces]:
    from genomill.nanopore.readers.lot import read_lot

    members = list(map(state_of, lot.files))
    stored = survey_path(store, checksum_of(members, []))
    if stored.exists() and not lot.extract:  # by a run that was killed, or by another project
        with suppress(DamagedStoreError):
            return Survey.read(stored), {}
    labels, counts = Labels(), np.zeros(len(members), np.int64)
    damaged: dict[int, str] = {}
    paths = {member: file.path for member, file in enumerate(lot.files)}
    with write_survey(store) as writer:
        try:
            for reads in read_lot(lot.source, paths, labels, damaged, threads):
                rows, runs = reads.rows, labels.names("run")
                scanner.add(reads, rows["run"].astype(np.int64) * KINDS + rows["kind"], runs)
                _tell_apart(reads, runs)
                counts += np.bincount(rows["member"], minlength=len(counts))
                writer.add(rows)
                writer.add(_marks(reads))
        except TooManyLabelsError as error:
            raise GenomillError(f"{lot.files[0].path} and the files after it: {error}") from None
        for file in lot.files:
            file.check_unchanged()
        profiles, pieces = scanner.finish()
        survey = Survey(
            members=members,
            counts=counts.tolist(),
            damaged=sorted(damaged.items()),
            row_count=writer.row_count,
            names=labels.all_names(),
            facts=[(labels.names("run")[run], *said) for run, said in labels.facts.items()],
            notes=sorted(labels.notes),
            groups=list(profiles),
            profiles=np.array(list(profiles.values()), np.int64).reshape(-1, *PROFILE_SHAPE),
        )
        writer.finish(survey)
    return survey, pieces


def _tell_apart(reads: "Reads", runs: Sequence[str]) -> None:
    """Only a UUID identifies a read: two files may well give the name `read1` to different ones."""
    if reads.has_uuid.all():
        return
    rows = reads.rows
    run = np.array([xxhash.xxh3_64_intdigest(name.encode()) for name in runs], np.uint64)
    content = rows["errors"].astype(np.uint64) + rows["acgt"][:, :3].astype(np.uint64) @ _ODD
    salt = run[rows["run"]] + rows["length"] + content * (rows["run"] == 0) * _ODD[1]
    rows["id"] += salt * _ODD[0] * ~reads.has_uuid


def _marks(reads: "Reads") -> Array:
    """Rows that tell other reads that they were split, or paired into a duplex read."""
    parents = np.vstack([reads.split_parents, reads.duplex_parents])
    roles, children = np.nonzero(parents)
    marks = np.zeros(len(children), ROW)
    marks["id"], marks["member"] = parents[roles, children], reads.rows["member"][children]
    marks["kind"] = np.where(roles == 0, Kind.WAS_SPLIT, Kind.WAS_PAIRED)
    return marks


def rescan_lot(
    lot: Lot,
    counts: Sequence[int],
    skipped: Sequence[int],
    rulings: Rulings,
    settings: NanoporeSettings,
    scratch: Path,
    threads: int = 1,
) -> Scan:
    """Profile and extract a lot's reads as the merge has ruled. `counts` are of each member's."""
    from genomill.nanopore.readers.lot import read_lot

    labels, scanner = Labels(), _Scanner(lot, settings, scratch)
    damaged: dict[int, str] = {}
    paths = {member: file.path for member, file in enumerate(lot.files) if member not in skipped}
    firsts = np.cumsum([0, *counts])
    numbers = {run: number for number, run in enumerate(rulings.runs)}
    with tempfile.TemporaryFile(dir=scratch) as backing:
        ruled = np.memmap(backing, np.int16, "w+", shape=firsts[-1])  # codes plus 2; 0 for none
        for some in rulings:
            ruled[firsts[some["member"]] + some["number"]] = some["code"] + 2
        for member in paths:
            lot.files[member].check_unchanged()
        for reads in read_lot(lot.source, paths, labels, damaged, threads):
            rows = reads.rows
            runs = np.array([numbers.get(run, 0) for run in labels.names("run")])
            codes = ruled.take(firsts[rows["member"]] + rows["number"], mode="clip")
            as_read = runs[rows["run"]] * KINDS + rows["kind"]
            scanner.add(reads, np.where(codes, codes - 2, as_read), rulings.runs)
    for member in paths:
        lot.files[member].check_unchanged()
        if member in damaged:
            raise DamagedFileError(paths[member], damaged[member])
    return scanner.finish()
