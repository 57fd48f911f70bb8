"""Genotypes as the text of VCF sample columns."""

from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise

import numpy as np

from genomill.compute.arrays import Array, i64
from genomill.compute.borrowing import borrowed
from genomill.compute.jit import inline, kernel
from genomill.variants.output.decimals import SPARE_BYTES, write_integer
from genomill.variants.storage.calls import (
    DOSAGE_UNITS,
    FILTERED,
    FORMAT_KEYS,
    MATRICES,
    PLOIDY,
    TEXT,
)

FORMAT_LINES = {
    "GT": '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
    "AD": '##FORMAT=<ID=AD,Number=R,Type=Integer,Description="Reads of each allele">',
    "DP": '##FORMAT=<ID=DP,Number=1,Type=Integer,Description="Read depth">',
    "GQ": '##FORMAT=<ID=GQ,Number=1,Type=Integer,Description="Genotype quality">',
    "PL": '##FORMAT=<ID=PL,Number=G,Type=Integer,Description="Phred-scaled likelihoods">',
}
DOSAGE_LINE = '##FORMAT=<ID=DS,Number=A,Type=Float,Description="Expected alternate alleles">'
_CALL_TEXT = np.array([list(text.encode().ljust(12, b"\0")) for text in TEXT], np.uint8)
_TAB, _COMMA, _DOT, _COLON, _ZERO = b"\t,.:0"


def matrices_of(keys: Collection[str]) -> list[str]:
    """The stored matrices behind these FORMAT fields, in the order of a cell. GT is always one."""
    wanted = [key for key in (*FORMAT_KEYS[1:], "DS") if key in keys]
    return ["GT", *(name for key in wanted for name in MATRICES if name.startswith(key))]


def sample_columns(matrices: Mapping[str, Array], names: Sequence[str]) -> list[bytes]:
    """For each row, FORMAT and the samples, each after a tab. `names` is from `matrices_of`."""
    calls = matrices["GT"]
    if not calls.shape[1]:
        return [b""] * len(calls)
    keys = [name[:2] for name in names]
    numbers = np.array([matrices[name] for name in names[1:]], np.uint32).reshape(-1, *calls.shape)
    widths = np.array([keys.count(key) for key in dict.fromkeys(keys[1:])], np.int64)
    text = np.empty(calls.size * (12 + 11 * len(numbers)) + SPARE_BYTES, np.uint8)
    stops = _write_cells(calls, numbers, widths, "DS" in keys, text).tolist()
    head = ("\t" + ":".join(dict.fromkeys(keys))).encode()
    return [head + text[start:stop].tobytes() for start, stop in pairwise([0, *stops])]


@inline
def _write_dosage(text: Array, at: int, value: int) -> int:
    at, rest, unit = (
        write_integer(text, at, value // DOSAGE_UNITS),
        value % DOSAGE_UNITS,
        DOSAGE_UNITS,
    )
    text[at] = _DOT
    at += rest > 0
    while rest:
        unit //= 10
        text[at], at, rest = _ZERO + rest // unit, at + 1, rest % unit
    return at


@kernel
def _write_cells(
    calls: Array, numbers: Array, widths: Array, ends_with_dosage: bool, text: Array
) -> Array:
    """`widths` is how many of `numbers` each field takes. Gives where each row's text ends."""
    text, stops, at = borrowed(text), np.empty(len(calls), np.int64), 0
    for row in range(len(calls)):
        for sample in range(calls.shape[1]):
            code = calls[row, sample]
            text[at] = _TAB
            at, place = at + 1, 0
            while _CALL_TEXT[code, place]:
                text[at] = _CALL_TEXT[code, place]
                at, place = at + 1, place + 1
            first = 0
            for width in widths:
                known = 0
                for matrix in range(first, first + width):
                    known |= numbers[matrix, row, sample]
                shown = width - (width == 3 and PLOIDY[code] == 1)  # a haploid PL has two values
                absent = not known or code == FILTERED
                for matrix in range(first, first + (1 if absent else shown)):
                    text[at] = _COLON if matrix == first else _COMMA
                    value = i64(numbers[matrix, row, sample]) - 1
                    if absent or value < 0:
                        text[at + 1] = _DOT
                        at += 2
                    elif ends_with_dosage and matrix + 1 == len(numbers):
                        at = _write_dosage(text, at + 1, value)
                    else:
                        at = write_integer(text, at + 1, value)
                first += width
        stops[row] = at
    return stops
