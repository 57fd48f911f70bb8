"""OrthoANI: the mean identity of the fragments that are each other's best hit.

Sparse seeds place most fragments of a close pair. Dense ones are spent only on those left over.
"""

import math
from pathlib import Path

import numpy as np
import xxhash

from genomill.ani.ceilings import LEAST_FOR_A_SAMPLE, LEAST_SAMPLED, FragmentSample, ceiling_below
from genomill.ani.fragments import FRAGMENT, MIN_COLUMNS, cut_fragments
from genomill.ani.result import Ani
from genomill.ani.search import Alignments, BandSearch, without_chance
from genomill.ani.seeds import (
    DENSE,
    SPARSE,
    STRETCH,
    IndexedSeeds,
    find_bands,
    index_seeds,
    list_seeds,
    only_present,
)
from genomill.ani.synteny import judge_hits
from genomill.compute.arrays import Array
from genomill.compute.threads import thread_map
from genomill.io.fasta import MAX_TEXT_BYTES, Sequences, read_fasta

MAX_EXPECTED = 1e-15
# Karlin and Altschul's parameters for a reward and a penalty of 1.
_LAMBDA, _K = math.log(3), 1 / 3
# A fragment is placed by a hit over half of it or so, from end to end, at 88% identity.
_PLACED_OVERLAP, _PLACED_LOOSE_ENDS, _PLACED_SCORE = 480, 30, 0.76


class SeededGenome:
    """A genome that is ready to be aligned with many others."""

    def __init__(self, sequences: Sequences) -> None:
        self.fragments = cut_fragments(sequences)
        self.bases = self.fragments.bases
        self.digest = xxhash.xxh3_128_digest(self.bases.data)
        self.seeds = list_seeds(self.bases, np.arange(len(self.bases)), SPARSE)
        self._index: IndexedSeeds | None = None
        self._sample: FragmentSample | None = None

    @property
    def index(self) -> IndexedSeeds:
        """The genome's seeds, arranged for looking up. Made on first use."""
        if self._index is None:
            self._index = index_seeds(self.seeds, SPARSE)
        return self._index

    @property
    def sample(self) -> FragmentSample | None:
        """A sample of the genome's fragments, or None if it is too small to be sampled."""
        if self._sample is None and len(self.bases) > LEAST_SAMPLED:
            self._sample = FragmentSample.of(self.bases, self.index)
        return self._sample


def ani_of_files(a: str | Path, b: str | Path, threads: int = 2, max_length: int = 0) -> Ani:
    """Compare two FASTA files, each of up to 64 MiB of text, or twice `max_length` bytes."""
    most = max(MAX_TEXT_BYTES, 2 * max_length)
    first, second = thread_map(lambda path: SeededGenome(read_fasta(path, most)), (a, b), threads)
    return orthoani(first, second)


def orthoani(a: SeededGenome, b: SeededGenome, least: float = 0) -> Ani:
    """Compare two genomes. The result does not depend on their order.

    If they plainly have no ANI of `least` percent, the result may be only a ceiling.
    """
    if least >= LEAST_FOR_A_SAMPLE and (early := ruled_out(a, b.sample, least)):
        return early
    return search_whole(a, b, least)


def ruled_out(a: SeededGenome, sample: FragmentSample | None, least: float) -> Ani | None:
    """A ceiling below `least` percent, if the sample of another genome shows one."""
    if sample and (ceiling := sample.ceiling(a.bases, a.index)) < least:
        return Ani(ceiling, 0, 0, len(a.bases), sample.genome_fragments, is_ceiling=True)
    return None


def search_whole(a: SeededGenome, b: SeededGenome, least: float) -> Ani:
    """As `orthoani`, without a sample first."""
    if a.digest == b.digest:  # every fragment has its twin, even a repeat that gives no seed
        return Ani(100.0, len(a.bases), len(a.bases), len(a.bases), len(a.bases))
    # Equally good alignments can differ in their gaps, so the pair is always taken one way round.
    if (len(a.bases), a.digest) < (len(b.bases), b.digest):
        return search_whole(b, a, least).swapped()
    # Most seeds of a close pair are present, so sifting them would spare nothing.
    seeds = a.seeds if least >= LEAST_FOR_A_SAMPLE else only_present(a.seeds, b.index)
    sparse = BandSearch(a.bases, b.bases, find_bands(seeds, b.index, SPARSE), FRAGMENT)
    ceiling = ceiling_below(sparse.alignments, least)
    if ceiling := ceiling or ceiling_below(found := sparse.finish(), least):
        return Ani(ceiling, 0, 0, len(a.bases), len(b.bases), is_ceiling=True)
    open_a, open_b = _unplaced(found)
    if len(open_a) and len(open_b):
        index = index_seeds(list_seeds(b.bases, open_b, DENSE), DENSE)
        bands = find_bands(list_seeds(a.bases, open_a, DENSE, index), index, DENSE)
        bands = without_chance(a.bases, b.bases, bands)
        found += BandSearch(a.bases, b.bases, bands, STRETCH).widened()
    return _mean_identity(a, b, found)


def _unplaced(found: Alignments) -> list[Array]:
    """The fragments of either genome whose best hit may be yet to be found."""
    placing = (
        (found.overlap >= _PLACED_OVERLAP)
        & (found.columns >= found.overlap - _PLACED_LOOSE_ENDS)
        & (found.scores >= _PLACED_SCORE * found.overlap)
    )
    placing = np.append(placing, False)  # for -1, a fragment without any alignment
    return [np.flatnonzero(~placing[best]) for best in found.best_of_each()]


def _mean_identity(a: SeededGenome, b: SeededGenome, found: Alignments) -> Ani:
    forward, backward = (
        _only_hits(best, found, len(other.bases))
        for best, other in zip(found.best_of_each(), (b, a), strict=True)
    )
    mutual = found.mutual(forward, backward)
    identities = found.identical[mutual] / found.columns[mutual]
    first, second, reverse = found.first[mutual], found.second[mutual], found.reverse[mutual]
    synteny = judge_hits(a.fragments, b.fragments, first, second, reverse, 1 - identities)
    counted = identities[~synteny.paralogues].tolist()
    dropped = len(mutual) - len(counted)
    return Ani(
        100 * math.fsum(counted) / max(len(counted), 1),
        int(np.count_nonzero(forward >= 0)) - dropped,
        int(np.count_nonzero(backward >= 0)) - dropped,
        len(a.bases),
        len(b.bases),
        round(100 * synteny.present_a),
        round(100 * synteny.present_b),
    )


def _only_hits(best: Array, found: Alignments, target_fragments: int) -> Array:
    """With -1 where the best alignment is not significant, or too short."""
    search_space = FRAGMENT**2 * max(target_fragments, 1)
    least_score = math.log(_K * search_space / MAX_EXPECTED) / _LAMBDA
    enough = (found.scores >= least_score) & (found.columns >= MIN_COLUMNS)
    return np.where(np.append(enough, False)[best], best, -1)
