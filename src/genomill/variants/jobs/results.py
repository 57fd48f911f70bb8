"""The tests, the queries, the export and the report."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from genomill.compute.threads import thread_map
from genomill.errors import SettingsError
from genomill.io.atomic import write_atomically
from genomill.steps.files import load, save
from genomill.steps.plans import work_of
from genomill.steps.progress import say
from genomill.variants.analysis import with_samples_of
from genomill.variants.jobs.files import CohortAnalysis, JobShare, findings_of, open_cohort
from genomill.variants.output.export import export_vcf
from genomill.variants.output.figures import TraitSummary, summarise_trait, variant_histograms
from genomill.variants.output.findings import TablePreview
from genomill.variants.output.report import trait_lines, write_report
from genomill.variants.output.sumstats import write_sumstats
from genomill.variants.output.tables import write_table, write_variants
from genomill.variants.query import filters
from genomill.variants.query.sql import cut_offs
from genomill.variants.readers.intervals import read_intervals
from genomill.variants.statistics import association
from genomill.variants.statistics.clumps import find_clumps
from genomill.variants.statistics.genes import run_gene_tests
from genomill.variants.statistics.mixed import MixedModel, fit_mixed
from genomill.variants.statistics.relatives import Relatives
from genomill.variants.statistics.traits import Trait, TraitModel, build_model
from genomill.variants.storage.dataset import Dataset
from genomill.variants.storage.snapshots import load_dataset

_MODEL = "model.txt"  # in a trait's folder


def fit_mixed_model(
    done: Path,
    analysis: Path,
    measured: Path,
    analysed: Path,
    traits: Path,
    relatives: Path,
    threads: int,
) -> None:
    common, dataset = open_cohort(analysis, analysed, threads)
    (name,) = work_of(done, JobShare).traits
    say(f"Fitting the mixed model of {name}")
    model = _model(common, dataset, analysed, name, load(traits, dict[str, Trait]))
    unfiltered = load_dataset(measured, dataset.workspace)  # which may have given the markers
    dataset = replace(dataset, views=with_samples_of(dataset, unfiltered).views)
    fit_mixed(dataset, model, Relatives.load(relatives), common.traits[name].folder)
    done.touch()


def test_variants(done: Path, analysis: Path, analysed: Path, traits: Path, threads: int) -> None:
    common, dataset = open_cohort(analysis, analysed, threads)
    share, read = work_of(done, JobShare), load(traits, dict[str, Trait])
    tests = [_test(common, dataset, analysed, name, read) for name in share.traits]
    for test in tests:
        write_atomically(test.layer.folder / _MODEL, test.description)
    association.run_tests(dataset.share(share.number, share.of), tests)
    done.touch()


def test_genes(
    trait: str, analysis: Path, analysed: Path, traits: Path, table: Path, threads: int
) -> None:
    common, dataset = open_cohort(analysis, analysed, threads)
    assert common.settings.genes is not None
    test = _test(common, dataset, analysed, trait, load(traits, dict[str, Trait]))
    if condition := common.settings.gene_variants:
        dataset = filters.filter_variants(dataset, condition, "gene_variants")
    write_table(table, run_gene_tests(dataset, test, read_intervals(common.settings.genes)))


def report_trait(
    trait: str,
    analysis: Path,
    analysed: Path,
    table: Path,
    sumstats: Path,
    clumps: Path,
    threads: int,
) -> None:
    common, dataset = open_cohort(analysis, analysed, threads)
    tested = dataset.with_layer(results := common.traits[trait].results(dataset))
    write_variants(table, tested, [*association.SITE, *results.schema.names])
    write_sumstats(sumstats, tested)
    write_table(clumps, find_clumps(tested, common.settings.clumps))


def run_query(query: str, analysis: Path, analysed: Path, table: Path, preview: Path) -> None:
    common, dataset = open_cohort(analysis, analysed, 1)
    result = filters.query(dataset, common.settings.queries[query], f"queries.{query}")
    write_table(table, result)
    save(preview, TablePreview.of(result))


def export_variants(analysis: Path, analysed: Path, vcf: Path, threads: int) -> None:
    export_vcf(open_cohort(analysis, analysed, threads)[1], vcf)


def report_cohort(
    analysis: Path,
    analysed: Path,
    annotated: Path,
    measured: Path,
    report: Path,
    summary: Path,
    threads: int,
    queries: Sequence[Path] = (),
) -> None:
    common, final = open_cohort(analysis, analysed, threads)
    settings, names = common.settings, list(common.traits)

    def summarise(name: str) -> TraitSummary:
        model = (common.traits[name].folder / _MODEL).read_text("utf-8")
        return summarise_trait(
            name, model, final.with_layer(common.traits[name].results(final)).views, final.contigs
        )

    imported, unfiltered = (load_dataset(path, final.workspace) for path in (annotated, measured))
    drawings: list[Callable[[], Any]] = [
        partial(variant_histograms, unfiltered.views, cut_offs(settings.filter_variants)),
        *(partial(summarise, name) for name in names),
    ]
    drawn = list(thread_map(lambda draw: draw(), drawings, threads))
    traits = dict(zip(names, drawn[1:], strict=True))
    write_report(
        report,
        (imported, unfiltered, final),
        findings_of(analysed),
        settings,
        drawn[0],
        traits,
        {path.stem: load(path, TablePreview) for path in queries},
    )
    save(summary, trait_lines(traits) or ["No trait was tested."], list[str])


def _model(
    common: CohortAnalysis, dataset: Dataset, analysed: Path, name: str, traits: dict[str, Trait]
) -> TraitModel:
    try:
        return build_model(dataset, name, traits[name], common.settings.association[name])
    except SettingsError as error:  # the names were checked, so a component is lacking
        raise SettingsError(
            f"{error}\nThere are only {findings_of(analysed).pca_notes[0]}"
        ) from None


def _test(
    common: CohortAnalysis, dataset: Dataset, analysed: Path, name: str, traits: dict[str, Trait]
) -> association.TraitTest:
    planned, model = common.traits[name], _model(common, dataset, analysed, name, traits)
    mixed = MixedModel.load(planned.folder) if planned.is_mixed else None
    return association.TraitTest(model, mixed, planned.results(dataset))
