"""KING's between-family kinship, as Hail's king, over the variants that both samples have."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations_with_replacement

import numpy as np
import pyarrow as pa

from genomill.compute.arrays import Array, u64
from genomill.compute.intrinsics import popcount
from genomill.compute.jit import kernel
from genomill.compute.threads import even_ranges, thread_map
from genomill.errors import GenomillError
from genomill.steps.jobs import Steps, run_jobs
from genomill.variants.calls import ALLELES, HOM_REF, HOM_VAR
from genomill.variants.dataset import Dataset
from genomill.variants.views import View

TILE_SAMPLES = 3000
MAX_PAIRS = 20_000_000
_WORDS = 128  # of variants at a time: a sample's three planes then take 3 kB of cache
_ROWS_A_THREAD = 64
_SHARED, _BOTH_HET, _OPPOSITE, _HET_1, _HET_2 = range(5)
_PAIR = np.dtype(
    [("first", "i4"), ("second", "i4"), ("kinship", "f8")]
    + [(name, "i4") for name in ("n_variants", "n_both_het", "n_opposite_hom")]
)


def kinship(dataset: Dataset, least: float) -> Steps[pa.Table]:
    """The pairs with at least this kinship. Only diploid calls count."""
    n = dataset.n_samples if dataset.views else 0
    tiles = list(combinations_with_replacement(even_ranges(n, -(-n // TILE_SAMPLES)), 2))
    jobs = [
        dataset.workspace.job(
            "relate_samples",
            partial(_relate, dataset.views, rows, columns, least, MAX_PAIRS * 4 // len(tiles)),
            dataset.n_variants * (len(rows) * len(columns) / 50 + 2 * n) / 1e9,
            200 + len(rows) * len(columns) / 1e4,
        )
        for rows, columns in tiles
    ]
    pairs = np.concatenate([np.zeros(0, _PAIR), *(yield from run_jobs(jobs))])
    _check_count(len(pairs), MAX_PAIRS)
    pairs = pairs[np.lexsort((pairs["second"], pairs["first"]))]
    names = dataset.samples["sample"]
    return pa.table(
        {
            "sample_1": names.take(pairs["first"]),
            "sample_2": names.take(pairs["second"]),
            **{name: pairs[name] for name in (_PAIR.names or ())[2:]},
        }
    )


def _check_count(pairs: int, most: int) -> None:
    if pairs > most:
        raise GenomillError(
            f"kinship: too many pairs to list (the limit is {MAX_PAIRS:,}); raise `min_kinship`"
        )


def _relate(
    views: Sequence[View], rows: range, columns: range, least: float, most: int, threads: int
) -> Array:
    same = rows == columns
    samples = np.array(rows if same else [*rows, *columns])
    counts = np.zeros((len(rows), len(columns), 5), np.int32)
    for view in views:
        for calls in view.with_samples(samples).calls(64 * _WORDS * len(samples)):
            bits = _by_sample(calls)
            add = partial(_count_pairs, bits, 0 if same else len(rows), counts)
            list(thread_map(add, range(0, len(rows), _ROWS_A_THREAD), threads))
    hets = np.minimum(counts[..., _HET_1], counts[..., _HET_2])
    shared = 2.0 * counts[..., _BOTH_HET] - 4.0 * counts[..., _OPPOSITE]
    phi = 0.5 + (shared - counts[..., _HET_1] - counts[..., _HET_2]) / (4 * np.maximum(hets, 1))
    first, second = np.nonzero((hets > 0) & (phi >= least))
    _check_count(len(first), most)
    values = [first + rows.start, second + columns.start, phi[first, second]]
    return np.rec.fromarrays([*values, *counts[first, second, :_HET_1].T], _PAIR).view(np.ndarray)


@kernel
def _by_sample(calls: Array) -> Array:
    """For each sample, bits over the variants: homozygous reference, heterozygous, alternate."""
    n = calls.shape[1]
    bits = np.empty((n, 3, (len(calls) + 63) // 64), np.uint64)
    for word in range(bits.shape[2]):
        planes = np.zeros((3, n), np.uint64)
        for row in range(64 * word, min(64 * word + 64, len(calls))):
            source, shift = calls[row], u64(row % 64)
            for sample in range(n):
                code = source[sample] & ALLELES
                planes[0, sample] |= u64(code == HOM_REF) << shift
                planes[1, sample] |= u64((code > HOM_REF) & (code < HOM_VAR)) << shift
                planes[2, sample] |= u64(code == HOM_VAR) << shift
        for sample in range(n):
            for plane in range(3):
                bits[sample, plane, word] = planes[plane, sample]
    return bits


@kernel
def _count_pairs(bits: Array, offset: int, counts: Array, start: int) -> None:
    """Some rows against the columns, which begin at `offset`. At 0, only those after the row."""
    for second in range(counts.shape[1]):
        other = offset + second
        ref_2, het_2, var_2 = bits[other, 0], bits[other, 1], bits[other, 2]
        for first in range(start, min(start + _ROWS_A_THREAD, len(counts), other)):
            ref_1, het_1, var_1 = bits[first, 0], bits[first, 1], bits[first, 2]
            both_hom = both_het = opposite = only_1 = only_2 = 0
            for word in range(len(ref_1)):
                hom_1, hom_2 = ref_1[word] | var_1[word], ref_2[word] | var_2[word]
                both_hom += popcount(hom_1 & hom_2)
                both_het += popcount(het_1[word] & het_2[word])
                opposite += popcount((ref_1[word] & var_2[word]) | (var_1[word] & ref_2[word]))
                only_1 += popcount(het_1[word] & hom_2)
                only_2 += popcount(het_2[word] & hom_1)
            counts[first, second, _SHARED] += both_hom + both_het + only_1 + only_2
            counts[first, second, _BOTH_HET] += both_het
            counts[first, second, _OPPOSITE] += opposite
            counts[first, second, _HET_1] += both_het + only_1
            counts[first, second, _HET_2] += both_het + only_2
