"""Relatives of a genome that differ from it as real ones do, and partial copies."""

from collections.abc import Sequence

import numpy as np

from genomill.compute.arrays import Array
from genomill.genomes.simulate import cut, mutate, random_genome

_GENE = 1000


def relative(rng: np.random.Generator, genome: Array, divergence: float) -> list[Array]:
    """A draft whose genes evolve at different rates, with indels and one gene in 20 replaced."""
    genes = np.array_split(genome & 3, len(genome) // _GENE)
    rates = rng.gamma(3, size=len(genes))
    changed = []
    for gene, rate in zip(genes, rates / rates.mean(), strict=True):
        gene = mutate(rng, gene, min(divergence * rate, 0.3))
        for _ in range(rng.poisson(divergence * rate * 20)):
            place, inserted, deleted = (
                rng.integers(len(gene)),
                *rng.permutation([0, rng.geometric(0.3)]),
            )
            gene = np.concatenate(
                [gene[:place], random_genome(rng, inserted), gene[place + deleted :]]
            )
        changed.append(gene if rng.random() > 0.05 else random_genome(rng, _GENE))
    contigs = cut(rng, np.concatenate(changed), 1 + len(genome) // 50_000)
    return [3 - contig[::-1] if rng.random() < 0.5 else contig for contig in contigs]


def partial(rng: np.random.Generator, contigs: Sequence[Array], share: float) -> list[Array]:
    """About this share of a genome, in pieces such as a metagenome bin has."""
    pieces = [piece for one in contigs for piece in cut(rng, one, 1 + len(one) // 8000)]
    return [piece for piece in pieces if rng.random() < share]
