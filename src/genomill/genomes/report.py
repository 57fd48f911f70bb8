"""The report on the genomes' quality."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from genomill.compute.arrays import Array
from genomill.errors import counted
from genomill.genomes.checks.results import mimag_classes
from genomill.genomes.collection import Collection, Excluded
from genomill.genomes.columns import Genomes
from genomill.genomes.metrics import metric_values
from genomill.genomes.pipeline import TASK
from genomill.report.colours import nth_marker
from genomill.report.figures import axes, histogram
from genomill.report.page import Facts, Figure, Report, Table, Text
from genomill.steps.files import load
from genomill.steps.plans import Job

_CLASSES = ("high", "near-complete", "medium", "low", "contaminated")
_SOURCES = {"CheckM": "CheckM", "CheckM2": "CheckM2", "earlier run": "an earlier run"}
_MOST_POINTS = 4000
_GRID = 50, 25  # when points are sampled, each of its cells keeps one, so that no outlier is lost
_COLUMNS = {
    "completeness": "Compl. (%)",
    "completeness_low": "Compl., at least",
    "completeness_high": "Compl., at most",
    "contamination": "Contam. (%)",
    "foreign_percent": "Foreign (%)",
    "total_length": "Length (bp)",
    "contigs": "Contigs",
    "genetic_code": "Genetic code",
    "ssu_count": "16S genes",
    "trna_types": "tRNA types",
}
_TITLES = {
    "total_length": "Length (bp)",
    "n50": "N50 (bp)",
    "contigs": "Contigs",
    "gc_percent": "GC (%)",
    "coding_density": "Coding density",
    "completeness": "Completeness (%)",
    "contamination": "Contamination (%)",
    "ssu_count": "16S genes",
}
_HISTOGRAMS = ("total_length", "n50", "gc_percent", "coding_density")
# These get a logarithmic axis if the largest value is so many times the least.
_SIZES, _WIDE_RANGE = ("total_length", "n50", "contigs"), 30
_LEGEND = (
    "The classes follow the MIMAG standard. Medium quality is at least 50% complete and under 10% "
    "contaminated. Near-complete is over 90% and under 5%. High quality is near-complete, with the "
    "23S, 16S and 5S genes and tRNAs for 18 amino acids."
)
_NO_HIGH = (
    "Those genes were not all looked for, so no genome is classed as high: add `mimag` to `checks`."
)


def report_job(genomes: int) -> Job:
    return Job("report_genomes", None, 1 + 2e-4 * genomes, 200 + genomes // 100)


def class_counts(genomes: Genomes) -> dict[str, int]:
    counts = Counter(name or "not assessed" for name in mimag_classes(genomes))
    return {name: counts[name] for name in (*_CLASSES, "not assessed") if counts[name]}


def report_genomes(collection: Path, report: Path) -> None:
    """The job."""
    found = load(collection, Collection)
    genomes, page = found.genomes, Report("Genome quality", TASK)
    notes = [Text(_LEGEND), *[Text(_NO_HIGH)] * (not _has_mimag_check(genomes))]
    page.section("Summary", Facts({"genomes": len(genomes)} | class_counts(genomes)), *notes)
    if genomes:
        classes = mimag_classes(genomes)
        figures = quality_figures(genomes, {name: classes == name for name in _CLASSES}, "Class")
        page.section("Quality", *figures)
        page.section("Genomes", _genome_table(genomes, classes))
        everyone = {"all": np.ones(len(genomes), bool)}
        if figures := metric_histograms(genomes, _HISTOGRAMS, everyone):
            page.section("Assemblies", *figures)
    if rows := list(genomes.labels.get("quality_note", {}).items()):
        page.section("Not assessed", Table(("Genome", "Reason"), rows, source="metrics.tsv"))
    if found.excluded:
        page.section(
            "Excluded genomes", Table(Excluded._fields, found.excluded, source="excluded.tsv")
        )
    page.methods(
        f"We assessed {counted(len(genomes), 'genome')}.",
        quality_methods(genomes),
        "The classes of quality follow MIMAG's limits of completeness and contamination "
        "(Bowers et al. 2017)." * any(mimag_classes(genomes)),
    )
    page.write(report)


def quality_methods(genomes: Genomes) -> str:
    """For a methods paragraph: where completeness, contamination and 16S genes came from."""
    sources = Counter(genomes.label("quality_source"))
    own = sources.pop("genomill", 0)
    ways = {"estimated from single-copy marker genes": own} if own else {}
    for source, count in sources.items():
        if source:
            way = f"taken from {_SOURCES.get(source, 'supplied tables')}"
            ways[way] = ways.get(way, 0) + count
    told = [
        way if count == len(genomes) else f"{way} for {counted(count, 'genome')}"
        for way, count in ways.items()
    ]
    sentences = [f"Completeness and contamination were {', and '.join(told)}."] * bool(told)
    if "ssu_count" in genomes.metrics:
        sentences.append(
            "16S rRNA genes were found with Barrnap's profiles and PyHMMER "
            "(Larralde and Zeller 2023)."
        )
    if _has_mimag_check(genomes):
        sentences.append(
            "23S and 5S genes were found with Barrnap's profiles, and tRNA genes by their fold."
        )
    return " ".join(sentences)


def _has_mimag_check(genomes: Genomes) -> bool:
    return "trna_types" in genomes.metrics


def quality_figures(
    genomes: Genomes, groups: Mapping[str, Array], legend_title: str
) -> list[Figure]:
    """Completeness against contamination, if any genome has them. `groups` are masks."""
    x, y = map(genomes.metric, ("completeness", "contamination"))
    known, traces = np.isfinite(x + y), []
    caption = "Names are written where there is room: drag to zoom in. Click a point to look it up."
    if (step := 1 + len(genomes) // _MOST_POINTS) > 1:
        caption += f" One genome in {step} is drawn, and those that lie apart from the others."
    for place, (name, chosen) in enumerate(groups.items()):
        if len(rows := np.flatnonzero(chosen & known)):
            across, up = x[rows] / 100, y[rows] / (y[known].max() or 1)
            cells = np.rint(across * _GRID[0]) * (_GRID[1] + 1) + np.rint(up * _GRID[1])
            rows = np.union1d(rows[::step], rows[np.unique(cells, return_index=True)[1]])
        points = {"x": x[rows], "y": y[rows], "text": [genomes.names[row] for row in rows.tolist()]}
        hover = "%{text}<br>%{x:.1f}% complete, %{y:.1f}% contaminated<extra></extra>"
        marker = nth_marker(place) | {"size": 7 if len(genomes) < 1000 else 4}
        style = {"mode": "markers", "name": name, "marker": marker, "opacity": 0.8}
        traces += [points | style | {"hovertemplate": hover}] * bool(len(rows))
    layout = axes(
        "Completeness (%)", "Contamination (%)", legend_title, showlegend=True, height=440
    )
    # Else the axes would blow up differences of a hundredth of a point.
    for axis, least in (("xaxis", [90, 100.5]), ("yaxis", [-0.2, 5])):
        layout[axis]["autorangeoptions"] = {"include": least}
    figure = Figure("Completeness and contamination", traces, layout, caption, True, names=True)
    return [figure] * bool(traces)


def _genome_table(genomes: Genomes, classes: Array) -> Table:
    columns = {
        "Genome": genomes.names,
        "Class": classes.tolist(),
        **{title: metric_values(name, genomes.metric(name)) for name, title in _COLUMNS.items()},
        "Quality from": genomes.label("quality_source"),
    }
    return Table.of_columns(columns, is_main=True)


def metric_histograms(
    genomes: Genomes, metrics: Sequence[str], groups: Mapping[str, Array]
) -> list[Figure]:
    """One for each metric that differs among the genomes. `groups` are masks."""
    figures = []
    for metric in metrics:
        values, title = genomes.metric(metric), _TITLES[metric]
        if len(known := values[~np.isnan(values)]) and known.min() < known.max():
            name = title.partition(" (")[0]
            log = metric in _SIZES and bool(known.max() > _WIDE_RANGE * known.min() > 0)
            series = {label: values[chosen] for label, chosen in groups.items()}
            figures.append(
                histogram(name, series, title, "Genomes", log=log, legend_title="Genomes")
            )
    return figures
