"""The checkpoints: which files to index, how to share out the merge, and what to read again."""

import math
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from genomill.catalog import records
from genomill.compute.arrays import Array
from genomill.compute.threads import even_ranges
from genomill.config.nanopore import NanoporeSettings
from genomill.errors import GenomillError, counted, some_of
from genomill.extras import require_extra
from genomill.io.discovery import InputFile
from genomill.nanopore.barcodes import BarcodeNames, SheetRow, read_sample_sheet
from genomill.nanopore.formats import RunFiles, RunFormat, format_of
from genomill.nanopore.index import file_batches
from genomill.nanopore.index.basecalls import refuse_ambiguous, tell_apart
from genomill.nanopore.index.extraction import Extraction, Pieces
from genomill.nanopore.index.file_batches import MEM_MB_A_THREAD, threads_for
from genomill.nanopore.index.index_set import IndexedBatch, IndexSet
from genomill.nanopore.index.indexing import IndexingWork, NewIndex
from genomill.nanopore.index.libraries import library_names
from genomill.nanopore.index.merging import MergeWork, Verdicts
from genomill.nanopore.index.read_index import BUCKETS, ReadIndex, State, index_path, state_of
from genomill.nanopore.index.scanning import RescanWork
from genomill.nanopore.naming import EMPTY, TASK, refuse_damaged
from genomill.nanopore.readers.labels import Labels, TooManyLabelsError
from genomill.nanopore.rows import FAILED, PASSED
from genomill.steps.context import Context
from genomill.steps.files import load, save
from genomill.steps.plans import Job, write_plan
from genomill.steps.progress import say
from genomill.steps.tasks import Task
from genomill.store.files import DamagedStoreError, open_store

ROWS_A_RANGE = 150_000
_LIBRARIES = {RunFormat.SUMMARY: "pyarrow", RunFormat.POD5: "pod5"}
_MERGE_THREADS = 2  # more would wait for the Python between numpy's calls
_MERGE_BYTES_A_ROW = 700
_MERGE_SECONDS_A_ROW = 1e-6
_JOIN_SECONDS_A_BASE, _JOIN_THREADS = 2e-9, 2
_REPORT_SECONDS_A_RUN = 0.2
_REPORT_MB = 500
_BREADTH_SECONDS_A_BASE, _BREADTH_MB = 3e-9, 300


@dataclass(frozen=True)
class _Opened:
    source: RunFormat
    index: ReadIndex
    pieces: Pieces | None


def plan_surveys(task: Task, context: Context, plan: Path, known: Path) -> None:
    """Every file goes into one batch, unless a stored index has it. `known` lists those indexes."""
    store, extraction = context.settings.store, _extraction(context)
    _sample_sheet(context)  # so that a mistake in it shows before the long work
    open_store(store)
    shutil.rmtree(context.settings.scratch(TASK), ignore_errors=True)
    files: dict[RunFormat, list[InputFile]] = {}
    for file in _inputs(task).files:
        if file.size:
            files.setdefault(format_of(file.path), []).append(file)
    jobs, reused, new = [], [], 0
    for source, listed in sorted(files.items()):
        stored = [] if extraction and source.has_bases else _stored_indexes(listed, context)
        reused += [NewIndex(source, index.checksum, None) for index in stored]
        covered = {state for index in stored for state in index.sound_members}
        unread = [file for file in listed if state_of(file) not in covered] if covered else listed
        if unread and source in _LIBRARIES:
            require_extra("nanopore", _LIBRARIES[source])
        # Reads of a lesser format are most likely repeats, so their extraction waits for the merge.
        at_once = extraction if source.has_bases and source == min(files) else None
        batches, costs = file_batches.cut(source, unread)
        for share in file_batches.shares(costs, threads_for(source, len(costs), context), context):
            work = IndexingWork(
                source,
                batches[share.start : share.stop],
                store,
                _settings(context).reference,
                at_once,
            )
            threads = threads_for(source, len(share), context)
            jobs.append(_reading_job("survey_reads", work, [costs[n] for n in share], threads))
        new += len(unread)
    if new:
        total = sum(map(len, files.values()))
        say(f"Reading {counted(new, 'nanopore file')} ({total - new:,} known)")
    save(known, reused, list[NewIndex])
    write_plan(plan, jobs)


def plan_merge(
    task: Task, context: Context, known: Path, surveyed: list[Path], plan: Path, indexes: Path
) -> None:
    """Record the new indexes, stop if files are damaged, and give each job some ranges of ids."""
    settings = _settings(context)
    files = {state_of(file): file for file in _inputs(task).files}
    listed = {path: _open(path, context) for path in (known, *surveyed)}
    _remember([one.index for path in surveyed for one in listed[path]], files, context)
    opened = [one for some in listed.values() for one in some]
    sound = {state: one.source for one in opened for state in one.index.sound_members}
    # A stored index may name damaged files that have been mended or removed since.
    damaged = {
        files[state].path: cause
        for one in opened
        for member, cause in one.index.damaged
        if (state := one.index.members[member]) in files and state not in sound
    }
    if damaged and not settings.skip_damaged:
        for path in surveyed:
            if any(one.index.damaged for one in listed[path]):
                path.unlink()  # the next run tries again: a file may only have been unreadable
        refuse_damaged(sorted(damaged.items()), "the work on the others is kept")
    excluded = [(path, f"damaged: {cause}") for path, cause in damaged.items()]
    excluded += [(file.path, EMPTY) for file in _inputs(task).files if not file.size]
    excluded += [(files[state].path, EMPTY) for one in opened for state in one.index.empty_members]
    excluded += _inputs(task).passed_over
    in_order = sorted(sound, key=lambda state: (sound[state], files[state].path))
    ranks = _ranks(opened, in_order)
    labels = Labels()
    labels.codes("status", (PASSED, FAILED))
    batches = [
        IndexedBatch(
            index_path(context.settings.store, one.index.checksum),
            one.source,
            places,
            _codes(one.index, labels),
            one.pieces,
        )
        for one, places in zip(opened, ranks, strict=True)
    ]
    libraries = _libraries(opened, ranks)
    library_codes = dict(
        zip(libraries, labels.codes("run", libraries.values()).tolist(), strict=True)
    )
    facts = _facts(opened, ranks, libraries)
    together = IndexSet(
        key=task.key,
        batches=batches,
        row_count=sum(one.index.row_count for one in opened),
        names=labels.all_names(),
        has_reads=any(one.index.has_reads for one in opened),
        libraries=library_codes,
        facts=facts,
        barcodes=_barcode_names(opened, labels.names("run"), facts, _sample_sheet(context)),
        notes=sorted({note for one in opened for note in one.index.notes}),
        file_counts=Counter(sound[state].title for state in in_order),
        excluded=sorted(excluded),
        pass_quality=settings.pass_quality,
        flow_cell=settings.flow_cell,
        has_sample_sheet=settings.sample_sheet is not None,
        reference=settings.reference,
        extraction=_extraction(context),
    )
    save(indexes, together)
    write_plan(plan, _merge_jobs("merge_surveys", together, context))


def plan_basecalls(
    context: Context, first: Path, merged: list[Path], plan: Path, indexes: Path
) -> None:
    """If the `first` merge has met several basecalls of the same reads, merge each by itself."""
    together = load(first, IndexSet)
    apart = tell_apart(together, Verdicts.of(merged).rivals)
    if apart:
        say("Some files call the same reads differently: counting each basecall apart")
    save(indexes, apart or together)
    write_plan(plan, _merge_jobs("merge_basecalls", apart, context) if apart else [])


def plan_rescans(
    task: Task, context: Context, indexes: Path, merged: list[Path], plan: Path
) -> None:
    """A batch's sums by position and extracted reads hold, unless the merge has corrected it."""
    together, verdicts = load(indexes, IndexSet), Verdicts.of(merged)
    if not verdicts.runs:
        causes = "".join(f"\n  {path}: {reason}" for path, reason in together.excluded[:5])
        raise GenomillError(
            f"{some_of([file.path for file in _inputs(task).files])}: no reads{causes}"
        )
    if verdicts.differing and not _settings(context).keep_first:
        refuse_ambiguous(together, verdicts.differing)
    if (
        verdicts.unjudged
        and together.extraction
        and together.extraction.only_pass
        and together.pass_quality is None
    ):
        raise GenomillError(
            f"no folder, file name or summary says whether {counted(verdicts.unjudged, 'read')} "
            "passed; `only_pass` needs `pass_quality` (--pass-quality) for them"
        )
    due = {
        number: batch
        for number, batch in enumerate(together.batches)
        if verdicts.kept.get(number)
        and (number in verdicts.corrections or (together.extraction and batch.pieces is None))
    }
    costs = [
        sum(
            file_batches.seconds_for(batch.source, file)
            for file in ReadIndex.read(batch.path).files
        )
        for batch in due.values()
    ]
    threads = max((threads_for(batch.source, 1, context) for batch in due.values()), default=1)
    jobs, numbers = [], list(due)
    for share in file_batches.shares(costs, threads, context):
        work = RescanWork(numbers[share.start : share.stop])
        jobs.append(_reading_job("rescan_reads", work, [costs[n] for n in share], threads))
    if jobs:
        say("Reading some files again, to count each read once")
    seconds = len(verdicts.runs) * _REPORT_SECONDS_A_RUN + together.row_count * 1e-7
    is_aligned = bool(verdicts.alignments)
    jobs += [
        Job(
            "tabulate_runs",
            None,
            seconds + is_aligned * verdicts.bases * _BREADTH_SECONDS_A_BASE,
            _REPORT_MB + is_aligned * _BREADTH_MB,
        ),
        Job("report_runs", None, seconds, _REPORT_MB),
        Job(
            "join_reads",
            None,
            verdicts.bases * _JOIN_SECONDS_A_BASE,
            MEM_MB_A_THREAD,
            min(context.job_threads, _JOIN_THREADS),
        ),
    ]
    write_plan(plan, jobs)


def _settings(context: Context) -> NanoporeSettings:
    assert context.settings.nanopore is not None
    return context.settings.nanopore


def _inputs(task: Task) -> RunFiles:
    found: RunFiles = task.inputs[0]
    return found


def _sample_sheet(context: Context) -> list[SheetRow]:
    path = _settings(context).sample_sheet
    return read_sample_sheet(path) if path else []


def _extraction(context: Context) -> Extraction | None:
    if not (settings := _settings(context)).extract:
        return None
    return Extraction(
        folder=context.settings.scratch(TASK),
        formats=list(dict.fromkeys(settings.extract)),
        by_barcode=settings.split == "barcode",
        only_pass=settings.only_pass,
        pass_quality=settings.pass_quality,
        head_crop=settings.head_crop,
        tail_crop=settings.tail_crop,
        min_length=settings.min_length,
        max_length=settings.max_length,
        min_quality=settings.min_quality,
    )


def _reading_job(rule: str, work: object, costs: Sequence[float], threads: int) -> Job:
    return Job(rule, work, sum(costs), MEM_MB_A_THREAD * threads, threads, reads_inputs=True)


def _stored_indexes(files: Sequence[InputFile], context: Context) -> list[ReadIndex]:
    """Those whose sound files are all among these, unchanged. No two share a file."""
    with context.catalog.transaction() as connection:
        checksums = records.known_checksums(connection, TASK, files)
    free = set(map(state_of, files)) if checksums else set()
    found = []
    for checksum in dict.fromkeys(checksums.values()):
        with suppress(DamagedStoreError, FileNotFoundError):
            index = ReadIndex.read(index_path(context.settings.store, checksum))
            if free.issuperset(index.sound_members):
                free.difference_update(index.sound_members)
                found.append(index)
    return found


def _open(listing: Path, context: Context) -> list[_Opened]:
    return [
        _Opened(source, ReadIndex.read(index_path(context.settings.store, checksum)), pieces)
        for source, checksum, pieces in load(listing, list[NewIndex])
    ]


def _remember(new: Sequence[ReadIndex], files: Mapping[State, InputFile], context: Context) -> None:
    """An index lists its files, so one of them is enough to find it by."""
    firsts = {files[state]: index.checksum for index in new for state in index.sound_members[:1]}
    with context.catalog.transaction() as connection:
        records.remember_checksums(connection, TASK, firsts)


def _ranks(opened: Sequence[_Opened], in_order: Sequence[State]) -> list[Array]:
    places = {state: place for place, state in enumerate(in_order)}
    ranks = [np.array([places.get(state, -1) for state in one.index.members]) for one in opened]
    for some, one in zip(ranks, opened, strict=True):
        some[[member for member, _ in one.index.damaged]] = -1
    return ranks


def _codes(index: ReadIndex, labels: Labels) -> dict[str, Array]:
    try:
        return {field: labels.codes(field, names) for field, names in index.names.items()}
    except TooManyLabelsError as error:
        raise GenomillError(f"{index.files[0].path} and the files before it: {error}") from None


def _libraries(opened: Sequence[_Opened], ranks: Sequence[Array]) -> dict[int, str]:
    """By rank, for the files with reads that state no run. A lone library needs no name."""
    found: dict[int, str] = {}
    for sources in ((RunFormat.BAM, RunFormat.FASTQ), (RunFormat.SUMMARY,)):
        paths = {
            int(places[member]): one.index.members[member][0]
            for one, places in zip(opened, ranks, strict=True)
            for member in one.index.unnamed
            if one.source in sources and places[member] >= 0
        }
        if len(set(names := library_names(list(paths.values())))) > 1:
            found.update(zip(paths, names, strict=True))
    return found


def _barcode_names(
    opened: Sequence[_Opened],
    runs: Sequence[str],
    facts: Mapping[str, Mapping[str, str]],
    sheet: list[SheetRow],
) -> dict[str, BarcodeNames]:
    stated: dict[str, dict[str, str]] = {run: {} for run in runs}
    for run, barcode, alias in sorted(entry for one in opened for entry in one.index.aliases):
        stated.setdefault(run, {}).setdefault(barcode, alias)
    return {
        run: BarcodeNames.of(aliases, sheet, facts.get(run, {}).get("flow_cell", ""))
        for run, aliases in stated.items()
    }


def _facts(
    opened: Sequence[_Opened], ranks: Sequence[Array], libraries: Mapping[int, str]
) -> dict[str, dict[str, str]]:
    """What the first file of each format says about a run; the first that says anything counts."""
    firsts: dict[tuple[str, RunFormat], dict[str, str]] = {}
    said = [
        (int(places[member]), run or libraries.get(places[member], ""), one.source, facts)
        for one, places in zip(opened, ranks, strict=True)
        for run, member, facts in one.index.facts
    ]
    # A damaged file is as good a witness to its run's flow cell as any, so it only comes last.
    for _, run, source, facts in sorted(said, key=lambda entry: (entry[0] < 0, entry[0])):
        firsts.setdefault((run, source), facts)
    known: dict[str, dict[str, str]] = {}
    for (run, _), facts in firsts.items():
        known[run] = {name: value for name, value in facts.items() if value} | known.get(run, {})
    return known


def _merge_jobs(rule: str, together: IndexSet, context: Context) -> list[Job]:
    ranges = even_ranges(BUCKETS, math.ceil(together.row_count / ROWS_A_RANGE))
    rows_in_each = together.row_count * max(map(len, ranges)) // BUCKETS
    seconds = rows_in_each * _MERGE_SECONDS_A_ROW + len(together.batches) * 0.001
    threads = min(context.job_threads, len(ranges), _MERGE_THREADS)
    mem_mb = 100 + (threads * rows_in_each * _MERGE_BYTES_A_ROW >> 20)
    ends = [(buckets.start, buckets.stop) for buckets in ranges]
    return [
        Job(
            rule,
            MergeWork(ends[share.start : share.stop]),
            seconds * len(share),
            mem_mb,
            threads,
        )
        for share in context.batches([seconds] * len(ranges), threads)
    ]
