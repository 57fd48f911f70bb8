"""How near the representatives lie to each other: the far side of the threshold."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from genomill.ani.aligner import aligning
from genomill.ani.estimates import estimate
from genomill.ani.sketch_pairs import SketchPairs
from genomill.compute.arrays import Array
from genomill.dereplicate.engine import Indexed, blobs_of
from genomill.dereplicate.large_packs import sketches_of
from genomill.dereplicate.packs import IndexFile
from genomill.dereplicate.result import Dereplication
from genomill.dereplicate.sifting import NEIGHBOURS_CONTAIN
from genomill.kmers.relatives import RelativeIndex

_MOST_SOUGHT, _BLOCK = 1000, 2000


class Neighbours(NamedTuple):
    """Representatives by their ranks, each with the other that shares most of their k-mers."""

    sought: int  # how many were looked at: an even sample of those that are no references
    ranks: Array  # those of them that have any within reach
    nearest: Array
    distances: Array  # estimated from sketches, or aligned where those say that they should merge


def nearest_representatives(result: Dereplication, genomes: IndexFile) -> Neighbours | None:
    """Only for the distance `ani`."""
    if result.settings.distance != "ani":
        return None
    others = result.clustering.representatives
    sought = others[~result.ranked.is_reference[others]]
    if (near := result.clustering.near_references) is not None:
        others = np.append(near, sought)
    sought = sought[:: len(sought) // _MOST_SOUGHT + 1]
    sampled = len(sought)
    if len(others) > _BLOCK:
        index = RelativeIndex(*sketches_of(genomes(sought)), NEIGHBOURS_CONTAIN, False, 1)
        selves = np.where(np.isin(others, sought), sought.searchsorted(others), -1)
        everyone = np.ones(len(sought), bool)
        is_near, has_any = index.relatives(*sketches_of(genomes(others)), everyone, selves)
        sought, others = sought[has_any], others[is_near]
    most = np.full(len(sought), NEIGHBOURS_CONTAIN)
    nearest, distances = np.zeros(len(sought), int), np.full(len(sought), np.nan)
    for start in range(0, len(others) if len(sought) else 0, _BLOCK):
        block = others[start : start + _BLOCK]
        columns = [] if np.array_equal(block, sought) else blobs_of(genomes(block))
        pairs = SketchPairs(blobs_of(genomes(sought)), columns, 1)
        contained = np.where(sought[:, None] == block, 0, pairs.containment)
        best = contained.argmax(axis=1)
        for row in np.flatnonzero(contained.max(axis=1) > most).tolist():
            most[row], nearest[row] = contained[row, best[row]], block[best[row]]
            distances[row] = estimate(pairs, row, best[[row]], result.settings.k).distance[0]
    if result.settings.align != "never":
        doubtful = np.flatnonzero(distances < result.clustering.threshold)
        distances[doubtful] = _aligned(
            genomes(sought[doubtful]), genomes(nearest[doubtful]), result.store
        )
    is_found = ~np.isnan(distances)
    return Neighbours(sampled, sought[is_found], nearest[is_found], distances[is_found])


def _aligned(some: Sequence[Indexed], others: Sequence[Indexed], store: Path) -> list[float]:
    """Their distances. It is NaN if too little aligns to give one."""
    with aligning(store, 1) as aligner:
        pairs = aligner.align([(a.source, b.source, 0) for a, b in zip(some, others, strict=True)])
    return [np.nan if pair.ani is None else 1 - pair.ani / 100 for pair in pairs]
