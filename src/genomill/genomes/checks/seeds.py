"""Find where profiles may match, as BLAST does: look up short words, and extend without gaps."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from genomill.compute.arrays import Array, i64, u64
from genomill.compute.borrowing import borrowed
from genomill.compute.choosing import list_set_bits
from genomill.compute.intrinsics import VECTOR_BYTES, equal_mask, load_word
from genomill.compute.jit import inline, kernel
from genomill.compute.memory import prefetch

UNITS_A_BIT = 8  # scores are integers, so that every processor finds the same seeds
_WORDS_A_SLOT = 6  # at most
_BARRIER = -128  # the score of a stop codon, and of the column between two profiles
_DROP = 8 * UNITS_A_BIT  # an extension ends this far below its best
_CHUNK = 4096  # words
_AHEAD, _USUAL_REACH = 4, 12  # seeds whose scores are fetched early; and columns on either side


class SeedIndex(NamedTuple):
    """The best-scoring words of some profiles, in a hash table with chaining."""

    scores: Array  # columns x letters, of all profiles end to end
    owners: Array  # the profile of each column
    firsts: Array  # the first column of each profile
    word_length: int
    shift: int  # from a word's hash to its slot
    occupied: Array  # a Bloom filter, 64 bits a slot: unlike `heads`, it stays in the cache
    word_scores: Array  # the least that a word of each profile has
    heads: Array
    entries: Array  # a word's last column, the next entry of its chain, and the word's tag


class Segments(NamedTuple):
    """Ungapped matches, in the order of their seeds along the sequence."""

    profiles: Array
    columns: Array  # where each begins in its profile
    starts: Array
    lengths: Array
    bits: Array


def index_profiles(
    log_odds: Sequence[Array], word_length: int, words: int, word_scores: Array | None = None
) -> SeedIndex:
    """Index about `words` words of each profile: its columns x letters in bits.

    The letter after the last of a profile is the unknown one; any beyond it ends a match.
    The `word_scores` of an earlier index of the same profiles spare the search for them.
    """
    letters = log_odds[0].shape[1]
    firsts = np.cumsum([1, *(len(profile) + 1 for profile in log_odds)])
    scores = np.full((firsts[-1], 1 << (letters + 1).bit_length()), _BARRIER, np.int8)
    for first, profile in zip(firsts, log_odds, strict=False):
        scores[first : first + len(profile), :letters] = np.round(profile * UNITS_A_BIT).clip(-127)
        scores[first : first + len(profile), letters] = -UNITS_A_BIT
    owners = np.searchsorted(firsts, np.arange(len(scores)), "right") - 1
    slot_bits = (words * len(log_odds) // _WORDS_A_SLOT).bit_length()
    occupied, heads = np.zeros(1 << slot_bits, np.uint64), np.zeros(8 << slot_bits, np.int32)
    entries = np.zeros((1 + words * len(log_odds), 3), np.int32)
    least = np.full(len(log_odds), -1) if word_scores is None else word_scores.astype(np.int64)
    index = SeedIndex(
        scores, owners, firsts, word_length, 64 - slot_bits, occupied, least, heads, entries
    )
    _fill(index, np.argsort(~scores, axis=1, kind="stable"), words)
    return index


def find_segments(
    index: SeedIndex,
    sequence: Array,
    starts: Array,
    ends: Array,
    least_bits: float,
    stride: int = 1,
) -> Segments:
    """The seeded matches within these stretches, which ascend, of at least `least_bits`.

    The word at every `stride`th letter is looked up.
    """
    found = _scan(index, sequence, starts, ends, round(least_bits * UNITS_A_BIT), stride)
    profiles = index.owners[found[:, 0]]
    columns = found[:, 0] - index.firsts[profiles]
    return Segments(profiles, columns, found[:, 1], found[:, 2], found[:, 3] / UNITS_A_BIT)


@inline
def _hashed(word: int) -> int:
    """A word has a letter in each byte. Those after the eighth are in the bytes' upper halves."""
    hashed: int = u64(word) * u64(0x9E3779B97F4A7C15)
    return hashed


@inline
def _filter_bits(hashed: int) -> int:
    bits = u64(0)
    for shift in (28, 34, 40):
        bits |= u64(1) << (u64(hashed) >> u64(shift) & u64(63))
    mask: int = bits
    return mask


@inline
def _tag(hashed: int) -> int:
    tag: int = i64(u64(hashed) >> u64(16)) & 0x7FFFFFFF
    return tag


@kernel
def _fill(index: SeedIndex, best_first: Array, words: int) -> None:
    found, used = np.empty((words + 1, 2), np.int64), 1
    for profile in range(len(index.firsts) - 1):
        known = index.word_scores[profile]
        too_low, enough = (0, 64 * UNITS_A_BIT) if known < 0 else (known, known)
        while enough - too_low > 1:
            middle = (too_low + enough) // 2
            if _list_words(index, best_first, profile, middle, found) > words:
                too_low = middle
            else:
                enough = middle
        index.word_scores[profile] = enough
        for row in range(_list_words(index, best_first, profile, enough, found)):
            hashed = _hashed(found[row, 0])
            head, entry = hashed >> u64(index.shift - 3), index.entries[used]
            index.occupied[hashed >> u64(index.shift)] |= _filter_bits(hashed)
            entry[0], entry[1], entry[2] = found[row, 1], index.heads[head], _tag(hashed)
            index.heads[head] = used
            used += 1


@kernel
def _list_words(index: SeedIndex, best_first: Array, profile: int, least: int, found: Array) -> int:
    """Depth first, the words that score `least` and their last columns, until `found` is full."""
    scores, length, count = index.scores, index.word_length, 0
    choices = np.zeros(length, np.int64)
    losses, prefixes = np.zeros(length + 1, np.int64), np.zeros(length + 1, np.int64)
    for first in range(index.firsts[profile], index.firsts[profile + 1] - length):
        slack = -least
        for column in range(first, first + length):
            slack += scores[column, best_first[column, 0]]
        depth = choices[0] = 0
        while depth >= 0:
            column = first + depth
            letter = best_first[column, choices[depth]]
            loss = losses[depth] + scores[column, best_first[column, 0]] - scores[column, letter]
            choices[depth] += 1
            word = prefixes[depth] | letter << 8 * (depth % 8) + 4 * (depth // 8)
            if loss > slack:
                depth -= 1
            elif depth < length - 1:
                depth += 1
                choices[depth], losses[depth], prefixes[depth] = 0, loss, word
            else:
                found[count, 0], found[count, 1] = word, column
                count += 1
                if count == len(found):
                    return count
    return count


@inline
def _extend(
    scores: Array, sequence: Array, column: int, place: int, step: int, room: int
) -> tuple[int, int]:
    """The best score from here on in one direction, and its length."""
    score = best = length = 0
    for offset in range(room):
        score += scores[u64(column + step * offset), sequence[u64(place + step * offset)]]
        length = offset + 1 if score > best else length
        best = max(best, score)
        if score < best - _DROP:
            break
    return best, length


@inline
def _hash_at(sequence: Array, first: int, size: int) -> int:
    word = load_word(sequence, first) & ~u64(0) >> u64(64 - 8 * min(size, 8))
    more = max(size - 8, 0)
    word |= load_word(sequence, first + more) >> u64(8) >> u64(56 - 8 * more) << u64(4)
    return _hashed(word)


@kernel
def _seeds(index: SeedIndex, sequence: Array, first: int, words: int, stride: int) -> Array:
    """For each match of so many words from `first` on, where it ends, and its last column.

    Each step is taken for all words before the next, so that their cache misses overlap.
    """
    occupied, entries, size, shift = index.occupied, index.entries, index.word_length, index.shift
    passes, flags = np.zeros(_CHUNK, np.uint8), np.empty(_CHUNK // VECTOR_BYTES, np.uint64)
    for word in range(words):
        hashed = _hash_at(sequence, first + stride * word, size)
        passes[word] = _filter_bits(hashed) & ~occupied[hashed >> u64(shift)] == 0
    for i in range(len(flags)):
        flags[i] = equal_mask(passes, i * VECTOR_BYTES, 1)
    room = np.empty(_CHUNK + VECTOR_BYTES, np.int64)
    hits = list_set_bits(flags, room)
    places = room[:hits]
    chains, tags = np.empty_like(places), np.empty_like(places)
    for hit in range(len(places)):
        places[hit] = place = first + stride * places[hit]
        hashed = _hash_at(sequence, place, size)
        chains[hit], tags[hit] = index.heads[hashed >> u64(shift - 3)], _tag(hashed)
    cells = entries.ravel()
    for head in chains:
        prefetch(cells, 3 * head)
    seeds, count = np.empty((2 * len(places) + 1, 2), np.int64), 0
    for hit in range(len(chains)):
        entry = chains[hit]
        while entry:
            if count == len(seeds):
                seeds = np.concatenate((seeds, seeds))
            seeds[count, 0], seeds[count, 1] = places[hit] + size - 1, entries[entry, 0]
            count += entries[entry, 2] == tags[hit]
            entry = entries[entry, 1]
    return seeds[:count]


@kernel
def _scan(
    index: SeedIndex, sequence: Array, starts: Array, ends: Array, least: int, stride: int
) -> Array:
    """Rows of column, start, length and score."""
    scores, sequence = borrowed(index.scores), borrowed(sequence)
    owners, letters = index.owners, scores.shape[1]
    found, count, cells = np.empty((1024, 4), np.int64), 0, scores.ravel()
    covered = np.zeros(len(index.firsts), np.int64)  # for each profile, by its last segment
    for stretch in range(len(starts)):
        start, end = starts[stretch], ends[stretch]
        after_last = end - max(index.word_length, 8) + 1
        for chunk in range(start, after_last, _CHUNK * stride):
            words = min(_CHUNK, (after_last - chunk + stride - 1) // stride)
            seeds = _seeds(index, sequence, chunk, words, stride)
            for seed in range(len(seeds)):
                soon = seeds[min(seed + _AHEAD, len(seeds) - 1), 1]
                prefetch(owners, soon)
                low, high = max(soon - 2 * _USUAL_REACH, 0), min(soon + _USUAL_REACH, len(scores))
                for cell in range(low * letters, high * letters, VECTOR_BYTES):
                    prefetch(cells, cell)
                place, column = seeds[seed, 0], seeds[seed, 1]
                profile = owners[column]
                if place < covered[profile]:
                    continue
                room = place + 1 - max(start, covered[profile])
                left, back = _extend(scores, sequence, column, place, -1, room)
                right, on = _extend(scores, sequence, column + 1, place + 1, 1, end - place - 1)
                if left + right >= least:
                    if count == len(found):
                        found = np.concatenate((found, found))
                    found[count, 0], found[count, 1] = column + 1 - back, place + 1 - back
                    found[count, 2], found[count, 3] = back + on, left + right
                    covered[profile] = place + 1 + on
                    count += 1
    return found[:count]
