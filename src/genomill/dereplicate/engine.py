"""What clustering needs of a distance."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from genomill.compute.arrays import Array
from genomill.store.shards import Blob


@dataclass(frozen=True)
class Comparison:
    """Two groups of genomes, compared as far as is cheap. The rest is done for the pairs asked."""

    # rows x columns. False only where the distance is surely not below the threshold.
    candidates: Array
    # distances(row, columns). NaN where there is none, which is never below a threshold.
    distances: Callable[[int, Array], Array]

    @classmethod
    def of_matrix(cls, matrix: Array, threshold: float) -> "Comparison":
        return cls(matrix < threshold, lambda row, columns: matrix[row, columns])


class Engine(Protocol):
    """A distance is symmetric, and depends on the pair and the settings alone."""

    @property
    def largest_threshold(self) -> float:
        """Above this, the distance says nothing about relatedness."""

    def compare(
        self, rows: Sequence[Blob], columns: Sequence[Blob], threshold: float, threads: int
    ) -> Comparison:
        """Without `columns`, the rows are compared with each other."""

    def cpu_seconds(self, genomes: Sequence[Blob], pairs: int) -> float:
        """An estimate for comparing this many pairs among these genomes."""

    def index_mb(self, genomes: Sequence[Blob]) -> int:
        """The memory that their indexes take while they are compared."""
