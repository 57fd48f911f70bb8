"""Mergeable histograms of reads. They hold whole numbers, so merging in any order is exact."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from genomill.compute.arrays import Array
from genomill.nanopore.rows import QualityOrigin, halves, phred

QUALITY_STEPS = 100  # bins for each Phred point
MAP_LENGTH_STEPS, MAP_QUALITY_STEPS = 20, 2  # for each tenfold length, and each Phred point
MAP_WIDTH = 1000
TIME_STEP = 60
NON_REDUNDANT = "non_redundant"  # stands for a read type in a tally
# The columns of the histogram `sums`, which has one bin.
SUMS = (
    *("a", "c", "g", "t", "sequenced", "recomputed", "basecaller", "rated_bases"),
    *("read_errors_high", "read_errors_low", "base_errors_high", "base_errors_low"),
)


class Histogram(NamedTuple):
    bins: Array  # those that are not empty, ascending
    counts: Array  # a row for each bin: reads and bases

    @classmethod
    def of(cls, values: Array, lengths: Array) -> "Histogram":
        if not len(values):
            return EMPTY
        least = values.min()
        if values.max() - least > 2 * len(values):
            bins, places, reads = np.unique(values, return_inverse=True, return_counts=True)
            bases = np.bincount(places, lengths)
        else:
            filled = np.flatnonzero(reads := np.bincount(places := values - least))
            bins, reads, bases = filled + least, reads[filled], np.bincount(places, lengths)[filled]
        return cls(bins, np.column_stack([reads, bases.astype(np.int64)]))

    @classmethod
    def of_known(cls, values: Array, lengths: Array) -> "Histogram":
        """A negative value is unknown."""
        known = values >= 0
        return cls.of(values, lengths) if known.all() else cls.of(values[known], lengths[known])

    @property
    def reads(self) -> Array:
        return self.counts[:, 0]

    @property
    def bases(self) -> Array:
        return self.counts[:, 1]


EMPTY = Histogram(np.zeros(0, np.int64), np.zeros((0, 2), np.int64))
Measures = dict[str, Histogram]


class TallyKey(NamedTuple):
    """Whose reads some histograms count."""

    run: str
    read_type: str
    split: str  # status, barcode or end_reason
    value: str


Tally = dict[TallyKey, Measures]


def merged(histograms: Iterable[Histogram]) -> Histogram:
    filled = [histogram for histogram in histograms if len(histogram.bins)]
    if len(filled) < 2:
        return filled[0] if filled else EMPTY
    bins, counts = map(np.concatenate, zip(*filled, strict=True))
    order = np.argsort(bins, kind="stable")
    firsts = np.flatnonzero(np.diff(bins[order], prepend=-1))
    return Histogram(bins[order[firsts]], np.add.reduceat(counts.take(order, axis=0), firsts))


def median(histogram: Histogram) -> float:
    running = np.cumsum(histogram.reads)
    middle = [(running[-1] + 1) // 2, running[-1] // 2 + 1]
    return float(histogram.bins[running.searchsorted(middle)].mean())


def combined(parts: Sequence[Measures]) -> Measures:
    return {name: merged(part[name] for part in parts) for name in parts[0]}


def add_tally(total: Tally, more: Tally) -> None:
    for key, measures in more.items():
        total[key] = combined([total[key], measures]) if key in total else measures


def columns_of(rows: Array, sequenced: Array) -> dict[str, Array]:
    """What `measure` needs of each row. `sequenced` marks those whose bases were seen."""
    length, rating = rows["length"].astype(np.int64), rows["rating"]
    rated, errors = rating != QualityOrigin.NONE, np.ascontiguousarray(rows["errors"])
    quality = np.nan_to_num(phred(errors, length))
    acgt, some = np.ascontiguousarray(rows["acgt"].T), np.maximum(length, 1)
    columns = {
        "length": length,
        "duration": rows["duration"],
        "quality": np.where(rated, (quality * QUALITY_STEPS + 1e-6).astype(np.int64), -1),
        "gc": np.where(
            sequenced & (length > 0), 100 * (acgt[1] + acgt[2].astype(np.int64)) // some, -1
        ),
        "channel": np.where(rows["channel"], rows["channel"].astype(np.int64), -1),
        "clock": np.where(rows["clock"], rows["clock"].astype(np.int64) // TIME_STEP, -1),
        "elapsed": (rows["elapsed"].astype(np.int64) - 1) // TIME_STEP,
    }
    across = (np.log10(some) * MAP_LENGTH_STEPS + 1e-9).astype(np.int64)
    up = columns["quality"] * MAP_QUALITY_STEPS // QUALITY_STEPS
    columns["length_quality"] = np.where(rated, across * MAP_WIDTH + up, -1)
    flags = rating == QualityOrigin.RECOMPUTED, rating == QualityOrigin.BASECALLER
    sums = (
        *acgt,
        length * sequenced,
        *flags,
        length * rated,
        *halves(errors // some),
        *halves(errors),
    )
    return columns | dict(zip(SUMS, sums, strict=True))


def measure(columns: Mapping[str, Array], chosen: Array, names: Sequence[str]) -> Measures:
    """Histograms of these columns for the chosen rows. A value of -1 is unknown."""
    some = chosen if len(chosen) < len(columns["length"]) else slice(None)
    lengths = columns["length"][some]
    sums = np.array([[columns[name][some].sum(dtype=np.int64) for name in SUMS]])
    measures = {"sums": Histogram(np.zeros(1, np.int64), sums)}
    return measures | {name: Histogram.of_known(columns[name][some], lengths) for name in names}


def grouped(codes: Array) -> Iterator[tuple[int, Array]]:
    """Each distinct code, and the places that have it."""
    if len(codes):
        order = np.argsort(codes, kind="stable")
        for places in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
            yield int(codes[places[0]]), places


def packed(tally: Tally) -> dict[str, Array]:
    """A tally as a few arrays, for an .npz file."""
    listed = [(key, name, one) for key, measures in tally.items() for name, one in measures.items()]
    index = json.dumps([(key, name, one.counts.shape) for key, name, one in listed])
    parts = [part.ravel() for _, _, one in listed for part in one]
    return {"index": np.array(index.encode()), "values": np.concatenate([EMPTY.bins, *parts])}


def unpacked(arrays: Mapping[str, Array]) -> Tally:
    tally: Tally = {}
    values = arrays["values"]
    for key, name, (bins, columns) in json.loads(arrays["index"].item()):
        end = bins * (1 + columns)
        histogram = Histogram(values[:bins], values[bins:end].reshape(bins, columns))
        tally.setdefault(TallyKey(*key), {})[name], values = histogram, values[end:]
    return tally
