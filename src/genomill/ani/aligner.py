"""Align prepared genomes, unless the store has the pair already."""

import math
import threading
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from genomill.ani.result import Ani
from genomill.ani.stored import Pair, StoredPairs, store_pairs, stored_pairs
from genomill.compute.threads import check_interrupted, thread_map
from genomill.errors import GenomillError
from genomill.genomes.columns import Genome
from genomill.genomes.products import Bases, stored_blobs
from genomill.store.methods import ALIGNED_PAIRS, LOCAL_PAIRS, Method
from genomill.store.shards import Blob

_UNSAVED_PAIRS = 5000  # the most that a killed job loses
_MOST_SAMPLES = 1000  # of 0.2 MB each
_BASES_A_THREAD = 1_000_000  # fewer are not worth starting one
_MOST_IN_A_TASK = 8  # pairs. Handing a thread one takes a tenth as long as a quick pair
SECONDS_PER_MBP = 0.004  # of the two genomes together
MB_PER_MBP = 25  # of each genome while it is aligned
KEPT_MB, KEPT_MB_PER_MBP = 1200, 2  # for the genomes that wait in memory for their next pair
KEPT_BASES = (KEPT_MB - _MOST_SAMPLES // 5) * 10**6 // KEPT_MB_PER_MBP


class Source(NamedTuple):
    """Where a prepared genome's sequence is."""

    checksum: str
    path: str
    length: int  # of all its records
    completeness: float | None = None  # percent
    is_record: bool = False  # of a file with other genomes; then the store has its bases

    @classmethod
    def of(cls, genome: Genome) -> "Source":
        length = int(genome.metrics["total_length_0bp"] or 0)
        return cls(
            genome.checksum,
            genome.path,
            length,
            genome.metrics.get("completeness"),
            bool(genome.record),
        )


# Two genomes, and the ANI in percent below which they may get only a ceiling.
Wanted = tuple[Source, Source, float]


class _KeptGenomes:
    """Reading a genome takes longer than aligning it with a close one, so those in demand stay.

    Most are needed once, and reused memory is quicker than new. So a genome leaves after its
    announced uses, unless it has been announced before. When memory is full, the one needed last
    makes room, or else the newest: rows go through the genomes in the same order again and again,
    so the oldest would always leave just before its turn.
    """

    def __init__(self, load: Callable[[Source], Any]) -> None:
        self._load = load
        self._genomes: dict[str, tuple[Future[Any], int]] = {}
        self.samples: dict[str, Any] = {}  # these stay when their genomes leave
        self._announced = Counter[str]()
        self._turns = defaultdict[str, list[int]](list)  # those to come, the next one last
        self._lock, self._room = threading.Lock(), KEPT_BASES

    def announce(self, uses: Sequence[Source]) -> None:
        self._turns.clear()
        for turn in reversed(range(len(uses))):
            self._turns[uses[turn].checksum].append(turn)
        self._announced.update(self._turns.keys())

    def _next_turn(self, checksum: str) -> float:
        return turns[-1] if (turns := self._turns.get(checksum)) else math.inf

    def skip(self, source: Source) -> None:
        """An announced use is not needed."""
        with self._lock:
            self._turns[source.checksum].pop()

    def get(self, source: Source) -> Any:
        mine: Future[Any] = Future()
        checksum = source.checksum
        with self._lock:
            self._turns[checksum].pop()
            stays = self._turns[checksum] or self._announced[checksum] > 1
            loading = self._genomes.get(checksum, (mine,))[0]
            if stays and loading is mine:
                self._room -= source.length
                while self._room < 0 and self._genomes:
                    leaving = max(reversed(self._genomes), key=self._next_turn)
                    self._room += self._genomes.pop(leaving)[1]
                self._genomes[checksum] = mine, source.length
            elif not stays and loading is not mine:
                self._room += self._genomes.pop(checksum)[1]
        if loading is mine:
            try:
                mine.set_result(self._load(source))
            except BaseException as error:  # other threads wait for it
                mine.set_exception(error)
        return loading.result()


class Aligner:
    def __init__(self, store: Path, threads: int, method: Method) -> None:
        self._store, self._threads, self._method = store, threads, method
        self._stored: StoredPairs | None = None
        self._fresh: dict[Pair, Ani] = {}
        load, self._compare = _WAYS[method]
        self._genomes = _KeptGenomes(partial(load, cache(lambda: stored_blobs(store, Bases()))))

    def align(self, pairs: Sequence[Wanted]) -> list[Ani]:
        deque(self.align_new(pairs), maxlen=0)
        return [known for a, b, _ in pairs if (known := self._known(a, b))]

    def align_new(self, pairs: Sequence[Wanted]) -> Iterator[Ani]:
        """Only those that are not known yet, one by one as they are done."""
        missing: dict[Pair, Wanted] = {}
        for a, b, least in pairs:
            if not _settles(known := self._known(a, b), least):
                if known is not None:  # a search for a threshold would give it up again and again
                    least = 0
                pair = _ordered(a.checksum, b.checksum)
                missing[pair] = a, b, min(least, missing.get(pair, (a, b, least))[2])
        if missing:
            found = _aligned(list(missing.values()), self._compare, self._genomes, self._threads)
            for (pair, (a, _, _)), result in zip(missing.items(), found, strict=True):
                self._fresh[pair] = result if pair[0] == a.checksum else result.swapped()
                if len(self._fresh) >= _UNSAVED_PAIRS:
                    self.save()
                yield result

    def lacks(self, a: Source, b: Source, least: float) -> bool:
        """Whether `align` would have work to do for this pair."""
        return not _settles(self._known(a, b), least)

    def save(self) -> None:
        store_pairs(self._store, self._fresh, self._method)
        self._stored, self._fresh = None, {}

    def _known(self, a: Source, b: Source) -> Ani | None:
        if self._stored is None:
            self._stored = stored_pairs(self._store, self._method)
        pair = _ordered(a.checksum, b.checksum)
        found = self._fresh.get(pair) or self._stored.get(pair)
        return found if found is None or pair[0] == a.checksum else found.swapped()


@contextmanager
def aligning(store: Path, threads: int, method: Method = ALIGNED_PAIRS) -> Iterator[Aligner]:
    """An aligner whose new pairs are stored when the block ends."""
    aligner = Aligner(store, threads, method)
    try:
        yield aligner
    finally:
        aligner.save()


def is_stored(store: Path, least: float) -> Callable[[Source, Source], bool]:
    """A test of whether `align` would have nothing to do for a pair."""
    stored = stored_pairs(store)
    return lambda a, b: _settles(stored.get(_ordered(a.checksum, b.checksum)), least)


def _settles(known: Ani | None, least: float) -> bool:
    return known is not None and (not known.is_ceiling or known.identity < least)


def _ordered(a: str, b: str) -> Pair:
    return (a, b) if a <= b else (b, a)


def _aligned(
    pairs: Sequence[Wanted], compare: "_Compare", genomes: _KeptGenomes, threads: int
) -> Iterator[Ani]:
    def align(pair: Wanted) -> Ani:
        check_interrupted()
        return compare(pair, genomes, min(threads // len(pairs), 2))

    bases = sum(a.length + b.length for a, b, _ in pairs)
    threads = min(threads, bases // _BASES_A_THREAD + 1)
    genomes.announce([source for pair in pairs for source in pair[:2]])
    step = min(len(pairs) // (8 * threads) + 1, _MOST_IN_A_TASK)
    tasks = (pairs[start : start + step] for start in range(0, len(pairs), step))
    done = thread_map(lambda some: list(map(align, some)), tasks, min(threads, len(pairs)))
    return chain.from_iterable(done)


def _by_fragments(pair: Wanted, genomes: _KeptGenomes, readers: int) -> Ani:
    from genomill.ani.ceilings import LEAST_FOR_A_SAMPLE
    from genomill.ani.orthoani import orthoani, ruled_out, search_whole

    first, second, least = pair
    sample = genomes.samples.get(second.checksum) if least >= LEAST_FOR_A_SAMPLE else None
    if sample:  # which often spares reading the second again
        if early := ruled_out(a := genomes.get(first), sample, least):
            genomes.skip(second)
            return early
        return search_whole(a, genomes.get(second), least)
    # The second first: another thread may be reading the first, for its own pair.
    b, a = thread_map(genomes.get, (second, first), readers)
    found = orthoani(a, b, least)
    if least >= LEAST_FOR_A_SAMPLE and len(genomes.samples) < _MOST_SAMPLES:
        genomes.samples[second.checksum] = b.sample
    return found


def _locally(pair: Wanted, genomes: _KeptGenomes, _readers: int) -> Ani:
    from genomill.ani.local import local_ani

    return local_ani(*map(genomes.get, pair[:2]))


def _stored_bases(bases: Callable[[], Mapping[str, Blob]], source: Source) -> Any:
    return Bases.unpack(bases()[source.checksum])


def _seeded(bases: Callable[[], Mapping[str, Blob]], source: Source) -> Any:
    from genomill.ani.orthoani import SeededGenome
    from genomill.io.fasta import MAX_TEXT_BYTES, read_fasta

    if source.is_record:
        return SeededGenome(_stored_bases(bases, source))
    sequences = read_fasta(source.path, max(MAX_TEXT_BYTES, 4 * source.length))
    if sequences.checksum != source.checksum:
        raise GenomillError(f"{source.path}: its sequence has changed; touch it and run again")
    return SeededGenome(sequences)


_Compare = Callable[[Wanted, _KeptGenomes, int], Ani]
# How each method loads a genome, and compares two.
_WAYS = {ALIGNED_PAIRS: (_seeded, _by_fragments), LOCAL_PAIRS: (_stored_bases, _locally)}
