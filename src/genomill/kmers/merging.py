"""Add up streams of k-mer counts."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from genomill.compute.arrays import Array, i64, u64
from genomill.compute.jit import kernel

Counts = tuple[Array, Array]  # distinct keys in ascending order (uint64), and their counts (int64)
_CHUNKS_AHEAD = 3


def merge_counts(streams: Sequence[Iterable[Counts]], threads: int = 1) -> Iterator[Counts]:
    """One ascending stream of chunks from several. A few chunks of each are in memory at a time."""
    if len(streams) == 1:
        return (chunk for chunk in streams[0] if len(chunk[0]))
    half = len(streams) // 2
    merged = _merged(*(merge_counts(s, threads // 2) for s in (streams[:half], streams[half:])))
    return _ahead(merged) if threads > 1 else merged


def _ahead(chunks: Iterator[Counts]) -> Iterator[Counts]:
    """The same chunks, made on a thread of their own."""
    with ThreadPoolExecutor(1) as thread:
        pending = deque(thread.submit(next, chunks, None) for _ in range(_CHUNKS_AHEAD))
        while chunk := pending.popleft().result():
            yield chunk
            pending.append(thread.submit(next, chunks, None))


def _merged(lefts: Iterator[Counts], rights: Iterator[Counts]) -> Iterator[Counts]:
    left, right = next(lefts, None), next(rights, None)
    while left and right:
        size = len(left[0]) + len(right[0])
        keys, counts = np.empty(size, np.uint64), np.empty(size, np.int64)
        i, j, size = _merge(left, right, (keys, counts))
        yield keys[:size], counts[:size]
        left = (left[0][i:], left[1][i:]) if i < len(left[0]) else next(lefts, None)
        right = (right[0][j:], right[1][j:]) if j < len(right[0]) else next(rights, None)
    if rest := left or right:
        yield rest
        yield from lefts if left else rights


@kernel
def _merge(left: Counts, right: Counts, total: Counts) -> tuple[int, int, int]:
    """Merge until either side runs out. Returns what was taken of each, and what was written."""
    (a_keys, a_counts), (b_keys, b_counts), (keys, counts) = left, right, total
    i = j = size = 0
    while i < len(a_keys) and j < len(b_keys):
        a, b = a_keys[u64(i)], b_keys[u64(j)]
        # Masks from a sign, which keys leave free: a comparison would compile to a branch.
        take_a, take_b = i64(a - b - u64(1)) >> 63, i64(b - a - u64(1)) >> 63
        keys[u64(size)] = min(a, b)
        counts[u64(size)] = (take_a & a_counts[u64(i)]) + (take_b & b_counts[u64(j)])
        i, j, size = i - take_a, j - take_b, size + 1
    return i, j, size
