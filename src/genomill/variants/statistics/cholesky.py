"""The Cholesky factor L of a matrix that need not fit in memory, kept in a file by bands of rows.

A band is stored as the map that takes a solution's earlier entries, and the band's own entries of
the right-hand side, to its own entries of the solution. Solving is then one product for each band.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from genomill.compute.arrays import Array
from genomill.compute.threads import even_ranges, thread_map
from genomill.io.atomic import atomic_path

BAND_ROWS, _ROWS_A_THREAD = 1024, 128


@dataclass(frozen=True)
class Factor:
    path: Path
    size: int
    kind: Any = np.float32  # enough to solve with, though not to make the factor

    @classmethod
    def of(cls, band: Callable[[slice], Array], size: int, path: Path, threads: int) -> Self:
        """`band` gives a copy of these rows of the matrix, up to the column `rows.stop`."""
        from scipy.linalg import lapack

        factor = cls(path, size, np.float64)
        with open(path, "wb") as file:
            for rows in _spans(size):
                own = band(rows)
                left, square = np.hsplit(own, [rows.start])
                pieces = np.array_split(left, -(-len(left) // _ROWS_A_THREAD))
                list(thread_map(factor._substitute, pieces, threads))
                root = np.linalg.cholesky(square - left @ left.T)
                square[:] = lapack.dtrtri(root, lower=True)[0]
                left[:] = -square @ left
                own.tofile(file)
                file.flush()
        return factor

    def save(self, path: Path) -> None:
        """A copy in single precision."""
        with atomic_path(path) as temporary, open(temporary, "wb") as file:
            for _, band in self._bands(self.size):
                band.astype(np.float32).tofile(file)

    def solve(self, vectors: Array) -> Array:
        """The inverse of L times each row."""
        return self._substitute(vectors.astype(self.kind)).astype(float, copy=False)

    def solve_transposed(self, vector: Array) -> Array:
        solution = vector.copy()
        for rows, band in self._bands(self.size, backwards=True):
            term, solution[rows] = solution[rows] @ band, 0
            solution[: rows.stop] += term
        return solution

    def _substitute(self, vectors: Array) -> Array:
        """In place, with as many bands as the vectors are long."""
        for rows, band in self._bands(vectors.shape[1]):
            vectors[:, rows] = vectors[:, : rows.stop] @ band.T
        return vectors

    def _bands(self, stop: int, backwards: bool = False) -> Iterator[tuple[slice, Array]]:
        """Mapped one at a time, since schedulers count what is mapped as memory."""
        spans = [rows for rows in _spans(self.size) if rows.stop <= stop]
        shapes = [(rows.stop - rows.start, rows.stop) for rows in spans]
        offsets = np.cumsum([0, *map(np.prod, shapes)]) * np.dtype(self.kind).itemsize
        for place in range(len(spans))[:: -1 if backwards else 1]:
            yield spans[place], np.memmap(self.path, self.kind, "r", offsets[place], shapes[place])


def _spans(size: int) -> list[slice]:
    return [slice(rows.start, rows.stop) for rows in even_ranges(size, -(-size // BAND_ROWS))]
