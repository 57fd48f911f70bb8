"""Align prepared genomes, unless the store has the pair already."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from genomill.ani.result import Ani
from genomill.ani.stored import Pair, StoredPairs, store_pairs, stored_pairs
from genomill.compute.threads import thread_map
from genomill.errors import GenomillError
from genomill.genomes.collection import Genome

if TYPE_CHECKING:
    from genomill.ani.seeds import Fragments

_UNSAVED_PAIRS = 1000  # the most that a killed job loses
SECONDS_PER_MBP = 0.012  # of the two genomes together
MB_PER_MBP = 15  # of each genome in memory


class Source(NamedTuple):
    """Where a prepared genome's sequence is. The store keeps none."""

    checksum: str
    path: str
    length: int  # of all its records

    @classmethod
    def of(cls, genome: Genome) -> "Source":
        return cls(genome.checksum, genome.path, int(genome.metrics["total_length_0bp"] or 0))


class Aligner:
    def __init__(self, store: Path, threads: int) -> None:
        self._store, self._threads = store, threads
        self._stored: StoredPairs | None = None
        self._fresh: dict[Pair, Ani] = {}

    def align(self, anchor: Source, others: Sequence[Source]) -> list[Ani]:
        """`anchor`, as genome a, with each of `others`."""
        missing = {other.checksum: other for other in others if self._known(anchor, other) is None}
        if missing:
            results = _align_with(anchor, list(missing.values()), self._threads)
            for checksum, result in zip(missing, results, strict=True):
                pair = _ordered(anchor.checksum, checksum)
                self._fresh[pair] = result if pair[0] == anchor.checksum else result.swapped()
        results = [known for other in others if (known := self._known(anchor, other))]
        if len(self._fresh) >= _UNSAVED_PAIRS:
            self.save()
        return results

    def save(self) -> None:
        store_pairs(self._store, self._fresh)
        self._stored, self._fresh = None, {}

    def _known(self, a: Source, b: Source) -> Ani | None:
        if self._stored is None:
            self._stored = stored_pairs(self._store)
        pair = _ordered(a.checksum, b.checksum)
        found = self._fresh.get(pair) or self._stored.get(pair)
        return found if found is None or pair[0] == a.checksum else found.swapped()


@contextmanager
def aligning(store: Path, threads: int) -> Iterator[Aligner]:
    """An aligner whose new pairs are stored when the block ends."""
    aligner = Aligner(store, threads)
    try:
        yield aligner
    finally:
        aligner.save()


def _ordered(a: str, b: str) -> Pair:
    return (a, b) if a <= b else (b, a)


def _align_with(anchor: Source, others: Sequence[Source], threads: int) -> list[Ani]:
    from genomill.ani.orthoani import orthoani

    with ThreadPoolExecutor(1) as beside:  # the anchor loads while the first of the others do
        loading = beside.submit(_load, anchor)

        def align(other: Source) -> Ani:
            fragments = _load(other)
            return orthoani(loading.result(), fragments)

        return list(thread_map(align, others, threads))


def _load(source: Source) -> "Fragments":
    from genomill.ani.seeds import cut_fragments
    from genomill.io.fasta import MAX_TEXT_BYTES, read_fasta

    sequences = read_fasta(source.path, max(MAX_TEXT_BYTES, 4 * source.length))
    if sequences.checksum != source.checksum:
        raise GenomillError(f"{source.path}: its sequence has changed; touch it and run again")
    return cut_fragments(sequences)
