"""The report of a comparison."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from genomill.compute.arrays import Array
from genomill.errors import counted
from genomill.metagenomes.comparison import SampleComparison, read_distances
from genomill.metagenomes.output import figures
from genomill.metagenomes.output.groups import MeasureFindings
from genomill.metagenomes.statistics.columns import DEPTH
from genomill.metagenomes.statistics.ordination import ward_tree
from genomill.metagenomes.statistics.permanova import PERMUTATIONS
from genomill.report.colours import Colourings
from genomill.report.page import Block, Facts, Report, Table, Text
from genomill.steps.files import load, save

_METRICS = {
    "files": "Files",
    "reads": "Reads",
    "bases": "Bases",
    "gc_percent": "GC (%)",
    "total_kmers": "Total k-mers",
    "distinct_kmers": "Distinct k-mers",
    "filtered_percent": "Filtered (%)",
}
_DISTANCES = {
    "cosine": "cosine distance",
    "bray-curtis": "Bray-Curtis dissimilarity",
    "bray-curtis-relative": "relative Bray-Curtis dissimilarity",
    "jensen-shannon": "Jensen-Shannon divergence (bits)",
    "jaccard": "Jaccard distance",
}
_WEIGHTS = {
    "logarithmic": "1 + log10 of the counts",
    "natural": "the counts",
    "boolean": "presence and absence",
}
_RESULT = ("Pseudo-F", "R²", "P value")
_TERM_HEADER = ("Column", "Treated as", "Samples", "Groups", *_RESULT, "Note", "DF", "After")
_PAIR_HEADER = ("Column", "Group", "Other group", "Samples", *_RESULT, "Adjusted P", "Note")
_SPREAD_HEADER = ("Column", "Samples", "Groups", "F", "P value", "Widest group", "Note")


def report_metagenomes(
    comparison: Path, distances: Path, findings: Path, report: Path, headlines: Path
) -> None:
    """`headlines` gets the first measure's lines for the run's summary."""
    planned, lines = load(comparison, SampleComparison), list[str]()
    settings, names = planned.settings, planned.names
    page = Report("Metagenome comparison", "metagenomes")
    page.section("Summary", *_summary(planned), *map(Text, planned.warnings))
    colourings = figures.colourings(planned.variables, len(names))
    tested = load(findings, list[MeasureFindings])
    analyses = zip(settings.measures, tested, strict=True)
    for measure, found in analyses if len(names) > 1 else ():
        matrix, places = read_distances(distances, measure), found.places[:, :2]
        unit = _DISTANCES[measure.distance]
        page.section(
            f"{measure.distance.title()}, {measure.weighting} weights",
            figures.heat_map(names, matrix, ward_tree(matrix), unit, colourings),
            figures.coordinates(names, places, found.shares[:2], colourings),
            figures.network(names, matrix, places, settings.cutoff, colourings),
            *_tests(found, settings.strata),
        )
        lines = lines or [f"{measure}: {line}" for line in _headlines(names, matrix, found)]
    page.section("Samples", *_samples(planned, colourings))
    page.methods(*_methods(planned, tested))
    page.write(report)
    save(headlines, lines, list[str])


def _summary(planned: SampleComparison) -> Iterator[Block]:
    settings, depth = planned.settings, planned.stored.depth
    yield Facts(
        {
            "samples": len(planned.metrics),
            "compared": len(planned.names),
            "reads": sum(metrics.reads for metrics in planned.metrics),
            "bases": sum(metrics.bases for metrics in planned.metrics),
        }
    )
    kept = f"seen at least {settings.min_count:,} times" if settings.min_count > 1 else "found"
    drawn = f"{depth:,} bases drawn at random from " if depth else ""
    yield Text(
        f"Exact distances on every canonical {settings.k}-mer {kept} in {drawn}a sample. "
        "They run from 0, for equal samples, to 1, for samples that share no k-mer."
    )


def _methods(planned: SampleComparison, findings: list[MeasureFindings]) -> Iterator[str]:
    settings, depth = planned.settings, planned.stored.depth
    yield (
        f"We compared {counted(len(planned.names), 'sample')} on the exact counts of all their "
        f"canonical {settings.k}-mers, after the approach of Libra (Choi et al. 2019)."
    )
    if depth:
        yield f"Reads were first drawn at random from each sample, up to {depth:,} bases."
    if settings.min_count > 1:
        yield f"K-mers seen fewer than {settings.min_count:,} times in a sample were ignored."
    if len(planned.names) < 2:
        return
    measures = (
        f"the {_DISTANCES[one.distance]} of {_WEIGHTS[one.weighting]}" for one in settings.measures
    )
    yield f"For each pair we computed {'; and '.join(measures)}."
    yield "Samples were clustered by Ward's method, and ordinated by principal coordinates."
    if any(term.p_value is not None for found in findings for term in found.terms):
        model = f"The terms of {settings.model}, in turn," if settings.model else "Variables"
        within = f" within each {settings.strata}" * bool(settings.strata)
        yield (
            f"{model} were tested by PERMANOVA (Anderson 2001) with {PERMUTATIONS} "
            f"permutations{within}."
        )
    if any(spread.p_value is not None for found in findings for spread in found.spreads):
        yield "The spread of groups around their medians was compared by PERMDISP (Anderson 2006)."
    if any(pair.p_value is not None for found in findings for pair in found.pairs):
        yield "P values of pairs of groups were adjusted by the method of Benjamini and Hochberg."


def _tests(found: MeasureFindings, strata: str | None) -> Iterator[Block]:
    if not found.terms:
        return
    yield Table(_TERM_HEADER, [t._replace(note=t.note or "") for t in found.terms], "PERMANOVA")
    kind = f"permutations within each {strata}" if strata else "free permutations"
    yield Text(
        f"Each test has {PERMUTATIONS} {kind}. Groups that differ only in their spread can also "
        "give a small P value; PERMDISP tests for that.",
        muted=True,
    )
    if found.spreads:
        yield Table(_SPREAD_HEADER, found.spreads, "PERMDISP")
    if found.pairs:
        yield Table(_PAIR_HEADER, found.pairs, "PERMANOVA of every two groups", folded=True)


def _samples(planned: SampleComparison, colourings: Colourings) -> Iterator[Block]:
    if rows := planned.compared:
        depths = [planned.metrics[row].total_kmers for row in rows]
        yield figures.depths(planned.names, depths, colourings)
        spectra = [planned.spectra[row] for row in rows]
        yield figures.spectra(planned.names, spectra, planned.settings.min_count, colourings)
    samples = planned.study.samples
    cells = [
        (sample.name, *(getattr(metrics, name) for name in _METRICS), metrics.note or "")
        for sample, metrics in zip(samples, planned.metrics, strict=True)
    ]
    yield Table(("Sample", *_METRICS.values(), "Note"), cells)
    files = [(sample.name, file.path) for sample in samples for file in sample.files]
    yield Table(("Sample", "File"), files, "The files of each sample", folded=True)


def _headlines(names: list[str], distances: Array, found: MeasureFindings) -> Iterator[str]:
    i, j = np.triu_indices(len(distances), 1)
    pairs = distances[i, j]
    a, b = (names[side[pairs.argmin()]] for side in (i, j))
    yield f"median {np.median(pairs):.4g}; the nearest are {a} and {b}, at {pairs.min():.4g}."
    for test in found.terms:
        if test.column == DEPTH and not test.after and test.p_value and test.p_value <= 0.05:
            yield f"depth alone explains {test.r_squared:.0%} of it (P = {test.p_value:.3g})."
