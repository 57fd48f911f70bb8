"""What sketches tell of pairs of genomes, and the engine for Mash's distance."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from genomill.compute.arrays import Array
from genomill.compute.threads import map_ranges, thread_map
from genomill.config.dereplicate import MAX_ANI_DISTANCE
from genomill.dereplicate.engine import Comparison, Indexed, blobs_of, index_bytes
from genomill.kmers.conservation import HOLDERS, conserved_ceilings, conserved_shares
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

    @cached_property
    def containment(self) -> Array:
        """The share of the smaller sketch that is in the other."""
        smaller = np.minimum(self.row_sizes, self.column_sizes)
        return np.asarray(self.shared / np.maximum(smaller, 1))

    def conserved(self, row: int, columns: Array) -> Array:
        """For each pair, the share of k-mers conserved where both genomes have the sequence."""
        others = columns + self._first_column

        def shares(start: int, stop: int) -> Array:
            return conserved_shares(self._markers, self._starts, row, others[start:stop])

        threads = min(self._threads, len(others) // _PAIRS_A_THREAD)
        return np.concatenate([[], *map_ranges(shares, len(others), threads)])

    def ceilings(self, wanted: Array) -> Array:
        """Rows x columns: no lower than `conserved` where `wanted`, and far cheaper for many."""
        along_columns = self._ceilings_along(wanted, 0, self._first_column)
        if not self._first_column:
            return np.asarray(np.maximum(along_columns, along_columns.T))
        along_rows = self._ceilings_along(wanted.T, self._first_column, 0)
        return np.asarray(np.maximum(along_columns, along_rows.T))

    def ceiling_walks(self, wanted: Array) -> int:
        """What `ceilings` costs, in pairs that `conserved` could do instead."""
        sides = (wanted, wanted.T) if self._first_column else (wanted,)
        return sum(len(walked) for side in sides for _, walked in _groups(side))

    def _ceilings_along(self, wanted: Array, first_holder: int, first_walked: int) -> Array:
        ceilings = np.ones(wanted.shape)

        def fill(group: tuple[Array, Array]) -> None:
            holders, walked = group
            ceilings[np.ix_(holders, walked)] = conserved_ceilings(
                self._markers, self._starts, holders + first_holder, walked + first_walked
            ).T

        list(thread_map(fill, _groups(wanted), self._threads))
        return ceilings


def _groups(wanted: Array) -> Iterator[tuple[Array, Array]]:
    """The rows, HOLDERS at a time, and the columns that any of them wants."""
    for start in range(0, len(wanted), HOLDERS):
        some = wanted[start : start + HOLDERS]
        yield start + np.arange(len(some)), np.flatnonzero(some.any(axis=0))


@dataclass(frozen=True)
class SketchEngine:
    k: int
    method = "sketch"
    largest_threshold = MAX_ANI_DISTANCE

    def cpu_seconds(self, genomes: Sequence[Indexed], pairs: int) -> float:
        return index_bytes(genomes) * 1e-8 + pairs * 1e-7

    def index_mb(self, genomes: Sequence[Indexed]) -> int:
        return 3 * index_bytes(genomes) >> 20


class MashEngine(SketchEngine):
    @contextmanager
    def compare(
        self, rows: Sequence[Indexed], columns: Sequence[Indexed], threshold: float, threads: int
    ) -> Iterator[Comparison]:
        pairs = SketchPairs(blobs_of(rows), blobs_of(columns), threads)
        # Ondov et al. 2016: -ln(2j / (1 + j)) / k, where 2j / (1 + j) is shared / the mean size.
        with np.errstate(divide="ignore", invalid="ignore"):
            matrix = np.log((pairs.row_sizes + pairs.column_sizes) / (2.0 * pairs.shared)) / self.k
        yield Comparison.of_matrix(np.minimum(matrix, 1))
