"""Read a sample's files: whole, or an exact number of their bases drawn at random."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from genomill.compute.arrays import Array
from genomill.compute.jit import kernel
from genomill.io.ahead import open_ahead
from genomill.io.compressed import DamagedFileError
from genomill.io.discovery import FASTA_SUFFIXES, InputFile, has_suffix, without_suffixes
from genomill.io.reads import ReadBlock, read_blocks
from genomill.metagenomes.samples.sample import BAM_SUFFIXES
from genomill.store.files import create_hdf5, read_hdf5

_BARCODE_TAG = re.compile(rb"\t(?:BC|RG|SM):Z:[^\t]*(barcode\d+)")


class Draw(NamedTuple):
    """The share of one file in a subsample, in bases."""

    wanted: int
    held: int
    seed: int


def estimated_bases(file: InputFile) -> float:
    """A guess from the file's size."""
    is_packed = without_suffixes(file.path, ()) != file.path or has_suffix(file.path, BAM_SUFFIXES)
    return (
        file.size * (4 if is_packed else 1) * (1 if has_suffix(file.path, FASTA_SUFFIXES) else 0.45)
    )


def blocks_of(file: InputFile, draw: Draw | None = None, threads: int = 1) -> Iterator[ReadBlock]:
    if has_suffix(file.path, BAM_SUFFIXES):
        blocks = _bam_blocks(file.path, threads)
    else:
        blocks = read_blocks(file.path, opener=partial(open_ahead, threads=threads))
    yield from subsample(blocks, draw) if draw else blocks
    file.check_unchanged()


def store_bases(file: InputFile, target: Path) -> None:
    if not target.exists():
        bases = sum(int(block.lengths.sum()) for block in blocks_of(file))
        with create_hdf5(target) as stored:
            stored.create_dataset("bases", data=[bases], fletcher32=True)


def stored_bases(path: Path) -> int:
    with read_hdf5(path) as stored:
        return int(stored["bases"][0])


def draws_of(depth: int, held: Sequence[int], seed: int) -> list[Draw]:
    """What to take from each of a sample's files, in proportion to the bases that they hold."""
    cuts = [depth * running // sum(held) for running in accumulate(held, initial=0)]
    return [Draw(b - a, bases, seed) for (a, b), bases in zip(pairwise(cuts), held, strict=True)]


def subsample(blocks: Iterable[ReadBlock], draw: Draw) -> Iterator[ReadBlock]:
    """Whole reads, of which the last is cut to fit.

    The n-th read of every file draws the same number, so mates nearly always stay together.
    """
    random, left = np.random.default_rng(draw.seed), np.array([draw.wanted, draw.held])
    for block in blocks:
        lengths = _take(block.lengths, random.random(len(block)), left)
        rows = np.flatnonzero(lengths)
        yield replace(
            block,
            header_starts=block.header_starts[rows],
            header_ends=block.header_ends[rows],
            starts=block.starts[rows],
            lengths=lengths[rows],
            quality_starts=None,
        )


@kernel
def _take(lengths: Array, numbers: Array, left: Array) -> Array:
    """The bases taken of each read. `left` has those still wanted and those still to come."""
    taken = np.zeros_like(lengths)
    for row in range(len(lengths)):
        wanted, coming = left[0], left[1] - lengths[row]
        if numbers[row] * left[1] < wanted or wanted > coming:
            taken[row] = min(lengths[row], wanted)
        left[0], left[1] = wanted - taken[row], coming
    return taken


def _bam_blocks(path: str, threads: int) -> Iterator[ReadBlock]:
    from genomill.nanopore.readers.bam import bam_blocks

    barcodes = set[bytes]()
    for block in bam_blocks(path, threads):
        # Files without barcodes are spared the time: of their later blocks, one read is looked at.
        for row in range(len(block) if barcodes or not block.records_before else 1):
            barcodes.update(_BARCODE_TAG.findall(block.header(row)))
        if len(barcodes) > 1:
            cure = "give it to the `nanopore` section, and set `from_nanopore`"
            raise DamagedFileError(path, f"holds several barcodes, and so several samples; {cure}")
        yield block
