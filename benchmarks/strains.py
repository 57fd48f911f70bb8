"""The genomes of one much-sequenced species: phylogroups of strains, and isolates of those."""

from collections.abc import Iterator, Sequence

import numpy as np

from genomill.compute.arrays import Array
from genomill.genomes.simulate import cut, random_genome

_GENE, _ISLAND, _ISLANDS = 1000, 10_000, 1500
_ACCESSORY = 0.15  # of a genome
_PHYLOGROUPS = 8
# Substitutions a base since the parent, so strains of one phylogroup lie 0.3% to 1.6% apart,
# those of two up to 3%, and isolates of one strain under 0.2%.
_GROUP, _STRAIN, _ISOLATE = (0.003, 0.007), (0.0015, 0.008), (0, 0.001)


def simulate_strains(
    sizes: Sequence[int], length: int, seed: int
) -> Iterator[tuple[str, list[Array]]]:
    """Named drafts; `sizes` are the isolates of each strain. Islands come and go at every step."""
    rng = np.random.default_rng(seed)
    pool = random_genome(rng, _ISLANDS * _ISLAND, gc=0.45).reshape(_ISLANDS, -1)
    slots = round(length * _ACCESSORY / _ISLAND)

    def descend(
        parent: tuple[Array, Array], divergence: tuple[float, float], replaced: float
    ) -> tuple[Array, Array]:
        share = rng.uniform(*divergence)
        core, islands = (_unevenly_mutated(rng, part, share) for part in parent)
        new = rng.random(slots) < replaced
        islands[new] = pool[rng.choice(_ISLANDS, new.sum(), replace=False)]
        return core, islands

    ancestor = random_genome(rng, length - slots * _ISLAND), pool[:slots]
    groups = [descend(ancestor, _GROUP, 0.5) for _ in range(_PHYLOGROUPS)]
    for number, size in enumerate(sizes, 1):
        strain = descend(groups[rng.integers(_PHYLOGROUPS)], _STRAIN, 0.4)
        for isolate in range(1, size + 1):
            core, islands = descend(strain, _ISOLATE, 0.1)
            pairs = zip(np.array_split(core, slots), islands, strict=True)
            genome = np.concatenate([part for pair in pairs for part in pair])
            yield f"strain{number:04}_{isolate:03}", cut(rng, genome, int(rng.integers(1, 200)))


def _unevenly_mutated(rng: np.random.Generator, bases: Array, share: float) -> Array:
    """A copy whose genes have changed at different rates, as recombination leaves them."""
    rates = rng.gamma(0.5, 2 * share, bases.size // _GENE)
    genes = np.repeat(np.arange(len(rates)), rng.poisson(rates * _GENE))
    places = genes * _GENE + rng.integers(0, _GENE, len(genes))
    mutant = bases.copy()
    mutant.flat[places] = (mutant.flat[places] + rng.integers(1, 4, len(places))) % 4
    return mutant
