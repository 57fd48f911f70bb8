"""Add the terms of shared k-mers to their pairs of samples, with vectors.

Both layouts have a column for each k-mer, so that a term is made of two rows. A block has a row for
every sample, and suits k-mers that many hold. Stairs have only the holders.
"""

from typing import NamedTuple

import numpy as np

from genomill.compute.arrays import Array, i64, u64
from genomill.compute.intrinsics import VECTOR_BYTES
from genomill.compute.jit import inline, kernel
from genomill.kmers.terms import (
    MINIMUM,
    PRODUCT,
    TABLED_COUNTS,
    operands,
    tabled_weight,
    term,
    weigh,
)

BLOCK_COLUMNS, LANES = 256, 32  # a block is summed this many at a time, or else in whole vectors
_TILE_ROWS = 8


class Measures(NamedTuple):
    """The sums to make. Each array has one row a sum; see `terms`."""

    forms: Array
    weightings: Array
    factors: Array  # by sample
    units: Array  # by sample


class Totals(NamedTuple):
    measures: Measures
    weights: Array  # of small counts, for each measure
    sums: Array  # for each measure, the pairs in the order of np.tril_indices(samples, -1)

    @classmethod
    def of(cls, measures: Measures) -> "Totals":
        count, samples = measures.factors.shape
        weights = np.empty((count, TABLED_COUNTS))
        for weighting, table in zip(measures.weightings, weights, strict=True):
            weigh(weighting, np.arange(TABLED_COUNTS), table)
        return cls(measures, weights, np.zeros((count, samples * (samples - 1) // 2), np.int64))


class Block(NamedTuple):
    """Columns count from 1: what belongs in none may be written to column 0, to spare a branch."""

    counts: Array  # 0 where a sample lacks the k-mer
    operands: Array  # scratch

    @classmethod
    def holding(cls, samples: int, columns: int) -> "Block":
        # Rows of a power of two would compete for the same cache sets.
        counts = np.zeros((samples, (columns + 2 * LANES) // LANES * LANES + 8), np.int64)
        size = 2 * samples * (BLOCK_COLUMNS + 8)
        room = np.empty(size + 8)
        aligned = room[-room.ctypes.data % VECTOR_BYTES // 8 :][:size]
        return cls(counts, aligned.reshape(2, samples, -1))


class Stairs(NamedTuple):
    """Row r has the r-th holder of each k-mer. Those with most holders come first, so rows shorten.

    Rows lie end to end from place 1 on; place 0 serves as a block's column 0 does.
    """

    starts: Array  # of each row, and of the one after
    owners: Array
    counts: Array
    operands: Array  # scratch
    terms: Array  # scratch

    @classmethod
    def holding(cls, samples: int, entries: int) -> "Stairs":
        starts, owners = np.zeros(samples + 2, np.int64), np.empty(entries, np.uint32)
        counts, terms = np.empty((2, entries), np.int64)
        return cls(starts, owners, counts, np.empty((2, entries)), terms)


@kernel
def add_block(block: Block, used: int, totals: Totals) -> None:
    """Add the terms of the columns up to `used`, and clear them."""
    block.counts[:, 0] = 0
    for first in range(0, used + 1, BLOCK_COLUMNS):
        columns = min((used - first + LANES) & -LANES, BLOCK_COLUMNS)
        for m in range(len(totals.sums)):
            _weigh_block(block, first, columns, totals, m)
            _sum_rows(totals.measures.forms[m], block.operands, columns, totals.sums[m])
        for sample in range(len(block.counts)):
            for column in range(u64(first), u64(first + columns)):
                block.counts[sample, column] = 0


@inline
def _weigh_block(block: Block, first: int, columns: int, totals: Totals, m: int) -> None:
    (counts, values), (forms, weightings, factors, units) = block, totals.measures
    form, weighting, table = forms[m], weightings[m], totals.weights[m]
    for sample in range(len(counts)):
        for column in range(columns):
            count = counts[sample, u64(first + column)]
            values[0, sample, column] = tabled_weight(table, weighting, count)
        factor, unit = factors[m, sample], units[m, sample]
        for column in range(columns):
            value, extra = operands(form, values[0, sample, column], factor, unit)
            values[0, sample, column], values[1, sample, column] = value, extra


@inline
def _sum_rows(form: int, values: Array, columns: int, sums: Array) -> None:
    samples = values.shape[1]
    for first in range(0, samples, _TILE_ROWS):
        for i in range(first + 1, samples):
            for j in range(first, min(first + _TILE_ROWS, i)):
                # A constant form gives each its own vectorised loop.
                if form == PRODUCT:
                    total = _row_sum(i64(PRODUCT), values, i, j, columns)
                elif form == MINIMUM:
                    total = _row_sum(i64(MINIMUM), values, i, j, columns)
                else:
                    total = _row_sum(form, values, i, j, columns)
                sums[i * (i - 1) // 2 + j] += total


@inline
def _row_sum(form: int, values: Array, i: int, j: int, columns: int) -> int:
    total, a, b = 0, u64(i), u64(j)
    for column in range(columns):
        x, x_extra = values[0, a, column], values[1, a, column]
        total += term(form, x, x_extra, values[0, b, column], values[1, b, column])
    return total


@kernel
def add_stairs(stairs: Stairs, rows: int, totals: Totals) -> None:
    """Add the terms of the first `rows` rows."""
    starts, owners, _, values, terms = stairs
    for m in range(len(totals.sums)):
        form, sums = totals.measures.forms[m], totals.sums[m]
        _weigh_stairs(stairs, starts[rows], totals, m)
        for i in range(1, rows):
            a, columns = u64(starts[i]), u64(starts[i + 1] - starts[i])
            for j in range(i):
                b = u64(starts[j])
                if form == PRODUCT:
                    _row_terms(i64(PRODUCT), values, a, b, columns, terms)
                elif form == MINIMUM:
                    _row_terms(i64(MINIMUM), values, a, b, columns, terms)
                else:
                    _row_terms(form, values, a, b, columns, terms)
                for column in range(columns):
                    later = u64(owners[a + column])
                    pair = (later * (later - u64(1)) >> u64(1)) + u64(owners[b + column])
                    sums[pair] += terms[column]


@inline
def _weigh_stairs(stairs: Stairs, size: int, totals: Totals, m: int) -> None:
    (_, owners, counts, values, _), (forms, weightings, factors, units) = stairs, totals.measures
    form, weighting, table = forms[m], weightings[m], totals.weights[m]
    for place in range(u64(1), u64(size)):
        weight, owner = tabled_weight(table, weighting, counts[place]), owners[place]
        values[0, place], values[1, place] = weight * factors[m, owner], units[m, owner]
    for place in range(u64(1), u64(size)):  # apart from the look-ups, so that it vectorises
        _, values[1, place] = operands(form, values[0, place], 1.0, values[1, place])


@inline
def _row_terms(form: int, values: Array, a: int, b: int, columns: int, terms: Array) -> None:
    for column in range(columns):
        x, x_extra = values[0, a + column], values[1, a + column]
        terms[column] = term(form, x, x_extra, values[0, b + column], values[1, b + column])
