"""The genetic relationship matrix K of a mixed model, with any one chromosome left out.

K is the mean over markers of xx', for genotypes x of mean 0 and variance 1. The contigs are put
into folds, and a variant is tested with the markers of its own fold left out. Fold 0 is never left
out: it has a haploid organism's contigs, and any with so many markers that the rest would not do.
"""

import operator
import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from genomill.compute.arrays import Array
from genomill.compute.threads import thread_map
from genomill.variants.statistics.gram import gram_matrix
from genomill.variants.statistics.packed import multiply_packed, pack_views, packed_spread
from genomill.variants.storage.dataset import Dataset, Result
from genomill.variants.storage.views import PartView

MOST_FOLDS = 22
MOST_DENSE_SAMPLES, MOST_DENSE_CLONES = 1500, 12_000
_MOST_FOLD_SHARE = 1 / 3

Multiply = Callable[[Array], Array]


def folds_of(view: PartView, folds: dict[str, int]) -> Array:
    places = pc.index_in(view.table(["contig"])[0], pa.array(folds, pa.string()))
    own: Array = np.array([*folds.values(), 0])[places.fill_null(-1).to_numpy()]
    return own


def assign_folds(markers: Dataset) -> dict[str, int]:
    """The folds from 1 on, by contig. Small contigs share one."""
    counts = Counter[str]()
    for table in markers.variant_tables(["contig"]):
        counts.update({one["values"]: one["counts"] for one in table[0].value_counts().to_pylist()})
    small = [
        name for name in markers.contigs if 0 < counts[name] <= _MOST_FOLD_SHARE * counts.total()
    ]
    groups = np.arange(len(small))
    if len(small) > MOST_FOLDS:
        sizes = np.array([counts[name] for name in small])
        groups = np.unique(
            (np.cumsum(sizes) - sizes) * MOST_FOLDS // sizes.sum(), return_inverse=True
        )[1]
    return dict(zip(small, (groups + 1).tolist(), strict=True))


def is_dense(n_samples: int, is_clonal: bool) -> bool:
    """Whether K is held in memory."""
    return n_samples <= (MOST_DENSE_CLONES if is_clonal else MOST_DENSE_SAMPLES)


class Relationship:
    """As a context, it removes its files at the end."""

    def __init__(self, markers: Dataset, folds: dict[str, int], is_clonal: bool) -> None:
        self.markers, self.folds, self.is_clonal = markers, folds, is_clonal
        self.n_folds = 1 + max(folds.values(), default=0)
        self.is_dense = is_dense(markers.n_samples, is_clonal)
        self.threads, self.folder = markers.workspace.threads, markers.workspace.new_path()
        self.folder.mkdir(parents=True)
        self._views: dict[int, list[PartView]] = {}
        for view in markers.views:
            for fold in np.unique(own := folds_of(view, folds)).tolist():
                self._views.setdefault(fold, []).append(view.with_variants(own == fold))
        sizes = np.zeros(self.n_folds)
        if self.is_dense:
            self._whole = np.zeros((markers.n_samples, markers.n_samples))
            for fold, views in self._views.items():
                gram, (sizes[fold], _) = gram_matrix(views, np.float32, self.threads, True)
                self._whole += gram
        else:
            sizes[list(self._views)] = list(self._each_fold(self._pack))
        self.n_markers = int(sizes.sum())
        self.has_fixed_markers = bool(sizes[0])  # that are never left out
        self._left = np.maximum(self.n_markers - np.r_[0, sizes[1:]], 1)  # without each fold

    def __enter__(self) -> "Relationship":
        return self

    def __exit__(self, *_: Any) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def without(self, fold: int) -> tuple[Multiply, Callable[[slice], Array]]:
        """K without this fold: its product with rows, and a band of it, as `Factor` takes them.

        The fold's own term is computed again, so that few matrices are kept.
        """
        if self.is_dense:
            matrix = self._less(self._whole, fold, slice(None))
            return matrix.__rmatmul__, lambda rows: matrix[rows, : rows.stop].copy()

        def band(rows: slice) -> Array:
            path = self.folder / f"band{rows.start}.npy"
            whole = np.load(path) if path.exists() else self._gram(self.markers.views, rows)
            if self.n_folds > 1 and not path.exists():
                np.save(path, whole)
            return self._less(whole, fold, rows).T.copy()

        return partial(self.multiply, left_out=[fold]), band

    def multiply(self, vectors: Array, left_out: Sequence[int] = (0,)) -> Array:
        """K times each row, without that row's fold. A dense one leaves none out."""
        if self.is_dense:
            return np.asarray(vectors @ self._whole / self._left[0])
        # Clones make K too ill-conditioned for single precision.
        kind = np.float64 if self.is_clonal else np.float32

        def term(fold: int, threads: int) -> Array:
            product = multiply_packed([self.folder / str(fold)], vectors.T, threads, kind)
            product[:, np.broadcast_to(np.equal(left_out, fold or -1), len(vectors))] = 0
            return product

        total = reduce(operator.iadd, self._each_fold(term))
        return np.ascontiguousarray((total / self._left[list(left_out)]).T)

    def _gram(self, views: Sequence[PartView], band: slice) -> Array:
        return gram_matrix(views, np.float32, self.threads, True, band)[0]

    def _less(self, whole: Array, fold: int, band: slice) -> Array:
        is_left_out = fold and fold in self._views
        rest = self._gram(self._views[fold], band) if is_left_out else np.zeros_like(whole)
        rest -= whole
        rest /= -self._left[fold]
        return rest

    def _pack(self, fold: int, threads: int) -> int:
        pack_views(self._views[fold], self.folder / str(fold), threads, by_own_variance=True)
        return packed_spread([self.folder / str(fold)]).n_variants

    def _each_fold(self, function: Callable[[int, int], Result]) -> Iterator[Result]:
        """function(fold, threads) for those that have markers."""
        threads = max(self.threads // max(len(self._views), 1), 1)
        return thread_map(lambda fold: function(fold, threads), self._views, self.threads)
