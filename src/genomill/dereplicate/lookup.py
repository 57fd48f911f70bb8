"""The report's tables of all genomes, and of the representatives."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from genomill.compute.arrays import Array
from genomill.dereplicate.neighbours import Neighbours
from genomill.dereplicate.ranking import score_terms
from genomill.dereplicate.result import Dereplication
from genomill.genomes.columns import Genomes
from genomill.genomes.metrics import metric_values
from genomill.report.page import Table

_REPRESENTATIVE = "Representative"
_METRICS = {
    "completeness": "Compl. (%)",
    "contamination": "Contam. (%)",
    "total_length": "Length (bp)",
    "n50": "N50 (bp)",
}
_PLAIN_FAULTS = {  # of the formula for viruses
    "lower called_length": "shorter",
    "higher genome_copies": "holds its genome more than once",
}
_FURTHER_METRICS = {"contigs": "Contigs", "gc_percent": "GC (%)", "ssu_count": "16S genes"}


def as_shown(result: Dereplication, distances: Array) -> Array:
    """In percent ANI, if they are such."""
    return 100 * (1 - distances) if result.settings.is_an_ani else distances


def unit_of(result: Dereplication) -> str:
    return "ANI (%)" if result.settings.is_an_ani else "Distance"


def listed_ranks(result: Dereplication) -> Array:
    """All genomes but the references that gained no member, of which there may be very many."""
    return np.flatnonzero(~result.ranked.is_reference | (result.sizes > 1))


def genomes_table(result: Dereplication, listed: Array) -> Table:
    """Cluster by cluster, the largest first, and then the excluded genomes."""
    owners, is_chosen = result.clustering.owners, result.clustering.is_representative
    order = listed[np.lexsort(np.array([~is_chosen, owners, -result.sizes[owners]])[:, listed])]
    genomes = result.ranked.take(order)
    distances = np.where(is_chosen, np.nan, as_shown(result, result.clustering.distances))
    columns: dict[str, list[Any]] = {
        "Genome": list(genomes.names),
        _REPRESENTATIVE: [result.ranked.names[owner] for owner in owners[order].tolist()],
        unit_of(result): distances[order].tolist(),
        "Why not chosen": why_not_chosen(result)[order].tolist(),
        **_metric_columns(genomes, _METRICS),
        "Score": result.scores[order].tolist(),
        "Measured by": np.array([how or "" for how in result.methods()], object)[order].tolist(),
        "Taxon": list(map(_taxon, genomes.lineage_of_each())),
    }
    excluded = {
        "Genome": [row.genome for row in result.excluded],
        "Why not chosen": [f"excluded: {row.reason}" for row in result.excluded],
    }
    for title, cells in columns.items():
        cells += excluded.get(title, [None] * len(result.excluded))
    return Table.of_columns(columns, opens=_REPRESENTATIVE, is_main=True)


def representatives_table(result: Dereplication, listed: Array, near: Neighbours | None) -> Table:
    ranks = listed[result.clustering.is_representative[listed]]
    genomes = result.ranked.take(ranks)
    nearest, identities = np.full(len(ranks), "", object), np.full(len(ranks), np.nan)
    if near:
        rows = ranks.searchsorted(near.ranks)
        nearest[rows] = result.ranked.take(near.nearest).names
        identities[rows] = as_shown(result, near.distances)
    columns: dict[str, Sequence[Any] | Array] = {
        _REPRESENTATIVE: genomes.names,
        "Phylum": [lineage[1] for lineage in genomes.lineage_of_each()],
        "Rank": ranks + 1,
        "Members": result.sizes[ranks],
        **_metric_columns(genomes, _METRICS | _FURTHER_METRICS),
        "Nearest other representative": nearest.tolist(),
        "Its estimated ANI (%)": identities,
    }
    return Table.of_columns(columns, opens=_REPRESENTATIVE)


def why_not_chosen(result: Dereplication) -> Array:
    """For each member, the part of its score that falls furthest short of its representative's."""
    owners, scores = result.clustering.owners, result.scores
    is_reference = result.ranked.is_reference
    reasons = np.full(len(owners), "", object)
    if not np.all(is_reference[owners] | result.clustering.is_representative):
        faults, terms = zip(*score_terms(result.ranked, result.settings.ranking), strict=True)
        shortfalls = np.array([term[owners] - term for term in terms])
        words = [_PLAIN_FAULTS.get(fault, fault) for fault in faults]
        reasons = np.array(words, object)[shortfalls.argmax(axis=0)]
    checksums = np.array(result.ranked.checksums, object)
    # Each of these overrides those before it.
    reasons[scores == scores[owners]] = "equal score"
    reasons[(scores == scores[owners]) & (checksums == checksums[owners])] = "the same sequence"
    reasons[scores > scores[owners]] = "its representative has priority"
    reasons[owners > np.arange(len(owners))] = "close to a better genome in another cluster"
    reasons[is_reference[owners]] = "its representative is a reference"
    reasons[result.clustering.representatives] = ""
    return np.asarray(reasons)


def _metric_columns(genomes: Genomes, titles: dict[str, str]) -> dict[str, list[Any]]:
    return {title: metric_values(name, genomes.metric(name)) for name, title in titles.items()}


def _taxon(lineage: Sequence[str]) -> str:
    return next(filter(None, reversed(lineage)), "")
