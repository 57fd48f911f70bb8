"""Spread the alignments of a list of pairs over jobs, which put them into the store."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from genomill.ani.aligner import (
    KEPT_BASES,
    KEPT_MB,
    KEPT_MB_PER_MBP,
    MB_PER_MBP,
    SECONDS_PER_MBP,
    Source,
    aligning,
)
from genomill.compute.arrays import Array
from genomill.steps.context import Context
from genomill.steps.plans import Job, work_of
from genomill.steps.progress import counting

# Two genomes by their places in a list, and the ANI in percent below which they may be given up.
WANTED = np.dtype([("a", "<u4"), ("b", "<u4"), ("least", "<f8")])


@dataclass(frozen=True)
class PairBatch:
    store: Path
    sources: dict[int, Source]  # of the genomes that the pairs name
    pairs: list[tuple[int, int, float]]  # WANTED


def alignment_jobs(
    rule: str, sources: Sequence[Source], pairs: Array, context: Context
) -> list[Job]:
    """Jobs for these WANTED pairs. Their time and memory follow from the genomes' sizes."""
    if not len(pairs):
        return []
    mbp = np.array([source.length / 1e6 for source in sources])
    pairs = pairs[_tile_by_tile(pairs, mbp)]
    seconds = SECONDS_PER_MBP * (mbp[pairs["a"]] + mbp[pairs["b"]])
    jobs, threads = [], context.job_threads
    for batch in context.batches(seconds.tolist()):
        some = pairs[batch.start : batch.stop]
        places = np.union1d(some["a"], some["b"]).tolist()
        kept = min(KEPT_MB, KEPT_MB_PER_MBP * mbp[places].sum())
        mem_mb = int(kept + (threads + 1) * (64 + MB_PER_MBP * mbp[places].max()))
        named = {place: sources[place] for place in places}
        work = PairBatch(context.settings.store, named, some.tolist())
        jobs.append(Job(rule, work, seconds[batch.start : batch.stop].sum(), mem_mb, threads))
    return jobs


def align_pairs(done: Path, threads: int) -> None:
    """Put a batch of pairs into the store."""
    work = work_of(done, PairBatch)
    wanted = [(work.sources[a], work.sources[b], least) for a, b, least in work.pairs]
    with aligning(work.store, threads) as aligner:
        deque(counting(aligner.align_new(wanted), len(wanted), "pairs"), maxlen=0)
    done.touch()


def _tile_by_tile(pairs: Array, mbp: Array) -> Array:
    """An order of the pairs. A tile's genomes fit in memory together, and are read once for it."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    # This order puts relatives side by side, so that few tiles have any pair.
    first, second = pairs["a"].astype(np.int64), pairs["b"].astype(np.int64)
    links = csr_array((np.ones(len(first)), (first, second)), shape=(len(mbp), len(mbp)))
    order = reverse_cuthill_mckee(links)
    paired = np.isin(order, [first, second])
    group = np.empty(len(mbp), np.int64)
    group[order] = np.cumsum(mbp[order] * paired) // (KEPT_BASES / 2e6)
    sides = np.sort([group[first], group[second]], axis=0)
    return np.asarray(np.lexsort((first, sides[1], sides[0])))
