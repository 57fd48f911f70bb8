"""Sketches: a fixed fraction of a genome's hashed k-mers, in the order in which they occur."""

import numpy as np

from genomill.compute.arrays import Array, u64
from genomill.compute.intrinsics import VECTOR_BYTES, equal_mask, trailing_zeros
from genomill.compute.jit import kernel
from genomill.kmers.extract import BLOCK, LANES, extract_kmers, mix
from genomill.kmers.sets import sorted_distinct

CONTIG_END = 0xFFFFFFFF  # no hash takes this value


def sketch(codes: Array, ends: Array, k: int, canonical: bool, scale: int) -> Array:
    """32-bit hashes of one k-mer in `scale`. CONTIG_END follows each contig that has any."""
    markers = np.empty(len(codes), np.uint32)  # only the pages that are written take memory
    kmers, chosen = np.empty(BLOCK + LANES, np.uint64), np.zeros(BLOCK + VECTOR_BYTES, np.uint8)
    return markers[: _select(codes, ends, k, canonical, scale, kmers, chosen, markers)].copy()


def distinct_markers(markers: Array) -> Array:
    """A sketch as a sorted set."""
    return sorted_distinct(markers)[:-1]


@kernel
def _select(
    codes: Array,
    ends: Array,
    k: int,
    canonical: bool,
    scale: int,
    kmers: Array,
    chosen: Array,
    markers: Array,
) -> int:
    limit = ~u64(0) // u64(scale)
    count = contig_start = 0
    for end in ends:
        before = count
        for start in range(contig_start, end, BLOCK):
            found = extract_kmers(codes, start, min(start + BLOCK, end), k, canonical, kmers)
            for i in range(found):
                chosen[i] = mix(kmers[i]) < limit
            for first in range(0, found, VECTOR_BYTES):
                flags = equal_mask(chosen, first, 1)
                if found - first < VECTOR_BYTES:
                    flags &= (u64(1) << u64(found - first)) - u64(1)
                while flags:
                    stretched = (mix(kmers[first + trailing_zeros(flags)]) * u64(scale)) >> u64(32)
                    markers[count] = min(stretched, u64(CONTIG_END - 1))
                    count += 1
                    flags &= flags - u64(1)
        if count > before:
            markers[count] = CONTIG_END
            count += 1
        contig_start = end + 1
    return count
