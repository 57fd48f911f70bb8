"""OrthoANI: the mean identity of the fragments that are each other's best hit."""

import math
from pathlib import Path

import numpy as np
import xxhash

from genomill.ani.banded import Bands, align_bands
from genomill.ani.result import Ani
from genomill.ani.seeds import FRAGMENT, STRETCH, Fragments, Hits, cut_fragments, find_hits
from genomill.compute.arrays import Array
from genomill.compute.threads import thread_map
from genomill.io.fasta import read_fasta

MIN_COLUMNS = 357  # 35% of a fragment
MAX_EXPECTED = 1e-15
# Karlin and Altschul's parameters for a reward and a penalty of 1.
_LAMBDA, _K = math.log(3), 1 / 3
_LONGEST_GAP = 44  # what blastn's drop-off of 150 bits lets an alignment cross
_MARGIN, _WIDTH_STEP = 11, 8


def ani_of_files(a: str | Path, b: str | Path, threads: int = 2) -> Ani:
    """Compare two FASTA files."""
    return orthoani(*thread_map(lambda path: cut_fragments(read_fasta(path)), (a, b), threads))


def orthoani(a: Fragments, b: Fragments) -> Ani:
    """Compare two genomes from `cut_fragments`. The result does not depend on their order."""
    digest_a, digest_b = (xxhash.xxh3_128_digest(genome.bases.data) for genome in (a, b))
    if digest_a == digest_b:  # every fragment has its twin, even a repeat that gives no seed
        return Ani(100.0, *[len(a.bases)] * 4)
    # Equally good alignments can differ in their gaps, so the pair is always taken one way round.
    if digest_a > digest_b:
        return orthoani(b, a).swapped()
    bands, promise = _bands(find_hits(a, b))
    scores, identical, columns = _align_promising(a, b, bands, promise)
    forward = _best_hits(bands.first, bands.second, scores, columns, len(b.bases))
    backward = _best_hits(bands.second, bands.first, scores, columns, len(a.bases))
    mutual = np.intersect1d(forward, backward)
    identity = math.fsum(identical[mutual] / columns[mutual]) / max(len(mutual), 1)
    return Ani(100 * identity, len(forward), len(backward), len(a.bases), len(b.bases))


def _bands(hits: Hits) -> tuple[Bands, Array]:
    """A band around each run of diagonals that one alignment could join, and the score in reach."""
    first, second, reverse, diagonals, stretches = hits
    same_pair = (np.diff(first) == 0) & (np.diff(second) == 0) & (np.diff(reverse) == 0)
    breaks = ~same_pair | (np.diff(diagonals) > _LONGEST_GAP)
    starts = np.flatnonzero(np.append(True, breaks)[: len(first)])
    low, high = diagonals[starts], np.maximum.reduceat(diagonals, starts)
    # Few different widths keep the vectors full.
    widths = -(-(high - low + 1 + 2 * _MARGIN) // _WIDTH_STEP) * _WIDTH_STEP
    lowest = (low + high + 1 - widths) // 2
    overlap = FRAGMENT - np.maximum(np.maximum(low, -high), 0)
    seeded = np.bitwise_count(np.bitwise_or.reduceat(1 << stretches, starts)).astype(np.int64)
    promise = np.minimum(overlap, (seeded + 1) * STRETCH)
    return Bands(
        first[starts], second[starts], reverse[starts], lowest, lowest + widths - 1
    ), promise


def _align_promising(a: Fragments, b: Fragments, bands: Bands, promise: Array) -> Array:
    """Align each fragment's likeliest band, then only those that could still be a best hit."""
    results = np.zeros((3, len(promise)), np.int64)

    def fragments_best(values: Array) -> Array:
        """For each band, the lesser of its two fragments' highest values."""
        sides = []
        for genome, fragments in ((a, bands.first), (b, bands.second)):
            highest = np.zeros(len(genome.bases), np.int64)
            np.maximum.at(highest, fragments, values)
            sides.append(highest[fragments])
        return np.asarray(np.minimum(*sides))

    def align(chosen: Array) -> None:
        results[:, chosen] = align_bands(a.bases, b.bases, Bands(*(part[chosen] for part in bands)))

    align(likeliest := promise == fragments_best(promise))
    align(~likeliest & (promise >= fragments_best(results[0])))
    return results


def _best_hits(
    queries: Array, targets: Array, scores: Array, columns: Array, target_fragments: int
) -> Array:
    """The alignments that are their query's best, and are significant and long enough."""
    order = np.lexsort((targets, -scores, queries))
    best = order[np.diff(queries[order], prepend=-1) != 0]
    search_space = FRAGMENT**2 * max(target_fragments, 1)
    least_score = math.log(_K * search_space / MAX_EXPECTED) / _LAMBDA
    return np.asarray(best[(scores[best] >= least_score) & (columns[best] >= MIN_COLUMNS)])
