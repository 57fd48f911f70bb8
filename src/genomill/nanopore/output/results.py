"""The steps that write results/nanopore, and record the runs in the catalogue."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from genomill.catalog import records
from genomill.errors import counted, some_of
from genomill.io.tsv import write_tsv
from genomill.nanopore.formats import RunFormat
from genomill.nanopore.naming import TASK, folder_of
from genomill.nanopore.output import tables
from genomill.nanopore.output.merged_runs import MergedRuns
from genomill.nanopore.output.report import write_comparison, write_run_report
from genomill.nanopore.statistics.runs import NOT_BASECALLED, SequencingRun
from genomill.steps.context import Context
from genomill.steps.files import load, save
from genomill.steps.tasks import Outcome

_MOST_RUNS_SHOWN = 10


@dataclass(frozen=True)
class RunFindings:
    """What `record_runs` needs, so that it does no sums on the login node."""

    key: str
    samples: list[tables.Row]
    totals: dict[str, int]
    outcome: Outcome


def tabulate_runs(
    indexes: Path, merged: list[Path], rescanned: list[Path], summary: Path, findings: Path
) -> None:
    """Write `summary`, the other tables beside it, and those in each run's folder."""
    found, folder = MergedRuns.read(indexes, merged, rescanned), summary.parent
    runs = found.runs
    for name, (header, rows_of) in tables.OF_ALL_RUNS.items():
        rows = [row for run in runs for row in rows_of(run)]
        write_tsv(folder / name, header, tables.cells(header, rows))
    depths = (row for run in runs for row in tables.coverage_rows(run, found))
    write_tsv(folder / "coverage.tsv", tables.COVERAGE, depths)
    write_tsv(folder / "excluded.tsv", ("path", "reason"), found.indexes.excluded)
    others = [folder / folder_of(key.run) / found.path_of(key) for key, _ in found.scan.pieces]
    for run in runs:
        for name, (header, cells_of) in tables.OF_EACH_RUN.items():
            others.append(write_tsv(folder / run.folder / name, header, cells_of(run)))
        others.append(folder / run.folder / "report.html")
    report = others[-1] if len(runs) == 1 else folder / "report.html"
    stored = [str(batch.path) for batch in found.indexes.batches]
    yields = list(map(tables.run_row, runs))
    totals = {name: sum(row[name] for row in yields) for name in ("reads", "bases", NOT_BASECALLED)}
    samples = [row for run in runs for row in tables.summary_rows(run)]
    outcome = Outcome(_summary(runs, found, folder), report, others, stored)
    save(findings, RunFindings(found.indexes.key, samples, {"runs": len(runs), **totals}, outcome))


def report_runs(indexes: Path, merged: list[Path], rescanned: list[Path], report: Path) -> None:
    """Write `report`, which compares the runs, and a report in each run's folder."""
    found = MergedRuns.read(indexes, merged, rescanned)
    for run in found.runs:
        keys = sorted(key for key, _ in found.scan.pieces if key.run == run.id)
        beside = [*tables.OF_EACH_RUN, *map(found.path_of, keys)]
        write_run_report(report.parent / run.folder / "report.html", run, found.indexes, beside)
    write_comparison(report, found.runs, found.indexes)


def record_runs(context: Context, findings: Path, outcome: Path) -> None:
    """Each row of summary.tsv is a sample, named after its run."""
    found, settings = load(findings, RunFindings), context.settings.nanopore
    assert settings is not None
    with context.catalog.transaction() as connection:
        records.record_run(
            connection,
            pipeline=TASK,
            name=TASK,
            results=context.settings.results,
            key=found.key,
            settings=settings.model_dump(mode="json"),
            summary=found.totals,
            samples=[(row.pop("run"), row) for row in found.samples],
        )
    found.outcome.save(outcome)


def _summary(runs: Sequence[SequencingRun], merged: MergedRuns, folder: Path) -> list[str]:
    lines = [f"{counted(len(runs), 'run')}."]
    for row in map(tables.run_row, runs[:_MOST_RUNS_SHOWN]):
        found = [counted(row["reads"], "read"), counted(row["bases"], "base")] * bool(row["reads"])
        found += [f"N50 {row['n50']:,}"] if row["n50"] else []
        found += [f"Q{row['mean_quality']:.1f}"] if row["mean_quality"] is not None else []
        found += [f"{counted(row[NOT_BASECALLED], 'read')} without basecalls"] * bool(
            row[NOT_BASECALLED]
        )
        said = ", ".join(found) or "only the parents of duplex reads"
        lines.append(f"{row['run']}: {said}; from {row['sources']}.")
    if len(runs) > _MOST_RUNS_SHOWN:
        lines.append(f"The others are in {folder / 'runs.tsv'}")
    counts = (
        counts for by_source in merged.verdicts.records.values() for counts in by_source.values()
    )
    if repeats := sum(listed - used for listed, used in counts):
        lines.append(
            f"Counted once: {counted(repeats, 'repeated record')}; see {folder / 'sources.tsv'}"
        )
    if merged.indexes.renamed_runs:
        lines.append("Files that call or align the same reads differently are reported apart.")
    if differing := sum(merged.verdicts.differing.values()):
        lines.append(f"The first record counts for {counted(differing, 'read')} with unlike ones.")
    if merged.indexes.has_sample_sheet:
        lines += _unused_aliases(runs)
    if extracted := merged.scan.pieces:
        lines.append(f"{counted(len(extracted), 'file')} of reads: see {folder / 'extracted.tsv'}")
        if listed := sum(run.sources.get(RunFormat.SUMMARY, (0, 0))[1] for run in runs):
            lines.append(f"Not extracted: {counted(listed, 'read')} that only a summary lists.")
    elif merged.indexes.extraction:
        cause = (
            "none passes the filters or has qualities"
            if merged.scan.profiles
            else "no file holds bases"
        )
        lines.append(f"No reads were extracted: {cause}.")
    if excluded := merged.indexes.excluded:
        lines.append(f"{counted(len(excluded), 'file')} excluded: see {folder / 'excluded.tsv'}")
    return lines


def _unused_aliases(runs: Sequence[SequencingRun]) -> list[str]:
    """A sample that has failed, or whose barcode is mistyped in the sheet, is in no table."""
    named = {pair for run in runs for pair in run.barcodes.aliases.items()}
    found = {
        (value, run.barcodes.aliases.get(value))
        for run in runs
        for splits in run.splits.values()
        for value in splits["barcode"]
    }
    if named.isdisjoint(found):
        return ["The sample sheet names none of the reads' barcodes and flow cells."]
    lacking = [f"{alias} ({barcode})" for barcode, alias in sorted(named - found)]
    return [f"No reads for {counted(len(lacking), 'sample')}: {some_of(lacking)}."] * bool(lacking)
