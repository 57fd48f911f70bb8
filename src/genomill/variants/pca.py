"""Principal components of Hardy-Weinberg-normalised genotypes, as Hail's hwe_normalized_pca.

The genotypes are never in memory at once. For few samples one pass makes the sample-by-sample
matrix; for many, each step of the eigensolver is a pass.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations_with_replacement
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from threadpoolctl import threadpool_limits

from genomill.compute.arrays import Array
from genomill.compute.threads import even_ranges, thread_map
from genomill.steps.jobs import Steps, run_here, run_jobs
from genomill.variants.dataset import Dataset
from genomill.variants.dosages import centred, count_alleles
from genomill.variants.eigen import leading_eigenpairs
from genomill.variants.views import ROW, View
from genomill.variants.workspace import cost_of

MOST_SAMPLES_IN_ONE_PASS = 6000
# Beyond this, each batch's product is in single precision, which halves the time. Sums stay double.
MOST_DOUBLE_FLOPS = 2e10
GROUP_SECONDS = 60
_MOST_GROUPS = 64
_BATCH_CELLS = 3 << 20
_TILE = 512
_FLOP_NS = 0.025
_HUMAN_REFSEQ = {"nc_000023": "x", "nc_000024": "y", "nc_012920": "mt"}


@dataclass(frozen=True)
class Components:
    scores: pa.Table  # PC1, PC2, ..., with a row for each sample
    eigenvalues: Array
    total_variance: float
    n_variants: int  # that vary

    @property
    def variance_table(self) -> pa.Table:
        return pa.table(
            {
                "component": pa.array(self.scores.column_names, pa.string()),
                "eigenvalue": self.eigenvalues,
                "variance_explained": self.eigenvalues / (self.total_variance or 1),
            }
        )


@dataclass(frozen=True)
class _Sum:
    """A matrix summed over some variants."""

    path: Path
    n_variants: int
    squares: float


def autosomal(dataset: Dataset, non_autosomes: Sequence[str]) -> tuple[Dataset, list[str]]:
    """The dataset without those contigs, and which of them it had."""
    barred = set(map(_chromosome, non_autosomes))
    others = [name for name in dataset.contigs if _chromosome(name) in barred]
    if not others or not dataset.views:
        return dataset, []
    tables = dataset.variant_tables(["contig"])
    rows = [t.filter(pc.invert(pc.is_in(t["contig"], pa.array(others))))[ROW] for t in tables]
    return dataset.keep_variants(np.concatenate([r.to_numpy() for r in rows])), others


def _chromosome(contig: str) -> str:
    """'x' for X, chrX, chrX_KI270880v1_alt and NC_000023.11."""
    name = contig.casefold()
    if name.startswith("chr"):
        return name[3:].lstrip("_").partition("_")[0]
    return _HUMAN_REFSEQ.get(name.partition(".")[0], name)


def principal_components(dataset: Dataset, count: int) -> Steps[Components]:
    """Fewer than `count` if the genotypes have fewer dimensions."""
    n, last = dataset.n_samples, [0, 0.0]

    def summed(function: Callable[..., _Sum], width: int, flops: int) -> Steps[Array]:
        # The groups depend on the data alone, so that the order of additions does too.
        cell_ns = 3 + flops * _FLOP_NS
        wanted = min(int(cost_of(dataset.views, cell_ns) / GROUP_SECONDS) + 1, _MOST_GROUPS)
        groups = [dataset.views[r.start : r.stop] for r in even_ranges(len(dataset.views), wanted)]
        threads = dataset.workspace.context.job_threads
        mem_mb = 100 * threads + n * width * 8e-6 * (1 if width == n else 3 * threads + 2)
        jobs = [
            dataset.workspace.job(
                "project_genotypes",
                partial(function, views, dataset.workspace.new_path().with_suffix(".npy")),
                cost_of(views, cell_ns),
                mem_mb,
            )
            for views in groups
        ]
        total = np.zeros((n, width))
        sums = yield from run_jobs(jobs)
        for part in sums:
            total += np.load(part.path)
            part.path.unlink()
        last[:] = sum(part.n_variants for part in sums), sum(part.squares for part in sums)
        return total

    def by_a_pass(vectors: Array) -> Steps[Array]:
        path = dataset.workspace.new_path().with_suffix(".npy")
        _save(path, vectors)
        product = yield from summed(
            partial(_multiply, path), vectors.shape[1], 4 * vectors.shape[1]
        )
        path.unlink()
        return product

    def in_memory(vectors: Array) -> Steps[Array]:
        yield from ()
        bands = np.array_split(gram, 4)
        cores = dataset.workspace.context.cores
        return np.vstack(list(thread_map(lambda band: band @ vectors, bands, cores)))

    values, vectors = np.zeros(0), np.zeros((n, 0))
    if n > MOST_SAMPLES_IN_ONE_PASS and dataset.views:
        solver = leading_eigenpairs(by_a_pass, n, count, block=count + 22)
        values, vectors = yield from _single_threaded(solver)
    elif n > 1 and dataset.views:
        kind = np.float32 if n * n * dataset.n_variants > MOST_DOUBLE_FLOPS else np.float64
        gram = yield from summed(partial(_gram, kind), n, n)
        values, vectors = run_here(
            _single_threaded(leading_eigenpairs(in_memory, n, count, count + 2))
        )
    n_variants, squares = int(last[0]), last[1]
    eigenvalues = values / max(n_variants, 1)
    # The sign is arbitrary, so the entry furthest from zero is made positive.
    scores = {
        f"PC{number}": vector * np.sign(vector[np.abs(vector).round(9).argmax()]) * np.sqrt(value)
        for number, (value, vector) in enumerate(zip(eigenvalues, vectors.T, strict=True), 1)
    }
    return Components(pa.table(scores), eigenvalues, squares / max(n_variants, 1), n_variants)


def _single_threaded(steps: Steps[tuple[Array, Array]]) -> Steps[tuple[Array, Array]]:
    with threadpool_limits(1):
        return (yield from steps)


def _normalised(kind: Any, calls: Array) -> tuple[Array, int, float]:
    """(g - 2p) / sqrt(2p(1 - p)), the count of variants that vary, and the sum of squares."""
    counts = count_alleles(calls)
    # Hail takes every call for diploid here. Higher ploidy would give p above 1.
    ploidy = np.maximum(counts.alleles / np.maximum(counts.called, 1), 2)
    variance = counts.mean * (1 - counts.mean / ploidy)
    varies = (counts.alt > 0) & (counts.alt < np.maximum(counts.alleles, 2 * counts.called))
    values = centred(calls, counts, varies / np.sqrt(np.where(varies, variance, 1)), kind)
    return values, int(varies.sum()), float(np.vecdot(values, values).sum(dtype=float))


def _batches(views: Sequence[View], least_rows: int) -> Iterator[Array]:
    for view in views:
        yield from view.calls(max(_BATCH_CELLS, least_rows * view.n_samples))


def _gram(kind: Any, views: Sequence[View], path: Path, threads: int) -> _Sum:
    n = views[0].n_samples
    gram, n_variants, squares = np.zeros((n, n)), 0, 0.0
    spans = [slice(r.start, r.stop) for r in even_ranges(n, -(-n // _TILE))]
    tiles = sorted(combinations_with_replacement(spans, 2), key=lambda tile: tile[0] == tile[1])

    def add(values: Array, tile: tuple[slice, slice]) -> None:
        gram[tile] += values[:, tile[0]].T @ values[:, tile[1]]

    batches = thread_map(partial(_normalised, kind), _batches(views, 512), threads)
    for values, varying, sum_of_squares in batches:
        list(thread_map(partial(add, values), tiles, threads))
        n_variants, squares = n_variants + varying, squares + sum_of_squares
    for rows, columns in tiles:
        gram[columns, rows] = gram[rows, columns].T
    _save(path, gram)
    return _Sum(path, n_variants, squares)


def _multiply(vectors_path: Path, views: Sequence[View], path: Path, threads: int) -> _Sum:
    vectors = np.load(vectors_path)

    def term(calls: Array) -> tuple[Array, int, float]:
        values, varying, sum_of_squares = _normalised(np.float64, calls)
        return values.T @ (values @ vectors), varying, sum_of_squares

    total, n_variants, squares = np.zeros_like(vectors), 0, 0.0
    for product, varying, sum_of_squares in thread_map(term, _batches(views, 64), threads):
        total += product
        n_variants, squares = n_variants + varying, squares + sum_of_squares
    _save(path, total)
    return _Sum(path, n_variants, squares)


def _save(path: Path, matrix: Array) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path, matrix)
