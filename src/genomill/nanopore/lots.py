"""Plan which files are surveyed together, and bring the store up to date."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from genomill.catalog import records
from genomill.compute.threads import even_ranges
from genomill.config.nanopore import NanoporeSettings
from genomill.errors import counted
from genomill.extras import require_extra
from genomill.io.compressed import COMPRESSION_SUFFIXES
from genomill.io.discovery import InputFile
from genomill.nanopore.extraction import Pieces
from genomill.nanopore.scanning import Lot
from genomill.nanopore.sources import Source
from genomill.nanopore.surveying import survey_lots
from genomill.nanopore.surveys import Survey, revision_of, state_of, survey_path
from genomill.steps.context import Context
from genomill.steps.jobs import Job, Steps, run_jobs
from genomill.steps.progress import say
from genomill.store.files import DamagedStoreError, open_store

_KIND = "nanopore"
# A merge opens every survey for each range of ids, so there should not be thousands.
_MOST_LOTS = 200
_LEAST_LOT_SECONDS = 0.25
_LEAST_JOB_SECONDS = 2
_MOST_MEMBERS = 10_000
_SECONDS_A_BYTE = {
    Source.BAM: 6e-9,
    Source.FASTQ: 1e-9,
    Source.FAST5: 8e-9,
    Source.SUMMARY: 8e-9,
    Source.POD5: 1e-10,
}
_LIBRARIES = {Source.SUMMARY: "pyarrow", Source.POD5: "pod5"}
_COMPRESSED_COST = 5
_SECONDS_A_FILE = 0.0005
_SINGLE_READ_BYTES = 4 << 20  # a FAST5 file up to this size costs about as much as one read
MEM_MB_A_THREAD = 400  # enough for a read of the longest length


class Surveyed(NamedTuple):
    lot: Lot
    survey: Survey
    pieces: Pieces


def seconds_for(source: Source, file: InputFile) -> float:
    size = max(file.size - _SINGLE_READ_BYTES, 0) if source is Source.FAST5 else file.size
    compressed = file.path.endswith(COMPRESSION_SUFFIXES)
    return _SECONDS_A_FILE + size * _SECONDS_A_BYTE[source] * (
        _COMPRESSED_COST if compressed else 1
    )


def threads_for(source: Source, lots: int, context: Context) -> int:
    """h5py serves one thread at a time. One large file of most other formats keeps several busy."""
    most = {
        Source.FAST5: 1,
        Source.BAM: 4 * lots,
        Source.FASTQ: 4 * lots,
        Source.SUMMARY: 2 * lots,
    }.get(source, lots)
    return min(context.job_threads, most)


def batches_of(costs: Sequence[float], threads: int, context: Context) -> list[range]:
    """Work for one thread reaches the other cores only as further jobs, which soon pays."""
    batches = context.batches(costs, threads)
    if threads > 1 or context.cluster_jobs:
        return batches
    worthwhile = min(context.cores, int(sum(costs) / _LEAST_JOB_SECONDS))
    return even_ranges(len(costs), worthwhile) if worthwhile > len(batches) else batches


def survey_files(
    files: Mapping[Source, Sequence[InputFile]],
    settings: NanoporeSettings,
    context: Context,
    scratch: Path,
) -> Steps[list[Surveyed]]:
    """Every file in exactly one lot. Lots to be extracted are in the order of their files."""
    store = context.settings.store
    open_store(store)
    surveyed: list[Surveyed] = []
    jobs, planned = [], []
    for source, listed in files.items():
        known = [] if settings.extract and source.has_bases else _stored(source, listed, context)
        surveyed += known
        claimed = {file for lot, survey, _ in known for file in _sound_files(lot, survey)}
        unread = [file for file in listed if file not in claimed] if claimed else listed
        if unread and source in _LIBRARIES:
            require_extra("nanopore", _LIBRARIES[source])
        # Reads of a lesser format are most likely repeats, so their extraction waits for the merge.
        extract = bool(settings.extract) and source.has_bases and source == min(files)
        lots, costs = _cut(source, unread, extract)
        for batch in batches_of(costs, threads_for(source, len(lots), context) or 1, context):
            some, seconds = lots[batch.start : batch.stop], sum(costs[batch.start : batch.stop])
            threads = threads_for(source, len(some), context)
            call = partial(survey_lots, some, store, settings, scratch)
            jobs.append(Job("survey_reads", call, seconds, MEM_MB_A_THREAD * threads, threads))
            planned += some
    if jobs:
        total, new = sum(map(len, files.values())), sum(len(lot.files) for lot in planned)
        say(f"Reading {counted(new, 'nanopore file')} ({total - new:,} known)")
        found = [result for batch in (yield from run_jobs(jobs)) for result in batch]
        fresh = [Surveyed(lot, *result) for lot, result in zip(planned, found, strict=True)]
        _remember(fresh, context)
        surveyed += fresh
    return surveyed


def _sound_files(lot: Lot, survey: Survey) -> list[InputFile]:
    damaged = dict(survey.damaged)
    return [file for member, file in enumerate(lot.files) if member not in damaged]


def _remember(fresh: Sequence[Surveyed], context: Context) -> None:
    """A survey lists its files, so one of them is enough to find it by."""
    firsts = {
        file: survey.checksum for lot, survey, _ in fresh for file in _sound_files(lot, survey)[:1]
    }
    with context.catalog.transaction() as connection:
        records.remember_checksums(connection, _KIND, firsts)


def _stored(source: Source, files: Sequence[InputFile], context: Context) -> list[Surveyed]:
    """The surveys whose sound files are all among these, unchanged. Damaged ones are read anew."""
    with context.catalog.transaction() as connection:
        checksums = records.known_checksums(connection, _KIND, files)
    free = {state_of(file): file for file in files} if checksums else {}
    found = []
    for checksum in dict.fromkeys(checksums.values()):
        with suppress(DamagedStoreError, FileNotFoundError):
            survey = Survey.read(survey_path(context.settings.store, checksum))
            damaged = dict(survey.damaged)
            sound = {state for member, state in enumerate(survey.members) if member not in damaged}
            if sound <= free.keys() and survey.revision == revision_of(source):
                members = [
                    free.pop(state) if state in sound else InputFile(*state)
                    for state in survey.members
                ]
                found.append(Surveyed(Lot(source, members), survey, {}))
    return found


def _cut(
    source: Source, files: Sequence[InputFile], extract: bool
) -> tuple[list[Lot], list[float]]:
    seconds = [seconds_for(source, file) for file in files]
    limit = max(_LEAST_LOT_SECONDS, sum(seconds) / _MOST_LOTS)
    lots: list[Lot] = []
    costs: list[float] = []
    for file, cost in zip(files, seconds, strict=True):
        if not lots or costs[-1] + cost > limit or len(lots[-1].files) == _MOST_MEMBERS:
            lots.append(Lot(source, [], extract))
            costs.append(0)
        lots[-1].files.append(file)
        costs[-1] += cost
    return lots, costs
