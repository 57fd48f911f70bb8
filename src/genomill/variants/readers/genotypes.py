"""The sample columns of VCF lines, recoded for one alternate allele as Hail's split_multi_hts does.

A line with several alternate alleles is read once for each, so that nothing is held per allele.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from genomill.compute.arrays import Array, i64, u8, u32, u64
from genomill.compute.borrowing import borrowed
from genomill.compute.intrinsics import VECTOR_BYTES, equal_mask, load_word, trailing_zeros
from genomill.compute.jit import inline, kernel
from genomill.variants.readers.other_fields import other_keys, read_dosages, read_local_alleles
from genomill.variants.readers.sections import BadLineError
from genomill.variants.readers.sites import (
    ALLELE,
    FORMAT,
    LINE,
    N_ALLELES,
    SAMPLES,
    STOP,
    Sites,
    line_number,
)
from genomill.variants.readers.vectorised_cells import (
    CALL_BYTES,
    SLOTS,
    SPARE_STARTS,
    copy_calls,
    decimal,
    find_cells,
    gather,
    next_odd,
    read_calls,
    read_numbers,
)
from genomill.variants.storage.calls import (
    FORMAT_KEYS,
    HOM_REF,
    MAX_PLOIDY,
    MISSING,
    MISSING_HAPLOID,
    N_ALT,
    NUMBERS,
    PHASED,
    PLOIDY,
)
from genomill.variants.storage.header import VcfHeader

MAX_VALUE = 2**31 - 1
MAX_FIELDS = 256
_MOST_GQ = 99
_GT, _AD, _DP, _GQ, _PL, _OTHER = range(6)
_KEYS = np.array([int.from_bytes(key.encode(), "little") for key in FORMAT_KEYS])
_FIRST_MATRICES, _WIDTHS = np.array([0, 2, 0, 1, 4]), np.array([0, 2, 1, 1, 3])  # in NUMBERS
_ABSENT = 2**32 - 1  # above every value, and 0 once 1 is added
_TAB, _NEWLINE, _PLUS, _COMMA, _MINUS, _DOT, _SLASH, _ZERO, _COLON = b"\t\n+,-./0:"
_E, _BAR = b"e|"
_PROBLEMS = (
    f"FORMAT must have GT first, if at all, no field twice and at most {MAX_FIELDS} fields",
    "GT is not a genotype",
    "GT names an allele that the line does not have",
    f"more than {MAX_PLOIDY} alleles in a call, the limit",
    f"AD, DP, GQ and PL must be numbers up to {MAX_VALUE:,}, and DP and GQ only one",
    "more fields than FORMAT names",
)
_BAD_FORMAT, _BAD_CALL, _BAD_ALLELE, _BAD_PLOIDY, _BAD_NUMBER, _TOO_MANY = range(6)


@dataclass(frozen=True)
class Genotypes:
    calls: Array  # rows by samples
    numbers: Array  # NUMBERS by rows by samples; without rows if no line has any
    dosages: Array  # rows by samples; likewise
    keys: set[str]  # those of FORMAT_KEYS that occur, and DS
    half_calls: int
    empty_calls: int  # 0/0 without a read or any confidence


class _Scratch(NamedTuple):
    """What is known of the line being read."""

    kinds: Array  # of FORMAT's fields
    starts: Array  # of the cells
    odd: Array
    heads: Array
    words: Array

    @classmethod
    def of(cls, n_samples: int) -> Self:
        return cls(
            np.empty(MAX_FIELDS, np.uint8),
            np.empty(n_samples + SPARE_STARTS, np.int64),
            np.zeros(n_samples + VECTOR_BYTES, np.uint8),
            np.empty(n_samples, np.uint32),
            np.empty((SLOTS, n_samples), np.uint64),
        )


def parse_genotypes(text: Array, sites: Sites, rows: range, header: VcfHeader) -> Genotypes:
    """The genotypes of some of the rows of `sites`."""
    chosen, n_samples = sites.rows[rows.start : rows.stop], len(header.samples)
    formats = header.declared("FORMAT")
    # VarScan's AD is a single number, and means something else.
    keys = np.where((np.arange(5) == _AD) & (formats.get("AD", {}).get("Number") == "1"), -1, _KEYS)
    has_new_format = _format_changes(text, sites.lines, chosen)
    seen = _keys_in_use(text, sites.lines, chosen[has_new_format], keys) if n_samples else 0
    others = other_keys(text, sites.lines, chosen[has_new_format]) if n_samples else set()
    seen |= ("LAD" in others) << _AD | ("LPL" in others) << _PL
    calls = np.empty((len(rows), n_samples), np.uint8)
    numbers = np.empty((len(NUMBERS), len(rows) if seen >> 1 else 0, n_samples), np.uint32)
    half_calls = 0
    if n_samples:
        scratch, has_gq = _Scratch.of(n_samples), "GQ" in formats
        half_calls, row, sample, problem = _parse(
            text, sites.lines, chosen, has_new_format, keys, has_gq, calls, numbers, scratch
        )
        if row >= 0:
            cause = _PROBLEMS[problem]
            if sample >= 0:
                line = text[sites.lines[chosen[row, LINE], SAMPLES] :].tobytes().split(b"\n")[0]
                cell = line.split(b"\t")[sample][:60].decode(errors="replace")
                cause = f"sample {header.samples[sample]} has {cell!r}: {cause}"
            raise BadLineError(line_number(sites, rows.start + row), cause)
    found = {key for kind, key in enumerate(FORMAT_KEYS) if seen >> kind & 1}
    if others & {"LAD", "LPL"}:
        read_local_alleles(text, sites.lines, chosen, calls, numbers)
    dosages = np.zeros((len(rows) if others - {"LAD", "LPL"} else 0, n_samples), np.uint32)
    if len(dosages) and read_dosages(text, sites.lines, chosen, calls, dosages):
        found |= {"GT", "DS"}
    empty_calls = _drop_empty_calls(calls, numbers, dosages) if found & {"DP", "AD"} else 0
    return Genotypes(calls, numbers, dosages, found, half_calls, empty_calls)


@kernel
def _drop_empty_calls(calls: Array, numbers: Array, dosages: Array) -> int:
    """Since version 4.2.3, GATK writes a sample without data as 0/0 with DP=0 and GQ=0."""
    numbers, count = borrowed(numbers), 0
    for row in range(len(calls)):
        depths, qualities = numbers[0, row], numbers[1, row]
        shallow = u32(0)
        for sample in range(len(depths)):
            shallow = u32(shallow | (depths[sample] <= 1))
        for sample in range(len(depths) if shallow else 0):
            code, reads = calls[row, sample], max(numbers[2, row, sample], numbers[3, row, sample])
            is_empty = max(depths[sample], reads) == 1 and qualities[sample] <= 1
            is_imputed = len(dosages) and dosages[row, sample]
            if is_empty and PLOIDY[code] and not N_ALT[code] and not is_imputed:
                calls[row, sample] = MISSING_HAPLOID if PLOIDY[code] == 1 else MISSING
                numbers[4:, row, sample] = 0
                count += 1
    return count


@kernel
def _format_changes(text: Array, lines: Array, rows: Array) -> Array:
    """Whether each row's FORMAT differs from that of the row before it."""
    changes, known, known_size = np.empty(len(rows), np.bool_), 0, -1
    for row in range(len(rows)):
        start = lines[rows[row, LINE], FORMAT]
        size = lines[rows[row, LINE], SAMPLES] - start
        differs = size != known_size
        for place in range(0, 0 if differs else size, 8):
            bits = load_word(text, start + place) ^ load_word(text, known + place)
            differs |= trailing_zeros(bits) < 8 * min(size - place, 8)
        changes[row], known, known_size = differs, start, size
    return changes


@kernel
def _read_format(text: Array, line: Array, keys: Array, kinds: Array) -> tuple[int, int]:
    """Fill `kinds`. Gives the number of fields, or 0 if FORMAT is bad, and a bit for each kind."""
    count = seen = 0
    start = line[FORMAT]
    for at in range(start, line[SAMPLES]):
        if text[at] == _COLON or text[at] == _TAB:
            kind = _OTHER
            for known in range(len(keys)):
                if at - start == 2 and keys[known] == i64(load_word(text, start)) & 0xFFFF:
                    kind = known
            if count == MAX_FIELDS or seen >> kind & 1 or (kind == _GT and count):
                return 0, seen
            kinds[count] = kind
            seen |= (kind != _OTHER) << kind
            count, start = count + 1, at + 1
    return count, seen


@kernel
def _keys_in_use(text: Array, lines: Array, rows: Array, keys: Array) -> int:
    kinds, seen = np.empty(MAX_FIELDS, np.uint8), 0
    for row in range(len(rows)):
        seen |= _read_format(text, lines[rows[row, LINE]], keys, kinds)[1]
    return seen


@inline
def _ends_field(mark: int) -> bool:
    return (mark == _COLON) | (mark == _TAB) | (mark == _NEWLINE)


@inline
def _short_number(word: int) -> tuple[int, int, int]:
    """Up to four digits at the start of `word`: their value, their count and the next byte.

    It has no branch, since the lengths of numbers cannot be predicted.
    """
    digits = (word & 0xFFFFFFFF) ^ 0x30303030
    others = (((digits + 0x76767676) | digits) & 0x80808080) | 1 << 39
    bits = trailing_zeros(u64(others)) - 7
    return decimal(word << (32 - bits)), bits >> 3, (word >> bits) & 0xFF


@kernel
def _any_number(text: Array, start: int) -> tuple[int, int, int]:
    """As above for the rest. Fractions are cut off, and what is negative counts as missing."""
    at, value, exponent, digits = start + (text[start] == _MINUS or text[start] == _PLUS), 0.0, 0, 0
    in_fraction = False
    while 0 <= text[at] - _ZERO <= 9 or (text[at] == _DOT and not in_fraction):
        if text[at] == _DOT:
            in_fraction = True
        else:
            value, digits = 10 * value + (text[at] - _ZERO), digits + 1
            exponent -= in_fraction
        at += 1
    if digits and text[at] | 0x20 == _E:
        sign = -1 if text[at + 1] == _MINUS else 1
        at += 1 + (text[at + 1] == _MINUS or text[at + 1] == _PLUS)
        power, length, _ = _short_number(i64(load_word(text, at)))
        if not length:
            return 0, 0, 0
        at, exponent = at + length, exponent + sign * power
    value = value * 10.0**exponent if exponent >= 0 else value / 10.0**-exponent
    if not value <= MAX_VALUE or not (digits or at == start or text[start] == _DOT):
        return 0, 0, 0
    absent = not digits or (text[start] == _MINUS and value > 0)
    return _ABSENT if absent else int(value), at - start, i64(text[at])


@kernel
def _any_call(text: Array, at: int, allele: int, n_alleles: int) -> tuple[int, int, int, bool]:
    """A call's code (or -1 - problem), its ploidy, the place after it and whether it is half."""
    code, ploidy, unknown = 1, 0, 0
    phased = text[at] != _SLASH
    marked = text[at] == _BAR or text[at] == _SLASH  # VCF 4.4 may mark the first allele too
    at += marked
    while True:
        value, length, mark = _short_number(i64(load_word(text, at)))
        if not length:
            if mark != _DOT:
                return -1 - _BAD_CALL, 0, at, False
            unknown, length, mark = unknown + 1, 1, i64(text[at + 1])
        if value >= n_alleles:
            return -1 - _BAD_ALLELE, 0, at, False
        code, ploidy, at = code << 1 | (value == allele), ploidy + 1, at + length + 1
        if ploidy > MAX_PLOIDY:
            return -1 - _BAD_PLOIDY, 0, at, False
        if _ends_field(mark):
            break
        if mark != _BAR and mark != _SLASH:
            return -1 - _BAD_CALL, 0, at, False
        phased &= mark == _BAR
    if unknown:
        return MISSING_HAPLOID if ploidy == 1 else MISSING, 0, at, unknown < ploidy
    return code | (PHASED if phased and ploidy > 1 else 0), ploidy, at, False


@inline
def _quality(pl_0: int, pl_1: int, pl_2: int, cap: int) -> int:
    """The second least likelihood minus the least."""
    least, most = min(pl_0, pl_1), max(pl_0, pl_1)
    return min(most, max(least, pl_2), cap) - min(least, pl_2, cap)


@kernel
def _usual_numbers(
    kinds: Array, words: Array, gq_follows_pl: bool, numbers: Array, row: int, odd: Array
) -> None:
    """Fill a row of `numbers` from what `gather` has found. `kinds` is FORMAT after GT."""
    slot = filled = 0
    for field, kind in enumerate(kinds):
        ending = _COLON if field + 1 < len(kinds) else _TAB
        for place in range(_WIDTHS[kind]):
            matrix = _FIRST_MATRICES[kind] + place
            mark = _COMMA if place + 1 < _WIDTHS[kind] else ending
            read_numbers(words[slot], mark, numbers[matrix, row], odd)
            slot, filled = slot + 1, filled | 1 << matrix
    for matrix in range(SLOTS):
        if not filled >> matrix & 1:
            numbers[matrix, row] = 0
    if gq_follows_pl and filled >> _FIRST_MATRICES[_PL]:
        gq, pl_0, pl_1, pl_2 = numbers[1, row], numbers[4, row], numbers[5, row], numbers[6, row]
        for sample in range(len(gq)):
            gq[sample] = _quality(pl_0[sample], pl_1[sample], pl_2[sample], u32(_MOST_GQ + 1)) + 1


@kernel
def _parse(
    text: Array,
    lines: Array,
    rows: Array,
    has_new_format: Array,
    keys: Array,
    has_gq: bool,
    calls: Array,
    numbers: Array,
    scratch: _Scratch,
) -> tuple[int, int, int, int]:
    """The count of half calls, and the row, sample and problem of any failure (else row -1)."""
    text, lines, calls, numbers = (
        borrowed(text),
        borrowed(lines),
        borrowed(calls),
        borrowed(numbers),
    )
    kinds, starts, odd = borrowed(scratch.kinds), borrowed(scratch.starts), borrowed(scratch.odd)
    heads, words = borrowed(scratch.heads), borrowed(scratch.words)

    def number(at: int) -> tuple[int, int, int]:
        """A value, the place after the byte that ends it, and that byte."""
        word = i64(load_word(text, at))
        value, length, mark = _short_number(word)
        if not length or not (mark == _COMMA or _ends_field(mark)):
            value, length, mark = _ABSENT, 1, word >> 8 & 0xFF
            if word & 0xFF != _DOT or not _ends_field(mark):
                value, length, mark = _any_number(text, at)
        return value, at + length + 1, mark

    n, has_numbers = calls.shape[1], numbers.shape[1] > 0
    half_calls = n_fields = seen = 0
    for row in range(len(rows)):
        line, allele, n_alleles = lines[rows[row, LINE]], rows[row, ALLELE], rows[row, N_ALLELES]
        if has_new_format[row]:
            n_fields, seen = _read_format(text, line, keys, kinds)
        if not n_fields:
            return 0, row, -1, _BAD_FORMAT
        has_call, gq_follows_pl = seen & 1, has_gq or bool(seen >> _GQ & 1)
        only_calls = has_call and n_fields == 1
        is_even = only_calls and line[STOP] - line[SAMPLES] == CALL_BYTES * n - 1
        is_usual = has_call and (only_calls or n_alleles == 2)
        for field in range(n_fields):
            is_usual &= kinds[field] != _OTHER
        is_even = is_even and copy_calls(text, line[SAMPLES], heads)
        if not is_even:
            find_cells(text, line[SAMPLES], n, starts)
            if is_usual:
                gather(text, starts, heads, words)
        if is_usual:
            read_calls(heads, allele, n_alleles, _TAB if only_calls else _COLON, calls[row], odd)
            if has_numbers:
                _usual_numbers(kinds[1:n_fields], words, gq_follows_pl, numbers, row, odd)
        # What the quick way has left: every cell of an unusual line, or the odd ones.
        sample = -1
        while (sample := next_odd(odd, sample + 1, n) if is_usual else sample + 1) < n:
            at = line[SAMPLES] + CALL_BYTES * sample if is_even else starts[sample]
            code, ploidy, mark = MISSING, 0, _COLON
            if has_call:
                word = i64(load_word(text, at))
                first, second = (word & 0xFF) ^ _ZERO, (word >> 16 & 0xFF) ^ _ZERO
                joint, mark = word >> 8 & 0xFF, word >> 24 & 0xFF
                is_joint = (joint == _SLASH) | (joint == _BAR)
                if (max(first, second) < min(n_alleles, 10)) & is_joint & _ends_field(mark):
                    code = HOM_REF | (first == allele) << 1 | (second == allele)
                    code, ploidy, at = code | (joint == _BAR) * PHASED, 2, at + 4
                else:
                    code, ploidy, at, is_half = _any_call(text, at, allele, n_alleles)
                    if code < 0:
                        return 0, row, sample, -1 - code
                    half_calls, mark = half_calls + is_half, i64(text[at - 1])
            calls[row, sample] = code
            if mark != _COLON and not has_numbers:
                continue
            following = at if is_even else starts[sample + 1]
            dp = gq = ad_ref = ad_alt = pl_0 = pl_1 = pl_2 = _ABSENT
            for field in range(has_call, n_fields):
                if mark != _COLON:
                    break
                kind = kinds[field]
                if kind == _DP:
                    dp, at, mark = number(at)
                elif kind == _GQ:
                    gq, at, mark = number(at)
                elif kind == _AD:
                    count, total, mark = 0, 0, _COMMA
                    while mark == _COMMA:
                        value, at, mark = number(at)
                        if count == allele:
                            ad_alt = value
                        elif value != _ABSENT:
                            total += value
                        count += 1
                    if count < n_alleles:  # so it cannot be told which allele a value is of
                        ad_alt = _ABSENT
                    if ad_alt != _ABSENT:
                        ad_ref = min(total, MAX_VALUE)
                elif kind == _PL:
                    # Genotype j/k, with j up to k, stands at k(k+1)/2 + j.
                    j, k, mark = 0, 0, _COMMA
                    while mark == _COMMA:
                        value, at, mark = number(at)
                        if k < n_alleles:
                            copies = (k == allele) + ((j == allele) & (ploidy == 2))
                            if copies == 0:
                                pl_0 = min(pl_0, value)
                            elif copies == 1:
                                pl_1 = min(pl_1, value)
                            else:
                                pl_2 = min(pl_2, value)
                        j, k = (0, k + 1) if j == k or ploidy != 2 else (j + 1, k)
                    if not 1 <= ploidy <= 2 or k < n_alleles:
                        pl_0 = pl_1 = pl_2 = _ABSENT
                else:
                    colons = u64(0)
                    while not colons and at < following:
                        colons = equal_mask(text, at, u8(_COLON))
                        at += trailing_zeros(colons)
                    at, mark = at + 1, _COLON if at < following else _TAB
            if mark != _TAB and mark != _NEWLINE:
                return 0, row, sample, _TOO_MANY if mark == _COLON else _BAD_NUMBER
            if has_numbers:
                if gq_follows_pl and max(pl_0, pl_1, pl_2 * (ploidy != 1)) != _ABSENT:
                    gq = _quality(pl_0, pl_1, pl_2, _MOST_GQ)
                numbers[0, row, sample], numbers[1, row, sample] = dp + 1, gq + 1
                numbers[2, row, sample], numbers[3, row, sample] = ad_ref + 1, ad_alt + 1
                numbers[4, row, sample], numbers[5, row, sample] = pl_0 + 1, pl_1 + 1
                numbers[6, row, sample] = pl_2 + 1
    return half_calls, -1, 0, 0
