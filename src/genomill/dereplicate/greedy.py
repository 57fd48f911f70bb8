"""Greedy clustering in rank order. These functions are what the grid jobs run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from genomill.compute.arrays import Array
from genomill.dereplicate.engine import Engine
from genomill.store.shards import Blob


@dataclass(frozen=True)
class Criterion:
    """When a genome joins a cluster: if it is closer than `threshold` to its representative."""

    engine: Engine
    threshold: float
    loose: bool  # or to any of its better-ranked members


class Pack(NamedTuple):
    """Genomes in rank order. A genome is known by its rank, from 0."""

    ranks: Array
    owners: Array  # the best cluster found for each so far; its own rank if none
    indexes: list[Blob]


class Joins(NamedTuple):
    """The genomes whose owner a job has changed."""

    ranks: Array
    owners: Array
    distances: Array  # NaN where the link was to another member of the cluster


def cluster_packs(packs: Sequence[Pack], criterion: Criterion, threads: int = 1) -> list[Joins]:
    """Settle each pack by itself."""
    return [_join(pack, None, criterion, threads) for pack in packs]


def match_packs(
    settled: Pack, packs: Sequence[Pack], criterion: Criterion, threads: int = 1
) -> list[Joins]:
    """Let the genomes of each pack join the clusters of `settled`, which all rank above them."""
    return [_join(pack, settled, criterion, threads) for pack in packs]


def measure_members(
    clusters: Sequence[tuple[Blob, list[Blob]]], engine: Engine, threads: int = 1
) -> list[Array]:
    """For each representative and its members, the distances between them."""
    return [
        engine.compare([representative], members, engine.largest_threshold, threads).distances(
            0, np.arange(len(members))
        )
        for representative, members in clusters
    ]


def _join(pack: Pack, settled: Pack | None, criterion: Criterion, threads: int) -> Joins:
    owners, distances = pack.owners.copy(), np.full(len(pack.ranks), np.nan)
    # Within one pack, a genome's owner is final by the time that its own turn comes.
    anchors = settled or pack._replace(owners=owners)
    comparison = criterion.engine.compare(
        anchors.indexes, pack.indexes if settled else [], criterion.threshold, threads
    )
    for row, rank in enumerate(anchors.ranks):
        owner = anchors.owners[row]
        if owner != rank and not criterion.loose:
            continue
        # Only pairs that could change something are measured.
        gaining = comparison.candidates[row] & (owners > owner) & (pack.ranks > rank)
        if len(columns := np.flatnonzero(gaining)):
            measured = comparison.distances(row, columns)
            close = measured < criterion.threshold
            owners[columns[close]] = owner
            distances[columns[close]] = measured[close] if owner == rank else np.nan
    changed = owners != pack.owners
    return Joins(pack.ranks[changed], owners[changed], distances[changed])
