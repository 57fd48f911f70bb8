"""Read the files of a batch one after another, going on past damaged ones."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from importlib import import_module
from pathlib import Path

import numpy as np

from genomill.compute.allocator import keep_freed_memory
from genomill.io.compressed import DamagedFileError
from genomill.io.sections import GzipSection
from genomill.nanopore.formats import RunFormat, placed_as
from genomill.nanopore.readers.fastq import read_stream
from genomill.nanopore.readers.labels import Labels
from genomill.nanopore.readers.reads import Reads
from genomill.nanopore.rows import MAX_READ_LENGTH, TOO_LONG


def read_batch(
    source: RunFormat,
    paths: Mapping[int, str],
    labels: Labels,
    damaged: dict[int, str],
    threads: int,
    reference: Path | None = None,
    modifications: bool = False,
) -> Iterator[Reads]:
    """The reads of these files, by their numbers. `damaged` is given the cause for each bad one.

    A file may prove damaged after some of its reads have been yielded. The last two
    parameters are those of BAM's reader.
    """
    reader = import_module(f"{__package__}.{source.name.lower()}")
    if source is RunFormat.FAST5:
        blocks = reader.read_files(paths, labels, damaged)
    else:
        options = (reference, modifications) if source is RunFormat.BAM else ()
        blocks = _each(
            lambda path: reader.read_file(path, labels, threads, *options), paths, damaged
        )
    return _placed(blocks, source, paths, labels)


def read_section(section: GzipSection, labels: Labels, damaged: dict[int, str]) -> Iterator[Reads]:
    """Likewise for a section of a FASTQ file, as if it were a batch's only file."""
    paths = {0: section.path}
    blocks = _each(lambda path: read_stream(path, labels, section.open), paths, damaged)
    return _placed(blocks, RunFormat.FASTQ, paths, labels)


def _placed(
    blocks: Iterator[Reads], source: RunFormat, paths: Mapping[int, str], labels: Labels
) -> Iterator[Reads]:
    """Number the reads within their files, and add what the files' places tell."""
    seen: Counter[int] = Counter()
    for reads in blocks:
        rows = reads.rows
        members, firsts, places, counts = np.unique(rows["member"], True, True, True)
        before = np.array([seen[member] for member in members.tolist()])
        rows["number"] = np.arange(len(rows)) + (before - firsts)[places]
        seen.update(dict(zip(members.tolist(), counts.tolist(), strict=True)))
        if source is not RunFormat.SUMMARY:
            statuses, barcodes = zip(*(placed_as(paths[m]) for m in members.tolist()), strict=True)
            reads.label("status", places, statuses)
            reads.label_barcodes(places, barcodes)
        for run, row in zip(*np.unique(rows["run"], return_index=True), strict=True):
            if run not in labels.facts:
                labels.facts[int(run)] = int(rows["member"][row]), reads.facts_at(int(row))
        yield reads


def _each(
    read_file: Callable[[str], Iterator[Reads]], paths: Mapping[int, str], damaged: dict[int, str]
) -> Iterator[Reads]:
    keep_freed_memory()
    for member, path in paths.items():
        try:
            for reads in read_file(path):
                if reads.rows["length"].max() > MAX_READ_LENGTH:
                    raise DamagedFileError(path, TOO_LONG)
                reads.rows["member"] = member
                yield reads
        except DamagedFileError as damage:
            damaged[member] = damage.cause
