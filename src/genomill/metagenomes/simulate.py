"""Seeded artificial reads, for the demo, the tests and the benchmarks."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from isal import igzip
from numpy.lib.stride_tricks import sliding_window_view

from genomill.compute.arrays import Array
from genomill.io.atomic import atomic_path

_LETTERS = b"ACGT"
_SCORES = b"F" * 92 + b":" * 5 + b"," * 3  # binned, as a NovaSeq's are
_READS_AT_A_TIME = 50_000


def shotgun_reads(
    rng: np.random.Generator,
    genomes: Sequence[Array],
    abundances: Array,
    reads: int,
    length: int = 150,
    error_rate: float = 0.005,
) -> Array:
    """A row of base codes for each read, from either strand, with substitution errors."""
    sources = rng.choice(len(genomes), reads, p=abundances / abundances.sum())
    codes = np.empty((reads, length), np.uint8)
    for number, genome in enumerate(genomes):
        windows, rows = sliding_window_view(genome, length), np.flatnonzero(sources == number)
        codes[rows] = windows[rng.integers(0, len(windows), len(rows))]
    reverse = rng.random(reads) < 0.5
    codes[reverse] = 3 - codes[reverse, ::-1]
    errors = rng.integers(0, codes.size, rng.binomial(codes.size, error_rate))
    codes.flat[errors] = (codes.flat[errors] + rng.integers(1, 4, len(errors))) % 4
    return codes


def write_fastq(path: Path, codes: Array, seed: int = 0) -> Path:
    """Write rows of base codes as gzipped FASTQ."""
    rng = np.random.default_rng(seed)
    with atomic_path(path) as temporary, open(temporary, "wb") as file:
        for first in range(0, len(codes), _READS_AT_A_TIME):
            bases = codes[first : first + _READS_AT_A_TIME]
            scores = rng.integers(0, len(_SCORES), bases.shape, np.uint8)
            numbers = range(first, first + len(bases))
            records = zip(numbers, _lines(bases, _LETTERS), _lines(scores, _SCORES), strict=True)
            text = b"".join([b"@read.%d\n%b\n+\n%b\n" % record for record in records])
            file.write(igzip.compress(text, mtime=0))
    return path


def _lines(codes: Array, symbols: bytes) -> list[bytes]:
    text = codes.astype(np.uint8).tobytes().translate(symbols.ljust(256))
    return list(np.frombuffer(text, f"S{codes.shape[1]}").tolist())
