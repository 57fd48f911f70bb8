"""A run's genomes before clustering, and its clusters after."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from genomill.catalog.records import Membership
from genomill.catalog.rows import finite_or_none
from genomill.compute.arrays import Array
from genomill.config.dereplicate import RunSettings
from genomill.dereplicate.changes import Change
from genomill.dereplicate.clustering import Clustering
from genomill.dereplicate.diversity import Diversity, diversity_of
from genomill.genomes.collection import Excluded
from genomill.genomes.columns import Genomes
from genomill.steps.arrays import Packed
from genomill.steps.tasks import StoredArrays
from genomill.store.shards import Blob


@dataclass(frozen=True)
class Candidates:
    """The genomes that take part in a run."""

    ranked: Genomes  # best first, the order of everything in a Clustering
    scores: Packed
    excluded: list[Excluded]
    warnings: list[str]
    markers: list[Blob]  # if there is to be a tree
    arrays: list[StoredArrays]  # as in an Outcome


@dataclass(frozen=True)
class Dereplication(Candidates):
    settings: RunSettings
    clustering: Clustering
    method: str  # of the distances that are not aligned
    store: Path
    changes: list[Change] | None = None  # since the previous run, if there was one

    @cached_property
    def representatives(self) -> Genomes:
        return self.ranked.take(self.clustering.representatives)

    @cached_property
    def diversity(self) -> Diversity | None:
        return diversity_of(self.ranked, self.clustering)

    @property
    def sizes(self) -> Array:
        """For each genome, the size of the cluster that it represents, itself included; or 0."""
        return np.bincount(self.clustering.owners, minlength=len(self.ranked))

    def methods(self) -> list[str | None]:
        """What gave each genome's distance; None for a representative."""
        methods = np.where(self.clustering.aligned, "alignment", self.method).astype(object)
        methods[self.clustering.representatives] = None
        return list(methods.tolist())

    def memberships(self) -> list[Membership]:
        """One row a genome, best first."""
        names, state = self.ranked.names, self.clustering
        owners = map(names.__getitem__, state.owners.tolist())
        distances = finite_or_none(state.distances)
        ranks = range(1, len(names) + 1)
        return list(map(Membership, ranks, names, self.ranked.checksums, owners, distances))
