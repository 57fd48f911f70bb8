"""The report of a run, and its summary in a few lines."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from genomill.config.variants import VariantSettings
from genomill.errors import counted
from genomill.report.page import Block, Facts, Report, Table, Text
from genomill.variants.output.figures import (
    TraitSummary,
    pca_figures,
    sample_histograms,
)
from genomill.variants.output.findings import PREVIEW_ROWS, Findings, TablePreview
from genomill.variants.query.sql import cut_offs
from genomill.variants.statistics.relatives import Relatives
from genomill.variants.storage.chromosomes import X
from genomill.variants.storage.dataset import Dataset

_IMPORT_NOTES = {
    "half_calls": ("half call", "such as ./1 taken as missing"),
    "spanning_alleles": ("spanning allele", "(*) left out"),
    "records_without_alt": ("record", "without an alternate allele left out"),
    "empty_calls": ("call", "of 0/0 without a read or any confidence taken as missing"),
    "files_lacking_samples": ("file", "without some of the samples, which are missing there"),
    "repeated_files": ("file", "with the same content as another left out"),
    "repeated_variants": ("variant", "that an earlier file has too counted once"),
}
_FIRTH = "penalised (Firth 1993)"
_SAMPLE_COLUMNS = ("sample", "call_rate", "dp_mean", "gq_mean", "r_ti_tv", "r_het_hom_var")
# KING's bounds, each halfway in the logarithm between two degrees of kinship.
_DEGREES = {"the same person or twins": -1.5, "first": -2.5, "second": -3.5, "third": -4.5}


def import_notes(dataset: Dataset) -> list[str]:
    notes = [
        f"{counted(dataset.counts[key], noun)} {fate}."
        for key, (noun, fate) in _IMPORT_NOTES.items()
        if dataset.counts[key]
    ]
    if dataset.n_samples and dataset.n_variants and "GT" not in dataset.keys:
        notes.append("No line has GT or a dosage, so every call is missing.")
    if "DS" in dataset.keys:
        notes.append("The tests use dosages; QC, PCA and kinship use calls.")
    return notes + dataset.chromosomes.notes


def cohort_summary(final: Dataset, findings: Findings) -> list[str]:
    passed = f"; {final.n_samples:,} and {final.n_variants:,} pass the filters"
    lines = [f"{findings.size}{passed if findings.filters else ''}."]
    lines += [*findings.input_notes, *findings.pca_notes]
    if findings.kinship:
        lines.append(f"{counted(findings.kinship.n_rows, 'pair')} of samples in kinship.tsv.")
    return lines


def trait_lines(traits: Mapping[str, TraitSummary]) -> list[str]:
    lines = []
    for name, trait in traits.items():
        found = f"{trait.significant:,} of {counted(trait.tested, 'variant')} with p < 5e-8"
        inflation = f"; lambda {trait.inflation}" if trait.tested else ""
        lines += [f"{name}: {trait.model}.", f"{name}: {found}{inflation}."]
    return lines


def closest_pairs(pairs: pa.Table) -> TablePreview:
    closest = pairs.take(pc.sort_indices(pairs, [("kinship", "descending")])[:PREVIEW_ROWS])
    return replace(TablePreview.of(closest), n_rows=len(pairs))


def with_degrees(pairs: TablePreview, relatives: Relatives) -> TablePreview:
    """A degree is named only where the search for relatives found that kinship can tell it."""

    def degree(kinship: float) -> str:
        if relatives.kind in ("haploid", "inbred"):
            return f"unknown: the samples are {relatives.kind}"
        is_blurred = relatives.least_kinship > 2 ** _DEGREES["second"]
        if relatives.kind == "unknown" or (is_blurred and kinship < relatives.least_kinship):
            return "unknown: too few variants"
        return next((name for name, power in _DEGREES.items() if kinship > 2**power), "unrelated")

    place = pairs.columns.index("kinship")
    rows = [[*row, degree(float(row[place] or 0))] for row in pairs.rows]
    return replace(pairs, columns=[*pairs.columns, "degree"], rows=rows)


def write_report(
    path: Path,
    stages: tuple[Dataset, Dataset, Dataset],
    findings: Findings,
    settings: VariantSettings,
    variant_qc: list[Block],
    traits: Mapping[str, TraitSummary],
    queries: Mapping[str, TablePreview],
) -> Path:
    """`stages` is the cohort before the sample filters, before the variant filters, and at last."""
    imported, measured, final = stages
    report = Report("Cohort variants", "variants")
    facts = {
        "Samples": imported.n_samples,
        "Samples kept": final.n_samples,
        "Variants after splitting": imported.n_variants,
        "Variants kept": final.n_variants,
    }
    report.section("Overview", Facts(facts), *map(Text, findings.input_notes))
    if findings.filters:
        rows = [(*count, count.before - count.after) for count in findings.filters]
        report.section(
            "Filters", Table(("filter of", "condition", "before", "after", "removed"), rows)
        )
    samples = imported.samples
    kept = pc.is_in(samples["sample"], measured.samples["sample"].combine_chunks()).to_numpy()
    blocks = sample_histograms(samples, kept, cut_offs(settings.filter_samples))
    if not kept.all():
        removed = TablePreview.of(samples.filter(~kept).select(_SAMPLE_COLUMNS))
        blocks.append(_table(removed, "Samples removed", "sample_qc.tsv", folded=True))
    report.section("Sample QC", Text("Before any filter.", muted=True), *blocks)
    report.section(
        "Variant QC", Text("After the sample and genotype filters.", muted=True), *variant_qc
    )
    if findings.variance_explained is not None:
        annotations = final.samples.select(findings.annotation_names)
        blocks = pca_figures(final.samples, findings.variance_explained, annotations)
        report.section("Principal components", Text(" ".join(findings.pca_notes)), *blocks)
    if pairs := findings.kinship:
        blocks = [
            Facts({"Pairs listed": pairs.n_rows}),
            _table(pairs, "The closest pairs", "kinship.tsv"),
        ]
        nothing = Text("No pair of samples reaches `min_kinship`.")
        report.section("Kinship", *(blocks if pairs.n_rows else [nothing]))
    for name, trait in traits.items():
        text = Text(f"{trait.model[0].upper()}{trait.model[1:]}.")
        report.section(f"Association with {name}", text, *trait.blocks)
    if queries:
        report.section(
            "Queries",
            *(_table(table, name, f"query.{name}.tsv") for name, table in queries.items()),
        )
    report.methods(*_methods(imported, final, findings, settings, traits))
    return report.write(path)


def _methods(
    imported: Dataset,
    final: Dataset,
    findings: Findings,
    settings: VariantSettings,
    traits: Mapping[str, TraitSummary],
) -> Iterator[str]:
    yield (
        f"We analysed {counted(imported.n_samples, 'sample')} at "
        f"{counted(imported.n_variants, 'variant')}, after splitting multi-allelic sites."
    )
    filters = {
        "Samples": settings.filter_samples,
        "Genotypes": settings.filter_genotypes,
        "Variants": settings.filter_variants,
    }
    for unit, conditions in filters.items():
        yield f"{unit} were kept if {'; and '.join(conditions)}." * bool(conditions)
    has_x = X in final.chromosomes.sex_linked.values()
    if "p_value_hwe" in str(settings.filter_variants).casefold():
        on_x = ", with males included on X (Graffelman and Weir 2016)" * has_x
        yield (
            "Hardy-Weinberg equilibrium was tested by the mid-p of the exact test "
            f"(Wigginton et al. 2005){on_x}."
        )
    if not settings.include_failed:
        yield "Any variant that had failed its FILTER was used for quality control only."
    yield from _ancestry_methods(findings, settings)
    if findings.filters:
        samples, variants = counted(final.n_samples, "sample"), counted(final.n_variants, "variant")
        yield f"The filters left {samples} and {variants}."
    if traits:
        yield from _association_methods(traits, settings, "DS" in final.keys, has_x)


def _ancestry_methods(findings: Findings, settings: VariantSettings) -> Iterator[str]:
    if shares := findings.variance_explained:
        pca, components = settings.pca, counted(len(shares), "principal component")
        pruned = f", pruned to an r² of {pca.prune_r2} within {pca.prune_window:,} bases"
        yield (
            f"Samples were projected onto {components} of another cohort."
            if pca.project_onto
            else f"We computed {components} from the standardised genotypes of autosomal variants"
            f"{f' with {pca.variants}' * bool(pca.variants)}{pruned * bool(pca.prune_r2)}."
        )
        if any("unrelated samples" in note for note in findings.pca_notes):
            yield "They were found among unrelated samples; the others were projected onto them."
    if findings.kinship or settings.unrelated:
        yield "Kinship was estimated as in KING (Manichaikul et al. 2010)."
    if conditions := settings.filter_after_pca:
        yield f"Samples were then kept if {'; and '.join(conditions)}."
    yield "Of related samples, a largest unrelated set was kept." * settings.unrelated


def _association_methods(
    traits: Mapping[str, TraitSummary], settings: VariantSettings, has_dosages: bool, has_x: bool
) -> Iterator[str]:
    for name, trait in traits.items():
        yield f"Association with {name} was tested by {trait.model.replace('Firth', _FIRTH)}."
    dosage = "its dosage where there was one, and else " * has_dosages
    yield (
        f"A genotype entered the tests as {dosage}its number of alternate alleles, and a missing "
        "one as the variant's mean."
    )
    yield "On X, males counted as homozygous, and sex was a covariate." * has_x
    if partly := [n for n, one in traits.items() if one.uses_firth and "Firth" not in one.model]:
        yield (
            f"For {', '.join(partly)}, variants with few carriers or a failed fit were tested by "
            "a penalised likelihood ratio instead (Firth 1993)."
        )
    if settings.genes:
        chosen = f" with {settings.gene_variants}" * bool(settings.gene_variants)
        yield (
            f"Each gene's variants{chosen} were tested together by a burden test and by SKAT "
            "(Wu et al. 2011), with Beta(1, 25) weights."
        )


def _table(table: TablePreview, title: str, source: str, folded: bool = False) -> Table:
    return Table(table.columns, table.rows, title, folded, total=table.n_rows, source=source)
