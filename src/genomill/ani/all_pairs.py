"""Fan all pairs of a collection out into jobs."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from genomill.ani.aligner import MB_PER_MBP, SECONDS_PER_MBP, Source, aligning
from genomill.ani.result import Ani
from genomill.ani.stored import stored_pairs
from genomill.compute.arrays import Array
from genomill.errors import counted
from genomill.genomes.collection import Genome
from genomill.steps.context import Context
from genomill.steps.jobs import Job, Steps, run_jobs
from genomill.steps.progress import counting, say

_OTHERS_AT_A_TIME = 100


def align_all_pairs(
    genomes: Sequence[Genome], context: Context
) -> Steps[dict[tuple[int, int], Ani]]:
    """Each genome with itself and every later one, by their places. Stored pairs are reused."""
    store, sources = context.settings.store, list(map(Source.of, genomes))
    distinct = sorted({source.checksum: source for source in sources}.values())
    known, rows = stored_pairs(store), []
    for place, a in enumerate(distinct):
        others = [b for b in distinct[place:] if not known.get((a.checksum, b.checksum))]
        starts = range(0, len(others), _OTHERS_AT_A_TIME)
        rows += [(a, others[start : start + _OTHERS_AT_A_TIME]) for start in starts]
    say(f"Aligning {counted(sum(a != b for a, others in rows for b in others), 'new pair')}")
    seconds = [
        SECONDS_PER_MBP * sum(a.length + b.length for b in others) / 1e6 for a, others in rows
    ]
    threads = context.job_threads
    mem_mb = (threads + 1) * (64 + MB_PER_MBP * max(source.length for source in sources) // 10**6)
    parts = [slice(batch.start, batch.stop) for batch in context.batches(seconds)]
    yield from run_jobs(
        [
            Job(
                "align_pairs",
                partial(align_rows, rows[part], store),
                sum(seconds[part]),
                mem_mb,
                threads,
            )
            for part in parts
        ]
    )
    with aligning(store, 1) as aligner:
        return {
            (a, b): pair
            for a, source in enumerate(sources)
            for b, pair in enumerate(aligner.align(source, sources[a:]), a)
        }


def align_rows(
    rows: Sequence[tuple[Source, Sequence[Source]]], store: Path, threads: int = 1
) -> None:
    """The grid job: put the pairs of each genome with its others into the store."""
    with aligning(store, threads) as aligner:
        for anchor, others in counting(rows, len(rows), "rows of pairs"):
            aligner.align(anchor, others)


def ani_matrix(pairs: Mapping[tuple[int, int], Ani], size: int) -> Array:
    """Percent, symmetric, and NaN where a pair has no ANI."""
    matrix = np.full((size, size), np.nan)
    for (a, b), pair in pairs.items():
        matrix[a, b] = matrix[b, a] = pair.ani or np.nan
    return matrix
