"""The jobs of a round, and the file of indexes from which they take their genomes."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from genomill.ani.aligner import Source, Wanted
from genomill.ani.backlog import Backlog
from genomill.compute.allocator import keep_freed_memory
from genomill.compute.arrays import Array
from genomill.config.dereplicate import RunSettings
from genomill.dereplicate.ani import AniEngine
from genomill.dereplicate.clustering import Pack
from genomill.dereplicate.engine import Engine, Indexed
from genomill.dereplicate.exact import ExactEngine
from genomill.dereplicate.greedy import Choice, Measurer, Pairing
from genomill.dereplicate.indexes import index_for
from genomill.dereplicate.large_packs import BlockMeasurer
from genomill.dereplicate.markers import MarkerEngine
from genomill.dereplicate.sequences import SequenceEngine
from genomill.dereplicate.sifting import near_references
from genomill.dereplicate.sketched import MashEngine
from genomill.genomes.columns import Genomes
from genomill.genomes.metrics import metric_values
from genomill.genomes.products import Bitmap
from genomill.io.atomic import atomic_path
from genomill.kmers.bitmaps import bitmap_words
from genomill.steps.arrays import Packed
from genomill.steps.files import load, save
from genomill.steps.plans import work_of
from genomill.store.shards import Blobs


@dataclass(frozen=True)
class PackWork:
    key: str  # of the run
    settings: RunSettings
    store: Path
    indexes: Path
    choice: Choice
    threshold: float
    pairings: list[Pairing]
    # The CPU seconds of alignments that the job does itself. None: there are no other jobs to help.
    own_alignments: float | None = None
    sifts: bool = False  # the anchors are references, of which few are near the packs


@dataclass(frozen=True)
class PackResults:
    """What a job has found. With postponed pairs it rests on guesses, and must be done again."""

    packs: list[Pack]
    postponed: list[Wanted]
    near_references: list[int] = field(default_factory=list)  # if it has sifted them


@dataclass(frozen=True)
class IndexFile:
    """What jobs need of each genome, best first: the columns of its Blob and of its Source."""

    shards: list[str]
    places: Packed
    checksums: list[str]
    paths: list[str]
    lengths: Packed
    completeness: Packed
    are_records: bool

    @classmethod
    def of(cls, genomes: Genomes, blobs: Blobs) -> Self:
        lengths = genomes.metrics["total_length_0bp"].astype(np.int64)
        columns = genomes.checksums, genomes.paths, lengths, genomes.metric("completeness")
        return cls(blobs.shards, blobs.places, *columns, any(genomes.records))

    @property
    def blobs(self) -> Blobs:
        return Blobs(self.shards, self.places)

    def __len__(self) -> int:
        return len(self.checksums)

    def __call__(self, ranks: Array) -> list[Indexed]:
        completeness = metric_values("completeness", self.completeness[ranks])
        columns = ranks.tolist(), self.lengths[ranks].tolist(), completeness
        sources = (
            Source(self.checksums[rank], self.paths[rank], length, complete, self.are_records)
            for rank, length, complete in zip(*columns, strict=True)
        )
        return list(map(Indexed, self.blobs[ranks], sources))


def engine_for(run: RunSettings, store: Path, backlog: Backlog | None = None) -> Engine:
    if run.distance == "ani":
        return AniEngine(run.k, run.min_shared, run.align, store, run.threshold, backlog)
    if run.distance == "sequence":
        return SequenceEngine(run.k, run.min_shared, store)
    if run.distance == "markers":
        return MarkerEngine()
    if run.distance == "mash":
        return MashEngine(run.k)
    words = bitmap_words(run.k) if isinstance(index_for(run), Bitmap) else 0
    return ExactEngine(run.distance == "igf", words)


def join_packs(done: Path, threads: int) -> None:
    """Let the genomes of some packs join clusters, and save those that have."""
    keep_freed_memory()
    work = work_of(done, PackWork)
    save(done, joined(work, load(work.indexes, IndexFile), threads))


def joined(work: PackWork, genomes: IndexFile, threads: int) -> PackResults:
    pairings, near = _sifted(work, genomes, threads) if work.sifts else (work.pairings, [])
    while True:
        backlog = None if work.own_alignments is None else Backlog(work.own_alignments)
        measurer = Measurer(engine_for(work.settings, work.store, backlog), genomes, threads)
        join = BlockMeasurer(measurer, work.settings.pack_size).join
        packs = [join(pairing, work.choice, work.threshold) for pairing in pairings]
        if backlog is None or not backlog.pairs:
            return PackResults(packs, [], near)
        if backlog.seconds > 2 * backlog.own_share:  # less is not worth a wait in the queue
            return PackResults([], backlog.pairs)


def _sifted(work: PackWork, genomes: IndexFile, threads: int) -> tuple[list[Pairing], list[int]]:
    """The pairings with only the references that their packs are near, and the ranks of those."""
    least = engine_for(work.settings, work.store).least_contained(work.threshold)
    pairings, near = [], []
    for pairing in work.pairings:
        assert pairing.anchors is not None
        references, new = genomes.blobs[pairing.anchors.ranks], genomes.blobs[pairing.pack.ranks]
        anchors = pairing.anchors.select(near_references(references, new, least, threads))
        if len(anchors.ranks):
            pairings.append(replace(pairing, anchors=anchors))
            near += anchors.ranks.tolist()
    return pairings, near


def measure_blocks(done: Path, threads: int) -> None:
    """Save all distances of some packs, for a search of the threshold."""
    work = work_of(done, PackWork)
    genomes = load(work.indexes, IndexFile)
    measurer = Measurer(engine_for(work.settings, work.store), genomes, threads)
    blocks = list(map(measurer.all_distances, work.pairings))
    with atomic_path(done) as temporary, open(temporary, "wb") as file:
        np.savez(file, *blocks)
