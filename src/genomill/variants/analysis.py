"""Choices that the workflow and the notebook make alike."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from genomill.compute.arrays import Array
from genomill.config.variants import PcaSettings, TraitSettings
from genomill.errors import GenomillError, counted, some_of
from genomill.variants.query import filters
from genomill.variants.statistics.loadings import (
    project_onto,
    projected,
    shared_scores,
    with_loadings,
)
from genomill.variants.statistics.pca import principal_components
from genomill.variants.statistics.pruning import prune
from genomill.variants.statistics.relatives import Relatives
from genomill.variants.statistics.traits import Trait
from genomill.variants.storage.dataset import Dataset

_LEAST_FITTED = 20  # unrelated samples


@dataclass(frozen=True)
class PcaInput:
    variants: Dataset  # with all samples
    fitted: Array  # the places of those among whom the components are found
    notes: list[str]  # on how both were chosen

    @property
    def dataset(self) -> Dataset:
        return self.variants.keep_samples(self.fitted)


@dataclass(frozen=True)
class Ancestry:
    scores: pa.Table  # PC1, PC2, ..., with a row for each sample
    notes: list[str]
    variance: pa.Table | None = None  # neither is known of another cohort's components
    loadings: Dataset | None = None


def pca_candidates(dataset: Dataset, settings: PcaSettings, relatives: Relatives) -> PcaInput:
    """Before any pruning."""
    autosomal, notes = dataset.autosomal(), []
    if left_out := dataset.n_variants - autosomal.n_variants:
        others = some_of(list(dataset.chromosomes.non_autosomes))
        notes.append(f"{counted(left_out, 'variant')} on {others} left out: not autosomal.")
    chosen = autosomal.usable()
    if settings.variants:
        chosen = filters.filter_variants(chosen, settings.variants, "pca.variants")
        notes.append(f"Narrowed to {counted(chosen.n_variants, 'variant')} by {settings.variants}.")
    fitted = relatives.unrelated()
    if not settings.unrelated or len(fitted) < _LEAST_FITTED:
        fitted = np.arange(dataset.n_samples)
    if rest := dataset.n_samples - len(fitted):
        notes.append(f"Found among {len(fitted):,} unrelated samples, with {rest:,} projected.")
    return PcaInput(chosen, fitted, notes)


def pca_input(dataset: Dataset, settings: PcaSettings, relatives: Relatives) -> PcaInput:
    chosen = pca_candidates(dataset, settings, relatives)
    if settings.prune_r2 is None:
        return chosen
    rows = prune(chosen.dataset, settings.prune_r2, settings.prune_window).rows
    note = (
        f"Pruning to r² ≤ {settings.prune_r2:g} within {settings.prune_window:,} bases kept "
        f"{len(rows):,} of {counted(chosen.variants.n_variants, 'variant')}."
    )
    return replace(
        chosen, variants=chosen.variants.keep_variants(rows), notes=[*chosen.notes, note]
    )


def ancestry(dataset: Dataset, settings: PcaSettings, relatives: Relatives) -> Ancestry:
    if settings.project_onto:
        is_haploid = relatives.kind == "haploid"
        table, note = project_onto(
            dataset.usable(), settings.project_onto, settings.components, is_haploid
        )
        return Ancestry(table, [note])
    chosen = pca_input(dataset, settings, relatives)
    components = principal_components(chosen.dataset, settings.components)
    loadings, table = with_loadings(chosen.variants, chosen.fitted, components), components.scores
    names = table.column_names
    if len(others := np.setdiff1d(np.arange(dataset.n_samples), chosen.fitted)) and names:
        scores = np.zeros((dataset.n_samples, len(names)))
        scores[chosen.fitted] = np.transpose(table.columns)
        # A relative shares some of the noise that was fitted, and that part has not shrunk.
        shared = shared_scores(loadings, relatives, chosen.fitted, scores)[others]
        scores[others] = projected(loadings.keep_samples(others), names)
        scores[others] -= shared * (1 / components.shrinkage - 1)
        table = pa.table(list(scores.T.copy()), names)
    head = f"{counted(len(names), 'PC')} from {counted(components.n_variants, 'autosomal variant')}"
    short = f"; these samples and variants allow no more of the {settings.components} asked for"
    notes = [head + (short if len(names) < settings.components else "") + ".", *chosen.notes]
    return Ancestry(table, notes, components.variance_table, loadings)


def keep_unrelated(dataset: Dataset, relatives: Relatives) -> Dataset:
    if not relatives.lists_all:
        raise GenomillError(f"unrelated: no such set can be chosen. {relatives.notes[-1]}")
    return dataset.keep_samples(relatives.among(dataset.sample_names).most_unrelated())


def with_samples_of(dataset: Dataset, unfiltered: Dataset) -> Dataset:
    """The variants of an earlier stage, for the samples that `dataset` has left."""
    places = np.flatnonzero(np.isin(unfiltered.sample_names, dataset.sample_names))
    return unfiltered.keep_samples(places)


def is_mixed(dataset: Dataset, trait: Trait, settings: TraitSettings, relatives: Relatives) -> bool:
    if settings.test != "auto":
        return settings.test == "mixed"
    tested = [name for name in dataset.sample_names if name in trait.values]
    return relatives.among(tested).call_for_a_mixed_model()
