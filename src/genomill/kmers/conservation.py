"""The share of k-mers that two genomes have in common, within the regions that both possess.

Containment alone cannot tell a diverged genome from a partial one. Along a contig it shows: where
both genomes have the sequence, shared markers follow each other at geometric intervals, and a
far longer interval is a region that the other genome lacks.
"""

import math

import numpy as np

from genomill.compute.arrays import Array, i64, u32, u64
from genomill.compute.jit import inline, kernel
from genomill.kmers.sketches import CONTIG_END

LONGEST_GAP = 64  # markers: about 13 kbp
SHORTEST_LIMIT = 8  # shorter gaps always count as divergence
CHANCE = 1e-3  # a gap that divergence would give more rarely than this is a missing region
_SURE_STEP = 7  # within SHORTEST_LIMIT, and three bits
HOLDERS = 64  # the bits of a word


@kernel
def conserved_shares(markers: Array, starts: Array, anchor: int, others: Array) -> Array:
    """The share for sketch `anchor` with each of `others`; 0 where they have no shared region.

    Sketch i is markers[starts[i]:starts[i + 1]]. The result does not depend on which is the anchor.
    """
    own = markers[starts[anchor] : starts[anchor + 1]]
    bits = 4
    while 1 << bits < 4 * len(own):
        bits += 1
    table = np.full(1 << bits, CONTIG_END, np.uint32)
    slots = np.empty(len(own), np.uint32)
    for i in range(len(own)):
        slots[i] = _slot(table, bits, own[i])
        table[slots[i]] = own[i]
    met_by = np.zeros(len(table) + 1, np.uint32)
    shares = np.empty(len(others))
    for turn in range(1, len(others) + 1):
        other = markers[starts[others[turn - 1]] : starts[others[turn - 1] + 1]]
        matched = np.empty(max(len(own), len(other)), np.uint8)
        for i in range(len(other)):
            slot = _slot(table, bits, other[i])
            matched[i] = table[slot] != CONTIG_END
            met_by[slot] = turn
        along_other = _share_along(other, matched)
        for i in range(len(own)):
            matched[i] = met_by[slots[i]] == turn
        # Short pieces missing from one genome look like divergence only along the other.
        shares[turn - 1] = max(along_other, _share_along(own, matched))
    return shares


@kernel
def conserved_ceilings(markers: Array, starts: Array, holders: Array, walked: Array) -> Array:
    """For each of `walked` and up to HOLDERS `holders`, a ceiling on the share along the former.

    Steps of up to _SURE_STEP markers always count, and longer ones only lower the share. They are
    counted for all holders at once, a bit for each, in about the time that one exact share takes.
    """
    keys, masks, bits = _holder_table(markers, starts, holders)
    ceilings = np.empty((len(walked), len(holders)))
    for turn in range(len(walked)):
        own = markers[starts[walked[turn]] : starts[walked[turn] + 1]]
        held = np.zeros(len(own) + _SURE_STEP, np.uint64)
        lacked = np.zeros(len(own) + _SURE_STEP, np.uint64)
        for i in range(len(own)):
            held[i] = masks[_slot(keys, bits, own[i])]
            lacked[i] = u64(0) if own[i] == CONTIG_END else ~held[i]
        ones, twos, fours = _step_lengths(held, lacked)
        steps = _bit_counts(ones | twos | fours)
        trials = _bit_counts(ones) + 2 * _bit_counts(twos) + 4 * _bit_counts(fours)
        for lane in range(len(holders)):
            ceilings[turn, lane] = steps[lane] / trials[lane] if steps[lane] else 1 / _SURE_STEP
    return ceilings


@kernel
def _holder_table(markers: Array, starts: Array, holders: Array) -> tuple[Array, Array, int]:
    """A hash table that gives a marker's holders as bits, and the logarithm of its size."""
    bits = 16
    while True:
        keys, masks = np.full(1 << bits, CONTIG_END, np.uint32), np.zeros(1 << bits, np.uint64)
        room = len(keys) // 3
        for lane in range(len(holders)):
            for marker in markers[starts[holders[lane]] : starts[holders[lane] + 1]]:
                if marker != CONTIG_END and room >= 0:
                    slot = _slot(keys, bits, marker)
                    room -= keys[slot] != marker
                    keys[slot] = marker
                    masks[slot] |= u64(1) << u64(lane)
        if room >= 0:
            return keys, masks, bits
        bits += 1


@kernel
def _step_lengths(held: Array, lacked: Array) -> tuple[Array, Array, Array]:
    """The three binary digits of the step from each marker to the next that is held; 0 if long."""
    size = len(held) - _SURE_STEP
    ones, twos, fours = (
        np.empty_like(held[:size]),
        np.empty_like(held[:size]),
        np.empty_like(held[:size]),
    )
    for i in range(size):
        under_way, one, two, four = held[i], u64(0), u64(0), u64(0)
        for length in range(1, _SURE_STEP + 1):
            arrived = under_way & held[u64(i + length)]
            under_way &= lacked[u64(i + length)]
            one |= arrived if length & 1 else u64(0)
            two |= arrived if length & 2 else u64(0)
            four |= arrived if length & 4 else u64(0)
        ones[i], twos[i], fours[i] = one, two, four
    return ones, twos, fours


@kernel
def _bit_counts(words: Array) -> Array:
    """How many of the words have each of the 64 bits. Eight sums share a word, a byte each."""
    counts = np.zeros(64, np.int64)
    for start in range(0, len(words), 224):
        some = words[start : start + 224]
        for bit in range(8):
            sums = u64(0)
            for i in range(len(some)):
                sums += some[i] >> u64(bit) & u64(0x0101010101010101)
            for byte in range(8):
                counts[8 * byte + bit] += i64(sums >> u64(8 * byte) & u64(255))
    return counts


@inline
def _slot(table: Array, bits: int, marker: int) -> int:
    slot: int = u32(marker) >> u32(32 - bits)
    while (table[slot] != marker) & (table[slot] != CONTIG_END):
        slot = u32(slot + 1) & u32(len(table) - 1)
    return slot


@kernel
def _share_along(markers: Array, matched: Array) -> float:
    between = np.zeros(LONGEST_GAP + 2, np.int64)  # steps from one shared marker to the next
    at_ends = np.zeros(LONGEST_GAP + 2, np.int64)  # markers between a shared one and a contig's end
    gap, begun = 0, False
    for i in range(len(markers)):
        if markers[i] == CONTIG_END:
            at_ends[min(gap, LONGEST_GAP + 1)] += begun
            gap, begun = 0, False
        elif begun:
            between[u64(min(gap + 1, LONGEST_GAP + 1))] += matched[i]
            gap = (gap + 1) * (1 - matched[i])
        elif matched[i]:
            at_ends[min(gap, LONGEST_GAP + 1)] += 1
            gap, begun = 0, True
        else:
            gap += 1
    share, limit = 0.0, LONGEST_GAP
    for _ in range(4):
        successes = trials = 0
        for length in range(1, limit + 1):
            successes += 2 * between[length]
            # Walking either way along a contig meets one of its two ends, so each counts half.
            trials += length * (2 * between[length] + at_ends[length])
        if successes == 0 or successes == trials:
            return 1.0 if successes else 0.0
        share = successes / trials
        limit = min(max(int(math.log(CHANCE) / math.log(1 - share)), SHORTEST_LIMIT), LONGEST_GAP)
    return share
