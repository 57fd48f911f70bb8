"""How far each contig's codon use and composition lie from those of the rest of its genome."""

import numpy as np

from genomill.compute.arrays import Array, u64
from genomill.compute.jit import kernel
from genomill.genomes.checks.frames import AS_READ
from genomill.genomes.checks.genes import Genes, reading_of

WORDS = 256  # a codon and the base after it
CODONS_OF_EQUAL_NOISE = 4000  # in a contig of so many, chance equals the variation of real genes
_FLOOR = 0.1 / WORDS
_SPREADS = (0.7, 1.8)  # of one genome; a wider one is of two in equal parts


@kernel
def count_words(genes: Genes, rows: Array, count: int) -> Array:
    """`count` x WORDS, where each gene adds to its row, or to none if that is negative."""
    words = np.zeros((count, WORDS), np.int32)
    for gene in np.flatnonzero(rows >= 0):
        place, step = reading_of(genes.starts[gene], genes.lengths[gene], genes.strands[gene])
        as_read = AS_READ[genes.strands[gene]]
        counts, codon = words[rows[gene]], u64(as_read[genes.codons[place]])
        for _ in range(genes.lengths[gene] // 3 - 1):
            place += step
            following = u64(as_read[genes.codons[u64(place)]])
            counts[codon << u64(2) | following >> u64(4)] += 1
            codon = following
    return words


def residuals(words: Array, host: Array) -> Array:
    expected = host / host.sum()
    shares = words / words.sum(axis=1, keepdims=True)
    return np.asarray((shares - expected) / np.sqrt(expected + _FLOOR))


def deviations(words: Array, axes: Array) -> Array:
    """Squared distances along the axes that tell genomes apart: about 1 for an ordinary contig.

    They are measured from the most typical half of the genome, in units of that half's own spread.
    """
    codons, core = words.sum(axis=1), np.ones(len(words), bool)
    scaled = axes / np.sqrt(words.sum(axis=0) / codons.sum() + _FLOOR)[:, None]
    sums = words.astype(float) @ scaled
    places, noise = sums / codons[:, None], 1 + CODONS_OF_EQUAL_NOISE / codons
    for _ in range(4):
        centre = sums[core].sum(axis=0) / codons[core].sum()
        distances = np.square(places - centre).mean(axis=1) / noise
        order = np.argsort(distances, kind="stable")
        middle = distances[order[np.searchsorted(np.cumsum(codons[order]), codons.sum() / 2)]]
        core = distances <= middle
    return np.asarray(distances / np.clip(middle, *_SPREADS))
