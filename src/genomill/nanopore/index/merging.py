"""The job that counts each read once. It takes a range of ids from every index at a time."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from genomill.compute.arrays import Array
from genomill.compute.threads import thread_map
from genomill.io.atomic import atomic_path, write_atomically
from genomill.nanopore.formats import RunFormat
from genomill.nanopore.index import repeats
from genomill.nanopore.index.index_set import IndexedBatch, IndexSet
from genomill.nanopore.index.read_index import read_rows
from genomill.nanopore.rows import ALIGNMENT, FAILED, KINDS, PASSED, ROW, ReadKind, phred, take_rows
from genomill.nanopore.statistics.alignments import tally_alignments
from genomill.nanopore.statistics.health import HEALTH, measure_health
from genomill.nanopore.statistics.histograms import (
    NON_REDUNDANT,
    Tally,
    TallyKey,
    add_tally,
    columns_of,
    grouped,
    measure,
    packed,
    unpacked,
)
from genomill.steps.files import as_json, from_json, load
from genomill.steps.plans import work_of

CORRECTED = "run", "kind", "barcode", "status"  # a dropped read gets the kind REPLACED
CORRECTION = np.dtype(
    [("member", "<u2"), ("number", "<u4"), *((name, "<u2") for name in CORRECTED)]
)
# An alignment that counts, with the labels that the merge has given it.
_COUNTED_ALIGNMENT = np.dtype(
    [(name, ALIGNMENT[name]) for name in ("member", "number", "run", "barcode", "reference")]
)
_FOR_TABLES = ("length", "quality")
_FOR_FIGURES = (*_FOR_TABLES, "gc", "channel", "clock", "elapsed", "length_quality")
_VALUES = 1 << 16

# By batch, where its records are written: files, each with the first record and their number.
_Slices = dict[int, list[tuple[Path, int, int]]]


@dataclass(frozen=True)
class MergeWork:
    buckets: list[tuple[int, int]]  # ranges of ids, each small enough to hold in memory


@dataclass
class Verdicts:
    """What a merge has decided. The batches are numbered as in the IndexSet."""

    # By run and format: the records found, and those used.
    records: dict[str, dict[RunFormat, tuple[int, int]]] = field(default_factory=dict)
    kept: dict[int, int] = field(default_factory=dict)  # reads with bases, by batch
    bases: int = 0  # of those reads
    corrections: _Slices = field(default_factory=dict)  # reads that are dropped or relabelled
    alignments: _Slices = field(default_factory=dict)
    unjudged: int = 0  # reads with bases that have neither passed nor failed
    models: dict[str, set[str]] = field(default_factory=dict)  # by run
    # Where reads were called differently: for an origin, the least and the greatest other one.
    # An origin is a file's rank << 32 | model << 16 | run.
    rivals: dict[int, tuple[int, int]] = field(default_factory=dict)
    # By a file's rank, the reads that it calls or aligns unlike the record that counts.
    differing: dict[int, int] = field(default_factory=dict)

    @classmethod
    def of(cls, merged: Sequence[Path]) -> "Verdicts":
        total = cls()
        for path in merged:
            with np.load(path) as arrays:
                total.add(from_json(arrays["verdicts"].item(), cls))
        return total

    @property
    def runs(self) -> list[str]:
        """Those with a read that counts."""
        return [run for run, of in self.records.items() if any(used for _, used in of.values())]

    def add(self, other: "Verdicts") -> None:
        for run, by_source in other.records.items():
            for source, counts in by_source.items():
                self.count(run, source, *counts)
        self.kept = dict(Counter(self.kept) + Counter(other.kept))
        self.bases += other.bases
        self.unjudged += other.unjudged
        self.differing = dict(Counter(self.differing) + Counter(other.differing))
        for run, models in other.models.items():
            self.models.setdefault(run, set()).update(models)
        for origin, others in other.rivals.items():
            self.add_rivals(origin, *others)
        for own, more in (self.corrections, other.corrections), (self.alignments, other.alignments):
            for batch, slices in more.items():
                own.setdefault(batch, []).extend(slices)

    def count(self, run: str, source: RunFormat, found: int, used: int) -> None:
        before = self.records.setdefault(run, {}).get(source, (0, 0))
        self.records[run][source] = before[0] + found, before[1] + used

    def add_rivals(self, origin: int, *others: int) -> None:
        known = (*self.rivals.get(origin, ()), *others)
        self.rivals[origin] = min(known), max(known)

    def corrections_of(self, batch: int) -> Iterator[Array]:
        return _read_slices(self.corrections.get(batch, ()), CORRECTION)

    def alignments_of(self, batch: int) -> Iterator[Array]:
        return _read_slices(self.alignments.get(batch, ()), _COUNTED_ALIGNMENT)


def merge_surveys(indexes: Path, done: Path, threads: int) -> None:
    """`done` becomes an .npz file of the verdicts and the histograms."""
    ranges = [range(*ends) for ends in work_of(done, MergeWork).buckets]
    merge, verdicts = partial(_merge, load(indexes, IndexSet), done), Verdicts()
    tally: Tally = {}
    for some_verdicts, some_tally in thread_map(merge, ranges, threads):
        verdicts.add(some_verdicts)
        add_tally(tally, some_tally)
    arrays = packed(tally) | {"verdicts": np.array(as_json(verdicts))}
    with atomic_path(done) as temporary, open(temporary, "wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def read_tally(merged: Sequence[Path]) -> Tally:
    tally: Tally = {}
    for path in merged:
        with np.load(path) as arrays:
            add_tally(tally, unpacked(arrays))
    return tally


def _merge(together: IndexSet, done: Path, buckets: range) -> tuple[Verdicts, Tally]:
    rows, origins, ranks = _gather(together.batches, buckets)
    if not together.has_reads:
        rows["kind"][rows["kind"] == ReadKind.NOTE] = ReadKind.NOT_BASECALLED
    sound, basecalls = ranks >= 0, _basecalls(together, ranks, rows["model"])
    sources = np.array([batch.source for batch in together.batches], np.int8)[origins]
    sequenced = (sources <= RunFormat.FAST5) & (rows["kind"] < ReadKind.NOT_BASECALLED)
    is_read, libraries = (
        sound & (rows["kind"] <= ReadKind.NOT_BASECALLED),
        _look_up(together.libraries, ranks),
    )
    pairs = repeats.rivals(rows, sound, sources, basecalls)
    as_read = {name: rows[name].copy() for name in _labels_scanned_by(together)}
    as_read["run"] = np.where(as_read["run"], as_read["run"], libraries)
    used, is_best = repeats.resolve(rows, sound, sequenced, basecalls)
    rows["run"] = np.where(rows["run"], rows["run"], libraries)
    overruled = pairs[1][used[pairs[0]]]
    overruled = overruled[np.unique(rows["id"][overruled], return_index=True)[1]]
    verdicts = Verdicts(differing=dict(Counter(ranks[overruled].tolist())))
    sides = ranks[pairs] << 32 | rows["model"][pairs].astype(np.int64) << 16 | rows["run"][pairs]
    for one, other in np.unique(sides, axis=1).T.tolist():
        verdicts.add_rivals(one, other)
        verdicts.add_rivals(other, one)
    for basecall, run, renamed in together.renamed_runs:
        rows["run"][(basecalls == basecall) & (rows["run"] == run)] = renamed
    repeats.list_with_their_reads(rows, used, sound & ((basecalls == 0) | used))
    changed = ~used | np.any([rows[name] != values for name, values in as_read.items()], axis=0)
    corrected = np.flatnonzero(sequenced & changed)
    corrections = _fields(take_rows(rows, corrected), CORRECTION)
    corrections["kind"][~used[corrected]] = ReadKind.REPLACED
    path = done.with_suffix(f".corrections{buckets.start}")
    verdicts.corrections = _write_slices(corrections, origins[corrected], path)
    _judge(rows, used & is_read, together)
    kept = used & sequenced
    verdicts.kept = dict(enumerate(np.bincount(origins[kept]).tolist()))
    verdicts.bases = int(rows["length"][kept].sum())
    verdicts.unjudged = int((kept & (rows["status"] == 0) & (rows["length"] > 0)).sum())
    names = together.names
    codes = (rows["run"].astype(np.int64) * len(RunFormat) + sources) * 2 + used
    for code, count in zip(*np.unique(codes[is_read], return_counts=True), strict=True):
        run, source = divmod(code // 2, len(RunFormat))
        verdicts.count(names["run"][run], RunFormat(source), int(count), int(count * (code % 2)))
    for code in np.unique((rows["run"].astype(np.int64) << 16 | rows["model"])[kept]).tolist():
        verdicts.models.setdefault(names["run"][code >> 16], set()).add(
            names["model"][code & 0xFFFF]
        )
    reads, aligned = (np.flatnonzero(used & sort) for sort in (is_read, ~is_read))
    alignments, rows = take_rows(rows, aligned).view(ALIGNMENT), take_rows(rows, reads)
    path = done.with_suffix(f".alignments{buckets.start}")
    verdicts.alignments = _write_slices(
        _fields(alignments, _COUNTED_ALIGNMENT), origins[aligned], path
    )
    tally = _tally(rows, sequenced[reads], is_best[reads], names)
    return verdicts, tally | tally_alignments(alignments, names)


def _gather(batches: Sequence[IndexedBatch], buckets: range) -> tuple[Array, Array, Array]:
    """Rows by id, then best file first; the batch of each; and its file's rank."""
    pieces, origins, ranks = [np.zeros(0, np.uint8)], [np.zeros(0, np.int32)], [np.zeros(0, int)]
    for number, batch in enumerate(batches):
        for piece in read_rows(batch.path, buckets):
            for label, codes in batch.codes.items():
                if len(codes) > 1:
                    piece[label] = codes[piece[label]]
            pieces.append(piece.view(np.uint8))
            origins.append(np.full(len(piece), number, np.int32))
            ranks.append(batch.ranks[piece["member"]] << 32 | piece["number"])
    rows, rank = np.concatenate(pieces).view(ROW), np.concatenate(ranks)
    del pieces
    order = np.argsort(rows["id"], kind="stable")  # quick on sorted stretches
    shared = repeats.is_shared(rows["id"][order])
    among = order[shared]
    order[shared] = among[np.lexsort((rank[among], rows["id"][among]))]
    return take_rows(rows, order), np.concatenate(origins)[order], rank[order] >> 32


def _look_up(values: Mapping[int, int], keys: Array) -> Array:
    """0 for a key that is absent, or -1."""
    table = np.zeros(max(values, default=0) + 2, np.uint16)
    table[list(values)] = list(values.values())
    return table[np.minimum(keys, len(table) - 1)]


def _basecalls(together: IndexSet, ranks: Array, models: Array) -> Array:
    basecalls = _look_up(together.basecall_of_file, ranks)
    for rank, model, basecall in together.basecall_of_model:
        basecalls[(ranks == rank) & (models == model)] = basecall
    return basecalls


def _labels_scanned_by(together: IndexSet) -> list[str]:
    """Those that decide where a read's bases go."""
    by_barcode = bool(together.extraction and together.extraction.by_barcode)
    only_pass = bool(together.extraction and together.extraction.only_pass)
    return ["run", "kind", *["barcode"] * by_barcode, *["status"] * only_pass]


def _judge(rows: Array, among: Array, together: IndexSet) -> None:
    if together.pass_quality is not None:
        open_ = np.flatnonzero(among & (rows["status"] == 0))
        quality = phred(rows["errors"][open_], rows["length"][open_])
        passed, failed = map(together.names["status"].index, (PASSED, FAILED))
        rows["status"][open_] = np.where(
            quality >= together.pass_quality, passed, failed * ~np.isnan(quality)
        )


def _fields(rows: Array, dtype: np.dtype[Any]) -> Array:
    return np.rec.fromarrays([rows[name] for name in dtype.names or ()], dtype)


def _write_slices(records: Array, batches: Array, path: Path) -> _Slices:
    if not len(records):
        return {}
    order = np.argsort(batches, kind="stable")
    write_atomically(path, records[order].tobytes())
    found = np.unique(batches[order], return_index=True, return_counts=True)
    return {int(batch): [(path, int(at), int(n))] for batch, at, n in zip(*found, strict=True)}


def _read_slices(slices: Iterable[tuple[Path, int, int]], dtype: np.dtype[Any]) -> Iterator[Array]:
    for path, first, count in slices:
        yield np.fromfile(path, dtype, count, offset=first * dtype.itemsize)


def _tally(rows: Array, sequenced: Array, is_best: Array, names: dict[str, list[str]]) -> Tally:
    columns, tally = columns_of(rows, sequenced), {}
    codes = rows["run"].astype(np.int32) * KINDS + rows["kind"]
    for split in ("status", "barcode", "end_reason"):
        for code, chosen in grouped(codes * _VALUES + rows[split]):
            (run, kind), value = divmod(code // _VALUES, KINDS), code % _VALUES
            key = TallyKey(names["run"][run], ReadKind(kind).title, split, names[split][value])
            tally[key] = measure(
                columns, chosen, _FOR_FIGURES if split == "status" else _FOR_TABLES
            )
    best = np.flatnonzero(is_best)
    for run, chosen in grouped(rows["run"][best]):
        key = TallyKey(names["run"][run], NON_REDUNDANT, "status", "")
        tally[key] = measure(columns, best[chosen], _FOR_FIGURES)
    # What a pore has read: a duplex read is two molecules' passages, which its parents tell.
    passages = is_best & (rows["kind"] != ReadKind.DUPLEX)
    passages = np.flatnonzero(
        passages | np.isin(rows["kind"], (ReadKind.DUPLEX_PARENT, ReadKind.NOT_BASECALLED))
    )
    for run, chosen in grouped(rows["run"][passages]):
        tally[TallyKey(names["run"][run], HEALTH, "status", "")] = measure_health(
            columns, passages[chosen]
        )
    return tally
