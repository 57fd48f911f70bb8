"""Each variant's part in the principal components, and the scores that these give any sample."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from genomill.compute.arrays import Array
from genomill.errors import GenomillError, counted
from genomill.variants.query.annotations import Annotations, annotate_variants, read_annotations
from genomill.variants.statistics.dosages import centred_on
from genomill.variants.statistics.normalised import Normalised
from genomill.variants.statistics.pca import Components
from genomill.variants.statistics.relatives import Relatives
from genomill.variants.storage.calls import ALLELES, FILTERED
from genomill.variants.storage.dataset import Dataset
from genomill.variants.storage.views import PartView, calls_of
from genomill.variants.storage.workspace import one_blas_thread

_BATCH_CELLS = 1 << 17
_LEAST_SHARE = 0.2  # of the loadings' variants that a cohort must have
_OVERLAP_VARIANTS = 2000  # enough to tell what share of calls two samples have in common
_NORMALISING = ["mean_genotype", "scale"]


@one_blas_thread()
def with_loadings(dataset: Dataset, fitted: Array, components: Components) -> Dataset:
    """The variants that vary among the `fitted` samples, with `mean_genotype`, `scale` and PCs.

    A new sample's score is the sum over variants of (genotype - mean_genotype) * scale * loading.
    The loadings are long enough to make up for the shrinkage.
    """
    names, unit = components.scores.column_names, 1 / np.sqrt(max(components.n_variants, 1))
    scores = np.array(components.scores.columns, float).reshape(len(names), len(fitted)).T
    weights = np.ascontiguousarray(scores * unit / components.eigenvalues / components.shrinkage)
    layer = dataset.new_layer(pa.schema(dict.fromkeys([*_NORMALISING, *names], pa.float64())))

    def write(view: PartView) -> None:
        blocks = []
        for calls in calls_of([view], _BATCH_CELLS):
            batch = Normalised.of_all(calls)
            loadings = centred_on(calls, batch.counts.mean, batch.scales) @ weights
            blocks.append(np.column_stack([batch.counts.mean, batch.scales * unit, loadings]))
        layer.write(view, pa.table(list(np.vstack(blocks).T.copy()), layer.schema.names))

    list(dataset.keep_samples(fitted).each_view(write))
    return dataset.with_layer(layer).variants_where(lambda v: v.table(["scale"])[0].to_numpy() > 0)


@one_blas_thread()
def projected(dataset: Dataset, names: list[str], lengths: Array | None = None) -> Array:
    """Samples by components, from variants that have the columns of `with_loadings`.

    Given the squared `lengths` of the whole loadings, it makes up for a sample's missing calls.
    """

    def project(view: PartView) -> Array:
        table, start = view.table([*_NORMALISING, *names]), 0
        means, scales, *loadings = (
            column.to_numpy().astype(float) for column in table.columns[:-1]
        )
        matrix = np.array(loadings).reshape(len(names), len(means)).T
        scores, called = sums = np.zeros((2, view.n_samples, len(names)))
        for calls in calls_of([view], max(_BATCH_CELLS, 64 * view.n_samples)):
            rows = slice(start, start := start + len(calls))
            scores += centred_on(calls, means[rows], scales[rows]).T @ matrix[rows]
            if lengths is not None:
                called += (calls & ALLELES > FILTERED).T @ matrix[rows] ** 2
        return sums

    scores, called = sum(dataset.each_view(project), np.zeros((2, dataset.n_samples, len(names))))
    return np.asarray(scores if lengths is None else scores * lengths / np.where(called, called, 1))


def shared_scores(dataset: Dataset, relatives: Relatives, fitted: Array, scores: Array) -> Array:
    """What each other sample has of the scores of its `fitted` relatives.

    That is twice their kinship, but only where both have a call.
    """
    pairs, kinship = np.hstack([relatives.pairs, relatives.pairs[::-1]]), relatives.kinship
    has_scores = np.isin(pairs[1], fitted)
    (own, other), kinship = pairs[:, has_scores], np.tile(kinship, 2)[has_scores]
    rows = np.random.default_rng(0).permutation(dataset.rows)[:_OVERLAP_VARIANTS]
    some = dataset.keep_variants(np.sort(rows))
    both, called = np.zeros((2, len(own)))
    for calls in calls_of(some.views, _BATCH_CELLS):
        is_called = calls & ALLELES > FILTERED
        both += (is_called[:, own] & is_called[:, other]).sum(axis=0)
        called += is_called.sum(axis=0)[other]
    weights = 2 * kinship * both / np.maximum(called, 1)
    return np.transpose([np.bincount(own, weights * pc[other], len(scores)) for pc in scores.T])


def project_onto(dataset: Dataset, path: Path, most: int, is_haploid: bool) -> tuple[pa.Table, str]:
    """The scores on another cohort's components, and a note. Ref and alt may be exchanged."""
    given = read_annotations(path, None)
    keys, known = given.keys, given.columns.column_names
    names = [name for number in range(most) if (name := f"PC{number + 1}") in known]
    numbers = given.columns.select([name for name in (*_NORMALISING, *names) if name in known])
    is_whole = all(not c.null_count and c.type != pa.string() for c in numbers.columns)
    if not (
        names
        and is_whole
        and {*_NORMALISING} <= {*known}
        and {"ref", "alt"} <= {*keys.column_names}
    ):
        raise GenomillError(f"{path}: not a pca_loadings.tsv of genomill")
    means, scales, *loadings = (column.to_numpy().astype(float) for column in numbers.columns)
    ploidy = 1 if is_haploid else 2
    other = {"ref": "alt", "alt": "ref"}
    exchanged = keys.rename_columns([other.get(n, n) for n in keys.column_names]).select(
        keys.column_names
    )
    is_new = ~np.isin(_labels(exchanged), _labels(keys))
    own = np.array([means, scales, *loadings])
    both = np.hstack([own, np.array([ploidy - means, -scales, *loadings])[:, is_new]])
    columns = pa.table(list(both), [*_NORMALISING, *names])
    table = Annotations(str(path), pa.concat_tables([keys, exchanged.filter(is_new)]), columns)
    dataset = annotate_variants(dataset, table)[0]
    dataset = dataset.variants_where(lambda view: view.table(["scale"])[0].is_valid().to_numpy())
    found = f"{dataset.n_variants:,} of the {counted(len(keys), 'variant')} in {path}"
    if dataset.n_variants < _LEAST_SHARE * len(keys):
        raise GenomillError(f"the cohort has only {found}; are both on the same reference?")
    scores = projected(dataset, names, np.sum(np.square(loadings), axis=1))
    note = f"{counted(len(names), 'PC')} projected from {found}."
    return pa.table(list(scores.T.copy()), names), note


def _labels(keys: pa.Table) -> list[str]:
    columns = (keys[name].to_pylist() for name in keys.column_names if name != "id")
    return list(map(str, zip(*columns, strict=True)))
