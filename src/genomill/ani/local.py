"""Identity and coverage of two sequences from local alignments, as MIUViG defines viral species.

The seeds, scores and drop-off are megablast's, and the extension is the greedy one of Zhang et al.
2000 (J Comput Biol 7:203). Unlike OrthoANI's fragments, this suits sequences of any length.
"""

import numpy as np

from genomill.ani.result import Ani
from genomill.compute.arrays import Array, i64, u64
from genomill.compute.borrowing import borrowed
from genomill.compute.intrinsics import byte_swap, load_word, trailing_zeros
from genomill.compute.jit import inline, kernel
from genomill.io.fasta import RECORD_END, UNKNOWN, Sequences

_WORD = 28  # an alignment starts from this many identical bases
_SEED = 16
_STRIDE = _WORD - _SEED + 1  # so that every word holds an indexed seed
_MOST_COPIES = 8  # of a repeated word, that are extended
# A match gains 1, a mismatch loses 2 and a gap 2.5. Twice that is bases of both - 6 x differences.
_DIFFERENCE, _DROP = 6, 108
_MOST_DIAGONALS = 256  # tandem repeats would keep many alive
# After this many identical bases the other diagonals are dropped, which spares 5 in 6 of them.
_SURE_RUN = 16
_PADDING = 8  # RECORD_END codes on either side, so that whole words can be read
_HIGH_BITS = 0x0404040404040404  # set in a word of codes if any is not a base
_DEAD = -(1 << 40)


def local_ani(a: Sequences, b: Sequences) -> Ani:
    """The shorter is aligned with the longer. Known bases take the place of fragments."""
    longer_by = len(a.codes) - len(a.ends) - len(b.codes) + len(b.ends)
    if longer_by > 0 or (longer_by == 0 and a.checksum > b.checksum):
        return align_locally(b.codes, a.codes).swapped()
    return align_locally(a.codes, b.codes)


def align_locally(query: Array, target: Array) -> Ani:
    """Both are base codes in which each record ends with RECORD_END."""
    query, target = _padded(query, False), _padded(target, True)
    found = _alignments(query, target)
    identity, *counts = _each_base_once(query, target, found[np.argsort(-found[:, 0])])
    covered, other_covered, known, other_known = map(round, counts)
    return Ani(100 * identity, covered, other_covered, known, other_known)


@kernel
def _padded(codes: Array, with_reverse: bool) -> Array:
    padded = np.full((1 + with_reverse) * (len(codes) + 2 * _PADDING), RECORD_END, np.uint8)
    for i in range(len(codes)):
        padded[u64(_PADDING + i)] = codes[i]
    for i in range(len(codes) * with_reverse):
        code = codes[u64(len(codes) - 1 - i)]
        padded[u64(len(codes) + 3 * _PADDING + i)] = code ^ 3 if code < UNKNOWN else code
    return padded


@kernel
def _each_base_once(query: Array, target: Array, found: Array) -> tuple[float, ...]:
    """The identity; then of the query and the target, the covered bases and the known ones.

    Where alignments overlap, as repeats' do, a base counts for the best of them.
    """
    forward = target[: len(target) // 2]
    taken, other_taken = np.zeros(len(query), np.uint8), np.zeros(len(forward), np.uint8)
    covered = other_covered = differences = columns = 0.0
    for row in range(len(found)):
        _, start, stop, other_start, other_stop, unknown, own_differences, own_columns = found[row]
        if other_start >= len(forward):
            other_start, other_stop = len(target) - other_stop, len(target) - other_start
        share, new = _take(query, taken, start, stop, unknown)
        covered += new
        differences += share * own_differences
        columns += share * own_columns
        other_covered += _take(forward, other_taken, other_start, other_stop, unknown)[1]
    identity = 1 - differences / columns if columns else 0.0
    known = len(query) - _unknown(query, 0, len(query))
    other_known = len(forward) - _unknown(forward, 0, len(forward))
    return identity, covered, other_covered, float(known), float(other_known)


@inline
def _take(codes: Array, taken: Array, start: int, stop: int, unknown: int) -> tuple[float, float]:
    """The share of an alignment that is new, and its new bases that are known on both sides."""
    new = new_known = np.int32(0)
    for place in range(u64(start), u64(stop)):
        new = np.int32(new + (taken[place] == 0))
        new_known = np.int32(new_known + ((taken[place] == 0) & (codes[place] < UNKNOWN)))
        taken[place] = 1
    share = new / (stop - start)
    return float(share), max(new_known - share * (unknown - _unknown(codes, start, stop)), 0)


@inline
def _unknown(codes: Array, start: int, stop: int) -> int:
    count = np.int32(0)
    for place in range(u64(start), u64(stop)):
        count = np.int32(count + (codes[place] >= UNKNOWN))
    return int(count)


@inline
def _slot(seed: int, bits: int) -> int:
    slot: int = i64((u64(seed) * u64(0x9E3779B97F4A7C15)) >> u64(64 - bits))
    return slot


@inline
def _seed_at(codes: Array, start: int) -> int:
    """-1 if a base is unknown."""
    first, second = load_word(codes, start), load_word(codes, start + 8)
    seed: int = i64(first | second << u64(2))
    return -1 if (first | second) & u64(_HIGH_BITS) else seed


@kernel
def _alignments(query: Array, target: Array) -> Array:
    """A row for each: its score, its start and stop in the query and in the target, its columns
    with an unknown base, its differences, and its other columns.
    """
    query, target, bits = borrowed(query), borrowed(target), 4
    while 1 << bits < 4 * len(target) // _STRIDE:
        bits += 1
    heads, links = np.zeros(1 << bits, np.int32), np.zeros(len(target) // _STRIDE + 1, np.int32)
    present = np.zeros(8 << bits, np.bool_)  # spares most of the query a guess at a branch
    for entry in range((len(target) - _SEED) // _STRIDE, 0, -1):
        seed = _seed_at(target, entry * _STRIDE)
        if seed >= 0:
            slot, present[_slot(seed, bits + 3)] = _slot(seed, bits), True
            links[entry], heads[slot] = heads[slot], entry
    found = np.empty((len(query) // _STRIDE + _MOST_COPIES, 8), np.int64)
    fronts = np.empty((4, _MOST_DIAGONALS + 2), np.int64)
    count = place = 0
    while place + _SEED <= len(query) and count + _MOST_COPIES <= len(found):
        seed, start = _seed_at(query, place), place
        place += 1
        if seed < 0 or not present[u64(_slot(seed, bits + 3))]:
            continue
        entry = heads[_slot(seed, bits)]
        for _ in range(_MOST_COPIES):
            if not entry:
                break
            if _is_word(query, start, target, entry * _STRIDE):
                _align(query, start, target, entry * _STRIDE, fronts, found[count])
                place = max(place, found[count, 2])  # go on behind what is aligned
                count += 1
            entry = links[entry]
    return found[:count]


@inline
def _is_word(query: Array, i: int, target: Array, j: int) -> bool:
    after = before = 0
    while after < _WORD and query[i + after] == target[j + after] < UNKNOWN:
        after += 1
    while before < _WORD and query[i - 1 - before] == target[j - 1 - before] < UNKNOWN:
        before += 1
    return after >= _SEED and after + before >= _WORD


@kernel
def _align(query: Array, i: int, target: Array, j: int, fronts: Array, row: Array) -> None:
    ahead = _extend(query, i, target, j, i64(1), fronts)
    behind = _extend(query, i - 1, target, j - 1, i64(-1), fronts)
    bases = ahead[0] + ahead[1] + behind[0] + behind[1]
    differences, gaps = ahead[2] + behind[2], ahead[3] + behind[3]
    row[1], row[2], row[3], row[4] = i - behind[0], i + ahead[0], j - behind[1], j + ahead[1]
    # Two copies of a scaffold have their gaps in one place.
    unknown = max(_unknown(query, row[1], row[2]), _unknown(target, row[3], row[4]))
    row[0], row[5], row[6] = bases - 2 * unknown - _DIFFERENCE * differences, unknown, differences
    row[7] = max((bases + gaps) // 2 - unknown, differences + _SEED)


@kernel
def _extend(
    query: Array, i: int, target: Array, j: int, step: int, fronts: Array
) -> tuple[int, int, int, int]:
    """The best extension in one direction: bases of the query and target, differences, and gaps.

    For each number of differences, a front holds how far the query gets on each diagonal. An
    unknown base matches any other.
    """
    query, target, fronts = borrowed(query), borrowed(target), borrowed(fronts)
    reach, gaps, next_reach, next_gaps = fronts[0], fronts[1], fronts[2], fronts[3]
    reach[0], gaps[0] = _slide(query, i, target, j, step), 0
    best, best_score = (reach[0], reach[0], i64(0), i64(0)), 2 * reach[0]
    lowest, width, differences = 0, 1, 0  # a diagonal is the query's bases less the target's
    while width:
        differences += 1
        sure = i64(-1)
        for slot in range(width + 2):
            diagonal = lowest - 1 + slot
            a, used = i64(_DEAD), i64(0)
            for move in (1, 0, 2):  # a base more of both, of the target, or of the query
                source = slot - move
                if source < 0 or source >= width or reach[source] < 0:
                    continue
                had = reach[source]
                if move > 0 and query[u64(i + step * had)] == RECORD_END:
                    continue
                if move < 2 and target[u64(j + step * (had - lowest - source))] == RECORD_END:
                    continue
                if had + min(move, 1) > a:
                    a, used = had + min(move, 1), gaps[source] + abs(move - 1)
            if a >= 0:
                run = _slide(query, i + step * a, target, j + step * (a - diagonal), step)
                a += run
                score = 2 * a - diagonal - _DIFFERENCE * differences
                if score > best_score:
                    best, best_score = (a, a - diagonal, differences, used), score
                    sure = slot if run >= _SURE_RUN else -1
                elif score < best_score - _DROP:
                    a = _DEAD
            next_reach[slot], next_gaps[slot] = a, used
        first, last = (sure, sure + 1) if sure >= 0 else (0, min(width + 2, _MOST_DIAGONALS))
        while first < last and next_reach[first] < 0:
            first += 1
        while first < last and next_reach[last - 1] < 0:
            last -= 1
        lowest, width = lowest - 1 + first, last - first
        for slot in range(width):
            reach[slot], gaps[slot] = next_reach[first + slot], next_gaps[first + slot]
    return best


@inline
def _slide(query: Array, i: int, target: Array, j: int, step: int) -> int:
    matched = 0
    while True:
        a, b = _eight(query, i + step * matched, step), _eight(target, j + step * matched, step)
        run = trailing_zeros(a ^ b | a & u64(_HIGH_BITS)) >> 3
        matched += run
        if run < 8:
            if max(a >> u64(8 * run) & u64(255), b >> u64(8 * run) & u64(255)) != UNKNOWN:
                return int(matched)
            matched += 1


@inline
def _eight(codes: Array, place: int, step: int) -> int:
    """The codes from `place` on in one direction, the first lowest."""
    word: int = load_word(codes, place) if step > 0 else byte_swap(load_word(codes, place - 7))
    return word
