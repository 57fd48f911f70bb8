"""How genomes are dealt into packs: by taxon first, and in which order when there is no closing."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import xxhash

from genomill.compute.arrays import Array
from genomill.config.dereplicate import RunSettings
from genomill.dereplicate.engine import Indexed
from genomill.errors import GenomillError
from genomill.genomes.collection import Collection
from genomill.genomes.columns import Genomes
from genomill.genomes.products import Signature
from genomill.genomes.taxonomy.lineage import RANKS
from genomill.steps.arrays import Integers
from genomill.store.shards import Blobs, read_small


@dataclass(frozen=True)
class Packing:
    places: Integers  # of each genome in the line that is cut into packs
    seed: int
    taxa: list[Integers] | None  # for the indirect strategy
    references: int  # how many of the best ranks are references
    mean_index_bytes: float

    def order(
        self, indexes: Callable[[Array], Sequence[Indexed]], ranks: Array, round: int
    ) -> Array:
        """Ties are shuffled, so that a species of many packs meets itself in time."""
        # By a hash, since numpy does not promise the same shuffle in every version.
        texts = [f"{self.seed} {round} {one.source.checksum}".encode() for one in indexes(ranks)]
        keys = np.array([xxhash.xxh3_64_intdigest(text) for text in texts], np.uint64)
        return np.asarray(ranks[np.lexsort((keys, self.places[ranks]))])


def packing_of(
    ranked: Genomes, indexes: Blobs, collection: Collection, run: RunSettings
) -> Packing:
    taxa = _taxon_groups(ranked, run.split_by) if run.split_by else None
    if run.closing or run.packing == "random":
        places = np.zeros(len(ranked), int)
    elif run.packing == "similarity":
        stored = read_small(collection.blobs[Signature()].of(ranked.checksums))
        signatures = np.frombuffer(b"".join(stored), np.uint32).reshape(len(ranked), -1)
        places = np.argsort(similarity_order(signatures, ranked.metrics["gc_percent"]))
    else:
        own = ranked.lineage_of_each()
        lineages = sorted(set(own), key=lambda line: (not any(line), line))
        numbers = {lineage: number for number, lineage in enumerate(lineages)}
        places = np.array([numbers[lineage] for lineage in own])
    references = int(ranked.is_reference.sum())
    return Packing(places, run.seed, taxa, references, max(float(indexes.sizes.mean()), 1))


def _taxon_groups(ranked: Genomes, rank: str) -> list[Array]:
    """The genomes of each taxon of this rank. Those without one are in no group."""
    groups, place = defaultdict(list), RANKS.index(rank)
    for number, lineage in enumerate(ranked.lineage_of_each()):
        if lineage[place]:
            groups[lineage[place]].append(number)
    if not groups:
        raise GenomillError(f"`split_by: {rank}` needs lineages, and no genome's has a {rank}")
    return [np.array(group) for group in groups.values() if len(group) > 1]


def similarity_order(signatures: Array, gc: Array) -> Array:
    """Genomes that agree in a pair of hashes, or are linked by such, together; groups by GC."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    size, bands = len(signatures), signatures.view(np.uint64)
    _, band_numbers = np.unique(bands.ravel(), return_inverse=True)
    genomes = np.repeat(np.arange(size), bands.shape[1])
    nodes = size + band_numbers.max() + 1
    links = coo_array((np.ones(len(genomes), bool), (genomes, size + band_numbers)), (nodes, nodes))
    groups = connected_components(links, directed=False)[1][:size]
    group_gc = np.bincount(groups, gc)[groups] / np.bincount(groups)[groups]
    return np.lexsort((bands[:, 0], groups, group_gc))
