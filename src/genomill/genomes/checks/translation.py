"""Translate a genome in all six frames, into HMMER's codes of the amino acids."""

from functools import cache
from itertools import product

import numpy as np

from genomill.compute.arrays import Array, u8
from genomill.compute.jit import kernel
from genomill.io.fasta import RECORD_END, UNKNOWN

AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"
ANY, OPAL, STOP = 20, 21, 22  # X; TGA; and TAA, TAG or the end of a contig
# What TGA means in NCBI's genetic codes: 4 is of mycoplasmas, 25 of Gracilibacteria and SR1.
TGA_MEANINGS = {11: OPAL, 4: AMINO_ACIDS.index("W"), 25: AMINO_ACIDS.index("G")}
_CODE_11 = "KNKNTTTTRSRSIIMIQHQHPPPPRRRRLLLLEDEDAAAAGGGGVVVV*Y*YSSSS+CWCLFLF"  # AAA, AAC, ...


def six_frames(codes: Array) -> Array:
    """The frames end to end, each from its start to its end and closed by a STOP."""
    return _translate(codes, *_codon_tables())


def place_in_genome(place: int, frames: Array) -> int:
    """Where the codon at this place of the six frames begins."""
    length = len(frames) // 6
    frame, codon = divmod(place, length)
    return 3 * (codon if frame < 3 else length - 2 - codon) + frame % 3


@cache
def _codon_tables() -> tuple[Array, Array]:
    """For either strand, the meaning of three base codes of three bits each."""
    forward, reverse = np.full((2, 8, 8, 8), STOP, np.uint8)
    forward[:RECORD_END, :RECORD_END, :RECORD_END] = ANY
    reverse[:RECORD_END, :RECORD_END, :RECORD_END] = ANY
    for (a, b, c), letter in zip(product(range(UNKNOWN), repeat=3), _CODE_11, strict=True):
        forward[a, b, c] = reverse[3 - c, 3 - b, 3 - a] = f"{AMINO_ACIDS}X+*".index(letter)
    return forward.ravel(), reverse.ravel()


@kernel
def _translate(codes: Array, forward: Array, reverse: Array) -> Array:
    length = len(codes) // 3 + 1
    frames = np.full((6, length), u8(STOP))
    for frame in range(3):
        plus, minus, bases = frames[frame], frames[3 + frame, -2::-1], codes[frame:]
        for i in range(len(bases) // 3):
            codon = bases[3 * i] << 6 | bases[3 * i + 1] << 3 | bases[3 * i + 2]
            plus[i], minus[i] = forward[codon], reverse[codon]
    return frames.ravel()
