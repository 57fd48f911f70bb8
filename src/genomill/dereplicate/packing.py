"""The order in which genomes are cut into packs when there is no closing."""

from collections.abc import Sequence

import numpy as np
import xxhash

from genomill.compute.arrays import Array
from genomill.config.dereplicate import RunSettings
from genomill.dereplicate.rounds import PackOrder
from genomill.genomes.collection import Collection, Genome
from genomill.genomes.products import Signature
from genomill.store.shards import read_arrays


def pack_order(ranked: Sequence[Genome], collection: Collection, run: RunSettings) -> PackOrder:
    if run.packing == "similarity" and not run.closing:
        blobs = [collection.blobs[Signature()][genome.checksum] for genome in ranked]
        signatures = read_arrays(blobs, np.dtype(np.uint32), 1)[0].reshape(len(ranked), -1)
        gc = np.array([genome.metrics["gc_percent"] for genome in ranked])
        places = np.argsort(similarity_order(signatures, gc))
        return lambda ranks, _round: ranks[np.argsort(places[ranks])]

    def shuffled(ranks: Array, number: int) -> Array:
        # A hash, since numpy does not promise the same shuffle in every version.
        texts = [f"{run.seed} {number} {ranked[rank].checksum}".encode() for rank in ranks]
        keys = np.array([xxhash.xxh3_64_intdigest(text) for text in texts], np.uint64)
        return ranks[np.argsort(keys, kind="stable")]

    if run.packing != "taxonomic" or run.closing:
        return shuffled
    lineages = sorted({genome.lineage for genome in ranked}, key=lambda line: (not any(line), line))
    numbers = {lineage: number for number, lineage in enumerate(lineages)}
    taxa = np.array([numbers[genome.lineage] for genome in ranked])

    def by_lineage(ranks: Array, number: int) -> Array:
        # Shuffled within a lineage, so that a species of many packs meets itself in time.
        line = shuffled(ranks, number)
        return line[np.argsort(taxa[line], kind="stable")]

    return by_lineage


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
