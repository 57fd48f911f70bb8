"""From a run's files to its histograms and extracted reads: survey, merge, and scan again."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from genomill.compute.arrays import Array
from genomill.compute.threads import even_ranges
from genomill.config.nanopore import NanoporeSettings
from genomill.errors import GenomillError
from genomill.io.discovery import InputFile
from genomill.nanopore.extraction import Pieces
from genomill.nanopore.histograms import Tally
from genomill.nanopore.labels import Labels, TooManyLabelsError
from genomill.nanopore.lots import (
    MEM_MB_A_THREAD,
    Surveyed,
    batches_of,
    seconds_for,
    survey_files,
    threads_for,
)
from genomill.nanopore.merging import Merge, Part, Rulings, merge_ranges
from genomill.nanopore.naming import EMPTY, refuse_damaged
from genomill.nanopore.scanning import Scan, joined, rescan_lot
from genomill.nanopore.sources import Source, source_of
from genomill.nanopore.surveys import BUCKETS, Group, survey_path
from genomill.steps.context import Context
from genomill.steps.jobs import Job, Steps, run_jobs
from genomill.steps.progress import say

ROWS_A_RANGE = 250_000
_MERGE_THREADS = 2  # more would wait for the Python between numpy's calls
_MERGE_BYTES_A_ROW = 700
_MERGE_SECONDS_A_ROW = 1e-6


@dataclass(frozen=True)
class Analysis:
    tally: Tally
    profiles: dict[Group, Array]
    pieces: Pieces  # in the order of their input files
    facts: dict[str, dict[str, str]]  # by run
    sources: Counter[tuple[str, Source, bool]]  # records, by whether they were used
    file_counts: dict[Source, int]
    notes: list[str]
    excluded: list[tuple[str, str]]  # paths and reasons
    stored: list[Path]


def analyse(
    listed: Sequence[InputFile], settings: NanoporeSettings, context: Context, scratch: Path
) -> Steps[Analysis]:
    """`scratch` is an existing folder that jobs can reach. The pieces are left there."""
    files: dict[Source, list[InputFile]] = {}
    for file in listed:
        if file.size:
            files.setdefault(source_of(file.path), []).append(file)
    files = dict(sorted(files.items()))
    surveyed = yield from survey_files(files, settings, context, scratch)
    ranks = _ranks(files, surveyed)
    damaged = _damaged(files, surveyed, ranks)
    if damaged and not settings.skip_damaged:
        refuse_damaged(damaged, "the work on the others is kept")
    labels = Labels()
    parts = _parts(surveyed, ranks, labels, context.settings.store)
    merge = yield from _merged(parts, surveyed, labels, settings, context, scratch)
    scans = yield from _scans(surveyed, merge, labels.names("run"), settings, context, scratch)
    profiles, pieces = joined(scans)
    return Analysis(
        tally=merge.tally,
        profiles=profiles,
        pieces=pieces,
        facts=_facts(surveyed, ranks),
        sources=merge.sources,
        file_counts={source: len(some) for source, some in files.items()},
        notes=sorted({note for _, survey, _ in surveyed for note in survey.notes}),
        excluded=sorted(
            [(path, f"damaged: {cause}") for path, cause in damaged]
            + [(path, EMPTY) for path in _empty(listed, surveyed, ranks)]
        ),
        stored=[part.path for part in parts],
    )


def _ranks(files: Mapping[Source, list[InputFile]], surveyed: Sequence[Surveyed]) -> list[Array]:
    """For each lot, its members' places among all files: by format, then by path."""
    paths = [file.path for some in files.values() for file in some]
    places = {path: place for place, path in enumerate(paths)}
    ranks = [np.array([places.get(file.path, -1) for file in lot.files]) for lot, _, _ in surveyed]
    for some, (_, survey, _) in zip(ranks, surveyed, strict=True):
        some[[member for member, _ in survey.damaged]] = -1
    return ranks


def _damaged(
    files: Mapping[Source, list[InputFile]], surveyed: Sequence[Surveyed], ranks: Sequence[Array]
) -> list[tuple[str, str]]:
    """A stored survey may name damaged files that have been mended or removed since."""
    causes = {
        lot.files[member].path: cause
        for lot, survey, _ in surveyed
        for member, cause in survey.damaged
    }
    sound = set(np.concatenate(ranks).tolist()) if causes else set()
    paths = (file.path for some in files.values() for file in some) if causes else ()
    return sorted((path, causes[path]) for place, path in enumerate(paths) if place not in sound)


def _empty(
    listed: Sequence[InputFile], surveyed: Sequence[Surveyed], ranks: Sequence[Array]
) -> list[str]:
    return [file.path for file in listed if not file.size] + [
        lot.files[member].path
        for (lot, survey, _), places in zip(surveyed, ranks, strict=True)
        for member in np.flatnonzero((places >= 0) & (np.array(survey.counts) == 0))
    ]


def _parts(
    surveyed: Sequence[Surveyed], ranks: Sequence[Array], labels: Labels, store: Path
) -> list[Part]:
    labels.codes("status", ("pass", "fail"))
    parts = []
    for (lot, survey, _), places in zip(surveyed, ranks, strict=True):
        try:
            codes = {field: labels.codes(field, names) for field, names in survey.names.items()}
        except TooManyLabelsError as error:
            raise GenomillError(f"{lot.files[0].path} and the files before it: {error}") from None
        parts.append(Part(survey_path(store, survey.checksum), lot.source, places, codes))
    return parts


def _merged(
    parts: list[Part],
    surveyed: Sequence[Surveyed],
    labels: Labels,
    settings: NanoporeSettings,
    context: Context,
    scratch: Path,
) -> Steps[Merge]:
    rows = sum(survey.row_count for _, survey, _ in surveyed)
    ranges = even_ranges(BUCKETS, math.ceil(rows / ROWS_A_RANGE))
    rows_in_each = rows * max(map(len, ranges)) // BUCKETS
    seconds = rows_in_each * _MERGE_SECONDS_A_ROW + len(parts) * 0.001
    threads = min(context.job_threads, len(ranges), _MERGE_THREADS)
    mem_mb = 100 + (threads * rows_in_each * _MERGE_BYTES_A_ROW >> 20)
    shared = labels.all_names(), settings.pass_quality, scratch
    jobs = [
        Job(
            "merge_surveys",
            partial(merge_ranges, parts, ranges[batch.start : batch.stop], *shared),
            seconds * len(batch),
            mem_mb,
            threads,
        )
        for batch in context.batches([seconds] * len(ranges), threads)
    ]
    total = Merge()
    for merge in (yield from run_jobs(jobs)):
        total.add(merge)
    return total


def _scans(
    surveyed: Sequence[Surveyed],
    merge: Merge,
    runs: list[str],
    settings: NanoporeSettings,
    context: Context,
    scratch: Path,
) -> Steps[list[Scan]]:
    """A lot's own profiles and pieces hold, unless the merge has overruled some of its reads."""
    scans, calls, costs, threads = {}, {}, [], 1
    for number, (lot, survey, pieces) in enumerate(surveyed):
        if not merge.kept[number]:
            continue
        if number not in merge.rulings and lot.extract == bool(settings.extract):
            scans[number] = Scan(dict(zip(survey.groups, survey.profiles, strict=True)), pieces)
            continue
        rulings = Rulings(runs, merge.rulings.get(number, []))
        again = replace(lot, extract=bool(settings.extract))
        skipped = [member for member, _ in survey.damaged]
        calls[number] = partial(
            rescan_lot, again, survey.counts, skipped, rulings, settings, scratch
        )
        costs.append(sum(seconds_for(lot.source, file) for file in lot.files))
        threads = max(threads, threads_for(lot.source, 1, context))
    if calls:
        say("Reading some files again, to count each read once")
        waiting = list(calls.values())
        jobs = [
            Job(
                "rescan_reads",
                partial(_call_each, waiting[batch.start : batch.stop]),
                sum(costs[batch.start : batch.stop]),
                MEM_MB_A_THREAD * threads,
                threads,
            )
            for batch in batches_of(costs, threads, context)
        ]
        again_scans = [scan for batch in (yield from run_jobs(jobs)) for scan in batch]
        scans |= dict(zip(calls, again_scans, strict=True))
    return [scans[number] for number in sorted(scans)]


def _call_each(calls: Sequence["partial[Scan]"], threads: int = 1) -> list[Scan]:
    return [call(threads=threads) for call in calls]


def _facts(surveyed: Sequence[Surveyed], ranks: Sequence[Array]) -> dict[str, dict[str, str]]:
    """What the first file of each format says about a run; the first that says anything counts."""
    firsts: dict[tuple[str, Source], dict[str, str]] = {}
    said = [
        (int(places[member]), run, lot.source, facts)
        for (lot, survey, _), places in zip(surveyed, ranks, strict=True)
        for run, member, facts in survey.facts
    ]
    # A damaged file is as good a witness to its run's flow cell as any, so it only comes last.
    for _, run, source, facts in sorted(said, key=lambda entry: (entry[0] < 0, entry[0])):
        firsts.setdefault((run, source), facts)
    known: dict[str, dict[str, str]] = {}
    for (run, _), facts in firsts.items():
        known[run] = {name: value for name, value in facts.items() if value} | known.get(run, {})
    return known
