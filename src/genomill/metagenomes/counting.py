"""The jobs that read samples: checksums, counting within a memory budget, and merging."""

import tempfile
import threading
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from genomill.compute.arrays import Array
from genomill.compute.threads import thread_map
from genomill.io.ahead import open_ahead
from genomill.io.compressed import DamagedFileError
from genomill.io.discovery import InputFile
from genomill.io.reads import read_blocks
from genomill.kmers.counting import BaseStream, KmerCounter
from genomill.kmers.merging import Counts, merge_counts
from genomill.metagenomes.counts import read_counts, read_summary, write_counts
from genomill.steps.progress import counting

SCRATCH_MB = 150  # what one thread needs for reading, sorting and merging
_MOST_MERGED = 16  # files at a time


class Part(NamedTuple):
    """Files that are counted together, and where their counts go."""

    files: tuple[InputFile, ...]
    target: Path


def checksum_files(files: Sequence[InputFile], threads: int = 1) -> list[str]:
    """Of each file's bytes as they lie on disk, which is many times quicker than inflating them."""

    def checksum(file: InputFile) -> str:
        digest = xxhash.xxh3_128()
        try:
            with open(file.path, "rb") as stream:
                while data := stream.read(1 << 20):
                    digest.update(data)
        except OSError as error:
            raise DamagedFileError(file.path, f"cannot be read ({error.strerror})") from None
        file.check_unchanged()
        return digest.hexdigest()

    return list(thread_map(checksum, files, threads))


def count_parts(parts: Sequence[Part], k: int, memory_mb: int, threads: int = 1) -> list[str]:
    """Count each part. Returns a message for each damaged one, so that the others are kept."""
    threads = max(min(threads, memory_mb // (2 * SCRATCH_MB)), 1)
    at_once = min(threads, len(parts))
    counter_bytes = int(0.95e6 * max(memory_mb - threads * SCRATCH_MB, 0) / at_once)
    own = threading.local()

    def count(part: Part) -> str | None:
        if part.target.exists():  # from an earlier attempt of this job, or from another project
            return None
        if not hasattr(own, "counter"):  # memory that is used again costs no page faults
            own.counter = KmerCounter(k, counter_bytes)
        try:
            _count_part(part, k, own.counter, threads // at_once)
        except DamagedFileError as damage:
            own.counter.clear()
            return str(damage)
        return None

    return list(filter(None, counting(thread_map(count, parts, at_once), len(parts), "counted")))


def merge_parts(sources: Sequence[Path], target: Path, threads: int = 1) -> None:
    """Add up the counts of a sample whose files were counted apart."""
    totals = np.sum([read_summary(source).totals for source in sources], axis=0)
    with tempfile.TemporaryDirectory(prefix="genomill-counts-") as folder:
        _merge(list(sources), target, totals, Path(folder))


def _count_part(part: Part, k: int, counter: KmerCounter, threads: int) -> None:
    bases = BaseStream(k)
    with tempfile.TemporaryDirectory(prefix="genomill-counts-") as folder:
        spilled: list[Path] = []

        def spill() -> None:
            spilled.append(Path(folder, f"spilled{len(spilled)}.h5"))
            write_counts(spilled[-1], counter.drain(threads), bases.totals)

        for file in part.files:
            for block in read_blocks(file.path, opener=partial(open_ahead, threads=threads)):
                for codes in bases.pieces(block):
                    if not counter.has_room(codes):
                        spill()
                    counter.add(codes)
            file.check_unchanged()
        _merge(spilled, part.target, bases.totals, Path(folder), counter.drain(threads))


def _merge(
    sources: list[Path], target: Path, totals: Array, folder: Path, *more: Iterable[Counts]
) -> None:
    """Write the sum of `sources` and `more`. Sources in the temporary `folder` may be deleted."""
    while len(sources) > _MOST_MERGED:
        some, merged = sources[:_MOST_MERGED], folder / f"merged{len(sources)}.h5"
        write_counts(merged, merge_counts([*map(read_counts, some)]), totals)
        sources = [*sources[_MOST_MERGED:], merged]
        for source in some:
            if source.parent == folder:
                source.unlink()
    write_counts(target, merge_counts([*map(read_counts, sources), *more]), totals)
