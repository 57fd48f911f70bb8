"""Call the protein-coding genes of a bacterium or archaeon.

A gene is read backwards from its stop codon for as long as its pairs of codons look like those of
genes at the contig's GC content. Starts are rough, and genes under 40 codons are missed. Long
frames go first; of the many short ones, only those between sure genes are read.
"""

import threading
import weakref
from functools import cache
from typing import NamedTuple

import numpy as np

from genomill.compute.arrays import Array, i64, u64
from genomill.compute.borrowing import borrowed
from genomill.compute.jit import inline, kernel
from genomill.genomes.assembly import count_bases
from genomill.genomes.checks.frames import (
    AS_READ,
    EDGE,
    SHORTEST,
    TAA,
    TGA,
    codons_at,
    open_frames,
)
from genomill.genomes.checks.models import fitted
from genomill.io.fasta import Sequences

UNITS_A_BIT = 16
GC_LEVELS = np.arange(20, 76, 5)  # percent; there are tables of scores for each
_START_MASKS = np.where(np.isin(AS_READ, (14, 46, 62)), -1, 0)  # all bits for ATG, GTG and TTG
_LONG, _SHORTEST_UNCLAIMED = 300, 210  # bases
_LEAST_SCORE, _SURE_SCORE = 8 * UNITS_A_BIT, 40 * UNITS_A_BIT
_DROP = 30 * UNITS_A_BIT  # reading ends this far below the best score
_OVERLAP = 30  # bases at either end of a gene that a neighbour may share
_GRAIN = 32  # bases to a cell of the map of sure genes
_SAMPLED_FRAMES, _SAMPLED_BASES = 100, 600
# Coding densities. Genomes that read through TGA have 0.2 to 0.8 if it is taken for a stop.
_FEW_SURE_GENES, _NO_GENES, _SPARSE, _USUAL_DENSITY, _GAIN = 0.002, 0.15, 0.7, 0.84, 0.05
_last = threading.local()


class Genes(NamedTuple):
    """In the order of the genome. A gene ends before its stop codon."""

    codons: Array  # the one at each base of the genome
    starts: Array  # a gene's lowest place in the genome
    lengths: Array  # in bases
    strands: Array
    scores: Array
    contigs: Array
    unclaimed: Array  # rows of `open_frames` that are no genes, though no sure gene is in the way
    known_bases: Array  # of each contig
    reads_through_tga: bool

    @property
    def unshared_lengths(self) -> Array:
        """With the stop codon, and without what overlaps the gene before."""
        ends = self.starts + self.lengths + 3
        return np.asarray(np.minimum(self.lengths + 3, np.diff(ends, prepend=0)))

    @property
    def density(self) -> float:
        return int(self.unshared_lengths.sum()) / max(int(self.known_bases.sum()), 1)

    @property
    def is_dense(self) -> bool:
        """Whether there are genes enough to tell anything from."""
        return self.density > _NO_GENES


def genes_of(sequences: Sequences) -> Genes:
    """Several products need them, so a thread keeps its latest while the sequence lives."""
    if not hasattr(_last, "codes") or _last.codes() is not sequences.codes:
        _last.genes, _last.codes = call_genes(sequences), weakref.ref(sequences.codes)
    genes: Genes = _last.genes
    return genes


def call_genes(sequences: Sequences) -> Genes:
    """By the usual genetic code, unless reading through TGA clearly covers more of the genome."""
    strong, known = count_bases(sequences.codes, sequences.starts, sequences.ends)
    levels, codons = gc_level(100 * strong / np.maximum(known, 1)), codons_at(sequences.codes)

    def call(third_stop: int) -> Genes:
        frames = open_frames(codons, third_stop)
        rows, unclaimed = _call(codons, frames, sequences.ends, levels, _tables(), known.sum())
        return Genes._make((codons, *rows.T.copy(), unclaimed, known, third_stop != TGA))

    genes = call(TGA)
    if not 0 < (density := genes.density) < _USUAL_DENSITY:
        return genes
    other = call(TAA)
    is_denser = other.density > max(_SPARSE, density + _GAIN)
    return other if is_denser and other.scores.sum() > genes.scores.sum() else genes


def likely_genes(genes: Genes, ends: Array) -> Genes:
    """With the unclaimed frames, among which are the genes that were missed."""
    if not genes.is_dense:
        return genes
    starts, lengths, strands = genes.unclaimed.T
    more = starts, lengths, strands, 0 * starts, np.searchsorted(ends, starts)
    order = np.argsort(np.append(genes.starts, starts), kind="stable")
    columns = (np.append(*pair)[order] for pair in zip(genes[1:6], more, strict=True))
    return Genes._make((genes.codons, *columns, genes.unclaimed[:0], *genes[-2:]))


@inline
def reading_of(start: int, length: int, strand: int) -> tuple[int, int]:
    """The place of a gene's first codon, and the step to the next."""
    return (start + length - 3, -3) if strand else (start, 3)


def gc_level(percent: Array) -> Array:
    return np.asarray(np.searchsorted((GC_LEVELS[:-1] + GC_LEVELS[1:]) / 2, percent))


@cache
def _tables() -> Array:
    """Kinds of codon use x GC_LEVELS x strands x pairs of the forward strand's codons."""
    scores = fitted("genes")["codon_pairs"]
    strands = [scores[:, :, codons[:, None], codons] for codons in AS_READ]
    return np.ascontiguousarray(np.stack(strands, axis=2).reshape(*scores.shape[:2], 2, -1))


@inline
def _read_back(codons: Array, tables: Array, low: int, size: int, strand: int) -> tuple[int, int]:
    """The length from a frame's best start to its stop, and its score."""
    place, step = (low, 3) if strand else (low + size - 3, -3)
    scores, start_masks = tables[strand], _START_MASKS[strand]
    best, length, score, following = 0, 0, 0, u64(codons[u64(place)])
    for read in range(6, size + 1, 3):
        place += step
        codon = u64(codons[u64(place)])
        score += scores[codon << u64(6) | following]
        following = codon
        offered = score & start_masks[codon]  # a condition would make each step wait for the last
        length, best = (read, offered) if offered > best else (length, best)
        if score < best - _DROP:
            return length, best
    is_cut = place + step < 0 or codons[place + step] == EDGE
    return (size, score) if is_cut and score > best else (length, best)


@kernel
def _call(
    codons: Array, frames: Array, ends: Array, levels: Array, kinds: Array, bases: int
) -> tuple[Array, Array]:
    """Rows of start, length, strand, score and contig; and the unclaimed frames.

    Without some sure genes there are none, since chance alone gives weak ones.
    """
    long = _long_frames(frames)
    tables = kinds[_best_kind(codons, frames, long, ends, levels, kinds)]
    rows = _candidates(codons, frames, long, ends, levels, tables)
    kept = _best_compatible(rows)
    if (kept[:, 1] * (kept[:, 3] >= _SURE_SCORE)).sum() <= _FEW_SURE_GENES * bases:
        return kept[:0, :5], frames[:0]
    free = _beside_sure_genes(frames, kept, len(codons), SHORTEST - _GRAIN)
    short = _candidates(codons, frames, free[frames[free, 1] < _LONG], ends, levels, tables)
    kept = _best_compatible(np.concatenate((rows, short)))
    is_gene = np.zeros(len(frames), np.bool_)
    is_gene[kept[:, 5]] = True
    free = _beside_sure_genes(frames, kept, len(codons), _SHORTEST_UNCLAIMED)
    return kept[:, :5], frames[free[~is_gene[free]]]


@inline
def _long_frames(frames: Array) -> Array:
    long, count = np.empty(len(frames) + 1, np.int64), 0
    for frame in range(len(frames)):
        long[count] = frame
        count += frames[frame, 1] >= _LONG
    return long[:count]


@kernel
def _best_kind(
    codons: Array, frames: Array, long: Array, ends: Array, levels: Array, kinds: Array
) -> int:
    """The codon use by which the last parts of the longest frames score best."""
    codons, kinds = borrowed(codons), borrowed(kinds)
    totals, lengths = np.zeros(len(kinds), np.int64), frames[long, 1]
    is_many = len(long) > _SAMPLED_FRAMES
    least = -np.partition(-lengths, _SAMPLED_FRAMES)[_SAMPLED_FRAMES] if is_many else 0
    for frame in long[lengths >= least]:
        low, length, strand = frames[frame, 0], frames[frame, 1], frames[frame, 2]
        size, level = min(length, _SAMPLED_BASES), levels[np.searchsorted(ends, low)]
        low += 0 if strand else length - size
        for kind in range(len(kinds)):
            totals[kind] += _read_back(codons, kinds[kind, level], low, size, strand)[1]
    return int(totals.argmax())


@kernel
def _candidates(
    codons: Array, frames: Array, chosen: Array, ends: Array, levels: Array, tables: Array
) -> Array:
    """Rows of start, length, strand, score, contig and frame."""
    codons, tables = borrowed(codons), borrowed(tables)
    found, count, contig = np.empty((len(chosen), 6), np.int64), 0, 0
    for frame in chosen:
        low, size, strand = frames[frame, 0], frames[frame, 1], frames[frame, 2]
        while ends[contig] < low:
            contig += 1
        length, score = _read_back(codons, tables[levels[contig]], low, size, strand)
        start = low if strand else low + size - length
        found[count, 0], found[count, 1], found[count, 2] = start, length, strand
        found[count, 3], found[count, 4], found[count, 5] = score, contig, frame
        count += (score >= _LEAST_SCORE) & (length >= SHORTEST)
    return found[:count]


@inline
def _own_part(start: int, length: int, strand: int) -> tuple[int, int]:
    """What no other gene may share. A start may lie too far out, so the first fifth is left."""
    low, high = start + _OVERLAP, start + length - _OVERLAP
    return (low, high - length // 5) if strand else (low + length // 5, high)


@kernel
def _best_compatible(rows: Array) -> Array:
    """Weighted interval scheduling."""
    lows, highs = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64)
    for row in range(len(rows)):
        lows[row], highs[row] = _own_part(rows[row, 0], rows[row, 1], rows[row, 2])
    order = np.argsort(highs, kind="mergesort")
    best, before = np.zeros(len(rows) + 1, np.int64), np.arange(len(rows))
    for place, row in enumerate(order):
        while before[place] and highs[order[before[place] - 1]] > lows[row]:
            before[place] -= 1
        best[place + 1] = max(best[place], best[before[place]] + rows[row, 3])
    kept, place = np.zeros(len(rows), np.bool_), len(rows)
    while place:
        kept[place - 1] = best[place] > best[place - 1]
        place = before[place - 1] if kept[place - 1] else place - 1
    return np.asarray(rows[order[kept]])


@kernel
def _beside_sure_genes(frames: Array, genes: Array, size: int, least: int) -> Array:
    """The frames that have `least` bases, and a third of all theirs, outside the sure genes."""
    is_free = np.ones(size // _GRAIN + 1, np.uint8)
    for gene in range(len(genes)):
        start, end = genes[gene, 0], genes[gene, 0] + genes[gene, 1]
        if genes[gene, 3] >= _SURE_SCORE:
            is_free[(start + _OVERLAP) // _GRAIN + 1 : (end - _OVERLAP) // _GRAIN] = 0
    free_before, total = np.empty(len(is_free), np.uint32), 0
    for cell in range(len(is_free)):
        free_before[cell] = total
        total += _GRAIN * is_free[cell]
    chosen, count = np.empty(len(frames) + 1, np.int64), 0
    for frame in range(len(frames)):
        low, length = frames[frame, 0], frames[frame, 1]
        free = free_before[(low + length) // _GRAIN] - free_before[low // _GRAIN]
        chosen[count] = frame
        count += i64(free) >= max(least, length // 3)
    return chosen[:count]
