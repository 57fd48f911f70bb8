"""Pruning, PCA and kinship, and the cohort that has their results."""

import json
import math
import os
import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow.compute as pc

from genomill.errors import counted
from genomill.io.atomic import write_atomically
from genomill.steps.files import load, save
from genomill.steps.progress import say
from genomill.steps.tasks import Outcome
from genomill.variants.analysis import (
    ancestry,
    keep_unrelated,
    pca_candidates,
    pca_input,
)
from genomill.variants.jobs.files import (
    CohortAnalysis,
    findings_of,
    open_cohort,
    save_stage,
    share_of,
)
from genomill.variants.jobs.quality import narrowed
from genomill.variants.output.findings import FilterCount, Findings
from genomill.variants.output.report import closest_pairs, cohort_summary, with_degrees
from genomill.variants.output.tables import write_table, write_variants
from genomill.variants.query import filters
from genomill.variants.statistics.association import SITE
from genomill.variants.statistics.kinship import kinship, refuse_too_many_pairs, relating
from genomill.variants.statistics.pca import decomposing
from genomill.variants.statistics.pruning import pruning
from genomill.variants.statistics.relatives import COLUMNS, Relatives, choose_screen, gathered
from genomill.variants.storage.dataset import Dataset
from genomill.variants.storage.snapshots import load_dataset


def screen_samples(
    done: Path, analysis: Path, measured: Path, filtered: Path, threads: int
) -> None:
    _screened(analysis, measured, filtered, threads, *share_of(done)).save(done)


def find_relatives(
    analysis: Path,
    measured: Path,
    filtered: Path,
    relatives: Path,
    threads: int,
    shares: Sequence[Path] = (),
) -> None:
    """`shares` are those of `screen_samples`, which only a large cohort has."""
    if shares:
        gathered(map(Relatives.load, shares)).save(relatives)
    else:
        _screened(analysis, measured, filtered, threads, 0, 1).save(relatives)


def _screened(
    analysis: Path, measured: Path, filtered: Path, threads: int, share: int, shares: int
) -> Relatives:
    common, dataset = open_cohort(analysis, filtered, threads)
    if common.settings.kinship and not share:
        refuse_too_many_pairs(*_for_kinship(common, dataset))
    # Without the store, which need not keep the pruning of so few variants.
    dataset = replace(dataset, workspace=replace(dataset.workspace, store=None))
    unfiltered = partial(load_dataset, measured, dataset.workspace)
    screen = choose_screen(dataset, unfiltered if common.settings.filter_variants else None)
    return screen.relatives(share, shares)


def prune_variants(
    done: Path, analysis: Path, filtered: Path, relatives: Path, threads: int
) -> None:
    common, dataset = open_cohort(analysis, filtered, threads)
    settings = common.settings.pca
    assert settings.prune_r2 is not None
    chosen = pca_candidates(dataset, settings, Relatives.load(relatives)).dataset
    pruning(chosen, settings.prune_r2, settings.prune_window).prepare(*share_of(done))
    done.touch()


def project_genotypes(
    done: Path, analysis: Path, filtered: Path, relatives: Path, threads: int
) -> None:
    common, dataset = open_cohort(analysis, filtered, threads)
    say("Finding principal components")
    chosen = pca_input(dataset, common.settings.pca, Relatives.load(relatives)).dataset
    decomposing(chosen, common.settings.pca.components).prepare(*share_of(done))
    done.touch()


def solve_pca(
    analysis: Path,
    filtered: Path,
    relatives: Path,
    scores: Path,
    pca: Path,
    threads: int,
    tables: Sequence[Path] = (),
) -> None:
    """`tables` are those of the variance and the loadings, unless these are another cohort's."""
    common, dataset = open_cohort(analysis, filtered, threads)
    found = ancestry(dataset, common.settings.pca, Relatives.load(relatives))
    dataset, names = dataset.with_sample_columns(found.scores), found.scores.column_names
    write_table(scores, dataset.samples.select(["sample", *names]))
    shares = [math.nan] * len(names)
    if found.variance is not None and found.loadings:
        write_table(tables[0], found.variance)
        layer = found.loadings.layers[-1]
        write_variants(tables[1], found.loadings, [*SITE, *layer.schema.names])
        shutil.rmtree(layer.folder, ignore_errors=True)
        shares = found.variance["variance_explained"].to_pylist()
    findings = findings_of(filtered)
    stored = [*findings.stored, *dataset.workspace.used]
    save_stage(
        pca,
        dataset,
        replace(findings, pca_notes=found.notes, variance_explained=shares, stored=stored),
    )


def relate_samples(done: Path, analysis: Path, filtered: Path, threads: int) -> None:
    say("Estimating kinship")
    relating(*_for_kinship(*open_cohort(analysis, filtered, threads))).prepare(*share_of(done))
    done.touch()


def list_kinship(analysis: Path, filtered: Path, table: Path, pairs: Path, threads: int) -> None:
    common, dataset = open_cohort(analysis, filtered, threads)
    write_table(table, found := kinship(*_for_kinship(common, dataset)))
    save(pairs, Findings("", [], kinship=closest_pairs(found), stored=dataset.workspace.used))


def assemble_cohort(
    analysis: Path,
    filtered: Path,
    relatives: Path,
    pointer: Path,
    analysed: Path,
    outcome: Path,
    pca: Sequence[Path] = (),
    pairs: Sequence[Path] = (),
    tested: Sequence[Path] = (),
) -> None:
    common, dataset = open_cohort(analysis, stage := pca[0] if pca else filtered, 1)
    findings, related = findings_of(stage), Relatives.load(relatives)
    for listed in (load(path, Findings) for path in pairs):
        closest = listed.kinship and with_degrees(listed.kinship, related)
        findings = replace(findings, kinship=closest, stored=findings.stored + listed.stored)
    everyone = dataset.with_sample_columns(related.columns)
    keep = partial(filters.filter_samples, about="filter_after_pca")
    dataset, counts = narrowed(everyone, "sample", common.settings.filter_after_pca, keep)
    if common.settings.unrelated:
        before, dataset = dataset.n_samples, keep_unrelated(dataset, related)
        counts.append(FilterCount("samples", "unrelated", before, dataset.n_samples))
    for path in tested:
        flags = pc.is_in(everyone.samples["sample"], dataset.samples["sample"].combine_chunks())
        write_table(
            path, everyone.samples.select(["sample", *COLUMNS]).append_column("kept", flags)
        )
    notes = [*findings.input_notes, *_failed_note(dataset), *related.notes]
    save_stage(
        analysed,
        dataset,
        findings := replace(findings, input_notes=notes, filters=findings.filters + counts),
    )

    def relative(path: Path) -> str:
        return os.path.relpath(path.resolve(), pointer.parent.resolve())

    places = list(map(relative, dict.fromkeys(common.imported.values())))
    write_atomically(pointer, json.dumps({"stored": places, "analysed": relative(analysed)}) + "\n")
    Outcome(cohort_summary(dataset, findings), stored=findings.stored).save(outcome)


def _failed_note(dataset: Dataset) -> list[str]:
    failed = dataset.n_variants - dataset.usable().n_variants
    note = f"{counted(failed, 'variant')} that failed FILTER left out of PCA, kinship and tests"
    return [f"{note}; `include_failed` lets them in."] * bool(failed)


def _for_kinship(common: CohortAnalysis, dataset: Dataset) -> tuple[Dataset, float]:
    assert common.settings.kinship is not None
    return dataset.autosomal().usable(), common.settings.kinship.min_kinship
