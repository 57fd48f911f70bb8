"""All distances of a small collection, measured once for the many trials of a search."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from genomill.compute.arrays import Array
from genomill.dereplicate.engine import Comparison, Engine, Indexed
from genomill.dereplicate.rounds import Clusterer
from genomill.steps.jobs import Steps

_MOST_GENOMES = 4000  # a matrix of 128 MB
_MOST_PACKS = 10  # with more, all pairs cost more than the packs of every trial


@dataclass(frozen=True)
class _MatrixEngine:
    """A genome is known by its rank."""

    matrix: Array
    method: str
    largest_threshold: float

    @contextmanager
    def compare(
        self, rows: Sequence[Any], columns: Sequence[Any], threshold: float, threads: int
    ) -> Iterator[Comparison]:
        others = np.array(columns or rows)
        yield Comparison.of_distances(lambda row, some: self.matrix[rows[row], others[some]])

    def cpu_seconds(self, genomes: Sequence[Any], pairs: int) -> float:
        return 1e-8 * pairs

    def index_mb(self, genomes: Sequence[Any]) -> int:
        return 0


def suits_a_matrix(clusterer: Clusterer) -> bool:
    """Not `ani`, where the threshold decides which pairs are aligned."""
    settings = clusterer.settings
    most = min(_MOST_GENOMES, _MOST_PACKS * settings.pack_size)
    return settings.distance != "ani" and len(clusterer.indexes) <= most


def with_matrix(clusterer: Clusterer) -> Steps[Clusterer]:
    """One that gives the same results from memory. Its jobs must run in this process."""
    size, step, engine = len(clusterer.indexes), clusterer.settings.pack_size, clusterer.engine
    packs = [slice(start, start + step) for start in range(0, size, step)]
    places = list(combinations_with_replacement(packs, 2))
    blocks = [
        (clusterer.indexes[rows], [] if rows == columns else clusterer.indexes[columns])
        for rows, columns in places
    ]
    sizes = [([*rows, *columns], len(rows) * len(columns or rows)) for rows, columns in blocks]
    measure = partial(measure_blocks, engine=engine)
    measured = yield from clusterer.fan_out("measure_block", measure, blocks, sizes)
    matrix = np.empty((size, size))
    for (rows, columns), block in zip(places, measured, strict=True):
        matrix[rows, columns] = block
    ranks: Sequence[Any] = range(size)
    remembered = _MatrixEngine(matrix, engine.method, engine.largest_threshold)
    return replace(clusterer, indexes=ranks, engine=remembered)


def measure_blocks(
    blocks: Sequence[tuple[Sequence[Indexed], Sequence[Indexed]]], engine: Engine, threads: int = 1
) -> list[Array]:
    """Only from a better-ranked genome to a worse one: clustering asks for no other."""
    matrices = []
    for rows, columns in blocks:
        matrix = np.full((len(rows), len(columns or rows)), np.nan)
        with engine.compare(rows, columns, engine.largest_threshold, threads) as pairs:
            for row in range(len(rows)):
                worse = np.arange(0 if columns else row + 1, matrix.shape[1])
                matrix[row, worse] = pairs.measure(row, worse).distances
        matrices.append(matrix)
    return matrices
