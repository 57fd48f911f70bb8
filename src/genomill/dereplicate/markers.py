"""The markers engine: the share of differing residues in the aligned ribosomal proteins."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from genomill.compute.arrays import Array, u8
from genomill.compute.jit import kernel
from genomill.dereplicate.engine import Comparison, Indexed, blobs_of, index_bytes
from genomill.genomes.checks.findings import ALIGNMENT_OFFSET
from genomill.store.shards import Blob, read_arrays

_BLOCK = 192  # so many columns can be counted in a byte, which vectorises best


def read_alignment(blobs: Sequence[Blob], threads: int = 1) -> Array:
    """Genomes x columns: a letter, or 0 where a genome has none."""
    stored = read_arrays(blobs, np.dtype(np.uint8), threads)[0].reshape(len(blobs), -1)
    return np.ascontiguousarray(stored[:, ALIGNMENT_OFFSET:])


@dataclass(frozen=True)
class MarkerEngine:
    method = "markers"
    largest_threshold = 1.0

    @contextmanager
    def compare(
        self, rows: Sequence[Indexed], columns: Sequence[Indexed], threshold: float, threads: int
    ) -> Iterator[Comparison]:
        first = read_alignment(blobs_of(rows), threads)
        second = read_alignment(blobs_of(columns), threads) if columns else first
        yield Comparison.of_distances(lambda row, some: mismatch_shares(first[row], second, some))

    def cpu_seconds(self, genomes: Sequence[Indexed], pairs: int) -> float:
        return 2e-5 * len(genomes) + 2e-7 * pairs

    def index_mb(self, genomes: Sequence[Indexed]) -> int:
        return 2 * index_bytes(genomes) >> 20


@kernel
def mismatch_shares(genome: Array, others: Array, rows: Array) -> Array:
    """Among the columns where both have a residue; NaN without any."""
    shares = np.empty(len(rows))
    for place, row in enumerate(rows):
        shared = different = 0
        for start in range(0, len(genome), _BLOCK):
            one, other = genome[start : start + _BLOCK], others[row, start : start + _BLOCK]
            both = unlike = u8(0)
            for column in range(len(one)):
                present = (one[column] != 0) & (other[column] != 0)
                both = u8(both + u8(present))
                unlike = u8(unlike + u8(present & (one[column] != other[column])))
            shared, different = shared + int(both), different + int(unlike)
        shares[place] = different / shared
    return shares
