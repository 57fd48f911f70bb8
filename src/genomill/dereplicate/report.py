"""The report of a run."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from genomill.compute.arrays import Array
from genomill.dereplicate.changes import Change
from genomill.dereplicate.diversity import Diversity
from genomill.dereplicate.lookup import (
    as_shown,
    genomes_table,
    listed_ranks,
    representatives_table,
    unit_of,
)
from genomill.dereplicate.methods_text import methods_of, threshold_text
from genomill.dereplicate.neighbours import Neighbours, nearest_representatives
from genomill.dereplicate.packs import IndexFile
from genomill.dereplicate.pipeline import PIPELINE
from genomill.dereplicate.result import Dereplication
from genomill.dereplicate.tree.drawing import tree_figure
from genomill.dereplicate.tree.inference import Phylogeny
from genomill.errors import counted, shortened
from genomill.genomes.checks.results import are_chimeras
from genomill.genomes.collection import Excluded
from genomill.genomes.report import metric_histograms, quality_figures
from genomill.report.colours import Trace
from genomill.report.figures import axes, histogram
from genomill.report.page import Block, Facts, Figure, Report, Table, Text
from genomill.steps.files import load
from genomill.steps.tasks import Outcome

_MOST_PHYLA = 40
_METRICS = (
    "total_length",
    "gc_percent",
    "n50",
    "contigs",
    "completeness",
    "contamination",
    "ssu_count",
)
_ROLES = "representatives", "merged"
_HOW_TO_LOOK_UP = (
    "Search for any genome, or click a representative to open its cluster. The genome with the "
    "highest score represents a cluster; for each other, the table names where it lost most points."
)


def report_dereplication(
    run: str,
    result: Path,
    indexes: Path,
    tree: list[Path],
    exported: list[Path],
    report: Path,
    outcome: Path,
) -> None:
    """The job. `tree` and `exported` are empty unless the run asks for those."""
    found = load(result, Dereplication)
    phylogeny = load(tree[0], Phylogeny) if tree else None
    found.warnings.extend(phylogeny.warnings if phylogeny else ())
    near = nearest_representatives(found, load(indexes, IndexFile))
    write_report(report, run, found, phylogeny, near)
    files = load(exported[0], list[Path]) if exported else []
    Outcome(_summary(found), report, files, [], found.arrays).save(outcome)


def _summary(result: Dereplication) -> list[str]:
    clustering = result.clustering
    lines = [
        f"{counted(len(clustering.representatives), 'representative')} of "
        f"{counted(len(result.ranked), 'genome')}, at {threshold_text(result)}."
    ]
    if diversity := result.diversity:
        kept, mixed = len(diversity.representatives), counted(len(diversity.mixed), "mixed cluster")
        lines.append(f"Phyla kept: {kept:,} of {len(diversity.genomes):,}, with {mixed}.")
    if result.changes:
        lines.append(f"{counted(len(result.changes), 'change')} among them {_since(result)}.")
    return lines + result.warnings


def write_report(
    path: Path, name: str, result: Dereplication, tree: Phylogeny | None, near: Neighbours | None
) -> Path:
    clustering, changes, listed = result.clustering, result.changes, listed_ranks(result)
    report = Report(f"Dereplication: {name}", f"{PIPELINE}/{name}")
    facts: dict[str, object] = {
        "genomes": len(result.ranked),
        "representatives": len(clustering.representatives),
        "merged": len(result.ranked) - len(clustering.representatives),
        "excluded": len(result.excluded),
        "largest cluster": result.sizes.max(),
    }
    if result.settings.is_an_ani:
        facts["ANI threshold"] = f"{100 * (1 - clustering.threshold):g}%"
    else:
        facts["distance threshold"] = clustering.threshold
    notes = list(result.warnings)
    if changes is not None and not changes:
        notes.append(f"The representatives have not changed {_since(result)}.")
    if unlisted := len(result.ranked) - len(listed):
        notes.append(
            f"{counted(unlisted, 'reference')} gained no member. The tables of genomes and the "
            "figures of quality leave such references out; clusters.tsv has them."
        )
    report.section("Summary", Facts(facts), *map(Text, notes))
    report.section("Clusters", *_cluster_figures(result, near))
    report.section("Genomes", Text(_HOW_TO_LOOK_UP, muted=True), genomes_table(result, listed))
    report.section("Representatives", representatives_table(result, listed, near))
    if changes:
        table = Table(Change._fields, changes, source="changes.tsv")
        report.section(f"Changes {_since(result)}", table)
    if figures := _quality_figures(result, listed):
        report.section("Quality", *figures)
    if result.diversity:
        report.section("Phyla", *_diversity_blocks(result, result.diversity))
    if tree and tree.nodes:
        report.section("Tree", tree_figure(tree))
    if chimeras := listed[are_chimeras(result.ranked)[listed]].tolist():
        report.section("Likely chimeras", _chimeras_table(result, chimeras))
    if result.excluded:
        table = Table(Excluded._fields, result.excluded, source="excluded.tsv")
        report.section("Excluded genomes", table)
    report.methods(*methods_of(result, tree))
    return report.write(path)


def _since(result: Dereplication) -> str:
    return "from the references" if result.ranked[0].is_reference else "since the previous run"


def _per_round(what: str, counts: Sequence[int]) -> list[Figure]:
    """None for a single round, of which the headline numbers say all."""
    labels = ["start", *map(str, range(1, len(counts)))]
    layout = axes("Round", what, xaxis={"type": "category"})
    figure = Figure(f"{what} per round", [{"type": "bar", "x": labels, "y": counts}], layout)
    return [figure] * (len(counts) > 2)


def _cluster_figures(result: Dereplication, near: Neighbours | None) -> list[Figure]:
    clustering = result.clustering
    figures = [_sizes_figure(result.sizes[clustering.representatives])]
    figures += _threshold_figures(result, near)
    left = [clustering.rounds[0].genomes_before, *(row.genomes_after for row in clustering.rounds)]
    return figures + _per_round("Genomes left", left)


def _threshold_figures(result: Dereplication, near: Neighbours | None) -> list[Figure]:
    clustering = result.clustering
    caption = "Each merged genome is compared with its representative."
    members = np.delete(clustering.distances, clustering.representatives)
    distances = {_ROLES[0]: near.distances if near else np.zeros(0), _ROLES[1]: members}
    if near:
        new = "new " * result.ranked[0].is_reference
        caption += (
            f" Each {new}representative is compared with the nearest other one, by a quick "
            f"estimate that misses many below 85%: it found one for {len(near.ranks):,} of "
            f"{near.sought:,}. A good threshold lies in a gap between the two."
        )
        if (near.distances < clustering.threshold).any() and result.settings.closing:
            caption += " Representatives above it share too little of their genomes to merge."
    figure = histogram(
        "Both sides of the threshold" if near else "Within the clusters",
        {role: as_shown(result, values) for role, values in distances.items()},
        unit_of(result),
        "Genomes",
        bins=40,
        marks={"threshold": float(as_shown(result, np.array(clustering.threshold)))},
        caption=caption,
        legend_title="Genomes",
    )
    figure = replace(figure, layout={**figure.layout, "showlegend": bool(near)})
    return [figure] * any(map(len, distances.values()))


def _sizes_figure(sizes: Array) -> Figure:
    lasts = [1, 2, 3, 4, *(step * 10**power for power in range(1, 9) for step in (0.5, 1, 2))]
    clusters = np.bincount(np.searchsorted(lasts, sizes))
    labels = [
        f"{last:,.0f}" if last == before + 1 else f"{before + 1:,.0f}\N{EN DASH}{last:,.0f}"
        for before, last in pairwise([0, *lasts[: len(clusters)]])
    ]
    bars: Trace = {"type": "bar", "x": labels, "y": clusters, "texttemplate": "%{y:,}"}
    bars |= {"textposition": "outside", "cliponaxis": False}
    layout = axes("Genomes in the cluster", "Clusters", xaxis={"type": "category"})
    return Figure("Cluster sizes", [bars], layout)


def _phyla_figure(counts: Sequence[tuple[str, int, int]]) -> Figure:
    phyla, genomes, kept = zip(*counts[:_MOST_PHYLA], strict=True)
    names = [shortened(name.replace("Candidatus ", "Ca. "), 28) for name in phyla]
    bars: Trace = {"type": "bar", "orientation": "h", "y": np.arange(len(names))}
    counted_as = zip(_ROLES, (kept, np.subtract(genomes, kept).clip(0)), strict=True)
    data = [bars | {"name": role, "x": values} for role, values in counted_as]
    ticks = {"tickvals": bars["y"], "ticktext": names, "range": [len(names) - 0.4, -0.6]}
    layout = axes("Genomes", "Phylum", "Genomes", yaxis=ticks, barmode="stack")
    layout["height"] = 160 + 17 * len(names)
    caption = f"The {_MOST_PHYLA} largest." if len(counts) > _MOST_PHYLA else ""
    return Figure("Genomes by phylum", data, layout, caption, wide=True, least_width=480)


def _diversity_blocks(result: Dereplication, diversity: Diversity) -> list[Block]:
    facts = {
        "phyla": len(diversity.genomes),
        "phyla kept": len(diversity.representatives),
        "redundancy index (representatives per phylum)": diversity.redundancy
        and round(diversity.redundancy, 2),
        "clusters that mix phyla": len(diversity.mixed),
    }
    kept = _per_round("Phyla kept", [len(diversity.genomes), *diversity.kept_after])
    counts = [
        (name, count, diversity.representatives[name])
        for name, count in diversity.genomes.most_common()
    ]
    blocks: list[Block] = [
        Facts(facts),
        _phyla_figure(counts),
        *kept,
        Table(("Phylum", "Genomes", "Representatives"), counts, "All phyla", folded=True),
    ]
    if mixed := [
        (result.ranked.names[rank], ", ".join(f"{name} ({n:,})" for name, n in phyla.most_common()))
        for rank, phyla in diversity.mixed.items()
    ]:
        header = "Representative", "Phyla of its cluster"
        blocks.append(Table(header, mixed, "Mixed clusters", opens="Representative"))
    return blocks


def _chimeras_table(result: Dereplication, ranks: list[int]) -> Table:
    metrics, sizes = ("ssu_count", "ssu_clusters", "ssu_min_identity"), result.sizes
    rows = [
        (genome.name, "yes" if sizes[rank] else "no", *map(genome.metrics.get, metrics))
        for rank, genome in zip(ranks, result.ranked.take(np.array(ranks)), strict=True)
    ]
    header = "Genome", "Is a representative", "16S genes", "Kinds of them", "Least identity (%)"
    return Table(header, rows, source="genomes/chimeras.tsv")


def _quality_figures(result: Dereplication, listed: Array) -> list[Figure]:
    genomes = result.ranked.take(listed)
    chosen = result.clustering.is_representative[listed]
    roles = dict(zip(_ROLES, (chosen, ~chosen), strict=True))
    return quality_figures(genomes, roles, "Genomes") + metric_histograms(genomes, _METRICS, roles)
