"""One dereplication, from a prepared collection to its clusters."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from genomill.ani.aligner import Source
from genomill.compute.arrays import Array
from genomill.config.dereplicate import RunSettings
from genomill.dereplicate.ani import AniEngine
from genomill.dereplicate.engine import Engine, Indexed
from genomill.dereplicate.exact import ExactEngine
from genomill.dereplicate.packing import pack_order
from genomill.dereplicate.ranking import rank_genomes
from genomill.dereplicate.rounds import Clusterer, Clustering, Round
from genomill.dereplicate.search import search_threshold
from genomill.dereplicate.selection import Lists, select
from genomill.dereplicate.sketched import MashEngine
from genomill.errors import GenomillError, counted, some_of
from genomill.genomes.collection import Collection, Excluded, Genome
from genomill.genomes.products import Bitmap, index_for
from genomill.steps.context import Context
from genomill.steps.jobs import Steps
from genomill.steps.progress import say


@dataclass(frozen=True)
class Dereplication:
    settings: RunSettings
    ranked: list[Genome]  # best first, the order of everything in `clustering`
    scores: list[float]
    clustering: Clustering
    method: str  # of the distances that are not aligned
    excluded: list[Excluded]
    warnings: list[str]

    @property
    def sizes(self) -> Array:
        """For each genome, the size of the cluster that it represents, itself included; or 0."""
        return np.bincount(self.clustering.owners, minlength=len(self.ranked))

    def methods(self) -> list[str | None]:
        """What gave each genome's distance; None for a representative."""
        methods = np.where(self.clustering.aligned, "alignment", self.method).astype(object)
        methods[self.clustering.representatives] = None
        return list(methods)

    def memberships(self) -> list[dict[str, Any]]:
        """One row a genome, best first."""
        links = self.clustering.owners.tolist(), self.clustering.distances.tolist()
        return [
            {
                "genome": genome.name,
                "representative": self.ranked[owner].name,
                "distance": distance,
                "rank": rank,
                "checksum": genome.checksum,
            }
            for rank, (genome, owner, distance) in enumerate(
                zip(self.ranked, *links, strict=True), 1
            )
        ]


def engine_for(run: RunSettings, store: Path) -> Engine:
    if run.distance == "ani":
        return AniEngine(run.k, run.min_shared, run.align, store)
    if run.distance == "mash":
        return MashEngine(run.k)
    return ExactEngine(igf=run.distance == "igf", bitmaps=isinstance(index_for(run), Bitmap))


def dereplicate(
    collection: Collection, run: RunSettings, lists: Lists, context: Context, name: str = "main"
) -> Steps[Dereplication]:
    """Select, rank and cluster the genomes."""
    selection = select(collection, lists)
    excluded = sorted(collection.excluded + selection.left_out)
    if not selection.genomes:
        reasons = some_of([f"{row.genome} ({row.reason})" for row in excluded], 3)
        raise GenomillError(f"{name}: no genome is left to dereplicate. Excluded: {reasons}")
    ranked, scores = rank_genomes(selection.genomes, run.ranking, selection.priority)
    blobs, engine = collection.blobs[index_for(run)], engine_for(run, context.settings.store)
    indexes = [Indexed(blobs[genome.checksum], Source.of(genome)) for genome in ranked]
    clusterer = Clusterer(indexes, engine, run, pack_order(ranked, collection, run), context)
    say(f"{name}: clustering {counted(len(ranked), 'genome')}")

    def report_round(finished: Round) -> None:
        say(f"{name}: round {finished.round} leaves {finished.genomes_after:,}")

    def trial(threshold: float) -> Steps[Clustering]:
        tried = yield from clusterer.cluster(threshold)
        say(f"{name}: threshold {threshold:g} leaves {len(tried.representatives):,}")
        return tried

    if run.representatives is None:
        clustering = yield from replace(clusterer, on_round=report_round).cluster(run.threshold)
    else:
        clustering = yield from search_threshold(
            trial, run.representatives, engine.largest_threshold
        )
    yield from clusterer.measure(clustering)
    return Dereplication(
        run, ranked, scores, clustering, engine.method, excluded, selection.warnings
    )
