"""The exact engine: Jaccard and IGF distances on every k-mer."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from genomill.compute.arrays import Array
from genomill.compute.threads import thread_map
from genomill.dereplicate.engine import Comparison, Indexed, blobs_of, index_bytes
from genomill.kmers.bitmaps import count_shared_bits
from genomill.kmers.sets import count_shared_values
from genomill.store.shards import Blob, read_arrays

_WORD = np.dtype(np.uint64)


@dataclass(frozen=True)
class ExactEngine:
    igf: bool  # divide by the smaller set, not by the union
    bitmaps: bool  # the indexes are bitmaps, not sorted sets
    budget_bytes: int = 900 << 20
    method = "exact"
    largest_threshold = 1.0

    @contextmanager
    def compare(
        self, rows: Sequence[Indexed], columns: Sequence[Indexed], threshold: float, threads: int
    ) -> Iterator[Comparison]:
        shared, sizes = self.count(blobs_of(rows), blobs_of(columns), threads)
        first, second = sizes[: len(rows), None], sizes[-shared.shape[1] :]
        whole = np.minimum(first, second) if self.igf else first + second - shared
        with np.errstate(invalid="ignore"):
            matrix = (whole - shared) / whole
        yield Comparison.of_matrix(matrix, threshold)

    def count(
        self, rows: Sequence[Blob], columns: Sequence[Blob], threads: int
    ) -> tuple[Array, Array]:
        """The k-mers shared by each row and column, and each genome's distinct k-mers."""
        shared, sizes = np.zeros((), np.int64), np.zeros((), np.int64)
        for values, starts in self._slices([*rows, *columns], threads):
            if self.bitmaps:
                part = count_shared_bits(values.reshape(len(starts) - 1, -1), len(rows), threads)
            else:
                part = count_shared_values(values, starts, len(rows), threads)
            shared, sizes = shared + part[0], sizes + part[1]
            del values  # before the next slice is read
        return shared, sizes

    def cpu_seconds(self, genomes: Sequence[Indexed], pairs: int) -> float:
        size = index_bytes(genomes)
        return size * (4e-10 + 6e-12 * pairs / len(genomes)) if self.bitmaps else size * 2e-9

    def index_mb(self, genomes: Sequence[Indexed]) -> int:
        return min(index_bytes(genomes), self.budget_bytes) >> 20

    def _slices(self, blobs: Sequence[Blob], threads: int) -> Iterator[tuple[Array, Array]]:
        """The indexes end to end; if they pass the budget, one range of k-mers at a time."""
        count = math.ceil(sum(blob.size for blob in blobs) / self.budget_bytes)
        if count <= 1:
            yield read_arrays(blobs, _WORD, threads)
            return
        tops = np.array([(part << 64) // count for part in range(1, count)], np.uint64)

        def cuts_of(blob: Blob) -> list[int]:
            values = blob.read(_WORD)  # whole, so that it is verified
            even = np.arange(1, count) * len(values) // count
            return [0, *(even if self.bitmaps else np.searchsorted(values, tops)), len(values)]

        cuts = np.array(list(thread_map(cuts_of, blobs, threads)))
        for part in range(count):
            yield read_arrays(blobs, _WORD, threads, cuts[:, part], cuts[:, part + 1])
