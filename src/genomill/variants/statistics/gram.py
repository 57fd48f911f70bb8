"""The sample-by-sample matrix of normalised genotypes, summed over variants in one pass.

Common variants go through BLAS. A rare one is its reference value b for every sample, plus a sparse
d for those who differ, so it adds dd' to few cells; b(d + b/2) goes to every row and column.
"""

from collections.abc import Sequence
from functools import partial
from itertools import combinations_with_replacement, product
from typing import Any, NamedTuple

import numpy as np

from genomill.compute.arrays import Array, u8, u64
from genomill.compute.intrinsics import popcount
from genomill.compute.jit import kernel
from genomill.compute.threads import even_ranges, thread_map
from genomill.variants.statistics.dosages import centred
from genomill.variants.statistics.normalised import Normalised, Spread
from genomill.variants.storage.calls import ALLELES, FILTERED
from genomill.variants.storage.views import PartView, calls_of

RARE_SHARE = 0.07  # of samples that differ; at about 0.1, both ways take equally long
_BATCH_CELLS, _LEAST_BATCH_ROWS, MOST_BATCH_CELLS = 4 << 20, 1024, 32 << 20
_TILE = 512


class _Sparse(NamedTuple):
    starts: Array  # of each variant's entries, and their end
    samples: Array
    values: Array
    margin: Array  # for each sample, the sum of b(d + b/2)


def gram_matrix(
    views: Sequence[PartView],
    kind: Any,
    threads: int,
    by_own_variance: bool = False,
    band: slice = slice(None),
) -> tuple[Array, Spread]:
    """`kind` is the precision of each batch's product. Their sum is in double precision.

    Of a `band` of columns, it gives the rows up to the band's end.
    """
    n = views[0].n_samples
    first, stop, _ = band.indices(n)
    gram, margin, spreads = np.zeros((stop, stop - first)), np.zeros(n), []
    own = _spans(first, stop)
    pairs = [*product(_spans(0, first), own), *combinations_with_replacement(own, 2)]
    tiles = sorted(pairs, key=lambda tile: tile[0] == tile[1])

    def split(calls: Array) -> tuple[Array, _Sparse, Spread]:
        batch = Normalised.of(calls, by_own_variance)
        entries = n - batch.counts.called + batch.counts.alt  # at most
        common, rare = batch.only(entries > RARE_SHARE * n), batch.only(entries <= RARE_SHARE * n)
        room = int(entries[entries <= RARE_SHARE * n].sum())
        sparse = _Sparse(*_differences(rare.calls, rare.counts.mean, rare.scales, room))
        return centred(common.calls, common.counts, common.scales, kind), sparse, batch.spread

    def add(values: Array, sparse: _Sparse, tile: tuple[slice, slice]) -> None:
        rows, columns = tile
        if len(values):
            term = values[:, rows].T @ values[:, columns]
            _add_tile(gram, rows.start, columns.start - first, term)
        _add_pairs(*sparse[:3], gram, (rows.start, rows.stop), (columns.start, columns.stop), first)

    cells = min(max(_BATCH_CELLS, _LEAST_BATCH_ROWS * n), MOST_BATCH_CELLS)
    for values, sparse, spread in thread_map(split, calls_of(views, cells), threads):
        list(thread_map(partial(add, values, sparse), tiles, threads))
        margin += sparse.margin
        spreads.append(spread)
    for rows, columns in tiles:
        tile = gram[rows, columns.start - first : columns.stop - first]
        tile += margin[rows, None] + margin[columns]
        if rows.start >= first:
            gram[columns, rows.start - first : rows.stop - first] = tile.T
    return gram, Spread.total(spreads)


def _spans(start: int, stop: int) -> list[slice]:
    pieces = even_ranges(stop - start, -(-(stop - start) // _TILE))
    return [slice(start + piece.start, start + piece.stop) for piece in pieces]


@kernel
def _add_tile(gram: Array, first_row: int, first_column: int, tile: Array) -> None:
    for row in range(len(tile)):
        source, target = tile[row], gram[first_row + row, first_column:]
        for place in range(len(source)):
            target[place] += source[place]


@kernel
def _differences(
    calls: Array, means: Array, scales: Array, room: int
) -> tuple[Array, Array, Array, Array]:
    n = calls.shape[1]
    starts, margin = np.zeros(len(calls) + 1, np.int64), np.zeros(n)
    samples, values = np.empty(room, np.uint32), np.empty(room)
    count, constant = 0, 0.0
    for row in range(len(calls)):
        source, reference = calls[row], -means[row] * scales[row]
        for sample in range(n):
            code = u8(source[sample] & ALLELES)
            if code <= FILTERED or code & u8(code - 1):
                copies = means[row] if code <= FILTERED else popcount(u64(code)) - 1
                samples[count], values[count] = sample, copies * scales[row]
                margin[sample] += reference * values[count]
                count += 1
        starts[row + 1], constant = count, constant + reference**2 / 2
    margin += constant
    return starts, samples, values, margin


@kernel
def _add_pairs(
    starts: Array,
    samples: Array,
    values: Array,
    gram: Array,
    rows: tuple[int, int],
    columns: tuple[int, int],
    first_column: int,
) -> None:
    """dd' of each variant, within one tile."""
    for variant in range(len(starts) - 1):
        low = high = left = right = starts[variant]
        for entry in range(starts[variant], starts[variant + 1]):
            sample = samples[u64(entry)]
            low, high = low + (sample < rows[0]), high + (sample < rows[1])
            left, right = left + (sample < columns[0]), right + (sample < columns[1])
        for first in range(u64(low), u64(high)):
            row, value = samples[first], values[first]
            for second in range(u64(left), u64(right)):
                gram[row, u64(samples[second] - first_column)] += value * values[second]
