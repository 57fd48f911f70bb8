"""Principal components of Hardy-Weinberg-normalised genotypes, as Hail's hwe_normalized_pca.

The genotypes are never in memory at once. For few samples one pass makes the sample-by-sample
matrix; for many, each step of the eigensolver is a pass over a packed copy.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from genomill.compute.arrays import Array
from genomill.compute.threads import even_ranges, thread_map
from genomill.store.methods import PCA
from genomill.variants.statistics.eigen import leading_eigenpairs
from genomill.variants.statistics.gram import gram_matrix
from genomill.variants.statistics.normalised import Spread
from genomill.variants.statistics.packed import LANES, multiply_packed, pack_views, packed_spread
from genomill.variants.storage.dataset import Dataset
from genomill.variants.storage.reuse import Arrays, LongStep
from genomill.variants.storage.views import PartView
from genomill.variants.storage.workspace import cost_of

MOST_SAMPLES_IN_ONE_PASS = 6000
# Beyond this, each batch's product is in single precision, which halves the time. Sums stay double.
MOST_DOUBLE_FLOPS = 2e10
GROUP_SECONDS = 60
_MOST_GROUPS = 64
_LEAST_SHRINKAGE = 0.01
_FLOP_NS, _READ_NS = 0.015, 3


@dataclass(frozen=True)
class Components:
    scores: pa.Table  # PC1, PC2, ..., with a row for each sample
    eigenvalues: Array
    total_variance: float
    n_variants: int  # that vary
    shrinkage: Array  # a new sample's projection, over the score of a like one that was fitted

    @property
    def variance_table(self) -> pa.Table:
        return pa.table(
            {
                "component": pa.array(self.scores.column_names, pa.string()),
                "eigenvalue": self.eigenvalues,
                "variance_explained": self.eigenvalues / (self.total_variance or 1),
                "shrinkage": self.shrinkage,
            }
        )


def principal_components(dataset: Dataset, count: int) -> Components:
    """Fewer than `count` if the genotypes have fewer dimensions."""
    step = decomposing(dataset, count)
    found = step.result()
    step.discard_pieces()
    n_variants, squares = found["spread"].tolist()
    eigenvalues, vectors = found["values"] / max(n_variants, 1), found["vectors"]
    # The sign is arbitrary, so the entry furthest from zero is made positive.
    scores = {
        f"PC{number}": vector * np.sign(vector[np.abs(vector).round(9).argmax()]) * np.sqrt(value)
        for number, (value, vector) in enumerate(zip(eigenvalues, vectors.T, strict=True), 1)
    }
    shrinkage = _shrinkage(found["values"], squares, found["rest_squared"][0], dataset.n_samples)
    total = squares / max(n_variants, 1)
    return Components(pa.table(scores), eigenvalues, total, int(n_variants), shrinkage)


def _shrinkage(values: Array, trace: float, rest_squared: float, n: int) -> Array:
    """A component fits its own samples' noise too, so any other sample projects nearer to 0.

    For the eigenvalue d, the factor is 1 over the mean of d / (d - e) for the lesser eigenvalues e
    (Dey and Lee, 2019). Those are taken to follow the Marchenko-Pastur law of their own mean and
    variance, which allows for linked variants. `rest_squared` sums the squares beyond `values`.
    """
    counts = np.maximum(n - 2 - np.arange(len(values)), 1)  # centring makes one eigenvalue 0
    means = np.maximum(trace - np.cumsum(values), 0) / counts
    squares = (rest_squared + values @ values - np.cumsum(values**2)) / counts
    spreads = np.maximum(squares - means**2, 0) / np.maximum(means, 1e-9 * trace)
    # The root is imaginary for an eigenvalue within the law's range, which is noise itself.
    root = np.emath.sqrt((values - means - spreads) ** 2 - 4 * means * spreads)
    factors: Array = abs(values - means + spreads + root) / (2 * values)
    return factors.clip(_LEAST_SHRINKAGE, 1)


def decomposing(dataset: Dataset, count: int) -> LongStep:
    """A piece is of a group of parts: their sample-by-sample matrix, or else their packed calls.

    The groups depend on the data alone, so the order of additions does too.
    """
    n, views, threads = dataset.n_samples, dataset.views, dataset.workspace.threads
    wanted = group_count(cost_of(views, first_pass_ns(n)))
    groups = [views[some.start : some.stop] for some in even_ranges(len(views), wanted) if n > 1]
    if n > MOST_SAMPLES_IN_ONE_PASS:
        pieces = [partial(pack_views, group, threads=threads) for group in groups]
    else:
        kind = np.float32 if n * n * dataset.n_variants > MOST_DOUBLE_FLOPS else np.float64
        pieces = [partial(_save_gram, group, kind, threads) for group in groups]
    return LongStep(dataset, PCA, count, pieces, partial(_solve, n, count, threads))


def group_count(cpu_seconds: float) -> int:
    return min(int(cpu_seconds / GROUP_SECONDS) + 1, _MOST_GROUPS)


def first_pass_ns(n_samples: int) -> float:
    """For each genotype."""
    return _READ_NS + n_samples * _FLOP_NS * (n_samples <= MOST_SAMPLES_IN_ONE_PASS)


def _save_gram(views: Sequence[PartView], kind: Any, threads: int, path: Path) -> None:
    gram, spread = gram_matrix(views, kind, threads)
    with open(path, "wb") as file:
        np.save(file, np.array(spread))
        np.save(file, gram)


def _solve(n: int, count: int, threads: int, paths: list[Path]) -> Arrays:
    values, vectors, spread = np.zeros(0), np.zeros((n, 0)), Spread(0, 0)
    rest_squared = 0.0
    if paths and n > MOST_SAMPLES_IN_ONE_PASS:
        multiply, spread = partial(multiply_packed, paths, threads=threads), packed_spread(paths)
        values, vectors = leading_eigenpairs(multiply, n, count, -(-(count + 4) // LANES) * LANES)
        rest_squared = _estimate_rest_squared(multiply, vectors, spread.squares - values.sum())
    elif paths:
        gram = np.zeros((n, n))
        for path in paths:
            with open(path, "rb") as file:
                spread = Spread.total([spread, Spread(*np.load(file))])
                gram += np.load(file)
        bands = np.array_split(gram, 4)

        def by_bands(vectors: Array) -> Array:
            return np.vstack(list(thread_map(lambda band: band @ vectors, bands, threads)))

        values, vectors = leading_eigenpairs(by_bands, n, count, count + 2)
        rest_squared = max(float(np.vdot(gram, gram) - values @ values), 0)
    return {
        "values": values,
        "vectors": vectors,
        "spread": np.array(spread, float),
        "rest_squared": np.array([rest_squared]),
    }


def _estimate_rest_squared(
    multiply: Callable[[Array], Array], vectors: Array, rest: float
) -> float:
    """The sum of the other squared eigenvalues, from their sum `rest` and random probes."""
    n, count = vectors.shape
    if (others := n - 1 - count) < 1:
        return 0
    probes, mean = np.random.default_rng(0).standard_normal((n, LANES)), rest / others
    probes -= probes.mean(axis=0) + vectors @ (vectors.T @ probes)
    variance = np.sum((multiply(probes) - mean * probes) ** 2) / np.sum(probes**2)
    return float(others * (mean**2 + variance))
