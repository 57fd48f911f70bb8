"""The job that reads a run's files for the first time, and stores a survey of each lot."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np
import xxhash

from genomill.compute.arrays import Array
from genomill.compute.threads import thread_map
from genomill.config.nanopore import NanoporeSettings
from genomill.errors import GenomillError
from genomill.io.sections import Section, are_whole, cut_sections
from genomill.nanopore.extraction import Pieces
from genomill.nanopore.labels import Labels, TooManyLabelsError
from genomill.nanopore.merging import KINDS
from genomill.nanopore.rows import PROFILE_SHAPE, ROW, Kind
from genomill.nanopore.scanning import Lot, Scan, Scanner, joined
from genomill.nanopore.sources import Source
from genomill.nanopore.surveys import (
    STRETCH_ROWS,
    Survey,
    checksum_of,
    revision_of,
    state_of,
    survey_path,
    write_survey,
)
from genomill.steps.progress import counting
from genomill.store.files import DamagedStoreError

if TYPE_CHECKING:
    from genomill.nanopore.reads import Reads

_Taker = Callable[[Any], object]  # of arrays of rows
_ODD = np.array([0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB], np.uint64)


def survey_lots(
    lots: Sequence[Lot], store: Path, settings: NanoporeSettings, scratch: Path, threads: int = 1
) -> list[tuple[Survey, Pieces]]:
    """Store a survey of each lot. Reads are extracted in the hope that none is a repeat."""
    # Beside the last lot to finish, a core would idle without threads of that lot's own.
    each = max(threads // len(lots), min(threads, 2))

    def survey(lot: Lot) -> tuple[Survey, Pieces]:
        return _survey(_Surveyor(lot, settings, scratch), store, each)

    return list(counting(thread_map(survey, lots, min(threads, len(lots))), len(lots), "lots"))


class _Surveyor:
    """Turns a lot into rows, and gathers what else its survey says."""

    def __init__(self, lot: Lot, settings: NanoporeSettings, scratch: Path) -> None:
        self.lot, self._settings, self._scratch = lot, settings, scratch
        self.labels, self.counts = Labels(), np.zeros(len(lot.files), np.int64)
        self.damaged: dict[int, str] = {}
        self.scans: list[Scan] = []

    def read(self, take: _Taker, threads: int) -> None:
        from genomill.nanopore.readers.lot import read_lot

        paths = {member: file.path for member, file in enumerate(self.lot.files)}
        is_one_fastq = self.lot.source is Source.FASTQ and len(paths) == 1
        sections = cut_sections(paths[0], threads) if is_one_fastq else []
        if not (sections and self._read_sections(sections, take)):
            self._scan(read_lot(self.lot.source, paths, self.labels, self.damaged, threads), take)

    def _scan(self, blocks: Iterator["Reads"], take: _Taker) -> None:
        scanner = Scanner(self.lot, self._settings, self._scratch)
        for reads in blocks:
            rows, runs = reads.rows, self.labels.names("run")
            scanner.add(reads, rows["run"].astype(np.int64) * KINDS + rows["kind"], runs)
            _tell_apart(reads, runs)
            self.counts += np.bincount(rows["member"], minlength=len(self.counts))
            take(rows)
            take(_marks(reads))
        self.scans.append(scanner.finish())

    def _read_sections(self, sections: Sequence[Section], take: _Taker) -> bool:
        """Rows wait on disk, as their numbers and labels follow from the sections before them."""
        from genomill.nanopore.readers.lot import read_section

        parts = [_Surveyor(self.lot, self._settings, self._scratch) for _ in sections]
        with ExitStack() as stack:
            spools = [stack.enter_context(tempfile.TemporaryFile(dir=self._scratch)) for _ in parts]
            calls = [
                partial(part._scan, read_section(section, part.labels, part.damaged), spool.write)
                for part, spool, section in zip(parts, spools, sections, strict=True)
            ]
            list(thread_map(lambda call: call(), calls, len(calls)))
            if any(part.damaged for part in parts) or not are_whole(sections):
                for piece in joined(scan for part in parts for scan in part.scans).pieces.values():
                    for path in piece.paths:
                        path.unlink()
                return False
            for part, spool in zip(parts, spools, strict=True):
                codes = self.labels.adopt(part.labels)
                for rows in _spooled(spool):
                    for label, translated in codes.items():
                        rows[label] = translated[rows[label]]
                    rows["number"] += int(self.counts[0])
                    take(rows)
                self.counts += part.counts
                self.scans += part.scans
        return True


def _spooled(spool: IO[bytes]) -> Iterator[Array]:
    spool.seek(0)
    while len(rows := np.fromfile(spool, ROW, STRETCH_ROWS // 8)):
        yield rows


def _survey(surveyor: _Surveyor, store: Path, threads: int) -> tuple[Survey, Pieces]:
    lot, labels = surveyor.lot, surveyor.labels
    members, revision = list(map(state_of, lot.files)), revision_of(lot.source)
    stored = survey_path(store, checksum_of(members, [], revision))
    if stored.exists() and not lot.extract:  # by a run that was killed, or by another project
        with suppress(DamagedStoreError):
            return Survey.read(stored), {}
    with write_survey(store) as writer:
        try:
            surveyor.read(writer.add, threads)
        except TooManyLabelsError as error:
            raise GenomillError(f"{lot.files[0].path} and the files after it: {error}") from None
        for file in lot.files:
            file.check_unchanged()
        profiles, pieces = joined(surveyor.scans)
        survey = Survey(
            members=members,
            counts=surveyor.counts.tolist(),
            damaged=sorted(surveyor.damaged.items()),
            row_count=writer.row_count,
            names=labels.all_names(),
            facts=[(labels.names("run")[run], *said) for run, said in labels.facts.items()],
            notes=sorted(labels.notes),
            groups=list(profiles),
            profiles=np.array(list(profiles.values()), np.int64).reshape(-1, *PROFILE_SHAPE),
            revision=revision,
        )
        writer.finish(survey)
    return survey, pieces


def _tell_apart(reads: "Reads", runs: Sequence[str]) -> None:
    """Only a UUID identifies a read: two files may well give the name `read1` to different ones."""
    if not reads.has_uuid.all():
        rows = reads.rows
        rows["id"] += _salt(rows, rows["run"], runs) * ~reads.has_uuid


def _salt(rows: Array, codes: Array, runs: Sequence[str]) -> Array:
    """What is added to the hash of a name, for reads of the runs with these codes."""
    run = np.array([xxhash.xxh3_64_intdigest(name.encode()) for name in runs], np.uint64)
    content = rows["errors"].astype(np.uint64) + rows["acgt"][:, :3].astype(np.uint64) @ _ODD
    salt: Array = (run[codes] + rows["length"] + content * (codes == 0) * _ODD[1]) * _ODD[0]
    return salt


def _marks(reads: "Reads") -> Array:
    """Rows that tell other reads that they were split, are copies, or went into a duplex read."""
    rows, copies = reads.rows, reads.aliases
    if copies.any():  # a copy names no run
        copies = (copies + _salt(rows, np.zeros(len(rows), int), [""])) * (copies > 0)
        copies[copies == rows["id"]] = 0  # or the read would give way to itself
    others = np.vstack([copies, reads.split_parents, reads.duplex_parents])
    roles, tellers = np.nonzero(others)
    marks = np.zeros(len(tellers), ROW)
    marks["id"], marks["member"] = others[roles, tellers], rows["member"][tellers]
    marks["kind"] = np.where(roles < 2, Kind.REPLACED, Kind.WAS_PAIRED)
    marks["run"] = rows["run"][tellers] * (roles == 0)
    return marks
