"""The engine for viruses and plasmids: a screen by k-mers, then local alignment."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from genomill.ani.aligner import KEPT_MB, Source, aligning
from genomill.ani.result import Ani
from genomill.compute.arrays import Array, Rows
from genomill.config.dereplicate import MAX_SEQUENCE_DISTANCE
from genomill.dereplicate.engine import (
    Comparison,
    Indexed,
    Measured,
    blobs_of,
    index_bytes,
    source_pairs,
)
from genomill.kmers.relatives import least_shared
from genomill.kmers.sets import count_shared_values
from genomill.store.methods import LOCAL_PAIRS
from genomill.store.shards import read_arrays

_EXPECTED = 40  # shared k-mers of a pair at both limits, if its sequences have that many to offer
_DEVIATIONS = 4.5  # a pair may share this much less, and still be aligned
_SAFETY = 0.8  # a pair at both limits is well above what an index asks of it
_SECONDS_A_BASE = 2e-8


class _Sketches:
    """Of some sequences: all their sampled k-mers, and the few least as a probe."""

    def __init__(self, genomes: Sequence[Indexed], probe: int, threads: int) -> None:
        values, starts = read_arrays(blobs_of(genomes), np.dtype(np.uint32), threads)
        self.whole = np.split(values, starts[1:-1])
        self.probes = [hashes[:probe] for hashes in self.whole]
        self.probe_sizes = np.minimum(np.diff(starts), probe)
        self.top = max((hashes[-1] for hashes in self.probes if len(hashes)), default=0)
        self.lengths = np.array([genome.source.length for genome in genomes])

    def found_in(self, others: "_Sketches", kept: float, threads: int) -> tuple[Array, Array]:
        """The pairs in which one of the others is no shorter, and has enough of one's probe."""
        if self.lengths.min() > others.lengths.max():
            return np.empty(0, int), np.empty(0, int)
        sets = [hashes[: hashes.searchsorted(self.top, "right")] for hashes in others.whole]
        starts = np.cumsum([0, *map(len, sets), *self.probe_sizes])
        shared, _ = count_shared_values(
            np.concatenate(sets + self.probes), starts, len(sets), threads
        )
        is_enough = shared >= _least(kept * self.probe_sizes)
        other, own = np.divmod(np.flatnonzero(is_enough), len(self.lengths))
        is_shorter = self.lengths[own] <= others.lengths[other]
        return own[is_shorter], other[is_shorter]


@dataclass(frozen=True)
class SequenceEngine:
    k: int
    min_shared: float
    store: Path
    method = "alignment"
    largest_threshold = MAX_SEQUENCE_DISTANCE

    def least_contained(self, threshold: float) -> float:
        return _SAFETY * self.min_shared * (1 - threshold) ** self.k

    @contextmanager
    def compare(
        self, rows: Sequence[Indexed], columns: Sequence[Indexed], threshold: float, threads: int
    ) -> Iterator[Comparison]:
        # The shorter sequence probes the longer, so the screen depends on the pair alone.
        kept = self.min_shared * (1 - threshold) ** self.k
        probe = math.ceil(_EXPECTED / kept)
        across = _Sketches(rows, probe, threads)
        down = _Sketches(columns, probe, threads) if columns else across
        is_near = np.zeros((len(rows), len(columns or rows)), bool)
        shorter, longer = down.found_in(across, kept, threads)
        is_near[longer, shorter] = True
        is_near[across.found_in(down, kept, threads) if columns else (shorter, longer)] = True

        def candidates(row: int, some: Array) -> Array:
            return np.asarray(some[is_near[row][some]])

        def measure(row: Rows, some: Array, _limits: Array | None = None) -> Measured:
            sources = source_pairs(rows, columns, row, some)
            found = aligner.align([(a, b, 0) for a, b in sources])
            distances = list(map(self._distance, found, sources))
            return Measured(np.array(distances, float), np.ones(len(some), bool))

        with aligning(self.store, threads, LOCAL_PAIRS) as aligner:
            yield Comparison(candidates, measure)

    def _distance(self, pair: Ani, sources: tuple[Source, Source]) -> float:
        """NaN if too little of the shorter is aligned."""
        a, b = ((source.length, source.checksum) for source in sources)
        if a == b:
            return 0.0
        covered = pair.aligned_a if a < b else pair.aligned_b
        return 1 - pair.identity / 100 if covered and covered >= self.min_shared else np.nan

    def cpu_seconds(self, genomes: Sequence[Indexed], pairs: int) -> float:
        return _SECONDS_A_BASE * sum(genome.source.length for genome in genomes) + pairs * 2e-8

    def index_mb(self, genomes: Sequence[Indexed]) -> int:
        lengths = [genome.source.length for genome in genomes]
        kept = min(sum(lengths) >> 20, KEPT_MB)
        return kept + (3 * index_bytes(genomes) + 40 * max(lengths) >> 20)


def _least(expected: Array) -> Array:
    return np.asarray(np.maximum(np.ceil(least_shared(expected, _DEVIATIONS)), 1), np.int32)
