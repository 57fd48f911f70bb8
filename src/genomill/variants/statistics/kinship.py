"""KING's between-family kinship, as Hail's king, over the variants that both samples have."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import combinations_with_replacement, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import xxhash

from genomill.compute.arrays import Array, u64
from genomill.compute.intrinsics import popcount
from genomill.compute.jit import kernel
from genomill.compute.threads import even_ranges, map_ranges, thread_map
from genomill.errors import GenomillError
from genomill.store.methods import KINSHIP
from genomill.variants.statistics.aligned import aligned_copy, aligned_zeros
from genomill.variants.storage.calls import ALLELES, HOM_REF, HOM_VAR
from genomill.variants.storage.dataset import Dataset
from genomill.variants.storage.reuse import Arrays, LongStep, load_arrays, save_arrays
from genomill.variants.storage.views import PartView, calls_of

TILE_SAMPLES = 3000
MAX_PAIRS = 20_000_000
_BLOCK_ROWS = 1024
_WORDS = 160  # of variants at a time: a sample's three planes then take 4 kB of cache
_ROWS_A_THREAD, _ROWS_IN_CACHE = 64, 4
_HOM, _HET, _VAR = range(3)
_SHARED, _BOTH_HET, _OPPOSITE, _HET_1, _HET_2 = range(5)
_TRIAL_SAMPLES, _LEAST_TRIAL_PAIRS = 1000, 200
_PAIR = np.dtype(
    [("first", "i4"), ("second", "i4"), ("kinship", "f8")]
    + [(name, "i4") for name in ("n_variants", "n_both_het", "n_opposite_hom")]
)


class TooManyPairsError(GenomillError):
    pass


def kinship(dataset: Dataset, least: float) -> pa.Table:
    """The pairs with at least this kinship. Only diploid calls count."""
    step = relating(dataset, least)
    pairs, names = step.result()["related"], dataset.samples["sample"]
    step.discard_pieces()
    return pa.table(
        {
            "sample_1": names.take(pairs["first"]),
            "sample_2": names.take(pairs["second"]),
            **{name: pairs[name] for name in (_PAIR.names or ())[2:]},
        }
    )


def relating(dataset: Dataset, least: float) -> LongStep:
    """A piece is a tile of the pairs of samples."""

    def relate(rows: range, columns: range, path: Path) -> None:
        samples = np.array(rows if rows == columns else [*rows, *columns])
        views, threads = [v.with_samples(samples) for v in dataset.views], dataset.workspace.threads
        words = partial(_bits, views, threads)
        save_arrays(path, related=_relate(words, rows, columns, least, threads))

    def combine(paths: list[Path]) -> Arrays:
        return {"related": _gathered(load_arrays(path)["related"] for path in paths)}

    return LongStep(
        dataset, KINSHIP, least, [partial(relate, *tile) for tile in _tiles(dataset)], combine
    )


def related_pairs(dataset: Dataset, least: float, share: int, shares: int) -> Array:
    """A share of those pairs, as places among the samples. The variants must fit in memory."""
    threads = dataset.workspace.threads
    words = list(_bits(dataset.views, threads)) if dataset.views else []

    def relate(rows: range, columns: range) -> Array:
        samples = np.array(rows if rows == columns else [*rows, *columns])
        some = [aligned_copy(bits[samples]) for bits in words]
        return _relate(lambda: some, rows, columns, least, threads)

    return _gathered(relate(*tile) for tile in _tiles(dataset)[share::shares])


def refuse_too_many_pairs(dataset: Dataset, least: float) -> None:
    """Judge by a few samples, chosen by their names, whether the limit is far exceeded."""
    n = dataset.n_samples
    if n * (n - 1) // 2 <= MAX_PAIRS or n <= _TRIAL_SAMPLES or not dataset.views:
        return
    draws = [xxhash.xxh3_64_intdigest(name.encode()) for name in dataset.sample_names]
    trial = dataset.keep_samples(np.sort(np.argsort(np.array(draws, np.uint64))[:_TRIAL_SAMPLES]))
    everyone, threads = range(_TRIAL_SAMPLES), dataset.workspace.threads
    found = len(_relate(partial(_bits, trial.views, threads), everyone, everyone, least, threads))
    if found >= _LEAST_TRIAL_PAIRS:
        _check_count(found * (n / _TRIAL_SAMPLES) ** 2 / 2)


def _tiles(dataset: Dataset) -> list[tuple[range, range]]:
    n = dataset.n_samples if dataset.views else 0
    return list(combinations_with_replacement(even_ranges(n, -(-n // TILE_SAMPLES)), 2))


def _gathered(tiles: Iterable[Array]) -> Array:
    found, count = [np.zeros(0, _PAIR)], 0
    for tile in tiles:
        _check_count(count := count + len(tile))
        found.append(tile)
    pairs = np.concatenate(found)
    return pairs[np.lexsort((pairs["second"], pairs["first"]))]


def _check_count(pairs: float) -> None:
    if pairs > MAX_PAIRS:
        raise TooManyPairsError(
            f"kinship: too many pairs to list (the limit is {MAX_PAIRS:,}); raise `min_kinship`"
        )


def _bits(views: Sequence[PartView], threads: int) -> Iterator[Array]:
    """Samples by three kinds of bit by words, for as many variants at a time as suit the cache."""
    n = views[0].n_samples
    blocks = thread_map(_by_sample, calls_of(views, _BLOCK_ROWS * n), threads)
    while some := list(islice(blocks, 64 * _WORDS // _BLOCK_ROWS)):
        yield np.concatenate(
            some, 2, aligned_zeros((n, 3, len(some) * _BLOCK_ROWS // 64), np.uint64)
        )


def _relate(
    words: Callable[[], Iterable[Array]], rows: range, columns: range, least: float, threads: int
) -> Array:
    """`words` has the samples of `rows` and then, if they are others, those of `columns`.

    The estimate is 1/2 - D / 4H, for the sum D of the squared differences, and the fewer
    heterozygous calls H among the shared variants. Counting H over all variants can only raise it,
    so a first pass needs D alone, and a second counts the rest for the pairs that are left.
    """
    offset = 0 if rows == columns else len(rows)
    distances = np.zeros((len(rows), len(columns)), np.int32)
    hets = np.zeros(offset + len(columns), np.int64)
    for bits in words():
        hets += np.bitwise_count(bits[:, _HET]).sum(axis=1, dtype=np.int64)
        add = partial(_add_distances, bits, offset, distances)
        list(thread_map(add, range(0, len(rows), _ROWS_A_THREAD), threads))
    first, second = np.nonzero(_are_near(distances, hets, offset, 2 - 4 * least))
    counts = np.zeros((len(first), 5), np.int32)
    for bits in words() if len(first) else ():
        map_ranges(partial(_count_pairs, bits, first, second + offset, counts), len(first), threads)
    fewer = counts[:, _HET_1:].min(axis=1).astype(float)
    estimates = 0.5 - distances[first, second] / np.where(fewer, 4 * fewer, np.nan)
    values = [first + rows.start, second + columns.start, estimates, *counts[:, :_HET_1].T]
    return np.rec.fromarrays(values, _PAIR).view(np.ndarray)[estimates >= least]


@kernel
def _are_near(distances: Array, hets: Array, offset: int, most_per_het: float) -> Array:
    near = np.zeros(distances.shape, np.bool_)
    for first in range(len(near)):
        for second in range(u64(0 if offset else first + 1), u64(distances.shape[1])):
            fewer = min(hets[first], hets[u64(offset) + second])
            near[first, second] = distances[first, second] < most_per_het * fewer + 1
    return near


@kernel
def _by_sample(calls: Array) -> Array:
    """For each sample, bits over the variants: homozygous, heterozygous, homozygous alternate."""
    n = calls.shape[1]
    bits = np.empty((n, 3, _BLOCK_ROWS // 64), np.uint64)
    for word in range(bits.shape[2]):
        planes = np.zeros((3, n), np.uint64)
        for row in range(64 * word, min(64 * word + 64, len(calls))):
            source, shift = calls[row], u64(row % 64)
            for sample in range(n):
                code = source[sample] & ALLELES
                planes[_HOM, sample] |= u64((code == HOM_REF) | (code == HOM_VAR)) << shift
                planes[_HET, sample] |= u64((code > HOM_REF) & (code < HOM_VAR)) << shift
                planes[_VAR, sample] |= u64(code == HOM_VAR) << shift
        for sample in range(n):
            for plane in range(3):
                bits[sample, plane, word] = planes[plane, sample]
    return bits


@kernel
def _add_distances(bits: Array, offset: int, distances: Array, start: int) -> None:
    """Some rows against the columns, which begin at `offset`. At 0, only those after the row."""
    # No slices: counting references to them would take longer than counting the bits.
    for block in range(start, min(start + _ROWS_A_THREAD, len(distances)), _ROWS_IN_CACHE):
        for second in range(distances.shape[1]):
            other, stop = u64(offset + second), min(block + _ROWS_IN_CACHE, len(distances))
            for first in range(u64(block), u64(min(stop, offset + second))):
                distance = 0
                for word in range(u64(bits.shape[2])):
                    hom_1, het_1 = bits[first, _HOM, word], bits[first, _HET, word]
                    hom_2, het_2 = bits[other, _HOM, word], bits[other, _HET, word]
                    unlike = bits[first, _VAR, word] ^ bits[other, _VAR, word]
                    distance += popcount(het_1 & hom_2 | het_2 & hom_1)
                    distance += 4 * popcount(hom_1 & hom_2 & unlike)
                distances[first, second] += distance


@kernel
def _count_pairs(
    bits: Array, firsts: Array, seconds: Array, counts: Array, start: int, stop: int
) -> None:
    for pair in range(start, stop):
        first, other = u64(firsts[pair]), u64(seconds[pair])
        both_hom = both_het = opposite = only_1 = only_2 = 0
        for word in range(u64(bits.shape[2])):
            hom_1, het_1 = bits[first, _HOM, word], bits[first, _HET, word]
            hom_2, het_2 = bits[other, _HOM, word], bits[other, _HET, word]
            unlike = bits[first, _VAR, word] ^ bits[other, _VAR, word]
            both_hom += popcount(hom_1 & hom_2)
            both_het += popcount(het_1 & het_2)
            opposite += popcount(hom_1 & hom_2 & unlike)
            only_1 += popcount(het_1 & hom_2)
            only_2 += popcount(het_2 & hom_1)
        counts[pair, _SHARED] += both_hom + both_het + only_1 + only_2
        counts[pair, _BOTH_HET] += both_het
        counts[pair, _OPPOSITE] += opposite
        counts[pair, _HET_1] += both_het + only_1
        counts[pair, _HET_2] += both_het + only_2
