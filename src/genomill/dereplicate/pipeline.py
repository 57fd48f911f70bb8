"""A task for each named run: cluster, record, and write results/dereplicate/RUN."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from genomill.catalog import records
from genomill.config.dereplicate import RunSettings
from genomill.dereplicate.changes import Change, changed_representatives
from genomill.dereplicate.selection import Lists, read_lists
from genomill.errors import counted
from genomill.genomes import pipeline as genomes
from genomill.genomes.collection import Collection
from genomill.steps.context import Context
from genomill.steps.jobs import Steps
from genomill.steps.tasks import Outcome, Task

if TYPE_CHECKING:
    from genomill.dereplicate.run import Dereplication

PIPELINE = "dereplicate"


def tasks(context: Context) -> list[Task]:
    found = []
    for name, run in (context.settings.dereplicate or {}).items():
        lists = read_lists(run)
        steps = partial(_steps, name, run, lists, context)
        found.append(Task(f"{PIPELINE}/{name}", steps, _stated(run), lists, needs=[genomes.TASK]))
    return found


def _stated(run: RunSettings) -> dict[str, Any]:
    return run.model_dump(mode="json", exclude={"threshold"} if run.representatives else None)


def _steps(
    name: str, run: RunSettings, lists: Lists, context: Context, key: str, collection: Collection
) -> Steps[Outcome]:
    from genomill.dereplicate.report import write_report
    from genomill.dereplicate.run import dereplicate
    from genomill.dereplicate.tables import export_representatives, write_tables

    result = yield from dereplicate(collection, run, lists, context, name)
    changes = _record(name, key, result, context)
    folder = context.settings.results / PIPELINE / name
    report = write_report(folder / "report.html", name, result, changes)
    files = [report, *write_tables(result, folder)]
    if run.export:
        files += export_representatives(result, folder / "representatives")
    return Outcome(files, _summary(result, changes), report, result)


def _record(name: str, key: str, result: "Dereplication", context: Context) -> list[Change] | None:
    """Record the run, and compare it with the one before."""
    results, memberships = context.settings.results, result.memberships()
    with context.catalog.transaction() as connection:
        previous = records.previous_run(connection, PIPELINE, name, results, other_than=key)
        before = records.memberships_of(connection, previous.id) if previous else []
        records.record_run(
            connection,
            pipeline=PIPELINE,
            name=name,
            results=results,
            key=key,
            settings=_stated(result.settings),
            summary={
                "genomes": len(result.ranked),
                "representatives": len(result.clustering.representatives),
                "threshold": result.clustering.threshold,
            },
            memberships=memberships,
        )
    return changed_representatives(before, memberships) if previous else None


def _summary(result: "Dereplication", changes: Sequence[Change] | None) -> list[str]:
    clustering = result.clustering
    lines = [
        f"{counted(len(clustering.representatives), 'representative')} of "
        f"{counted(len(result.ranked), 'genome')}, "
        f"at {result.settings.distance} threshold {clustering.threshold:g}."
    ]
    if changes:
        lines.append(f"{counted(len(changes), 'change')} among them since the previous run.")
    return lines + result.warnings
