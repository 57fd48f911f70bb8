"""Find which fragments of two genomes may align, and on which diagonals.

As in blastn, a seed is a shared 11-mer; half of all 11-mers serve. Each carries its 32 flanking
bases in one word, so that the millions of chance seeds are dismissed by one population count each.
"""

from typing import NamedTuple

import numpy as np

from genomill.compute.arrays import Array, flag, i64, u32, u64
from genomill.compute.intrinsics import load_word, popcount
from genomill.compute.jit import inline, kernel
from genomill.compute.memory import prefetch
from genomill.io.fasta import UNKNOWN, Sequences
from genomill.kmers.extract import LANES, extract_kmers
from genomill.kmers.sets import sorted_distinct

FRAGMENT = 1020
STRETCH = 128  # a hit tells in which stretch of this many bases it lies

_SEED, _FLANK = 11, 16
_SEEDS = FRAGMENT - _SEED + 1
_PADDED = FRAGMENT + 2 * _FLANK
_KEYS = 1 << (2 * _SEED - 2)
_KEYS_AT_A_TIME = 64
_MOST_UNKNOWN = 0.8
# Seed and flanks then score 15. blastn asks 17 before it aligns, but has twice the seeds.
_MOST_FLANK_MISMATCHES = 14
_MOST_PAIRS_OF_A_SEED = 1 << 14  # beyond this it is a simple repeat, and says nothing


class Fragments(NamedTuple):
    """A genome cut up, and its seeds: those of key x are numbers offsets[x] to offsets[x + 1]."""

    bases: Array  # fragments x FRAGMENT
    offsets: Array
    seeds: Array  # three words each: two flanks, then fragment << 11 | offset << 1 | strand


class Hits(NamedTuple):
    """Sorted, distinct rows."""

    first: Array  # a fragment of each genome
    second: Array
    reverse: Array  # whether the second is reverse-complemented
    diagonals: Array  # the offset in the second minus that in the first
    stretches: Array  # of the first


def cut_fragments(sequences: Sequences) -> Fragments:
    """Consecutive fragments of each contig, without the remainder and those mostly unknown."""
    bases = _cut(sequences.codes, sequences.starts, sequences.ends)
    offsets = np.zeros(_KEYS + 2, np.uint32)
    seeds = np.empty(3 * _SEEDS * len(bases), np.uint32)  # unwritten pages take no memory
    _index(bases, offsets, seeds)
    return Fragments(bases, offsets[:-1], seeds[: 3 * int(offsets[-1])])


def find_hits(first: Fragments, second: Fragments) -> Hits:
    hits = sorted_distinct(_join(first.offsets, first.seeds, second.offsets, second.seeds))
    return Hits(
        hits >> 36, hits >> 15 & 0x1FFFFF, hits >> 14 & 1, (hits >> 3 & 2047) - 1024, hits & 7
    )


@inline
def _hit(place: int, other_place: int) -> int:
    reverse = (place ^ other_place) & 1
    offset, other_offset = place >> 1 & 1023, other_place >> 1 & 1023
    diagonal = (_SEEDS - 1 - other_offset if reverse else other_offset) - offset + 1024
    pair = place >> 11 << 22 | other_place >> 11 << 1 | reverse
    return pair << 14 | diagonal << 3 | offset // STRETCH


@kernel
def _cut(codes: Array, starts: Array, ends: Array) -> Array:
    bases = np.empty((len(codes) // FRAGMENT, FRAGMENT), np.uint8)
    count = 0
    for contig in range(len(starts)):
        for start in range(starts[contig], ends[contig] - FRAGMENT + 1, FRAGMENT):
            unknown = 0
            for i in range(FRAGMENT):
                bases[count, i] = codes[u64(start + i)]
                unknown += codes[u64(start + i)] == UNKNOWN
            count += unknown < _MOST_UNKNOWN * FRAGMENT
    return bases[:count]


@kernel
def _fragment_seeds(bases: Array, strands: Array, words: Array, keys: Array, chosen: Array) -> int:
    """Fill `words` with the 16-mers of both strands, and list the offsets of the seeds that serve.

    A seed is read on the strand where its middle base is A or C. keys[offset] is key << 1 | strand.
    """
    for i in range(FRAGMENT):
        strands[0, _FLANK + i] = bases[i] & 3  # N reads as A: the alignment will know better
    for i in range(FRAGMENT):
        strands[1, _FLANK + i] = 3 - (bases[FRAGMENT - 1 - i] & 3)
    for strand in range(2):
        extract_kmers(
            strands[strand], i64(0), i64(_PADDED), i64(_FLANK), flag(False), words[strand]
        )
    for offset in range(_SEEDS):
        forward = words[0, _FLANK + offset] >> u64(2 * (_FLANK - _SEED))
        backward = words[1, _FLANK + _SEEDS - 1 - offset] >> u64(2 * (_FLANK - _SEED))
        reverse = forward >> u64(_SEED) & u64(1)
        seed = backward if reverse else forward
        key = seed >> u64(_SEED + 1) << u64(_SEED) | seed & u64((1 << _SEED) - 1)
        # An odd parity favours no base composition, and leaves out poly-A and with it runs of N.
        parity = u32(key ^ key >> u64(5) ^ key >> u64(10) ^ key >> u64(15) ^ key >> u64(20)) & 1
        keys[offset] = key & ~u64(1) | reverse if parity else 2 * _KEYS
    count = 0
    for offset in range(_SEEDS):
        chosen[u64(count)] = offset
        count += keys[offset] < 2 * _KEYS
    return count


@kernel
def _index(bases: Array, offsets: Array, seeds: Array) -> None:
    """A counting sort by key. Counts stand two slots on, so that filling leaves the starts."""
    strands = np.zeros((2, _PADDED + 3 * LANES), np.uint8)
    words = np.empty((2, _PADDED + LANES), np.uint64)
    keys, chosen, slots = (
        np.empty(_SEEDS, np.uint32),
        np.empty(_SEEDS, np.uint32),
        np.empty(_SEEDS, np.uint64),
    )
    for fragment in range(len(bases)):
        for i in range(_fragment_seeds(bases[fragment], strands, words, keys, chosen)):
            offsets[u64((keys[chosen[i]] >> 1) + 2)] += 1
    for key in range(2, len(offsets)):
        offsets[key] += offsets[key - 1]
    for fragment in range(len(bases)):
        count = _fragment_seeds(bases[fragment], strands, words, keys, chosen)
        for i in range(count):
            counter = u64((keys[chosen[i]] >> 1) + 1)
            slots[i] = 3 * offsets[counter]
            offsets[counter] += 1
        for i in range(count):
            prefetch(seeds, i64(slots[i]))  # stores alone would wait for memory one by one
        for i in range(count):
            offset, reverse = i64(chosen[i]), i64(keys[chosen[i]] & 1)
            start = _SEEDS - 1 - offset if reverse else offset
            seeds[slots[i]] = words[u64(reverse), u64(start + _FLANK + _SEED)]
            seeds[slots[i] + u64(1)] = words[u64(reverse), u64(start)]
            seeds[slots[i] + u64(2)] = fragment << 11 | offset << 1 | reverse


@kernel
def _join(offsets: Array, seeds: Array, other_offsets: Array, other_seeds: Array) -> Array:
    room = _KEYS_AT_A_TIME * _MOST_PAIRS_OF_A_SEED
    hits, count = np.empty(2 * room, np.int64), 0
    recent = np.full(1 << 16, -1, np.int64)  # most seeds repeat a hit that is known
    for first_key in range(0, _KEYS, _KEYS_AT_A_TIME):
        if count + room > len(hits):
            larger = np.empty(2 * len(hits), np.int64)
            for i in range(count):
                larger[i] = hits[i]
            hits = larger
        found = count
        for key in range(first_key, first_key + _KEYS_AT_A_TIME):
            start, stop = i64(offsets[u64(key)]), i64(offsets[u64(key + 1)])
            other_start, other_stop = i64(other_offsets[u64(key)]), i64(other_offsets[u64(key + 1)])
            pairs = (stop - start) * (other_stop - other_start)
            i, j = start, other_start
            # One loop for all pairs: its end is the only branch that is hard to predict.
            for _ in range(pairs if pairs <= _MOST_PAIRS_OF_A_SEED else 0):
                different = load_word(seeds, 3 * i) ^ load_word(other_seeds, 3 * j)
                different = (different | different >> u64(1)) & u64(0x5555555555555555)
                # Of the seeds in one run of matches, those near its ends and a few others will do.
                telling = (different >> u64(24) & u64(0xFFFF) != 0) | (key & 7 == 5)
                hits[u64(found)] = i << 32 | j
                found += telling & (popcount(different) <= _MOST_FLANK_MISMATCHES)
                wrapped = j + 1 == other_stop
                i, j = i + wrapped, other_start if wrapped else j + 1
        for entry in range(count, found):
            i, j = hits[u64(entry)] >> 32, hits[u64(entry)] & 0xFFFFFFFF
            hit = _hit(i64(seeds[u64(3 * i + 2)]), i64(other_seeds[u64(3 * j + 2)]))
            slot = u64(hit) * u64(0x9E3779B97F4A7C15) >> u64(48)
            hits[u64(count)] = hit
            count += recent[slot] != hit
            recent[slot] = hit
    return hits[:count]
