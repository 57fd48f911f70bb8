"""Packs that are too large to be compared all against all.

They are taken in blocks, best first. An index of their sketches then names the few other genomes
that a block's representatives need to meet. The result is that of comparing all against all.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from genomill.compute.arrays import Array
from genomill.dereplicate.clustering import Pack
from genomill.dereplicate.engine import Indexed, index_bytes
from genomill.dereplicate.greedy import Choice, Measurer, Pairing
from genomill.kmers.relatives import Read, RelativeIndex
from genomill.steps.progress import counting

# Unrelated genomes share up to 1% of their k-mers, so an index cannot single out less than this.
_LEAST_TELLING = 0.02
_MOST_GENOMES, _MOST_SKETCH_BYTES = 250_000, 4 << 30  # in one index
_INDEX_MB, _INDEX_OVER_SKETCHES = 20, 2.5
_SECONDS_A_LOOKUP, _SECONDS_A_BYTE = 3e-5, 3e-9
_BYTES_A_PAIR = 40  # the counts of each thread, and the matrices made from them


@dataclass(frozen=True)
class BlockMeasurer:
    """A Measurer for pairings of any size, which gives it `block` genomes at a time."""

    measurer: Measurer
    block: int

    def most_genomes(self, threshold: float, mean_sketch_bytes: float) -> int:
        """How many one job can settle."""
        if self.measurer.engine.least_contained(threshold) < _LEAST_TELLING:
            return self.block
        return max(self.block, min(_MOST_GENOMES, int(_MOST_SKETCH_BYTES / mean_sketch_bytes)))

    def cost(self, pairing: Pairing) -> tuple[float, int]:
        """Estimates of its CPU seconds and its MB of memory."""
        engine, genomes = self.measurer.engine, self.measurer.indexes(pairing.ranks)
        if self._is_small(pairing):
            memory = engine.index_mb(genomes) + (2 * pairing.pairs * _BYTES_A_PAIR >> 20)
            return engine.cpu_seconds(genomes, pairing.pairs), memory
        pack = genomes[-len(pairing.pack.ranks) :]
        block = min(self.block, len(pack))
        seconds = len(genomes) * _SECONDS_A_LOOKUP + index_bytes(genomes) * _SECONDS_A_BYTE
        memory = _INDEX_MB + (int(_INDEX_OVER_SKETCHES * index_bytes(pack)) >> 20)
        memory += engine.index_mb(genomes[: 2 * block]) + (2 * block**2 * _BYTES_A_PAIR >> 20)
        return seconds + engine.cpu_seconds(pack, len(pack) * block), memory

    def join(self, pairing: Pairing, choice: Choice, threshold: float) -> Pack:
        """As `Measurer.join`."""
        if self._is_small(pairing):
            return self.measurer.join(pairing, choice, threshold)
        everyone = np.arange(len(pairing.pack.ranks))
        pack, changed = pairing.pack.select(everyone), np.zeros(len(everyone), bool)
        least = self.measurer.engine.least_contained(threshold)
        genomes, threads = self.measurer.indexes(pack.ranks), self.measurer.threads
        index = RelativeIndex(*sketches_of(genomes), least, not pairing.anchors, threads)

        def join_some(places: Array, anchors: Pack | None) -> None:
            part = Pairing(pack.select(places), anchors, pairing.references)
            joined = self.measurer.join(part, choice, threshold)
            changed[pack.take(joined)] = True

        def taking_members(some: Pack) -> Array:
            return np.flatnonzero((some.owners == some.ranks) | (choice == "loose"))

        size = len((pairing.anchors or pack).ranks)
        starts = range(0, size, self.block)
        for start in counting(starts, len(starts), f"blocks of {self.block:,} genomes"):
            places = np.arange(start, min(start + self.block, size))
            is_wanted = pack.ranks >= pairing.references
            if not pairing.anchors:
                places = places[taking_members(pack.select(places))]
                if len(places) > 1:
                    join_some(places, None)
                is_wanted[places] = False
            anchors = (pairing.anchors or pack).select(places)
            if not len((anchors := anchors.select(taking_members(anchors))).ranks):
                continue
            if choice != "nearest":
                is_wanted &= pack.owners > anchors.owners.min()
            if not is_wanted.any():
                continue
            sketches = sketches_of(self.measurer.indexes(anchors.ranks))
            has_relatives, is_relative = index.relatives(*sketches, is_wanted)
            relatives = np.flatnonzero(is_relative)
            for first in range(0, len(relatives), self.block):
                join_some(relatives[first : first + self.block], anchors.select(has_relatives))
        return pack.select(changed)

    def _is_small(self, pairing: Pairing) -> bool:
        return all(len(one.ranks) <= self.block for one in (pairing.pack, pairing.anchors) if one)


def sketches_of(genomes: Sequence[Indexed]) -> tuple[Read, Array]:
    sizes = np.array([genome.blob.size // 4 for genome in genomes], np.int64)
    return lambda number: genomes[number].blob.read(np.uint32), sizes
