"""The sketch engine: Mash's distance, and ANI estimated within the regions two genomes share."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from genomill.compute.arrays import Array
from genomill.compute.threads import map_ranges
from genomill.config.dereplicate import MAX_ANI_DISTANCE
from genomill.dereplicate.engine import Comparison
from genomill.kmers.conservation import conserved_shares
from genomill.kmers.sets import count_shared_values
from genomill.kmers.sketches import distinct_markers
from genomill.store.shards import Blob, read_arrays

_PAIRS_A_THREAD = 8  # fewer are not worth starting one


class SketchPairs:
    """The sketches of some rows and columns, and the markers that each pair shares."""

    def __init__(self, rows: Sequence[Blob], columns: Sequence[Blob], threads: int) -> None:
        self._markers, self._starts = read_arrays([*rows, *columns], np.dtype(np.uint32), threads)
        self._threads = threads
        sketches = np.split(self._markers, self._starts[1:-1])

        def as_sets(start: int, stop: int) -> list[Array]:
            return [distinct_markers(markers) for markers in sketches[start:stop]]

        sets = [one for some in map_ranges(as_sets, len(sketches), threads) for one in some]
        starts = np.cumsum([0, *map(len, sets)])
        values = np.concatenate(sets)
        del sets
        self.shared, sizes = count_shared_values(values, starts, len(rows), threads)
        self._first_column = len(sizes) - self.shared.shape[1]
        self.row_sizes, self.column_sizes = sizes[: len(rows), None], sizes[self._first_column :]

    def conserved(self, row: int, columns: Array) -> Array:
        """For each pair, the share of k-mers conserved where both genomes have the sequence."""
        others = columns + self._first_column

        def shares(start: int, stop: int) -> Array:
            return conserved_shares(self._markers, self._starts, row, others[start:stop])

        threads = min(self._threads, len(others) // _PAIRS_A_THREAD)
        return np.concatenate([[], *map_ranges(shares, len(others), threads)])


@dataclass(frozen=True)
class _SketchEngine:
    k: int
    largest_threshold = MAX_ANI_DISTANCE

    def cpu_seconds(self, genomes: Sequence[Blob], pairs: int) -> float:
        return sum(blob.size for blob in genomes) * 1e-8 + pairs * 1e-7

    def index_mb(self, genomes: Sequence[Blob]) -> int:
        return 3 * sum(blob.size for blob in genomes) >> 20


class MashEngine(_SketchEngine):
    def compare(
        self, rows: Sequence[Blob], columns: Sequence[Blob], threshold: float, threads: int
    ) -> Comparison:
        pairs = SketchPairs(rows, columns, threads)
        # Ondov et al. 2016: -ln(2j / (1 + j)) / k, where 2j / (1 + j) is shared / the mean size.
        with np.errstate(divide="ignore", invalid="ignore"):
            matrix = np.log((pairs.row_sizes + pairs.column_sizes) / (2.0 * pairs.shared)) / self.k
        return Comparison.of_matrix(np.minimum(matrix, 1), threshold)


@dataclass(frozen=True)
class AniEngine(_SketchEngine):
    min_shared: float

    def compare(
        self, rows: Sequence[Blob], columns: Sequence[Blob], threshold: float, threads: int
    ) -> Comparison:
        pairs = SketchPairs(rows, columns, threads)
        # containment = shared fraction x identity^k, which bounds it for any pair that can merge.
        containment = pairs.shared / np.maximum(np.minimum(pairs.row_sizes, pairs.column_sizes), 1)
        least = self.min_shared * (1 - threshold) ** self.k * (1 - 1e-9)

        def distances(row: int, others: Array) -> Array:
            contained = containment[row, others]
            conserved = np.maximum(pairs.conserved(row, others), contained)
            enough = (contained >= self.min_shared * conserved) & (contained > 0)
            return np.where(enough, 1 - conserved ** (1 / self.k), np.nan)

        return Comparison(containment > least, distances)
