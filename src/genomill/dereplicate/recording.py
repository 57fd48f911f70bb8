"""The rule that follows a run's last round."""

from dataclasses import replace
from pathlib import Path

from genomill.catalog import records
from genomill.dereplicate.changes import Change, changed_representatives
from genomill.dereplicate.exports import write_lists
from genomill.dereplicate.packs import engine_for
from genomill.dereplicate.pipeline import PIPELINE
from genomill.dereplicate.planning import PROGRESS_FILE
from genomill.dereplicate.result import Candidates, Dereplication
from genomill.dereplicate.rounds import Progress
from genomill.dereplicate.tables import write_tables
from genomill.dereplicate.tree.inference import tree_job
from genomill.steps.context import Context
from genomill.steps.files import load, save
from genomill.steps.plans import Job, write_plan
from genomill.steps.tasks import Task

_REPORT_SECONDS_A_GENOME, _REPORT_KB_A_GENOME = 1e-4, 5
_COPIED_BASES_A_SECOND = 5e7


def write_clusters(
    context: Context,
    task: Task,
    run: str,
    candidates: Path,
    last_round: list[Path],
    result: Path,
    plan: Path,
    clusters: Path,
) -> None:
    """Write the tables, record the run, and plan the jobs that are left."""
    settings = (context.settings.dereplicate or {})[run]
    found = Dereplication(
        **vars(load(candidates, Candidates)),
        settings=settings,
        clustering=load(last_round[0].with_name(PROGRESS_FILE), Progress).clustering,
        method=engine_for(settings, context.settings.store).method,
        store=context.settings.store,
    )
    found = replace(found, changes=_record(run, task.key, found, context))
    write_tables(found, clusters.parent, context.settings.store)
    write_lists(found.representatives, clusters.parent)
    save(result, found)
    size = len(found.ranked)
    memory = size * _REPORT_KB_A_GENOME >> 10
    jobs = [Job("report_dereplication", None, size * _REPORT_SECONDS_A_GENOME, memory)]
    if settings.export:
        bases = found.representatives.metrics["total_length_0bp"].sum()
        is_copied = settings.export != "link" or any(found.ranked.records)
        seconds = bases / _COPIED_BASES_A_SECOND * is_copied
        jobs.append(Job("export_representatives", None, seconds + size * 1e-4, memory))
    write_plan(plan, [*jobs, tree_job(found)] if settings.tree else jobs)


def _record(name: str, key: str, result: Dereplication, context: Context) -> list[Change] | None:
    """Record the run, and compare it with its references, or else with the run before."""
    results, memberships = context.settings.results, result.memberships()
    references = int(result.ranked.is_reference.sum())
    with context.catalog.transaction() as connection:
        previous = records.previous_run(connection, PIPELINE, name, results, other_than=key)
        before = (
            records.memberships_of(connection, previous.id) if previous and not references else []
        )
        records.record_run(
            connection,
            pipeline=PIPELINE,
            name=name,
            results=results,
            key=key,
            settings=result.settings.model_dump(mode="json"),
            summary={
                "genomes": len(result.ranked),
                "representatives": len(result.clustering.representatives),
                "threshold": result.clustering.threshold,
            },
            memberships=memberships,
        )
    if references:  # they have the best ranks, and all stay
        return changed_representatives(
            [], [row for row in memberships[references:] if row.genome == row.representative]
        )
    return changed_representatives(before, memberships) if before else None
