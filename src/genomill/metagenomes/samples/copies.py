"""Among the files of one barcode, find those whose reads the others hold too.

Users leave joined, trimmed, filtered and converted copies beside the sequencer's files. All of
these keep a read's UUID.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain, islice

import numpy as np
import xxhash

from genomill.compute.arrays import Array
from genomill.errors import GenomillError, counted, some_of
from genomill.io.compressed import COMPRESSION_SUFFIXES, DamagedFileError
from genomill.io.discovery import InputFile
from genomill.metagenomes.samples.sample import BAM_SUFFIXES, stem_of
from genomill.nanopore.naming import GUPPY_NAME, MINKNOW_NAME

# A split read's parts begin with their parent's UUID. A duplex read, UUID;UUID, is a new one.
_UUID = re.compile(rb"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}(?:;\S+)?", re.IGNORECASE)
_FIRST_READS = 100
_SIZE_ERROR = 1.1  # of `_text_bytes`


def is_from_sequencer(file: InputFile) -> bool:
    return any(name.fullmatch(stem_of(file)) for name in (MINKNOW_NAME, GUPPY_NAME))


def copies_among(files: Sequence[InputFile]) -> list[InputFile]:
    """The first series of files stays, and so does each further file that has other reads."""
    all_series = _series_of(files)
    if len(files) == 1 or (len(all_series) == 1 and is_from_sequencer(files[0])):
        return []
    first_ids = cache(lambda file: set(islice(_ids(file), _FIRST_READS)))
    all_ids = cache(lambda file: np.unique(np.fromiter(_ids(file), np.uint64)))
    kept: list[InputFile] = []

    def taken_apart(series: list[InputFile]) -> list[list[InputFile]]:
        """Names such as part1, part2 and part12 only look like a series."""
        firsts = list(map(first_ids, series))
        is_one = sum(map(len, firsts)) == len(set[int]().union(*firsts))
        return [series] if is_one else [[file] for file in series]

    for series in chain.from_iterable(map(taken_apart, all_series)):
        # A larger series may begin as a copy, and go on with other reads.
        could_be_copy = _text_bytes(series) <= _SIZE_ERROR * _text_bytes(kept)
        seen = set[int]().union(*map(first_ids, kept if could_be_copy else []))
        new = [file for file in series if seen.isdisjoint(first_ids(file))]
        if new and kept:  # a copy may begin anywhere, which only the whole files can show
            held = np.sort(np.concatenate([all_ids(file) for file in kept]))
            new = [file for file in new if not _is_held(file, all_ids(file), held, kept)]
        kept += new
    return sorted(set(files) - set(kept))


def _is_held(file: InputFile, ids: Array, held: Array, holders: Sequence[InputFile]) -> bool:
    shared = int((held.searchsorted(ids, "right") > held.searchsorted(ids)).sum())
    if 0 < shared < len(ids):
        raise GenomillError(
            f"{file.path}: {shared:,} of its {counted(len(ids), 'read')} would count twice with "
            f"{some_of([each.path for each in holders], 3)}, and the others would be lost without "
            "it; name only the files that are to count"
        )
    return shared > 0


def _series_of(files: Sequence[InputFile]) -> list[list[InputFile]]:
    """Files that are named alike: the sequencer's first, then by size, parts before their whole."""
    by_name = defaultdict(list)
    for file in sorted(files, key=lambda file: -file.size):
        name = os.path.basename(file.path)
        own = name.removeprefix(stem_of(file)) if is_from_sequencer(file) else name
        by_name[re.sub(r"\d+", "", own)].append(file)

    def precedence(series: list[InputFile]) -> tuple[bool, float]:
        return is_from_sequencer(series[0]), _text_bytes(series) * _SIZE_ERROR ** (len(series) > 1)

    return sorted(by_name.values(), key=precedence, reverse=True)


def _text_bytes(files: Sequence[InputFile]) -> int:
    """Nanopore reads compress to about half."""
    packed = *COMPRESSION_SUFFIXES, *BAM_SUFFIXES
    return sum(file.size * (2 if file.path.lower().endswith(packed) else 1) for file in files)


def _ids(file: InputFile) -> Iterator[int]:
    """A hash of each read's UUID, or else of its name and bases: any file may have a `read1`."""
    from genomill.metagenomes.reading import blocks_of

    with suppress(DamagedFileError):  # counting will name it, and keep the other samples' counts
        for block in blocks_of(file):
            for row in range(len(block)):
                found = _UUID.match(header := block.header(row))
                key = found[0] if found else b"".join([*header.split()[:1], block.sequence(row)])
                yield xxhash.xxh3_64_intdigest(key)
