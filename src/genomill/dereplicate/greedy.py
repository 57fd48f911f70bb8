"""Greedy clustering in rank order. These functions are what the grid jobs run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from genomill.compute.arrays import Array
from genomill.dereplicate.engine import Engine, Indexed, Measured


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
    indexes: list[Indexed]


class Joins(NamedTuple):
    """The genomes whose owner a job has changed."""

    ranks: Array
    owners: Array
    distances: Array  # NaN where the link was to another member of the cluster
    aligned: Array


def cluster_packs(packs: Sequence[Pack], criterion: Criterion, threads: int = 1) -> list[Joins]:
    """Settle each pack by itself."""
    return [_join(pack, None, criterion, threads) for pack in packs]


def match_packs(
    settled: Pack, packs: Sequence[Pack], criterion: Criterion, threads: int = 1
) -> list[Joins]:
    """Let the genomes of each pack join the clusters of `settled`, which all rank above them."""
    return [_join(pack, settled, criterion, threads) for pack in packs]


def measure_members(
    clusters: Sequence[tuple[Indexed, list[Indexed]]], criterion: Criterion, threads: int = 1
) -> list[Measured]:
    """For each representative and its members, the distances between them."""
    measured = []
    for representative, members in clusters:
        with criterion.engine.compare(
            [representative], members, criterion.threshold, threads
        ) as pairs:
            measured.append(pairs.measure(0, np.arange(len(members))))
    return measured


def _join(pack: Pack, settled: Pack | None, criterion: Criterion, threads: int) -> Joins:
    size = len(pack.ranks)
    joins = Joins(pack.ranks, pack.owners.copy(), np.full(size, np.nan), np.zeros(size, bool))
    # Within one pack, a genome's owner is final by the time that its own turn comes.
    anchors = settled or pack._replace(owners=joins.owners)
    others = pack.indexes if settled else []
    with criterion.engine.compare(anchors.indexes, others, criterion.threshold, threads) as pairs:
        for row, rank in enumerate(anchors.ranks):
            owner = anchors.owners[row]
            if owner != rank and not criterion.loose:
                continue
            # Only pairs that could change something are measured.
            gaining = np.flatnonzero((joins.owners > owner) & (pack.ranks > rank))
            if len(columns := pairs.candidates(row, gaining)):
                distances, aligned = pairs.measure(row, columns)
                close = distances < criterion.threshold
                joins.owners[columns[close]] = owner
                joins.distances[columns[close]] = distances[close] if owner == rank else np.nan
                joins.aligned[columns[close]] = aligned[close]
    return Joins(*(values[joins.owners != pack.owners] for values in joins))
