"""QC and the three kinds of filter."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from genomill.errors import GenomillError, counted, some_of
from genomill.io.tsv import write_tsv
from genomill.steps.files import load, save
from genomill.variants.jobs.files import (
    CohortAnalysis,
    findings_of,
    open_cohort,
    save_stage,
    share_of,
)
from genomill.variants.output.findings import FilterCount
from genomill.variants.output.tables import write_table, write_variants
from genomill.variants.query import filters
from genomill.variants.query.annotations import (
    AnnotationMatch,
    annotate_samples,
    annotate_variants,
    read_annotations,
    with_listed_sexes,
)
from genomill.variants.statistics import association, qc, relatives, sex
from genomill.variants.storage.dataset import Dataset
from genomill.variants.storage.reuse import load_arrays, save_arrays
from genomill.variants.storage.snapshots import save_dataset
from genomill.variants.storage.views import Layer

_CallsByFilter = list[list[filters.FilteredCalls]]


def measure_cohort(done: Path, analysis: Path, joined: Path, threads: int) -> None:
    common, dataset = open_cohort(analysis, joined, threads)
    tallies = qc.measure(
        dataset.share(*share_of(done)), _qc_layer(common, dataset, again=False), by_sex=False
    )
    save_arrays(done, **vars(tallies))


def filter_samples(
    analysis: Path,
    joined: Path,
    tallies: list[Path],
    table: Path,
    annotated: Path,
    samples_kept: Path,
    threads: int,
    unmatched: Sequence[Path] = (),
) -> None:
    common, dataset = open_cohort(analysis, joined, threads)
    settings, findings = common.settings, findings_of(joined)
    total = reduce(qc.Tallies.plus, (qc.Tallies(**load_arrays(done)) for done in tallies))
    dataset = dataset.with_sample_columns(qc.sample_table(total, dataset.n_variants))
    sample_qc, matches = dataset.samples, []
    for path in settings.annotations:
        rows = read_annotations(path, set(dataset.sample_names))
        dataset, match = annotate_samples(
            dataset, rows, [*dataset.samples.column_names, *relatives.COLUMNS]
        )
        matches.append(match)
    dataset = with_listed_sexes(dataset, common.imported)
    for path in settings.variant_annotations:
        taken = [
            *dataset.variant_schema.names,
            *_qc_layer(common, dataset, False).schema.names,
            "kept",
        ]
        dataset, match = annotate_variants(dataset, read_annotations(path, None), taken)
        matches.append(match)
    for condition in settings.filter_variants:  # before the genotype filters, which take long
        with_qc = dataset.with_layer(_qc_layer(common, dataset, again=False))
        filters.check_variant_filter(with_qc, condition, "filter_variants")
    kept, counts = narrowed(dataset, "sample", settings.filter_samples, filters.filter_samples)
    flags = pc.is_in(sample_qc["sample"], kept.samples["sample"].combine_chunks())
    table_of_samples, notes = sample_qc.append_column("kept", flags), []
    if (differs := sex.mismatches(dataset.samples)) is not None:
        table_of_samples = table_of_samples.append_column("sex_mismatch", differs)
        if odd := dataset.samples["sample"].filter(differs).to_pylist():
            notes = [f"{counted(len(odd), 'sample')} of another sex than stated: {some_of(odd)}."]
    write_table(table, table_of_samples)
    for path in unmatched:
        _write_unmatched(path, matches)
    findings = replace(
        findings,
        input_notes=[
            *findings.input_notes,
            *notes,
            *(note for match in matches for note in match.notes),
        ],
        annotation_names=dataset.samples.column_names[sample_qc.num_columns :],
        filters=counts,
    )
    save_dataset(annotated, dataset)
    save_stage(samples_kept, kept, findings)


def filter_genotypes(done: Path, analysis: Path, samples_kept: Path, threads: int) -> None:
    common, dataset = open_cohort(analysis, samples_kept, threads)
    dataset, found = dataset.share(*share_of(done)), _CallsByFilter()
    for number, condition in enumerate(common.settings.filter_genotypes):
        found.append(filters.filter_genotypes(dataset, condition, common.folder / f"calls{number}"))
        dataset = filters.with_filtered_calls(dataset, found[-1])
    for superseded in (calls for of_filter in found[:-1] for calls in of_filter):
        superseded.path.unlink()
    save(done, found, _CallsByFilter)


def measure_variants(
    done: Path, analysis: Path, samples_kept: Path, threads: int, calls: Sequence[Path] = ()
) -> None:
    common, dataset, counts = _after_genotype_filters(analysis, samples_kept, calls, threads)
    if _has_changed(dataset, counts):
        qc.measure(
            dataset.share(*share_of(done)), _qc_layer(common, dataset, again=True), by_sex=True
        )
    done.touch()


def filter_variants(
    analysis: Path,
    samples_kept: Path,
    table: Path,
    measured: Path,
    filtered: Path,
    threads: int,
    calls: Sequence[Path] = (),
) -> None:
    common, dataset, counts = _after_genotype_filters(analysis, samples_kept, calls, threads)
    dataset = dataset.with_layer(_qc_layer(common, dataset, again=_has_changed(dataset, counts)))
    kept, more = narrowed(
        dataset, "variant", common.settings.filter_variants, filters.filter_variants
    )
    write_tsv(table, FilterCount._fields, counts + more)
    is_kept = np.zeros(dataset.rows.max(initial=0) + 1, bool)
    is_kept[kept.rows] = True
    save_dataset(measured, dataset.with_variant_columns(pa.table({"kept": is_kept[dataset.rows]})))
    save_stage(filtered, kept, replace(findings_of(samples_kept), filters=counts + more))


def report_variants(analysis: Path, measured: Path, table: Path, threads: int) -> None:
    _, dataset = open_cohort(analysis, measured, threads)
    names = [*association.SITE, *qc.variant_schema(False).names]
    names += ["kept", "qual", "filters", "a_index", "was_split"]
    write_variants(table, dataset, names + ["imputation_r2"] * ("DS" in dataset.keys))


def narrowed(
    dataset: Dataset, noun: str, conditions: Sequence[str], keep: Callable[[Dataset, str], Dataset]
) -> tuple[Dataset, list[FilterCount]]:
    counts = []
    for condition in conditions:
        before, dataset = dataset, keep(dataset, condition)
        sizes = [d.n_samples if noun == "sample" else d.n_variants for d in (before, dataset)]
        counts.append(FilterCount(f"{noun}s", condition, *sizes))
        _require_some(sizes[1], noun, condition, dataset.keys)
    return dataset, counts


def _after_genotype_filters(
    analysis: Path, samples_kept: Path, calls: Sequence[Path], threads: int
) -> tuple[CohortAnalysis, Dataset, list[FilterCount]]:
    common, dataset = open_cohort(analysis, samples_kept, threads)
    counts, left = findings_of(samples_kept).filters, dataset.n_samples * dataset.n_variants
    shares = [load(done, _CallsByFilter) for done in calls]
    for number, condition in enumerate(common.settings.filter_genotypes):
        found = [one for share in shares for one in share[number]]
        dataset, removed = (
            filters.with_filtered_calls(dataset, found),
            sum(f.removed for f in found),
        )
        counts.append(FilterCount("genotypes", condition, left, left := left - removed))
        _require_some(left, "genotype", condition, dataset.keys)
    return common, dataset, counts


def _has_changed(dataset: Dataset, counts: Sequence[FilterCount]) -> bool:
    """Whether variant QC must be repeated, now that filters have run and sexes are known."""
    return bool(dataset.chromosomes.sex_linked) or any(
        count.after < count.before for count in counts
    )


def _qc_layer(common: CohortAnalysis, dataset: Dataset, again: bool) -> Layer:
    return Layer(
        common.folder / ("qc-after-filters" if again else "qc"),
        qc.variant_schema("DS" in dataset.keys),
    )


def _require_some(count: int, noun: str, condition: str, keys: Sequence[str]) -> None:
    if not count:
        absent = [key for key in ("DP", "GQ") if key not in keys and f"{key}_" in condition.upper()]
        why = f"the files have no {' or '.join(absent)}" if absent else "NULL counts as false"
        raise GenomillError(f"filter_{noun}s: no {noun} meets {condition!r} ({why})")


def _write_unmatched(path: Path, matches: Sequence[AnnotationMatch]) -> None:
    rows = [
        (match.source, name, problem)
        for match in matches
        for names, problem in (
            (match.unmatched_rows, "not in the cohort"),
            (match.without_row, "no row"),
        )
        for name in names
    ]
    write_tsv(path, ("table", "name", "problem"), rows)
