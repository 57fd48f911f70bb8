"""The report of a run."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from genomill.dereplicate.changes import Change
from genomill.dereplicate.rounds import Round
from genomill.dereplicate.run import Dereplication
from genomill.errors import counted
from genomill.genomes.collection import Excluded
from genomill.report.figures import axes, histogram
from genomill.report.page import Facts, Figure, Report, Table, Text

_METRICS = {  # and whether the axis is logarithmic
    "total_length": ("Length (bp)", False),
    "gc_percent": ("GC (%)", False),
    "n50": ("N50 (bp)", True),
    "contigs": ("Contigs", True),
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
    report.section("Clusters", _rounds_figure(clustering.rounds), *_cluster_figures(result))
    report.section("Representatives", _representatives_table(result))
    report.section("Changes since the previous run", _changes_block(changes))
    report.section("Genome metrics", *_metric_figures(result))
    report.section(
        "Excluded genomes",
        Table(Excluded._fields, result.excluded) if result.excluded else Text("None."),
    )
    return report.write(path)


def _method(result: Dereplication) -> str:
    run, clustering = result.settings, result.clustering
    strands = "canonical" if run.canonical else "strand-specific"
    searched = f" (found for at most {run.representatives:,})" if run.representatives else ""
    guarantee = (
        "No two representatives are within the threshold."
        if run.closing
        else f"Packs were clustered independently until {clustering.stop_reason}, "
        "so a genome may lie beyond the threshold from its representative."
    )
    return (
        f"Preset {run.preset}: {run.distance} distance on {strands} {run.k}-mers, threshold "
        f"{clustering.threshold:g}{searched}, {run.mode} clustering in "
        f"{counted(len(clustering.rounds), 'round')}. {guarantee}"
    )


def _rounds_figure(rounds: Sequence[Round]) -> Figure:
    left = [rounds[0].genomes_before, *(row.genomes_after for row in rounds)]
    labels = ["start", *(str(row.round) for row in rounds)]
    layout = axes("Round", "Genomes left", xaxis={"type": "category"})
    return Figure("Genomes left per round", [{"type": "bar", "x": labels, "y": left}], layout)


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


def _representatives_table(result: Dereplication) -> Table:
    sizes = result.sizes
    rows = [
        (genome.name, rank + 1, sizes[rank], *map(genome.metrics.get, _METRICS))
        for rank in result.clustering.representatives
        for genome in [result.ranked[rank]]
    ]
    return Table(("Genome", "Rank", "Members", *(title for title, _ in _METRICS.values())), rows)


def _changes_block(changes: Sequence[Change] | None) -> Table | Text:
    if changes:
        return Table(Change._fields, changes)
    return Text(
        "This is the first run." if changes is None else "The representatives are the same."
    )


def _metric_figures(result: Dereplication) -> list[Figure]:
    chosen = result.sizes > 0
    figures = []
    for metric, (title, log) in _METRICS.items():
        values = np.array([genome.metrics.get(metric) for genome in result.ranked], float)
        series = {"representatives": values[chosen], "other members": values[~chosen]}
        figures.append(histogram(title, series, title, "Genomes", log=log))
    return figures
