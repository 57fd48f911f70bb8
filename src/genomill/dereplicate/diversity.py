"""How well a dereplication keeps the phyla: the measures of Léonard et al. 2021."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from genomill.dereplicate.clustering import Clustering
from genomill.genomes.columns import Genomes


class Diversity(NamedTuple):
    genomes: Counter[str]  # by phylum, as are the representatives
    representatives: Counter[str]
    kept_after: list[int]  # the phyla left after each round
    redundancy: float | None  # representatives for each phylum kept
    mixed: dict[int, Counter[str]]  # the phyla of each cluster that has several


def diversity_of(ranked: Genomes, clustering: Clustering) -> Diversity | None:
    """None without any phylum. Genomes that have none make no cluster mixed."""
    phyla = [lineage[1] for lineage in ranked.lineage_of_each()]
    if not any(phyla):
        return None
    clusters: dict[int, Counter[str]] = defaultdict(Counter)
    for rank in np.flatnonzero(np.bincount(clustering.owners)[clustering.owners] > 1).tolist():
        if phyla[rank]:
            clusters[int(clustering.owners[rank])][phyla[rank]] += 1
    chosen = Counter(filter(None, (phyla[rank] for rank in clustering.representatives)))
    return Diversity(
        Counter(filter(None, phyla)),
        chosen,
        [len({phyla[rank] for rank in left.tolist()} - {""}) for left in clustering.left_after],
        len(clustering.representatives) / len(chosen) if chosen else None,
        {owner: counts for owner, counts in sorted(clusters.items()) if len(counts) > 1},
    )
