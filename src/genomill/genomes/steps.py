"""The local rules of rules/genomes.smk. Its jobs are in batch.py and proteomes.py."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from genomill.catalog import records
from genomill.errors import GenomillError, counted, some_of
from genomill.genomes.checks.results import are_chimeras, mimag_classes, suspect_contigs, write_rrna
from genomill.genomes.collection import Collection, Excluded, Fetched, GenomeFile
from genomill.genomes.columns import Genomes
from genomill.genomes.description import Description, describe, read_description
from genomill.genomes.listing import name_genomes
from genomill.genomes.metrics import LABELS, LEADING_METRICS
from genomill.genomes.preparation import gather_collection, known_checksums, preparation_jobs
from genomill.genomes.products import products_of_collection
from genomill.genomes.proteomes import gather_proteomes, proteome_jobs
from genomill.genomes.quality import Unmatched
from genomill.genomes.report import class_counts, report_job
from genomill.genomes.suspects import Suspected, listing_job
from genomill.genomes.taxonomy.lineage import RANKS
from genomill.io.discovery import InputFile
from genomill.io.tsv import write_tsv
from genomill.io.tsv_columns import Column, write_columns
from genomill.steps.context import Context
from genomill.steps.files import load, save
from genomill.steps.plans import done_files, write_plan
from genomill.steps.tasks import Outcome, StoredArrays, Task
from genomill.store.methods import RECORD_LIST


class _Listed(NamedTuple):
    genomes: list[GenomeFile]
    description: Description  # what the user's tables say of them
    absent: list[Excluded]  # those that have no file
    checksums: dict[InputFile, str]  # of those that were read before


def list_genomes(context: Context, task: Task, fetched: list[Path], plan: Path) -> None:
    """Name the genomes, check the user's tables, and plan the reading of what the store lacks."""
    listed, description, _, checksums = context.handed_on[plan] = _listed(context, task, fetched)
    jobs = preparation_jobs(listed, task.inputs.products, checksums, context)
    write_plan(plan, jobs + proteome_jobs(list(description.proteomes.values()), context))


def record_genomes(
    context: Context,
    task: Task,
    fetched: list[Path],
    plan: Path,
    collection: Path,
    metrics: Path,
    excluded: Path,
    suspects: Path,
    output_plan: Path,
    outcome: Path,
) -> None:
    """Gather what the jobs have read, and write it to the catalogue and to results/genomes."""
    settings, store = context.settings.genomes, context.settings.store
    assert settings is not None
    listing, taxdump, products = task.inputs
    # An earlier run may have made the plan.
    known = context.handed_on.pop(plan, None)
    listed, description, absent, checksums = known or _listed(context, task, fetched)
    try:
        files = list(description.proteomes.values())
        proteomes = gather_proteomes(files, done_files(plan, "read_proteomes"), context)
        done = done_files(plan, "prepare_genomes")
        found = gather_collection(listed, products, checksums, done, context)
        found = describe(found, description, proteomes, listing.gtdb, taxdump, settings, context)
    except GenomillError:
        plan.unlink()  # a file that could not be read is read again, even if it looks the same
        raise
    found = replace(found, excluded=sorted([*found.excluded, *absent]))
    new = replace(found, genomes=found.genomes.take(~found.genomes.is_reference))
    _record(new.genomes, context)
    save(collection, found)
    _write_metrics(found.genomes, metrics)
    write_tsv(excluded, Excluded._fields, found.excluded)
    summary, others = [*_summary(found, excluded), *description.notes], []
    if "rrna" in settings.checks:
        *_, chimera_table = write_rrna(new, settings.ssu_identity, metrics.parent)
        if chimeras := int(are_chimeras(new.genomes).sum()):
            summary.append(f"{counted(chimeras, 'likely chimera')}: see {chimera_table}")
    if unmatched := description.unmatched:
        others.append(write_tsv(metrics.with_name("unmatched.tsv"), Unmatched._fields, unmatched))
        names = some_of([row.name for row in unmatched], 3)
        summary.append(f"Warning: no single genome matches {names}: see {others[-1]}")
    arrays = [found.stored(store, products_of_collection(settings))]
    if settings.per_sequence:
        arrays.append(StoredArrays([RECORD_LIST.folder(store)], found.other_checksums))
    suspected = _suspected(new) if "markers" in settings.checks else []
    save(suspects, suspected)
    jobs = [listing_job(suspected, context.job_threads), report_job(len(found.genomes))]
    write_plan(output_plan, jobs)
    if settings.report:
        counts = class_counts(found.genomes).items()
        summary.append(f"Quality: {', '.join(f'{count:,} {name}' for name, count in counts)}.")
    report = metrics.with_name("report.html") if settings.report else None
    Outcome(summary, report, others, list(map(str, description.stored)), arrays).save(outcome)


def _suspected(collection: Collection) -> list[Suspected]:
    return [
        Suspected(genome.name, genome.path, contigs)
        for genome in collection.genomes
        if (contigs := suspect_contigs(collection, genome))
    ]


def _listed(context: Context, task: Task, fetched: Sequence[Path]) -> _Listed:
    settings, listing = context.settings.genomes, task.inputs.listing
    assert settings is not None
    sources = [load(path, Fetched) for path in fetched]
    listed = name_genomes(listing, [*chain(*(source.genomes for source in sources))], settings)
    absent = [*listing.gone, *chain(*(source.absent for source in sources))]
    description = read_description(listed, listing, settings)
    checksums = known_checksums(listed, task.inputs.products, listing.lenders, context)
    return _Listed(listed, description, absent, checksums)


def _write_metrics(genomes: Genomes, path: Path) -> Path:
    first: dict[str, Column] = {"genome": genomes.names, "path": genomes.paths}
    last: dict[str, Column] = {label: genomes.label(label) for label in LABELS}
    last["mimag_class"] = mimag_classes(genomes).tolist()
    last |= {"lineage": genomes.lineage_texts(), "checksum": genomes.checksums}
    others = sorted(genomes.metrics.keys() - {*LEADING_METRICS, *first, *last})
    metrics = {name: genomes.metric(name) for name in (*LEADING_METRICS, *others)}
    return write_columns(path, first | metrics | last)


def _record(genomes: Genomes, context: Context) -> None:
    texts: dict[str, Sequence[str | None]] = {
        "name": genomes.names,
        "path": genomes.paths,
        "checksum": genomes.checksums,
        "record": genomes.records,
        **{label: genomes.label(label) for label in genomes.labels},
    }
    if genomes.lineages:
        texts |= zip(RANKS, zip(*genomes.lineage_of_each(), strict=True), strict=False)
    nothing: dict[str, str] = {}
    annotations = [genomes.annotations.get(name, nothing) for name in genomes.names]
    with context.catalog.transaction() as connection:
        records.record_genomes(connection, texts, genomes.metrics, annotations)


def _summary(collection: Collection, excluded_table: Path) -> list[str]:
    lines = [f"{counted(len(collection.genomes), 'genome')} prepared."]
    if copies := len(collection.genomes) - len(set(collection.genomes.checksums)):
        lines.append(f"{copies:,} of them repeat another's sequence exactly.")
    if collection.excluded:
        lines.append(f"{len(collection.excluded):,} excluded: see {excluded_table}")
    return lines
