"""The report of a run."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from genomill.dereplicate.changes import Change
from genomill.dereplicate.diversity import Diversity
from genomill.dereplicate.rounds import Round
from genomill.dereplicate.run import Dereplication
from genomill.dereplicate.tree.drawing import tree_figure
from genomill.errors import counted
from genomill.genomes.checks.results import is_chimera
from genomill.genomes.collection import Excluded
from genomill.report.figures import axes, histogram
from genomill.report.page import Block, Facts, Figure, Report, Table, Text

_METRICS = {  # and whether the axis is logarithmic
    "total_length": ("Length (bp)", False),
    "gc_percent": ("GC (%)", False),
    "n50": ("N50 (bp)", True),
    "contigs": ("Contigs", True),
    "completeness": ("Completeness (%)", False),
    "contamination": ("Contamination (%)", False),
    "ssu_count": ("16S genes", False),
}


def write_report(
    path: Path, name: str, result: Dereplication, changes: Sequence[Change] | None
) -> Path:
    """`changes` is None for a first run."""
    clustering, run = result.clustering, result.settings
    report = Report(f"Dereplication: {name}")
    facts = {
        "genomes": len(result.ranked),
        "representatives": len(clustering.representatives),
        "excluded": len(result.excluded),
        f"{run.distance} threshold": clustering.threshold,
        "largest cluster": result.sizes.max(),
    }
    report.section("Summary", Facts(facts), Text(_method(result)), *map(Text, result.warnings))
    if result.tree:
        report.section("Tree", tree_figure(result.tree))
    if result.diversity:
        report.section("Phyla", *_diversity_blocks(result, result.diversity))
    report.section("Clusters", _rounds_figure(clustering.rounds), *_cluster_figures(result))
    report.section("Representatives", _representatives_table(result))
    report.section("Changes since the previous run", _changes_block(changes))
    report.section("Genome metrics", *_metric_figures(result))
    if any(map(is_chimera, result.ranked)):
        report.section("Likely chimeras", _chimeras_table(result))
    report.section(
        "Excluded genomes",
        Table(Excluded._fields, result.excluded) if result.excluded else Text("None."),
    )
    return report.write(path)


def _method(result: Dereplication) -> str:
    run, clustering = result.settings, result.clustering
    strands = "canonical" if run.canonical else "strand-specific"
    basis = "ribosomal proteins" if run.distance == "markers" else f"{strands} {run.k}-mers"
    split = f" Each {run.split_by} was first clustered by itself." if run.split_by else ""
    searched = f" (found for at most {run.representatives:,})" if run.representatives else ""
    guarantee = (
        "No two representatives are within the threshold."
        if run.closing
        else f"Packs were clustered independently until {clustering.stop_reason}, "
        "so a genome may lie beyond the threshold from its representative."
    )
    return (
        f"Preset {run.preset}: {run.distance} distance on {basis}, threshold "
        f"{clustering.threshold:g}{searched}, {run.mode} clustering in "
        f"{counted(len(clustering.rounds), 'round')}.{split} {guarantee} Ranking: {run.ranking}."
    )


def _rounds_figure(rounds: Sequence[Round]) -> Figure:
    left = [rounds[0].genomes_before, *(row.genomes_after for row in rounds)]
    return _per_round("Genomes left", left)


def _per_round(what: str, counts: Sequence[int]) -> Figure:
    labels = ["start", *map(str, range(1, len(counts)))]
    layout = axes("Round", what, xaxis={"type": "category"})
    return Figure(f"{what} per round", [{"type": "bar", "x": labels, "y": counts}], layout)


def _cluster_figures(result: Dereplication) -> list[Figure]:
    clustering = result.clustering
    sizes, clusters = np.unique(result.sizes[clustering.representatives], return_counts=True)
    bars = {"type": "bar", "x": sizes.astype(str), "y": clusters}
    layout = axes("Genomes in the cluster", "Clusters", xaxis={"type": "category"})
    figures = [Figure("Cluster sizes", [bars], layout)]
    if len(members := np.delete(clustering.distances, clustering.representatives)):
        figures.append(
            histogram(
                "Distance to the representative",
                {"members": members},
                f"{result.settings.distance} distance",
                "Genomes",
                marks={"threshold": clustering.threshold},
            )
        )
    return figures


def _diversity_blocks(result: Dereplication, diversity: Diversity) -> list[Block]:
    facts = {
        "phyla": len(diversity.genomes),
        "phyla kept": len(diversity.representatives),
        "redundancy index (representatives a phylum)": diversity.redundancy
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
        kept,
        Table(("Phylum", "Genomes", "Representatives"), counts),
    ]
    if mixed := [
        (result.ranked[rank].name, ", ".join(f"{name} ({n:,})" for name, n in phyla.most_common()))
        for rank, phyla in diversity.mixed.items()
    ]:
        blocks.append(Table(("Representative", "Phyla of its cluster"), mixed, "Mixed clusters"))
    return blocks


def _known_metrics(result: Dereplication) -> dict[str, tuple[str, bool]]:
    return {
        name: shown
        for name, shown in _METRICS.items()
        if any(genome.metrics.get(name) is not None for genome in result.ranked)
    }


def _representatives_table(result: Dereplication) -> Table:
    sizes, metrics, phyla = result.sizes, _known_metrics(result), bool(result.diversity)
    rows = [
        (
            genome.name,
            *[genome.phylum or None] * phyla,
            rank + 1,
            sizes[rank],
            *map(genome.metrics.get, metrics),
        )
        for rank, genome in zip(
            result.clustering.representatives, result.representatives, strict=True
        )
    ]
    titles = [title for title, _ in metrics.values()]
    return Table(("Genome", *["Phylum"] * phyla, "Rank", "Members", *titles), rows)


def _chimeras_table(result: Dereplication) -> Table:
    metrics, sizes = ("ssu_count", "ssu_clusters", "ssu_min_identity"), result.sizes
    rows = [
        (genome.name, "yes" if sizes[rank] else "no", *map(genome.metrics.get, metrics))
        for rank, genome in enumerate(result.ranked)
        if is_chimera(genome)
    ]
    return Table(("Genome", "Representative", "16S genes", "Clusters", "Least identity (%)"), rows)


def _changes_block(changes: Sequence[Change] | None) -> Table | Text:
    if changes:
        return Table(Change._fields, changes)
    return Text(
        "This is the first run." if changes is None else "The representatives are the same."
    )


def _metric_figures(result: Dereplication) -> list[Figure]:
    chosen = result.sizes > 0
    figures = []
    for metric, (title, log) in _known_metrics(result).items():
        values = np.array([genome.metrics.get(metric) for genome in result.ranked], float)
        series = {"representatives": values[chosen], "other members": values[~chosen]}
        figures.append(histogram(title, series, title, "Genomes", log=log))
    return figures
