"""Test the variants of a gene together: by their burden, and by SKAT (Wu and others, 2011).

Both weigh a variant by the density of Beta(1, 25) at its minor allele frequency.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa
from scipy import special

from genomill.compute.arrays import Array
from genomill.compute.threads import thread_map
from genomill.errors import GenomillError, some_of
from genomill.variants.readers.intervals import Interval
from genomill.variants.statistics.association import TOO_FEW_MALES, TraitTest
from genomill.variants.statistics.dosages import Amounts, amounts_of
from genomill.variants.statistics.mixed import plain_null_model
from genomill.variants.statistics.scores import LEAST_CORRECTED, NullModel
from genomill.variants.statistics.sex import sexes_of
from genomill.variants.statistics.tails import log_mixture_p
from genomill.variants.statistics.traits import COLLINEAR
from genomill.variants.storage.dataset import Dataset
from genomill.variants.storage.views import ROW, batches_of
from genomill.variants.storage.workspace import one_blas_thread

MAX_GENE_CELLS = 500_000_000
_MOST_EIGENVALUES = 7100  # of SKAT's matrix, whose side is the fewer of variants and samples
BATCH_CELLS = 1 << 24
SCHEMA = pa.schema(
    {
        "gene": pa.string(),
        "n_variants": pa.int64(),
        "p_burden": pa.float64(),
        "p_skat": pa.float64(),
        "beta_burden": pa.float64(),
        "contig": pa.string(),
        "start": pa.int64(),
        "end": pa.int64(),
        "note": pa.string(),
    }
)


@one_blas_thread()
def run_gene_tests(dataset: Dataset, test: TraitTest, intervals: Sequence[Interval]) -> pa.Table:
    """A row for each name on a contig. All the intervals that bear it make up the gene."""
    dataset = dataset.usable()
    loci, sexes = _loci(dataset), sexes_of(dataset.samples)
    genes: dict[tuple[str, str], list[Interval]] = {}
    for interval in intervals:
        genes.setdefault((interval.name, interval.contig), []).append(interval)
    contigs = _matched_contigs(dataset, list(dict.fromkeys(contig for _, contig in genes)))

    @lru_cache(2 + dataset.workspace.threads)
    def prepared(fold: int, kind: int) -> tuple[Array, NullModel | None]:
        model = test.model.for_inheritance(kind, sexes)
        if not model.is_testable:
            return model.samples, None
        mixed = test.mixed
        return model.samples, (
            mixed.null_model(fold, kind, model) if mixed else plain_null_model(model)
        )

    def test_gene(pieces: list[Interval]) -> dict[str, object]:
        name, contig = pieces[0].name, contigs.get(pieces[0].contig, pieces[0].contig)
        positions, numbers = loci.get(contig, np.zeros((2, 0), int))
        spans = (np.searchsorted(positions, [one.first, one.last + 1]) for one in pieces)
        rows = np.unique(np.concatenate([numbers[start:stop] for start, stop in spans]))
        row: dict[str, object] = {"gene": name, "contig": contig, "n_variants": len(rows)}
        row |= {"start": min(one.first for one in pieces), "end": max(one.last for one in pieces)}
        n = len(test.model.y)
        if len(rows) * n > MAX_GENE_CELLS or min(len(rows), n) > _MOST_EIGENVALUES:
            return row | {"note": "too many variants; set `gene_variants`"}
        if not len(rows):
            return row | {"note": "no variants"}
        views = dataset.keep_variants(rows).views
        inheritance = np.concatenate([dataset.chromosomes.inheritance(view) for view in views])
        fold = test.mixed.folds.get(contig, 0) if test.mixed else 0
        used, null = prepared(fold, int(inheritance.max()))
        if null is None:
            return row | {"note": TOO_FEW_MALES}
        if len(used) < len(sexes):
            views = [view.with_samples(used) for view in views]
        batches = batches_of(views, ["DS"] * ("DS" in dataset.keys), BATCH_CELLS)
        kinds = iter(inheritance)
        amounts = (
            amounts_of(batch, np.fromiter(kinds, np.uint8, len(batch["GT"])), sexes[used])
            for batch in batches
        )
        return row | _test(amounts, null, test.model.corrects)

    return pa.Table.from_pylist(
        list(thread_map(test_gene, genes.values(), dataset.workspace.threads)), SCHEMA
    )


def _test(batches: Iterable[Amounts], null: NullModel, corrects: bool) -> dict[str, object]:
    """Only the whitened genotypes are kept of a batch, in single precision."""
    burden, whitened_burden = np.zeros((1, len(null.residuals))), np.zeros(len(null.residuals))
    statistic, blocks = 0.0, []
    for amounts in batches:
        varies = amounts.squares > 0
        x, frequency = amounts.centred[varies], amounts.frequency[varies]
        weights = 25 * (1 - np.minimum(frequency, 1 - frequency)) ** 24
        weights *= np.where(frequency > 0.5, -1, 1)
        scores, whitened = x @ null.residuals, null.whitened(x) * np.sqrt(null.inflation)
        burden += weights @ x
        statistic += np.sum((weights * scores) ** 2)
        if corrects:  # each variance is made to fit the saddle point's p-value (Zhao et al., 2020)
            variances = np.vecdot(whitened, whitened)
            far = scores**2 > LEAST_CORRECTED * np.maximum(variances, 1e-12)
            corrected = np.maximum(null.test(x[far])[2], 1e-3)
            weights[far] *= np.sqrt(scores[far] ** 2 / variances[far] / corrected)
        whitened_burden += weights @ whitened
        blocks.append((whitened * weights[:, None]).astype(np.float32))
    count = sum(map(len, blocks))
    if np.sum(null.adjusted(burden) ** 2) <= COLLINEAR * np.sum(burden**2):
        return {"n_variants": count, "note": "no variant varies, beyond what the covariates do"}
    beta, _, chi_squared = null.test(burden)[:, 0]
    if not len(null.mu):
        statistic /= null.squares / null.freedom
        p_burden = special.fdtrc(1, null.freedom - 1, chi_squared)
    else:
        p_burden = special.chdtrc(1, chi_squared)
    gram = _lesser_gram(blocks, count)
    if corrects:  # and all together, so that they allow for the burden's skew as well
        plain = (burden[0] @ null.residuals) ** 2
        gram *= max(plain / np.sum(whitened_burden**2) / max(chi_squared, 1e-3), 1)
    values = np.linalg.eigvalsh(gram)
    p_skat = np.exp(log_mixture_p(statistic, values[values > 1e-10 * values[-1]]))
    return {"n_variants": count, "p_burden": p_burden, "p_skat": p_skat, "beta_burden": beta}


def _lesser_gram(blocks: Sequence[Array], count: int) -> Array:
    """Of the `count` rows of these blocks or of their columns: both have the same eigenvalues."""
    n, step = blocks[0].shape[1], BATCH_CELLS // count + 1
    if count <= n:
        pieces = (np.vstack([b[:, at : at + step] for b in blocks]).T for at in range(0, n, step))
        return np.asarray(sum(map(_squared, pieces)))
    return np.asarray(sum(map(_squared, blocks)))


def _squared(matrix: Array) -> Array:
    matrix = matrix.astype(float)
    return np.asarray(matrix.T @ matrix)


def _loci(dataset: Dataset) -> dict[str, Array]:
    """For each contig, its variants' positions in order, and their numbers."""
    pieces: dict[str, list[Array]] = {}
    for table in dataset.variant_tables(["contig", "position"]):
        groups = table.group_by("contig", use_threads=False).aggregate(
            [("position", "list"), (ROW, "list")]
        )
        for contig, *lists in zip(
            groups["contig"], groups["position_list"], groups[f"{ROW}_list"], strict=True
        ):
            pieces.setdefault(contig.as_py(), []).append(np.array([one.values for one in lists]))
    loci = {contig: np.hstack(arrays) for contig, arrays in pieces.items()}
    return {contig: both[:, np.argsort(both[0], kind="stable")] for contig, both in loci.items()}


def _matched_contigs(dataset: Dataset, given: Sequence[str]) -> dict[str, str]:
    """The cohort's name for each: chr1 matches 1, and X matches PLINK's 23."""

    def plain(name: str) -> str:
        short = name.casefold().removeprefix("chr")
        return "mt" if short == "m" else short

    known = {
        plain(short): name for name, short in reversed(dataset.chromosomes.non_autosomes.items())
    }
    known |= {plain(name): name for name in dataset.contigs}
    matched = {name: known[plain(name)] for name in given if plain(name) in known}
    if not matched:
        theirs, ours = some_of(given, 3), some_of(dataset.contigs, 3)
        raise GenomillError(f"genes: none of their contigs ({theirs}) is in the cohort ({ours})")
    return matched
