"""The ANI engine: sketches decide the clear pairs, and alignment those near the threshold."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from genomill.ani.aligner import MB_PER_MBP, SECONDS_PER_MBP, aligning
from genomill.ani.result import Ani
from genomill.compute.arrays import Array
from genomill.dereplicate.engine import Comparison, Indexed, Measured, blobs_of
from genomill.dereplicate.sketched import SketchEngine, SketchPairs

# How OrthoANI's distance lies to the sketch's, from benchmarks/ani_accuracy.py.
_LIKELY_EXCESS = 0.45
_HIGH_FACTOR, _HIGH_PER_DEFICIT, _HIGH_FLOOR = 1.2, 2.5, 0.0005
_LOW_FACTOR, _LOW_PER_DEFICIT, _LOW_FLOOR = 0.8, 0.06, 0.001
_DEVIATIONS = 3.5  # of the sampling error, either way
_LEAST_OF_SHARED = 0.7  # the sketch's shared fraction, over the aligned one
# Alignments a genome, for planning. Among strains, sketches can seldom decide that two merge.
_FINE_THRESHOLD, _ALIGNMENTS_IF_FINE, _ALIGNMENTS_IF_COARSE = 0.02, 2, 0.2
_PATIENCE = 0.25  # of the cost of the ceilings
_ROUNDING = 1e-9


class Estimate(NamedTuple):
    """What the sketches say of some pairs. OrthoANI's distance lies between `low` and `high`."""

    distance: Array
    low: Array
    high: Array
    shared: Array  # the fraction of the smaller genome


def estimate(
    pairs: SketchPairs, row: int, columns: Array, k: int, ceilings: Array | None = None
) -> Estimate:
    """With `ceilings` for the conserved shares, only `low` holds, and only where it is above 0."""
    contained = pairs.containment[row, columns]
    conserved = pairs.conserved(row, columns) if ceilings is None else ceilings[row, columns]
    conserved = np.maximum(conserved, contained)
    # k-mers survive where genomes differ least, so this is right only if they differ evenly.
    even = 1 - conserved ** (1 / k)
    # Regions that share no k-mer are absent, or so diverged that alignment will count them.
    deficit = 1 - contained ** (1 / k) - even
    with np.errstate(divide="ignore", invalid="ignore"):
        error = _DEVIATIONS / k * np.sqrt((1 - conserved) / pairs.shared[row, columns])
        return Estimate(
            distance=even + np.minimum(2 * deficit, _LIKELY_EXCESS * even),
            low=np.maximum(
                even - error - _LOW_PER_DEFICIT * deficit, _LOW_FACTOR * even - _LOW_FLOOR
            ),
            high=_HIGH_FACTOR * even + _HIGH_PER_DEFICIT * deficit + _HIGH_FLOOR + error,
            shared=contained / conserved,
        )


class _Screen:
    """Drops the pairs that cannot be closer than the threshold, before they are walked one by one.

    Among strains, containment drops none. Ceilings do, but cost more than they save where most
    genomes soon join a cluster. So they are made once enough walks have been in vain.
    """

    def __init__(self, pairs: SketchPairs, k: int, threshold: float, least_shared: float) -> None:
        self._pairs, self._k, self._threshold = pairs, k, threshold
        # containment = shared fraction x identity^k, which bounds it for any pair that can merge.
        least = least_shared * (1 - (threshold + _LOW_FLOOR) / _LOW_FACTOR) ** k
        self._related = pairs.containment > least
        self._patience = _PATIENCE * pairs.ceiling_walks(self._related)
        self._ceilings: Array | None = None
        self.walks_in_vain = 0

    def __call__(self, row: int, columns: Array) -> Array:
        columns = np.compress(self._related[row, columns], columns)
        if self.walks_in_vain <= self._patience or not len(columns):
            return columns
        if self._ceilings is None:
            self._ceilings = self._pairs.ceilings(self._related)
        low = estimate(self._pairs, row, columns, self._k, self._ceilings).low
        return np.asarray(columns[low < self._threshold + _ROUNDING])


@dataclass(frozen=True)
class AniEngine(SketchEngine):
    min_shared: float
    align: str  # near | all | never
    store: Path
    threshold: float = 0.05  # only for planning

    @contextmanager
    def compare(
        self, rows: Sequence[Indexed], columns: Sequence[Indexed], threshold: float, threads: int
    ) -> Iterator[Comparison]:
        pairs = SketchPairs(blobs_of(rows), blobs_of(columns), threads)
        least_shared = self.min_shared * (1 if self.align == "never" else _LEAST_OF_SHARED)
        screen = _Screen(pairs, self.k, threshold, least_shared)

        def measure(row: int, some: Array) -> Measured:
            guess = estimate(pairs, row, some, self.k)
            screen.walks_in_vain += int(np.count_nonzero(guess.low >= threshold))
            enough = guess.shared >= self.min_shared
            distances = np.where(enough, guess.distance, np.nan)
            possible = (guess.low < threshold) & (guess.shared >= least_shared)
            certain = (guess.high < threshold) & enough & (self.align != "all")
            aligned = possible & ~certain & (self.align != "never")
            doubtful = np.flatnonzero(aligned)
            others = [(columns or rows)[column].source for column in some[doubtful]]
            for place, pair in zip(doubtful, aligner.align(rows[row].source, others), strict=True):
                if not pair.is_too_short:
                    distances[place] = self._distance(pair)
                else:  # contigs under 1,020 bp: the sketch is all there is
                    aligned[place] = False
            return Measured(distances, aligned)

        with aligning(self.store, threads) as aligner:
            yield Comparison(screen, measure)

    def cpu_seconds(self, genomes: Sequence[Indexed], pairs: int) -> float:
        near = _ALIGNMENTS_IF_FINE if self.threshold < _FINE_THRESHOLD else _ALIGNMENTS_IF_COARSE
        share = {"near": near, "all": max(near, 1), "never": 0}[self.align]
        mbp = sum(genome.source.length for genome in genomes) / 1e6
        return super().cpu_seconds(genomes, pairs) + share * 2 * mbp * SECONDS_PER_MBP

    def index_mb(self, genomes: Sequence[Indexed]) -> int:
        largest = max(genome.source.length for genome in genomes)
        return super().index_mb(genomes) + 5 * MB_PER_MBP * largest // 10**6

    def _distance(self, pair: Ani) -> float:
        enough = pair.ani is not None and pair.aligned_of_smaller >= self.min_shared
        return 1 - pair.identity / 100 if enough else np.nan
